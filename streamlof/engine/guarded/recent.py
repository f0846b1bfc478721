"""StreamLOF's recent window: how far a row is from the last few dozen, however the stream has drifted.

Its weights change every few rows and only new rows are looked up in it, so it keeps no neighbour lists.
"""

import math

import numpy as np

from streamlof.engine.arrays import floats
from streamlof.engine.guarded import recipe
from streamlof.engine.guarded.scaling import clipped_mean, rescale_recent
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.lanes import LANES, at_most, first_lane, least, lesser, only, splat
from streamlof.engine.jit.structs import Floats
from streamlof.engine.model import Model
from streamlof.engine.neighbours.blocks import offset
from streamlof.engine.neighbours.metric import finish, to_points
from streamlof.engine.neighbours.ring import copy_row, value_at
from streamlof.engine.neighbours.window import admit

NO_SPIKE = -1e100  # the spike score until the window has filled, and then measured as many rows
assert recipe.RECENT_ROWS == 2 * LANES


@inlined
def _is_full(model: Model) -> bool:
    return model.recent.ring.count == recipe.RECENT_ROWS


@inlined
def _slot(model: Model, position: int) -> int:
    """Where a row of the full window has its point and its gap."""
    return (model.progress.recent_rows + position) % recipe.RECENT_ROWS


@kernel
def _place(model: Model, position: int) -> None:
    """Copy a row to the lanes, where it replaces the row that it pushed out."""
    ring, points = model.recent.ring, model.recent_points
    for at in range(ring.width):
        points[offset(ring.width, _slot(model, position), at)] = value_at(ring, position, at)


@allocator
def _lay_out(model: Model) -> None:
    model.recent_points = floats(recipe.RECENT_ROWS * len(model.row), 0.0)
    for position in range(recipe.RECENT_ROWS):
        _place(model, position)


@kernel
def _mean_gap(model: Model, row: Floats, own: int) -> float:
    """The mean distance from a row to its nearest few. `own` is 1 for a row of the window."""
    if len(model.recent_points) == 0:
        _lay_out(model)
    metric = model.recent.metric
    low, high = to_points(metric, row, model.recent_points, 0), to_points(metric, row, model.recent_points, 1)
    total = 0.0
    for _ in range(recipe.RECENT_K + own):
        nearest = least(lesser(low, high))
        total += finish(metric, nearest)
        taken = 1 << first_lane(at_most(low, splat(nearest)) | at_most(high, splat(nearest)) << LANES)
        low, high = (
            lesser(only(low, ~taken), splat(np.inf)),
            lesser(only(high, ~taken >> LANES), splat(np.inf)),
        )
    return min(total / recipe.RECENT_K, 1e150)


@kernel
def spike_score(model: Model) -> float:
    """The log of the row's gap over the usual gap. Leaves the gap in `model.gap`."""
    model.gap = _mean_gap(model, model.row, 0) if _is_full(model) else 0.0
    if not _is_full(model) or model.progress.recent_rows < 2 * recipe.RECENT_ROWS:
        return NO_SPIKE
    return math.log((model.gap + recipe.SLACK) / (model.progress.usual_gap + recipe.SLACK))


@allocator
def _start_gaps(model: Model) -> None:
    model.recent_gaps = floats(recipe.RECENT_ROWS, 0.0)


@allocator
def _refresh(model: Model) -> None:
    """New weights, and the usual gap. Gaps measured without a column would make every row a spike."""
    if rescale_recent(model):
        row = floats(len(model.row), 0.0)
        for position in range(recipe.RECENT_ROWS):
            copy_row(model.recent.ring, position, row)
            model.recent_gaps[_slot(model, position)] = _mean_gap(model, row, 1)
    model.progress.usual_gap = clipped_mean(model.recent_gaps, floats(recipe.RECENT_ROWS, 0.0))


@kernel
def learn_recent(model: Model, columns_changed: bool) -> None:
    progress = model.progress
    if progress.learnt <= recipe.RECENT_FROM:
        return
    if len(model.recent_gaps) == 0:
        _start_gaps(model)
    model.recent_gaps[progress.recent_rows % recipe.RECENT_ROWS] = model.gap
    admit(model.recent, model.row, model.timing.claimed)
    progress.recent_rows += 1
    if _is_full(model):
        if len(model.recent_points):
            _place(model, recipe.RECENT_ROWS - 1)
        if columns_changed or progress.recent_rows % recipe.RECENT_REFRESH == 0:
            _refresh(model)
