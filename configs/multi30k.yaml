# Multi30k, English to German, from the lower-cased and tokenised files that papers score.
# Get the data with: transformer-cli fetch multi30k
task:
  name: text
  train:                  # `cwd:` starts a path at the working folder
    source: cwd:data/multi30k/tok/train.en
    target: cwd:data/multi30k/tok/train.de
  valid:
    source: cwd:data/multi30k/tok/val.en
    target: cwd:data/multi30k/tok/val.de
  test:
    source: cwd:data/multi30k/tok/test2016.en
    target: cwd:data/multi30k/tok/test2016.de
  tokenized: true         # so BLEU does not tokenise the references again
  tokenizer: bpe
  vocab_size: 10000
  augment: false          # the 29,000 pairs alone, as in the papers
model:
  d_model: 128
  heads: 4
  d_ff: 256
  encoder_layers: 4
  decoder_layers: 3
  dropout: 0.1
  inner_dropout: 0.0
  positions: rotary
  tie_embeddings: true
  # These two learn sooner. To export the model, set them to relu and false.
  activation: squared_relu
  neighbours: true
train:
  steps: 2550             # nearly seven epochs
  batch_tokens: 1200
  shortlist: 900
  lr: 0.006
  muon_lr: 0.009
  muon_momentum: 0.9
  warmup_steps: 30
  weight_decay: 0.22
  average_decay: 0.996
  eval_every: 1450
  eval_examples: 1014     # all of them
