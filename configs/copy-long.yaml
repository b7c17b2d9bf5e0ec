# Trained on at most 10 tokens, and able to copy hundreds, thanks to relative positions.
# Try: transformer-cli evaluate copy-long --lengths 10,100,500
extends: copy
model:
  positions: relative   # a prior for monotone and mirrored alignments; see docs/experiments.md
train:
  steps: 200
