from transformer_cli import Puzzle, register_task


@register_task("twice")
class Twice(Puzzle):
    def solve(self, source):
        return source * 2  # the whole source, and then again
