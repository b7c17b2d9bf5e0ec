"""From a run folder or an export to a `Translator`, on the back end that suits it."""

from typing import TYPE_CHECKING

from transformer_cli.config.schema import Config
from transformer_cli.data.lengths import Lengths
from transformer_cli.decoding.backend import Backend
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.runs.files import is_export
from transformer_cli.runs.folder import Run
from transformer_cli.runs.members import Member, members_of
from transformer_cli.text.preprocessor import Preprocessor

if TYPE_CHECKING:
    import torch


def open_translator(
    run: Run,
    device: "str | torch.device",
    step: int | None = None,
    member: int | None = None,
    needs_logprobs: bool = True,
) -> Translator:
    """Without `needs_logprobs`, an export's greedy search is faster, and they are NaN."""
    preprocessor, size = run.read_preprocessor(), run.config.train.ensemble_size
    for option, value in [("`step`", step), ("`member`", member)]:
        if value is not None:
            run.require_weights(option)
    if member is not None and member not in range(size):
        raise InputError(f"`member` is {member!r}, but {run.path} has members 0 to {size - 1}.")

    backend: Backend
    if is_export(run.path):
        from transformer_cli.decoding.ctranslate2_backend import CTranslate2Backend

        backend = CTranslate2Backend(run, preprocessor, str(device), needs_logprobs)
    else:
        from transformer_cli.decoding.torch_backend import TorchBackend
        from transformer_cli.fast.optimize import optimize
        from transformer_cli.runs.weights import stored_model
        from transformer_cli.system.devices import choose_device

        place = choose_device(device)
        members = _usable_members(run) if member is None else [Member(run, member)]
        models = [stored_model(own, preprocessor, step).to(place).eval() for own in members]
        backend = TorchBackend(models, preprocessor, optimize(*models))

    translator = Translator(backend, preprocessor, run.config, run.record.lengths, run)
    if member is not None and size > 1:
        translator.member = member
    if step is not None:
        translator.calibration = None  # it was fitted to the kept weights
    return translator


def untrained_translator(
    config: Config, preprocessor: Preprocessor, lengths: Lengths, device: str
) -> Translator:
    from transformer_cli.decoding.torch_backend import TorchBackend
    from transformer_cli.fast.optimize import optimize
    from transformer_cli.runs.weights import count_parameters, fresh_model
    from transformer_cli.system.devices import choose_device

    place = choose_device(device)
    count_parameters(config, preprocessor, lengths)  # refuses one that is too large
    model = fresh_model(config, preprocessor, lengths).to(place).eval()
    backend = TorchBackend([model], preprocessor, optimize(model))
    translator = Translator(backend, preprocessor, config, lengths)
    translator.member = 0 if config.train.ensemble_size > 1 else None
    return translator


def _usable_members(run: Run) -> list[Member]:
    """A stopped run may have members that have not begun."""
    members = members_of(run)
    begun = [member for member in members if run.record.result or member.checkpoint.exists()]
    return begun or members
