# English number words to German number words: a real, small translation that needs no download.
# Try: transformer-cli decode numbers "four hundred twenty-one"
task:
  name: text
  train: shipped:numbers/train.tsv   # `shipped:` names data that comes with the package
  valid: shipped:numbers/valid.tsv
  test: shipped:numbers/test.tsv
  tokenizer: bpe
  vocab_size: 100                    # few pieces, so German's long words split into their parts
model:
  d_model: 64
  heads: 4
  d_ff: 128
  encoder_layers: 2
  decoder_layers: 2
  dropout: 0.0
train:
  folds: 1
  epochs: 6
  batch_tokens: 768
  best_by: exact_match
