"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Format(StrEnum):
    table = "table"
    json = "json"


class ComparisonFormat(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


class SplitName(StrEnum):
    valid = "valid"
    test = "test"


ConfigArgument = Annotated[
    str, Argument(metavar="CONFIG", help="A YAML file, a shipped config or a file of pairs.")
]
ModelArgument = Annotated[
    str, Argument(metavar="MODEL", help="A run folder, or the config or file it was trained on.")
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a config key. Repeatable."),
]
Device = Annotated[str, Option("--device", metavar="DEVICE", help="auto, cpu, cuda or cuda:N.")]
FormatOption = Annotated[Format, Option("--format", help="How to print the results.")]
ComparisonFormatOption = Annotated[
    ComparisonFormat,
    Option("--format", metavar="FORMAT", help=f"One of {', '.join(ComparisonFormat)}."),
]
Untrained = Annotated[bool, Option("--untrained", help="Use fresh weights, built from the config.")]
Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin", metavar="FILE", help="Run this Python file first, for its parts. Repeatable."
    ),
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
Features = Annotated[
    str | None, Option("--features", metavar="TAGS", help='Tags for TEXT, as in "N;DAT;PL".')
]
Target = Annotated[
    str | None,
    Option("--target", metavar="TEXT", help="Have the decoder read this, not its own output."),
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
NoCache = Annotated[
    bool, Option("--no-cache", help="Run the textbook loop, which redoes the whole prefix.")
]
