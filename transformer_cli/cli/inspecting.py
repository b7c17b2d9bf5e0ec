"""The commands that look inside a model: at its attention, reasons, masks and shapes."""

from dataclasses import asdict
from typing import Annotated, Literal

from typer import Argument, Option

from transformer_cli import limits
from transformer_cli.cli.models import (
    check_device,
    loaded,
    one_input,
    refuse_sentence_as_model,
    require_one_sentence,
)
from transformer_cli.cli.options import (
    Format,
    FormatOption,
    ModelArgument,
    ModelOptions,
    Save,
    WithoutHeads,
    with_model_options,
)
from transformer_cli.errors import InputError, WorkError
from transformer_cli.views.console import counted, note, show_as, show_json
from transformer_cli.views.pictures import check_can_save, save_attention, save_positions

Sentence = Annotated[str, Argument(metavar="TEXT", help="One sentence.", show_default=False)]
Features = Annotated[str | None, Option(metavar="TAGS", help='Tags for TEXT, as in "N;DAT;PL".')]
Target = Annotated[
    str | None, Option(metavar="TEXT", help="Have the decoder read this, not its own output.")
]
Kind = Literal["encoder", "decoder", "cross", "pointer"]


@with_model_options
def inspect_attention(
    model: ModelArgument,
    text: Sentence = "",
    kind: Annotated[Kind | None, Option(help="Which attention.", show_default="cross")] = None,
    layer: Annotated[int | None, Option(metavar="N", help="One layer, from 0, by head.")] = None,
    head: Annotated[int | None, Option(metavar="N", help="One head, from 0.")] = None,
    worked: Annotated[
        bool, Option("--worked", help="Show one head's arithmetic, in numbers.")
    ] = False,
    features: Features = None,
    target: Target = None,
    save: Save = None,
    without_heads: WithoutHeads = None,
    *,
    options: ModelOptions,
    format: FormatOption = Format.table,
) -> None:
    """Show where the model looks, as heat maps or in numbers."""
    require_one_sentence("inspect-attention", model, text)
    if save:
        check_can_save(save)
    chosen = options.choose(model).alone("inspect-attention")

    from transformer_cli.inspection.attention import read_attention
    from transformer_cli.inspection.worked import work_head
    from transformer_cli.views.attention import attention_record, show_attention
    from transformer_cli.views.worked import show_worked

    with loaded(chosen, options.device, without_heads) as translator:
        attention = read_attention(translator, one_input(translator, text, features), target)
        numbers = work_head(translator, attention, kind, layer, head) if worked else None
    drawn = kind or attention.usual_kind
    if numbers:
        drawn, layer, head = numbers.kind, numbers.layer, numbers.head
    maps = list(attention.maps(drawn, layer, head))
    if format == "json":
        record = attention_record(attention, drawn if numbers else kind, layer, head)
        show_json(record | {"worked": numbers} if numbers else record)
    elif numbers:
        show_worked(attention, numbers)
    else:
        show_attention(attention, drawn, maps)
    if unknowns := attention.unknowns:
        note(f"{counted(unknowns, 'unknown token')} in the input, read as <unk>.")
    if save:
        save_attention(drawn, maps, save)


@with_model_options
def explain(
    model: ModelArgument,
    text: Sentence = "",
    features: Features = None,
    target: Target = None,
    without_heads: WithoutHeads = None,
    *,
    options: ModelOptions,
    format: FormatOption = Format.table,
) -> None:
    """Show which source tokens, layers and heads brought about an output."""
    require_one_sentence("explain", model, text)
    chosen = options.choose(model).alone("explain")

    from transformer_cli.inspection import explanation
    from transformer_cli.views.explanation import show_explanation

    with loaded(chosen, options.device, without_heads) as translator:
        found = explanation.explain(translator, one_input(translator, text, features), target)
    show_as(format, found, show_explanation)


@with_model_options
def inspect_masks(
    model: ModelArgument = "copy",
    texts: Annotated[
        list[str] | None, Argument(metavar="TEXT", help="The sentences of one batch.")
    ] = None,
    targets: Annotated[
        list[str] | None,
        Option("--target", metavar="TEXT", help="What the decoder reads. Once for each TEXT."),
    ] = None,
    size: Annotated[
        int | None,
        Option(metavar="N", min=1, max=limits.INSPECTED_TOKENS, help="Show the bare causal mask."),
    ] = None,
    verify: Annotated[
        bool, Option("--verify", help="Test the masks on the model. Exits 1 on a leak.")
    ] = False,
    *,
    options: ModelOptions,
    format: FormatOption = Format.table,
) -> None:
    """Show the masks that the model gets for a padded batch."""
    texts, targets = texts or [], targets or []
    if targets and len(targets) != len(texts):
        raise InputError(f"Give --target once for each TEXT: {len(texts)}, not {len(targets)}.")
    if size and (texts or verify):
        raise InputError("--size shows the bare causal mask, so it takes no TEXT or --verify.")
    refuse_sentence_as_model("inspect-masks", model, texts)
    chosen = options.choose(model, needs_run=False)

    from transformer_cli.inspection.masks import read_masks, verify_masks
    from transformer_cli.inspection.sentences import given_pairs, sample_pairs
    from transformer_cli.model.masks import subsequent_mask
    from transformer_cli.views.masks import show_causal_mask, show_checks, show_masks

    if size:
        check_device(options.device)
        mask = subsequent_mask(size).int().tolist()
        if format == "json":
            show_json({"size": size, "decoder": mask})
        else:
            show_causal_mask(mask[0])
        return
    translator = chosen.alone("inspect-masks").load(options.device)
    pairs = given_pairs(translator, texts, targets) if texts else sample_pairs(translator)
    masks = read_masks(translator, pairs)
    if not verify:
        show_as(format, masks, show_masks)
        return
    checks = verify_masks(translator, pairs)
    failed = sum(not check.passed for check in checks)
    if format == "json":
        results = [asdict(check) | {"passed": check.passed} for check in checks]
        show_json(asdict(masks) | {"checks": results, "passed": not failed})
    else:
        show_checks(checks)
    if failed:
        raise WorkError(f"The masks failed {failed} of {len(checks)} checks.")


@with_model_options
def inspect_model(
    model: ModelArgument = "copy",
    positions: Annotated[bool, Option("--positions", help="Draw the position encoding.")] = False,
    save: Save = None,
    *,
    options: ModelOptions,
    format: FormatOption = Format.table,
) -> None:
    """Show the tensor shapes and parameters along a forward pass, or the position encoding."""
    chosen = options.choose(model, needs_run=False)
    if save:
        check_can_save(save)
        if chosen.settings["model.positions"] == "none":
            raise InputError("--save draws the position encoding, and model.positions is none.")

    from transformer_cli.inspection.anatomy import read_anatomy
    from transformer_cli.views.anatomy import show_anatomy, show_positions

    anatomy = read_anatomy(chosen.alone("inspect-model").load(options.device))
    if format == "json":
        show_json(anatomy)
    elif positions:
        show_positions(anatomy.positions)
    else:
        show_anatomy(anatomy)
    if save and anatomy.positions:
        save_positions(anatomy.positions, save)
