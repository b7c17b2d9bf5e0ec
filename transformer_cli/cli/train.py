from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from transformer_cli.cli.models import choose_parent
from transformer_cli.cli.options import Device, Format, FormatOption, Overrides, Plugins
from transformer_cli.config.recipe import Recipe
from transformer_cli.data.examples import Example
from transformer_cli.data.survey import dropped_pairs, survey
from transformer_cli.data.task import TrainingData
from transformer_cli.errors import InputError, command_line
from transformer_cli.runs.folder import Run
from transformer_cli.stopping import stop_on_signals
from transformer_cli.training.diagnosis import diagnose
from transformer_cli.training.planning import Plan, plan_new, plan_resume, recipe_to_train
from transformer_cli.training.ranks import rank_and_count
from transformer_cli.views.console import note, show_commands, show_json
from transformer_cli.views.tensorboard import check_can_write_events
from transformer_cli.views.training import (
    describe_dropped,
    describe_pair,
    show_summary,
    show_survey,
)

SHOWN_EXAMPLES = 5


def train(
    config: Annotated[
        str | None,
        Argument(metavar="CONFIG", help="A YAML file or a shipped config.", show_default="copy"),
    ] = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A new or empty folder, or a run of this config to finish."),
    ] = None,
    resume: Annotated[
        Path | None, Option(metavar="RUN", help="Go on with a run from its last checkpoint.")
    ] = None,
    parent: Annotated[
        str | None, Option("--from", metavar="RUN", help="Fine-tune that run, in a new folder.")
    ] = None,
    tensorboard: Annotated[
        bool, Option("--tensorboard", help="Also write event files in the run folder.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the config and data, report, and write nothing.")
    ] = False,
    device: Device = "auto",
    format: FormatOption = Format.table,
    frozen: Annotated[Path | None, Option(hidden=True, help="A sweep's copy of CONFIG.")] = None,
) -> None:
    """Train a model and store it in a run folder."""
    if rank_and_count()[0]:
        from transformer_cli.training.session import assist

        with stop_on_signals() as stop:
            raise Exit(assist(device, stop))
    if resume and (config or out or parent):
        raise InputError(
            "--resume takes its config and folder from the run. Give no CONFIG, --out or --from."
        )
    if tensorboard:
        check_can_write_events()
    overrides = overrides or []
    if resume:
        plan = plan_resume(resume, overrides)
    else:
        if frozen:
            recipe = Recipe.from_json(frozen.read_text("utf-8")).with_overrides(overrides)
        else:
            recipe = recipe_to_train(config or "copy", overrides)
        plan = plan_new(recipe, out, choose_parent(parent))
    if dry_run:
        _dry_run(plan, device, format)
    else:
        _train(plan, device, format, tensorboard)


def _dry_run(plan: Plan, device: str, format: Format) -> None:
    from transformer_cli.runs.weights import count_parameters
    from transformer_cli.training.distributed import Ranks
    from transformer_cli.training.session import dismiss_other_ranks

    data, ranks = plan.data, Ranks(device)
    report = survey(data, count_parameters(data.config, data.codec, data.lengths))
    (show_json if format == "json" else show_survey)(report)
    dismiss_other_ranks(ranks)


def _train(plan: Plan, device: str, format: Format, tensorboard: bool) -> None:
    was_finished = plan.is_finished
    if not was_finished:
        _note_data(plan.data)
    from transformer_cli.training.session import carry_out
    from transformer_cli.views.progress import ProgressView

    with (
        closing(ProgressView(plan.data.validation, tensorboard)) as progress,
        stop_on_signals() as stop,
    ):
        run = carry_out(plan, device, progress, stop)
    if plan.gives_up_extension:
        note(f"The extension is given up, and {run.path} is as it finished.")
    elif was_finished:
        note(f"{run.path} is already finished.")
    assert run.record.result
    warning = diagnose(run.record.result, plan.data)
    show_summary(run, run.record.result, warning, format)
    if format == "table":
        _show_examples(run, plan.data.validation[:SHOWN_EXAMPLES], device)
    if warning:
        note(warning)


def _note_data(data: TrainingData) -> None:
    if row := data.first_row:
        note(f"The first pair: {describe_pair(row.source, row.target)}")
    for dropped in dropped_pairs(data):
        note(f"Dropped {describe_dropped(dropped)}.")
    if not data.config.task.held_out and data.pairs:
        note(
            f"So few pairs ({data.own_pairs:,}) cannot be validated, so the scores are on the "
            "training pairs themselves."
        )
    if data.config.train.shortlist >= (size := len(data.codec.target)):
        note(f"train.shortlist saves nothing: the vocabulary has {size:,} tokens.")


def _show_examples(run: Run, examples: list[Example], device: str) -> None:
    from transformer_cli.decoding.translator import Translator
    from transformer_cli.views.decoding import show_decoded

    decoded = Translator.of_run(run, device).decode([example.source for example in examples])
    show_decoded(decoded, [example.references for example in examples], "table")
    commands = [command_line("evaluate", run.path, *run.plugin_options)]
    if sources := [e.source for e in examples if e.source and not e.source.startswith("-")]:
        text = min(sources, key=lambda source: abs(len(source.split()) - 5))
        commands[:0] = [
            command_line(name, run.path, text, *run.plugin_options)
            for name in ("decode", "inspect-attention")
        ]
    show_commands("\nNext, try:", commands)
