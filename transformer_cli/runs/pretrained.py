"""A pretrained model in the place of a run: one with no folder, no data and no scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from transformer_cli.config.reading import read_overrides
from transformer_cli.config.settings import config_from, settings_of, without_files
from transformer_cli.data.lengths import Lengths
from transformer_cli.errors import InputError
from transformer_cli.pretrained.checkpoint import Checkpoint
from transformer_cli.runs.folder import Run
from transformer_cli.runs.record import Origin, Record
from transformer_cli.tasks.text import NO_FILE
from transformer_cli.text.pretrained_text import PretrainedPreprocessor

# Both families were trained on up to 512 tokens. An answer may be much longer than its question.
LENGTHS = Lengths(longest_source=511, longest_target=511, output_ratio=2.0, output_margin=50)


@dataclass
class PretrainedRun(Run):
    checkpoint: Checkpoint

    @classmethod
    def find(cls, name: str, overrides: Sequence[str] = ()) -> Self:
        """`overrides` may give a prefix, and data to be scored on."""
        for key in read_overrides(overrides):
            if not key.startswith(("task.prefix", "task.valid", "task.test", "task.tokenized")):
                raise InputError(
                    f"--set cannot change {key} of a pretrained model. It takes task.prefix, "
                    "task.valid and task.test. To tune the model, give it to train as --from."
                )
        checkpoint = Checkpoint.find(name)
        settings = {"from": checkpoint.pinned_name, "task.name": "text", "task.train.file": NO_FILE}
        settings |= {f"model.{key}": value for key, value in checkpoint.settings.items()}
        config = config_from(settings, name)
        record = Record(
            created="",
            folder="",
            origin=Origin.unknown(),
            model_edits={},
            fingerprint="",
            first_settings=without_files(settings_of(config)),
            vocabulary_digest="",
            data_digests={},
            lengths=LENGTHS,
        )
        run = cls(Path(name), checkpoint.files.folder, config, record, checkpoint)
        return replace(run, config=run.config_with(overrides))

    def read_preprocessor(self) -> PretrainedPreprocessor:
        prefix = self.settings.get("task.prefix", "")
        return PretrainedPreprocessor(*self.checkpoint.tokenizers, prefix=prefix)


def check_frozen_weights(run: Run) -> None:
    """Adapters mean nothing beside other weights than those they were trained with."""
    if not (run.config.train.lora_rank and run.config.base and run.record.parent):
        return
    try:
        checkpoint = Checkpoint.find(run.config.base)
    except InputError as error:
        raise InputError(
            f"{run.path} holds only adapters for its parent. {error.message}"
        ) from None
    if checkpoint.digest != run.record.parent.frozen_digest:
        raise InputError(
            f"{run.path} holds adapters for other weights than those of {run.config.base} now. "
            f"Their SHA-256 was {run.record.parent.frozen_digest}. Restore them, or train anew."
        )
