"""StreamLOF's baseline: which rows it admits, and the k and the usual distance that go with them."""

import math

import numpy as np

from streamlof.engine.arrays import floats, order_statistic, scramble
from streamlof.engine.guarded import recipe
from streamlof.engine.guarded.holes import keep_stand_ins, note_vanishing
from streamlof.engine.guarded.scaling import clipped_mean, coarsest_step, is_overweight, rescale_baseline
from streamlof.engine.guarded.shape import learn_views
from streamlof.engine.guarded.threshold import in_incident, keep_score
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.model import Model, is_ready
from streamlof.engine.neighbours.graph import Graph, all_nodes, deepen, node_of, set_floor
from streamlof.engine.neighbours.lists import distance_at, member
from streamlof.engine.neighbours.window import admit, expire_until, ready_graph
from streamlof.engine.scores.density import all_densities, density
from streamlof.engine.scores.factors import by_row
from streamlof.engine.scores.natural import eigenvalue


@kernel
def ready_baseline(model: Model) -> None:
    ready_graph(model.window, model.progress.k)
    set_floor(model.window.graph, model.progress.floor)


@inlined
def maturity(model: Model) -> float:
    return min(model.window.ring.count / min(model.window.size, recipe.MATURE), 1.0)


@kernel
def _cluster_size(graph: Graph, node: int) -> int:
    """The rows before the first leap in a row's distances; SETTLED if there is none so soon."""
    deepen(graph, node, recipe.SETTLED)
    rows = near = 0.0
    for entry in range(min(graph.lists.nodes[node].length, recipe.SETTLED)):
        far = distance_at(graph.lists, node, entry)
        if entry > 1 and far + recipe.SLACK > recipe.CLUSTER_EDGE * (near + recipe.SLACK):
            return min(int(rows), recipe.SETTLED)
        rows, near = rows + graph.counts[member(graph.lists, node, entry)], far
    return recipe.SETTLED


@allocator
def _choose_k(model: Model) -> int:
    """The natural eigenvalue, within limits. Where most clusters are small, k must fit inside the smaller."""
    window = model.window
    root = math.sqrt(min(window.ring.count, recipe.MATURE))
    ready_graph(window, max(model.progress.k, recipe.FEWEST_K))
    k = max(eigenvalue(window.graph, int(root)), recipe.FEWEST_K)
    sizes = floats(recipe.PROBES, recipe.SETTLED)
    for i in range(recipe.PROBES if window.ring.count > recipe.SETTLED else 0):
        sizes[i] = _cluster_size(window.graph, node_of(window.graph, i * window.ring.count // recipe.PROBES))
    usual = order_statistic(sizes, 0.5)
    model.progress.clustered = usual < recipe.SETTLED
    return min(k, max(int(recipe.CLUSTER_SHARE * usual), recipe.FEWEST_K)) if model.progress.clustered else k


@allocator
def _refresh(model: Model) -> None:
    """New weights if they have moved, then k, and the usual reach distance with that k."""
    window, progress = model.window, model.progress
    rescale_baseline(model)
    progress.k = progress.eigenvalue = _choose_k(model)
    progress.floor = 0.0
    ready_baseline(model)
    nodes, reaches = all_nodes(window.graph), floats(len(window.graph.counts), 0.0)
    all_densities(window.graph, nodes)
    for node in nodes:
        reaches[node] = 1 / density(window.graph, node)
    progress.floor = max(recipe.FLOOR, coarsest_step(model) / 2)  # so a change of one step is no alert
    progress.usual = max(clipped_mean(by_row(window.graph, reaches), reaches), progress.floor)
    progress.since_refresh = 0


@inlined
def _is_sampled(model: Model, is_full: bool, size: int, share: float) -> bool:
    """A full store takes rows at the rate that spreads it over the memory. The draw hashes the count."""
    rate = min(size / min(model.progress.learnt, model.settings.memory), 1.0) if is_full else 1.0
    return scramble(model.progress.learnt) * 2.0**-63 < share * rate


@inlined
def _is_guarded(model: Model) -> bool:
    patience = min(recipe.PATIENCE * maturity(model) ** 2, model.settings.memory / 5)
    return is_ready(model) and 0 < model.progress.suspects <= patience


@kernel
def _admits(model: Model) -> bool:
    """A change that has outlasted the guard goes in unsampled, and so do a new column's first values."""
    window, guarded = model.window, _is_guarded(model)
    hurry = model.suspect and not guarded
    for column in model.columns:
        hurry |= column.real < recipe.READY and not column.absent
    is_full = window.ring.count == window.size
    return _is_sampled(model, is_full and not hurry, window.size, recipe.GUARD_SHARE if guarded else 1.0)


@kernel
def _count_admission(model: Model) -> bool:
    """Return whether a column that was too new to count now does."""
    model.progress.since_refresh += 1
    matured = False
    for column in model.columns:
        if not column.vanished and column.real < model.window.size:
            column.real += 1
            matured |= column.real == recipe.READY < model.window.ring.count
    return matured


@inlined
def _is_stale(model: Model) -> bool:
    return model.progress.since_refresh >= max(
        model.window.ring.count / recipe.REFRESHES, recipe.FIRST_SCORED
    )


@kernel
def learn_guarded(model: Model, new_columns: bool) -> None:
    """Learn `model.row`, which `score_guarded` has just scored."""
    window, progress = model.window, model.progress
    learn_views(model)
    due = note_vanishing(model) or new_columns or is_overweight(model)
    keep_stand_ins(model)
    if progress.learnt < model.settings.shingle:
        return
    progress.suspects = progress.suspects + 1 if model.suspect else 0
    if model.scored:
        share = recipe.GUARD_SHARE if _is_guarded(model) and in_incident(model) else 1.0
        if _is_sampled(model, model.history.count == recipe.MATURE, recipe.MATURE, share):
            keep_score(model)  # guarded too, or the threshold would rise with a lasting fault
        progress.carry += recipe.RATE * (model.own - progress.carry)
    if model.settings.duration < np.inf:
        progress.since_refresh += expire_until(window, model.timing.clock - model.settings.duration)
    if _admits(model):
        admit(window, model.row, model.timing.claimed)
        due |= _count_admission(model)
    if window.ring.count < recipe.FIRST_SCORED or len(model.columns) == 0:
        progress.k = 0
    elif due or progress.k == 0 or _is_stale(model):
        _refresh(model)
