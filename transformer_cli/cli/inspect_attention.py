from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from transformer_cli.cli.models import choose_model, loaded, one_input, require_one_sentence
from transformer_cli.cli.options import (
    Device,
    Features,
    Format,
    FormatOption,
    Member,
    ModelArgument,
    Overrides,
    Plugins,
    Save,
    Step,
    Target,
    Untrained,
    WithoutHeads,
)
from transformer_cli.views.console import counted, note, show_json
from transformer_cli.views.pictures import check_can_save, save_attention


class Kind(StrEnum):
    encoder = "encoder"
    decoder = "decoder"
    cross = "cross"
    pointer = "pointer"


def inspect_attention(
    model: ModelArgument,
    text: Annotated[str, Argument(metavar="TEXT", help="One sentence.", show_default=False)] = "",
    kind: Annotated[Kind | None, Option(help="Which attention.", show_default="cross")] = None,
    layer: Annotated[int | None, Option(metavar="N", help="One layer, from 0, by head.")] = None,
    head: Annotated[int | None, Option(metavar="N", help="One head, from 0.")] = None,
    features: Features = None,
    target: Target = None,
    save: Save = None,
    without_heads: WithoutHeads = None,
    untrained: Untrained = False,
    step: Step = None,
    member: Member = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: FormatOption = Format.table,
) -> None:
    """Show where the model looks, as heat maps."""
    require_one_sentence("inspect-attention", model, text)
    if save:
        check_can_save(save)
    chosen = choose_model(model, overrides, untrained, step, member).alone("inspect-attention")

    from transformer_cli.inspection.attention import read_attention
    from transformer_cli.views.attention import attention_record, show_attention

    with loaded(chosen, device, without_heads) as translator:
        attention = read_attention(translator, one_input(translator, text, features), target)
    drawn = kind or attention.usual_kind
    maps = list(attention.maps(drawn, layer, head))
    if format == "json":
        show_json(attention_record(attention, kind, layer, head))
    else:
        show_attention(attention, drawn, maps)
    if unknowns := attention.unknowns:
        note(f"{counted(unknowns, 'unknown token')} in the input, read as <unk>.")
    if save:
        save_attention(drawn, maps, save)
