"""The arguments and options that several commands share."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from transformer_cli.decoding.options import Search
from transformer_cli.errors import InputError


class Format(StrEnum):
    table = "table"
    json = "json"


class SplitName(StrEnum):
    valid = "valid"
    test = "test"


ConfigArgument = Annotated[
    str, Argument(metavar="CONFIG", help="A YAML file, or the name of a shipped config.")
]
ModelArgument = Annotated[
    str, Argument(metavar="MODEL", help="A run folder, or a config that has a run in runs/.")
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a config key. Repeatable."),
]
Device = Annotated[str, Option("--device", metavar="DEVICE", help="auto, cpu, cuda or cuda:N.")]
FormatOption = Annotated[Format, Option("--format", help="How to print the results.")]
Untrained = Annotated[bool, Option("--untrained", help="Use fresh weights, built from the config.")]
Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin", metavar="FILE", help="Run this Python file first, for its parts. Repeatable."
    ),
]
Step = Annotated[int | None, Option("--step", metavar="N", min=0, help="Use that step's snapshot.")]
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
NoCache = Annotated[
    bool, Option("--no-cache", help="Run the textbook loop, which redoes the whole prefix.")
]


def search_from(**options: Any) -> Search:
    try:
        return Search(**options)
    except InputError as error:
        spelled = re.sub(r"`(\w+)`", lambda name: "--" + name[1].replace("_", "-"), error.message)
        raise InputError(spelled) from None
