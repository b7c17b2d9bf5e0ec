"""Decodes test2016's 1,000 sentences, text to text: `decoding.py CONTESTANT RUN`.

Every engine has the same weights. A peer's figure is that of its fastest settings.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from common import timed
from pegasus import as_pegasus

from transformer_cli import load
from transformer_cli.data.batches import make_source
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.translator import Translator
from transformer_cli.export.converter import convert
from transformer_cli.text.tokenizers import UNKNOWN

Engine = Callable[[list[str], int], list[str]]  # sentences and a beam width to outputs


def ours(translator: Translator) -> Iterator[Engine]:
    yield lambda texts, beam: [
        result.output for result in translator.search(texts, Search(beam=beam))
    ]


def ctranslate2(translator: Translator) -> Iterator[Engine]:
    import ctranslate2 as ct2

    vocabulary, cores = translator.preprocessor.source, torch.get_num_threads()
    ids = {token: index for index, token in enumerate(vocabulary.tokens)}

    def run(engine: ct2.Translator, size: int, texts: list[str], beam: int) -> list[str]:
        sources = [vocabulary.names(vocabulary.encode(text)) for text in texts]
        results = engine.translate_batch(
            sources, beam_size=beam, max_batch_size=size, max_decoding_length=80
        )
        return [vocabulary.decode(ids[token] for token in r.hypotheses[0]) for r in results]

    with tempfile.TemporaryDirectory() as folder:
        convert(translator, Path(folder), "float32")
        for workers, threads, size in [(cores, 1, 32), (cores, 1, 128), (1, cores, 128)]:
            engine = ct2.Translator(
                folder, compute_type="float32", inter_threads=workers, intra_threads=threads
            )
            yield partial(run, engine, size)


def transformers(translator: Translator) -> Iterator[Engine]:
    model, vocabulary = as_pegasus(translator), translator.preprocessor.source

    @torch.inference_mode()
    def run(size: int, texts: list[str], beam: int) -> list[str]:
        sources = [vocabulary.encode(text) for text in texts]
        order, outputs = sorted(range(len(texts)), key=lambda i: len(sources[i])), [""] * len(texts)
        for start in range(0, len(order), size):
            batch = order[start : start + size]
            source, mask = make_source([sources[index] for index in batch], translator.device)
            found = model.generate(
                source,
                attention_mask=mask[:, 0].long(),
                num_beams=beam,
                max_new_tokens=translator.lengths.output_limit(source.size(1) - 1),
                **({"early_stopping": True} if beam > 1 else {}),
            )
            for index, row in zip(batch, found.tolist(), strict=True):
                outputs[index] = vocabulary.decode(token for token in row if token >= UNKNOWN)
        return outputs

    yield from (partial(run, size) for size in (48, 128))


def main() -> None:
    contestant = {f.__name__: f for f in (ours, ctranslate2, transformers)}[sys.argv[1]]
    translator = load(sys.argv[2], "cpu").translator
    texts = [example.source for example in translator.examples("test", None)]
    expected, figures = [result.output for result in translator.search(texts, Search())], {}
    for engine in contestant(translator):
        engine(texts[:32], 5)
        for name, beam in [("greedy, s", 1), ("beam 5, s", 5)]:
            seconds, outputs = timed(partial(engine, texts, beam))
            figures[name] = min(seconds, figures.get(name, seconds))
            if beam == 1:
                figures["greedy outputs equal to ours"] = sum(
                    map(str.__eq__, outputs, expected, strict=True)
                )
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
