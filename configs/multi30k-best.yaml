# Multi30k at its best: two models that train side by side, and decode as one.
extends: multi30k
train:
  members: 2
  steps: 2400
