"""Decoded sentences: as a table with the wrong tokens marked, as JSON lines or as plain lines."""

import sys
from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from transformer_cli.decoding.confidence import DOUBTFUL
from transformer_cli.decoding.table_output import TableSummary
from transformer_cli.decoding.translator import Decoded, Output, Translator
from transformer_cli.errors import excerpt
from transformer_cli.evaluation.metrics import Scored, is_exact
from transformer_cli.evaluation.mistakes import Span, spans
from transformer_cli.views.console import (
    as_columns,
    console,
    counted,
    facts,
    note,
    show,
    show_json,
    table,
    visible,
)

WRONG = "bold red"
LEGEND = Text.assemble(
    ("«x»", WRONG), " differs from the expected output; ", ("«»", WRONG), " is a gap."
)
DOUBT_LEGEND = Text.assemble(("?", "bold yellow"), " marks an output to check by hand.")
LISTED_REASONS = 3
OTHER_COLUMNS = 24  # the width that numbers, marks and gaps take


def show_decoded(
    results: Sequence[Decoded], expected: Sequence[Sequence[str]], format: str
) -> None:
    """`expected` has each result's references, which may be none."""
    if format == "table":
        _show_table(results, expected)
    elif format == "plain":
        sys.stdout.writelines(f"{result.output}\n" for result in results)
    else:
        for result, references in zip(results, expected, strict=True):
            show_json(decoded_record(result, references))
    sys.stdout.flush()


def show_table_summary(summary: TableSummary, format: str) -> None:
    if format == "json":
        show_json(summary)
    elif format == "table":
        reasons = " or ".join(summary.columns[2::3])
        doubts = f"confidence under {DOUBTFUL}, or a reason in {reasons}"
        rows = [
            ("wrote", f"{summary.file}, with {counted(summary.rows - summary.failed, 'answer')}"),
            ("new columns", ", ".join(summary.columns)),
            ("to check", f"{summary.doubtful + summary.failed:,} ({doubts})"),
        ]
        show(facts(rows))
    if summary.guarded:
        note(
            f"{counted(summary.guarded, 'new cell')} got a leading apostrophe, lest a spreadsheet "
            "run it as a formula. The formats .xlsx, .tsv and .jsonl are exact."
        )


class Caveats:
    """Counts what the user should know about a set of outputs, to say it once."""

    def __init__(
        self, translator: Translator, mention_length: bool = True, mention_reasons: bool = False
    ) -> None:
        """`mention_reasons` is for outputs that are shown without what is unusual about them."""
        self.longest = (
            translator.trained_lengths[-1] if translator.is_trained and mention_length else None
        )
        self.columns = translator.preprocessor.columns
        self.counts: Counter[str] = Counter()
        self.mention_reasons = mention_reasons
        self.first_unusual: list[Decoded] = []
        self.advice_on_cuts = "; see --max-length"

    def add(self, results: Sequence[Decoded]) -> None:
        for result in results:
            tags = self.columns.unknown_tags(result.source)
            self.counts["tags"] += bool(tags)
            self.counts["unknown"] += result.unknowns - len(tags)
            self.counts["cut"] += not result.finished
            # A run with profiles says for itself which inputs are too long.
            is_long = self.longest is not None and result.length > self.longest
            self.counts["long"] += is_long and bool(result.unusual)
            if self.mention_reasons and result.unusual:
                self.counts["unusual"] += 1
                self.first_unusual = [*self.first_unusual, result][:LISTED_REASONS]

    def report(self) -> None:
        counts, self.counts = self.counts, Counter()
        if counts["long"]:
            note(
                f"{counted(counts['long'], 'input')} longer than anything trained on "
                f"(that was up to length {self.longest}): expect mistakes."
            )
        if counts["tags"]:
            note(f"{counted(counts['tags'], 'input')} with a tag that training never had.")
        if counts["unknown"]:
            note(f"{counted(counts['unknown'], 'unknown token')} in the input, read as <unk>.")
        if counts["cut"]:
            note(
                f"{counted(counts['cut'], 'output')} cut at the length limit{self.advice_on_cuts}."
            )
        listed, self.first_unusual = self.first_unusual, []
        for result in listed:
            note(f"Check the output for {excerpt(result.source)}: {'; '.join(result.unusual)}.")
        if others := counts["unusual"] - len(listed):
            note(f"{counted(others, 'more output')} to check; --format json gives each reason.")


def marked(output: Scored, references: Sequence[str]) -> Text:
    text = Text()
    for part in spans(output.output, references) if references else [Span(output.output, False)]:
        text += Text(f"«{visible(part.text)}»", WRONG) if part.is_wrong else visible(part.text)
    return text if output.finished else text.append(" … (cut)", "yellow")


def decoded_record(result: Decoded, references: Sequence[str]) -> dict[str, object]:
    record: dict[str, object] = {
        "source": result.source,
        "output": result.output,
        "logprob": result.logprob,
        "finished": result.finished,
        "confidence": result.confidence,
        "unusual": result.unusual,
    }
    if result.read != [result.source] and result.source.strip():
        record["read"] = result.read
    if result.alternatives:
        record["alternatives"] = result.alternatives
    if references:
        record["expected"] = references[0]
    if len(references) > 1:
        record["references"] = references
    return record


def _show_table(results: Sequence[Decoded], expected: Sequence[Sequence[str]]) -> None:
    if any(result.alternatives for result in results):
        numbers = ["logprob", "score"]
    else:
        has_confidence = any(result.confidence is not None for result in results)
        numbers = ["confidence" if has_confidence else "logprob"]
    texts = ["source", "output", "expected"] if any(expected) else ["source", "output"]
    is_wide = _fits_side_by_side(results, expected)
    rows = table(*(texts if is_wide else ["source → output"]), "", *numbers, numbers=numbers)
    rows.padding = (0, 1, 0, 0)
    for column in rows.columns[-len(numbers) :]:
        column.no_wrap = True

    marks = set()
    for result, references in zip(results, expected, strict=True):
        for rank, output in enumerate(result.alternatives or [result]):
            mark = _verdict(result, output, references)
            marks.add(mark.plain)
            cells = _texts(result, output, references, is_first=not rank)
            cells = cells[: len(texts)] if is_wide else [_stacked(cells, mark.plain == "✗")]
            rows.add_row(*cells, mark, *(_number(output, name) for name in numbers))
    show(rows, *[LEGEND] * ("✗" in marks), *[DOUBT_LEGEND] * ("?" in marks))


def _fits_side_by_side(results: Sequence[Decoded], expected: Sequence[Sequence[str]]) -> bool:
    columns = [
        [as_columns(result.source) for result in results],
        [result.output for result in results],
        [text for references in expected for text in references],
    ]
    widths = [max(map(cell_len, texts), default=0) for texts in columns]
    return sum(widths) + OTHER_COLUMNS <= console().width


def _texts(
    result: Decoded, output: Output, references: Sequence[str], is_first: bool
) -> list[Text]:
    """The source, the output and what was expected. A runner-up repeats nothing."""
    written = marked(output, references)
    if not is_first:
        return [Text(), written, Text()]
    for reason in result.unusual:
        written.append(f"\n({visible(reason)})", "yellow")
    return [Text(as_columns(result.source)), written, Text("\n".join(map(visible, references)))]


def _stacked(cells: Sequence[Text], is_wrong: bool) -> Text:
    """One below the other, so that no word is broken."""
    source, output, expected = cells
    lines = [source] if source else []
    lines.append(Text("→ ") + output)
    if is_wrong and expected:
        lines.append(Text(f"  expected: {expected}", "dim"))
    return Text("\n").join(lines)


def _verdict(result: Decoded, output: Output, references: Sequence[str]) -> Text:
    if references:
        return Text("✓", "green") if is_exact(output, references) else Text("✗", WRONG)
    return Text("?", "bold yellow") if result.is_doubtful else Text()


def _number(output: Output, name: str) -> str:
    value = getattr(output, name)
    if name != "confidence":
        return f"{value:.3f}"
    return "" if value is None else f"{min(value, 0.99):.2f}"  # an estimate is never certain
