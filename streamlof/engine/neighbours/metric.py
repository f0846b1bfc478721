"""Distances. Columns are summed in order, so a distance has the same bits in both directions.

Scans compare *reduced* distances, which skip the Euclidean square root. Ties are decided on the
finished distance alone.
"""

import math

from streamlof.engine.arrays import floats
from streamlof.engine.jit.compiler import allocator, inlined, kernel, unsigned
from streamlof.engine.jit.lanes import LANES, Lanes, greater, lesser, load, magnitude, prefetch, splat
from streamlof.engine.jit.structs import Floats, new, struct
from streamlof.engine.neighbours.found import Found

EUCLIDEAN, MANHATTAN, CHEBYSHEV = range(3)

NEAREST = 1e-150  # rows that differ are at least this far apart, so that densities stay finite
NO_CAP = 2e150  # the widest gap between two numbers; a sum of its squares cannot overflow
BOUND_MARGIN = 1 + 1e-6  # wider than any rounding in `finish`


@struct
class Metric:
    kind: int
    splitter: float  # 2^s + 1 rounds s bits off every distance
    plain: bool  # every column is a number of weight 1
    weights: Floats  # a column of weight 0 is left out
    caps: Floats  # the most that a column can add: for a category, its weight


@allocator
def new_metric(kind: int, splitter: float, width: int) -> Metric:
    metric = new(Metric)
    metric.kind = kind
    metric.splitter = splitter
    metric.plain = True
    metric.weights = floats(width, 1.0)
    metric.caps = floats(width, NO_CAP)
    return metric


@kernel
def set_weight(metric: Metric, column: int, weight: float, cap: float) -> None:
    """Category codes are whole numbers, so a cap at the weight puts unequal ones one unit apart."""
    metric.weights[column], metric.caps[column] = weight, cap
    if weight != 1.0 or cap != NO_CAP:
        metric.plain = False


@inlined
def weighted_gap(metric: Metric, column: int, a: float, b: float) -> float:
    return min(abs(a - b) * metric.weights[column], metric.caps[column])


@inlined
def _accumulate(metric: Metric, kind: int, plain: bool, column: int, total: Lanes, gap: Lanes) -> Lanes:
    if not plain:
        gap = lesser(magnitude(gap) * splat(metric.weights[column]), splat(metric.caps[column]))
    if kind == EUCLIDEAN:
        return total + gap * gap
    if kind == MANHATTAN:
        return total + (magnitude(gap) if plain else gap)
    return greater(total, magnitude(gap))


@inlined
def _to_points(metric: Metric, kind: int, plain: bool, x: Floats, points: Floats, block: int) -> Lanes:
    total = splat(0.0)
    for j in range(len(x)):
        gap = load(points, (block * len(x) + j) * LANES) - splat(x[j])
        total = _accumulate(metric, kind, plain, j, total, gap)
    return total


@inlined
def to_points(metric: Metric, x: Floats, points: Floats, block: int) -> Lanes:
    """Reduced distances from x to a block of 32 rows, stored column by column."""
    # Constant arguments give the two default cases a loop without branches.
    if metric.kind == EUCLIDEAN and metric.plain:
        return _to_points(metric, EUCLIDEAN, True, x, points, block)
    if metric.kind == MANHATTAN:
        return _to_points(metric, MANHATTAN, False, x, points, block)
    return _to_points(metric, metric.kind, False, x, points, block)


@inlined
def to_boxes(metric: Metric, x: Floats, low: Floats, high: Floats, block: int) -> Lanes:
    """The same for 32 boxes. Rounding is monotone, so no row in a box comes out nearer than the box."""
    total = splat(0.0)
    for j in range(len(x)):
        at, value = (block * len(x) + j) * LANES, splat(x[j])
        gap = greater(greater(load(low, at) - value, value - load(high, at)), splat(0.0))
        total = _accumulate(metric, metric.kind, metric.plain, j, total, gap)
    return total


@inlined
def _finish(kind: int, splitter: float, reduced: float) -> float:
    distance = math.sqrt(reduced) if kind == EUCLIDEAN else reduced
    scaled = distance * splitter
    return max(scaled - (scaled - distance), NEAREST)


@inlined
def finish(metric: Metric, reduced: float) -> float:
    """The distance between two rows that differ."""
    return _finish(metric.kind, metric.splitter, reduced)


@inlined
def _add_column(metric: Metric, kind: int, plain: bool, j: int, total: float, a: float, b: float) -> float:
    gap = a - b if plain else weighted_gap(metric, j, a, b)
    if kind == EUCLIDEAN:
        return total + gap * gap
    return total + abs(gap) if kind == MANHATTAN else max(total, abs(gap))


@inlined
def _to_rows(metric: Metric, kind: int, plain: bool, x: Floats, rows: Floats, found: Found) -> None:
    nodes, distances, width = found.nodes, found.distances, unsigned(len(x))
    for quad in range((found.count + 3) // 4):  # one sum alone would wait for each addition in turn
        i = 4 * quad
        a, b, c, d = nodes[i] * width, nodes[i + 1] * width, nodes[i + 2] * width, nodes[i + 3] * width
        to_a = to_b = to_c = to_d = 0.0
        for j in range(width):
            to_a = _add_column(metric, kind, plain, j, to_a, rows[a + j], x[j])
            to_b = _add_column(metric, kind, plain, j, to_b, rows[b + j], x[j])
            to_c = _add_column(metric, kind, plain, j, to_c, rows[c + j], x[j])
            to_d = _add_column(metric, kind, plain, j, to_d, rows[d + j], x[j])
        distances[i], distances[i + 1], distances[i + 2], distances[i + 3] = to_a, to_b, to_c, to_d


@kernel
def measure(metric: Metric, x: Floats, rows: Floats, found: Found) -> None:
    """Give the found nodes their distances from x, as if all differed from it. `rows` is by node."""
    for i in range(found.count):  # wait for the rows together; the processor itself follows a long one
        for j in range(0, min(len(x) + 7, LANES), 8):
            prefetch(rows, found.nodes[i] * len(x) + j)
    if metric.kind == EUCLIDEAN and metric.plain:
        _to_rows(metric, EUCLIDEAN, True, x, rows, found)
    elif metric.kind == MANHATTAN:
        _to_rows(metric, MANHATTAN, False, x, rows, found)
    else:
        _to_rows(metric, metric.kind, False, x, rows, found)
    distances, kind, splitter = found.distances, metric.kind, metric.splitter
    for i in range(unsigned(found.count + LANES - 1 & -LANES)):  # whole vectors leave no slow remainder
        distances[i] = _finish(kind, splitter, distances[i])


@inlined
def reduced_bound(metric: Metric, radius: float) -> float:
    """A reduced distance that no row within the radius exceeds."""
    return (radius * radius if metric.kind == EUCLIDEAN else radius) * BOUND_MARGIN
