"""A trained model, as `train` and `load` give it. Each error names the argument at fault."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformer_cli.api.inputs import is_frame, lines_from
from transformer_cli.config.reading import Setting
from transformer_cli.config.recipe import typed_value
from transformer_cli.config.schema import KEYS, Config
from transformer_cli.data.examples import Example, answer_in, as_examples, with_empty_answers
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.decoding.table_output import TableSummary, write_table
from transformer_cli.decoding.tables import InputTable
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.errors import InputError
from transformer_cli.evaluation.scoring import Evaluation, evaluate
from transformer_cli.runs.claiming import is_taken
from transformer_cli.runs.files import check_destination
from transformer_cli.runs.folder import Run
from transformer_cli.runs.pretrained import PretrainedRun
from transformer_cli.text.pairs import Row
from transformer_cli.views.notebook import displayed

if TYPE_CHECKING:
    import torch

    from transformer_cli.evaluation.likelihood import Likelihood
    from transformer_cli.evaluation.suspects import Suspect
    from transformer_cli.inspection.attention import Attention
    from transformer_cli.inspection.beam_trace import BeamTrace
    from transformer_cli.inspection.explanation import Explanation
    from transformer_cli.inspection.trace import Trace
    from transformer_cli.inspection.worked import Worked
    from transformer_cli.model.transformer import Transformer
    from transformer_cli.runs.training import Unsaved

Place = str | os.PathLike[str]
Inputs = Iterable[Any]  # texts, tuples of cells, a frame or one of its columns
Names = str | Sequence[str]  # one, or several


class Model:
    def __init__(self, translator: Translator, unsaved: Unsaved | None = None) -> None:
        self.translator, self.unsaved = translator, unsaved

    def __repr__(self) -> str:
        return f"<Model {self.run.path if self.run else 'in memory'}: {self.config.task.name}>"

    @property
    def config(self) -> Config:
        return (self.run or self.translator).config

    @property
    def run(self) -> Run | None:
        """Its folder. None until a model that was trained in memory is saved."""
        return self.translator.run

    def save(self, folder: Path | str) -> None:
        """Writes it as a run, into a new or empty folder."""
        path = Path(checked_path(folder, "folder"))
        if is_taken(path):
            raise InputError(f"`folder` must be new or empty, and {path} is not.")
        if self.unsaved:
            self.unsaved.save(path)
            self.unsaved = None
        elif isinstance(self.run, PretrainedRun):
            raise InputError(f"{self.run.path} is no run to save. `load` finds it by that name.")
        elif self.run:
            shutil.copytree(self.run.path, path, dirs_exist_ok=True)

    @property
    def model(self) -> Transformer:
        """The torch model, or the first of an ensemble."""
        return self.translator.model

    @property
    def device(self) -> torch.device:
        return self.translator.device

    def decode(
        self,
        texts: Inputs,
        *,
        features: Names = (),
        without_head: Names = (),
        **options: Any,
    ) -> list[Decoded]:
        """One result for each text or row, in order. `options` are those of the command."""
        lines = self._lines(texts, "texts", features)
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
        check_destination(destination, [path, *(self.run.files_read() if self.run else [])])
        labels = [columns] if isinstance(columns, str | int) else columns
        rows = InputTable.open(path, self.translator, labels, sheet, header)
        return write_table([rows], [rows.decode(Search.of(options))], destination)

    def evaluate(
        self,
        split: str | None = None,
        *,
        sources: Inputs | None = None,
        references: Iterable[Names] | None = None,
        samples: int | None = None,
        without_head: Names = (),
        **options: Any,
    ) -> Evaluation:
        """Scores on the split `valid` (the default) or `test`, or on pairs of your own."""
        search = Search.of(options)
        if samples is not None:
            samples = checked_as_key("samples", samples, "train.eval_examples")
        has_pairs = sources is not None or references is not None
        if split not in (None, "valid", "test") or (split and has_pairs):
            raise InputError(
                'Give `split` as "valid" or "test", or else `sources` and `references`.'
            )

        with self._without(without_head) as translator:
            if has_pairs:
                examples = self._examples(sources, references)[:samples]
            else:
                examples = translator.examples("test" if split == "test" else "valid", samples)
            if not examples:
                raise InputError("`sources` holds no sentences.")
            decoded = decode_examples(translator, examples, search)
            return displayed(evaluate(translator, examples, decoded, search, group=True), "scores")

    def score(self, sources: Inputs, references: Iterable[str]) -> list[Likelihood]:
        """How likely the model finds each reference, given its source."""
        self._require_weights("`score`")
        from transformer_cli.evaluation.likelihood import score_pairs

        pairs = self._pairs(sources, references)
        return displayed(score_pairs(self.translator, pairs), "likelihoods")

    def suspects(self) -> list[Suspect]:
        """After training with folds: the rows of the training file that look like mistakes."""
        self._require_weights("`suspects`")
        from transformer_cli.evaluation.suspects import stored_suspects

        return stored_suspects(self.translator)

    def attention(
        self, text: str, target: str | None = None, *, features: str = "", without_head: Names = ()
    ) -> Attention:
        """The weights while the decoder reads `target`, or else its own greedy output."""
        self._require_weights("`attention`")
        from transformer_cli.inspection.attention import read_attention

        line = self._one_line(text, target, features)
        with self._without(without_head) as translator:
            return displayed(read_attention(translator.first_member(), line, target), "heat_maps")

    def worked(
        self,
        text: str,
        target: str | None = None,
        *,
        kind: str | None = None,
        layer: int = 0,
        head: int = 0,
        features: str = "",
        without_head: Names = (),
    ) -> Worked:
        """One head's arithmetic, from its queries, keys and values to its output."""
        self._require_weights("`worked`")
        from transformer_cli.inspection.attention import read_attention
        from transformer_cli.inspection.worked import work_head

        if not isinstance(layer, int) or not isinstance(head, int):
            raise InputError("`layer` and `head` each take a whole number, from 0.")
        line = self._one_line(text, target, features)
        with self._without(without_head) as translator:
            alone = translator.first_member()
            attention = read_attention(alone, line, target)
            return displayed(work_head(alone, attention, kind, layer, head), "worked")

    def trace(
        self, text: str, *, features: str = "", without_head: Names = (), **options: Any
    ) -> Trace | BeamTrace:
        """Each step of greedy search, or of beam search. `options` are those of `decode`."""
        self._require_weights("`trace`")
        from transformer_cli.inspection.beam_trace import trace_beam
        from transformer_cli.inspection.trace import trace_decoding

        search, line = Search.of(options), self._one_line(text, None, features)
        search.check_can_be_traced()
        with self._without(without_head) as translator:
            if search.beam > 1:
                return displayed(trace_beam(translator, line, search, "`text`"), "beam_trace")
            found = trace_decoding(translator.first_member(), line, search, "`text`")
            return displayed(found, "greedy_trace")

    def explain(
        self, text: str, target: str | None = None, *, features: str = "", without_head: Names = ()
    ) -> Explanation:
        """Which source tokens, layers and heads brought about the output, or else `target`."""
        self._require_weights("`explain`")
        from transformer_cli.inspection.explanation import explain

        line = self._one_line(text, target, features)
        with self._without(without_head) as translator:
            return displayed(explain(translator.first_member(), line, target), "explanation")

    def _require_weights(self, needed_for: str) -> None:
        self.translator.backend.models(needed_for)  # an export refuses

    def _lines(self, inputs: Inputs, name: str, features: Names = ()) -> list[str]:
        columns, tags = self.translator.preprocessor.columns, _listed(features, "features")
        labels = columns.labels[:-1] if tags else columns.labels
        return list(columns.with_features(lines_from(inputs, name, labels), tags))

    def _pairs(self, sources: Any, references: Any) -> list[tuple[str, str]]:
        if sources is None or references is None:
            raise InputError("`sources` and `references` go together.")
        inputs, targets = self._lines(sources, "sources"), lines_from(references, "references")
        if len(inputs) != len(targets):
            raise InputError(f"`sources` has {len(inputs)} texts, and `references` {len(targets)}.")
        answers = [answer_in(target, self.config.task.blank) for target in targets]
        return list(zip(inputs, answers, strict=True))

    def _examples(self, sources: Any, references: Any) -> list[Example]:
        """A source's reference may be a list of several."""
        several = []
        if isinstance(references, Iterable) and not isinstance(references, str | bytes):
            listed = lines_from(references, "references") if is_frame(references) else references
            several = [item if isinstance(item, list | tuple) else [item] for item in listed]
            references = [texts[:1] for texts in several]
        rows = [
            Row((source,), target, index + 1, "sources", is_aligned=True)
            for index, (source, _) in enumerate(self._pairs(sources, references))
            for target in lines_from(several[index], f"references[{index}]")
        ]
        return as_examples(with_empty_answers(rows, self.config.task.blank))

    def _one_line(self, text: object, target: object, features: str) -> str:
        if not isinstance(text, str) or not isinstance(target, str | None) or not text.strip():
            raise InputError(
                "`text` takes one sentence that is not empty, and `target` one or None."
            )
        return self._lines([text], "text", features)[0]

    def _without(self, heads: Names) -> AbstractContextManager[Translator]:
        if not heads:
            return nullcontext(self.translator)
        self._require_weights("`without_head`")
        from transformer_cli.inspection.heads import without_heads

        return without_heads(self.translator, _listed(heads, "without_head"))


def checked_as_key(name: str, value: object, key: str) -> Any:
    """An argument, held to the type and range of a config key."""
    if key not in KEYS or name == "heads":
        raise InputError(f"`{name}` is no argument of make_model.")
    return typed_value(key, Setting(value, "an argument"), "copy", shown_as=f"`{name}`")


def checked_path(value: object, name: str) -> str:
    if isinstance(value, Model) and value.run:
        return str(value.run.path)
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"`{name}` is {value!r}, but takes a path or a name.")
    return os.fspath(value)


def _listed(names: Names, argument: str) -> list[str]:
    return [names] * bool(names) if isinstance(names, str) else lines_from(names, argument)
