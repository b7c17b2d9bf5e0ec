"""The batches that one model trains on, from a corpus as ids."""

from collections.abc import Sequence
from functools import cached_property
from random import Random

from transformer_cli.config.schema import Config, TextConfig
from transformer_cli.data.epochs import Epochs, RandomBatches
from transformer_cli.text.glossaries import Glossary
from transformer_cli.text.hallucination import Hallucinator
from transformer_cli.text.pairs import Pair
from transformer_cli.text.preprocessor import Preprocessor

FEWEST_TO_SORT = 300  # pairs; where they teach a rule, fewer are drawn at random


def joins_pairs(config: Config, preprocessor: Preprocessor) -> bool:
    """Joining teaches a plain model to keep its place. The pointer has one by construction."""
    is_wanted = isinstance(config.task, TextConfig) and config.task.augment
    is_one_string = not preprocessor.is_prose and preprocessor.columns.count == 1
    return is_wanted and is_one_string and not config.model.pointer


class TextBatches:
    def __init__(
        self,
        pairs: Sequence[Pair],
        config: Config,
        preprocessor: Preprocessor,
        member: int,
        glossaries: Sequence[Glossary],
    ) -> None:
        self._seed, self._share = config.seed_of(member), config.train.hallucination
        self.order: Epochs | RandomBatches
        learns_a_rule = config.model.pointer or (config.base and not preprocessor.is_prose)
        if learns_a_rule and len(pairs) < FEWEST_TO_SORT:
            self.order = RandomBatches(pairs, config.train, self._seed)
        else:
            self.order = Epochs(pairs, config.train, self._seed, joins_pairs(config, preprocessor))
        self._hallucinates = self._share and config.model.pointer and preprocessor.is_shared
        self._pairs, self._tokenizer = pairs, preprocessor.source
        self._glossaries = glossaries

    @cached_property
    def _hallucinator(self) -> Hallucinator:
        """It aligns every pair, which merely counting the batches can do without."""
        return Hallucinator(self._pairs, self._tokenizer, self._glossaries)

    def __call__(self, step: int) -> list[Pair]:
        pairs = self.order.batch(step)
        if not self._hallucinates:
            return pairs
        random = Random(f"hallucination {self._seed} {step}")
        return [
            self._hallucinator.varied(pair, random) if random.random() < self._share else pair
            for pair in pairs
        ]
