"""A stream's fields, learnt from its rows, and the reading of one row.

`read` changes nothing, so a bad row teaches nothing. `learn` takes a row that was read and accepted.
"""

import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

from streamlof.errors import BadRow
from streamlof.fields.field import COLUMNS_OF_ROLE, Field
from streamlof.fields.settings import Fields
from streamlof.fields.values import (
    LARGEST,
    infer_role,
    is_duration,
    is_missing,
    shown,
    to_key,
    to_seconds,
    to_text,
)

MOST_FEATURES, DEEPEST, LONGEST_NAME = 1000, 16, 1000
GAP = "seconds_since_last"

_MOST_FIELDS_LISTED = 2 * MOST_FEATURES  # past this, fields that are left out go unrecorded
_PLAIN_TYPES = frozenset({float, int, str, bool, type(None), datetime})
_NOTHING: Any = {}


class Row(msgspec.Struct, gc=False):
    values: Sequence[float]  # by column number; NaN where missing
    time: float  # NaN if it has none
    key: str
    lessons: list[tuple[Field, Any]]  # the values of new fields, and of fields on trial
    strangers: dict[float, str]  # the categories whose names are not kept
    dropped: Sequence[Field] = ()  # the fields that lose their column once it is learnt


class SchemaState(msgspec.Struct, array_like=True):
    fields: list[Field]
    columns: list[tuple[str, bool]]  # by number: its field's name, and whether it holds categories
    array_width: int  # of the arrays learnt, some of whose columns may have had no value yet

    def is_possible(self, gap: bool) -> bool:
        """Whether reading rows could have led to this, as a stored schema must show."""
        names, held = [field.name for field in self.fields], dict(enumerate(self.columns))
        return (
            len(set(names)) == len(names)
            and all(len(name) <= LONGEST_NAME for name in (*names, *dict(self.columns)))
            and all(field.is_possible() for field in self.fields)
            and all(held.get(n) == (f.name, f.role == "category") for f in self.fields for n in f.columns)
            and (not gap or held.get(0) == (GAP, False))
        )


def name_order(name: str) -> tuple[list[Any], str]:
    """Sorts x2 before x10, so that numbered names keep the order of an array's columns."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def _getter(names: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    return operator.itemgetter(*names) if len(names) > 1 else lambda x: tuple([x[name] for name in names])


class Schema:
    def __init__(self, settings: Fields, key: str | None, needs_time: bool, state: SchemaState | None = None):
        self.settings, self.key, self.needs_time = settings, key, needs_time
        self.time = None if settings.time is None else str(settings.time)
        self.fields = {field.name: field for field in state.fields} if state else {}
        self.columns = state.columns if state else [(GAP, False)] * settings.gap
        self.array_width = state.array_width if state else 0
        self.gap = Field(GAP, "log", column=0) if settings.gap else None
        self._plan_shortcut()

    def state(self) -> SchemaState:
        return SchemaState(list(self.fields.values()), self.columns, self.array_width)

    def copy(self) -> "Schema":
        fields = [field.copy() for field in self.fields.values()]
        state = SchemaState(fields, list(self.columns), self.array_width)
        return Schema(self.settings, self.key, self.needs_time, state)

    def features(self, dropped: Iterable[Field] = ()) -> list[Field]:
        """The fields that have columns, and any that have just lost theirs, in order of name."""
        fields = [field for field in (*self.fields.values(), self.gap, *dropped) if field and field.columns]
        return sorted(fields, key=lambda field: name_order(field.name))

    def roles(self) -> dict[str | int, str]:
        return {f.label: "id" if f.all_different else f.role for f in self.fields.values()}

    def is_settled(self, name: str) -> bool:
        """Whether the field's values have nothing more to teach."""
        if name in self.fields:
            return self.fields[name].trial is None
        return len(self.fields) >= _MOST_FIELDS_LISTED and self.settings.role_of(name) == "ignored"

    def _plan_shortcut(self) -> None:
        """When every feature is a plain number, `read` fetches them all in one call."""
        fields = self.fields.values()
        numbers = sorted(
            (f for f in fields if f.role == "number" and f.trial is None), key=lambda f: f.column
        )
        plain = len(numbers) == len(self.columns) and not any(field.durations for field in numbers)
        self._shortcut_size = len(fields) if numbers and plain else -1
        self._get_numbers = _getter([field.label for field in numbers])
        self._other_names = frozenset(field.label for field in fields if field.role != "number")
        self._has_context = self.key is not None or self.time is not None or self.needs_time
        self._positional = bool(numbers) and all(field.numbered for field in fields)

    def read(self, x: Any, t: Any, learning: bool) -> Row:
        """Raises BadRow."""
        row = None
        if type(x) is dict and len(x) == self._shortcut_size:
            try:
                numbers = self._get_numbers(x)
                if math.hypot(*numbers) <= LARGEST and (
                    not self._other_names or x.keys() >= self._other_names
                ):
                    row = Row(numbers, math.nan, "", _NOTHING, _NOTHING)
            except (KeyError, TypeError, ValueError, OverflowError):
                pass  # the long way says what is wrong, if anything is
        if row is None:
            x = self._flatten(x)
            row = self._read_fields(x)
        if t is not None or self._has_context:
            self._read_context(row, x, t, learning)
        return row

    def _flatten(self, x: Any) -> Mapping[Any, Any]:
        if not isinstance(x, dict | Mapping):
            raise BadRow(f"a row must be a mapping of field names to values, not {type(x).__name__}")
        if _PLAIN_TYPES.issuperset(map(type, x.values())) and {str}.issuperset(map(type, x)):
            return x
        flat: dict[Any, Any] = {}
        self._flatten_into(flat, x, "", 1)
        return flat

    def _flatten_into(self, flat: dict[Any, Any], x: Mapping[Any, Any], prefix: str, depth: int) -> None:
        for label, value in x.items():
            name = f"{prefix}{label}"
            if isinstance(value, Mapping) and name not in (self.key, self.time):
                if self.settings.role_of(name) == "ignored" and not self._reaches_into(name):
                    continue
                if depth == DEEPEST:
                    raise BadRow(f"field {shown(name)} is nested deeper than the limit of {DEEPEST} levels")
                self._flatten_into(flat, value, f"{name}.", depth + 1)
            elif name in flat:
                raise BadRow(f"field {shown(name)} is given twice")
            else:
                flat[_Numbered(name) if not prefix and _is_integer(label) else name] = value

    def _reaches_into(self, name: str) -> bool:
        return self.settings.reaches_into(name) or (self.key or "").startswith(f"{name}.")

    def _read_fields(self, x: Mapping[str, Any]) -> Row:
        values = [math.nan] * len(self.columns)
        row = Row(values, math.nan, "", [], {})
        for name, value in x.items():
            if value is None:
                continue
            try:
                field = self.fields.get(name)
                if field is None:
                    self._propose(name, value, row)
                if field is None or field.column < 0:
                    continue
                if type(value) is float and field.role == "number" and -LARGEST <= value <= LARGEST:
                    values[field.column] = value
                else:
                    coordinates = field.encode(value, row.strangers)
                    values[field.column : field.column + len(coordinates)] = coordinates
            except BadRow:
                raise
            except ValueError as error:
                raise BadRow(f"field {shown(str(name))}: {error}") from None
            if field.trial is not None and not math.isnan(values[field.column]):
                row.lessons.append((field, value))
        if row.lessons:
            self._check_new_fields(row, whole=True)
        return row

    def _propose(self, name: str, value: Any, row: Row) -> None:
        """Check the first value of a field, and add the field to the row's lessons."""
        settings = self.settings
        role = "key" if name == self.key else settings.role_of(name)
        inferred = role is None
        role = role or infer_role(name, value, settings.is_feature(name))
        if role == "time" and inferred and settings.is_feature(name):
            raise ValueError("a time is a feature only if it is cyclic")
        if role is None or is_missing(value):
            return
        if role not in COLUMNS_OF_ROLE and len(self.fields) >= _MOST_FIELDS_LISTED:
            return
        if len(to_text(name)) > LONGEST_NAME:
            raise ValueError(f"its name is longer than the limit of {LONGEST_NAME} characters")
        period = float(settings.cyclic[name]) if role == "cyclic" else 0.0
        field = Field(str(name), role, isinstance(name, _Numbered), is_duration(value), period=period)
        if field.columns:
            field.encode(value, row.strangers)
        may_count = role == "number" and settings.skip_counters and not settings.is_feature(name)
        if inferred and (may_count or role == "category"):
            field.trial = []
        row.lessons.append((field, value))
        if len(row.lessons) % _MOST_FIELDS_LISTED == 0:  # so that a huge row is refused early
            self._check_new_fields(row, whole=False)

    def _check_new_fields(self, row: Row, whole: bool) -> None:
        new = [field for field, _ in row.lessons if field.name not in self.fields and field.columns]
        if new and len(new) + len(self.features()) > MOST_FEATURES:
            raise BadRow(f"field {shown(new[-1].name)} is past the limit of {MOST_FEATURES} features")
        named = [field.name for field in new if not field.numbered]
        if whole and named and self._positional and all(map(math.isnan, row.values)):
            raise BadRow(
                f"field {shown(min(named))} is not one of the numbered columns that the model has learnt; "
                "to mix arrays with named rows, name the columns in Fields(features=...)"
            )

    def _read_context(self, row: Row, x: Mapping[Any, Any], t: Any, learning: bool) -> None:
        name = self.time if t is None else None
        try:
            row.time = to_seconds(t if name is None else _value_of(x, name))
            if learning and math.isnan(row.time) and (name is not None or t is not None or self.needs_time):
                raise ValueError("the time is missing")
            if self.key is not None:
                name = self.key
                row.key = to_key(_value_of(x, name))
        except ValueError as error:
            raise BadRow(f"{'t' if name is None else f'field {name!r}'}: {error}") from None

    def learn(self, row: Row) -> None:
        """Take in a row's lessons. The row gets the values of its new fields, and its `dropped`."""
        values, dropped = list(row.values), []
        lessons = sorted(row.lessons, key=lambda lesson: name_order(lesson[0].name))
        for field, value in lessons:
            if field.name not in self.fields and (field.columns or len(self.fields) < _MOST_FIELDS_LISTED):
                self._add(field)
                values += field.encode(value, row.strangers) if field.columns else ()
        for field, value in lessons:
            role = field.role if field.trial is None else field.weigh_evidence(value, values[field.column])
            if role != field.role and (role != "counter" or len(self.features()) > 1):
                dropped.append(field)
                self._add(Field(field.name, role, field.numbered))
        row.values = values + [math.nan] * (len(self.columns) - len(values))
        row.dropped = dropped
        self._plan_shortcut()

    def _add(self, field: Field) -> None:
        self.fields[field.name] = field
        if field.columns:
            field.column = len(self.columns)
            self.columns += [(field.name, field.role == "category")] * len(field.columns)

    def remember_names(self, row: Row) -> None:
        for field in self.fields.values():
            if field.has_room_for_names:
                field.remember(row.values[field.column], row.strangers)


class _Numbered(str):
    """The name of a field that the user gave as an integer."""


def _is_integer(label: Any) -> bool:
    return hasattr(label, "__index__") and not isinstance(label, bool)


def _value_of(x: Mapping[Any, Any], name: str) -> Any:
    return x[name] if name in x else x.get(int(name)) if name.isdecimal() else None
