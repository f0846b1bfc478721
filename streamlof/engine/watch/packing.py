"""A young key's watchers are mostly blank, and most keys stay young, so between rows they are one parcel."""

import numpy as np

from streamlof.engine.jit.compiler import allocator, entry, inlined
from streamlof.engine.jit.structs import Ints, address_of, new, recast, reshape
from streamlof.engine.parcels import add, new_parcel, take
from streamlof.engine.watch import tuning
from streamlof.engine.watch.state import (
    FIELD,
    HABIT,
    INCIDENT,
    SIDE,
    YOUNG_VIEWS,
    Bands,
    Cells,
    Fields,
    Habits,
    Incidents,
    Keys,
    Sides,
    Trends,
    Watch,
)

_YOUNG_ROWS = 2 * tuning.BLOCK  # until then no block has been learnt
_INCIDENT, _FIELD, _SIDE, _HABIT = (record.itemsize // 8 for record in (INCIDENT, FIELD, SIDE, HABIT))


@inlined
def is_young(watch: Watch) -> bool:
    return watch.key[0].rows < _YOUNG_ROWS and len(watch.trends) == 0


@allocator
def pack(watch: Watch) -> None:
    like = np.empty(0)
    incidents, fields = recast(watch.incidents, like), recast(watch.fields, like)
    sides, habits = recast(watch.sides, like), recast(watch.habits, like)
    parcel = new_parcel(np.empty(2 * (len(incidents) + len(fields) + len(sides) + len(habits)), np.int64))
    add(parcel, incidents, _INCIDENT)
    add(parcel, fields, _FIELD)
    add(parcel, sides, _SIDE)
    add(parcel, habits, _HABIT)
    watch.packed, empty = parcel.words[: parcel.at].copy(), new(Watch)
    watch.incidents, watch.fields, watch.sides = empty.incidents, empty.fields, empty.sides
    watch.habits, watch.trends, watch.bands, watch.cells = (
        empty.habits,
        empty.trends,
        empty.bands,
        empty.cells,
    )


@allocator
def unpack(watch: Watch) -> None:
    parcel, empty = new_parcel(watch.packed), new(Watch)
    watch.incidents = recast(take(parcel, _INCIDENT), empty.incidents)
    watch.fields = recast(take(parcel, _FIELD), empty.fields)
    watch.sides = reshape(take(parcel, _SIDE), empty.sides, (len(watch.fields), YOUNG_VIEWS, 2))
    watch.habits = reshape(take(parcel, _HABIT), empty.habits, (len(watch.fields), 2))
    watch.packed = empty.packed


@entry
def new_watch(key: Keys) -> tuple[Watch, int]:
    watch = new(Watch)
    watch.key = key
    return watch, address_of(watch)


@entry
def set_seat(watch: Watch, seat: int) -> None:
    watch.seat = seat


@entry
def bind(
    watch: Watch,
    incidents: Incidents,
    fields: Fields,
    sides: Sides,
    habits: Habits,
    trends: Trends,
    bands: Bands,
    cells: Cells,
) -> None:
    watch.layout, watch.numbers = -1, np.zeros(len(fields), np.int64)
    watch.incidents, watch.fields, watch.sides, watch.habits = incidents, fields, sides, habits
    watch.trends, watch.bands, watch.cells = trends, bands, cells


@entry
def bind_parcel(watch: Watch, packed: Ints, fields: int) -> None:
    """For a watch that has no arrays. A parcel is never written to, so keys may share one."""
    watch.layout, watch.numbers, watch.packed = -1, np.zeros(fields, np.int64), packed


@entry
def young_arrays(watch: Watch) -> tuple:
    """Kernels leave a watch unpacked if they find it so, and these arrays stay its own."""
    if len(watch.packed):
        unpack(watch)
    return watch.incidents, watch.fields, watch.sides, watch.habits


@entry
def pack_if_young(watch: Watch) -> Ints:
    """The parcel, or an empty array."""
    if not is_young(watch):
        return np.empty(0, np.int64)
    pack(watch)
    return watch.packed
