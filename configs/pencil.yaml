# So small that a whole head fits on the screen, and can be checked with a pencil.
# Try: transformer-cli inspect-attention pencil "3 1 4" --worked
task:
  name: reverse
  min_length: 3
  max_length: 3
model:
  d_model: 16
  heads: 1
  d_k: 4                   # so a query has four numbers, and √d_k is 2
  d_ff: 32
  encoder_layers: 1
  decoder_layers: 1
train:
  steps: 200
