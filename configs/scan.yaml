# SCAN, simple split: a command such as "jump twice" becomes a sequence of actions.
# Get the data with: transformer-cli fetch scan
task:
  name: text
  train: cwd:data/scan/simple/train.tsv   # validation pairs are held out from this file
  test: cwd:data/scan/simple/test.tsv
  tokenized: true
  tokenizer: word
model:
  pointer: false
  d_model: 64
  heads: 4
  d_ff: 128
  encoder_layers: 2
  decoder_layers: 2
  dropout: 0.0
  positions: sinusoidal
  tie_embeddings: false
train:
  folds: 1
  epochs: 10
  batch_tokens: 1024
  lr: 0.005
  muon_lr: 0.01
  muon_momentum: 0.8
  warmup_steps: 100
  label_smoothing: 0.02
  average_decay: 0
  best_by: exact_match
  eval_every: 500
