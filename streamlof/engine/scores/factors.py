"""The outlier factors by name, for a new row or for the whole window."""

import numpy as np

from streamlof.engine.arrays import floats
from streamlof.engine.jit.compiler import allocator, kernel
from streamlof.engine.jit.structs import Floats, Ids
from streamlof.engine.neighbours.blocks import read_row
from streamlof.engine.neighbours.graph import NONE, Graph, all_nodes, find_hosts, node_of, settled
from streamlof.engine.neighbours.lists import distance_at, prefetch_ahead, sort_found
from streamlof.engine.scores.density import (
    all_densities,
    density,
    density_ratio,
    lof,
    neighbour_densities,
    neighbourhood,
    rows_at,
)
from streamlof.engine.scores.natural import edge_weight

LOF, NOF, NANOF = range(3)


@kernel
def _nof(graph: Graph, node: int, own: int) -> float:
    """Every node must be settled, so that each reverse neighbour is a host and no search runs meanwhile."""
    total, rows = neighbour_densities(graph, node, own)
    kdist = distance_at(graph.lists, node, neighbourhood(graph, node, own) - 1)
    if graph.counts[node]:
        read_row(graph.blocks, node, graph.row)
        find_hosts(graph, graph.row, node)
    elif not graph.hosts_known:
        find_hosts(graph, graph.probed, NONE)
    hosts = graph.ordered
    sort_found(graph.lists, graph.hosts, hosts)
    for i in range(hosts.count):
        if kdist < hosts.distances[i] <= graph.lists.nodes[hosts.nodes[i]].kdist:
            total += graph.counts[hosts.nodes[i]] * density(graph, hosts.nodes[i])
            rows += graph.counts[hosts.nodes[i]]
    return density_ratio(graph, node, own, total, rows)


@kernel
def _nanof(graph: Graph, node: int, own: int) -> float:
    """No row with an edge reaches λ, so rows without one score λ plus their LOF."""
    lightest, heaviest, edges = graph.k, 0, 0.0
    for entry in range(neighbourhood(graph, node, own)):
        weight = edge_weight(graph, node, own, entry)
        if weight:
            lightest, heaviest = min(lightest, weight), max(heaviest, weight)
            edges += rows_at(graph, node, own, entry)
    return (heaviest - lightest) / edges if edges else graph.k + lof(graph, node, own)


@kernel
def _factor_of(graph: Graph, factor: int, node: int, own: int) -> float:
    if factor == NOF:
        return _nof(graph, node, own)
    return _nanof(graph, node, own) if factor == NANOF else lof(graph, node, own)


@kernel
def new_row_factor(graph: Graph, factor: int, probed: int) -> float:
    for node in range(len(graph.counts) if factor == NOF else 0):
        if graph.counts[node]:
            settled(graph, node)
    return _factor_of(graph, factor, probed, 0)


@allocator
def by_row(graph: Graph, by_node: Floats) -> Floats:
    """A value for each row, oldest first, from one for each node."""
    values = floats(graph.rows, 0.0)
    for position in range(graph.rows):
        values[position] = by_node[node_of(graph, position)]
    return values


@kernel
def _fill_factors(graph: Graph, factor: int, nodes: Ids, by_node: Floats) -> None:
    all_densities(graph, nodes)
    for i in range(len(nodes)):
        prefetch_ahead(graph.lists, nodes, i)
        by_node[nodes[i]] = _factor_of(graph, factor, nodes[i], 1)


@allocator
def window_factors(graph: Graph, factor: int) -> Floats:
    """The in-sample factor of every row, oldest first."""
    by_node = floats(len(graph.counts), np.nan)
    _fill_factors(graph, factor, all_nodes(graph), by_node)
    return by_row(graph, by_node)
