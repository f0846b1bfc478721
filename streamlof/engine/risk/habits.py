"""An entity's habits: the mean and spread of each number on a log scale, and the marks of confirmed frauds.

A detector measures in a field's own units, where every small amount is alike. Habits see ratios.
"""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.jit.structs import Floats
from streamlof.engine.risk import recipe

# For each column. Levels from ABOVE up, and from BELOW down, are like a confirmed fraud; 0 is no mark.
WEIGHT, MEAN, VARIANCE, ABOVE, BELOW, HABIT_WIDTH = range(6)


@inlined
def level_of(value: float) -> float:
    return math.copysign(math.log(abs(value) + recipe.LINEAR_BELOW) - math.log(recipe.LINEAR_BELOW), value)


@inlined
def value_of(level: float) -> float:
    return math.copysign(math.exp(abs(level) + math.log(recipe.LINEAR_BELOW)) - recipe.LINEAR_BELOW, level)


@kernel
def habit(own: Floats, stream: Floats, column: int) -> tuple[float, float]:
    """The usual level and its spread. An entity that has seen little borrows both from the stream."""
    at = column * HABIT_WIDTH
    weight = mean = variance = 0.0
    if at < len(own):
        weight, mean, variance = own[at + WEIGHT], own[at + MEAN], own[at + VARIANCE]
    mean += (stream[at + MEAN] - mean) * recipe.BORROWED_MEAN / (weight + recipe.BORROWED_MEAN)
    borrowed = recipe.OWN_VARIANCE * stream[at + VARIANCE]
    variance += (borrowed - variance) * recipe.BORROWED_SPREAD / (weight + recipe.BORROWED_SPREAD)
    return mean, max(math.sqrt(variance), recipe.LEAST_SPREAD)


@inlined
def is_known(stream: Floats, column: int) -> bool:
    """Whether the stream has had enough values in a column to lend a spread."""
    return stream[column * HABIT_WIDTH + WEIGHT] >= recipe.KNOWN_FROM


@inlined
def oddity_of(deviation: float) -> float:
    """On the scale of the log of a detector's score."""
    oddity = min(math.log1p(deviation * deviation / 4), recipe.MOST_ODDITY)
    return oddity if deviation > 0 else recipe.SMALL_VALUES * oddity


@kernel
def learn_level(
    habits: Floats, column: int, level: float, reach: float, weight: float, memory: float
) -> None:
    """Move a habit towards a level, which counts as no further off than `reach` once there is a habit."""
    at = column * HABIT_WIDTH
    step = level - habits[at + MEAN]
    if habits[at + WEIGHT] >= recipe.BORROWED_SPREAD:
        step = min(max(step, -reach), reach)
    habits[at + WEIGHT] = min(habits[at + WEIGHT] + weight, memory)
    rate = weight / habits[at + WEIGHT]
    habits[at + MEAN] += rate * step
    habits[at + VARIANCE] = (1 - rate) * (habits[at + VARIANCE] + rate * step * step)


@inlined
def _mark_passed(habits: Floats, column: int, level: float) -> int:
    """Where the mark that a level passes is kept, or -1."""
    at = column * HABIT_WIDTH
    if at < len(habits) and habits[at + ABOVE] != 0 and level >= habits[at + ABOVE]:
        return at + ABOVE
    if at < len(habits) and habits[at + BELOW] != 0 and level <= habits[at + BELOW]:
        return at + BELOW
    return -1


@inlined
def is_marked(habits: Floats, column: int, level: float) -> bool:
    return _mark_passed(habits, column, level) >= 0


@kernel
def mark(habits: Floats, column: int, level: float, usual: float, spread: float) -> None:
    """A fraud was confirmed at this level. If that is far from the habit, remember it."""
    bound = level - recipe.MARK_WIDTH * (level - usual)
    if abs(level - usual) > recipe.MARKED_FROM * spread and not is_marked(habits, column, bound):
        habits[column * HABIT_WIDTH + (ABOVE if level > usual else BELOW)] = bound


@kernel
def unmark(habits: Floats, column: int, level: float) -> None:
    """An event at this level was confirmed honest."""
    at = _mark_passed(habits, column, level)
    if at >= 0:
        habits[at] = 0.0
