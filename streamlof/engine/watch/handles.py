"""Python's side of one key's watchers. Kernels check no bounds, so all that reaches them is checked here."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamlof.engine.watch import packing, state, tuning
from streamlof.engine.watch.drift import STILL
from streamlof.engine.watch.routine import CELLS

_FIRST_CELLS, _CELL_GROWTH = 16, 4


def _blank(dtype: np.dtype, **values: float) -> np.ndarray:
    record = np.zeros((), dtype)
    for name, value in values.items():
        record[name] = value
    return record


_BLANKS = {
    "key": _blank(state.KEY, time=math.nan, heard=-math.inf, excused=-math.inf, allowance=math.inf),
    "incidents": _blank(state.INCIDENT),
    "fields": _blank(state.FIELD, column=-1, last=math.nan, pardon_up=-math.inf, pardon_down=-math.inf),
    "sides": _blank(state.SIDE, current=-math.inf, pending=-math.inf, record=-math.inf, cap=math.inf),
    "habits": _blank(state.HABIT, rest=math.nan),
    "trends": _blank(state.TREND),
    "bands": _blank(state.BAND, day=math.nan, week=math.nan, excuse=math.nan),
    "cells": np.array(-math.inf),
}
# The counters that kernels index by.
_VIEWS = "novel_view", "lasting_view", "held", "blamed_view"
_SIDES = "novel_side", "lasting_side", "held_side", "blamed_side", "calm_side"


def _shapes(fields: int, mature: bool, cells: int) -> dict[str, tuple[int, ...]]:
    return {
        "key": (1,),
        "incidents": (state.OF_FIELD + fields,),
        "fields": (fields,),
        "sides": (fields, state.VIEWS if mature else state.YOUNG_VIEWS, 2),
        "habits": (fields, 2),
        "trends": (fields * mature, 2),
        "bands": (fields * mature, 2),
        "cells": (fields * mature, cells, 2),
    }


def _filled(name: str, shape: tuple[int, ...], start: bytes = b"") -> np.ndarray:
    """An array that begins with these bytes. NumPy copies records field by field, many times slower."""
    blank = _BLANKS[name]
    array = np.empty(shape, blank.dtype)
    if array.size:
        rest = blank.tobytes() * (array.size - len(start) // blank.itemsize)
        array.reshape(-1).view(np.uint8).data[:] = start + rest
    return array


_PACKED = tuple(_BLANKS)[1:]
_NO_MEMORY = tuple(_filled(name, _shapes(1, False, 0)[name]) for name in ("trends", "bands", "cells"))


@functools.lru_cache(256)
def _some_fields(name: str, kept: bytes) -> np.dtype:
    dtype = _BLANKS[name].dtype
    return np.dtype([(field, dtype[field]) for field in itertools.compress(dtype.names or (), kept)])


def _less_blanks(name: str, array: np.ndarray) -> np.ndarray:
    """Without the fields that are blank in every record, as most of a young key's are."""
    if not array.size:
        return np.zeros(0)
    words = array.view(np.int64).reshape(len(array), -1)
    kept = (words != _BLANKS[name].reshape(1).view(np.int64)).any(axis=0)
    kept[0] = True  # so that the records can still be counted
    return words.compress(kept, axis=1).reshape(-1).view(_some_fields(name, kept.tobytes()))


def _restored(name: str, shape: tuple[int, ...], stored: np.ndarray) -> np.ndarray:
    """By name, with the blank's value for what was not stored."""
    if not isinstance(stored, np.ndarray) or stored.size != math.prod(shape):
        raise ValueError(f"impossible {name} of a watcher")
    if stored.dtype == _BLANKS[name].dtype:
        return _filled(name, shape, stored.tobytes())
    array = _filled(name, shape)
    for field in set(stored.dtype.names or ()) & set(array.dtype.names or ()):
        array[field] = stored[field].reshape(shape)
    return array


@functools.lru_cache(16)
def _blank_parcel(columns: tuple[int, ...]) -> np.ndarray:
    handle, _ = packing.new_watch.call(_filled("key", (1,)))
    arrays = {name: _filled(name, shape) for name, shape in _shapes(1 + len(columns), False, 0).items()}
    arrays["fields"]["column"][1:] = columns
    packing.bind.call(handle, *(arrays[name] for name in _PACKED))
    return packing.pack_if_young.call(handle)


class CompiledWatch:
    """The arrays of `state.Watch`, under the same names. Reading any but `key` unpacks them until `rest`."""

    __slots__ = ("_handle", "_is_held", "address", "seat", *_BLANKS)
    key: np.ndarray
    incidents: np.ndarray
    fields: np.ndarray
    sides: np.ndarray
    habits: np.ndarray
    trends: np.ndarray
    bands: np.ndarray
    cells: np.ndarray

    def __init__(self, section: Mapping[str, Any] | None = None) -> None:
        self.seat, self._is_held = 0, bool(section)  # seat 0 is none
        self.key = _restored("key", (1,), section["key"]) if section else _filled("key", (1,))
        self._handle, self.address = packing.new_watch.call(self.key)
        if not section:
            self.start_with(())
            return
        fields = len(section["fields"])
        shapes = _shapes(fields, len(section["trends"]) > 0, len(section["cells"]) // (2 * fields))
        for name in _PACKED:
            setattr(self, name, _restored(name, shapes[name], section[name]))
        self._check()
        self._bind()

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in _PACKED:
            raise AttributeError(name)
        for each, array in zip(_PACKED, packing.young_arrays.call(self._handle) + _NO_MEMORY, strict=True):
            setattr(self, each, array)
        self._is_held = True
        return getattr(self, name)

    def start_with(self, columns: tuple[int, ...]) -> None:
        """Give a watch that has seen nothing the fields with these column ids."""
        self.rest()
        packing.bind_parcel.call(self._handle, _blank_parcel(columns), 1 + len(columns))

    def rest(self) -> None:
        """Let a young key's arrays go. Any that the caller still holds are then mere copies."""
        if self._is_held and len(packing.pack_if_young.call(self._handle)):
            self._is_held = False
            for name in _PACKED:
                delattr(self, name)

    def _check(self) -> None:
        def within(values: np.ndarray, stop: int) -> bool:
            return bool(((values >= 0) & (values < stop)).all())

        first, last, *blamed = self.key[["first_cell", "last_cell", "blamed", "also_blamed"]].item()
        cells = self.cells.shape[1]
        holds = (
            all(within(self.fields[name], self.sides.shape[1]) for name in _VIEWS)
            and all(within(self.fields[name], 2) for name in _SIDES)
            and all(within(self.trends[name], 2) for name in ("side", "drifted"))
            and within(np.array(blamed), len(self.fields))
            and within(self.incidents["cause"], state.MISSING + 1)
            and not self.incidents["news"].any()
            and (
                not cells or (0 <= last - first < (2**40 if cells == CELLS else cells) <= 2**40 > abs(first))
            )
            and cells <= CELLS
        )
        if not holds:
            raise ValueError("impossible counters of a watcher")

    def section(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).reshape(-1) for name in _BLANKS}
        return (
            arrays if len(self.trends) else {name: _less_blanks(name, flat) for name, flat in arrays.items()}
        )

    def take_seat(self, seat: int) -> None:
        self.seat = seat
        packing.set_seat.call(self._handle, seat)

    def _bind(self) -> None:
        packing.bind.call(self._handle, *(getattr(self, name) for name in _PACKED))

    def _resize(self, fields: int, mature: bool, cells: int) -> None:
        for name, shape in _shapes(fields, mature, cells).items():
            old = getattr(self, name)
            if old.shape == shape:
                continue
            if old.shape[1:] == shape[1:]:
                setattr(self, name, _filled(name, shape, old.tobytes()))
            else:
                setattr(self, name, _filled(name, shape))
                getattr(self, name)[: len(old), : old.shape[1]] = old
        self._bind()

    def change_fields(self, lost: Sequence[int], columns: Sequence[int]) -> None:
        """Lose the fields at some places, and add those with these column ids."""
        if lost:
            self.incidents = np.delete(self.incidents, [state.OF_FIELD + at for at in lost])
            for name in "fields", "sides", "habits", "trends", "bands", "cells":
                if len(array := getattr(self, name)):
                    setattr(self, name, np.delete(array, lost, axis=0))
            for name in "blamed", "also_blamed":
                at = self.key[name].item()
                self.key[name] = state.SCORE if at in lost else at - sum(gone < at for gone in lost)
        held = len(self.fields)
        self._resize(held + len(columns), len(self.trends) > 0, self.cells.shape[1])
        self.fields["column"][held:] = columns

    def add_memory(self, local_time: float) -> None:
        """Room for trends, and for more of the routine."""
        cells = self.cells.shape[1]
        if not math.isnan(local_time):
            if not cells:
                self.key["first_cell"] = self.key["last_cell"] = local_time // tuning.CELL
            cells = min(max(_CELL_GROWTH * cells, _FIRST_CELLS), CELLS)
        self._resize(len(self.fields), True, cells)

    def forget_routines(self) -> None:
        self.cells[:], self.key["quarter"] = -math.inf, 0

    def incidents_of(self, places: Sequence[int]) -> list[int]:
        """The slots of the open incidents in which any of these fields has a part."""
        is_drifting = len(self.trends) > 0 and (self.trends["drifting"][places] != STILL).any()
        shared = {state.SUDDEN: self.fields["blame"][places].any(), state.SLOW: is_drifting}
        slots = [slot for slot, has_part in shared.items() if has_part] + [
            state.OF_FIELD + at for at in places
        ]
        return [slot for slot in slots if self.incidents["open"][slot]]

    def abandon(self, slot: int) -> None:
        """Close an incident whose key or field has gone."""
        self.incidents["open"][slot] = 0
        if slot == state.SUDDEN:
            self.fields["held"] = state.VALUE
        elif slot == state.SLOW:
            self.trends["drifting"] = STILL
