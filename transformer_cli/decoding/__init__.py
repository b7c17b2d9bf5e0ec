"""From a model to text.

A search (greedy.py, beam.py, sampling.py) asks a stepper for the next token. A back end runs the
search over many sources, in torch or in CTranslate2. The `Translator` puts text around that.
"""
