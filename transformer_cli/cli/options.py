"""The arguments and options that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from transformer_cli.cli.models import ChosenModel, choose_model


class Format(StrEnum):
    table = "table"
    json = "json"


ModelArgument = Annotated[
    str,
    Argument(
        metavar="MODEL", help="A run folder, the config or file it was trained on, or hf:ORG/NAME."
    ),
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a config key. Repeatable."),
]
Device = Annotated[str, Option("--device", metavar="DEVICE", help="auto, cpu, cuda or cuda:N.")]
FormatOption = Annotated[Format, Option("--format", help="How to print the results.")]
Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin", metavar="FILE", help="Run this Python file first, for its parts. Repeatable."
    ),
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="NAME", help="A table's column to read. Repeatable."),
]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="A workbook's sheet.")]
Parent = Annotated[
    str | None, Option("--from", metavar="MODEL", help="Fine-tune a run, or hf:ORG/NAME.")
]
ModelsToTry = Annotated[
    list[str] | None,
    Option("--try", metavar="MODEL", help="Also try tuning hf:ORG/NAME, and keep the best."),
]
Step = Annotated[int | None, Option("--step", metavar="N", min=0, help="Use that step's snapshot.")]
Member = Annotated[
    int | None, Option("--member", metavar="N", min=0, help="Of an ensemble, that member alone.")
]
WithoutHeads = Annotated[
    list[str] | None,
    Option(
        "--without-head",
        metavar="KIND:LAYER:HEAD",
        help="Switch that head off, as in cross:1:0. * means all. Repeatable.",
    ),
]
Save = Annotated[Path | None, Option("--save", metavar="FILE", help="Also draw a PNG or SVG.")]

Beam = Annotated[int, Option("--beam", metavar="N", help="Beam width. 1 is greedy.")]
LengthPenalty = Annotated[
    float | None,
    Option(
        "--length-penalty",
        metavar="X",
        help="Beam search ranks by logprob / length^X.",
        show_default="the run's",
    ),
]
MaxLength = Annotated[
    int | None,
    Option(
        "--max-length",
        metavar="N",
        help="Most output tokens, </s> included. By default it follows the source's length.",
    ),
]
BatchSize = Annotated[int, Option("--batch-size", metavar="N", help="Sentences decoded at once.")]
Bf16 = Annotated[
    bool, Option("--bf16", help="Multiply in bf16: faster for a large model, on some hardware.")
]
NoCache = Annotated[
    bool, Option("--no-cache", help="Run the textbook loop, which redoes the whole prefix.")
]


def as_labels(columns: list[str] | None) -> list[str | int]:
    """A column is given by its name, or by its number."""
    return [int(label) if label.isdecimal() else label for label in columns or []]


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The options of every command that loads a model."""

    untrained: Annotated[
        bool, Option("--untrained", help="Use fresh weights, built from the config.")
    ] = False
    step: Step = None
    member: Member = None
    overrides: Overrides = None
    plugins: Plugins = None
    device: Device = "auto"

    def choose(self, model: str, needs_run: bool = True) -> ChosenModel:
        return choose_model(
            model, self.overrides, self.untrained, self.step, self.member, needs_run
        )


def with_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """For a command with the parameter `options: ModelOptions`.

    typer makes an option of each parameter. So it is shown the fields in the place of that one,
    and their values are gathered again before the command runs.
    """
    shown: list[Parameter] = []
    for parameter in signature(command).parameters.values():
        if parameter.annotation is ModelOptions:
            shown += signature(ModelOptions).parameters.values()
        else:
            shown.append(parameter)

    @wraps(command)
    def run(**values: Any) -> None:
        gathered = {field.name: values.pop(field.name) for field in fields(ModelOptions)}
        command(**values, options=ModelOptions(**gathered))

    run.__signature__ = Signature(shown)  # type: ignore[attr-defined]
    return run
