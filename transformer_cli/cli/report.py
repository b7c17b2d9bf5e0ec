"""`report` writes what the other commands show as one page, to be shared."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from transformer_cli.cli.models import refuse_sentence_as_model
from transformer_cli.cli.options import (
    Format,
    FormatOption,
    ModelArgument,
    ModelOptions,
    with_model_options,
)
from transformer_cli.decoding.options import Search
from transformer_cli.errors import InputError
from transformer_cli.limits import REPORTED_SENTENCES
from transformer_cli.system.outputs import writing_output
from transformer_cli.views.console import note, show, show_json, visible


@with_model_options
def report(
    model: ModelArgument = "copy",
    texts: Annotated[
        list[str] | None, Argument(metavar="TEXT", help="The sentences whose attention it shows.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    beam: Annotated[int, Option(metavar="N", min=2, help="The width of the beam it traces.")] = 2,
    *,
    options: ModelOptions,
    format: FormatOption = Format.table,
) -> None:
    """Write one HTML page with scores, curves, errors, masks, attention and beam search."""
    texts = texts or []
    if out.suffix.lower() not in (".html", ".htm") or not out.parent.is_dir():
        raise InputError(
            f"--out takes a name that ends in .html, in a folder that exists, not {out}."
        )
    if len(texts) > REPORTED_SENTENCES or not all(text.strip() for text in texts):
        raise InputError(
            f"A report is limited to {REPORTED_SENTENCES} sentences, none of them empty."
        )
    traced = Search(beam=beam)
    traced.check_can_be_traced()
    refuse_sentence_as_model("report", model, texts)
    chosen = options.choose(model)
    if chosen.run:
        chosen.run.require_weights("report")
    translator = chosen.load(options.device)

    from transformer_cli.inspection.report import SCORED_EXAMPLES, read_report
    from transformer_cli.views.html import report_page

    try:
        examples = chosen.examples("valid", None)[:SCORED_EXAMPLES]
    except InputError as error:
        note(f"The report has no validation examples. {error.message}")
        examples = []
    run = translator.run
    if run:
        name = run.path.resolve().name
        weights = "kept" if options.step is None else f"step {options.step:,}"
    else:
        name, weights = Path(model).stem, "untrained"
    title = name if weights == "kept" else f"{name}, {weights}"
    page = report_page(read_report(translator, weights, texts, examples, traced), title).encode()
    with writing_output(out, note) as stream:
        stream.write(page)
    if format == "json":
        show_json({"report": str(out), "bytes": len(page)})
    else:
        show(f"Wrote {visible(out)} ({len(page) / 1e6:.2f} MB). It opens in any browser, offline.")
