"""How far a view of a field usually goes on each side, from the extremes of blocks of rows."""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.watch import tuning
from streamlof.engine.watch.routine import doubt_of
from streamlof.engine.watch.state import DAY, DOWN, JUMP, LEVEL, UP, VALUE, Side, Watch

_NOTHING = -math.inf
_FLOAT_NOISE = 1e-12
_LEAST_STEADY = 0.03  # a block is one independent row, however much the field wanders


@inlined
def signed_for(side: int, value: float) -> float:
    return -value if side else value


@inlined
def is_known(side: Side) -> bool:
    return side.blocks >= tuning.FIRST_BLOCKS


@inlined
def usual_edge(side: Side) -> float:
    return side.usual + side.scatter


@inlined
def hold_line(side: Side) -> float:
    return min(side.usual + tuning.HOLD_SCATTER * side.scatter, side.cap)


@inlined
def note(side: Side, value: float) -> None:
    side.current = max(side.current, value)


@inlined
def _width(watch: Watch, at: int, view: int) -> float:
    return abs(watch.sides[at, view, UP].usual + watch.sides[at, view, DOWN].usual)


@inlined
def steadiness(watch: Watch, at: int, view: int) -> float:
    """1 for a field whose blocks are alike, and near 0 for one that wanders."""
    scatter = min(watch.sides[at, view, UP].scatter, watch.sides[at, view, DOWN].scatter)
    allowed = tuning.STEADY * _width(watch, at, JUMP if view == JUMP else VALUE)
    return 1.0 if scatter <= allowed else max((allowed / scatter) ** 2, _LEAST_STEADY)


@kernel
def _learn(side: Side, extreme: float, width: float) -> None:
    farthest = extreme
    if is_known(side) and side.unit > 0:
        reach = side.record - side.usual + tuning.LESSON * side.unit
        lead = extreme - side.usual
        farthest = side.usual + min(lead, max(reach, tuning.TWICE * min(lead, side.once)))
        side.once = max(side.once * (1 - 1 / tuning.RECORD_BLOCKS), lead)
        if side.scatter + width > 0:
            reach = min(reach, tuning.BULK * (side.scatter + width))
        extreme = side.usual + min(max(lead, -reach), reach)
    side.blocks += 1
    rate = 1 / min(side.blocks, tuning.USUAL_BLOCKS)
    if side.blocks > 1:
        side.scatter += rate * (abs(extreme - side.usual) - side.scatter)
        side.record -= (side.record - side.usual) / tuning.RECORD_BLOCKS
    side.usual = side.usual + rate * (extreme - side.usual) if side.blocks > 1 else extreme
    side.record = max(side.record, farthest)


@kernel
def _unit(watch: Watch, at: int, view: int, side: Side) -> float:
    """0 for a view that has been constant."""
    width, lead = _width(watch, at, view), side.record - side.usual
    unit = side.scatter + tuning.WIDTH * width
    if lead > 0:
        crowd = tuning.TAIL_CROWD * math.log(max(len(watch.fields) - 1, 1))
        unit += tuning.TAIL * lead * (1 + crowd * lead / (lead + width))
    if view >= DAY:
        unit = (unit + tuning.ROUTINE_WIDTH * _width(watch, at, VALUE)) * doubt_of(watch.fields[at], view)
    if unit <= _FLOAT_NOISE * abs(watch.sides[at, VALUE, UP].usual):
        return 0.0
    rows = side.blocks * tuning.BLOCK
    independent = rows * steadiness(watch, at, VALUE if view == LEVEL else view)
    return unit * (1 + (tuning.YOUTH / rows) ** 3 + tuning.WANDERING / independent)


@kernel
def close_block(watch: Watch, at: int) -> None:
    """Learn the block before this one."""
    for view in range(watch.sides.shape[1]):
        width = _width(watch, at, view)
        for way in range(2):
            side = watch.sides[at, view, way]
            if view >= DAY and side.current > side.pending > side.record and side.waited < tuning.CLIMB:
                side.waited += 1
            elif side.pending > _NOTHING:
                side.waited = 0
                _learn(side, side.pending, width)
            side.pending, side.current = side.current, _NOTHING
        for way in range(2):
            side = watch.sides[at, view, way]
            side.unit = _unit(watch, at, view, side) if side.blocks else 0.0


@kernel
def temper_blocks(watch: Watch, at: int) -> None:
    """A shift that has ended sets no record, so that it pages when it comes back."""
    for view in range(watch.sides.shape[1]):
        for way in range(2):
            side = watch.sides[at, view, way]
            side.pending, side.current = min(side.pending, side.record), min(side.current, side.record)


@kernel
def start_afresh(watch: Watch, at: int, keep_records: bool) -> None:
    for view in range(watch.sides.shape[1]):
        for way in range(2):
            side = watch.sides[at, view, way]
            side.blocks, side.scatter, side.unit, side.once = 0, 0.0, 0.0, 0.0
            side.pending = side.current = _NOTHING
            if not keep_records:
                side.record = _NOTHING


@inlined
def had_false_start(watch: Watch, at: int) -> bool:
    """Whether the first blocks, which are learnt whole, went far beyond all that has come since."""
    field, up, down = watch.fields[at], watch.sides[at, VALUE, UP], watch.sides[at, VALUE, DOWN]
    if up.blocks > tuning.HOLD_BLOCKS:
        return False
    if not is_known(up):
        field.later_high = field.later_low = field.last
        return False
    field.later_high, field.later_low = max(field.later_high, field.last), min(field.later_low, field.last)
    later = field.later_high - field.later_low
    return (
        up.blocks == tuning.HOLD_BLOCKS
        and not field.two_levels
        and 0 < tuning.FALSE_START * later < up.record + down.record
    )
