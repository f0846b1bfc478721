"""What fraud looks like: confirmed frauds counted in bins, against the frauds expected in those bins.

Labels add to the first count and the stream's own events to the second, so frauds alone are enough.
An event adds the ratio that it has been given so far. Each table thus corrects only what the tables before
it have left, and two that say the same do not count twice.
"""

import math

from streamlof.engine.arrays import hash_float
from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.jit.structs import Floats
from streamlof.engine.risk import recipe

# A table is its totals, then its bins, each a pair. The hours come first, then each column's tables.
_FRAUDS, _EXPECTED = 0, 1
HOUR_TABLE = 0
HOURS_SIZE, _FINE_SIZE = 2 * (1 + recipe.HOURS), 2 * (1 + recipe.FINE_BINS)
VALUES_SIZE, DEVIATION_SIZE = _FINE_SIZE + 2 * (1 + recipe.COARSE_BINS), 2 * (1 + recipe.DEVIATION_BINS)


@inlined
def fine_table(column: int, keys: int) -> int:
    """Where a column's tables start, which is where those of the columns before it end."""
    return HOURS_SIZE + column * (VALUES_SIZE + keys * DEVIATION_SIZE)


@inlined
def coarse_table(column: int, keys: int) -> int:
    return fine_table(column, keys) + _FINE_SIZE


@inlined
def deviation_table(column: int, keys: int, key: int) -> int:
    return fine_table(column, keys) + VALUES_SIZE + key * DEVIATION_SIZE


@inlined
def coarse_bin(level: float) -> int:
    return math.floor(level * recipe.COARSE_STEPS) % recipe.COARSE_BINS


@inlined
def fine_bin(level: float) -> int:
    return math.floor(level * recipe.FINE_STEPS) % recipe.FINE_BINS


@inlined
def category_bin(code: float) -> int:
    return hash_float(code, 0) % recipe.FINE_BINS


@inlined
def deviation_bin(deviation: float) -> int:
    middle = recipe.DEVIATION_BINS / 2
    return int(min(max(deviation * recipe.DEVIATION_STEPS + middle, 0.0), recipe.DEVIATION_BINS - 1.0))


@inlined
def hour_bin(day: float) -> int:
    return int(day % 1.0 * recipe.HOURS) % recipe.HOURS


@inlined
def bin_ratio(tables: Floats, table: int, bin: int) -> float:
    """Frauds found over frauds expected; exactly 1 until there are labels."""
    at = table + 2 * (1 + bin)
    share = (tables[at + _EXPECTED] + 1) / (tables[table + _EXPECTED] + recipe.PRIOR_BINS)
    expected = tables[table + _FRAUDS] * share
    prior = recipe.PRIOR_FRAUDS + recipe.YOUNG_PRIOR / (1 + tables[table + _FRAUDS] / recipe.YOUNG_FRAUDS)
    return (tables[at + _FRAUDS] + prior) / (expected + prior)


@kernel
def count(tables: Floats, table: int, bins: int, bin: int, is_fraud: bool, weight: float) -> None:
    """Add a confirmed fraud, or an event of the stream. A table's total stays the sum of its bins."""
    total = table + (_FRAUDS if is_fraud else _EXPECTED)
    tables[total] += weight
    tables[total + 2 * (1 + bin)] += weight
    if tables[total] > (recipe.FRAUD_MEMORY if is_fraud else recipe.EVENT_MEMORY):
        for pair in range(1 + bins):
            tables[total + 2 * pair] /= 2
