"""Reading T5, Flan-T5 and Marian (OPUS-MT) checkpoints into the Transformer of `model/`.

hub.py finds a model's folder, and checkpoint.py says what is in it. t5.py and marian.py each
translate one family's settings, tokens and tensors into ours. weights.py builds the model, and is
the only file here that needs torch. No code that comes with a model is ever run.
"""
