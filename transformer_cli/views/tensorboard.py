"""Training as TensorBoard event files, written by torch's own writer."""

import html
import json
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from transformer_cli.data.examples import Example
from transformer_cli.errors import InputError, install_command
from transformer_cli.results import MetricsRow
from transformer_cli.system.files import write_atomically

FOLDER = "tensorboard"
OUTPUTS = "outputs.json"  # kept here, so that a checkpoint holds none of the user's text


def check_can_write_events() -> None:
    if not find_spec("tensorboard"):
        raise InputError(
            "--tensorboard needs the extra `tensorboard`. To install it:",
            install_command("tensorboard"),
        )


def has_events(run: Path) -> bool:
    return bool((run / FOLDER).is_dir() and find_spec("tensorboard"))


def drop_events(run: Path) -> None:
    shutil.rmtree(run / FOLDER)


class EventWriter:
    """It starts afresh from the validations so far. A resume thus leaves no gap or repeat."""

    def __init__(self, run: Path, examples: Sequence[Example], rows: Sequence[MetricsRow]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._examples, self._kept = examples, run / FOLDER / OUTPUTS
        self._outputs = json.loads(self._kept.read_bytes()) if self._kept.exists() else {}
        for events in (run / FOLDER).glob("events.*"):
            events.unlink()
        self._writer: Any = SummaryWriter(str(run / FOLDER), purge_step=0)
        for row in rows:
            self.add(row, self._outputs.get(str(row["step"]), []))

    def add(self, row: MetricsRow, outputs: Sequence[str]) -> None:
        step = row["step"]
        for name, value in row.items():
            if name != "step":
                group = "train" if name in ("lr", "train_loss") else "valid"
                self._writer.add_scalar(f"{group}/{name.removeprefix('train_')}", value, step)
        blocks = (
            f"source    {example.source}\noutput    {output}\nexpected  {example.references[0]}"
            for example, output in zip(self._examples, outputs, strict=False)
        )
        if text := "\n\n".join(blocks):  # TensorBoard reads Markdown, but not inside <pre>
            self._writer.add_text("decodes", f"<pre>{html.escape(text)}</pre>", step)
        self._writer.flush()
        self._outputs[str(step)] = outputs
        write_atomically(self._kept, json.dumps(self._outputs).encode())

    def close(self) -> None:
        self._writer.close()
