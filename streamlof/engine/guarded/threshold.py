"""StreamLOF's thresholds, which it fits to a history of its scores."""

import math

import numpy as np

from streamlof.engine.arrays import quantile
from streamlof.engine.guarded import recipe
from streamlof.engine.guarded.shape import remembering
from streamlof.engine.jit.compiler import allocator, inlined
from streamlof.engine.model import Model
from streamlof.engine.neighbours.ring import column_values, pop, push
from streamlof.engine.scores.tail import tail_fit

HISTORY_WIDTH = 2  # a row's score and its spike


@inlined
def in_incident(model: Model) -> bool:
    """Several numbers that all wander never cover their space, so there new ground is less of a sign.

    A lasting step makes any number seem to wander, so that is no excuse in a long run of suspects.
    """
    rise = model.progress.carry - max(model.progress.median, 0.0) - recipe.INCIDENT
    if rise <= 0 or model.progress.suspects > recipe.SETTLED:
        return rise > 0
    room = model.progress.usual * remembering(model)[0]
    return rise > room / (room + recipe.SPARSE)


@inlined
def bounded_cut(model: Model, median: float, cut: float) -> float:
    """The log of the threshold, from a tail fit. However wild the scores, those up to its shoulder pass."""
    scale = model.progress.usual + recipe.SLACK
    ceiling = max(math.log1p(recipe.FAR / scale), recipe.LEAST_CEILING)
    bounded = min(max(cut, math.log1p(recipe.NEAR / scale)), ceiling)
    return max(bounded, median + (cut - median) / recipe.REACH)


@allocator
def refit_contamination(model: Model) -> None:
    history, share = model.history, model.settings.contamination
    if history.count and not np.isnan(share):
        model.progress.threshold = quantile(column_values(history, 0, history.count), 1 - share)


@allocator
def _refit(model: Model) -> None:
    progress, history = model.progress, model.history
    median, cut = tail_fit(column_values(history, 0, history.count), recipe.SHOULDER, recipe.REACH)
    progress.median, progress.cut, progress.since_fit = math.log(median), math.log(cut), 0
    refit_contamination(model)
    if progress.spikes >= recipe.READY:
        spikes = column_values(history, 1, progress.spikes)
        for i in range(len(spikes)):
            spikes[i] += recipe.SLACK
        cut = tail_fit(spikes, recipe.SPIKE_SHOULDER, recipe.SPIKE_REACH)[1]
        progress.spike_limit = max(cut - recipe.SLACK, recipe.LEAST_SPIKE)


@allocator
def keep_score(model: Model) -> None:
    progress, history = model.progress, model.history
    if history.count == recipe.MATURE:
        pop(history)
    scores = np.empty(HISTORY_WIDTH)
    scores[0], scores[1] = min(model.score, 1e150), model.spike
    progress.spikes += progress.spikes > 0 or model.spike > 0
    push(history, scores, 0.0)
    progress.since_fit += 1
    if progress.since_fit * recipe.REFRESHES >= history.count:
        _refit(model)
