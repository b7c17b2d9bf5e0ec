"""A torch model behind the text front end."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Self

import torch

from transformer_cli.config.schema import Config
from transformer_cli.data.codec import Codec, Source
from transformer_cli.data.examples import Lengths
from transformer_cli.decoding.frontend import Frontend
from transformer_cli.decoding.hypothesis import Hypothesis
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.searcher import Searcher
from transformer_cli.devices import choose_device
from transformer_cli.model.transformer import Transformer
from transformer_cli.runs.folder import Run
from transformer_cli.runs.weights import count_parameters, fresh_model, stored_model


class Translator(Frontend):
    def __init__(
        self,
        model: Transformer,
        codec: Codec,
        config: Config,
        lengths: Lengths,
        run: Run | None = None,
    ) -> None:
        super().__init__(codec, config, lengths, run)
        self.model = model
        self.searcher = Searcher(model, codec.target.decode)

    @classmethod
    def of_run(cls, run: Run, device: str | torch.device, step: int | None = None) -> Self:
        place, codec = choose_device(device), run.read_codec()
        model = stored_model(run, codec, step).to(place).eval()
        return cls(model, codec, run.config, run.record.lengths, run)

    @classmethod
    def untrained(cls, config: Config, codec: Codec, lengths: Lengths, device: str) -> Self:
        place = choose_device(device)
        count_parameters(config, codec, lengths)
        return cls(fresh_model(config, codec, lengths).to(place).eval(), codec, config, lengths)

    @property
    def device(self) -> torch.device:
        return self.searcher.device

    @property
    def lost_tricks(self) -> list[str]:
        return self.searcher.lost_tricks

    def hypotheses(
        self, sources: Sequence[Source], search: Search, repeats: Counter[bytes] | None = None
    ) -> list[list[Hypothesis]]:
        """A sample depends on the seed, its sentence, and its earlier `repeats`."""
        ids, seeds = [source.ids for source in sources], []
        repeats = Counter() if repeats is None else repeats
        for source in sources if search.temperature else ():
            sentence = hashlib.blake2b(repr(source).encode(), digest_size=8).digest()
            seeds.append(f"{search.seed} {sentence.hex()} {repeats[sentence]}")
            repeats[sentence] += 1
        return self.searcher.search(
            ids, [self.output_limit(own, search) for own in ids], search, seeds
        )
