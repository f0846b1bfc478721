"""StreamLOF's score: natural-neighbour LOF over a guarded, self-scaling sample of the stream."""

import math

import numpy as np

from streamlof.engine.arrays import floats
from streamlof.engine.guarded import recipe
from streamlof.engine.guarded.baseline import maturity, ready_baseline
from streamlof.engine.guarded.holes import fill_holes
from streamlof.engine.guarded.shape import look
from streamlof.engine.guarded.threshold import bounded_cut, in_incident
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.structs import Floats
from streamlof.engine.model import Model
from streamlof.engine.neighbours.blocks import coordinate
from streamlof.engine.neighbours.graph import all_nodes, probe
from streamlof.engine.neighbours.lists import distance_at, member
from streamlof.engine.neighbours.metric import weighted_gap
from streamlof.engine.scores.density import HIGHEST_SCORE, mean_reach, neighbour_densities, neighbourhood
from streamlof.engine.scores.factors import by_row
from streamlof.engine.scores.tail import tail_fit

_HIGHEST_LOG = math.log(HIGHEST_SCORE)


@kernel
def _widest_gap(model: Model, node: int, own: int) -> tuple[float, float]:
    """The largest gap between the row and its farthest neighbours in any one column, and in any number."""
    graph = model.window.graph
    span, widest, in_numbers = neighbourhood(graph, node, own), 0.0, 0.0
    for entry in range(span - 1, -1, -1):
        if distance_at(graph.lists, node, entry) < distance_at(graph.lists, node, span - 1):
            break
        neighbour = member(graph.lists, node, entry)
        for at in range(len(model.row)):
            value = coordinate(graph.blocks, node, at) if own else model.row[at]
            other = coordinate(graph.blocks, neighbour, at)
            gap = weighted_gap(model.window.metric, at, value, other)
            widest = max(widest, gap)
            if gap > in_numbers and not model.columns[at // model.settings.shingle].categorical:
                in_numbers = gap
    return widest, in_numbers


@kernel
def _own_score(model: Model, node: int, own: int) -> tuple[float, bool]:
    """The log of LOF and the global factor blended, and whether the row is suspect."""
    graph = model.window.graph
    total, rows = neighbour_densities(graph, node, own)
    reach = mean_reach(graph, node, own)
    far = (reach + recipe.SLACK) / (model.progress.usual + recipe.SLACK)
    suspect = False
    if far > recipe.GUARD:
        widest, in_numbers = _widest_gap(model, node, own)
        # Columns that move together would count one small step many times over.
        far = min(far, max(1 + recipe.WIDEST * widest * model.settings.shingle, recipe.GUARD))
        # Categories play no part here, or the guard would starve each one that fell below k rows.
        apart = in_numbers > recipe.GUARD_GAP * (2 - maturity(model) + model.progress.clustered)
        suspect = apart or in_incident(model)
    local = total / rows * reach
    return recipe.LOCAL_POWER * math.log(local) + (1 - recipe.LOCAL_POWER) * math.log(far), suspect


@kernel
def _probe_past_noise(model: Model) -> int:
    """A row that differs from a stored one only by float noise becomes a repeat of it."""
    graph, row = model.window.graph, model.row
    node = probe(graph, row)
    if not 0 < distance_at(graph.lists, node, 0) <= recipe.SAME:
        return node
    for at in range(len(row)):
        if model.window.metric.weights[at]:
            row[at] = coordinate(graph.blocks, member(graph.lists, node, 0), at)
    return probe(graph, row)


@inlined
def _shape_score(deviations: float) -> float:
    return math.log1p((min(deviations, recipe.SHAPE_CAP) / recipe.SHAPE) ** 2) if deviations else 0.0


@inlined
def _is_spike(model: Model) -> bool:
    return model.spike > model.progress.spike_limit > 0


@kernel
def score_guarded(model: Model, values: Floats) -> None:
    """Leave the row's score and threshold in the model, with what learning it will need."""
    progress = model.progress
    model.scored, model.suspect = progress.k > 0, False
    look(model)
    if not model.scored:
        return
    fill_holes(model, values)
    ready_baseline(model)
    model.own, model.suspect = _own_score(model, _probe_past_noise(model), 0)
    lift = max(progress.carry, 0.0)
    score = model.own + lift + _shape_score(model.shape)
    limit = bounded_cut(model, progress.median, progress.cut)
    # The carry and the views linger after a fault, so an alert needs evidence in the row itself.
    lacking = max(recipe.LEAST_OWN, lift / 2) - model.own - _shape_score(model.own_shape)
    bar = max(limit, score + lacking)
    if _is_spike(model):
        score = max(score, bar + recipe.SPIKE_SCORE * (1 - progress.spike_limit / model.spike))
    elif lacking >= 0:
        limit = bar
    model.score = math.exp(min(score, _HIGHEST_LOG))
    model.threshold = math.exp(limit) if np.isnan(model.settings.contamination) else progress.threshold


@kernel
def blame_views(model: Model, blame: Floats, expected: Floats) -> None:
    """Add to the neighbours' explanation: a column whose view scored more than they did comes first."""
    index, weight, usual = -1, 0.0, 0.0
    if _is_spike(model):
        index, weight, usual = model.spike_column, model.spike, model.views[model.spike_column].level
    elif _shape_score(model.shape) > max(model.own, recipe.LEAST_OWN):
        index, weight, usual = model.shape_column, model.shape, model.views[model.shape_column].mean
    if index >= 0:
        number, most = model.columns[index].number, 0.0
        for column in model.columns:
            most = max(most, blame[column.number])
        if blame[number] < most or np.isnan(expected[number]) or model.own < recipe.LEAST_OWN:
            blame[number], expected[number] = min(most + weight * weight, 1e300), usual


@inlined
def as_shared_score(score: float, threshold: float) -> float:
    """An alert of the model that keys share stays an alert, but ranks below a key's own clear alerts."""
    if score <= threshold:
        return score
    return max(
        threshold * (1 + recipe.SHARED_DAMPING * math.log(score / threshold)), np.nextafter(threshold, np.inf)
    )


@allocator
def baseline_scores(model: Model) -> tuple[Floats, float]:
    """Every baseline row's own score, oldest first, and the threshold that the tail of those gives."""
    ready_baseline(model)
    graph = model.window.graph
    by_node = floats(len(graph.counts), 0.0)
    for node in all_nodes(graph):
        by_node[node] = math.exp(min(_own_score(model, node, 1)[0], _HIGHEST_LOG))
    median, cut = tail_fit(by_row(graph, by_node), recipe.SHOULDER, recipe.REACH)
    return by_row(graph, by_node), math.exp(bounded_cut(model, math.log(median), math.log(cut)))
