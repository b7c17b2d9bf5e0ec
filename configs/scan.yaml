# SCAN, simple split: a command such as "jump twice" becomes a sequence of actions.
# Get the data with: transformer-cli fetch scan
task:
  name: text
  train: cwd:data/scan/simple/train.tsv   # validation pairs are held out from this file
  test: cwd:data/scan/simple/test.tsv
  tokenized: true
  tokenizer: word
model:
  d_model: 64
  heads: 4
  d_ff: 128
  encoder_layers: 2
  decoder_layers: 2
  dropout: 0.0
train:
  epochs: 6
  batch_tokens: 1024
  lr: 5e-3
  muon_lr: 0.01
  label_smoothing: 0.0
  best_by: exact_match
