# A Multi30k model that every contestant can build: sinusoidal positions and the whole softmax.
extends: multi30k
task:
  vocab_size: 4000
  normalize: false   # the peers get the text as it is
model:
  positions: sinusoidal
train:
  epochs: 9
  batch_tokens: 2048
  shortlist: 0
  lr: 0.005
  muon_lr: 0.01
  muon_momentum: 0.95
  average_decay: 0.99
  warmup_steps: 100
  weight_decay: 0.05
  eval_every: 500
