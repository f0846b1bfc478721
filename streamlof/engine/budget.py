"""The decide stage: one threshold for all keys, which flags a given share of the latest scores."""

import numpy as np

from streamlof.engine.arrays import floats, quantile
from streamlof.engine.jit.compiler import allocator, entry, kernel
from streamlof.engine.jit.lanes import move
from streamlof.engine.jit.structs import Floats, borrow, struct
from streamlof.engine.jit.transfer import Transfer
from streamlof.engine.job import JUDGE, LEARN, ORDINARY, OUTLIER, SOUND, Job

_REFITS = 10  # for each history's worth of scores


@struct
class Budget:
    share: float
    size: int  # of the history, once full
    count: int  # the scores taken
    fitted: int  # the count at the last fit
    threshold: float  # NaN until there have been enough scores to expect one alert
    history: Floats  # a ring


BUDGET = Transfer(Budget, threshold=np.nan)


@allocator
def _fit(budget: Budget) -> None:
    held = min(budget.count, budget.size)
    if held * budget.share >= 1:
        budget.threshold = quantile(budget.history[:held].copy(), 1 - budget.share)
    budget.fitted = budget.count


@allocator
def _grow(budget: Budget) -> None:
    history = floats(min(2 * budget.count + 16, budget.size), 0.0)
    move(budget.history, 0, history, 0, budget.count)
    budget.history = history


@kernel
def _decide(job: Job, budget: Budget, mode: int) -> None:
    for row in range(len(job.verdicts)):
        if job.verdicts[row] < ORDINARY:
            continue
        if not np.isnan(budget.threshold):
            flagged = mode & JUDGE > 0 and job.scores[row] > budget.threshold
            job.thresholds[row], job.verdicts[row] = budget.threshold, OUTLIER if flagged else ORDINARY
        if mode & LEARN and job.uses[row] == SOUND:
            if budget.count == len(budget.history) < budget.size:
                _grow(budget)
            budget.history[budget.count % budget.size] = job.scores[row]
            budget.count += 1
            if (budget.count - budget.fitted) * _REFITS >= min(budget.count, budget.size):
                _fit(budget)


@entry
def decide(job: int, budget: int, mode: int) -> int:
    _decide(borrow(Job, job), borrow(Budget, budget), mode)
    return 1


@entry
def refit(budget: int) -> None:
    _fit(borrow(Budget, budget))
