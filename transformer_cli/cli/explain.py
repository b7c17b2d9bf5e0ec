from typing import Annotated

from typer import Argument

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
    Step,
    Target,
    Untrained,
    WithoutHeads,
)
from transformer_cli.views.console import show_json


def explain(
    model: ModelArgument,
    text: Annotated[str, Argument(metavar="TEXT", help="One sentence.", show_default=False)] = "",
    features: Features = None,
    target: Target = None,
    without_heads: WithoutHeads = None,
    untrained: Untrained = False,
    step: Step = None,
    member: Member = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: FormatOption = Format.table,
) -> None:
    """Show which source tokens, layers and heads brought about an output."""
    require_one_sentence("explain", model, text)
    chosen = choose_model(model, overrides, untrained, step, member).alone("explain")

    from transformer_cli.inspection import explanation
    from transformer_cli.views.explanation import show_explanation

    with loaded(chosen, device, without_heads) as translator:
        found = explanation.explain(translator, one_input(translator, text, features), target)
    (show_json if format == "json" else show_explanation)(found)
