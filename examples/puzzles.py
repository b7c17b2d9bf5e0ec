"""More puzzles, for trying the config `long`. The comments show what `1 2 2 5` becomes.

transformer-cli train long --plugin puzzles.py --set task.name=mirror --out runs/mirror
transformer-cli evaluate runs/mirror --plugin puzzles.py --lengths 10,100,500
"""

from itertools import accumulate, groupby

from transformer_cli import Puzzle, register_task


@register_task("plus-three")
class PlusThree(Puzzle):
    def solve(self, source):  # 4 5 5 8
        return [str((int(digit) + 3) % 10) for digit in source]


@register_task("repeat")
class Repeat(Puzzle):
    def solve(self, source):  # 1 2 2 5 1 2 2 5
        return source + source


@register_task("mirror")
class Mirror(Puzzle):
    def solve(self, source):  # 1 2 2 5 5 2 2 1
        return source + source[::-1]


@register_task("drop-repeats")
class DropRepeats(Puzzle):
    def solve(self, source):  # 1 2 5
        return [digit for digit, _ in groupby(source)]


@register_task("keep-even")
class KeepEven(Puzzle):
    def solve(self, source):  # 2 2
        return [digit for digit in source if is_even(digit)]


@register_task("stutter")
class Stutter(Puzzle):
    def solve(self, source):  # 1 1 2 2 2 2 5 5
        return [digit for digit in source for _ in range(2)]


# The settings of `long` were chosen without these four.


@register_task("rotate")
class Rotate(Puzzle):
    def solve(self, source):  # 2 2 5 1
        return source[1:] + source[:1]


@register_task("every-other")
class EveryOther(Puzzle):
    def solve(self, source):  # 1 2
        return source[::2]


@register_task("running-sum")
class RunningSum(Puzzle):
    def solve(self, source):  # 1 3 5 0
        return [str(total % 10) for total in accumulate(map(int, source))]


@register_task("even-first")
class EvenFirst(Puzzle):
    def solve(self, source):  # 2 2 1 5
        even = [digit for digit in source if is_even(digit)]
        odd = [digit for digit in source if not is_even(digit)]
        return even + odd


def is_even(digit):
    return int(digit) % 2 == 0
