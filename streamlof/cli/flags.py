"""How options are spelt in messages, and that none is given twice."""

import shlex
from collections import Counter
from typing import Any

from typer.core import TyperCommand

from streamlof.io.errors import Option, spelt


def as_flag(option: Option) -> str:
    flag = "--" + option.name.replace("_", "-")
    return flag if option.value is None else f"{flag} {shlex.quote(str(option.value))}"


def with_flags(message: str) -> str:
    return spelt(message, as_flag)


class Command(TyperCommand):
    """Refuses a second value for an option that holds one, where the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for option, count in given.items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                advice = f" For a key of several fields: {option.opts[0]} A,B." * (option.name == "key")
                ctx.fail(f"{option.opts[0]} is given more than once, and takes one value.{advice}")
        return super().parse_args(ctx, args)
