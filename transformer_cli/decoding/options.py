"""The settings of a search, checked before torch is imported."""

import secrets
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

from transformer_cli import limits
from transformer_cli.errors import InputError

RANGES: dict[str, tuple[Any, int, int]] = {
    "beam": (Integral, 1, limits.BEAM),
    "n_best": (Integral, 1, limits.BEAM),
    "length_penalty": (Real, 0, 10),
    "max_length": (Integral, 1, limits.OUTPUT_TOKENS),
    "batch_size": (Integral, 1, limits.BATCH_SENTENCES),
    "temperature": (Real, 0, 100),
    "top_p": (Real, 0, 1),
    "seed": (Integral, 0, 2**63),
}


@dataclass(frozen=True)
class Search:
    """Errors put an option's name in `backticks`, for the command line to spell in its own way."""

    beam: int = 1
    n_best: int | None = None
    length_penalty: float | None = None
    max_length: int | None = None  # tokens, </s> included; None follows each source's length
    batch_size: int = 256
    cache: bool = True
    bf16: bool = False
    temperature: float | None = None  # above 0, samples
    top_p: float | None = None
    seed: int | None = None

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        names = [field.name for field in fields(cls)]
        if unknown := options.keys() - names:
            raise InputError(f"`{min(unknown)}` is no option. They are {', '.join(names)}.")
        return cls(**options)

    @property
    def penalty(self) -> float:
        return 1.0 if self.length_penalty is None else self.length_penalty

    def check_can_be_traced(self) -> None:
        if self.temperature:
            raise InputError("`trace` follows greedy or beam search. Leave out `temperature`.")
        if self.n_best and self.beam == 1:
            raise InputError("A trace of greedy search has one output. Leave out `n_best`.")
        if self.beam > limits.TRACED_BEAM:
            raise InputError(
                f"`beam` is {self.beam}, and a trace is limited to {limits.TRACED_BEAM}."
            )

    def __post_init__(self) -> None:
        for name, (kind, lowest, highest) in RANGES.items():
            value = getattr(self, name)
            if value is None and getattr(Search, name) is None:
                continue
            if (
                isinstance(value, bool)
                or not isinstance(value, kind)
                or not lowest <= value <= highest
            ):
                noun = "whole number" if kind is Integral else "number"
                raise InputError(
                    f"`{name}` is {value!r}, but takes a {noun} from {lowest} to {highest:,}."
                )
        for name in ("cache", "bf16"):
            if not isinstance(value := getattr(self, name), bool):
                raise InputError(f"`{name}` is {value!r}, but takes True or False.")
        if (self.n_best or 1) > self.beam:
            raise InputError(f"`n_best` {self.n_best} needs `beam` {self.n_best} or more.")
        if self.length_penalty is not None and self.beam == 1:
            raise InputError("`length_penalty` has no effect on greedy decoding. Raise `beam`.")
        if self.temperature is None and (self.top_p is not None or self.seed is not None):
            raise InputError("`top_p` and `seed` are for sampling. Give `temperature` too.")
        if self.temperature is not None and (self.beam > 1 or self.n_best):
            raise InputError("`temperature` samples one output. Leave out `beam` and `n_best`.")
        if self.top_p == 0:
            raise InputError("`top_p` must be above 0.")
        if self.temperature and self.seed is None:
            object.__setattr__(self, "seed", secrets.randbelow(10**6))
