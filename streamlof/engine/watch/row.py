"""One row of one key, through all its watchers."""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.job import ORDINARY, OUTLIER, SOUND, Job
from streamlof.engine.watch import tuning
from streamlof.engine.watch.drift import close_period, follow_drift
from streamlof.engine.watch.envelope import close_block, is_known
from streamlof.engine.watch.habits import check_sensor
from streamlof.engine.watch.incident import has_waited
from streamlof.engine.watch.post import ANY, NUMBER, Shared
from streamlof.engine.watch.routine import NO_CELL, enter_cell, remember
from streamlof.engine.watch.state import (
    BY_DAYS,
    BY_ROWS,
    DOWN,
    OF_FIELD,
    SCORE,
    SLOW,
    SUDDEN,
    UP,
    VALUE,
    Watch,
)
from streamlof.engine.watch.sudden import follow_sudden
from streamlof.engine.watch.views import judge_reading

_LARGEST = 1e150


@kernel
def _learn(watch: Watch, at: int, taken: float, cell: int) -> None:
    field = watch.fields[at]
    if cell != NO_CELL and not (field.condemned and field.blame > 0 and watch.incidents[SUDDEN].open):
        remember(watch, at, cell, field.last)
    if field.held:
        return
    field.burden = max(field.burden - tuning.FORGIVING, 0.0)
    if field.rows % tuning.BLOCK == 0:
        close_block(watch, at)
    if len(watch.trends) and at != SCORE:
        for scale in range(2):
            watch.trends[at, scale].total += taken
            watch.trends[at, scale].rows += 1


@kernel
def _judge_score(watch: Watch, job: Job, shared: Shared, row: int, bar: float) -> float:
    """Return by how much the detector agrees. Its score is novel only on a row that it flags."""
    score, threshold, field = job.scores[row], job.thresholds[row], watch.fields[SCORE]
    if job.verdicts[row] < ORDINARY or not score > 0:
        return 1.0
    ratio = max(score / threshold, 1.0)
    taken = judge_reading(watch, SCORE, math.log(min(score, _LARGEST)), NO_CELL, 1 << DOWN, bar, True)
    _learn(watch, SCORE, taken, NO_CELL)
    if job.verdicts[row] != OUTLIER:
        field.novelty = field.lasting = 0.0
        return 1.0
    if not is_known(watch.sides[SCORE, VALUE, UP]) and field.last > field.pardon_up:
        field.novelty, field.novel_view, field.novel_side = math.log(ratio) / tuning.YOUNG_SCORE, VALUE, UP
    first = second = SCORE
    most = next_most = 0.0
    for at in range(SCORE + 1, len(watch.fields)):
        share = job.blame[row, watch.numbers[at]]
        if share > most:
            first, most, second, next_most = at, share, first, most
        elif share > next_most:
            second, next_most = at, share
    culprit = watch.fields[first]
    is_ignored = (
        first != SCORE and shared.ignored[watch.numbers[first]] >> (DOWN if culprit.jump < 0 else UP) & 1
    )
    if (first != SCORE and culprit.calm) or is_ignored or watch.incidents[OF_FIELD + first].open:
        field.novelty = field.lasting = 0.0
    field.novelty *= tuning.SCORE_WEIGHT
    if field.novelty > (field.blame if watch.incidents[SUDDEN].open else 0.0):
        key = watch.key[0]
        key.blamed, key.also_blamed = first, second if 4 * next_most > most else SCORE
    return min(ratio, tuning.MOST_AGREEMENT)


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
        field.novelty = field.lasting = 0.0
        if kind == ANY or (len(job.carried) and job.carried[row, number]):
            continue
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

    agreement = _judge_score(watch, job, shared, row, bar)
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
