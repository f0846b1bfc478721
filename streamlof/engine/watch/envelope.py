"""How far a view of a field usually goes on each side, from the extremes of blocks of rows."""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.watch import tuning
from streamlof.engine.watch.state import DAY, DOWN, JUMP, LEVEL, UP, VALUE, Side, Watch

_NOTHING = -math.inf
_FLOAT_NOISE = 1e-12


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
    return 1.0 if scatter <= allowed else max((allowed / scatter) ** 2, 0.01)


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
def close_block(watch: Watch, at: int) -> None:
    """Learn the block before this one. A unit of 0 marks a view that has been constant."""
    crowd = tuning.TAIL_CROWD * math.log(max(len(watch.fields) - 1, 1))
    size = abs(watch.sides[at, VALUE, UP].usual)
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
        floor = tuning.WIDTH * _width(watch, at, view)
        if view >= DAY:
            floor += tuning.ROUTINE_WIDTH * _width(watch, at, VALUE)
        rows = watch.sides[at, view, UP].blocks * tuning.BLOCK
        independent = rows * steadiness(watch, at, VALUE if view == LEVEL else view)
        youth = (tuning.YOUTH / rows) ** tuning.YOUTH_POWER + min(tuning.WANDERING / independent, tuning.WCAP)
        for way in range(2):
            side = watch.sides[at, view, way]
            lead = side.record - side.usual if side.blocks else 0.0
            unit = (
                side.scatter
                + tuning.TAIL * lead * (1 + crowd * lead / (lead + _width(watch, at, view) + 1e-300))
                + floor
            )
            if view >= DAY:
                unit += tuning.ROUTINE_UNIT * watch.sides[at, VALUE, way].scatter
            side.unit = unit * (1 + youth) if rows and unit > _FLOAT_NOISE * size else 0.0


@kernel
def temper_blocks(watch: Watch, at: int) -> None:
    """A shift that has ended teaches little, so that it pages when it comes back."""
    for view in range(watch.sides.shape[1]):
        for way in range(2):
            side = watch.sides[at, view, way]
            most = side.record + tuning.SHIFT_LESSON * side.unit
            side.pending, side.current = min(side.pending, most), min(side.current, most)


@kernel
def start_afresh(watch: Watch, at: int, keep_records: bool) -> None:
    for view in range(watch.sides.shape[1]):
        for way in range(2):
            side = watch.sides[at, view, way]
            side.blocks, side.scatter, side.unit, side.once = 0, 0.0, 0.0, 0.0
            side.pending = side.current = _NOTHING
            if not keep_records:
                side.record = _NOTHING
