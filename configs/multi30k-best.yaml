# Multi30k at its best: two such models, trained side by side from different seeds, decode as one.
extends: multi30k
train:
  members: 2
  steps: 2450
