seed: 0
task:
  name: copy
  symbols: 10
  min_length: 1
  max_length: 3
model:
  d_model: 8
  heads: 2
  d_ff: 8
  encoder_layers: 1
  decoder_layers: 1
  dropout: 0.0
  inner_dropout: auto
  positions: sinusoidal
  tie_embeddings: false
  quiet_start: true
train:
  steps: 200
  batch_size: 16
  accumulation: 1
  optimizer: muon
  lr: 0.01
  muon_lr: 0.015
  muon_momentum: 0.5
  schedule: linear
  warmup_steps: 5
  weight_decay: 0.0
  label_smoothing: 0.0
  clip_norm: 1.0
  average_decay: 0.0
  best_by: last
  eval_every: 100
  eval_examples: 8
  checkpoint_every: 200
  precision: auto
  threads: auto
