"""Where ordinary scores end: the one tail fit behind every automatic threshold."""

import math

from streamlof.engine.arrays import order_statistic
from streamlof.engine.jit.compiler import kernel
from streamlof.engine.jit.structs import Floats

_LEAST_SCORE, _LARGEST_LOG = 1e-3, 460.0  # logarithms and the cut stay finite


@kernel
def tail_fit(scores: Floats, shoulder: float, reach: float) -> tuple[float, float]:
    """The median, and a cut `reach` times as far from it, in logarithms, as the `shoulder` quantile is.

    Outliers cannot move the cut while they are fewer than the share past the shoulder. Reorders the scores.
    """
    upper = math.log(max(order_statistic(scores, shoulder), _LEAST_SCORE))
    median = max(order_statistic(scores, 0.5), _LEAST_SCORE)
    return median, math.exp(min(math.log(median) + reach * (upper - math.log(median)), _LARGEST_LOG))
