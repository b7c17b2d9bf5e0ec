"""The encoder-decoder of "Attention Is All You Need". An edit here reaches every command.

Read it in this order: transformer, embeddings, layers, attention, masks, positions, generator.
That is the whole of the paper's model. config.py has its sizes, and building.py its first weights.

The rest can wait: the KV cache; the ablations; the variants that T5 and others have; LoRA, for
tuning those; and the pointer, which is another output layer.
The training loop is in training/loop.py, and the decoding loop in decoding/greedy.py.

Shapes in comments use these names:

    batch           sentences side by side
    source, target  positions in the source and target sentences
    query, key      positions that look, and positions that are looked at
    d_model         the width of one position's vector
    heads, d_k      attention heads and the width of each: heads × d_k = d_model

In every mask, True means "may attend".
"""
