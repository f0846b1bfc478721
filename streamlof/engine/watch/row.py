"""One row of one key, through all its watchers."""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.job import ORDINARY, SOUND, Job
from streamlof.engine.watch import tuning
from streamlof.engine.watch.drift import close_period, follow_drift
from streamlof.engine.watch.envelope import close_block, had_false_start
from streamlof.engine.watch.habits import check_sensor
from streamlof.engine.watch.incident import has_waited
from streamlof.engine.watch.novelty import judge_reading
from streamlof.engine.watch.post import ANY, NUMBER, Shared
from streamlof.engine.watch.routine import NO_CELL, enter_cell, remember
from streamlof.engine.watch.score import weigh_alert
from streamlof.engine.watch.state import (
    BY_DAYS,
    BY_ROWS,
    DOWN,
    OF_FIELD,
    REPEATS,
    SCORE,
    SLOW,
    SUDDEN,
    VALUE,
    Watch,
)
from streamlof.engine.watch.sudden import follow_sudden, relearn

_LARGEST = 1e150


@kernel
def _learn(watch: Watch, at: int, taken: float, cell: int) -> None:
    field = watch.fields[at]
    if cell != NO_CELL and not (field.condemned and field.blame > 0 and watch.incidents[SUDDEN].open):
        remember(watch, at, cell, field.last)
    if field.held:
        return
    field.burden = max(field.burden - tuning.FORGIVING, 0.0)
    if field.readings % tuning.BLOCK == 0:
        close_block(watch, at)
    if had_false_start(watch, at):
        relearn(watch, at)
        return
    if len(watch.trends) and at != SCORE:
        for scale in range(2):
            watch.trends[at, scale].total += taken
            watch.trends[at, scale].rows += 1


@kernel
def _follow_trends(watch: Watch, shared: Shared, now: float, local: float) -> None:
    key, incident, timed = watch.key[0], watch.incidents[SLOW], not math.isnan(local)
    today = math.floor(local / 86_400) if timed and key.strays == 0 else key.today
    closed = False
    for at in range(SCORE + 1, len(watch.trends)):
        for scale in range(2):
            taken = watch.trends[at, scale].rows
            if (scale == BY_ROWS and taken >= tuning.PERIOD) or (
                scale == BY_DAYS and taken and today > key.today
            ):
                ignored, strictness = shared.ignored[watch.numbers[at]], _strictness(shared)
                close_period(watch, at, scale, ignored, strictness, has_waited(incident, now, timed))
                closed = True
    key.today = today
    if closed or incident.open:
        follow_drift(watch, now)


@inlined
def _strictness(shared: Shared) -> float:
    """Sensitivity moves the limits of runs and of drift far less than the bar."""
    return math.sqrt(math.sqrt(shared.bar / tuning.BAR))


@kernel
def watch_row(watch: Watch, job: Job, shared: Shared, row: int, now: float, local: float) -> bool:
    """Return whether any incident has news."""
    key, timed, is_good = watch.key[0], not math.isnan(local), job.uses[row] == SOUND
    cell = enter_cell(watch, local) if is_good else NO_CELL
    crowd = 1 + tuning.CROWD * math.log(max(len(watch.fields) - 1, 1))
    bar, strictness = shared.bar * crowd * (1 + tuning.RESTLESS * key.restless), _strictness(shared)
    has_news = False
    watch.fields[SCORE].novelty = watch.fields[SCORE].lasting = 0.0
    for at in range(SCORE + 1, len(watch.fields)):
        field, number = watch.fields[at], watch.numbers[at]
        value, kind = job.values[row, number], shared.kinds[number]
        field.novelty, field.lasting, field.in_run = 0.0, 0.0, False
        if kind == ANY:
            continue
        if len(job.carried) and job.carried[row, number]:
            value = math.nan
        if len(job.rates) and job.rates[row, number] != field.is_rate and not math.isnan(value):
            field.is_rate, field.held = not field.is_rate, VALUE
            relearn(watch, at)
            watch.habits[at, REPEATS].runs = 0  # a level that always moved may have a rate that never does
        field.absent = math.isnan(value)
        value = value if field.absent else min(max(value, -_LARGEST), _LARGEST)
        has_news |= check_sensor(watch, at, value, kind == NUMBER, strictness, now, timed)
        if is_good and kind == NUMBER and not field.absent:
            learns = not watch.incidents[OF_FIELD + at].open
            taken = judge_reading(watch, at, value, cell, shared.ignored[number], bar, learns)
            if learns:
                _learn(watch, at, taken, cell)
        elif not field.absent:
            field.last = value
    if not is_good:
        return has_news

    agreement = 1.0
    if job.verdicts[row] >= ORDINARY and job.scores[row] > 0:
        log_score = math.log(min(job.scores[row], _LARGEST))
        _learn(watch, SCORE, judge_reading(watch, SCORE, log_score, NO_CELL, 1 << DOWN, bar, True), NO_CELL)
        agreement = weigh_alert(watch, job, shared, row, bar)
    total, top = 0.0, SCORE
    for at in range(len(watch.fields)):
        total += watch.fields[at].novelty
        top = at if watch.fields[at].novelty > watch.fields[top].novelty else top
    most = watch.fields[top].novelty
    is_alarm = most + (total - most) * agreement * tuning.OTHERS >= bar
    if is_alarm or watch.incidents[SUDDEN].open:
        follow_sudden(watch, is_alarm, top, bar, now, timed)
    if not watch.incidents[SUDDEN].open or watch.incidents[SUDDEN].rows < tuning.BLOCK:
        key.novelty = max(key.novelty, min(total - tuning.RESTLESS_FROM, tuning.RESTLESS_CAP))
    key.rows += 1
    if key.rows % tuning.BLOCK == 0:
        key.restless += (key.novelty - key.restless) / tuning.RESTLESS_BLOCKS
        key.novelty = 0.0
    if len(watch.trends):
        _follow_trends(watch, shared, now, local)
    return has_news or watch.incidents[SUDDEN].news > 0 or watch.incidents[SLOW].news > 0
