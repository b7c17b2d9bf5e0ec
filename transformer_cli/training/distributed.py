"""The processes that train one run together under torchrun. Alone, each call here is free."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed

from transformer_cli.errors import InputError, WorkError, first_line
from transformer_cli.system.devices import CPU, choose_device
from transformer_cli.system.machine import rank_and_count
from transformer_cli.system.stopping import Abandoned, Stop

# gloo raises a plain RuntimeError when another rank is gone, so only its words tell.
CONTACT_LOST = re.compile(r"connection|timed out|broken pipe|socket|peer", re.IGNORECASE)


class Ranks:
    def __init__(self, device: str | torch.device) -> None:
        self.rank, self.count = rank_and_count()
        self.leads = self.rank == 0
        if ":" in str(device) and self.count > 1 and int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
            raise InputError("Under torchrun, use --device cuda: each rank takes a GPU of its own.")
        self.device = choose_device(device, int(os.environ["LOCAL_RANK"]) if self.count > 1 else 0)

    def connect(self) -> None:
        if self.count > 1:
            if self.device.type == "cuda":
                torch.cuda.set_device(self.device)
            # Flags travel as CPU tensors, so that reading one never waits for a GPU.
            backend = "cpu:gloo,cuda:nccl" if self.device.type == "cuda" else "gloo"
            with self._talking():
                distributed.init_process_group(backend)

    def disconnect(self) -> None:
        if self.count > 1:
            self.highest(0)  # nobody leaves while the leader is still saving
            distributed.destroy_process_group()

    def add_up(self, tensor: Tensor) -> None:
        if self.count > 1:
            with self._talking():
                distributed.all_reduce(tensor)

    def highest(self, value: int) -> int:
        if self.count == 1:
            return value
        tensor = torch.tensor(value)
        with self._talking():
            distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
        return int(tensor)

    def agree_on_stop(self, stop: Stop) -> None:
        """A signal may reach only one rank, and all must stop at the same point."""
        if signal := self.highest(stop.signal):
            stop.signal = signal
            raise Abandoned

    def from_leader(self, value: Any = None) -> Any:
        """The leader passes a value, and everyone gets it."""
        values = [value]
        if self.count > 1:
            with self._talking():
                distributed.broadcast_object_list(values, src=0, device=CPU)
        return values[0]

    def dismiss(self) -> None:
        """The leader lets the others end well, once there is no more to train."""
        self.from_leader(None)
        self.disconnect()

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            cause = first_line(error)
            if not CONTACT_LOST.search(str(error)):
                raise WorkError(f"Rank {self.rank} failed: {cause}.") from None
            raise LostRank(f"Rank {self.rank} lost contact with the others ({cause}).") from None


class LostRank(WorkError):
    pass
