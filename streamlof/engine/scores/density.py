"""Local reachability density and the Local Outlier Factor, read from the neighbour lists.

Functions take a node and `own`: 1 for a row of the window, 0 for a new row that `probe` gave the node for.
"""

import numpy as np

from streamlof.engine.jit.compiler import inlined, kernel, signed, unsigned
from streamlof.engine.jit.lanes import LANES, either
from streamlof.engine.jit.structs import Ids
from streamlof.engine.neighbours.graph import Graph, has_repeats, settled, span_of
from streamlof.engine.neighbours.lists import member, prefetch_lists

HIGHEST_SCORE = 1e200


@inlined
def neighbourhood(graph: Graph, node: int, own: int) -> int:
    """How many entries of the node's list make up N(p)."""
    if not own:
        return span_of(graph, node, 0)
    settled(graph, node)
    return graph.lists.nodes[node].span


@inlined
def rows_at(graph: Graph, node: int, own: int, entry: int) -> float:
    """How many neighbours an entry stands for."""
    return graph.counts[member(graph.lists, node, entry)] - (own if entry == 0 else 0)


@inlined
def _mean_reach_if_settled(graph: Graph, node: int, own: int, span: int) -> float:
    """NaN if a neighbour's core is not known. The innermost loop of scoring, so it has no branch."""
    members, distances, cores, counts = graph.lists.members, graph.lists.distances, graph.cores, graph.counts
    start = unsigned(graph.lists.nodes[node].start)
    total = rows = 0.0
    if not has_repeats(graph):  # the same sum, with weights of 1
        for at in range(start + unsigned(own), start + unsigned(span)):
            total += distances[at] if distances[at] > cores[members[at]] else cores[members[at]]
        return total / (span - own)
    excluded = float(own)
    for at in range(start, start + unsigned(span)):
        core, weight = cores[members[at]], counts[members[at]] - excluded
        total += weight * (distances[at] if distances[at] > core else core)
        rows += weight
        excluded = 0.0
    return total / rows


@kernel
def mean_reach(graph: Graph, node: int, own: int) -> float:
    """1 / lrd."""
    span = neighbourhood(graph, node, own)
    while True:
        reach = _mean_reach_if_settled(graph, node, own, span)
        if not np.isnan(reach):
            return max(reach, graph.floor)
        for entry in range(span):
            settled(graph, member(graph.lists, node, entry))


@kernel
def _work_out(graph: Graph, nodes: Ids, start: int, stop: int) -> None:
    """Work out ahead the densities that need no search. With no call in the loop, their sums overlap."""
    prefetch_lists(graph.lists, nodes, start, stop)
    for i in range(unsigned(start), unsigned(stop)):
        node = nodes[i]
        if graph.density_versions[node] != graph.version and not np.isnan(graph.cores[node]):
            reach = _mean_reach_if_settled(graph, node, 1, graph.lists.nodes[node].span)
            graph.densities[node] = 1.0 / max(reach, graph.floor)
            graph.density_versions[node] = either(np.isnan(reach), signed(0), graph.version)


@inlined
def density(graph: Graph, node: int) -> float:
    """The lrd of a row of the window, kept until the graph changes."""
    if graph.density_versions[node] != graph.version:
        graph.densities[node] = 1.0 / mean_reach(graph, node, 1)
        graph.density_versions[node] = graph.version
    return graph.densities[node]


@kernel
def all_densities(graph: Graph, nodes: Ids) -> None:
    """Settle these nodes and work out their densities, in the order that suits the cache."""
    for node in nodes:
        settled(graph, node)
    for start in range(0, len(nodes), LANES):
        _work_out(graph, nodes, start, min(start + LANES, len(nodes)))


@kernel
def neighbour_densities(graph: Graph, node: int, own: int) -> tuple[float, float]:
    """The sum of lrd over N(p), and the size of N(p)."""
    span, start = neighbourhood(graph, node, own), graph.lists.nodes[node].start
    if not own:
        _work_out(graph, graph.lists.members, start, start + span)
    total = rows = 0.0
    for entry in range(span):
        weight = rows_at(graph, node, own, entry)
        total += weight * density(graph, member(graph.lists, node, entry))
        rows += weight
    return total, rows


@kernel
def density_ratio(graph: Graph, node: int, own: int, total: float, rows: float) -> float:
    """A mean lrd divided by the row's own."""
    if graph.blocks.nodes == 1:
        # A new row that differs is the nearest different row of all the others.
        return 1.0 if graph.counts[node] else (graph.rows - 1) / graph.k
    reach = 1.0 / density(graph, node) if own else mean_reach(graph, node, 0)
    return min(total / rows * reach, HIGHEST_SCORE)


@kernel
def lof(graph: Graph, node: int, own: int) -> float:
    total, rows = neighbour_densities(graph, node, own)
    return density_ratio(graph, node, own, total, rows)
