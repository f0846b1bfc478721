"""Reading one row. It changes nothing, so a bad row teaches no value."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from streamlof.errors import BadRow
from streamlof.fields.field import Field
from streamlof.fields.keying import Keying, value_of
from streamlof.fields.nesting import Numbered, flatten
from streamlof.fields.plain import plain_reader
from streamlof.fields.roles import Witness, opens_with_words, role_for
from streamlof.fields.schema import MOST_FEATURES, Schema
from streamlof.fields.values import (
    CARRIED,
    LARGEST,
    UNREADABLE,
    infer_role,
    is_duration,
    is_missing,
    is_word,
    looks_numeric,
    may_spell_a_number,
    names_a_time,
    names_an_id,
    shown,
    to_key,
    to_seconds,
)

LONGEST_NAME = 1000


class Lessons(msgspec.Struct, gc=False):
    """What a row shows of its fields."""

    given: list[Field] = []  # the known features that have a value
    new: list[tuple[Field, Any]] = []
    new_features: int = 0
    weighed: list[tuple[Field, Any]] = []  # values that are evidence for or against a role
    openings: list[tuple[Field, Any]] = []  # a new key's words in fields of numbers
    refused: list[tuple[Field, Any]] = []
    strangers: dict[float, str] = {}  # the categories whose names are not kept
    carried: Sequence[str] = ()


class Row(msgspec.Struct, gc=False):
    values: Any  # by column number; NaN where missing or unreadable
    time: float = math.nan
    keys: tuple[str | None, ...] = ()  # one for each keying; None where it has none
    lessons: Lessons | None = None  # None if it has just the schema's plain fields
    error: BadRow | None = None
    # What the stream adds
    doubt: int = 0
    now: float = -math.inf
    entries: tuple[Any, ...] = ()
    dropped: Sequence[int] = ()


def _blamed(name: str | None, error: ValueError) -> BadRow:
    return BadRow(f"{'t' if name is None else f'field {shown(str(name))}'}: {error}", name)


class RowReader:
    def __init__(
        self,
        schema: Schema,
        keyings: Sequence[Keying],
        needs_time: bool,
        witness_of: Callable[[Row], tuple[Witness | None, int]],
    ) -> None:
        """`witness_of` gives a row's key, if the stream knows it, and how many keys the stream has had."""
        self.schema, self.keyings, self.witness_of = schema, keyings, witness_of
        self.time = None if schema.settings.time is None else str(schema.settings.time)
        self.needs_time = needs_time or self.time is not None
        self._key_fields = [name for keying in keyings for name in keying.fields]
        self.has_context = bool(keyings) or self.needs_time
        self._no_keys, self._revision = (None,) * len(keyings), -1

    def _plan_shortcut(self) -> None:
        schema = self.schema
        schema.count_plain_rows()
        schema.plain, self.read_plain = plain_reader(schema)
        self._revision = schema.revision

    def read(self, x: Any, t: Any, timed: bool) -> Row:
        """A bad row has an `error`, and whatever could be read. Only if `timed` may it need a time."""
        if self._revision != self.schema.revision:
            self._plan_shortcut()
        if self.read_plain and (numbers := self.read_plain(x)):
            row = Row(numbers)
            if t is not None or self.has_context:
                self._read_context(row, x, t, timed)
            return row
        row = Row([math.nan] * self.schema.width, math.nan, self._no_keys, Lessons())
        try:
            x = flatten(x, self._opens)
        except BadRow as error:
            row.error = error
            return row
        if UNREADABLE in x and not is_missing(problem := x[UNREADABLE]):
            row.error = BadRow(str(problem))
            return row
        if t is not None or self.has_context:
            self._read_context(row, x, t, timed)
        self._read_fields(row, x)
        return row

    def _opens(self, name: str) -> bool | None:
        if name == self.time or name in self._key_fields:
            return None
        settings = self.schema.settings
        holds_key = any(key.startswith(f"{name}.") for key in self._key_fields)
        return settings.role_of(name) != "ignored" or settings.reaches_into(name) or holds_key

    def _read_context(self, row: Row, x: Mapping[Any, Any], t: Any, timed: bool) -> None:
        name = self.time if t is None else None
        try:
            row.time = to_seconds(t if name is None else value_of(x, name))
            if timed and row.time != row.time and (t is not None or self.needs_time):
                raise ValueError("the time is missing")
        except ValueError as error:
            row.error = _blamed(name, error)
        row.keys = ()  # a batch's many lists would set off Python's collector
        for keying in self.keyings:
            row.keys += (self._read_key(row, x, keying),)

    def _read_key(self, row: Row, x: Mapping[Any, Any], keying: Keying) -> str | None:
        parts = []
        for name in keying.fields:
            value = value_of(x, name)
            try:
                parts.append(to_key(value))
            except ValueError as error:
                if not (keying.optional and is_missing(value)):
                    row.error = row.error or _blamed(name, error)
                return None
        return parts[0] if len(parts) == 1 else keying.join(parts)

    def _read_fields(self, row: Row, x: Mapping[str, Any]) -> None:
        fields, values, lessons, error = self.schema.fields, row.values, row.lessons, None
        assert lessons is not None
        given = lessons.given
        for name, value in x.items():
            field = fields.get(name)
            if (
                field is not None and field.trial is None and field.dispute is None
            ):  # the usual cases, quickly
                role, kind = field.role, type(value)
                if role == "number" and (kind is float or kind is int) and -LARGEST <= value <= LARGEST:
                    values[field.column] = value
                    given.append(field)
                    continue
                if (
                    role == "category"
                    and kind is str
                    and value in field.codes
                    and not may_spell_a_number(value)
                ):
                    values[field.column] = field.codes[value]
                    given.append(field)
                    continue
                if field.column < 0 and role != "counter":
                    continue
            try:
                if value is None:
                    continue
                if field is None:
                    self._propose(name, value, lessons)
                else:
                    self._read_value(row, lessons, field, value)
            except ValueError as problem:
                error = error or _blamed(name, problem)
            if lessons.new_features > MOST_FEATURES:
                break
        row.error = error or (self._check_new(lessons) if lessons.new else None) or row.error

    def _read_value(self, row: Row, lessons: Lessons, field: Field, value: Any) -> None:
        if field.column < 0:
            if not is_missing(value):
                lessons.weighed.append((field, value))
            return
        if field.role == "gap":
            raise ValueError("that is the name of the gap, which is worked out from the times")
        twin, own = field.twin, field
        if twin and role_for(field, self.witness_of(row)[0]) != field.role:
            own = twin
        try:
            coordinates = own.encode(value, lessons.strangers)
        except ValueError:
            if not field.inferred or None in row.keys[:1]:
                raise
            witness, keys = self.witness_of(row)
            if not (witness is None and is_word(value) and opens_with_words(field, keys)):
                lessons.refused.append((field, value))
                raise
            Field("", "category").encode(value, lessons.strangers)
            lessons.openings.append((field, value))
            lessons.given.append(field)
            return
        if coordinates[0] == coordinates[0]:
            row.values[own.column : own.column + len(coordinates)] = coordinates
            lessons.given.append(field)
            if field.trial is not None or (own.role == "category" and self.counts_against(field, value)):
                lessons.weighed.append((field, value))

    def counts_against(self, field: Field, value: Any) -> bool:
        """Whether a value that is read as a category suggests that the field holds numbers."""
        if not (field.inferred and looks_numeric(value)):
            return False
        return not names_an_id(field.name) or self.schema.settings.is_feature(field.name)

    def passes_over(self, name: str) -> bool:
        """Whether no value of a field that is not listed can matter."""
        ignored = self.schema.settings.role_of(name) == "ignored"
        return ignored and not self.schema.has_room_for(Field(name, "ignored"))

    def _propose(self, name: str, value: Any, lessons: Lessons) -> None:
        """Check the first value of a field, and add the field to the row's lessons."""
        if name in (CARRIED, UNREADABLE):
            if name == CARRIED and infer_role("", value) == "list":
                lessons.carried = list(map(str, value))
            return
        settings = self.schema.settings
        given = "key" if name in self._key_fields else settings.role_of(name)
        role = given or infer_role(name, value, settings.is_feature(name))
        if role is None or is_missing(value):
            return
        if given is None and role in ("time", "list") and name in (settings.features or ()):
            raise ValueError(
                "a time is a feature only if it is cyclic" if role == "time" else "a list is no feature"
            )
        period = float(settings.cyclic[name]) if role == "cyclic" else 0.0
        field = Field(str(name), role, isinstance(name, Numbered), given is None, is_duration(value), period)
        if not self.schema.has_room_for(field):
            return
        if len(name.encode().decode()) > LONGEST_NAME:
            raise ValueError(f"its name is longer than the limit of {LONGEST_NAME} characters")
        if field.width:
            field.encode(value, lessons.strangers)
        may_be_none = settings.skip_counters or names_a_time(name)
        if field.inferred and role != "id" and (role != "number" or may_be_none):
            field.trial = []
        lessons.new.append((field, value))
        lessons.new_features += field.width > 0

    def _check_new(self, lessons: Lessons) -> BadRow | None:
        if lessons.new_features + len(lessons.given) > MOST_FEATURES:
            return BadRow(f"the row is past the limit of {MOST_FEATURES} features")
        named = [field.name for field, _ in lessons.new if field.width and not field.numbered]
        fields = self.schema.fields.values()
        if not named or lessons.given or not self.schema.width or not all(field.numbered for field in fields):
            return None
        return BadRow(
            f"field {shown(min(named))} is not one of the numbered columns that the model has learnt; "
            "to mix arrays with named rows, name the columns in Fields(features=...)",
            min(named),
        )
