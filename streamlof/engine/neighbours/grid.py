"""A coarse copy of the rows, 16 bits a number, which rules out most of a window at a quarter of the cost.

Each weighted coordinate is rounded to a whole number of steps, and only the low 16 bits are kept. So the
grid wraps round and needs no centre: drift and readings like 1e9 ± 1 are nothing special.

**The bound.** Rounding moves a coordinate by at most 1/2 step, and float error by at most 1/8 more, so it
widens a gap by at most 5/4. Clamping, wrapping round and overflow of the sum only make things smaller.
By the triangle inequality, then, a distance on the grid is at most the true one plus the length of a
vector with 5/4 in every column. That holds for any step: a poor one costs time, and changes no result.
"""

import math

import numpy as np

from streamlof.engine.arrays import ids
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.lanes import LANES, float_bits, load
from streamlof.engine.jit.structs import Floats, Ids, new, struct
from streamlof.engine.jit.words import (
    HIGHEST_WORD,
    Words,
    add_words,
    cap_halves,
    dot_halves,
    greater_words,
    splat_word,
    subtract_halves,
)
from streamlof.engine.neighbours.metric import BOUND_MARGIN, EUCLIDEAN, MANHATTAN, Metric

_GAP_ERROR = 1.25
_MOST_STEPS = 2.0**49  # two roundings of a product this large add up to 1/8
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in a float's low bits
_WIDEST_GAP = 2**15 - 1
_LOW, _HIGH = 1, 1 << 16  # 1 in a word's low half, and in its high half

_SLACKS_A_RADIUS = 128  # finer, and far rows wrap round to seem near; coarser, and near rows blur
_TOLERANCE = 2.5  # how many times too fine or too coarse the grid may get
_MOST_SAMPLES = 256


@struct
class Grid:
    metric: Metric
    scale: float  # steps in a unit of distance; 0, which rules nothing out, until a radius has been seen
    slack: float  # the most steps that the grid adds to a distance
    caps: Ids  # two columns to a word, like the next
    point: Ids  # the row snapped last
    samples: int  # radii seen since the last review
    samples_due: int
    log_sum: float


@allocator
def new_grid(metric: Metric) -> Grid:
    grid = new(Grid)
    columns = 0
    for weight in metric.weights:
        columns += weight > 0
    length = math.sqrt(columns) if metric.kind == EUCLIDEAN else columns if metric.kind == MANHATTAN else 1
    grid.metric, grid.slack, grid.samples_due = metric, _GAP_ERROR * max(length, 1), 1
    grid.caps, grid.point = ids((len(metric.weights) + 1) // 2), ids((len(metric.weights) + 1) // 2)
    return grid


@inlined
def note_radius(grid: Grid, radius: float) -> None:
    if 0 < radius < np.inf:
        grid.samples += 1
        grid.log_sum += math.log(radius)


@kernel
def rescale(grid: Grid) -> bool:
    """Fit the step to the radii seen lately. Return whether it changed, so that all must be snapped again."""
    scale = _SLACKS_A_RADIUS * grid.slack / math.exp(grid.log_sum / grid.samples)
    grid.samples, grid.log_sum, grid.samples_due = 0, 0.0, min(4 * grid.samples_due, _MOST_SAMPLES)
    if scale / _TOLERANCE < grid.scale < scale * _TOLERANCE:
        return False
    grid.scale = scale
    for j in range(len(grid.metric.caps)):
        cap = int(min(grid.metric.caps[j] * scale + 1, _WIDEST_GAP))
        grid.caps[j // 2] = grid.caps[j // 2] + cap * _HIGH if j % 2 else cap
    return True


@inlined
def _cell(grid: Grid, x: Floats, column: int) -> int:
    weight = grid.metric.weights[column]
    if weight == grid.metric.caps[column]:  # unequal categories are a whole cap apart, so any cells will do
        return int(x[column]) & 0xFFFF
    steps = min(max(x[column] * min(weight * grid.scale, 1e300), -_MOST_STEPS), _MOST_STEPS)
    return float_bits(steps + _ROUNDER) & 0xFFFF


@kernel
def snap(grid: Grid, x: Floats) -> None:
    """Leave a row's cells in `grid.point`."""
    point, last = grid.point, len(x) - 1
    for pair in range(len(x) // 2):
        point[pair] = _cell(grid, x, 2 * pair) + _cell(grid, x, 2 * pair + 1) * _HIGH
    if len(x) % 2:
        point[last // 2] = _cell(grid, x, last)


@inlined
def limit_of(grid: Grid, radius: float) -> int:
    """What `to_block` gives at most for a row within the radius; -1 if the radius is negative."""
    steps = radius * grid.scale * BOUND_MARGIN + grid.slack
    limit = steps * steps if grid.metric.kind == EUCLIDEAN else steps
    return -1 if radius < 0 else int(limit if limit < HIGHEST_WORD else HIGHEST_WORD)


@inlined
def radius_of(grid: Grid, coarse: int) -> float:
    """About how far away a row is at most if `to_block` gives this: rounding errors mostly cancel out."""
    steps = math.sqrt(coarse) if grid.metric.kind == EUCLIDEAN else coarse
    return (steps + math.sqrt(grid.slack)) / grid.scale if coarse < HIGHEST_WORD else np.inf


@inlined
def to_block(kind: int, plain: bool, point: Ids, caps: Ids, points: Ids, block: int) -> Words:
    """Reduced distances on the grid from a point to a block of 32."""
    total = splat_word(0)
    for pair in range(len(point)):
        gaps = subtract_halves(load(points, (block * len(point) + pair) * LANES), splat_word(point[pair]))
        if not plain:
            gaps = cap_halves(gaps, splat_word(caps[pair]))
        if kind == EUCLIDEAN:
            total = add_words(total, dot_halves(gaps, gaps))
        elif kind == MANHATTAN:
            total = add_words(total, dot_halves(gaps, splat_word(_LOW + _HIGH)))
        else:
            wider = greater_words(dot_halves(gaps, splat_word(_LOW)), dot_halves(gaps, splat_word(_HIGH)))
            total = greater_words(total, wider)
    return total
