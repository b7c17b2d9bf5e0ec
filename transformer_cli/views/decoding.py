"""Decoded sentences: as a table with the wrong tokens marked, as JSON lines or as plain lines."""

import sys
from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from transformer_cli.decoding.frontend import Decoded, Frontend, Output
from transformer_cli.evaluation.metrics import Scored, is_exact
from transformer_cli.evaluation.mistakes import Span, spans
from transformer_cli.views.console import counted, note, show, show_json, table, visible

WRONG = "bold red"
LEGEND = Text.assemble(
    ("«x»", WRONG), " differs from the expected output; ", ("«»", WRONG), " is a gap."
)


def show_decoded(
    results: Sequence[Decoded], expected: Sequence[Sequence[str]], format: str
) -> None:
    """`expected` has each result's references, which may be none."""
    if format == "table":
        _show_table(results, expected)
    for result, wanted in zip(results, expected, strict=True):
        if format == "plain":
            print(result.output)
        elif format == "json":
            extras: dict[str, object] = {"expected": wanted[0]} if wanted else {}
            extras |= {"references": wanted} if wanted[1:] else {}
            ranked = {"alternatives": result.alternatives} if result.alternatives else {}
            show_json({"source": result.source, **_fields(result), **ranked, **extras})
    sys.stdout.flush()


class Caveats:
    """Counts what the user should know about a set of outputs, to say it once."""

    def __init__(self, translator: Frontend, mention_length: bool = True) -> None:
        self.longest = translator.trained_lengths[-1] if translator.run and mention_length else None
        self.counts: Counter[str] = Counter()

    def add(self, results: Sequence[Decoded]) -> None:
        for result in results:
            self.counts["unknown"] += result.unknowns
            self.counts["cut"] += not result.finished
            self.counts["long"] += self.longest is not None and result.length > self.longest

    def report(self) -> None:
        counts, self.counts = self.counts, Counter()
        if counts["long"]:
            note(
                f"{counted(counts['long'], 'input')} longer than anything trained on "
                f"(length {self.longest}): expect mistakes."
            )
        if counts["unknown"]:
            note(f"{counted(counts['unknown'], 'unknown token')} in the input, read as <unk>.")
        if counts["cut"]:
            note(f"{counted(counts['cut'], 'output')} cut at the length limit; see --max-length.")


def _fields(output: Output) -> dict[str, object]:
    return {"output": output.output, "logprob": output.logprob, "finished": output.finished}


def _show_table(results: Sequence[Decoded], expected: Sequence[Sequence[str]]) -> None:
    any_known, ranked = any(expected), any(result.alternatives for result in results)
    numbers = ["logprob", *["score"] * ranked]
    rows = table("source", "output", *["expected", ""] * any_known, *numbers, numbers=numbers)
    for column in rows.columns[-len(numbers) :]:
        column.no_wrap = True
    any_wrong = False
    for result, references in zip(results, expected, strict=True):
        for rank, output in enumerate(result.alternatives or [result]):
            cells = [Text("" if rank else visible(result.source)), marked(output, references)]
            if references:
                right = is_exact(output, references)
                any_wrong |= not right
                verdict = Text("✓", "green") if right else Text("✗", WRONG)
                cells += [Text("" if rank else "\n".join(map(visible, references))), verdict]
            elif any_known:
                cells += [Text(), Text()]
            rows.add_row(*cells, *(f"{getattr(output, name):.3f}" for name in numbers))
    show(rows)
    if any_wrong:
        show(LEGEND)


def marked(output: Scored, references: Sequence[str]) -> Text:
    parts = spans(output.output, references) if references else [Span(output.output, False)]
    text = Text.assemble(
        *((f"«{visible(t)}»", WRONG) if wrong else visible(t) for t, wrong in parts)
    )
    return text if output.finished else text.append(" … (cut)", "yellow")
