from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

from tqdm import tqdm
from typer import Option

from transformer_cli import limits
from transformer_cli.cli.models import choose_model
from transformer_cli.cli.options import (
    BatchSize,
    Beam,
    Device,
    Format,
    FormatOption,
    LengthPenalty,
    MaxLength,
    ModelArgument,
    NoCache,
    Overrides,
    Plugins,
    SplitName,
    Step,
    Untrained,
    search_from,
)
from transformer_cli.data.corpus import read_examples
from transformer_cli.decoding.options import Search
from transformer_cli.errors import InputError, excerpt
from transformer_cli.evaluation.metrics import is_exact
from transformer_cli.files import write_atomically
from transformer_cli.runs.folder import OWN_FILES, is_run
from transformer_cli.views.console import json_line, show_json

SAMPLES_PER_LENGTH = 200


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
    untrained: Untrained = False,
    step: Step = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: FormatOption = Format.table,
) -> None:
    """Score a model: exact match, BLEU, chrF and error rates, also by length."""
    search = search_from(
        beam=beam,
        length_penalty=length_penalty,
        max_length=max_length,
        batch_size=batch_size,
        cache=not no_cache,
    )
    if bool(source) != bool(reference):
        raise InputError("--source and --reference go together.")
    if source and (split or lengths is not None):
        raise InputError("--source and --reference replace --split and --lengths.")
    chosen = choose_model(model, overrides, untrained, step)
    if outputs:
        data = (Path(path) for paths in chosen.task.files().values() for path in paths)
        _check_can_write(outputs, [*data, *([source, *reference] if source and reference else [])])
    split = split or SplitName.valid
    if source and reference:
        what = str(source)
        examples = read_examples(source, reference)[:samples]
    elif lengths is not None:
        draw = partial(chosen.task.examples_of_length, split.value, samples or SAMPLES_PER_LENGTH)
        examples = [example for length in _lengths(lengths) for example in draw(length)]
        what = "generated sequences"
    else:
        examples = chosen.examples(split.value, samples)
        what = f"the {split} split"
    chosen.check(search)
    translator = chosen.load_any(device, search, shows_logprobs=False)

    from transformer_cli.decoding.streaming import decode_stream
    from transformer_cli.evaluation.mistakes import commonest_substitutions, worst_mistakes
    from transformer_cli.evaluation.scoring import evaluate as score
    from transformer_cli.views.decoding import Caveats
    from transformer_cli.views.evaluation import show_evaluation, show_mistakes

    for example in examples:
        translator.check_line(example.source, example.where)
    decoded = []
    with tqdm(total=len(examples), unit="line", leave=False, delay=0.5, disable=None) as bar:
        for results in decode_stream(translator, (e.source for e in examples), search, "example"):
            decoded += results
            bar.update(len(results))
    evaluation = score(translator, examples, decoded, search, group=lengths is None)
    if outputs:
        rows = (
            {
                "source": e.source,
                "output": r.output,
                "references": e.references,
                "exact": is_exact(r, e.references),
            }
            for e, r in zip(examples, decoded, strict=True)
        )
        write_atomically(outputs, (json_line(row).encode() for row in rows))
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


def _check_can_write(path: Path, inputs: Iterable[Path]) -> None:
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"--outputs takes the name of a file in a folder that exists, not {path}.")
    if (is_run(path.parent) and path.name in OWN_FILES) or path.resolve() in (
        p.resolve() for p in inputs
    ):
        raise InputError(
            f"--outputs would overwrite {path}, which the model needs. Choose another name."
        )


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
