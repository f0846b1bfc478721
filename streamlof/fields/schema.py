"""A stream's fields, and which of them have columns. A field that is hardly seen gives its column back."""

import difflib
import itertools
import math
from collections.abc import Iterator, Sequence

import msgspec

from streamlof.fields.field import Field
from streamlof.fields.layout import Layout
from streamlof.fields.settings import Fields

MOST_FEATURES = 1000
GAP = "seconds_since_last"

_MOST_LISTED = (
    2 * MOST_FEATURES
)  # past this, fields that are left out go unrecorded, and waiting ones drop off
_CROWD = 16  # with this many stray fields about, a new one waits for its column,
_FLOOD = 100  # as do this many in one row,
_SIGHTINGS = 3  # until it has come this often
_ROWS_A_VALUE = (
    100  # and at this rate. A field keeps its column through this many rows for each of its values,
)
_USUAL_GAPS = 20  # and through this many of its usual gaps,
_ESTABLISHED = 30  # and with this many values, for as long as no other field needs the place
UNSEEN_ROWS = 100  # after these, a named feature that has not come is warned of


class Sightings(msgspec.Struct, array_like=True):
    """What is kept of a feature that has no column."""

    count: int
    first: int
    last: int
    numbered: bool


class SchemaState(msgspec.Struct):
    fields: dict[str, Field] = {}  # those with columns, and those that are left out
    waiting: dict[str, Sightings] = {}  # least recently seen first
    rows: int = 0
    next_id: int = 0
    array_width: int = 0  # of the arrays learnt, some of whose columns may have had no value yet

    def is_possible(self, gap: bool) -> bool:
        """Whether reading rows could have led to this, as a stored schema must show."""
        every = [f for field in self.fields.values() for f in (field, field.twin) if f]
        ids = [field.id + i for field in every for i in range(field.width)]
        return (
            all(name == field.name and field.is_possible() for name, field in self.fields.items())
            and all(0 <= field.count <= self.rows < 2**60 for field in every)
            and len(set(ids)) == len(ids) <= 4 * MOST_FEATURES
            and max(ids, default=-1) < self.next_id < 2**60
            and [field.name for field in every if field.role == "gap"] == [GAP] * gap
            and all(
                not seen.numbered or name.removeprefix("-").isdecimal() for name, seen in self.waiting.items()
            )
        )


class Schema:
    """A column is added at once, at the end. One is taken away only by `tidy`, between rows."""

    def __init__(self, settings: Fields, state: SchemaState | None = None) -> None:
        self.settings, self._named = settings, frozenset(settings.wanted())
        stored = state or SchemaState()
        self.fields, self.waiting, self.array_width = stored.fields, stored.waiting, stored.array_width
        self.rows = self._counted = stored.rows
        self.plain: Sequence[Field] = ()  # the fields in every row since `_counted`
        self.revision = 0  # changes whenever rows must be read in another way
        self.due = math.inf  # the row after which `tidy` may have something to do
        self._layout: Layout | None = None
        self._next_id, self._pressed = stored.next_id, False
        self._columned = [f for field in self.fields.values() for f in (field, field.twin) if f and f.width]
        for field in self.fields.values():
            field.inferred = field.role not in ("key", "gap") and settings.role_of(field.name) is None
        self._columned.sort(key=lambda field: field.id)
        self._number_columns()
        if settings.gap and state is None:
            self.add(Field(GAP, "gap"))
        self._plan_tidying()

    def state(self) -> SchemaState:
        self.count_plain_rows()
        return SchemaState(self.fields, self.waiting, self.rows, self._next_id, self.array_width)

    def names(self) -> list[str]:
        return [*self.fields, *self.waiting]

    def roles(self) -> dict[str | int, str]:
        fields = (field for field in self.fields.values() if field.role != "gap")
        held = {field.label: "id" if field.all_different else field.role for field in fields}
        return held | {int(name) if seen.numbered else name: "rare" for name, seen in self.waiting.items()}

    def unseen(self, rows_before: int) -> Iterator[str]:
        """A warning for each named feature that has not come, once: when the rows since have been enough."""
        if not rows_before < UNSEEN_ROWS <= self.rows:
            return
        names = self.names()
        for name in self.settings.wanted():
            if not any(known == name or known.startswith(f"{name}.") for known in names):
                close = difflib.get_close_matches(name, [n for n in names if n not in self._named], 1)
                hint = f"; did you mean {close[0]!r}?" if close else ""
                yield f"the feature {name!r} has had no value in the first {UNSEEN_ROWS} rows{hint}"

    # Counting

    def count_plain_rows(self) -> None:
        """A row with just the `plain` fields only adds to `rows`, which is quicker."""
        if uncounted := self.rows - self._counted:
            for field in self.plain:
                field.count, field.last = field.count + uncounted, self.rows
            self._counted = self.rows

    def count_rows(self, rows: int) -> None:
        """The caller counts their fields."""
        if self.rows != self._counted:
            self.count_plain_rows()
        self.rows = self._counted = self.rows + rows

    # Columns

    @property
    def layout(self) -> Layout:
        if self._layout is None:
            self._layout = Layout(self._columned)
        return self._layout

    @property
    def feature_count(self) -> int:
        return len(self._columned)

    def revised(self) -> None:
        self.count_plain_rows()
        self.revision += 1
        self.plain = ()

    def _number_columns(self) -> None:
        self.width = 0
        for field in self._columned:
            field.column, self.width = self.width, self.width + field.width
        self._layout = None
        self.revised()

    def give_columns(self, field: Field) -> None:
        field.id, field.column = self._next_id, self.width
        self._next_id, self.width = self._next_id + field.width, self.width + field.width
        self._columned.append(field)
        self._layout = None
        self.revised()

    def has_room_for(self, field: Field) -> bool:
        return bool(field.width) or len(self.fields) - len(self._columned) < _MOST_LISTED

    def add(self, field: Field) -> None:
        """List a field, in place of any of its name. That one's columns go at the next `tidy`."""
        self.revised()
        if field.name in self.fields:
            self.due = 0
        self.fields[field.name] = field
        if field.width:
            self.give_columns(field)
            self.due = min(self.due, self._expiry(field))

    def admit(self, newcomers: list[Field]) -> Iterator[Field]:
        """List the fields that the latest row is the first to bring. Give those that are features now."""
        features = [field for field in newcomers if field.width]
        strays = sum(field.count < _ESTABLISHED and field.last < self.rows for field in self._columned)
        needed = _SIGHTINGS if strays < _CROWD else _ESTABLISHED
        strays += len(self.waiting)
        crowded = any(f.role != "gap" for f in self._columned) and (
            strays >= _CROWD or len(features) > _FLOOD
        )
        for field in newcomers:
            seen = self.waiting.pop(field.name, None) or Sightings(0, self.rows, 0, field.numbered)
            field.count, field.first, field.last = seen.count + 1, seen.first, self.rows
            if not field.width:
                if self.has_room_for(field):
                    self.add(field)
                continue
            regular = field.count >= needed and field.count * _ROWS_A_VALUE >= self.rows - field.first
            if not crowded or regular or field.count >= _ESTABLISHED or field.name in self._named:
                if len(self._columned) < MOST_FEATURES:
                    self.add(field)
                    yield field
                    continue
                self._pressed, self.due = True, 0
            self._wait(field)

    def _wait(self, field: Field) -> None:
        self.waiting[field.name] = Sightings(field.count, field.first, field.last, field.numbered)
        if len(self.waiting) > _MOST_LISTED:
            del self.waiting[next(iter(self.waiting))]

    def _expiry(self, field: Field) -> float:
        """The row after which a field loses its column, unless it comes again."""
        if field.role == "gap" or field.name in self._named:
            return math.inf
        usual = _USUAL_GAPS * (field.last - field.first) // max(field.count - 1, 1)
        if self._pressed:
            return field.last + usual + 1
        return (
            math.inf if field.count >= _ESTABLISHED else field.last + max(usual, _ROWS_A_VALUE * field.count)
        )

    def _plan_tidying(self) -> None:
        self._pressed = False
        self.due = min(
            (self._expiry(field) for field in self.fields.values() if field.width), default=math.inf
        )

    def tidy(self) -> None:
        """Take back the columns of fields that have been replaced, or have not come for long."""
        self.count_plain_rows()
        for field in [f for f in self.fields.values() if f.width and self._expiry(f) <= self.rows]:
            self._wait(self.fields.pop(field.name))
        held = {f.id for field in self.fields.values() for f in (field, field.twin) if f}
        if any(field.id not in held for field in self._columned):
            self._columned = [field for field in self._columned if field.id in held]
            self._number_columns()
        self._plan_tidying()

    def resettle(self, settings: Fields) -> None:
        """Take settings that leave more fields out."""
        self.settings, self._named = settings, frozenset(settings.wanted())
        listed = ((name, f.role, f.numbered) for name, f in self.fields.items())
        waiting = ((name, None, seen.numbered) for name, seen in self.waiting.items())
        for name, role, numbered in list(itertools.chain(listed, waiting)):
            given = settings.role_of(name)
            if given in ("ignored", "time") and role not in (given, "key", "gap"):
                self.waiting.pop(name, None)
                self.add(Field(name, given, numbered))
        self.tidy()
