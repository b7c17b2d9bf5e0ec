"""A trained model, as `train` and `load` give it. Each error names the argument at fault."""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformer_cli.config.reading import Setting
from transformer_cli.config.recipe import typed_value
from transformer_cli.config.schema import KEYS, Config
from transformer_cli.data.examples import Example, as_examples
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.decoding.tables import InputTable, TableSummary, check_destination
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.errors import InputError, excerpt
from transformer_cli.evaluation.scoring import Evaluation, evaluate
from transformer_cli.runs.folder import Run
from transformer_cli.text.pairs import Row
from transformer_cli.views.notebook import displayed

if TYPE_CHECKING:
    import torch

    from transformer_cli.evaluation.likelihood import Likelihood
    from transformer_cli.evaluation.suspects import Suspect
    from transformer_cli.inspection.attention import Attention
    from transformer_cli.inspection.explanation import Explanation
    from transformer_cli.model.transformer import Transformer

Place = str | os.PathLike[str]
Names = str | Sequence[str]  # one, or several


class Model:
    def __init__(self, translator: Translator) -> None:
        assert translator.run
        self.translator = translator
        self.run: Run = translator.run
        self.config: Config = translator.config

    def __repr__(self) -> str:
        return f"<Model {self.run.path}: {self.config.task.name}>"

    @property
    def model(self) -> "Transformer":
        """The torch model, or the first of an ensemble."""
        return self.translator.model

    @property
    def device(self) -> "torch.device":
        return self.translator.device

    def decode(
        self,
        texts: Iterable[str],
        *,
        features: Names = (),
        without_head: Names = (),
        **options: Any,
    ) -> list[Decoded]:
        """One result for each text, in order. `options` are those of the command `decode`."""
        lines = self._with_features(_checked_texts(texts, "texts"), features)
        with self._without(without_head) as translator:
            return displayed(translator.search(lines, Search.of(options)), "decodes")

    def decode_table(
        self,
        table: Place,
        to: Place,
        *,
        columns: Sequence[str | int] = (),
        sheet: str | int | None = None,
        header: bool | None = None,
        **options: Any,
    ) -> TableSummary:
        """Writes `table` to `to`, with the columns output, confidence and unusual added."""
        path, destination = Path(checked_path(table, "table")), Path(checked_path(to, "to"))
        check_destination(destination, [path, *self.run.files_read()])
        labels = [columns] if isinstance(columns, str | int) else columns
        rows = InputTable(path, self.translator, labels, sheet, header)
        return rows.write(rows.decode(Search.of(options)), destination)

    def evaluate(
        self,
        split: str | None = None,
        *,
        sources: Iterable[str] | None = None,
        references: Iterable[Names] | None = None,
        samples: int | None = None,
        without_head: Names = (),
        **options: Any,
    ) -> Evaluation:
        """Scores on the split `valid` (the default) or `test`, or on pairs of your own."""
        search = Search.of(options)
        if samples is not None:
            samples = checked_as_key("samples", samples, "train.eval_examples")
        has_own_pairs = sources is not None or references is not None
        if split not in (None, "valid", "test") or (split and has_own_pairs):
            raise InputError(
                'Give `split` as "valid" or "test", or else `sources` and `references`.'
            )

        with self._without(without_head) as translator:
            if has_own_pairs:
                examples = _own_examples(sources, references)[:samples]
            else:
                examples = translator.examples("test" if split == "test" else "valid", samples)
            if not examples:
                raise InputError("`sources` holds no sentences.")
            decoded = decode_examples(translator, examples, search)
            return displayed(evaluate(translator, examples, decoded, search, group=True), "scores")

    def score(self, sources: Iterable[str], references: Iterable[str]) -> "list[Likelihood]":
        """How likely the model finds each reference, given its source."""
        self.run.require_weights("`score`")
        from transformer_cli.evaluation.likelihood import score_pairs

        pairs = _checked_pairs(sources, references)
        return displayed(score_pairs(self.translator, pairs), "likelihoods")

    def suspects(self) -> "list[Suspect]":
        """After training with folds: the rows of the training file that look like mistakes."""
        self.run.require_weights("`suspects`")
        from transformer_cli.evaluation.suspects import stored_suspects

        return stored_suspects(self.translator)

    def attention(
        self, text: str, target: str | None = None, *, features: str = "", without_head: Names = ()
    ) -> "Attention":
        """The weights while the decoder reads `target`, or else its own greedy output."""
        self.run.require_weights("`attention`")
        from transformer_cli.inspection.attention import read_attention

        line = self._one_line(text, target, features)
        with self._without(without_head) as translator:
            return displayed(read_attention(translator.first_member(), line, target), "heat_maps")

    def explain(
        self, text: str, target: str | None = None, *, features: str = "", without_head: Names = ()
    ) -> "Explanation":
        """Which source tokens, layers and heads brought about the output, or else `target`."""
        self.run.require_weights("`explain`")
        from transformer_cli.inspection.explanation import explain

        line = self._one_line(text, target, features)
        with self._without(without_head) as translator:
            return displayed(explain(translator.first_member(), line, target), "explanation")

    def _one_line(self, text: object, target: object, features: str) -> str:
        if not isinstance(text, str) or not isinstance(target, str | None) or not text.strip():
            raise InputError(
                "`text` takes one sentence that is not empty, and `target` one or None."
            )
        return self._with_features([text], features)[0]

    def _with_features(self, texts: list[str], features: Names) -> list[str]:
        columns = self.translator.preprocessor.columns
        return list(columns.with_features(texts, _listed(features, "features")))

    def _without(self, heads: Names) -> AbstractContextManager[Translator]:
        if not heads:
            return nullcontext(self.translator)
        self.run.require_weights("`without_head`")
        from transformer_cli.inspection.heads import without_heads

        return without_heads(self.translator, _listed(heads, "without_head"))


def checked_as_key(name: str, value: object, key: str) -> Any:
    """An argument, held to the type and range of a config key."""
    if key not in KEYS or name == "heads":
        raise InputError(f"`{name}` is no argument of make_model.")
    return typed_value(key, Setting(value, "an argument"), "copy", shown_as=f"`{name}`")


def checked_path(value: object, name: str) -> str:
    if isinstance(value, Model):
        return str(value.run.path)
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"`{name}` is {value!r}, but takes a path or a name.")
    return os.fspath(value)


def _listed(names: Names, argument: str) -> list[str]:
    return [names] * bool(names) if isinstance(names, str) else _checked_texts(names, argument)


def _checked_texts(texts: Iterable[str], name: str) -> list[str]:
    """An open file will do, with or without a byte-order mark."""
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise InputError(f"`{name}` takes a list of sentences, as in [{excerpt(texts)}].")
    listed = list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(f"`{name}[{index}]` is {excerpt(text)}, but should be a string.")
    return [text.removeprefix("\ufeff").rstrip("\r\n") for text in listed]


def _own_examples(sources: Any, references: Any) -> list[Example]:
    """A source's reference may be a list of several."""
    if isinstance(references, Iterable) and not isinstance(references, str | bytes):
        several = [item if isinstance(item, list | tuple) else [item] for item in references]
        references = [texts[0] if texts else None for texts in several]
    rows = []
    for line, (source, _) in enumerate(_checked_pairs(sources, references)):
        for target in _checked_texts(several[line], f"references[{line}]"):
            rows.append(Row(source, target, line + 1, "sources", is_aligned=True))
    return as_examples(rows)


def _checked_pairs(sources: Any, references: Any) -> list[tuple[str, str]]:
    if sources is None or references is None:
        raise InputError("`sources` and `references` go together.")
    sides = _checked_texts(sources, "sources"), _checked_texts(references, "references")
    if len(sides[0]) != len(sides[1]):
        raise InputError(f"`sources` has {len(sides[0])} texts, and `references` {len(sides[1])}.")
    return list(zip(*sides, strict=True))
