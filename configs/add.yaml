# Add two numbers of up to 6 digits, written the usual way round.
# Try: transformer-cli decode add "9 5 + 7"
task:
  name: add
  max_length: 6          # digits in the longer number
train:
  steps: 2500
  batch_size: 64
  lr: 5e-3
  muon_lr: 0.02
  muon_momentum: 0.9
  weight_decay: 0.1
  eval_every: 500
