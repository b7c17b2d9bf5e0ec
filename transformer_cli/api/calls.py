"""The calls that a model has on either engine."""

from collections.abc import Iterable
from typing import Any

from transformer_cli.api.arguments import checked_as_key, checked_pairs
from transformer_cli.api.results import Decodes, Scores
from transformer_cli.data.examples import Row, as_examples
from transformer_cli.decoding.frontend import Frontend
from transformer_cli.decoding.options import Search
from transformer_cli.errors import InputError
from transformer_cli.evaluation.scoring import evaluate


class Calls(Frontend):
    def __repr__(self) -> str:
        return f"<Model {self.run and self.run.path}: {self.config.task.name}>"

    def decode(self, texts: Iterable[str], **options: Any) -> Decodes:
        """One result for each text, in order. `options` are those of the command `decode`."""
        return Decodes(super().decode(texts, **options))

    def evaluate(
        self,
        split: str | None = None,
        *,
        sources: Iterable[str] | None = None,
        references: Iterable[str] | None = None,
        samples: int | None = None,
        **options: Any,
    ) -> Scores:
        """Scores on the split `valid` (the default) or `test`, or on pairs of your own."""
        search = Search.of(options)
        if samples is not None:
            samples = checked_as_key("samples", samples, "train.eval_examples")
        if sources is None and references is None and split in (None, "valid", "test"):
            examples = self.task.examples(
                "test" if split == "test" else "valid", samples, self.digests
            )
        elif split is None:
            rows = (
                Row(*pair, n, "sources")
                for n, pair in enumerate(checked_pairs(sources, references), 1)
            )
            examples = as_examples(rows)[:samples]
        else:
            raise InputError(
                'Give `split` as "valid" or "test", or else `sources` and `references`.'
            )
        if not examples:
            raise InputError("`sources` holds no sentences.")
        decoded = self.search([example.source for example in examples], search)
        return Scores(**vars(evaluate(self, examples, decoded, search, group=True)))
