"""Why a row scored as it did: how far each column puts it from its neighbours."""

import numpy as np

from streamlof.engine.jit.compiler import kernel
from streamlof.engine.jit.structs import Floats
from streamlof.engine.model import Model
from streamlof.engine.neighbours.blocks import coordinate
from streamlof.engine.neighbours.graph import Graph, probe
from streamlof.engine.neighbours.lists import member
from streamlof.engine.neighbours.metric import weighted_gap
from streamlof.engine.scores.density import neighbourhood, rows_at

_CANDIDATES = 32  # the commonest category is sought among this many of the nearest


@kernel
def _commonest(graph: Graph, node: int, span: int, at: int) -> float:
    commonest, most = np.nan, 0.0
    for candidate in range(min(span, _CANDIDATES)):
        value, rows = coordinate(graph.blocks, member(graph.lists, node, candidate), at), 0.0
        for entry in range(candidate, span):
            if coordinate(graph.blocks, member(graph.lists, node, entry), at) == value:
                rows += rows_at(graph, node, 0, entry)
        if rows > most:
            commonest, most = value, rows
    return commonest


@kernel
def explain(model: Model, graph: Graph, blame: Floats, expected: Floats) -> None:
    """By column number: the mean squared gap from `model.row` to its neighbours, and their usual value."""
    node = probe(graph, model.row)
    span, shingle = neighbourhood(graph, node, 0), model.settings.shingle
    for at in range(len(model.row)):
        column, own = model.columns[at // shingle], model.row[at]
        squares = total = rows = 0.0
        nearest = coordinate(graph.blocks, member(graph.lists, node, 0), at)
        for entry in range(span):
            value = coordinate(graph.blocks, member(graph.lists, node, entry), at)
            weight = rows_at(graph, node, 0, entry)
            rows += weight
            squares += (weighted_gap(graph.blocks.metric, at, own, value) ** 2 - squares) * (weight / rows)
            total += weight * (value - nearest)
        if at % shingle == 0:
            blame[column.number] = 0.0
            usual = _commonest(graph, node, span, at) if column.categorical else nearest + total / rows
            expected[column.number] = usual if graph.blocks.metric.weights[at] else np.nan
        blame[column.number] += squares
