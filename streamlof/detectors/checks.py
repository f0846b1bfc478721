"""Checks of settings. Each returns the setting in its stored form, or raises an error that names it."""

import math
from collections.abc import Collection
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np

LARGEST_WINDOW = 10_000_000


def whole_number(name: str, value: Any, least: int, most: int = LARGEST_WINDOW) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return int(value)


def positive_number(name: str, value: Any, below: float = math.inf) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 < float(value) < below:
        limit = "a finite number above 0" if below == math.inf else f"a number between 0 and {below:g}"
        raise ValueError(f"{name} must be {limit}, not {value!r}")
    return float(value)


def seconds(name: str, value: Any) -> float:
    """Infinite for None."""
    if isinstance(value, timedelta | np.timedelta64):
        value = np.timedelta64(value) / np.timedelta64(1, "s")
    return math.inf if value is None else positive_number(name, value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value
