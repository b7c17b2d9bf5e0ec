"""Threads, precision and memory, chosen or checked against the machine."""

import platform
from collections.abc import Sequence
from importlib.metadata import version

import torch

from transformer_cli.errors import InputError
from transformer_cli.results import Environment
from transformer_cli.system.machine import keep_freed_memory, usable_memory
from transformer_cli.tasks.task import TrainingData
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.weights import count_parameters
from transformer_cli.training.workers import cores_for

# Narrower models spend their time outside matrix products, so bf16 would add only casts.
NARROWEST_FOR_BF16 = 128
# A batch's tokens × d_model. Below this, waking a second thread costs more time than it saves.
FEWEST_VALUES_TO_SHARE = 50_000
BYTES_PER_PARAMETER = 50  # weights, gradients, the optimiser's state, and a copy for saving
FROZEN_SHARE = 0.2  # of that, for a weight that is only read and cast


def ready_ranks(candidates: Sequence[TrainingData], device: str | torch.device) -> Ranks:
    """A device that is absent, or a model that is too large, is refused here."""
    ranks = Ranks(device)
    for data in candidates:
        parameters = count_parameters(data.config, data.preprocessor, data.lengths)
        train = data.config.train
        if train.lora_rank:  # each process holds the frozen weights once
            processes = min(train.ensemble_size, cores_for(train))
            check_memory(int(parameters * FROZEN_SHARE * processes))
        else:
            check_memory(parameters * train.ensemble_size)
    ranks.connect()
    return ranks


def set_up_hardware(data: TrainingData, ranks: Ranks) -> Environment:
    config, device = data.config, ranks.device
    # Set even when unchanged: the first such call fixes how the maths library splits its work,
    # and a resumed run must round as an unbroken one does after its first validation.
    torch.set_num_threads(_threads_for(data))
    keep_freed_memory()
    precision = config.train.precision
    if precision == "auto":
        pays = has_native_bf16(device) and config.model.d_model >= NARROWEST_FOR_BF16
        precision = "bf16" if pays else "fp32"
    return Environment(
        versions={
            "transformer-cli": version("transformer-cli"),
            "torch": str(torch.__version__),
            "python": platform.python_version(),
        },
        device=str(device),
        hardware=torch.cuda.get_device_name(device) if device.type == "cuda" else _cpu_name(),
        threads=torch.get_num_threads(),
        ranks=ranks.count,
        precision=precision,
    )


def _threads_for(data: TrainingData) -> int:
    train = data.config.train
    threads_per_member = max(1, cores_for(train) // train.ensemble_size)
    if train.threads != "auto":
        return threads_per_member
    tokens = train.batch_tokens
    if not isinstance(tokens, int):
        tokens = train.batch_size * data.lengths.positions
    if tokens * data.config.model.d_model < FEWEST_VALUES_TO_SHARE:
        return 1
    return torch.get_num_threads() if train.ensemble_size == 1 else threads_per_member


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return major >= 8  # from Ampere on
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def check_memory(parameters: int) -> None:
    """Linux promises memory that it lacks and later kills the process, so ask beforehand."""
    if platform.system() == "Linux":
        needed, usable = parameters * BYTES_PER_PARAMETER, usable_memory()
        if needed > usable:
            raise InputError(
                f"Training {parameters:,} parameters takes about {needed / 1e9:.1f} GB of memory, "
                f"and this process may use {usable / 1e9:.1f} GB. Lower model.d_model, model.d_ff "
                "or the layer counts."
            )


def _cpu_name() -> str:
    name = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    return f"{name} ({torch.backends.cpu.get_cpu_capability()})"
