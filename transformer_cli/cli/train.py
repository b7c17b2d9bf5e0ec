from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from transformer_cli.cli.models import choose_parent
from transformer_cli.cli.options import (
    Columns,
    Device,
    Format,
    FormatOption,
    ModelsToTry,
    Overrides,
    Parent,
    Plugins,
    Sheet,
    as_labels,
)
from transformer_cli.config.recipe import Recipe, find_config
from transformer_cli.data.column_roles import columns_setting, describe_roles, with_roles
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.runs.filling import roles_in
from transformer_cli.runs.lookup import set_options
from transformer_cli.runs.planning import Plan, plan_new, plan_resume, recipe_to_train
from transformer_cli.system.machine import rank_and_count
from transformer_cli.system.stopping import stop_on_signals
from transformer_cli.tasks.candidates import with_models_to_try
from transformer_cli.tasks.dry_run import describe_data
from transformer_cli.training.diagnosis import could_use_knowledge, diagnose
from transformer_cli.views.console import note, show_json
from transformer_cli.views.decoding import show_decoded
from transformer_cli.views.dry_run import note_data, show_dry_run
from transformer_cli.views.tensorboard import check_can_write_events
from transformer_cli.views.training import (
    show_next_commands,
    show_summary,
    show_suspects,
    suggest_trying,
    summary_record,
)

SHOWN_EXAMPLES = 5


def train(
    config: Annotated[
        str | None,
        Argument(
            metavar="CONFIG",
            help="A YAML file, a shipped config or a file of pairs.",
            show_default="copy",
        ),
    ] = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    columns: Columns = None,
    answer: Annotated[str | None, Option(metavar="NAME", help="The column to learn.")] = None,
    sheet: Sheet = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A new or empty folder, or a run of this config to finish."),
    ] = None,
    resume: Annotated[
        Path | None, Option(metavar="RUN", help="Go on with a run from its last checkpoint.")
    ] = None,
    parent: Parent = None,
    try_models: ModelsToTry = None,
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
    rank, _ = rank_and_count()
    if rank > 0:  # under torchrun, rank 0 reads the config and tells the others
        from transformer_cli.training.fitting import follow_leader

        with stop_on_signals() as stop:
            raise Exit(follow_leader(device, stop))
    if resume and (config or out or parent or try_models):
        raise InputError(
            "--resume takes its config and folder from the run. Give no CONFIG, --out, --from or "
            "--try."
        )
    if tensorboard:
        check_can_write_events()
    # These options are short for keys of `task.train`.
    short = [columns_setting(columns, answer)] if columns and answer else []
    short += [f"task.train.sheet={sheet}"] if sheet else []
    overrides = [*short, *(overrides or [])]
    names_one_side = bool(columns) != bool(answer)
    if resume:
        if names_one_side:
            raise InputError("With --resume, --column and --answer go together.")
        plan = plan_resume(resume, overrides)
    else:
        if frozen:
            recipe = Recipe.from_json(frozen.read_text("utf-8")).with_overrides(overrides)
        else:
            recipe = recipe_to_train(config or "copy", overrides)
        if names_one_side:
            recipe = _with_the_other_side(recipe, columns, answer)
        recipe = with_models_to_try(recipe, try_models or [])
        plan = plan_new(recipe, out, choose_parent(recipe, parent))
    if dry_run:
        _dry_run(plan, device, format)
    else:
        _train(plan, device, format, tensorboard)


def train_with_progress(plan: Plan, device: str, tensorboard: bool = False) -> Translator:
    with closing(plan.workers(device)) as workers:
        from transformer_cli.runs.training import train_run
        from transformer_cli.views.progress import ProgressView

        with closing(ProgressView(plan.data, tensorboard)) as progress, stop_on_signals() as stop:
            return train_run(plan, device, progress, stop, workers)


def _with_the_other_side(recipe: Recipe, columns: list[str] | None, answer: str | None) -> Recipe:
    """The inputs of an answer column, or the answer column of some inputs, as `fill` takes them."""
    answers = [answer] if answer else []
    found, (roles, *others) = roles_in(recipe, as_labels(columns), as_labels(answers))
    if others:
        names = " and ".join(found.describe(each.answer) for each in (roles, *others))
        raise InputError(f"The columns {names} are partly filled. Choose one with --answer.")
    note(describe_roles(found, roles))
    return with_roles(recipe, found, roles)


def _dry_run(plan: Plan, device: str, format: Format) -> None:
    from transformer_cli.training.distributed import Ranks
    from transformer_cli.training.weights import count_parameters

    data, ranks = plan.data, Ranks(device)
    parameters = count_parameters(data.config, data.preprocessor, data.lengths)
    report = describe_data(data, parameters, [rival.data for rival in plan.rivals])
    (show_json if format == "json" else show_dry_run)(report)
    ranks.connect()
    ranks.dismiss()


def _train(plan: Plan, device: str, format: Format, tensorboard: bool) -> None:
    was_finished = plan.is_finished
    if not was_finished:
        note_data(plan.data)
    translator = train_with_progress(plan, device, tensorboard)

    from transformer_cli.evaluation.suspects import stored_suspects

    run = translator.run
    assert run and run.record.result
    if plan.gives_up_extension:
        note(f"The extension is given up, and {run.path} is as it finished.")
    elif was_finished:
        note(f"{run.path} is already finished.")

    suspects, warning = stored_suspects(translator), diagnose(run.record.result, plan.data)
    if format == "json":
        show_json(summary_record(run, run.record.result, warning, suspects))
    else:
        show_summary(run, run.record.result)
        examples = plan.data.scored[:SHOWN_EXAMPLES]
        if suspects:
            show_suspects(suspects, run.config.task.blank)
        else:
            decoded = decode_examples(translator, examples, Search())
            show_decoded(decoded, [example.references for example in examples], "table")
        show_next_commands(translator, examples)
    if warning:
        note(warning)
    if could_use_knowledge(run.record.result, plan.data):
        origin = plan.origin
        if find_config(origin.config):  # pairs from Python have none
            suggest_trying(
                "train", origin.config, *set_options(origin.overrides), *run.plugin_options
            )
