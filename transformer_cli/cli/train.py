from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from transformer_cli.cli.models import check_device
from transformer_cli.cli.options import Device, Format, FormatOption, Overrides
from transformer_cli.config.schema import SyntheticConfig
from transformer_cli.errors import InputError, command_line
from transformer_cli.runs.folder import Run
from transformer_cli.tasks.examples import Example
from transformer_cli.tasks.generated import draw_examples
from transformer_cli.tasks.survey import dropped_pairs, survey
from transformer_cli.training.planning import Plan, plan_new, plan_resume
from transformer_cli.training.ranks import rank_and_count
from transformer_cli.views.console import note, show_commands, show_json
from transformer_cli.views.training import ProgressView, describe_dropped, show_summary, show_survey

SHOWN_EXAMPLES = 5


def train(
    config: Annotated[
        str | None,
        Argument(metavar="CONFIG", help="A YAML file or a shipped config.", show_default="copy"),
    ] = None,
    overrides: Overrides = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A new or empty folder, or a run of this config to finish."),
    ] = None,
    resume: Annotated[
        Path | None, Option(metavar="RUN", help="Go on with a run from its last checkpoint.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the config and data, report, and write nothing.")
    ] = False,
    device: Device = "auto",
    format: FormatOption = Format.table,
) -> None:
    """Train a model and store it in a run folder."""
    rank, ranks = rank_and_count()
    if rank:
        from transformer_cli.training.followers import follow

        raise Exit(follow(device))
    if resume and (config or out):
        raise InputError(
            "--resume takes its config and folder from the run. Give no CONFIG or --out."
        )
    overrides = overrides or []
    plan = plan_resume(resume, overrides) if resume else plan_new(config or "copy", overrides, out)
    if dry_run:
        data = plan.load_data()
        check_device(device)
        (show_json if format == "json" else show_survey)(survey(data, plan.parameters(data)))
    elif plan.run and plan.has_nothing_to_do:
        plan.load_data()  # its scores stand only if the data is the same
        note(f"{plan.run.path} is already finished.")
        _report(plan.run, [], device, format)
    else:
        _train(plan, device, format)
        return
    if ranks > 1:
        from transformer_cli.training.followers import dismiss_followers

        dismiss_followers(device)


def _train(plan: Plan, device: str, format: Format) -> None:
    data = plan.load_data()
    for dropped in dropped_pairs(data):
        note(f"Dropped {describe_dropped(dropped)}.")
    if plan.config.train.shortlist >= len(data.vocabulary):
        note(f"train.shortlist saves nothing: the vocabulary has {len(data.vocabulary):,} tokens.")
    from transformer_cli.training.launch import lead

    with closing(ProgressView()) as progress:
        run = lead(plan, data, device, progress)
    task = run.config.task
    if isinstance(task, SyntheticConfig):
        _report(run, draw_examples(task, "shown", SHOWN_EXAMPLES), device, format)
    else:
        _report(run, data.validation[:SHOWN_EXAMPLES], device, format)


def _report(run: Run, examples: list[Example], device: str, format: Format) -> None:
    assert run.record.result
    show_summary(run, run.record.result, format)
    if format == "json":
        return
    if examples:
        from transformer_cli.decoding.loading import load_run
        from transformer_cli.views.decoding import show_decoded

        decoded = load_run(run, device).decode([example.source for example in examples])
        show_decoded(decoded, [example.target for example in examples], "table")
    commands = [command_line("evaluate", run.path)]
    if sources := [e.source for e in examples if e.source and not e.source.startswith("-")]:
        text = min(sources, key=lambda source: abs(len(source.split()) - 5))
        commands[:0] = [
            command_line(name, run.path, text) for name in ("decode", "inspect-attention")
        ]
    show_commands("\nNext, try:" if examples else "Next, try:", commands)
