"""The detector's own part: a score that is novel, and a long run of its alerts."""

import math

from streamlof.engine.jit.compiler import kernel
from streamlof.engine.job import OUTLIER, Job
from streamlof.engine.watch import tuning
from streamlof.engine.watch.envelope import is_known, signed_for, usual_edge
from streamlof.engine.watch.post import Shared
from streamlof.engine.watch.state import ABSENCES, DOWN, OF_FIELD, SCORE, SUDDEN, UP, VALUE, Watch


@kernel
def _most_blamed(watch: Watch, job: Job, row: int) -> tuple[int, int]:
    """The field most to blame, and the next if it has a fair share. `SCORE` stands for none."""
    first = second = SCORE
    most = next_most = 0.0
    for at in range(SCORE + 1, len(watch.fields)):
        share = job.blame[row, watch.numbers[at]]
        if share > most:
            first, most, second, next_most = at, share, first, most
        elif share > next_most:
            second, next_most = at, share
    return first, second if 4 * next_most > most else SCORE


@kernel
def _blame_for_run(watch: Watch, at: int, bar: float) -> None:
    """A slow slide breaks no record, and a long one may go less far than a brief one did."""
    key, field = watch.key[0], watch.fields[at]
    novelty = (key.alerts - key.usual_alerts) / tuning.RUN_UNIT
    for way in range(2):
        side = watch.sides[at, VALUE, way]
        if side.blocks >= tuning.RUN_BLOCKS and min(
            signed_for(way, field.last), signed_for(way, field.level)
        ) > usual_edge(side):
            field.in_run = novelty >= tuning.JOIN * max(bar, tuning.BAR)
            if field.in_run and novelty > field.novelty:
                field.novelty, field.novel_view, field.novel_side = novelty, VALUE, way


@kernel
def weigh_alert(watch: Watch, job: Job, shared: Shared, row: int, bar: float) -> float:
    """The score is novel only on a flagged row whose blame is not excused. Return score over threshold."""
    key, field, is_flagged = watch.key[0], watch.fields[SCORE], job.verdicts[row] == OUTLIER
    key.alerts += (is_flagged - key.alerts) / tuning.ALERT_ROWS
    key.usual_alerts += (key.alerts - key.usual_alerts) / min(key.rows + 1, tuning.PATIENCE)
    if not is_flagged:
        field.novelty = 0.0
        return 1.0
    ratio = max(job.scores[row] / job.thresholds[row], 1.0)
    first, second = _most_blamed(watch, job, row)
    is_sparse = watch.habits[first, ABSENCES].longest > 0  # so that the detector has seen little of it
    if not (is_known(watch.sides[SCORE, VALUE, UP]) or is_sparse) and field.last > field.pardon_up:
        field.novelty, field.novel_view, field.novel_side = math.log(ratio) / tuning.YOUNG_SCORE, VALUE, UP
    if first != SCORE:
        culprit = watch.fields[first]
        is_ignored = shared.ignored[watch.numbers[first]] >> (DOWN if culprit.jump < 0 else UP) & 1
        if culprit.calm or is_ignored or watch.incidents[OF_FIELD + first].open:
            field.novelty = 0.0
        else:
            field.novelty = 0.0 if culprit.wake else field.novelty
            _blame_for_run(watch, first, bar)
    if field.novelty > (field.blame if watch.incidents[SUDDEN].open else 0.0):
        key.blamed, key.also_blamed = first, second
    return min(ratio, tuning.MOST_AGREEMENT)
