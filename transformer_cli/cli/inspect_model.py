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
    Save,
    Step,
    Untrained,
)
from transformer_cli.errors import InputError
from transformer_cli.views.console import show_json
from transformer_cli.views.pictures import check_can_save, save_positions


def inspect_model(
    model: ModelArgument = "copy",
    positions: Annotated[bool, Option("--positions", help="Draw the position encoding.")] = False,
    save: Save = None,
    untrained: Untrained = False,
    step: Step = None,
    member: Member = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: FormatOption = Format.table,
) -> None:
    """Show the tensor shapes and parameters along a forward pass, or the position encoding."""
    chosen = choose_model(model, overrides, untrained, step, member, needs_run=False)
    if save:
        check_can_save(save)
        if chosen.settings["model.positions"] == "none":
            raise InputError("--save draws the position encoding, and model.positions is none.")

    from transformer_cli.inspection.anatomy import read_anatomy
    from transformer_cli.views.anatomy import show_anatomy, show_positions

    anatomy = read_anatomy(chosen.alone("inspect-model").load(device))
    if format == "json":
        show_json(anatomy)
    elif positions:
        show_positions(anatomy.positions)
    else:
        show_anatomy(anatomy)
    if save and anatomy.positions:
        save_positions(anatomy.positions, save)
