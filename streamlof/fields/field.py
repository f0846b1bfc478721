"""One field: its role, its columns, and the way from its values to coordinates and back."""

import math
from typing import Any

import msgspec

from streamlof.fields.values import (
    category_code,
    is_missing,
    looks_numeric,
    names_an_id,
    to_number,
    to_phase,
    to_text,
)

COLUMNS_OF_ROLE = {"number": 1, "log": 1, "category": 1, "cyclic": 2}
_ROLES_LEFT_OUT = ("id", "time", "key", "counter", "ignored")

_NAMES_KEPT, _LONGEST_NAME_KEPT = 1024, 200
_CATEGORY_TRIAL, _COUNTER_TRIAL = 20, 10
_LARGEST_LOG = 700.0  # past this, `exp` overflows


class Field(msgspec.Struct, omit_defaults=True):
    name: str
    role: str
    numbered: bool = False  # the user's name for it is an integer
    durations: bool = False  # its first value was one
    column: int = -1  # the number of its first column, if it has any
    period: float = 0.0
    trial: list[float] | None = None  # its first values, while they may still change its role
    numbers: int = 0  # how many of those looked like numbers
    all_different: bool = False
    codes: dict[str, float] = {}  # the first categories seen, so that explanations can name them

    @property
    def label(self) -> str | int:
        return int(self.name) if self.numbered else self.name

    @property
    def columns(self) -> range:
        return range(self.column, self.column + COLUMNS_OF_ROLE.get(self.role, 0))

    def is_possible(self) -> bool:
        """Whether reading rows could have made this field, as a stored one must show."""
        return (
            (self.column >= 0 if self.columns else self.column == -1 and self.role in _ROLES_LEFT_OUT)
            and (0 < self.period < math.inf if self.role == "cyclic" else self.period == 0)
            and (self.trial is None or self.role in ("number", "category"))
            and (not self.numbered or self.name.removeprefix("-").isdecimal())
        )

    def copy(self) -> "Field":
        trial = None if self.trial is None else list(self.trial)
        return msgspec.structs.replace(self, trial=trial, codes=dict(self.codes))

    def encode(self, value: Any, strangers: dict[float, str]) -> tuple[float, ...]:
        """A value's coordinates, NaN if it is missing. A category not in `codes` is added to `strangers`."""
        if self.role == "number":
            return (to_number(value),)
        if self.role == "log":
            number = to_number(value)
            return (math.copysign(math.log1p(abs(number)), number),)
        if self.role == "cyclic":
            angle = to_phase(value) % self.period / self.period * math.tau
            return math.sin(angle), math.cos(angle)
        if type(value) is str and value in self.codes:
            return (self.codes[value],)
        if is_missing(value):
            return (math.nan,)
        text = to_text(value)
        if (code := self.codes.get(text)) is None:
            code = category_code(text)
            strangers[code] = text
        return (code,)

    def decode(self, coordinates: list[float], strangers: dict[float, str]) -> float | str | None:
        """The value in the user's units; None if it is missing or a category whose name was not kept."""
        first = coordinates[0]
        if math.isnan(first):
            return None
        if self.role == "category":
            return strangers.get(first) or next((text for text, c in self.codes.items() if c == first), None)
        if self.role == "log":
            return float(f"{math.copysign(math.expm1(min(abs(first), _LARGEST_LOG)), first):.12g}")
        if self.role == "cyclic":
            return round(math.atan2(*coordinates) / math.tau * self.period, 9) % self.period
        return first

    @property
    def has_room_for_names(self) -> bool:
        return self.role == "category" and len(self.codes) < _NAMES_KEPT

    def remember(self, code: float, strangers: dict[float, str]) -> None:
        if code in strangers and self.has_room_for_names and len(strangers[code]) <= _LONGEST_NAME_KEPT:
            self.codes[strangers[code]] = code

    def weigh_evidence(self, value: Any, coordinate: float) -> str:
        """Take one more value of a field on trial. Return the role that its values so far suggest."""
        assert self.trial is not None
        self.trial.append(coordinate)
        seen = self.trial
        if self.role == "category":
            self.numbers += looks_numeric(value) and not names_an_id(self.name)
            if self.numbers > len(seen) - self.numbers + 1:
                return "number"  # its first value was a slip, or a word for a failed reading
            if len(seen) == _CATEGORY_TRIAL:
                self.trial, self.all_different = None, len(set(seen)) == len(seen)
            return self.role
        rising = len(seen) == 1 or seen[-2] < coordinate <= seen[0] + len(seen) + 1  # bad rows leave holes
        if not (rising and coordinate.is_integer()):
            self.trial = None
        elif len(seen) == _COUNTER_TRIAL:
            self.trial = None
            return "counter"
        return self.role
