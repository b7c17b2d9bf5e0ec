# Trained on at most 10 tokens, and right on hundreds. It takes any puzzle: --set task.name=copy
# Try: transformer-cli evaluate long --lengths 10,100,500
task:
  name: reverse
  max_length: 10
model:
  # No part of this model can tell how long the input is, or where in it a token stands.
  pointer: true            # it walks along the source, by the same few moves at any length
  pointer_states: 4        # such as "first pass" and "second pass"
  cross_attention: false   # a softmax over the whole source would thin out as that grows
  window: 1                # self-attention sees only the neighbours,
  positions: rotary        # and knows only how far away they are
  d_model: 32
  d_ff: 64
  encoder_layers: 1
  decoder_layers: 1
train:
  steps: 600
  batch_size: 32
  lr: 0.02
  muon_lr: 0.02
  muon_momentum: 0.9
  muon_iterations: 3
  warmup_steps: 10
  weight_decay: 0.0
  clip_norm: 0.1
  eval_every: 300
  eval_examples: 200
