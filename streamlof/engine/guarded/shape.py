"""Views of each number over time: its running mean, its roughness, and how much it remembers its past.

They show what no one row's place among its neighbours can: a spike on drift or in one of many columns, a
level that is a little off for long, and a signal that has frozen or turned rough.
"""

import math

import numpy as np

from streamlof.engine.guarded import recipe
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.model import VIEW, Model, View, is_ready
from streamlof.engine.neighbours.metric import NEAREST, NO_CAP
from streamlof.engine.views import advance, course_of, next_course


@inlined
def _resolution(view: View, named: float) -> float:
    """One excursion is two moves, and no habit: a glitch must not set the scale of a constant column."""
    return max(view.least_step * min((view.moves - 2) / recipe.HABIT, 1.0), named)


@kernel
def resolution(model: Model, index: int) -> float:
    """The smallest change that matters: the user's, or the step of a flag, a count or a coarse sensor."""
    named = model.columns[index].resolution
    return _resolution(model.views[index], named) if len(model.views) else named


@inlined
def _limit(deviation: float) -> float:
    return recipe.GLITCH * deviation if deviation > NEAREST else np.inf


@inlined
def _clipped(gap: float, deviation: float) -> float:
    return min(max(gap, -_limit(deviation)), _limit(deviation))


@inlined
def _in_units(gap: float, unit: float) -> float:
    return min(abs(gap) / unit, NO_CAP / 2) if unit > NEAREST else 0.0


@inlined
def _denoised(view: View, value: float) -> float:
    return value if abs(value - view.last) > recipe.NOISE * abs(value) else view.last


@inlined
def _usual_step(view: View, least: float) -> float:
    return max(view.roughness, view.usual_roughness, least)


@inlined
def _taken(view: View, value: float, least: float) -> tuple[float, float, float]:
    """A reading as the views take it, and the level and the roughness with it."""
    reach = most_step = np.inf
    if view.readings >= recipe.READY:
        reach, most_step = _limit(max(math.sqrt(view.variance), least)), _limit(_usual_step(view, least))
    low, high = view.level - reach, view.level + reach
    return next_course(course_of(view), value, low, high, most_step, recipe.RATE, recipe.RATE)


@inlined
def _deviations(view: View, least: float) -> tuple[float, float]:
    """Of the level and of the roughness."""
    floor = recipe.SHAPE_FLOOR * least
    return max(math.sqrt(view.level_variance), floor), max(math.sqrt(view.roughness_variance), floor)


@inlined
def _remembers(view: View) -> float:
    """The correlation of one reading with the next, or 0 if negative. On a shuffled table it is about 0."""
    return max(1 - view.step_square / (2 * view.variance), 0.0) if view.variance > 0 else 0.0


@kernel
def remembering(model: Model) -> tuple[float, float]:
    """The least and the most that any number remembers, of those that move."""
    least, most = 1.0, 0.0
    for view in model.views:
        if view.readings >= recipe.SETTLED and view.variance > 0:
            least, most = min(least, _remembers(view)), max(most, _remembers(view))
    return min(least, most), most


@kernel
def look(model: Model) -> None:
    """Leave in the model the greatest spike and the oddest shape in the row's readings, with their columns.

    `own_shape` is the part that the row itself bears out. Views linger once a fault is over.
    """
    model.spike = model.shape = model.own_shape = 0.0
    remembered = min(model.progress.learnt, model.settings.memory)
    for index in range(len(model.views)):
        view, column = model.views[index], model.columns[index]
        if view.readings < recipe.SETTLED or not column.fresh:
            continue
        value = _denoised(view, model.row[index * model.settings.shingle])
        least = _resolution(view, column.resolution)
        # The row after a spike is far from the last reading too, but not from the one before.
        jump = min(abs(value - view.last), abs(value - view.second_last), abs(value - view.level))
        spike = _in_units(jump, _usual_step(view, least))
        if spike > model.spike:
            model.spike, model.spike_column = spike, index
        # Views that came later than the baseline may have seen only a stretch of a slow cycle.
        weight = math.sqrt(_remembers(view)) * min(view.readings / remembered, 1.0)
        if weight == 0:
            continue
        value, level, roughness = _taken(view, value, least)
        of_level, of_roughness = _deviations(view, least)
        change = roughness - view.usual_roughness
        rough = weight * _in_units(change, of_roughness)
        shape = max(rough, weight * _in_units(level - view.mean, of_level))
        if shape > model.shape:
            model.shape, model.shape_column = shape, index
        step = abs(value - view.taken)
        step = min(step, abs(value - view.mean)) if change > 0 else step  # a return to normal is no fault
        if rough > model.own_shape and (step - view.usual_roughness) / change > 0.5:
            model.own_shape = rough


@inlined
def _learn_reading(view: View, value: float, named: float, memory: int) -> None:
    if view.readings == 0:
        view.last = view.taken = view.mean = value
    value, least = _denoised(view, value), _resolution(view, named)
    before = view.taken
    advance(course_of(view), *_taken(view, value, least))
    rate, gap = 1 / min(view.readings, memory), view.taken - view.mean
    view.mean += rate * gap
    view.variance += rate * (gap * gap - view.variance)
    view.step_square += rate * ((view.taken - before) ** 2 - view.step_square)
    of_level, of_roughness = view.level - view.mean, view.roughness - view.usual_roughness
    if view.readings > recipe.SETTLED:
        deviations = _deviations(view, least)
        of_level, of_roughness = _clipped(of_level, deviations[0]), _clipped(of_roughness, deviations[1])
    view.level_variance += rate * (of_level * of_level - view.level_variance)
    view.usual_roughness += rate * of_roughness
    view.roughness_variance += rate * (of_roughness * of_roughness - view.roughness_variance)
    view.moves *= 1 - 1 / memory
    if value != view.last:  # the least step creeps up, so that one odd value does not set it for ever
        step = abs(value - view.last)
        view.least_step = min(step, view.least_step * (1 + recipe.RATE)) if view.least_step else step
        view.moves += 1
    view.second_last, view.last = view.last, value


@allocator
def _start_views(model: Model, count: int) -> None:
    model.views = np.zeros(count, VIEW)


@kernel
def learn_views(model: Model) -> None:
    """A model has views only while it is ready, which most keys never are."""
    count = len(model.columns) if is_ready(model) else 0
    if len(model.views) != count:
        _start_views(model, count)
    for index in range(len(model.views)):
        column, value = model.columns[index], model.row[index * model.settings.shingle]
        if column.fresh:
            _learn_reading(model.views[index], value, column.resolution, model.settings.memory)
