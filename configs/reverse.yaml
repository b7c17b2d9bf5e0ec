# Reverse a sequence of digits. The model must first work out where the source ends.
extends: copy
task:
  name: reverse
train:
  steps: 250
