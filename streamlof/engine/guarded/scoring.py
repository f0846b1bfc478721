"""StreamLOF: natural-neighbour LOF over a guarded, self-scaling sample of the stream."""

import math

import numpy as np

from streamlof.engine.arrays import floats, quantile, scramble
from streamlof.engine.guarded import recipe
from streamlof.engine.guarded.recent import NO_SPIKE, learn_recent, spike_score
from streamlof.engine.guarded.scaling import clipped_mean, note_vanishing, reach_floor, rescale_baseline
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.structs import Floats
from streamlof.engine.model import Model, is_ready
from streamlof.engine.neighbours.blocks import coordinate
from streamlof.engine.neighbours.graph import all_nodes, probe, set_floor
from streamlof.engine.neighbours.lists import distance_at, member
from streamlof.engine.neighbours.metric import weighted_gap
from streamlof.engine.neighbours.ring import column_values, pop, push
from streamlof.engine.neighbours.window import admit, expire_until, ready_graph
from streamlof.engine.scores.density import (
    HIGHEST_SCORE,
    all_densities,
    density,
    mean_reach,
    neighbour_densities,
    neighbourhood,
)
from streamlof.engine.scores.factors import by_row
from streamlof.engine.scores.natural import eigenvalue
from streamlof.engine.scores.tail import tail_fit

HISTORY_WIDTH = 2  # a row's score and its spike score
_HIGHEST_LOG = math.log(HIGHEST_SCORE)


@kernel
def _ready_baseline(model: Model) -> None:
    ready_graph(model.window, model.progress.k)
    set_floor(model.window.graph, model.progress.floor)


@inlined
def _maturity(model: Model) -> float:
    return min(model.window.ring.count / min(model.window.size, recipe.MATURE), 1.0)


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
        apart = in_numbers > recipe.GUARD_GAP + recipe.YOUNG_GAP * (1 - _maturity(model))
        suspect = apart or model.progress.carry - max(model.progress.median, 0.0) > recipe.GUARD_CARRY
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
def _bounded_cut(model: Model, cut: float) -> float:
    scale = model.progress.usual + recipe.SLACK
    ceiling = max(math.log1p(recipe.FAR / scale), recipe.LEAST_CEILING)
    return min(max(cut, math.log1p(recipe.NEAR / scale)), ceiling)


@inlined
def _limit(model: Model, lift: float) -> float:
    """The log of the threshold."""
    median = max(model.progress.median, 0.0)
    rise = max(lift - median - recipe.EASING_FROM, 0.0)
    eased = _bounded_cut(model, model.progress.cut) - recipe.EASING * rise
    own = min(max(recipe.DRIFT * median, recipe.LEAST_OWN), recipe.MOST_OWN)
    return max(eased, lift + own * (1 + recipe.DRIFT_SLOPE * lift))


@kernel
def score_guarded(model: Model) -> None:
    """Leave the row's score and threshold in the model, with what learning it will need."""
    progress = model.progress
    model.scored = progress.k > 0
    model.spike = spike_score(model)
    if not model.scored:
        return
    _ready_baseline(model)
    model.own, model.suspect = _own_score(model, _probe_past_noise(model), 0)
    lift = max(progress.carry, 0.0)
    score, limit = model.own + lift, _limit(model, lift)
    model.by_recent = progress.spike_cut > 0 and model.spike > progress.spike_cut
    if model.by_recent:
        excess = recipe.SPIKE_POWER * (model.spike - progress.spike_cut)
        score = max(score, limit + min(excess, recipe.SPIKE_CAP))
    model.score = math.exp(min(score, _HIGHEST_LOG))
    model.threshold = math.exp(limit) if np.isnan(model.settings.contamination) else progress.threshold


@inlined
def as_shared_score(score: float, threshold: float) -> float:
    """An alert of the model that keys share stays an alert, but ranks below a key's own clear alerts."""
    if score <= threshold:
        return score
    return max(
        threshold * (1 + recipe.SHARED_DAMPING * math.log(score / threshold)), np.nextafter(threshold, np.inf)
    )


@allocator
def refit_contamination(model: Model) -> None:
    history, share = model.history, model.settings.contamination
    if history.count and not np.isnan(share):
        model.progress.threshold = quantile(column_values(history, 0, history.count), 1 - share)


@allocator
def _refit_thresholds(model: Model) -> None:
    progress, history = model.progress, model.history
    scores = column_values(history, 0, history.count)
    median, cut = tail_fit(scores, recipe.SHOULDER, recipe.REACH)
    progress.median, progress.cut = math.log(median), math.log(cut)
    refit_contamination(model)
    spikes, count = column_values(history, 1, history.count), 0
    for spike in spikes:
        spikes[count] = math.exp(spike)
        count += spike != NO_SPIKE
    if count >= recipe.RECENT_ROWS:
        cut = tail_fit(spikes[:count], recipe.RECENT_SHOULDER, recipe.RECENT_REACH)[1]
        progress.spike_cut = max(math.log(cut), recipe.RECENT_LEAST_CUT)


@inlined
def _sampling_rate(model: Model, held: int, size: int) -> float:
    """A full store takes rows at the rate that spreads it over the memory."""
    return 1.0 if held < size else min(size / min(model.progress.learnt, model.settings.memory), 1.0)


@inlined
def _is_sampled(model: Model, held: int, size: int, share: float) -> bool:
    """The draw hashes the count, so that runs repeat."""
    return scramble(model.progress.learnt) * 2.0**-63 < share * _sampling_rate(model, held, size)


@allocator
def _keep_score(model: Model) -> None:
    progress, history = model.progress, model.history
    if history.count == recipe.HISTORY_ROWS:
        pop(history)
    scores = np.empty(HISTORY_WIDTH)
    scores[0], scores[1] = min(model.score, 1e150), model.spike
    push(history, scores, 0.0)
    progress.since_fit += 1
    if progress.since_fit * recipe.REFRESHES >= history.count:
        progress.since_fit = 0
        _refit_thresholds(model)


@allocator
def _refresh(model: Model) -> None:
    """New weights if they have moved, then k, and the usual reach distance with that k."""
    window, progress = model.window, model.progress
    rescale_baseline(model)
    root = math.sqrt(min(window.ring.count, recipe.MATURE))
    ready_graph(window, max(progress.k, math.ceil(recipe.LEAST_K * root)))
    found = eigenvalue(window.graph, int(recipe.MOST_K * root))
    progress.k = progress.eigenvalue = max(found, math.ceil(recipe.LEAST_K * root))
    progress.floor = 0.0
    _ready_baseline(model)
    nodes, reaches = all_nodes(window.graph), floats(len(window.graph.counts), 0.0)
    all_densities(window.graph, nodes)
    for node in nodes:
        reaches[node] = 1 / density(window.graph, node)
    progress.usual = clipped_mean(by_row(window.graph, reaches), reaches)
    progress.floor, progress.since_refresh = reach_floor(model), 0


@kernel
def _admits(model: Model) -> bool:
    progress, window = model.progress, model.window
    progress.suspects = progress.suspects + 1 if model.scored and model.suspect else 0
    guarded = is_ready(model) and 0 < progress.suspects <= recipe.PATIENCE * _maturity(model) ** 2
    return _is_sampled(model, window.ring.count, window.size, recipe.GUARD_SHARE if guarded else 1.0)


@kernel
def _count_admission(model: Model) -> bool:
    """Return whether a column that was too new to count now does."""
    model.progress.since_refresh += 1
    held, size, matured = model.window.ring.count, model.window.size, False
    for column in model.columns:
        missed = column.absent * _sampling_rate(model, held, size)
        if column.vanished and missed > max(recipe.STALE * held, recipe.READY):
            column.real = 0  # if it returns, it is a new column
        elif column.real < size:
            column.real += 1
            matured |= column.real == recipe.READY < held
    return matured


@kernel
def learn_guarded(model: Model, new_columns: bool) -> None:
    """Learn `model.row`, which `score_guarded` has just scored."""
    window, progress = model.window, model.progress
    if progress.learnt < model.settings.shingle:
        return
    if model.scored:
        progress.carry += recipe.CARRY_RATE * (min(model.own, recipe.CARRY_CAP) - progress.carry)
        if _is_sampled(model, model.history.count, recipe.HISTORY_ROWS, 1.0):
            _keep_score(model)
    if model.settings.duration < np.inf:
        progress.since_refresh += expire_until(window, model.timing.clock - model.settings.duration)
    due = columns_changed = note_vanishing(model) or new_columns
    if _admits(model):
        admit(window, model.row, model.timing.claimed)
        due |= _count_admission(model)
    if window.ring.count < recipe.FIRST_SCORED or len(model.columns) == 0:
        progress.k = 0
    elif due or progress.k == 0 or progress.since_refresh * recipe.REFRESHES >= window.ring.count:
        _refresh(model)
    learn_recent(model, columns_changed)


@allocator
def baseline_scores(model: Model) -> tuple[Floats, float]:
    """Every baseline row's own score, oldest first, and the threshold that the tail of those gives."""
    _ready_baseline(model)
    graph = model.window.graph
    by_node = floats(len(graph.counts), 0.0)
    for node in all_nodes(graph):
        by_node[node] = math.exp(min(_own_score(model, node, 1)[0], _HIGHEST_LOG))
    cut = tail_fit(by_row(graph, by_node), recipe.SHOULDER, recipe.REACH)[1]
    return by_row(graph, by_node), math.exp(_bounded_cut(model, math.log(cut)))
