from itertools import islice, zip_longest
from pathlib import Path
from typing import Annotated

from typer import Option

from transformer_cli.cli.models import choose_model
from transformer_cli.cli.options import (
    Device,
    Format,
    FormatOption,
    Member,
    ModelArgument,
    Overrides,
    Plugins,
    Step,
    Untrained,
)
from transformer_cli.data.readers import check_aligned
from transformer_cli.errors import InputError
from transformer_cli.system.files import read_lines
from transformer_cli.views.console import progress_bar

WINDOW = 2048  # pairs held at once


def score(
    model: ModelArgument,
    source: Annotated[Path, Option(metavar="FILE", help="A sentence to a line.")],
    reference: Annotated[Path, Option(metavar="FILE", help="The outputs to score, line by line.")],
    untrained: Untrained = False,
    step: Step = None,
    member: Member = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: FormatOption = Format.table,
) -> None:
    """Show how likely the model finds given outputs, token by token."""
    chosen, total = choose_model(model, overrides, untrained, step, member), None
    if chosen.run:
        chosen.run.require_weights("score")
    if source.is_file() and reference.is_file():  # a pipe can be read only once
        total, others = (sum(1 for _ in read_lines(path)) for path in (source, reference))
        check_aligned(source, total, reference, others)
    translator = chosen.load(device)

    from transformer_cli.evaluation.likelihood import score_pairs
    from transformer_cli.views.likelihood import show_likelihoods

    pairs, first = zip_longest(read_lines(source), read_lines(reference)), 1
    with progress_bar(total, "line") as bar:
        while window := list(islice(pairs, WINDOW)):
            if None in window[-1]:
                raise InputError(f"{source} and {reference} do not have equally many lines.")
            results = score_pairs(translator, window, "line", first)
            bar.clear()
            show_likelihoods(results, first, format)
            bar.update(len(window))
            first += len(window)
