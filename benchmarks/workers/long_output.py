"""Decodes 256 tokens with and without the cache: `long_output.py RUN`."""

import json
import math
import sys
from functools import partial

from common import timed

from transformer_cli import load
from transformer_cli.text.tokenizers import END

if __name__ == "__main__":
    model = load(sys.argv[1], "cpu")
    model.model.generator.projection.bias.data[END] = -math.inf  # so that no output ends
    texts = [example.source for example in model.translator.examples("valid", 16)]
    model.decode(texts, max_length=8)
    figures = {}
    for batch in (1, 16):
        decode = partial(model.decode, texts[:batch], max_length=256)
        cached, textbook = (timed(partial(decode, cache=cache))[0] for cache in (True, False))
        figures[f"batch {batch}, cached, s"] = cached
        figures[f"batch {batch}, --no-cache, s"] = textbook
    print(json.dumps(figures))
