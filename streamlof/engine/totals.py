"""Running totals: telling that a column only climbs, and giving its rate in its place."""

import math

import numpy as np

from streamlof.engine.guarded import recipe
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.model import LEVEL, MAYBE_TOTAL, PER_ROW, PER_SECOND, TOTAL, VIEW, Column, Model
from streamlof.engine.neighbours.metric import NO_CAP
from streamlof.engine.neighbours.ring import set_value, time_at, value_at
from streamlof.engine.neighbours.window import drop_graph

_MOST_CLIMB = 4 * recipe.CLIMB  # so a few falls close together end a total, however long it has been one
_LEAST_CLIMB = np.iinfo(
    np.int16
).min  # a slow wave loses far more than it gains, and passes for one only once


@inlined
def _rate(before: float, reading: float, span: float) -> float:
    """NaN at a restart, whose rise is unknown. A slighter fall is a rate like any other, and an odd one."""
    if np.isnan(reading) or not 0 < span < np.inf or 0 <= reading < before / 2:
        return np.nan
    return max(min((reading - before) / span, NO_CAP / 2), -NO_CAP / 2)


@kernel
def rate_of(column: Column, kind: int, time: float) -> float:
    """The rate, of this kind, from the column's last reading to its fresh one."""
    span = time - column.read_at if kind == PER_SECOND else float(column.since_read)
    return _rate(column.reading, column.read, span)


@kernel
def _climbs_with_time(model: Model, at: int) -> bool:
    """A meter does. A row number or a customer's spending climbs with the rows, whenever they come."""
    ring = model.window.ring
    by_row = by_time = last_rise = last_span = 0.0
    for position in range(1, ring.count):
        rise = value_at(ring, position, at) - value_at(ring, position - 1, at)
        span = time_at(ring, position) - time_at(ring, position - 1)
        if not 0 < span < np.inf:
            return False
        if rise > 0 and last_rise > 0:
            by_row += abs(math.log(rise / last_rise))
            by_time += abs(math.log(rise / last_rise * last_span / span))
        last_rise, last_span = rise, span
    return by_time <= 2 * by_row + recipe.SAME  # in doubt, time: an outage is then no spike


@allocator
def _recast(model: Model, index: int, kind: int, value: float) -> None:
    """Make the column one of rates, or of levels again, and the row in hand its first of those.

    A window that still holds every reading turns them into rates. Otherwise the column starts afresh.
    """
    column, ring, shingle = model.columns[index], model.window.ring, model.settings.shingle
    is_whole = column.rate == LEVEL and column.age - column.missing == ring.count == model.progress.learnt
    is_whole &= column.source == MAYBE_TOTAL
    for at in range(index * shingle, (index + 1) * shingle):
        for position in range(ring.count - 1, -1, -1):
            rate = np.nan
            if is_whole and position:
                span = time_at(ring, position) - time_at(ring, position - 1) if kind == PER_SECOND else 1.0
                rate = _rate(value_at(ring, position - 1, at), value_at(ring, position, at), span)
            set_value(ring, position, at, value if np.isnan(rate) else rate)
        model.row[at] = model.last[at] = value
    column.rate, column.real, column.stand_in, column.fresh = kind, column.real * is_whole, value, 0
    if len(model.views):
        model.views[index] = np.zeros(1, VIEW)[0]
    if is_whole:  # every score so far was that of a ramp
        model.history.count, model.progress.carry, model.scored, model.suspect = 0, 0.0, False, False
    model.window.typical_known = False
    drop_graph(model.window)


@kernel
def _due_kind(model: Model, index: int, time: float) -> int:
    """What the column should hold, given its fresh reading."""
    column = model.columns[index]
    if column.rate != LEVEL:
        return column.rate if column.source == TOTAL or column.climb >= 0 else LEVEL
    if column.source == TOTAL:
        return PER_SECOND if math.isfinite(time - column.read_at) else PER_ROW
    # Until a key is ready its rows go to the shared model too, which must not get levels and rates mixed.
    if column.climb < recipe.CLIMB or model.window.ring.count + 1 < model.settings.ready_rows:
        return LEVEL
    return PER_SECOND if _climbs_with_time(model, index * model.settings.shingle) else PER_ROW


@kernel
def follow_totals(model: Model, time: float, infers: bool) -> bool:
    """Take the row's readings, and weigh whether each only climbs. Return whether a column was recast."""
    recast = False
    for index in range(len(model.columns)):
        column = model.columns[index]
        if column.source != TOTAL and column.source != MAYBE_TOTAL:
            continue
        if np.isnan(column.read) or (column.rate == PER_SECOND and time == column.read_at):
            column.since_read += column.since_read > 0
            continue
        if column.since_read and (infers or column.source == TOTAL):
            if column.read != column.reading:
                change = 1 if column.read > column.reading >= 0 else -recipe.CLIMB
                column.climb = max(min(column.climb + change, _MOST_CLIMB), _LEAST_CLIMB)
            kind = _due_kind(model, index, time)
            value = column.read if kind == LEVEL else rate_of(column, kind, time)
            if kind != column.rate and not np.isnan(value):
                _recast(model, index, kind, value)
                recast = True
        column.reading, column.read_at, column.since_read = column.read, time, 1
    return recast


@kernel
def pass_over(model: Model) -> None:
    """A bad row has gone by, during which the totals climbed unseen."""
    for column in model.columns:
        column.since_read += column.rate == PER_ROW
