"""A stream's clock. It follows the rows' times, but takes a jump only once the stream confirms it."""

import numpy as np

from streamlof.engine.jit.compiler import entry, inlined, kernel
from streamlof.engine.jit.structs import Floats, Ints, borrow, struct
from streamlof.engine.jit.transfer import Transfer

YEAR = 366 * 86_400.0
ROWS_TO_CONFIRM = 3
LATE_ROWS = 20  # late rows are common, so it takes this many in a row to set a clock back

# What the clock makes of a row's time. A WILD one is a bad row; CONFIRMING is the row that moves it.
CONFIRMING, BELIEVED, DOUBTED, DOUBTED_AGAIN, WILD = range(-1, 4)

_NOBODY, _SEVERAL = -1, -2
_JUMP = 100.0  # usual steps
_PACE_STEPS = 100  # the pace is the mean of about this many
_LEAST_JUMP, _LEAST_JUMP_WHILE_YOUNG, _YOUNG_STEPS = 1.0, 3600.0, 20


@struct
class Clock:
    now: float
    pace: float  # its usual step forward
    steps: int
    keeper: int  # the one key whose rows have kept it, as a number
    dissenters: int  # rows in a row that were a jump away, and agreed with each other
    dissent: float  # the time of the last of them
    dissenter: int  # their one key
    left: float  # where it stood when it was last set back
    lost: float  # the ground that it lost so: `now + lost` never goes back


CLOCK = Transfer(Clock, now=-np.inf, left=-np.inf, keeper=_NOBODY, dissenter=_NOBODY)
ANY_KEYS = {"keeper": _SEVERAL, "dissenter": _SEVERAL}


@inlined
def _joined(one: int, key: int) -> int:
    return key if one in (key, _NOBODY) else _SEVERAL


@inlined
def _least_jump(clock: Clock) -> float:
    least = _LEAST_JUMP if clock.steps >= _YOUNG_STEPS else _LEAST_JUMP_WHILE_YOUNG
    return min(max(_JUMP * clock.pace, least), YEAR)


@inlined
def _is_wild(clock: Clock, time: float) -> bool:
    return clock.now > -np.inf and abs(time - clock.now) > YEAR and abs(time - clock.left) > YEAR


@kernel
def _step_forward(clock: Clock, time: float) -> None:
    if time > clock.now > -np.inf:
        step = min(time - clock.now, _least_jump(clock))
        clock.steps += 1
        clock.pace += (step - clock.pace) / min(clock.steps, _PACE_STEPS)
    clock.now = max(clock.now, time)


@kernel
def _jump_to(clock: Clock, time: float) -> None:
    clock.lost = max(clock.lost + clock.now - time, 0.0)  # a jump forward first makes up for lost ground
    clock.left = max(clock.left, clock.now) if clock.lost else -np.inf
    _step_forward(clock, time)
    clock.now, clock.dissenters = time, 0


@kernel
def _advance(clock: Clock, time: float, key: int) -> int:
    if np.isnan(time):
        return BELIEVED
    jump = _least_jump(clock)
    if clock.now == -np.inf or abs(time - clock.now) <= jump:
        _step_forward(clock, time)
        clock.keeper, clock.dissenters = _joined(clock.keeper, key), 0
        return BELIEVED
    ahead, wild = time > clock.now, _is_wild(clock, time)
    if clock.dissenters == 0 or abs(time - clock.dissent) > YEAR or ahead != (clock.dissent > clock.now):
        clock.dissenters, clock.dissenter = 0, _NOBODY
    clock.dissenters += 1
    clock.dissent, clock.dissenter = time, _joined(clock.dissenter, key)
    if clock.dissenters < (ROWS_TO_CONFIRM if ahead or wild else LATE_ROWS):
        if wild:
            return WILD
        return min(clock.dissenters, DOUBTED_AGAIN) if time > max(clock.now, clock.left + jump) else BELIEVED
    if clock.dissenter not in (_SEVERAL, clock.keeper):
        return BELIEVED  # one key vouches for its own time alone
    _jump_to(clock, time)
    return CONFIRMING


@entry
def advance(address: int, time: float, key: int) -> tuple[int, float, float]:
    """Take a row's time. Return what the clock makes of it, then `now` and `now + lost`."""
    clock = borrow(Clock, address)
    return _advance(clock, time, key), clock.now, clock.now + clock.lost


@entry
def advance_over(
    address: int, times: Floats, keys: Ints, doubts: Ints, clocks: Floats, elapsed: Floats
) -> int:
    """`advance` for each row, stopping short of the first that may be wild. Return how many it took."""
    clock = borrow(Clock, address)
    for row in range(len(times)):
        if _is_wild(clock, times[row]):
            return row
        doubts[row] = _advance(clock, times[row], keys[row])
        clocks[row], elapsed[row] = clock.now, clock.now + clock.lost
    return len(times)


@entry
def trust(address: int, time: float) -> None:
    """The caller says that this time has come."""
    clock = borrow(Clock, address)
    if time > clock.now:
        clock.now, clock.dissenters = time, 0
