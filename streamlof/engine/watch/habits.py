"""Runs of one value, of no value and of no rows, each against the longest that has been usual."""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.watch import tuning
from streamlof.engine.watch.incident import FAULT, NORMAL, begin, end, go_on, has_waited
from streamlof.engine.watch.state import ABSENCES, MISSING, OF_FIELD, REPEATS, STUCK, Habit, Key, Watch


@inlined
def _limit(watch: Watch, at: int, which: int, strictness: float) -> float:
    habit = watch.habits[at, which]
    if habit.runs < tuning.FIRST_RUNS or habit.verdict == NORMAL:
        return math.inf
    youth = 1 + tuning.FIRST_RUNS / habit.runs
    if which == REPEATS and habit.rows > habit.runs:
        youth *= tuning.STICKY
    least = tuning.LEAST_STUCK if which == REPEATS else tuning.LEAST_MISSING
    return max(least, tuning.LONGER * youth * habit.longest) * strictness


@kernel
def _end_run(habit: Habit, limit: float, value: float, now: float) -> None:
    """A run that paged is learnt only in part, unless the last one was at the same value: a place of rest."""
    lesson = float(habit.run)
    if lesson > limit:
        lesson = 0.0 if habit.verdict == FAULT else lesson if value == habit.rest else limit / 2
        habit.rest = value
    else:
        habit.unspoilt = max(habit.unspoilt, lesson)
    habit.longest = max(habit.longest * (1 - min((habit.run + 1) / tuning.RUN_ROWS, 0.5)), lesson)
    habit.rows += int(lesson)
    habit.run, habit.paged, habit.since = 0, 0, now
    habit.runs += 1


@kernel
def check_sensor(
    watch: Watch, at: int, value: float, can_stick: bool, strictness: float, now: float, timed: bool
) -> bool:
    """Follow the field's own incident. Return whether it has news."""
    repeats, absences = watch.habits[at, REPEATS], watch.habits[at, ABSENCES]
    incident, last = watch.incidents[OF_FIELD + at], watch.fields[at].last
    if math.isnan(value):
        absences.since = absences.since if absences.run else now
        absences.run += 1
        habit, cause, limit = absences, MISSING, _limit(watch, at, ABSENCES, strictness)
    else:
        _end_run(absences, _limit(watch, at, ABSENCES, strictness), math.nan, now)
        habit, cause, limit = repeats, STUCK, _limit(watch, at, REPEATS, strictness)
        if can_stick and value == last:
            repeats.run += 1
        else:
            _end_run(repeats, limit, last, now)
    habit.value = last if habit.run > limit else habit.value
    if not incident.open:
        if habit.run > limit and not habit.paged:
            habit.paged = 1
            begin(incident, cause, 1.0, habit.since, now, habit.run + (cause == STUCK))
    elif habit.run > limit:
        habit.paged = 1
        go_on(incident, cause, 1.0, False, now)
        if incident.rows >= tuning.PATIENCE and has_waited(incident, now, timed):
            incident.accepted = 1
            end(incident)
    elif cause == STUCK or incident.cause == MISSING or incident.verdict == NORMAL:
        end(incident)  # a stuck field that misses a few readings is still stuck
    return incident.news > 0


@inlined
def allowance(key: Key) -> float:
    """The seconds that a key may go without a row: for ever, unless it has been regular."""
    if key.gaps < tuning.FIRST_RUNS or key.gap_scatter > tuning.REGULAR * key.gap:
        return math.inf
    return max(tuning.LEAST_GAPS * key.gap, tuning.LONGER * key.longest_gap, tuning.LEAST_SILENCE)


@kernel
def learn_gap(key: Key, gap: float) -> None:
    limit = allowance(key)
    lesson = gap if gap <= limit else 0.0 if key.silence_verdict == FAULT else limit / 2
    if gap <= limit:
        key.gaps += 1
        rate = 1 / min(key.gaps, tuning.GAP_ROWS)
        gap = min(gap, tuning.LEAST_GAPS * key.gap) if key.gaps > 1 else gap
        key.gap += rate * (gap - key.gap)
        key.gap_scatter += rate * (abs(gap - key.gap) - key.gap_scatter)
    if limit == math.inf:  # until it is regular no gap pages, and so none may set a record
        key.longest_gap = min(max(key.longest_gap, gap), 2 * key.gap)
    else:
        key.longest_gap = max(key.longest_gap * (1 - 1 / tuning.RUN_ROWS), lesson)
