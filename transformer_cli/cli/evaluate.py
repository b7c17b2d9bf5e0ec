"""`evaluate` scores a model's outputs, and `score` gives the likelihood of other outputs."""

from collections.abc import Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Annotated

from typer import Option

from transformer_cli import limits
from transformer_cli.cli.models import loaded
from transformer_cli.cli.options import (
    BatchSize,
    Beam,
    Bf16,
    Format,
    FormatOption,
    LengthPenalty,
    MaxLength,
    ModelArgument,
    ModelOptions,
    NoCache,
    WithoutHeads,
    with_model_options,
)
from transformer_cli.data.examples import Example, answer_in
from transformer_cli.data.readers import check_aligned
from transformer_cli.data.splits import read_examples
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.decoding.translator import Decoded
from transformer_cli.errors import InputError, excerpt
from transformer_cli.evaluation import scoring
from transformer_cli.evaluation.metrics import is_exact
from transformer_cli.evaluation.mistakes import commonest_substitutions, worst_mistakes
from transformer_cli.runs.files import check_can_write
from transformer_cli.system.files import read_lines
from transformer_cli.system.outputs import writing_output
from transformer_cli.tasks.task import SplitName
from transformer_cli.views.console import json_line, note, progress_bar, show_json
from transformer_cli.views.decoding import Caveats
from transformer_cli.views.evaluation import show_evaluation, show_likelihoods, show_mistakes

SAMPLES_PER_LENGTH = 200
WINDOW = 2048  # pairs that `score` holds at once


@with_model_options
def evaluate(
    model: ModelArgument = "copy",
    split: Annotated[SplitName | None, Option(help="Which split.", show_default="valid")] = None,
    source: Annotated[Path | None, Option(metavar="FILE", help="Sentences to decode.")] = None,
    reference: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Their right outputs. Repeatable.")
    ] = None,
    lengths: Annotated[
        str | None,
        Option(metavar="N,N,...", help="Synthetic tasks: test sequences of these lengths."),
    ] = None,
    samples: Annotated[
        int | None,
        Option(metavar="N", min=1, max=limits.SAMPLES, help="Examples in all, or for each length."),
    ] = None,
    errors: Annotated[
        int | None, Option(metavar="N", min=1, max=limits.SAMPLES, help="List the N worst outputs.")
    ] = None,
    outputs: Annotated[
        Path | None, Option(metavar="FILE", help="Write every output there, as JSON lines.")
    ] = None,
    beam: Beam = Search.beam,
    length_penalty: LengthPenalty = None,
    max_length: MaxLength = None,
    batch_size: BatchSize = Search.batch_size,
    no_cache: NoCache = False,
    bf16: Bf16 = False,
    without_heads: WithoutHeads = None,
    *,
    options: ModelOptions,
    format: FormatOption = Format.table,
) -> None:
    """Score a model: exact match, BLEU, chrF and error rates, also by length."""
    search = Search(
        beam=beam,
        length_penalty=length_penalty,
        max_length=max_length,
        batch_size=batch_size,
        cache=not no_cache,
        bf16=bf16,
    )
    if bool(source) != bool(reference):
        raise InputError("--source and --reference go together.")
    if source and (split or lengths is not None):
        raise InputError("--source and --reference replace --split and --lengths.")
    chosen = options.choose(model)
    if without_heads:
        chosen = chosen.alone("--without-head")
    if outputs:
        given = filter(None, [source, *(reference or []), *(options.plugins or [])])
        check_can_write(outputs, "--outputs", [*chosen.files_read(), *given])

    split = split or "valid"
    if source and reference:
        what = str(source)
        examples = read_examples(source, reference, chosen.settings.get("task.blank"))[:samples]
    elif lengths is not None:
        what, examples = "generated sequences", []
        for length in _lengths(lengths):
            count = samples or SAMPLES_PER_LENGTH
            examples += chosen.task.examples_of_length(split, count, length)
    else:
        examples = chosen.examples(split, samples)
        what = f"the {split} split"

    with (
        loaded(chosen, options.device, without_heads) as translator,
        progress_bar(len(examples), "line") as bar,
    ):
        decoded = decode_examples(translator, examples, search, bar.update)
    evaluation = scoring.evaluate(translator, examples, decoded, search, group=lengths is None)
    if outputs:
        _write_outputs(outputs, examples, decoded)
    worst = worst_mistakes(examples, decoded, errors) if errors else []
    swaps = commonest_substitutions(examples, decoded) if errors else []
    if format == "json":
        show_json(vars(evaluation) | ({"errors": worst, "substitutions": swaps} if errors else {}))
    else:
        show_evaluation(evaluation, what)
        if errors:
            show_mistakes(worst, swaps)
    caveats = Caveats(translator, mention_length=False)
    caveats.add(decoded)
    caveats.report()


def _write_outputs(path: Path, examples: Sequence[Example], decoded: Sequence[Decoded]) -> None:
    def line(example: Example, result: Decoded) -> bytes:
        record = {
            "source": example.source,
            "output": result.output,
            "references": example.references,
            "exact": is_exact(result, example.references),
            "confidence": result.confidence,
            "unusual": result.unusual,
        }
        return json_line(record).encode()

    with writing_output(path, note) as stream:
        stream.writelines(map(line, examples, decoded, strict=True))


def _lengths(text: str) -> list[int]:
    try:
        lengths = sorted({int(part) for part in text.split(",")})
    except ValueError:
        raise InputError(
            f"--lengths is {excerpt(text)}, but takes a list such as 10,20,100."
        ) from None
    if lengths[0] < 1 or lengths[-1] > limits.SENTENCE_TOKENS:
        raise InputError(f"--lengths run from 1 to {limits.SENTENCE_TOKENS:,}.")
    return lengths


@with_model_options
def score(
    model: ModelArgument,
    source: Annotated[Path, Option(metavar="FILE", help="A sentence to a line.")],
    reference: Annotated[Path, Option(metavar="FILE", help="The outputs to score, line by line.")],
    *,
    options: ModelOptions,
    format: FormatOption = Format.table,
) -> None:
    """Show how likely the model finds given outputs, token by token."""
    chosen = options.choose(model)
    if chosen.run:
        chosen.run.require_weights("score")
    total = None
    if source.is_file() and reference.is_file():  # a pipe can be read only once
        total = sum(1 for _ in read_lines(source))
        check_aligned(source, total, reference, sum(1 for _ in read_lines(reference)))
    translator = chosen.load(options.device)

    from transformer_cli.evaluation.likelihood import score_pairs

    answers = (answer_in(line, translator.config.task.blank) for line in read_lines(reference))
    pairs = zip_longest(read_lines(source), answers)
    first = 1  # the number of the window's first line
    with progress_bar(total, "line") as bar:
        while window := list(islice(pairs, WINDOW)):
            if None in window[-1]:
                raise InputError(f"{source} and {reference} do not have equally many lines.")
            results = score_pairs(translator, window, "line", first)
            bar.clear()
            show_likelihoods(results, first, format)
            bar.update(len(window))
            first += len(window)
