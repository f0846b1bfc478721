"""The weights that put StreamLOF's columns in deviations, whatever their units."""

import math
from statistics import NormalDist

import numpy as np

from streamlof.engine.arrays import floats, hash_float, order_statistic, quantile, tally
from streamlof.engine.guarded import recipe
from streamlof.engine.guarded.holes import backfill
from streamlof.engine.guarded.shape import resolution
from streamlof.engine.jit.compiler import allocator, kernel
from streamlof.engine.jit.structs import Floats
from streamlof.engine.model import GAP, Model
from streamlof.engine.neighbours.metric import NEAREST, NO_CAP
from streamlof.engine.neighbours.ring import Ring, column_values, read_column
from streamlof.engine.neighbours.window import reweigh
from streamlof.engine.scores.exact import holds_ids

_TAIL = 0.9
_GAUSSIAN_TAIL = NormalDist().inv_cdf((1 + _TAIL) / 2) / NormalDist().inv_cdf(0.75)
_RESCALE = recipe.RESCALE * (1 + 1e-9)  # on a grid a ratio can be exactly RESCALE, give or take rounding


@kernel
def _copy_positive(values: Floats, scratch: Floats) -> int:
    positive = 0
    for value in values:
        scratch[positive] = value
        positive += value > 0
    return positive


@kernel
def clip_limit(values: Floats, scratch: Floats, share: float) -> float:
    """Where to cut values, none negative, so that a few wild ones cannot rule their average."""
    positive = _copy_positive(values, scratch)
    return recipe.CLIP * order_statistic(scratch[:positive], share) if positive else 0.0


@kernel
def clipped_mean(values: Floats, scratch: Floats) -> float:
    limit, total = clip_limit(values, scratch, _TAIL), 0.0
    for value in values:
        total += min(value, limit)
    return total / len(values)


@kernel
def _spread(values: Floats, scratch: Floats, share: float) -> tuple[float, float]:
    """The median, and the clipped root-mean-square gap from it. Overwrites the values."""
    centre = quantile(values, 0.5)
    for i in range(len(values)):
        gap = abs(values[i] - centre)
        values[i] = gap if gap > recipe.NOISE * abs(centre) else 0.0
    limit, total = clip_limit(values, scratch, share), 0.0
    for gap in values:
        total += min(gap, limit) ** 2
    return centre, math.sqrt(total / len(values))


@kernel
def _tail(gaps: Floats, scratch: Floats) -> float:
    """How much farther than a Gaussian's the wide gaps from the median go, beside the usual gap."""
    positive = _copy_positive(gaps, scratch)
    if positive == 0:
        return 0.0
    wide = order_statistic(scratch[:positive], _TAIL)
    return min(wide / order_statistic(scratch[:positive], 0.5) / _GAUSSIAN_TAIL, NO_CAP)


@kernel
def _keep_distinct(values: Floats, seen: Floats) -> int:
    """Bring one of each value to the front. Return how many there are. `seen` is a larger scratch."""
    size, count = len(seen), 0
    for slot in range(size):
        seen[slot] = np.nan
    for value in values:
        slot = (hash_float(value, 0) >> 31) * size >> 32
        while not np.isnan(seen[slot]) and seen[slot] != value:
            slot = slot + 1 if slot + 1 < size else 0
        values[count] = value
        count += np.isnan(seen[slot])
        seen[slot] = value
    return count


@kernel
def _wandering(values: Floats, centre: float, spread: float) -> float:
    """The share of the variance that lies between the four quarters of a column, beyond what chance gives."""
    total, squares, limit = 0.0, 0.0, recipe.CLIP * spread
    for quarter in range(4):
        start, stop, mean = len(values) * quarter // 4, len(values) * (quarter + 1) // 4, 0.0
        for i in range(start, stop):
            mean += min(max(values[i] - centre, -limit), limit)
        mean /= (stop - start) * spread
        total, squares = total + mean / 4, squares + mean * mean / 4
    return min(max(squares - total * total - 4 / len(values), 0.0), 1.0)


@kernel
def deviation(ring: Ring, at: int, values: Floats, scratch: Floats) -> tuple[float, float, float]:
    """A column's scale, the size of its float noise, and its tail.

    A code such as -9999 is no measurement however often it comes, so where the distinct values have the
    smaller scale, they are measured instead.
    """
    read_column(ring, at, values)
    centre, spread = _spread(values, scratch, _TAIL)
    tail = _tail(values, scratch)
    read_column(ring, at, values)
    distinct = _keep_distinct(values, scratch)
    if spread > NEAREST and distinct < len(values):
        share = min(max(1 - 3 / distinct, 0.5), _TAIL)  # even among few values, room for two codes
        of_distinct = _spread(values[:distinct], scratch, share)[1]
        if of_distinct < spread:
            spread, tail = of_distinct, _tail(values[:distinct], scratch)
        read_column(ring, at, values)
    if spread > NEAREST:
        spread *= 1 + recipe.WANDER * _wandering(values, centre, spread)
    return spread, recipe.NOISE * abs(centre), tail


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
    presence = (real / held) ** 2 * (recipe.GAP_EMPHASIS if column.source == GAP else 1.0)
    if column.categorical:
        weight = _category_distance(model, at) * presence
        return (0.0, NO_CAP) if holds_ids(model.window, at, real) else (weight, weight)
    spread, noise, tail = deviation(model.window.ring, at, gaps, scratch)
    if len(model.views):
        model.views[at // model.settings.shingle].tail = tail
    spread = max(spread, recipe.COARSE * resolution(model, at // model.settings.shingle))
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
        backfill(model, column)
    gaps, scratch = floats(window.ring.count, 0.0), floats(3 * window.ring.count, 0.0)
    weights, caps, moved = floats(width, 0.0), floats(width, 0.0), model.progress.k == 0
    for at in range(width):
        weights[at], caps[at] = _weight_and_cap(model, at, gaps, scratch)
        moved |= _has_moved(window.metric.weights[at], weights[at])
        moved |= _has_moved(window.metric.caps[at], caps[at])
    for at in range(width if moved else 0):
        reweigh(window, at, weights[at], caps[at])


@kernel
def coarsest_step(model: Model) -> float:
    """The greatest distance that a change of one resolution makes."""
    coarsest = 0.0
    for index in range(len(model.columns)):
        if not model.columns[index].categorical:
            weight = model.window.metric.weights[index * model.settings.shingle]
            coarsest = max(coarsest, resolution(model, index) * weight)
    return coarsest


@kernel
def is_overweight(model: Model) -> bool:
    """Whether a column has turned out so coarse that its weight cannot wait for the next refresh."""
    return coarsest_step(model) > _RESCALE
