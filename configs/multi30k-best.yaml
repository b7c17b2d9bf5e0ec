# Multi30k at its best: the same model, trained five times as long and regularised harder.
extends: multi30k
model:
  dropout: 0.25
train:
  epochs: 35
  batch_tokens: 2048
  shortlist: 2000
  weight_decay: 0.15
  average_decay: 0.998
  patience: 0
