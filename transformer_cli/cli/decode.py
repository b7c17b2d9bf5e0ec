import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tqdm import tqdm
from typer import Argument, Option

from transformer_cli import limits
from transformer_cli.cli.models import ChosenModel, choose_model, refuse_sentence_as_model
from transformer_cli.cli.options import (
    BatchSize,
    Beam,
    Device,
    LengthPenalty,
    MaxLength,
    ModelArgument,
    NoCache,
    Overrides,
    Plugins,
    Step,
    Untrained,
    search_from,
)
from transformer_cli.data.tables import JSON_SUFFIXES
from transformer_cli.decoding.options import Search
from transformer_cli.errors import InputError, command_line
from transformer_cli.files import content_suffix, read_lines, stream_lines
from transformer_cli.runs.exports import refuse_export
from transformer_cli.views.console import note, show_json

if TYPE_CHECKING:
    from transformer_cli.decoding.frontend import Frontend
    from transformer_cli.decoding.translator import Translator

DEFAULT_SAMPLES = 8
TABLE_SUFFIXES = {".tsv": "\t", ".csv": "[,;\t]", **dict.fromkeys(JSON_SUFFIXES, r"^[\[{]")}


class DecodeFormat(StrEnum):
    table = "table"
    json = "json"
    plain = "plain"


@dataclass
class Input:
    lines: Iterable[str]
    where: str  # how an error names a line, before its number
    file: Path | None = None
    references: list[list[str]] | None = None
    typed: bool = False


def decode(
    model: ModelArgument = "copy",
    texts: Annotated[
        list[str] | None, Argument(metavar="TEXT", help="Sentences, each in quotes.")
    ] = None,
    input_file: Annotated[
        str | None, Option("--input", metavar="FILE", help="A sentence to a line. - is stdin.")
    ] = None,
    samples: Annotated[
        int | None,
        Option(metavar="N", min=1, max=limits.SAMPLES, help="Show N validation examples."),
    ] = None,
    beam: Beam = Search.beam,
    n_best: Annotated[int | None, Option(metavar="N", help="List the N best outputs.")] = None,
    length_penalty: LengthPenalty = None,
    temperature: Annotated[
        float | None, Option(metavar="X", help="Sample. 1 is the model's own distribution.")
    ] = None,
    top_p: Annotated[
        float | None,
        Option(metavar="P", help="Sample only from the likeliest tokens that reach P."),
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Makes samples repeatable.")] = None,
    max_length: MaxLength = None,
    batch_size: BatchSize = Search.batch_size,
    no_cache: NoCache = False,
    trace: Annotated[bool, Option("--trace", help="Show every step of greedy decoding.")] = False,
    untrained: Untrained = False,
    step: Step = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: Annotated[
        DecodeFormat, Option(help="plain prints one line for each input line.")
    ] = DecodeFormat.table,
) -> None:
    """Decode sentences. With none, show validation examples."""
    search = search_from(
        beam=beam,
        n_best=n_best,
        length_penalty=length_penalty,
        max_length=max_length,
        batch_size=batch_size,
        cache=not no_cache,
        temperature=temperature,
        top_p=top_p,
        seed=seed,
    )
    if sum(map(bool, (texts, input_file, samples))) > 1:
        raise InputError("Give only one of TEXT, --input and --samples.")
    if format == "plain" and (n_best or trace):
        raise InputError(
            "--format plain prints one line for each input, so it cannot show "
            f"{'--n-best' if n_best else '--trace'}. Use table or json."
        )
    if trace and (beam > 1 or n_best or temperature):
        raise InputError("--trace follows greedy decoding. Leave out --beam and --temperature.")
    refuse_sentence_as_model("decode", model, texts or [])
    chosen = choose_model(model, overrides, untrained, step)
    if texts:
        source = Input(texts, "text")
    elif input_file or (format == "plain" and not samples):
        source = _read_input(input_file or "-", model)
    else:
        source = _samples(chosen, samples or (1 if trace else DEFAULT_SAMPLES))
    chosen.check(search)
    if trace and chosen.run:
        refuse_export(chosen.run.path, "--trace")
    if trace:
        work = partial(_trace, chosen.load(device))
    else:
        work = partial(_decode, chosen.load_any(device, search, shows_logprobs=format != "plain"))
    if search.seed != seed:
        note(f"Sampling with --seed {search.seed}.")
    if source.typed:
        note("Type a sentence and press Enter. Ctrl-D ends.")
    work(source, search, format)


def _read_input(name: str, model: str) -> Input:
    if name == "-":
        if sys.stdin is None:
            raise InputError("Standard input is closed. Give TEXT or --input FILE.")
        return Input(
            stream_lines(sys.stdin.buffer, "stdin"), "stdin, line", typed=sys.stdin.isatty()
        )
    path = Path(name)
    if not path.exists():
        raise InputError(f"--input: there is no file {path}.")
    if content_suffix(path) in TABLE_SUFFIXES and path.is_file():
        _refuse_table(path, model)
    return Input(read_lines(path), f"{path}, line", file=path if path.is_file() else None)


def _refuse_table(path: Path, model: str) -> None:
    """A file with a single column is just a list of sentences, whatever its name."""
    top = [line.strip() for line in islice(read_lines(path), 100) if line.strip()]
    if 2 * sum(bool(re.search(TABLE_SUFFIXES[content_suffix(path)], line)) for line in top) > len(
        top
    ):
        scoring = ("evaluate", model, "--split", "test", "--set", f"task.test={path}")
        raise InputError(
            f"--input takes a sentence on each line, and {path} has columns. To score its pairs:",
            command_line(*scoring),
        )


def _samples(chosen: ChosenModel, count: int) -> Input:
    try:
        examples = chosen.examples("valid", count)
    except InputError as error:
        message = f"Give TEXT or --input: there are no examples to show. {error.message}"
        raise InputError(message, *error.commands) from None
    return Input(
        [e.source for e in examples], "example", references=[e.references for e in examples]
    )


def _decode(translator: "Frontend", source: Input, search: Search, format: str) -> None:
    from transformer_cli.decoding.streaming import decode_stream
    from transformer_cli.views.decoding import Caveats, show_decoded

    # A file is checked whole first, so that a bad line is met before any output.
    total = _count_checked_lines(translator, source.file, source.where) if source.file else None
    caveats, references = Caveats(translator), iter(source.references or [])
    disable = True if source.typed else None
    with tqdm(total=total, unit="line", leave=False, delay=0.5, disable=disable) as bar:
        for results in decode_stream(translator, source.lines, search, source.where, source.typed):
            expected = [
                next(references, []) or [*filter(None, [translator.task.expected(result.source)])]
                for result in results
            ]
            bar.clear()
            show_decoded(results, expected, format)
            bar.update(len(results))
            caveats.add(results)
            if source.typed:
                caveats.report()
    caveats.report()


def _count_checked_lines(translator: "Frontend", path: Path, where: str) -> int:
    number = 0
    for number, line in enumerate(read_lines(path), start=1):
        translator.check_line(line, f"{where} {number}")
    return number


def _trace(translator: "Translator", source: Input, search: Search, format: str) -> None:
    from transformer_cli.inspection.trace import trace_decoding
    from transformer_cli.views.trace import show_trace

    for number, line in enumerate(source.lines, start=1):
        trace = trace_decoding(translator, line, search, f"{source.where} {number}")
        (show_json if format == "json" else show_trace)(trace)
        sys.stdout.flush()
