# A Multi30k model that every contestant can build: sinusoidal positions and the whole softmax.
extends: multi30k
task:
  vocab_size: 4000
  normalize: false   # the peers get the text as it is
model:
  positions: sinusoidal
  activation: relu
  neighbours: false
train:
  steps: 500         # enough for outputs of a natural length
  batch_tokens: 2048
  shortlist: 0
  lr: 0.005
  muon_lr: 0.01
  muon_momentum: 0.9
  average_decay: 0.95
  warmup_steps: 30
  weight_decay: 0.05
  eval_every: 500
