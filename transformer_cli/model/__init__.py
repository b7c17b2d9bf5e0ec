"""The encoder-decoder of "Attention Is All You Need". An edit here reaches every command.

Read it in this order: config, transformer, layers, attention, masks, positions, generator. The
cache and the ablations can wait. Outside this package are the loss and the learning rate, in
training/loss.py and schedule.py, and the decoding loop, in decoding/greedy.py.

Shapes in comments use these names:

    batch           sentences side by side
    source, target  positions in the source and target sentences
    query, key      positions that look, and positions that are looked at
    d_model         the width of one position's vector
    heads, d_k      attention heads and the width of each: heads × d_k = d_model

In every mask, True means "may attend".
"""
