"""The two exact detectors: a plain window, scored by a textbook factor."""

import numpy as np

from streamlof.engine.arrays import quantile, tally
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.structs import Floats
from streamlof.engine.model import FIXED_K, Model, is_ready
from streamlof.engine.neighbours.graph import probe
from streamlof.engine.neighbours.ring import column_values
from streamlof.engine.neighbours.window import Window, admit, drop_graph, expire_until, ready_graph, reweigh
from streamlof.engine.scores.factors import NANOF, NOF, new_row_factor, window_factors
from streamlof.engine.scores.natural import eigenvalue, nof_k
from streamlof.engine.scores.tail import tail_fit

LEAST_CUT = 1.8
_SHOULDER, _REACH = 0.85, 5.0
_REFRESHES = 10  # for each window's worth of rows
_THRESHOLD_ROWS = 300  # with no λ to keep up with, a refresh can wait this long, or a third of the window
_ID_EVIDENCE = 10  # rows in which a column of ids shows itself
_ID_SHARE = 0.8  # of its values that stand alone


@allocator
def holds_ids(window: Window, at: int, age: int) -> bool:
    """Whether hardly a category repeats. Such a column would only add the same to every distance."""
    values = column_values(window.ring, at, age)
    return len(values) >= _ID_EVIDENCE and tally(values, 1)[1] > _ID_SHARE * len(values)


@allocator
def window_threshold(model: Model, scores: Floats, automatic: float) -> float:
    """The threshold that a window's in-sample scores give; `automatic`, unless NaN, stands for the fit."""
    settings = model.settings
    if not np.isnan(settings.threshold):
        return settings.threshold
    if not np.isnan(settings.contamination):
        return quantile(scores, 1 - settings.contamination)
    if not np.isnan(automatic):
        return automatic
    shift = 1.0 if settings.factor == NANOF else 0.0  # its ordinary scores are near 0, not near 1
    for i in range(len(scores)):
        scores[i] += shift
    return max(tail_fit(scores, _SHOULDER, _REACH)[1] - shift, LEAST_CUT)


@kernel
def present_k(model: Model) -> tuple[int, int]:
    """The factor's k, and λ if the detector has one, for the window as it stands."""
    if model.settings.detector == FIXED_K:
        return model.settings.k, 0
    ready_graph(model.window, model.progress.k)
    found = eigenvalue(model.window.graph, model.window.ring.count)
    return nof_k(model.window.graph) if model.settings.factor == NOF else found, found


@allocator
def refit_exact(model: Model) -> None:
    progress = model.progress
    if np.isnan(model.settings.threshold):
        ready_graph(model.window, progress.k)
        scores = window_factors(model.window.graph, model.settings.factor)
        progress.threshold = window_threshold(model, scores, np.nan)


@kernel
def score_exact(model: Model) -> None:
    ready_graph(model.window, model.progress.k)
    graph = model.window.graph
    model.score = new_row_factor(graph, model.settings.factor, probe(graph, model.row))
    model.threshold = model.progress.threshold


@inlined
def _has_young_category(model: Model) -> bool:
    young = False
    for column in model.columns:
        young |= column.categorical and column.age == _ID_EVIDENCE
    return young


@inlined
def _is_due(model: Model, learnt: int, held: int) -> bool:
    can_wait = model.settings.detector == FIXED_K and learnt < min(_THRESHOLD_ROWS, held // 3)
    return learnt * _REFRESHES >= held and not can_wait


@kernel
def learn_exact(model: Model, unscored: int) -> None:
    """Learn `model.row`. `unscored` more rows will be learnt before any is scored."""
    window, progress = model.window, model.progress
    if unscored > window.ring.count // 2 + 16:
        drop_graph(window)  # a new one will cost less than keeping this one up
    admit(window, model.row, model.timing.claimed)
    if model.settings.duration < np.inf:
        expire_until(window, model.timing.clock - model.settings.duration)
    progress.since_refresh += 1
    held = window.ring.count
    due = progress.k == 0 or _is_due(model, progress.since_refresh, held) or _has_young_category(model)
    if due:
        progress.since_refresh = 0
        for at in range(len(model.columns)):
            if model.columns[at].categorical:
                reweigh(window, at, 0.0 if holds_ids(window, at, model.columns[at].age) else 1.0, 1.0)
    if not is_ready(model):
        progress.k, progress.eigenvalue, progress.threshold = 0, 0, LEAST_CUT
    elif due and _is_due(model, unscored, min(held + unscored, window.size)):
        progress.k = max(progress.k, 1)  # a later refresh would overwrite this one unread
    elif due:
        progress.k, progress.eigenvalue = present_k(model)
        refit_exact(model)
