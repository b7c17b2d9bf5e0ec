from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from transformer_cli import limits
from transformer_cli.cli.models import check_device, choose_model, refuse_sentence_as_model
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
from transformer_cli.errors import InputError, WorkError
from transformer_cli.views.console import show_json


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
    untrained: Untrained = False,
    step: Step = None,
    member: Member = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: FormatOption = Format.table,
) -> None:
    """Show the masks that the model gets for a padded batch."""
    texts, targets = texts or [], targets or []
    if targets and len(targets) != len(texts):
        raise InputError(f"Give --target once for each TEXT: {len(texts)}, not {len(targets)}.")
    if size and (texts or verify):
        raise InputError("--size shows the bare causal mask, so it takes no TEXT or --verify.")
    refuse_sentence_as_model("inspect-masks", model, texts)
    chosen = choose_model(model, overrides, untrained, step, member, needs_run=False)

    from transformer_cli.inspection.masks import read_masks
    from transformer_cli.inspection.sentences import given_pairs, sample_pairs
    from transformer_cli.inspection.verify import verify_masks
    from transformer_cli.model.masks import subsequent_mask
    from transformer_cli.views.masks import show_causal_mask, show_checks, show_masks

    if size:
        check_device(device)
        mask = subsequent_mask(size).int().tolist()
        if format == "json":
            show_json({"size": size, "decoder": mask})
        else:
            show_causal_mask(mask[0])
        return
    translator = chosen.alone("inspect-masks").load(device)
    pairs = given_pairs(translator, texts, targets) if texts else sample_pairs(translator)
    masks = read_masks(translator, pairs)
    if not verify:
        (show_json if format == "json" else show_masks)(masks)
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
