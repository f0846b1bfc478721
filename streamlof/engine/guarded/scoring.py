"""StreamLOF's score: natural-neighbour LOF over a guarded, self-scaling sample of the stream."""

import math

import numpy as np

from streamlof.engine.arrays import floats
from streamlof.engine.guarded import recipe
from streamlof.engine.guarded.baseline import maturity, ready_baseline
from streamlof.engine.guarded.holes import fill_holes
from streamlof.engine.guarded.shape import look, remembering
from streamlof.engine.guarded.threshold import bounded_cut, in_incident
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.structs import Floats
from streamlof.engine.model import Model
from streamlof.engine.neighbours.blocks import coordinate
from streamlof.engine.neighbours.graph import all_nodes, probe
from streamlof.engine.neighbours.lists import distance_at, member
from streamlof.engine.neighbours.metric import NO_CAP, weighted_gap
from streamlof.engine.scores.density import HIGHEST_SCORE, mean_reach, neighbour_densities, neighbourhood
from streamlof.engine.scores.factors import by_row
from streamlof.engine.scores.tail import tail_fit

_HIGHEST_LOG = math.log(HIGHEST_SCORE)


@inlined
def _tamed(model: Model, at: int, gap: float) -> float:
    """A gap shrunk by its column's tail, if the stream's spikes too show that wild values are common."""
    if not len(model.views) or gap <= recipe.SLACK or model.window.metric.caps[at] < NO_CAP:
        return gap
    tail = model.views[at // model.settings.shingle].tail
    wildness = min(tail * tail, math.sqrt(model.progress.spike_limit / recipe.LEAST_SPIKE))
    return max(gap / wildness, recipe.SLACK) if wildness > 1 else gap


@kernel
def _gaps(model: Model, node: int, own: int) -> tuple[float, float, float]:
    """From the row to its farthest neighbours: the largest gap in any one column, and in any number.

    Then the share of the distance that is left once the largest is tamed. Skewed data often has one wild
    value in a row, and seldom two.
    """
    graph = model.window.graph
    span, widest, in_numbers, left = neighbourhood(graph, node, own), 0.0, 0.0, 0.0
    for entry in range(span - 1, -1, -1):
        if distance_at(graph.lists, node, entry) < distance_at(graph.lists, node, span - 1):
            break
        neighbour, total, most, where = member(graph.lists, node, entry), 0.0, 0.0, 0
        for at in range(len(model.row)):
            value = coordinate(graph.blocks, node, at) if own else model.row[at]
            other = coordinate(graph.blocks, neighbour, at)
            gap = weighted_gap(model.window.metric, at, value, other)
            total += gap
            if gap > most:
                most, where = gap, at
            if gap > in_numbers and not model.columns[at // model.settings.shingle].categorical:
                in_numbers = gap
        widest = max(widest, most)
        left = max(left, (total - most + _tamed(model, where, most)) / total if total else 1.0)
    return widest, in_numbers, left


@kernel
def _own_score(model: Model, node: int, own: int) -> tuple[float, bool]:
    """The log of LOF and the global factor blended, and whether the row is suspect."""
    graph, scale = model.window.graph, model.progress.usual + recipe.SLACK
    total, rows = neighbour_densities(graph, node, own)
    reach = mean_reach(graph, node, own)
    local, far, suspect = total / rows * reach, (reach + recipe.SLACK) / scale, False
    if far > recipe.GUARD:
        widest, in_numbers, left = _gaps(model, node, own)
        tamed = max((reach * left + recipe.SLACK) / scale, recipe.GUARD)
        local *= tamed / far
        # Columns that move together would count one small step many times over.
        far = min(tamed, max(1 + recipe.WIDEST * widest * model.settings.shingle, recipe.GUARD))
        # Categories play no part here, or the guard would starve each one that fell below k rows.
        apart = in_numbers > recipe.GUARD_GAP * (2 - maturity(model) + model.progress.clustered)
        suspect = apart or in_incident(model)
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
def _weight_of_past(model: Model) -> float:
    """Of the carry and the views. Where many numbers all forget their past, a row speaks for itself."""
    return recipe.SPARSE / (recipe.SPARSE + model.progress.usual * (1 - remembering(model)[1]))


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
    past, carry = _weight_of_past(model), max(progress.carry, 0.0)
    lift = max(past * carry, min(carry, model.own))  # in full as far as the row bears it out
    score = model.own + lift + past * _shape_score(model.shape)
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
    elif _weight_of_past(model) * _shape_score(model.shape) > max(model.own, recipe.LEAST_OWN):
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
