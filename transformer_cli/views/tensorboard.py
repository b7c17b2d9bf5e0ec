"""Training as TensorBoard event files, written by torch's own writer."""

import html
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from transformer_cli.data.examples import Example
from transformer_cli.errors import InputError, install_command
from transformer_cli.runs.folder import Run
from transformer_cli.runs.members import MetricsRow

FOLDER = "tensorboard"


def check_can_write_events() -> None:
    if not find_spec("tensorboard"):
        raise InputError(
            "--tensorboard needs the extra `tensorboard`. To install it:",
            install_command("tensorboard"),
        )


def has_events(run: Run | None) -> bool:
    return bool(run and (run.path / FOLDER).is_dir() and find_spec("tensorboard"))


class EventWriter:
    """It starts afresh, to be told of every validation so far. A resume thus leaves no repeat."""

    def __init__(self, run: Run, examples: Sequence[Example]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        shutil.rmtree(run.path / FOLDER, ignore_errors=True)
        self._examples = examples
        self._writer: Any = SummaryWriter(str(run.path / FOLDER), purge_step=0)

    def add(self, row: MetricsRow, outputs: Sequence[str]) -> None:
        for name, value in row.items():
            if name != "step":
                group = "train" if name in ("lr", "train_loss") else "valid"
                self._writer.add_scalar(
                    f"{group}/{name.removeprefix('train_')}", value, row["step"]
                )
        blocks = (
            f"source    {example.source}\noutput    {output}\nexpected  {example.references[0]}"
            for example, output in zip(self._examples, outputs, strict=False)
        )
        if text := "\n\n".join(blocks):  # TensorBoard reads Markdown, but not inside <pre>
            self._writer.add_text("decodes", f"<pre>{html.escape(text)}</pre>", row["step"])
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
