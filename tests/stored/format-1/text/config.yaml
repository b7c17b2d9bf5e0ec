seed: 0
task:
  name: text
  train:
    file: ../pairs.tsv
    columns: auto
    header: auto
    quoted: auto
  tokenizer: bpe
  vocab_size: 50
  max_length: 256
  tokenized: false
model:
  d_model: 8
  heads: 2
  d_ff: 8
  encoder_layers: 1
  decoder_layers: 1
  dropout: 0.0
  inner_dropout: 0.0
  positions: sinusoidal
  tie_embeddings: true
  quiet_start: true
train:
  steps: 200
  batch_size: 16
  accumulation: 1
  optimizer: muon
  lr: 0.03
  muon_lr: 0.01
  muon_momentum: 0.95
  schedule: linear
  warmup_steps: 5
  weight_decay: 0.05
  label_smoothing: 0.1
  clip_norm: 1.0
  average_decay: 0.99
  best_by: chrf
  patience: 5
  eval_every: 100
  eval_examples: 8
  checkpoint_every: 200
  precision: auto
  threads: auto
