"""The natural-neighbour search: the eigenvalue λ, the weighted graph's edges, and NOF's k.

λ follows from each row's first mutual round. A node remembers its round in `mutual` (0 if unknown; -r if
it is later than round r) and how far down its list that took it in `consulted`. Arrivals and expiries
only record, in `touched`, the least distance at which a list changed. A search redoes the nodes that
those marks can have affected.
"""

import numpy as np

from streamlof.engine.arrays import floats, ints
from streamlof.engine.jit.compiler import allocator, kernel
from streamlof.engine.jit.structs import Ids
from streamlof.engine.neighbours.graph import Graph, all_nodes, deepen, has_repeats, settled
from streamlof.engine.neighbours.lists import distance_at, entries_closer, member
from streamlof.engine.scores.density import neighbourhood, rows_at

_FIRST_ROUNDS = 8


@kernel
def _rows_closer(graph: Graph, node: int, distance: float) -> int:
    """The listed rows strictly closer than a distance, the node's own included: the rank of that distance."""
    entries = entries_closer(graph.lists, node, distance)
    if not has_repeats(graph):
        return entries
    rows = 0.0
    for entry in range(entries):
        rows += graph.counts[member(graph.lists, node, entry)]
    return int(rows)


@kernel
def _search_node(graph: Graph, node: int, rounds: int) -> None:
    """Find the first round, up to `rounds`, in which a row without repeats has a mutual neighbour."""
    lists, own = graph.lists, graph.lists.nodes[node]
    deepen(graph, node, rounds + 1)
    first, own.consulted = rounds + 1, own.radius
    for entry in range(1, own.length):
        other, distance = member(lists, node, entry), distance_at(lists, node, entry)
        rank = _rows_closer(graph, node, distance)
        if rank >= first:
            own.consulted = distance
            break
        if distance > lists.nodes[other].radius:
            deepen(graph, other, rounds + 1)
        first = min(first, max(rank, _rows_closer(graph, other, distance)))
    own.mutual = first if first <= rounds else -rounds


@kernel
def _forget_marked(graph: Graph, nodes: Ids) -> None:
    lists = graph.lists
    for node in nodes:
        own = lists.nodes[node]
        if own.touched <= own.consulted:
            own.mutual = 0
        for entry in range(1, own.length if own.mutual else 0):
            distance = distance_at(lists, node, entry)
            if distance > own.consulted:
                break
            if lists.nodes[member(lists, node, entry)].touched <= distance:
                own.mutual = 0
                break
    for node in nodes:
        lists.nodes[node].touched = np.inf


@allocator
def eigenvalue(graph: Graph, most: int) -> int:
    """λ, the round in which the search becomes stable, or `most` if that is less. It needs two rows."""
    nodes = all_nodes(graph)
    _forget_marked(graph, nodes)
    rounds = min(max(graph.k, _FIRST_ROUNDS), most)
    while True:
        paired = floats(rounds + 1, 0.0)  # rows by their first mutual round
        for node in nodes:
            own = graph.lists.nodes[node]
            if graph.counts[node] > 1:
                paired[1] += graph.counts[node]
                continue
            if -rounds < own.mutual <= 0:
                _search_node(graph, node, rounds)
            if 0 < own.mutual <= rounds:
                paired[own.mutual] += 1
        alone, still = float(graph.rows), 0
        for r in range(1, rounds + 1):
            alone -= paired[r]
            still = 0 if paired[r] else still + 1
            if alone == 0 or still * still >= r - still or r == most:
                return r
        rounds = min(rounds + rounds // 2, most)


@kernel
def edge_weight(graph: Graph, node: int, own: int, entry: int) -> int:
    """The weight of the edge to an entry of N(p), with λ = k; 0 if the two are not mutual neighbours."""
    other, distance = member(graph.lists, node, entry), distance_at(graph.lists, node, entry)
    settled(graph, other)
    if distance > graph.lists.nodes[other].kdist or rows_at(graph, node, own, entry) == 0:
        return 0
    return max(1, _rows_closer(graph, node, distance) + 1 - own, _rows_closer(graph, other, distance))


@kernel
def has_edge(graph: Graph, node: int, own: int) -> bool:
    for entry in range(neighbourhood(graph, node, own)):  # noqa: SIM110 (numba has no `any` of a generator)
        if edge_weight(graph, node, own, entry):
            return True
    return False


@allocator
def nof_k(graph: Graph) -> int:
    """The largest reverse-neighbour count once the number of rows without one stops changing.

    The search is over distinct rows, each counted once.
    """
    lists, nodes = graph.lists, all_nodes(graph)
    reverse, taken = ints(len(graph.counts)), ints(len(graph.counts))
    most = r = 1
    while True:
        newly_reached = 0
        for node in nodes:
            deepen(graph, node, r + 1)
            length = lists.nodes[node].length
            last = distance_at(lists, node, min(r, length - 1))
            while taken[node] + 1 < length and distance_at(lists, node, taken[node] + 1) <= last:
                taken[node] += 1
                other = member(lists, node, taken[node])
                newly_reached += reverse[other] == 0
                reverse[other] += 1
                most = max(most, reverse[other])
        if newly_reached == 0:
            return most
        r += 1
