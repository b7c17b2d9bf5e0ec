from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from transformer_cli.cli.models import choose_model, refuse_sentence_as_model
from transformer_cli.cli.options import (
    Device,
    Format,
    FormatOption,
    ModelArgument,
    Overrides,
    Plugins,
    Save,
    Step,
    Untrained,
)
from transformer_cli.errors import InputError, command_line
from transformer_cli.views.console import counted, note, show_json
from transformer_cli.views.pictures import check_can_save, save_attention


class Kind(StrEnum):
    encoder = "encoder"
    decoder = "decoder"
    cross = "cross"


def inspect_attention(
    model: ModelArgument,
    text: Annotated[str, Argument(metavar="TEXT", help="One sentence.", show_default=False)] = "",
    kind: Annotated[Kind | None, Option(help="Which attention.", show_default="cross")] = None,
    layer: Annotated[int | None, Option(metavar="N", help="One layer, from 0, by head.")] = None,
    head: Annotated[int | None, Option(metavar="N", help="One head, from 0.")] = None,
    target: Annotated[
        str | None, Option(metavar="TEXT", help="Have the decoder read this, not its own output.")
    ] = None,
    save: Save = None,
    untrained: Untrained = False,
    step: Step = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: FormatOption = Format.table,
) -> None:
    """Show where the model looks, as heat maps."""
    refuse_sentence_as_model("inspect-attention", model, [])
    if not text.strip():
        raise InputError(
            "Give a sentence, as in:", command_line("inspect-attention", "copy", "3 1 4")
        )
    if save:
        check_can_save(save)
    translator = choose_model(model, overrides, untrained, step).load(device)

    from transformer_cli.inspection.attention import read_attention
    from transformer_cli.views.attention import show_attention

    attention = read_attention(translator, text, target)
    drawn = (kind or Kind.cross).value
    maps = list(attention.maps(drawn, layer, head))
    if format == "json":
        kinds = [kind] if kind else list(Kind)
        show_json(
            {
                "source_tokens": attention.source_tokens,
                "target_tokens": attention.target_tokens,
                "output": attention.output,
                **{name: attention.narrowed(name, layer, head).tolist() for name in kinds},
            }
        )
    else:
        show_attention(attention, drawn, maps)
    if unknowns := attention.unknowns:
        note(f"{counted(unknowns, 'unknown token')} in the input, read as <unk>.")
    if save:
        save_attention(drawn, maps, save)
