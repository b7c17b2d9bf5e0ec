"""Rules for every command's options, so that none is passed over in silence."""

from typing import Any

from typer.core import TyperCommand, TyperOption

MAY_BE_EMPTY = ("--target",)


class StrictCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        params = super().get_params(ctx)
        for param in params:
            if isinstance(param, TyperOption) and param.is_flag:
                param.metavar = ""  # the help would otherwise suggest that it takes a value
        return params

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, mentions = self.make_parser(ctx).parse_args(list(args))
        for option in mentions:
            if isinstance(option, TyperOption) and not option.is_flag:
                name, given = option.opts[0], values[str(option.name)]
                if not option.multiple and mentions.count(option) > 1:
                    ctx.fail(f"{name} is given twice, but takes one value.")
                if "" in (given if option.multiple else [given]) and name not in MAY_BE_EMPTY:
                    ctx.fail(f"{name} is given an empty value.")
        return super().parse_args(ctx, args)
