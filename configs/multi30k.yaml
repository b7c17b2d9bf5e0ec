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
  d_ff: 384
  encoder_layers: 3
  decoder_layers: 3
  dropout: 0.1
  inner_dropout: 0.0
  positions: rotary
  tie_embeddings: true
  # These two learn sooner. To export the model, set them to relu and false.
  activation: squared_relu
  neighbours: true
train:
  steps: 2250             # about seven epochs
  batch_tokens: 1536
  shortlist: 1000
  lr: 0.007
  muon_lr: 0.011
  muon_momentum: 0.9
  warmup_steps: 30
  weight_decay: 0.22
  average_decay: 0.995
  eval_every: 1250
  eval_examples: 1014     # all of them
