"""Reading a whole window as it stands. Reading changes nothing but what is derived."""

import numpy as np

from streamlof.engine.arrays import floats, ints
from streamlof.engine.guarded.scoring import baseline_scores
from streamlof.engine.jit.compiler import entry
from streamlof.engine.jit.structs import Floats, Ints
from streamlof.engine.model import FIXED_K, GUARDED, Model, is_ready
from streamlof.engine.neighbours.graph import all_nodes, node_of
from streamlof.engine.neighbours.lists import member
from streamlof.engine.neighbours.window import ready_graph
from streamlof.engine.scores.density import neighbourhood
from streamlof.engine.scores.exact import present_k, window_threshold
from streamlof.engine.scores.factors import by_row, window_factors
from streamlof.engine.scores.natural import edge_weight, eigenvalue, has_edge


@entry
def survey(model: Model, judged: bool) -> tuple[Floats, Floats, float]:
    """Each row's in-sample score. If `judged`, also whether it has no natural neighbour, and the cut."""
    window = model.window
    guarded = model.settings.detector == GUARDED
    if not (
        is_ready(model) if guarded else len(model.columns) and window.ring.count > max(model.settings.k, 1)
    ):
        return floats(window.ring.count, 0.0), floats(window.ring.count, 0.0), np.inf
    if guarded:
        scores, automatic = baseline_scores(model)
        found = model.progress.eigenvalue
    else:
        k, found = present_k(model)
        ready_graph(window, k)
        scores, automatic = window_factors(window.graph, model.settings.factor), np.nan
    if not judged:
        return scores, floats(0, 0.0), np.inf
    alone = floats(len(window.graph.counts), 0.0)
    if model.settings.detector != FIXED_K:
        ready_graph(window, found)
        for node in all_nodes(window.graph):
            alone[node] = not has_edge(window.graph, node, 1)
    return scores, by_row(window.graph, alone), window_threshold(model, scores.copy(), automatic)


@entry
def natural_graph(model: Model, with_edges: bool) -> tuple[int, Ints, Ints]:
    """λ and, if asked, each row's node and the edges between nodes, as (from, to, weight) in a flat array."""
    window = model.window
    if window.ring.count < 2:
        return 0, ints(window.ring.count), ints(0)
    ready_graph(window, model.progress.eigenvalue)
    graph = window.graph
    found = eigenvalue(graph, graph.rows)
    if not with_edges:
        return found, ints(0), ints(0)
    ready_graph(window, found)
    nodes, count = all_nodes(graph), 0
    for node in nodes:
        count += neighbourhood(graph, node, 1)
    edges, count = ints(3 * count), 0
    for node in nodes:
        for at in range(neighbourhood(graph, node, 1)):
            weight = edge_weight(graph, node, 1, at)
            edges[count], edges[count + 1], edges[count + 2] = node, member(graph.lists, node, at), weight
            count += 3 * (weight > 0)
    of_rows = ints(graph.rows)
    for position in range(graph.rows):
        of_rows[position] = node_of(graph, position)
    return found, of_rows, edges[:count]
