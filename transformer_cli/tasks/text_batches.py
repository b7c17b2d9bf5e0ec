"""The batches that one model trains on, from a corpus as ids."""

from collections.abc import Sequence
from functools import cached_property
from itertools import batched, chain
from random import Random

from transformer_cli.config.schema import Config, TextConfig
from transformer_cli.data.epochs import Epochs, RandomBatches
from transformer_cli.text.glossaries import Glossary
from transformer_cli.text.hallucination import Hallucinator
from transformer_cli.text.pairs import Pair
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.text.tokenizers import UNKNOWN

KEPT_TRIGRAMS = (0.2, 1.25)  # the least and the most, as shares. Above 1, a source stays whole.
FEWEST_TO_SORT = 300  # pairs; where they teach a rule, fewer are drawn at random
POOLED_STEPS = 4


def joins_pairs(config: Config, preprocessor: Preprocessor) -> bool:
    """Joining teaches a plain model to keep its place. The pointer has one by construction."""
    is_wanted = isinstance(config.task, TextConfig) and config.task.augment
    is_one_string = not preprocessor.is_prose and preprocessor.columns.count == 1
    is_plain = not (config.model.pointer or preprocessor.has_labels)
    return is_wanted and is_one_string and is_plain


def thins_sources(config: Config, preprocessor: Preprocessor) -> bool:
    is_wanted = isinstance(config.task, TextConfig) and config.task.augment
    return is_wanted and preprocessor.source.kind == "trigram"


def thinned(pair: Pair, random: Random) -> Pair:
    """With only some of its trigrams. Each then has to tell the label, and not one for them all."""
    share = random.uniform(*KEPT_TRIGRAMS)
    source = [token for token in pair.source if random.random() < share]
    return Pair(source or [UNKNOWN], pair.target)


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
        self._thins = thins_sources(config, preprocessor)
        is_tuned_on_strings = config.base and not preprocessor.is_prose
        learns_a_rule = config.model.pointer or self._thins or is_tuned_on_strings
        if learns_a_rule and len(pairs) < FEWEST_TO_SORT:
            self.order = RandomBatches(pairs, config.train, self._seed)
        else:
            self.order = Epochs(pairs, config.train, self._seed, joins_pairs(config, preprocessor))
        self._hallucinates = self._share and config.model.pointer and preprocessor.is_shared
        self._pairs, self._tokenizer = pairs, preprocessor.source
        self._glossaries = glossaries
        self._has_pointer = config.model.pointer
        self._pool: int | None = None
        self._batches: list[list[Pair]] = []  # of that pool

    @cached_property
    def _hallucinator(self) -> Hallucinator:
        """It aligns every pair, which merely counting the batches can do without."""
        return Hallucinator(self._pairs, self._tokenizer, self._glossaries)

    def __call__(self, step: int) -> list[Pair]:
        if not (self._has_pointer and isinstance(self.order, RandomBatches)):
            return self._drawn(step)
        pool, index = divmod(step - 1, POOLED_STEPS)
        if pool != self._pool:
            self._pool, self._batches = pool, self._dealt_by_width(pool)
        return self._batches[index]

    def _dealt_by_width(self, pool: int) -> list[list[Pair]]:
        """The pairs of a few steps, dealt out anew. A pointer pays for padding on both sides."""
        steps = [pool * POOLED_STEPS + n for n in range(1, POOLED_STEPS + 1)]
        pairs = sorted(chain(*map(self._drawn, steps)), key=lambda pair: pair.width)
        batches = [[*batch] for batch in batched(pairs, len(pairs) // POOLED_STEPS, strict=True)]
        Random(f"pool {self._seed} {pool}").shuffle(batches)
        return batches

    def _drawn(self, step: int) -> list[Pair]:
        pairs = self.order.batch(step)
        random = Random(f"hallucination {self._seed} {step}")
        if self._thins:
            return [thinned(pair, random) for pair in pairs]
        if not self._hallucinates:
            return pairs
        return [
            self._hallucinator.varied(pair, random) if random.random() < self._share else pair
            for pair in pairs
        ]
