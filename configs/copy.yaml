# Copy a sequence of digits: a small model that learns it in seconds.
# Each task brings its own defaults. These are copy's: to change one, remove its #.
# `transformer-cli configs --keys` lists every key.
# seed: 0
task:
  name: copy               # copy | reverse | sort | add | text
  # symbols: 10            # the tokens are 0 to 9
  # min_length: 1
  # max_length: 10
model:
  # d_model: 64            # the width of each position's vector
  # heads: 4               # must divide d_model
  # d_ff: 128              # the width inside each feed-forward block
  # encoder_layers: 2
  # decoder_layers: 2
  # dropout: 0.0           # every batch is new, so there is nothing to overfit
  # positions: sinusoidal  # sinusoidal | learned | rotary | relative | none
train:
  # steps: 50
  # batch_size: 28         # sentences
  # optimizer: muon        # muon | adamw
  # lr: 0.008              # AdamW's peak rate
  # muon_lr: 0.055         # Muon's, for the matrices inside the layers
  # schedule: linear       # linear | inverse_sqrt
  # warmup_steps: 2
  # eval_every: 25
