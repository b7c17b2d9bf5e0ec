"""The settings of a search, checked before torch is imported."""

from dataclasses import dataclass

from transformer_cli import limits
from transformer_cli.errors import InputError


@dataclass(frozen=True)
class Search:
    beam: int = 1
    n_best: int | None = None
    length_penalty: float = 1.0
    max_length: int | None = None  # tokens, </s> included; None follows each source's length
    batch_size: int = 128
    cache: bool = True

    def __post_init__(self) -> None:
        ranges = {
            "--beam": (self.beam, 1, limits.BEAM),
            "--length-penalty": (self.length_penalty, 0, 10),
            "--max-length": (self.max_length, 1, limits.OUTPUT_TOKENS),
            "--batch-size": (self.batch_size, 1, limits.BATCH_SENTENCES),
            "--n-best": (self.n_best, 1, limits.BEAM),
        }
        for option, (value, lowest, highest) in ranges.items():
            if value is not None and not lowest <= value <= highest:
                raise InputError(f"{option} is {value}, but runs from {lowest} to {highest:,}.")
        if (self.n_best or 1) > self.beam:
            raise InputError(f"--n-best {self.n_best} needs --beam {self.n_best} or more.")
