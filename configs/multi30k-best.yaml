# Multi30k at its best: the same model, trained three times as long and regularised harder.
extends: multi30k
model:
  dropout: 0.25
train:
  epochs: 31
  batch_tokens: 2048
  shortlist: 1600
  lr: 0.005
  muon_lr: 0.008
  weight_decay: 0.18
  average_decay: 0.998
  eval_every: 2000
  patience: 0
