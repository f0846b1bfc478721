"""The weights that put StreamLOF's columns in deviations, whatever their units."""

import math

import numpy as np

from streamlof.engine.arrays import floats, order_statistic, quantile, tally
from streamlof.engine.guarded import recipe
from streamlof.engine.jit.compiler import allocator, kernel
from streamlof.engine.jit.structs import Floats
from streamlof.engine.model import GAP, Model
from streamlof.engine.neighbours.metric import NEAREST, NO_CAP
from streamlof.engine.neighbours.ring import Ring, column_values, read_column, set_value, value_at
from streamlof.engine.neighbours.window import drop_graph, reweigh
from streamlof.engine.scores.exact import holds_ids

_RESCALE = recipe.RESCALE * (1 + 1e-9)  # on a grid a ratio can be exactly RESCALE, give or take rounding


@kernel
def clip_limit(values: Floats, scratch: Floats) -> float:
    """Where to cut values, none negative, so that a few wild ones cannot rule their average."""
    positive = 0
    for value in values:
        scratch[positive] = value
        positive += value > 0
    return recipe.CLIP * order_statistic(scratch[:positive], 0.9) if positive else 0.0


@kernel
def clipped_mean(values: Floats, scratch: Floats) -> float:
    limit, total = clip_limit(values, scratch), 0.0
    for value in values:
        total += min(value, limit)
    return total / len(values)


@kernel
def deviation(ring: Ring, at: int, gaps: Floats, scratch: Floats) -> tuple[float, float]:
    """A column's clipped root-mean-square gap from its median, and the size of its float noise.

    It looks at as many of the newest rows as `gaps` has room for.
    """
    read_column(ring, at, gaps)
    centre = quantile(gaps, 0.5)
    noise = recipe.NOISE * abs(centre)
    for i in range(len(gaps)):
        gap = abs(gaps[i] - centre)
        gaps[i] = gap if gap > noise else 0.0
    limit, total = clip_limit(gaps, scratch), 0.0
    for gap in gaps:
        total += min(gap, limit) ** 2
    return math.sqrt(total / len(gaps)), noise


@kernel
def note_vanishing(model: Model) -> bool:
    """Mark the columns whose run of missing values is too long to be chance. Return whether any changed."""
    changed = False
    for column in model.columns:
        vanished = False
        if column.absent > 1:
            rate = (column.missing - column.absent + 1) / (column.age - column.absent + 2)
            vanished = rate**column.absent < recipe.VANISHED
        changed |= vanished != (column.vanished > 0)
        column.vanished, column.returned = vanished, 0 if vanished else column.returned + 1
    return changed


@kernel
def _backfill(model: Model, column: int) -> None:
    """Deal a new column's real values out to the rows from before it, in place of their one stand-in.

    Rows that share a stand-in are a dense sheet, beside which every real row looks like an outlier.
    """
    window, shingle, real = model.window, model.settings.shingle, model.columns[column].real
    older = window.ring.count - real if real > 0 else 0
    for position in range(older):
        for at in range(column * shingle, (column + 1) * shingle):
            value = value_at(window.ring, older + position % real, at)
            if value != value_at(window.ring, position, at):
                set_value(window.ring, position, at, value)
                window.typical_known = False
                drop_graph(window)


@allocator
def _category_distance(model: Model, at: int) -> float:
    """Where hardly a row's category is rare, a new one must stand out from the noise of the numbers."""
    held = model.window.ring.count
    rare = tally(column_values(model.window.ring, at, held), int(math.sqrt(min(held, recipe.MATURE))))[1]
    if rare > recipe.RARE * held:
        return recipe.CATEGORY
    categories = 0
    for column in model.columns:
        categories += column.categorical
    return recipe.CATEGORY * math.sqrt(max((len(model.columns) - categories) / categories, 1.0))


@allocator
def _weight_and_cap(model: Model, at: int, gaps: Floats, scratch: Floats) -> tuple[float, float]:
    """A column that is new, or was gone for long, counts as far as the window holds real values of it."""
    column, held = model.columns[at // model.settings.shingle], model.window.ring.count
    real = min(column.real, held)
    if column.vanished or real < min(held // 2, recipe.READY):
        return 0.0, NO_CAP
    presence = (real / held) ** recipe.LATE_POWER * (recipe.GAP_EMPHASIS if column.source == GAP else 1.0)
    if column.categorical:
        weight = _category_distance(model, at) * presence
        return (0.0, NO_CAP) if holds_ids(model.window, at, real) else (weight, weight)
    spread, noise = deviation(model.window.ring, at, gaps, scratch)
    spread = max(spread, column.resolution)
    if spread > NEAREST:
        return presence / spread, NO_CAP
    # Constant so far: any move beyond float noise reaches the cap.
    return 1 / max(noise, NEAREST), presence * recipe.MOVED * (model.progress.usual + recipe.SLACK)


@kernel
def _has_moved(old: float, new: float) -> bool:
    return new > old * _RESCALE or old > new * _RESCALE


@allocator
def rescale_baseline(model: Model) -> None:
    window, width = model.window, len(model.row)
    for column in range(len(model.columns)):
        _backfill(model, column)
    gaps, scratch = floats(window.ring.count, 0.0), floats(window.ring.count, 0.0)
    weights, caps, moved = floats(width, 0.0), floats(width, 0.0), model.progress.k == 0
    for at in range(width):
        weights[at], caps[at] = _weight_and_cap(model, at, gaps, scratch)
        moved |= _has_moved(window.metric.weights[at], weights[at])
        moved |= _has_moved(window.metric.caps[at], caps[at])
    for at in range(width if moved else 0):
        reweigh(window, at, weights[at], caps[at])


@kernel
def reach_floor(model: Model) -> float:
    floor = max(recipe.FLOOR, recipe.FLOOR_SHARE * model.progress.usual)
    for at in range(len(model.row)):
        column = model.columns[at // model.settings.shingle]
        if column.resolution and not column.categorical:
            floor = max(floor, recipe.RESOLUTION_FLOOR * column.resolution * model.window.metric.weights[at])
    return floor


@allocator
def rescale_recent(model: Model) -> bool:
    """A column that the baseline leaves out, or that is constant here, is left to the baseline.

    Return whether one that was left out now counts.
    """
    recent, scratch, joined = model.recent, np.empty((2, recipe.RECENT_ROWS)), False
    for at in range(len(model.row)):
        column = model.columns[at // model.settings.shingle]
        weight, cap = 0.0, NO_CAP
        if model.window.metric.weights[at] and column.returned >= recipe.RECENT_ROWS:
            if column.categorical:
                weight = cap = recipe.CATEGORY
            else:
                spread = max(deviation(recent.ring, at, scratch[0], scratch[1])[0], column.resolution)
                weight = 1 / spread if spread > NEAREST else 0.0
        joined |= recent.metric.weights[at] == 0 < weight
        reweigh(recent, at, weight, cap)
    return joined
