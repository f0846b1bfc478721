"""A sliding window: its rows and weights, which are state, and its graph, which is derived from them.

The graph is built when it is first read. Whatever would be costly to repair simply drops it.
"""

import numpy as np

from streamlof.engine.arrays import floats, quantile, tally
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.structs import Floats, Ints, new, struct
from streamlof.engine.neighbours.graph import Graph, new_graph, set_k
from streamlof.engine.neighbours.metric import Metric, new_metric, set_weight
from streamlof.engine.neighbours.ring import (
    Ring,
    column_values,
    copy_row,
    new_ring,
    pop,
    push,
    rearrange,
    time_at,
)
from streamlof.engine.neighbours.upkeep import arrive, expire, inherit_lists, load_row

_SPARE_ROWS = 24


@struct
class Window:
    size: int
    ring: Ring
    metric: Metric
    typical: Floats  # each column's median, or NaN if it has not been needed since the last change
    typical_known: bool
    built: bool
    graph: Graph


@allocator
def new_window(size: int, metric: int, splitter: float) -> Window:
    window = new(Window)
    window.size = size
    window.ring = new_ring(0, size + 1)
    window.metric = new_metric(metric, splitter, 0)
    return window


@allocator
def drop_graph(window: Window) -> None:
    if window.built:
        window.graph = new(Window).graph  # none at all: even an empty one is large
        window.built = False


@allocator
def _build(window: Window) -> None:
    """Make a graph with room to grow. It keeps the lists of the one that it replaces, if any."""
    ring = window.ring
    graph = new_graph(window.metric, min(ring.count + ring.count // 3 + _SPARE_ROWS, window.size + 1))
    for position in range(ring.count):
        copy_row(ring, position, graph.row)
        load_row(graph, graph.row)
    if window.built:
        inherit_lists(graph, window.graph)
    window.graph, window.built = graph, True


@kernel
def ready_graph(window: Window, k: int) -> None:
    """Make `window.graph` fit to read until the window changes, with k held below the number of rows."""
    if not window.built:
        _build(window)
    set_k(window.graph, max(1, min(k, window.ring.count - 1)))


@kernel
def reweigh(window: Window, column: int, weight: float, cap: float) -> None:
    if weight != window.metric.weights[column] or cap != window.metric.caps[column]:
        drop_graph(window)
    set_weight(window.metric, column, weight, cap)


@allocator
def rearrange_window(window: Window, sources: Ints, fills: Floats) -> None:
    """Change the columns as `rearrange` does. A new column is a number of weight 1."""
    drop_graph(window)
    rearrange(window.ring, sources, fills)
    old, window.typical_known = window.metric, False
    window.metric = new_metric(old.kind, old.splitter, len(sources))
    for j in range(len(sources)):
        if sources[j] >= 0:
            set_weight(window.metric, j, old.weights[sources[j]], old.caps[sources[j]])


@kernel
def _drop_oldest(window: Window, count: int) -> None:
    window.typical_known = False
    if count > 1 + window.ring.count // 4:
        drop_graph(window)
    for _ in range(count):
        pop(window.ring)
        if window.built:
            expire(window.graph)


@kernel
def admit(window: Window, row: Floats, time: float) -> None:
    """Add a row, and expire the oldest if the window is over its size."""
    push(window.ring, row, time)
    if window.built:
        arrive(window.graph, row)
    _drop_oldest(window, window.ring.count > window.size)
    if window.built:
        capacity = len(window.graph.counts)
        if window.ring.count == capacity:
            _build(window)
        elif capacity > 4 * (window.ring.count + _SPARE_ROWS):
            drop_graph(window)


@kernel
def expire_until(window: Window, time: float) -> int:
    """Expire the rows that arrived at or before a time. Return how many."""
    count = 0
    while count < window.ring.count and time_at(window.ring, count) <= time:
        count += 1
    if count:
        _drop_oldest(window, count)
    return count


@allocator
def typical_value(window: Window, column: int, categorical: bool) -> float:
    """The median of a column, or its commonest category. The window must hold a row."""
    if not window.typical_known:
        window.typical, window.typical_known = floats(window.ring.width, np.nan), True
    if np.isnan(window.typical[column]):
        values = column_values(window.ring, column, window.ring.count)
        window.typical[column] = tally(values, 1)[0] if categorical else quantile(values, 0.5)
    return window.typical[column]


@inlined
def graph_bytes(window: Window) -> int:
    """About how much memory dropping the graph would free."""
    if not window.built:
        return 0
    graph = window.graph
    rows = 8 * len(graph.blocks.rows) + 4 * len(graph.blocks.points)
    return rows + 12 * len(graph.lists.members) + 232 * len(graph.counts) + 8500
