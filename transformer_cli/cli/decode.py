import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from transformer_cli import limits
from transformer_cli.cli.decode_table import decode_table
from transformer_cli.cli.models import ChosenModel, loaded, refuse_sentence_as_model
from transformer_cli.cli.options import (
    BatchSize,
    Beam,
    Bf16,
    Columns,
    LengthPenalty,
    MaxLength,
    ModelArgument,
    ModelOptions,
    NoCache,
    Sheet,
    WithoutHeads,
    as_labels,
    with_model_options,
)
from transformer_cli.data.examples import Example
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples, decode_stream
from transformer_cli.decoding.tables import InputTable, is_table
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.runs.files import check_destination
from transformer_cli.system.files import read_lines, stream_lines
from transformer_cli.views.beam_trace import beam_record, show_beam_trace
from transformer_cli.views.console import note, progress_bar, show_as, show_json
from transformer_cli.views.decoding import Caveats, show_decoded

DEFAULT_SAMPLES = 8


@dataclass
class Input:
    lines: Iterable[str]
    where: str  # how an error names a line, before its number
    count: int | None = None
    is_typed: bool = False


@with_model_options
def decode(
    model: ModelArgument = "copy",
    texts: Annotated[
        list[str] | None, Argument(metavar="TEXT", help="Sentences, each in quotes.")
    ] = None,
    input_file: Annotated[
        str | None, Option("--input", metavar="FILE", help="Lines, or a table. - is stdin.")
    ] = None,
    columns: Columns = None,
    sheet: Sheet = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the table names its columns.")
    ] = None,
    to: Annotated[
        Path | None, Option(metavar="FILE", help="Write the table there, with the answers added.")
    ] = None,
    features: Annotated[
        list[str] | None, Option(metavar="TAGS", help='Tags, as in "N;DAT;PL". Repeatable.')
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
    bf16: Bf16 = False,
    trace: Annotated[bool, Option("--trace", help="Show every step of the search.")] = False,
    without_heads: WithoutHeads = None,
    *,
    options: ModelOptions,
    format: Annotated[
        Literal["table", "json", "plain"], Option(help="plain prints one line for each input line.")
    ] = "table",
) -> None:
    """Decode sentences, a file or a table. With none, show validation examples."""
    search = Search(
        beam=beam,
        n_best=n_best,
        length_penalty=length_penalty,
        max_length=max_length,
        batch_size=batch_size,
        cache=not no_cache,
        bf16=bf16,
        temperature=temperature,
        top_p=top_p,
        seed=seed,
    )
    if sum(map(bool, (texts, input_file, samples))) > 1:
        raise InputError("Give only one of TEXT, --input and --samples.")
    if (to or format == "plain") and (n_best or trace):
        raise InputError(
            f"{'--to' if to else '--format plain'} gives one line for each input, so it cannot "
            f"show {'--n-best' if n_best else '--trace'}."
        )
    if trace:
        search.check_can_be_traced()
    asks_for_table = bool(to or columns or sheet) or header is not None
    path = _input_path(input_file, is_needed=asks_for_table)
    refuse_sentence_as_model("decode", model, texts or [])
    chosen = options.choose(model)
    if trace and chosen.run:
        chosen.run.require_weights("--trace")
    if (trace and beam == 1) or without_heads:  # a beam is traced with all of an ensemble
        chosen = chosen.alone("--trace" if trace else "--without-head")
    if to and path:
        check_destination(to, [path, *chosen.files_read()])
    examples = []
    if samples or not (texts or input_file or format == "plain"):
        examples = _samples(chosen, samples or (1 if trace else DEFAULT_SAMPLES))

    needs_logprobs = bool(to) or format != "plain" or beam > 1
    with loaded(chosen, options.device, without_heads, needs_logprobs) as translator:
        translator.backend.check(search)
        if search.seed != seed:
            note(f"Sampling with --seed {search.seed}.")
        if path and (asks_for_table or is_table(path, translator.preprocessor)):
            if features or trace:
                raise InputError("--features and --trace take TEXT or lines, and not a table.")
            table = InputTable.open(path, translator, as_labels(columns), sheet, header)
            decode_table(table, to, search, format)
        elif examples and not trace:
            _show_examples(translator, examples, search, format)
        else:
            texts = texts or [example.source for example in examples]
            source = _read_input(translator, texts, path, features or [])
            (_trace if trace else _decode)(translator, source, search, format)


def _input_path(name: str | None, is_needed: bool) -> Path | None:
    if not name or name == "-":
        if is_needed:
            raise InputError(
                "--to, --column, --sheet and --header are for a table. Give --input FILE too."
            )
        return None
    if not Path(name).exists():
        raise InputError(f"--input: there is no file {name}.")
    return Path(name)


def _samples(chosen: ChosenModel, count: int) -> list[Example]:
    try:
        return chosen.examples("valid", count)
    except InputError as error:
        message = f"Give TEXT or --input: there are no examples to show. {error.message}"
        raise InputError(message, *error.commands) from None


def _read_input(
    translator: Translator, texts: Sequence[str], path: Path | None, features: Sequence[str]
) -> Input:
    preprocessor = translator.preprocessor

    def with_features(lines: Iterable[str]) -> Iterable[str]:
        return preprocessor.columns.with_features(lines, features)

    if texts:
        lines = list(with_features(texts))
        for number, line in enumerate(lines, start=1):
            preprocessor.check_line(line, f"text {number}")
            preprocessor.columns.check_tags(line, f"text {number}")
        return Input(lines, "text", len(lines))
    if path:
        where, count = f"{path}, line", None
        if path.is_file():  # it is checked whole, so that a bad line is met before any output
            for count, line in enumerate(with_features(read_lines(path)), start=1):
                preprocessor.check_line(line, f"{where} {count}")
        return Input(with_features(read_lines(path)), where, count)
    if sys.stdin is None:
        raise InputError("Standard input is closed. Give TEXT or --input FILE.")
    if is_typed := sys.stdin.isatty():
        end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        note(f"Type a sentence and press Enter. {end} ends.")
    return Input(
        with_features(stream_lines(sys.stdin.buffer, "stdin")), "stdin, line", None, is_typed
    )


def _show_examples(
    translator: Translator, examples: Sequence[Example], search: Search, format: str
) -> None:
    results = decode_examples(translator, examples, search)
    caveats = Caveats(translator, mention_reasons=format == "plain")
    show_decoded(results, [example.references for example in examples], format)
    caveats.add(results)
    caveats.report()


def _decode(translator: Translator, source: Input, search: Search, format: str) -> None:
    caveats = Caveats(translator, mention_reasons=format == "plain")
    windows = decode_stream(translator, source.lines, search, source.where, source.is_typed)
    with progress_bar(source.count, "line", is_wanted=not source.is_typed) as bar:
        for results in windows:
            bar.clear()
            expected = [translator.references_of(result.source) for result in results]
            show_decoded(results, expected, format)
            bar.update(len(results))
            caveats.add(results)
            if source.is_typed:
                caveats.report()
    caveats.report()


def _trace(translator: Translator, source: Input, search: Search, format: str) -> None:
    from transformer_cli.inspection.beam_trace import trace_beam
    from transformer_cli.inspection.trace import trace_decoding
    from transformer_cli.views.trace import show_trace

    for number, line in enumerate(source.lines, start=1):
        where = f"{source.where} {number}"
        if search.beam == 1:
            show_as(format, trace_decoding(translator, line, search, where), show_trace)
        elif format == "json":
            show_json(beam_record(trace_beam(translator, line, search, where)))
        else:
            show_beam_trace(trace_beam(translator, line, search, where))
        sys.stdout.flush()
