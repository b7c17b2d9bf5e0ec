"""From a user's text to the model's ids and back. It needs no torch.

Start with tokenizers.py, and then preprocessor.py, which applies the text rules in order. Each rule
has a file, with the function that learns it from the training pairs. evidence.py decides when a
rule may be on.
"""
