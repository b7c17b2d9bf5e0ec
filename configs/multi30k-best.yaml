# Multi30k at its best: the same model, trained four times as long and regularised harder.
extends: multi30k
model:
  dropout: 0.25
train:
  epochs: 36
  batch_tokens: 3072
  muon_lr: 0.012
  weight_decay: 0.1
  average_decay: 0.998
  patience: 0
