"""The views of one reading, and how novel the most novel of them is."""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.views import advance, course_of, next_course
from streamlof.engine.watch import tuning
from streamlof.engine.watch.envelope import hold_line, is_known, note, signed_for
from streamlof.engine.watch.routine import NO_CELL, doubt_of
from streamlof.engine.watch.state import (
    DAY,
    DOWN,
    JUMP,
    LEVEL,
    REPEATS,
    SCORE,
    SPREAD,
    UP,
    VALUE,
    WEEK,
    Field,
    Watch,
)

MOST_NOVELTY = 1e6
_BOTH = 3


@inlined
def mean_of(field: Field, view: int) -> float:
    if view == LEVEL:
        return field.level
    return field.roughness if view == SPREAD else field.day if view == DAY else field.week


@inlined
def _bulk(watch: Watch, at: int) -> float:
    up, down = watch.sides[at, VALUE, UP], watch.sides[at, VALUE, DOWN]
    return tuning.BULK * (up.scatter + down.scatter + abs(up.usual + down.usual))


@inlined
def _bounds(watch: Watch, at: int) -> tuple[float, float]:
    """Where running means cut a value, so that a spike is no shift and leaves no long wake."""
    up, down = watch.sides[at, VALUE, UP], watch.sides[at, VALUE, DOWN]
    if not is_known(up) or up.unit == 0 or down.unit == 0:
        return -math.inf, math.inf
    high, low = up.record + tuning.CLIP * up.unit, down.record + tuning.CLIP * down.unit
    bulk = _bulk(watch, at)
    if bulk > 0:
        high, low = min(high, up.usual + bulk), min(low, down.usual + bulk)
    return -low, high


@inlined
def _past(value: float, high: float, negated_low: float, most: float) -> float:
    return min(max(value - high, 0.0), most) - min(max(-value - negated_low, 0.0), most)


@inlined
def _is_routine_edge(watch: Watch, at: int) -> bool:
    """Whether the field has leapt, as a sure routine has it do at about this time."""
    field, jumps = watch.fields[at], watch.sides[at, JUMP, UP]
    span = (watch.bands[at, UP].excuse + watch.bands[at, DOWN].excuse) * (1 + tuning.EXCUSE)
    return jumps.usual + jumps.unit < abs(field.jump) <= span and doubt_of(field, DAY) == 1


@kernel
def _excused_sides(watch: Watch, at: int, value: float, cell: int, ignored: int) -> tuple[int, int]:
    """A bit for each side on which no view may page, and the same for the value and the level alone."""
    field = watch.fields[at]
    always = by_routine = 0
    for way in range(2):
        side, signed = watch.sides[at, VALUE, way], signed_for(way, value)
        if ignored >> way & 1 or signed <= (field.pardon_down if way else field.pardon_up):
            always |= 1 << way
        if cell != NO_CELL:
            reach = watch.bands[at, way].excuse
            margin = side.unit + tuning.EXCUSE * (reach - side.usual)
            if reach > side.usual + side.unit and signed <= reach + margin:
                by_routine |= 1 << way
        if (always | by_routine) >> way & 1 and signed > side.usual + side.unit:
            field.calm, field.calm_side = tuning.CALM_ROWS + 1, way
    if cell != NO_CELL and _is_routine_edge(watch, at):
        field.calm, field.calm_side = tuning.CALM_ROWS + 1, DOWN if field.jump < 0 else UP
    if field.calm:
        field.calm -= 1
    return always, by_routine


@inlined
def _judge(watch: Watch, at: int, view: int, value: float, excused: int, bar: float, learns: bool) -> None:
    field = watch.fields[at]
    for way in range(2):
        side, signed = watch.sides[at, view, way], signed_for(way, value)
        if learns and (view == VALUE or field.readings > tuning.LEVEL_ROWS):  # a mean of a few rows is wild
            note(side, signed)
        novelty = 0.0
        if signed > side.record and side.unit > 0 and is_known(side) and not excused >> way & 1:
            novelty = min((signed - side.record) / side.unit, MOST_NOVELTY)
        if signed > side.cap:
            novelty = max(novelty, bar)
        if novelty > field.novelty:
            field.novel_view, field.novel_side = view, way
        field.novelty = max(field.novelty, novelty) + tuning.OTHER_VIEWS * min(field.novelty, novelty)
        if view >= LEVEL and novelty > field.lasting and field.lasting < tuning.HOLD * max(bar, tuning.BAR):
            field.lasting, field.lasting_view, field.lasting_side = novelty, view, way


@kernel
def _judge_constant(watch: Watch, at: int, value: float, excused: int) -> None:
    """A constant has no unit, so a move counts by how long it lasts, and less where flags are common."""
    field, key = watch.fields[at], watch.key[0]
    up, down = watch.sides[at, VALUE, UP], watch.sides[at, VALUE, DOWN]
    way = UP if value > up.record else DOWN
    if -down.record - 1e-9 * abs(value) <= value <= up.record + 1e-9 * abs(value):
        key.debuts += field.moved > 0
        field.moved = 0
    elif not excused >> way & 1:
        field.moved += 1
        field.novelty = tuning.DEBUT * min(field.moved, tuning.LASTING) / (1 + key.debuts)
        field.novel_view, field.novel_side = VALUE, way
        if field.moved > 1:
            field.lasting, field.lasting_view, field.lasting_side = field.novelty, LEVEL, way


@inlined
def _judge_stillness(watch: Watch, at: int) -> None:
    """Each halving of a spread that has been even is one unit. Repeats are left to the watcher of runs."""
    field, side, repeats = watch.fields[at], watch.sides[at, SPREAD, DOWN], watch.habits[at, REPEATS]
    is_known_well = side.blocks >= tuning.RUN_BLOCKS and repeats.run == 0 and repeats.longest < tuning.LASTING
    least, usual_most = -side.record, watch.sides[at, SPREAD, UP].usual
    if is_known_well and 0 < field.roughness < least and least > tuning.EVEN * usual_most:
        novelty = math.log2(least / field.roughness)
        if novelty > max(field.novelty, field.lasting):
            field.novelty, field.novel_view, field.novel_side = novelty, SPREAD, DOWN
            field.lasting, field.lasting_view, field.lasting_side = novelty, SPREAD, DOWN


@kernel
def judge_reading(
    watch: Watch, at: int, value: float, cell: int, ignored: int, bar: float, learns: bool
) -> float:
    """Leave the reading's novelty in its field. Return the value as the running means took it."""
    field = watch.fields[at]
    course, (low, high) = course_of(field), _bounds(watch, at)
    taken, level, roughness = next_course(
        course, value, low, high, math.inf, 1 / tuning.LEVEL_ROWS, 1 / tuning.SPREAD_ROWS
    )
    field.jump, step = (value - field.level, abs(taken - field.taken)) if field.readings else (0.0, 0.0)
    field.last = value
    advance(course, taken, level, roughness)
    if learns and not field.held:
        field.noise += (step - field.noise) / min(field.readings, tuning.BLOCK * tuning.USUAL_BLOCKS)

    always, by_routine = _excused_sides(watch, at, value, cell, ignored)
    field.wake = tuning.WAKE_ROWS if field.held or field.calm else max(field.wake - 1, 0)
    wake = 1 << field.calm_side if field.calm else 0
    _judge(watch, at, VALUE, value, always | by_routine, bar, learns)
    _judge(watch, at, LEVEL, field.level, always | by_routine | wake, bar, learns)
    field.sudden = abs(field.jump) > tuning.SUDDEN * field.roughness
    if at == SCORE:
        return taken
    is_calm = field.calm > 0 or abs(field.jump) < field.pardon_jump
    _judge(watch, at, JUMP, field.jump, _BOTH if is_calm else ignored, bar, learns)
    _judge(watch, at, SPREAD, field.roughness, _BOTH if is_calm else 1 << DOWN, bar, learns)
    if not (is_calm or ignored):
        _judge_stillness(watch, at)
    if cell != NO_CELL:
        up, down = watch.bands[at, UP], watch.bands[at, DOWN]
        most = max(_bulk(watch, at), abs(up.day + down.day), abs(up.day - field.level))
        if not math.isnan(up.day):
            field.day += (_past(value, up.day, down.day, most) - field.day) / tuning.ROUTINE_ROWS
            _judge(watch, at, DAY, field.day, always, bar, learns)
        if not math.isnan(up.week):
            field.week += (_past(value, up.week, down.week, most) - field.week) / tuning.ROUTINE_ROWS
            _judge(watch, at, WEEK, field.week, always, bar, learns)
    side = watch.sides[at, VALUE, UP]
    if side.unit == 0 and is_known(side):
        _judge_constant(watch, at, value, always | by_routine)
    return taken


@inlined
def is_away(watch: Watch, at: int) -> bool:
    """Whether the mean that holds the field has not yet come back."""
    field = watch.fields[at]
    side = watch.sides[at, field.held, field.held_side]
    if watch.sides[at, VALUE, UP].unit == 0:
        return field.moved > 0
    line = max(hold_line(side), side.usual + tuning.HOLD_UNIT * side.unit)
    return signed_for(field.held_side, mean_of(field, field.held)) > min(line, side.cap)


@inlined
def is_fed(watch: Watch, at: int) -> bool:
    """Whether this reading bears the held mean out, which may else be the wake of a few spikes."""
    field = watch.fields[at]
    signed = signed_for(field.held_side, field.last)
    if field.held == LEVEL:
        side = watch.sides[at, LEVEL, field.held_side]
        return signed > side.usual + tuning.FED * (signed_for(field.held_side, field.level) - side.usual)
    if field.held == SPREAD:
        return signed_for(field.held_side, abs(field.jump)) > watch.sides[at, SPREAD, field.held_side].usual
    band = watch.bands[at, field.held_side]
    return signed > (band.day if field.held == DAY else band.week)
