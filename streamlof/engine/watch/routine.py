"""Daily and weekly routines: the range of each field in every half hour of the last three weeks."""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.watch import tuning
from streamlof.engine.watch.state import DAY, DOWN, UP, Field, Key, Watch

CELLS = 1024  # a ring, which is only as long as the time seen until it has gone round once
NO_CELL = -1
_A_DAY = 48
_BELIEVED_JUMP = 2 * _A_DAY


@inlined
def _cell_at(local: float) -> int:
    return math.floor(local / tuning.CELL)


@inlined
def _is_kept(key: Key, cell: int) -> bool:
    return max(key.first_cell, key.last_cell - CELLS + 1) <= cell <= key.last_cell


@inlined
def _is_stray(key: Key, cell: int) -> bool:
    return not (_is_kept(key, cell) or 0 < cell - key.last_cell <= _BELIEVED_JUMP)


@inlined
def needs_cells(watch: Watch, local: float) -> bool:
    key, held = watch.key[0], watch.cells.shape[1]
    if held == CELLS or math.isnan(local):
        return False
    cell = _cell_at(local)
    is_believed = not _is_stray(key, cell) or key.strays >= tuning.STRAYS
    return held == 0 or (is_believed and held <= cell - key.first_cell and cell - key.last_cell < CELLS)


@kernel
def _clear(watch: Watch, first: int, last: int) -> None:
    for at in range(len(watch.cells)):
        for index in range(first, last + 1):
            watch.cells[at, index % CELLS, UP] = watch.cells[at, index % CELLS, DOWN] = -math.inf


@kernel
def forget_routine(watch: Watch, at: int) -> None:
    if len(watch.cells):
        for index in range(watch.cells.shape[1]):
            watch.cells[at, index, UP] = watch.cells[at, index, DOWN] = -math.inf
        watch.key[0].quarter = 0


@kernel
def _extremes(
    watch: Watch, at: int, way: int, quarter: int, stride: int, times: int
) -> tuple[float, float, int]:
    """The two farthest that a side went at this time, give or take a quarter hour or more, on earlier days.

    Then the count of those days. With fewer than two, both are NaN: a routine is what has happened twice.
    """
    key = watch.key[0]
    first = second = -math.inf
    seen = 0
    for back in range(stride, stride * times + 1, stride):
        extreme = -math.inf
        for cell in range((quarter - 1) // 2 - back, (quarter + 1) // 2 - back + 1):
            if _is_kept(key, cell):
                extreme = max(extreme, watch.cells[at, (cell - key.first_cell) % CELLS, way])
        seen += extreme > -math.inf
        first, second = max(first, extreme), max(second, min(first, extreme))
    return (first, second, seen) if seen >= 2 else (math.nan, math.nan, seen)


@kernel
def _weigh_routines(watch: Watch, at: int) -> None:
    """Once a quarter hour, so that the sampling rate plays no part."""
    field, up, down = watch.fields[at], watch.bands[at, UP], watch.bands[at, DOWN]
    if math.isnan(up.day) or field.absent or field.held:
        return
    field.quarters += 1
    rate = 1 / min(field.quarters, tuning.QUARTERS)
    field.mean += rate * (field.last - field.mean)
    most = tuning.BULK * field.off_mean if field.quarters > 2 * _A_DAY and field.off_mean else math.inf
    off_day = min(abs(field.last - (up.day - down.day) / 2), most)
    off_week = off_day if math.isnan(up.week) else min(abs(field.last - (up.week - down.week) / 2), most)
    field.off_mean += rate * (min(abs(field.last - field.mean), most) - field.off_mean)
    field.off_day += rate * (off_day - field.off_day)
    field.off_week += rate * (off_week - field.off_week)


@inlined
def doubt_of(field: Field, view: int) -> float:
    """1 for a routine that foretells the field far better than its mean does, and more for one of chance."""
    off = field.off_day if view == DAY else field.off_week
    share = off / field.off_mean if field.off_mean > 0 else 1.0
    return 1 + tuning.DOUBT * max(share - tuning.DOUBT_FROM, 0.0)


@kernel
def _set_bands(watch: Watch, quarter: int) -> None:
    for at in range(len(watch.bands)):
        _weigh_routines(watch, at)
        for way in range(2):
            band = watch.bands[at, way]
            _, daily, days = _extremes(watch, at, way, quarter, _A_DAY, tuning.DAYS)
            band.week, weekly, _ = _extremes(watch, at, way, quarter, 7 * _A_DAY, tuning.WEEKS)
            band.day = math.nan if days < 3 else band.week if band.week > daily else daily
            band.excuse = weekly if weekly > daily or math.isnan(daily) else daily


@kernel
def enter_cell(watch: Watch, local: float) -> int:
    """Make the bands those of this local time, and return its place in the ring."""
    key = watch.key[0]
    if math.isnan(local) or watch.cells.shape[1] == 0:
        return NO_CELL
    cell = _cell_at(local)
    if _is_stray(key, cell):
        key.strays += 1
        if key.strays <= tuning.STRAYS:
            return NO_CELL
        if not 0 < cell - key.last_cell < CELLS:
            key.first_cell = key.last_cell = cell
            _clear(watch, 0, watch.cells.shape[1] - 1)
    key.strays = 0
    if cell > key.last_cell:
        _clear(watch, key.last_cell + 1 - key.first_cell, cell - key.first_cell)
        key.last_cell = cell
    quarter = _cell_at(2 * local)
    if quarter != key.quarter:
        key.quarter = quarter
        _set_bands(watch, quarter)
    return (cell - key.first_cell) % CELLS


@inlined
def remember(watch: Watch, at: int, cell: int, value: float) -> None:
    watch.cells[at, cell, UP] = max(watch.cells[at, cell, UP], value)
    watch.cells[at, cell, DOWN] = max(watch.cells[at, cell, DOWN], -value)
