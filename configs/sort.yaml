# Sort up to 20 digits. The model must count how often each one occurs.
extends: copy
task:
  name: sort
  max_length: 20
train:
  steps: 600
  eval_every: 200
