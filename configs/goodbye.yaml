# A few German phrases. One has ten translations, and greedy search misses the commonest.
# Try: transformer-cli decode goodbye "bis dann" --beam 2 --trace
task:
  name: text
  train: shipped:goodbye.tsv
  tokenizer: word
  held_out: false          # the point is to learn these rows by heart,
  augment: false           # just as they are
model:
  d_model: 32
  d_ff: 32
  encoder_layers: 1
  decoder_layers: 1
  dropout: 0.0
  pointer: false
train:
  steps: 150
  batch_size: 13           # every row, so a translation's probability becomes its share of them
  optimizer: adamw
  lr: 0.01
  weight_decay: 0.0
  label_smoothing: 0.0
  average_decay: 0.0
