# Multi30k at its best: the same model, trained three times as long and regularised harder.
extends: multi30k
model:
  dropout: 0.2
train:
  epochs: 27
  batch_tokens: 2048
  shortlist: 1600
  muon_lr: 0.012
  weight_decay: 0.2
  average_decay: 0.998
  eval_every: 2100
  patience: 0
