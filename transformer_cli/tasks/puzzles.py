"""The synthetic tasks' rules. A new one is a subclass of `Puzzle`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from random import Random
from typing import ClassVar


class Puzzle(ABC):
    """Makes up source sequences, and knows the right answer to each."""

    defaults: ClassVar[dict[str, object]] = {}  # config keys whose default suits this task
    tokens: Sequence[str] = ()  # if a task has none of its own, `task.symbols` counts them

    def __init__(self, symbols: int) -> None:
        self.tokens = self.tokens or [str(symbol) for symbol in range(symbols)]

    def draw(self, random: Random, length: int) -> list[str]:
        return random.choices(self.tokens, k=length)

    def length(self, source: list[str]) -> int:
        """The size of `source` in the unit of `task.max_length`."""
        return len(source)

    @abstractmethod
    def solve(self, source: list[str]) -> list[str]:
        """The expected output. Raises ValueError if `source` has none."""


class Copy(Puzzle):
    defaults: ClassVar = {
        "train.steps": 50,
        "train.eval_every": 25,
        "train.eval_examples": 200,
        "train.batch_size": 28,
        "train.lr": 0.008,
        "train.muon_lr": 0.055,
        "train.warmup_steps": 2,
        "train.weight_decay": 0.3,
        "train.muon_momentum": 0.3,
        "train.muon_iterations": 3,
        "train.clip_norm": 0.1,  # so that late, small gradients count as much as early ones
    }

    def solve(self, source: list[str]) -> list[str]:
        return source


class Reverse(Puzzle):
    defaults: ClassVar = {"train.steps": 250}

    def solve(self, source: list[str]) -> list[str]:
        return source[::-1]


class Sort(Puzzle):
    defaults: ClassVar = {"task.max_length": 20, "train.steps": 600, "train.eval_every": 200}

    def solve(self, source: list[str]) -> list[str]:
        return sorted(source, key=int)


class Add(Puzzle):
    """`9 5 + 7` gives `1 0 2`. The length is the number of digits in the longer number."""

    defaults: ClassVar = {
        "task.max_length": 6,
        "train.steps": 5000,
        "train.batch_size": 64,
        "train.lr": 5e-3,
        "train.muon_lr": 0.02,
        "train.muon_momentum": 0.9,
        "train.weight_decay": 0.1,
        "train.eval_every": 500,
        "train.checkpoint_every": 500,
    }
    tokens = (*"0123456789+",)

    def draw(self, random: Random, length: int) -> list[str]:
        sizes = [length, random.randint(1, length)]
        random.shuffle(sizes)
        first, second = (random.randrange(10 ** (n - 1) if n > 1 else 0, 10**n) for n in sizes)
        return [*f"{first}+{second}"]

    def length(self, source: list[str]) -> int:
        return max(map(len, "".join(source).split("+")))

    def solve(self, source: list[str]) -> list[str]:
        numbers = re.fullmatch(r"(\d+)\+(\d+)", "".join(source))
        if not numbers:
            raise ValueError("not a sum of two numbers")
        return [*str(int(numbers[1]) + int(numbers[2]))]


PUZZLES: dict[str, type[Puzzle]] = {"copy": Copy, "reverse": Reverse, "sort": Sort, "add": Add}
