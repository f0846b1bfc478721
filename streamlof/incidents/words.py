"""Numbers, lengths of time and lists, as a person would say them."""

import math
from collections.abc import Sequence

from streamlof.fields.values import shown

_UNITS = ("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1)
_NAMED = 3


def counted(count: float, thing: str) -> str:
    return f"{count:,.0f} {thing}{'' if round(count) == 1 else 's'}"


def duration(seconds: float) -> str:
    """In the largest unit of which there are two, or a round one."""
    for name, size in _UNITS:
        if seconds >= 2 * size or abs(seconds - size) < size / 20:
            return counted(seconds / size, name)
    return f"{seconds:.2g} seconds"


def numbers(value: float, low: float, high: float) -> tuple[str, str]:
    """A value and a range, with the digits that tell them apart."""
    step = high - low or abs(value - low) or abs(value) or 1.0
    decimals = max(1 - math.floor(math.log10(step)), 0)

    def spell(number: float) -> str:
        if decimals > 9 or abs(number) >= 1e15:
            return f"{number:.6g}"
        return f"{round(number, decimals) + 0.0:,.{decimals}f}"

    return spell(value), spell(low) if spell(low) == spell(high) else f"{spell(low)} to {spell(high)}"


def reading(value: float | str) -> str:
    """A lone value, with no range to say how many digits matter."""
    if isinstance(value, str):
        return shown(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def listed(names: Sequence[str]) -> str:
    if len(names) > _NAMED + 1:
        names = [*names[:_NAMED], counted(len(names) - _NAMED, "more field")]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
