# Trained on at most 10 tokens, and able to reverse hundreds, thanks to relative positions.
# Try: transformer-cli evaluate reverse-long --lengths 10,100,500
extends: reverse
model:
  positions: relative   # a prior for monotone and mirrored alignments; see docs/experiments.md
train:
  steps: 200
