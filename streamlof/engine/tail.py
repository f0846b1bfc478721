"""Where ordinary scores end: the one tail fit behind every automatic threshold."""

import math

import numpy as np

from streamlof.engine.arrays import quantile
from streamlof.engine.compiler import allocator, inlined
from streamlof.engine.structs import Floats

_LARGEST_LOG = 460.0  # a cut stays finite


@inlined
def _log(score: float) -> float:
    return math.log(max(score, 1e-3))


@allocator
def tail_cut(scores: Floats, shoulder: float, reach: float) -> float:
    """Go `reach` times as far from the median log score as the `shoulder` quantile is. Reorders the scores.

    Outliers cannot move the cut while they are fewer than the share past the shoulder.
    """
    upper = _log(quantile(scores, shoulder))
    median = _log(quantile(scores[: int(np.ceil(shoulder * len(scores)))], 0.5 / shoulder))
    return math.exp(min(median + reach * (upper - median), _LARGEST_LOG))
