"""Loading a model from Python. An exported one needs no torch."""

import warnings
from typing import Any

from transformer_cli.api.arguments import Place, checked_path
from transformer_cli.api.calls import Calls
from transformer_cli.decoding.engine import Exported
from transformer_cli.runs.exports import is_export, refuse_export
from transformer_cli.runs.lookup import find_run


class ExportedModel(Calls, Exported):
    def score(self, *_: object, **__: object) -> None:
        refuse_export(self.folder, "`score`")

    def attention(self, *_: object, **__: object) -> None:
        refuse_export(self.folder, "`attention`")


def load(model: Place = "copy", device: Any = "auto", step: int | None = None) -> Any:
    """A model, from a run's folder, an exported folder or the config that it was trained with."""
    run, remarks = find_run(checked_path(model, "model"))
    for remark in remarks:
        warnings.warn(f"Using {run.path}: {remark}.", stacklevel=2)
    if step is not None:
        refuse_export(run.path, "`step`")
    if is_export(run.path):
        return ExportedModel(run, str(device))

    from transformer_cli.api.model import Model

    return Model.of_run(run, device, step)
