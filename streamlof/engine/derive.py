"""The derive stage: a model's own time, and the features that come from its earlier rows."""

import math

import numpy as np

from streamlof.engine.clock import DOUBTED, DOUBTED_AGAIN, LATE_ROWS
from streamlof.engine.jit.compiler import kernel
from streamlof.engine.jit.structs import Floats
from streamlof.engine.model import GAP, Columns, Model
from streamlof.engine.neighbours.ring import set_value, time_at


@kernel
def derive(model: Model, offered: Columns, values: Floats, time: float) -> None:
    """Fill in a row's derived values. The model does not change."""
    timing = model.timing
    for column in offered:
        if column.source == GAP:
            gap = time - (timing.claimed if timing.claimed <= time else timing.clock)
            values[column.number] = math.log1p(max(gap, 0.0)) if math.isfinite(gap) else np.nan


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
