"""The derive stage: a model's own time, and the features that come from its earlier rows."""

import math

import numpy as np

from streamlof.engine.clock import DOUBTED, DOUBTED_AGAIN, LATE_ROWS
from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.job import Job
from streamlof.engine.model import GAP, LEVEL, TOTAL, Model
from streamlof.engine.neighbours.ring import set_value, time_at
from streamlof.engine.totals import rate_of


@inlined
def _is_carried(job: Job, row: int, number: int) -> bool:
    return len(job.carried) > 0 and job.carried[row, number]


@kernel
def derive(model: Model, job: Job, row: int) -> None:
    """Fill in a row's gap, and put each total's rate in the place of its reading. Nothing is learnt."""
    timing, values, time = model.timing, job.values[row], job.times[row]
    for column in job.columns:
        job.rates[row, column.number] = False
        if column.source == GAP:
            gap = time - (timing.claimed if timing.claimed <= time else timing.clock)
            values[column.number] = math.log1p(max(gap, 0.0)) if math.isfinite(gap) else np.nan
    for column in model.columns:
        column.read = np.nan if _is_carried(job, row, column.number) else values[column.number]
        if column.rate != LEVEL:
            values[column.number] = rate_of(column, column.rate, time)
            job.rates[row, column.number] = True
        elif column.source == TOTAL:
            values[column.number] = np.nan  # it takes two readings to tell the kind of rate


@kernel
def mark_fresh(model: Model, job: Job, row: int) -> None:
    """Tell the views which columns have a new number."""
    for column in model.columns:
        is_new = not (np.isnan(job.values[row, column.number]) or _is_carried(job, row, column.number))
        column.fresh = is_new and not column.categorical


@kernel
def hide_first_readings(job: Job, row: int) -> None:
    """A total that is new to the model has no rate yet, and no later stage may take its reading for one."""
    for column in job.columns:
        if column.source == TOTAL and not job.rates[row, column.number]:
            job.values[row, column.number] = np.nan


@kernel
def _set_back(model: Model, time: float) -> None:
    """Rows from later than this count as having just arrived."""
    timing, ring = model.timing, model.window.ring
    if time < timing.clock:
        timing.left = timing.clock
    timing.clock = timing.claimed = time
    for position in range(ring.count - 1, -1, -1):
        if time_at(ring, position) <= time:
            break
        set_value(ring, position, ring.width, time)


@kernel
def _return_to(model: Model, time: float) -> None:
    """The clock is back where it was before a wrong time, so no time has passed for the rows."""
    ring = model.window.ring
    model.timing.left = -np.inf
    for position in range(ring.count):
        set_value(ring, position, ring.width, time)


@kernel
def keep_time(model: Model, time: float, now: float, doubt: int) -> None:
    """Take the time of a row, with the stream's clock and what that made of it."""
    if np.isnan(time):
        return
    timing, duration = model.timing, model.settings.duration
    believed = now if doubt >= DOUBTED else max(now, time)
    if timing.claimed > believed and doubt != DOUBTED_AGAIN:
        _set_back(model, min(timing.clock, believed))
    timing.late = timing.late + 1 if time < timing.clock else 0
    if timing.late >= LATE_ROWS:
        _set_back(model, time)
    if timing.clock + duration < timing.left <= time + duration:
        _return_to(model, min(timing.left, time))
    timing.claimed = max(timing.claimed, time)
    timing.clock = min(timing.claimed, believed)
