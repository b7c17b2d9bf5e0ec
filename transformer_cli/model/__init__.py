"""The encoder-decoder of "Attention Is All You Need", with pre-norm residuals.

Read it in this order: masks, attention, layers, transformer, positions, cache.

Shapes in comments use these names:

    batch           sentences side by side
    source, target  positions in the source and target sentences
    query, key      positions that look, and positions that are looked at
    d_model         the width of one position's vector
    heads, d_k      attention heads and the width of each: heads × d_k = d_model
    places          the numbers of the positions at hand

In every mask, True means "may attend". A `Sight` is a mask together with what the position
scheme adds to attention.
"""
