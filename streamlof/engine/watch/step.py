"""The watchers' step over a job. It stops wherever Python has something to tell or to grow."""

import math

from streamlof.engine.clock import DOUBTED
from streamlof.engine.jit.compiler import entry, inlined, kernel
from streamlof.engine.jit.structs import Floats, borrow
from streamlof.engine.job import SOUND, Job, part_of
from streamlof.engine.watch import tuning
from streamlof.engine.watch.habits import allowance, learn_gap
from streamlof.engine.watch.packing import is_young, pack, unpack
from streamlof.engine.watch.post import EARLIEST, HEARD, UNWATCHED, Shared
from streamlof.engine.watch.routine import needs_cells
from streamlof.engine.watch.row import watch_row
from streamlof.engine.watch.state import ABSENCES, REPEATS, SCORE, Truths, Watch

STOPS = 5
DONE, NEWS, NEEDS_FIELDS, NEEDS_MEMORY, SILENCE = range(STOPS)  # why it stopped


@kernel
def _find_columns(watch: Watch, job: Job) -> bool:
    """Return whether the job has every field. Both lists are mostly in the same order."""
    place, count = 0, len(job.columns)
    for at in range(SCORE + 1, len(watch.fields)):
        for _ in range(count):
            if job.columns[place].id == watch.fields[at].column:
                break
            place = (place + 1) % count
        else:
            return False
        watch.numbers[at] = job.columns[place].number
    watch.layout = job.layout
    return True


@kernel
def _has_new_field(watch: Watch, job: Job, shared: Shared, row: int) -> bool:
    present = 0
    for number in range(len(shared.kinds)):
        present += shared.kinds[number] != UNWATCHED and not math.isnan(job.values[row, number])
    for at in range(SCORE + 1, len(watch.fields)):
        present -= not math.isnan(job.values[row, watch.numbers[at]])
    return present > 0


@inlined
def _is_overdue(shared: Shared, clock: float) -> bool:
    """The deadlines are read only once in a few usual gaps."""
    if not clock > shared.times[EARLIEST]:
        return False
    earliest = math.inf
    for deadline in shared.deadlines:
        earliest = min(earliest, deadline)
    shared.times[EARLIEST] = earliest
    return clock > earliest


@kernel
def _time_of(watch: Watch, job: Job, shared: Shared, row: int) -> float:
    """Among regular keys, one key's leap in time is no silence of theirs until the stream confirms it."""
    key, time, regular = watch.key[0], job.times[row], 0
    if job.doubts[row] >= DOUBTED and time > key.time + key.allowance:
        for deadline in shared.deadlines:
            regular += math.isfinite(deadline)
            if regular > 1:
                break
    return job.clocks[row] if regular > 1 else time


@kernel
def _need_of(
    watch: Watch, job: Job, shared: Shared, row: int, time: float, local: float, is_heard: bool
) -> int:
    key = watch.key[0]
    if not is_heard and (key.silent or time > key.time + key.allowance):
        return SILENCE
    if not watch.seat or (watch.layout != job.layout and not _find_columns(watch, job)):
        return NEEDS_FIELDS
    if job.uses[row] != SOUND:
        return DONE
    if _has_new_field(watch, job, shared, row):
        return NEEDS_FIELDS
    if key.rows >= tuning.MATURE and (not len(watch.trends) or needs_cells(watch, local)):
        return NEEDS_MEMORY
    return DONE


@kernel
def _hear(watch: Watch, shared: Shared, time: float, clock: float, is_muted: bool) -> None:
    """Gaps are measured in the key's own time, and deadlines on the stream's clock."""
    key = watch.key[0]
    if key.heard == -math.inf:  # whatever began before there was time was dated by a row count
        for incident in watch.incidents:
            incident.start = incident.last = incident.peak = time
        for at in range(len(watch.fields)):
            watch.habits[at, REPEATS].since = watch.habits[at, ABSENCES].since = time
    if time > key.time > key.excused and not is_muted:
        learn_gap(key, time - key.time)
    key.time, key.heard, key.excused, key.allowance = time, clock, -math.inf, allowance(key)
    shared.deadlines[watch.seat] = clock + key.allowance
    shared.times[EARLIEST], shared.times[HEARD] = min(shared.times[EARLIEST], clock + key.allowance), clock


@kernel
def _run(
    job: Job,
    shared: Shared,
    slot: int,
    rows_before: int,
    first: int,
    last: int,
    heard: int,
    offsets: Floats,
    muted: Truths,
    inside: Truths,
) -> int:
    for row in range(first, last):
        clock = job.clocks[row]
        if row != heard and _is_overdue(shared, clock):
            return STOPS * row + SILENCE
        inside[row] = False
        if job.runs[row] < 0:
            continue
        watch = borrow(Watch, part_of(job, job.runs[row], slot))
        time = _time_of(watch, job, shared, row)
        local, is_muted = time + offsets[row] if len(offsets) else time, len(muted) > 0 and muted[row]
        was_packed = len(watch.packed) > 0
        if was_packed:
            unpack(watch)
        why = _need_of(watch, job, shared, row, time, local, row == heard)
        if why == DONE:
            if clock > -math.inf:
                _hear(watch, shared, clock if math.isnan(time) else time, clock, is_muted)
            now = watch.key[0].time if clock > -math.inf else float(rows_before + row)
            why = NEWS if not is_muted and watch_row(watch, job, shared, row, now, local) else DONE
            for incident in watch.incidents:
                inside[row] |= incident.open > 0
        if was_packed and is_young(watch):
            pack(watch)
        if why != DONE:
            return STOPS * row + why
    return DONE


@entry
def run(
    job: int,
    shared: int,
    slot: int,
    rows_before: int,
    first: int,
    last: int,
    heard: int,
    offsets: Floats,
    muted: Truths,
    inside: Truths,
) -> int:
    """Take rows in order. Return `STOPS` times the row at which it stopped, plus why; or 0 at the end.

    With `NEWS` that row has been taken, and otherwise not. `heard` is a row whose silences have been told.
    `offsets`, from UTC to local time, and `muted` may be empty.
    """
    return _run(
        borrow(Job, job),
        borrow(Shared, shared),
        slot,
        rows_before,
        first,
        last,
        heard,
        offsets,
        muted,
        inside,
    )
