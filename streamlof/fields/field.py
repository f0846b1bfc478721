"""One field: its role, its columns, and the way from its values to coordinates and back."""

import math
from typing import Any

import msgspec

from streamlof.fields.values import category_code, is_missing, to_number, to_phase, to_text

COLUMNS_OF_ROLE = {"number": 1, "total": 1, "log": 1, "gap": 1, "category": 1, "cyclic": 2}
_ROLES_LEFT_OUT = ("id", "time", "key", "counter", "list", "ignored")

_NAMES_KEPT, _LONGEST_NAME_KEPT = 1024, 200
_LARGEST_LOG = 700.0  # past this, `exp` overflows


class Dispute(msgspec.Struct, omit_defaults=True):
    """What the whole stream has shown of a field that has had both numbers and words; see `roles.py`."""

    twin: "Field | None" = None  # the field in its other role, while some keys hold that
    votes: int = 0  # the keys that took the other role
    turns: list[int] = []  # how many keys there had been each time that the field changed roles with its twin
    refused: int = 0  # the words refused
    words: list[float] = []  # the codes of the first few different ones
    mixed: bool = False  # they were so many and so varied that its numbers are codes too
    turned_away: int = 0  # the words refused of new keys
    turned_away_at: int = 0  # since there had been this many keys


class Field(msgspec.Struct, omit_defaults=True):
    name: str
    role: str
    numbered: bool = False  # the user's name for it is an integer
    inferred: bool = False  # its values gave it the role, and may change it
    durations: bool = False  # its first value was one
    period: float = 0.0
    id: int = -1  # of its first column, if it has any
    column: int = -1  # and that column's number
    count: int = 0  # the rows with a value,
    first: int = 0  # the first of them
    last: int = 0  # and the latest, counted over the stream
    trial: list[float] | None = None  # its first values, while they may show it to be no feature, or one
    doubts: int = 0  # the evidence against its role, on trial or as a counter
    previous: float = 0.0  # a counter's last value
    all_different: bool = False
    dispute: Dispute | None = None
    codes: dict[str, float] = {}  # the first categories seen, so that explanations can name them
    givers: dict[str, int] = {}  # the number of the key that brought each, so that it can be forgotten

    @property
    def label(self) -> str | int:
        return int(self.name) if self.numbered else self.name

    @property
    def width(self) -> int:
        return COLUMNS_OF_ROLE.get(self.role, 0)

    @property
    def twin(self) -> "Field | None":
        return self.dispute.twin if self.dispute else None

    def is_possible(self) -> bool:
        """Whether reading rows could have made this field, as a stored one must show."""
        twin = self.twin
        return (
            (self.id >= 0 if self.width else self.id == -1 and self.role in _ROLES_LEFT_OUT)
            and (0 < self.period < math.inf if self.role == "cyclic" else self.period == 0)
            and (not self.numbered or self.name.removeprefix("-").isdecimal())
            and (not twin or ({self.role, twin.role} == {"number", "category"} and twin.is_possible()))
        )

    def encode(self, value: Any, strangers: dict[float, str]) -> tuple[float, ...]:
        """A value's coordinates, NaN if it is missing. A category not in `codes` is added to `strangers`."""
        if self.role != "category":
            if self.role == "cyclic":
                angle = to_phase(value) % self.period / self.period * math.tau
                return math.sin(angle), math.cos(angle)
            number = to_number(value)
            return (math.copysign(math.log1p(abs(number)), number) if self.role == "log" else number,)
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
        if self.role in ("log", "gap"):
            return float(f"{math.copysign(math.expm1(min(abs(first), _LARGEST_LOG)), first):.12g}")
        if self.role == "cyclic":
            return round(math.atan2(*coordinates) / math.tau * self.period, 9) % self.period
        return first

    @property
    def has_room_for_names(self) -> bool:
        return self.role == "category" and len(self.codes) < _NAMES_KEPT

    def remember(self, code: float, strangers: dict[float, str], giver: int) -> None:
        text = strangers.get(code)
        if text is not None and self.has_room_for_names and len(text) <= _LONGEST_NAME_KEPT:
            self.codes.setdefault(text, code)
            self.givers.setdefault(text, giver)

    def forget(self, giver: int) -> None:
        """Drop every value that this key may have brought. Names return as other keys use them."""
        self.givers = {text: key for text, key in self.givers.items() if key != giver}
        self.codes = {text: code for text, code in self.codes.items() if text in self.givers}
        self.trial = self.trial and []
        self.previous = 0.0
        if self.dispute:
            self.dispute.words = []
