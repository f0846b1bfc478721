"""A key's sudden incident: which fields take part in it, and which hold it open as a shift."""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.watch import tuning
from streamlof.engine.watch.envelope import signed_for, start_afresh, steadiness, temper_blocks, usual_edge
from streamlof.engine.watch.incident import NORMAL, begin, end, go_on, has_waited, rest
from streamlof.engine.watch.novelty import is_away, is_fed
from streamlof.engine.watch.routine import forget_routine
from streamlof.engine.watch.state import (
    DAY,
    DOWN,
    JUMP,
    LEVEL,
    OF_FIELD,
    OUTLIER,
    SCORE,
    SHIFT,
    SPREAD,
    SUDDEN,
    UP,
    VALUE,
    Watch,
)

_FAR_OF_A_CONSTANT = 4.0


@kernel
def _usual_range(watch: Watch, at: int, view: int) -> tuple[float, float]:
    up, down = watch.sides[at, VALUE, UP], watch.sides[at, VALUE, DOWN]
    if view == JUMP:
        before = watch.fields[at].last - watch.fields[at].jump
        return before - usual_edge(watch.sides[at, JUMP, DOWN]), before + usual_edge(
            watch.sides[at, JUMP, UP]
        )
    if view < DAY:
        return -min(usual_edge(down), down.record), min(usual_edge(up), up.record)
    if view == DAY:
        return -watch.bands[at, DOWN].day, watch.bands[at, UP].day
    return -watch.bands[at, DOWN].week, watch.bands[at, UP].week


@kernel
def _blame(watch: Watch, at: int, view: int, way: int, bar: float) -> None:
    field, side = watch.fields[at], watch.sides[at, view, way]
    field.blamed_view, field.blamed_side, field.line = view, way, side.record + bar * side.unit
    field.low, field.high = _usual_range(watch, at, view)


@kernel
def _take_part(watch: Watch, at: int, bar: float) -> float:
    """Keep the worst of the field's part. Return how far it is, in halves of its usual range."""
    field = watch.fields[at]
    value = field.last
    if field.blame == 0:
        view, way = field.novel_view, field.novel_side
        is_record = signed_for(way, value) > watch.sides[at, VALUE, way].record
        _blame(watch, at, VALUE if is_record and view != SPREAD else view, way, bar)
        field.far = field.widest = 0.0
        field.highest = field.lowest = value
    field.blame = max(field.blame, field.novelty)
    field.highest, field.lowest = max(field.highest, value), min(field.lowest, value)
    field.widest = max(field.widest, abs(field.jump))
    half = max((field.high - field.low) / 2, field.noise)
    far = abs(value - (field.high + field.low) / 2) / half if half > 0 else _FAR_OF_A_CONSTANT
    if field.blamed_view == SPREAD and field.blamed_side == DOWN:
        far = max(far, 1.0)
    if at == SCORE:
        far = 2 - math.exp(min(field.high - value, 0.0))  # under 2, so that any field that is far off leads
    if far > field.far:
        field.far, field.observed = far, value
    return far


@inlined
def _may_hold(watch: Watch, at: int, bar: float) -> bool:
    """A field that wanders may never come back, so only a broken routine or a great leap holds it."""
    field = watch.fields[at]
    if (
        field.lasting < tuning.HOLD * max(bar, tuning.BAR)
        or watch.sides[at, VALUE, UP].blocks < tuning.HOLD_BLOCKS
    ):
        return False
    is_steady = steadiness(watch, at, VALUE) >= tuning.HOLD_STEADY
    return is_steady or field.lasting_view >= DAY or field.blame >= tuning.LEAP * max(bar, tuning.BAR)


@kernel
def _hold(watch: Watch, at: int, bar: float) -> bool:
    """Return whether the field has been held for long enough to be called shifted."""
    field = watch.fields[at]
    if field.held and (
        not is_away(watch, at) or (watch.incidents[OF_FIELD + at].open > 0 and field.absent > 0)
    ):
        if field.held_rows >= tuning.LONG_HOLD:
            temper_blocks(watch, at)
        field.held = VALUE
    is_plainer = field.lasting_view == LEVEL and field.held >= DAY and not field.shifted
    if (not field.held or is_plainer) and _may_hold(watch, at, bar):
        field.held, field.held_side = field.lasting_view, field.lasting_side
        field.shifted = field.streak = 0
    if not field.held:
        return False
    field.held_rows += 1
    field.burden += 1
    field.streak = min(field.streak + 1, tuning.LASTING) if is_fed(watch, at) else field.streak // 2
    if not field.shifted and (field.streak >= tuning.LASTING or field.held_rows >= tuning.LONG_HOLD):
        field.shifted = 1
        _blame(watch, at, field.held, field.held_side, bar)
    return field.shifted > 0


@kernel
def relearn(watch: Watch, at: int) -> None:
    """The field is learnt anew. One that has gone back and forth keeps its records, and so both levels."""
    field = watch.fields[at]
    field.two_levels = field.held > 0 and field.burden > 1.5 * field.held_rows
    start_afresh(watch, at, field.two_levels > 0)
    forget_routine(watch, at)
    field.held, field.burden, field.readings, field.moved, field.day, field.week = VALUE, 0.0, 0, 0, 0.0, 0.0
    if len(watch.trends):
        for scale in range(2):
            trend = watch.trends[at, scale]
            trend.periods, trend.rows, trend.total = 0, 0, 0.0


@kernel
def _accept_shifts(watch: Watch, now: float, timed: bool) -> bool:
    """Return whether any field has been held for so long that its new level is the normal one."""
    accepted = False
    for at in range(len(watch.fields)):
        field = watch.fields[at]
        is_due = field.held and field.burden >= tuning.PATIENCE and not field.condemned >> field.held_side & 1
        if is_due and has_waited(watch.incidents[SUDDEN], now, timed):
            relearn(watch, at)
            accepted = True
    return accepted


@kernel
def follow_sudden(watch: Watch, is_alarm: bool, top: int, bar: float, now: float, timed: bool) -> None:
    """`top` is the most novel field. The score speaks for the incident only while no field does."""
    incident = watch.incidents[SUDDEN]
    if incident.open and incident.verdict == NORMAL:
        for field in watch.fields:
            field.held = VALUE
        end(incident)
        return
    accepted = incident.open > 0 and _accept_shifts(watch, now, timed)
    far = score_far = 0.0
    joined = shifted = held = shows = has_fields = False
    for at in range(len(watch.fields)):
        field = watch.fields[at]
        if not incident.open:
            field.blame, field.paged, field.held_rows = 0.0, 0, 0
        if field.held or (is_alarm and at == top) or field.novelty >= tuning.JOIN * bar:
            if at == SCORE:
                score_far = _take_part(watch, at, bar)
                continue
            joined |= field.novelty >= bar and not field.paged
            field.paged |= field.novelty >= bar
            far = max(far, _take_part(watch, at, bar))
            shifted |= _hold(watch, at, bar) or field.in_run > 0
            held |= field.held > 0 or field.in_run > 0
            shows |= field.held > 0 and field.streak >= tuning.LASTING
        has_fields |= at != SCORE and field.blame > 0
    far = far if has_fields else score_far
    if not incident.open:
        is_mean = watch.fields[top].novel_view >= LEVEL and not watch.fields[top].sudden
        begin(incident, SHIFT if shifted or is_mean else OUTLIER, far, now, now, 1)
    elif accepted and not held:
        incident.accepted = 1
        end(incident)
    elif (held or is_alarm) and (far > (tuning.PLAINLY if incident.quiet else 1.0) or shows or joined):
        go_on(incident, SHIFT if shifted else incident.cause, far, joined, now)
    else:
        rest(incident, held or is_alarm)
    if incident.news:
        for field in watch.fields:
            field.paged |= field.blame > 0
