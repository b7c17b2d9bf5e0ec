# The copy task on the 512-wide reference architecture, with AdamW and the paper's schedule.
extends: copy
model:
  d_model: 512
  heads: 8
  d_ff: 2048
  encoder_layers: 2
  decoder_layers: 2
  dropout: 0.1
  tie_embeddings: false
  quiet_start: false       # Xavier-uniform throughout
train:
  steps: 500
  batch_size: 32
  optimizer: adamw
  # The paper's rate is factor × d_model^-0.5 × min(step^-0.5, step × warmup^-1.5).
  # `lr` is its peak, here with a factor of 0.1.
  schedule: inverse_sqrt
  warmup_steps: 50
  lr: 6.25e-4
  weight_decay: 0.0
  clip_norm: 1.0
  label_smoothing: 0.1
  average_decay: 0.98      # the rate never reaches 0, so average, as the paper does
  eval_every: 100
  eval_examples: 500
