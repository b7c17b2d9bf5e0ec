"""From a run folder or an export to a `Translator`, on the back end that suits it."""

from functools import partial
from typing import TYPE_CHECKING

from transformer_cli.config.schema import Config
from transformer_cli.data.lengths import Lengths
from transformer_cli.decoding.backend import Backend
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.runs.files import is_export
from transformer_cli.runs.folder import Run
from transformer_cli.runs.members import MemberFiles, members_of
from transformer_cli.runs.parents import forebears_saw
from transformer_cli.runs.pretrained import PretrainedRun
from transformer_cli.tasks.preparing import task_of
from transformer_cli.text.preprocessor import Preprocessor

if TYPE_CHECKING:
    import torch

    from transformer_cli.model.transformer import Transformer


def open_translator(
    run: Run,
    device: str | torch.device,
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
    elif isinstance(run, PretrainedRun):
        from transformer_cli.pretrained.weights import pretrained_model

        if step is not None:
            raise InputError(f"`step` needs snapshots, and {run.path} is a pretrained model.")
        model = pretrained_model(run.checkpoint).requires_grad_(False)
        backend = _torch_backend([model], preprocessor, device)
    else:
        from transformer_cli.runs.tensors import stored_models

        members = _usable_members(run) if member is None else [MemberFiles(run, member)]
        models = stored_models(members, preprocessor, step)
        backend = _torch_backend(models, preprocessor, device)

    translator = Translator(backend, preprocessor, run.config, run.record.lengths, run.task)
    translator.result = run.record.result
    if step is not None:
        translator.drop_confidence()
    translator.member = member if member is not None and size > 1 else run.record.exported_member
    return belonging_to(run, translator)


def belonging_to(run: Run, translator: Translator) -> Translator:
    translator.run = run
    translator.forebears_saw = partial(forebears_saw, run.record.parent)
    return translator


def untrained_translator(
    config: Config, preprocessor: Preprocessor, lengths: Lengths, device: str
) -> Translator:
    from transformer_cli.training.weights import count_parameters, fresh_model

    count_parameters(config, preprocessor, lengths)  # refuses one that is too large
    backend = _torch_backend([fresh_model(config, preprocessor, lengths)], preprocessor, device)
    translator = Translator(backend, preprocessor, config, lengths, task_of(config.task))
    translator.is_trained = False
    translator.member = 0 if config.train.ensemble_size > 1 else None
    return translator


def _torch_backend(
    models: list[Transformer], preprocessor: Preprocessor, device: str | torch.device
) -> Backend:
    from transformer_cli.decoding.torch_backend import TorchBackend
    from transformer_cli.fast.optimize import optimize
    from transformer_cli.system.devices import choose_device

    place = choose_device(device)
    models = [model.to(place).eval() for model in models]
    return TorchBackend(models, preprocessor, optimize(*models))


def _usable_members(run: Run) -> list[MemberFiles]:
    """A stopped run may have members that have not begun."""
    members = members_of(run)
    begun = [member for member in members if run.record.result or member.checkpoint.exists()]
    return begun or members
