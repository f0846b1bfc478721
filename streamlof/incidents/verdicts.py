"""Feedback: what makes another incident the like of this one, and what a verdict does to the watchers."""

import math
from typing import Any

import numpy as np

from streamlof.engine.watch import state
from streamlof.engine.watch.drift import OVER, STILL
from streamlof.engine.watch.handles import CompiledWatch
from streamlof.engine.watch.incident import FAULT, NORMAL
from streamlof.incidents.keys import Pauses
from streamlof.incidents.notices import Incident

# A pardon reaches this share of the usual range past the worst reading, which the next time may well exceed.
_MARGIN = 0.7
_LONGER = 1.5  # a silence that is called normal excuses one this many times as long
_PARDONS = "pardon_up", "pardon_down"

Like = tuple[int, list[tuple[Any, ...]]]  # the slot's kind, then a column and more for each field


def _like_of_field(watch: CompiledWatch, at: int) -> tuple[Any, ...]:
    field = watch.fields[at]
    view, side, line = field[["blamed_view", "blamed_side", "line"]].item()
    margin = _MARGIN * (field["high"] - field["low"]).item()
    reached = field["highest"].item(), -field["lowest"].item()
    values = watch.sides[at, state.VALUE]
    is_odd = (reached > values["usual"] + values["unit"]).tolist()
    is_odd[side] |= view not in (state.JUMP, state.SPREAD)
    up, down = (extreme + margin if odd else -math.inf for extreme, odd in zip(reached, is_odd, strict=True))
    jump = field["widest"].item() + margin if view in (state.JUMP, state.SPREAD) else 0.0
    return field["column"].item(), view, side, line, up, down, jump


def like_of(watch: CompiledWatch, slot: int) -> Like:
    columns = watch.fields["column"].tolist()
    if slot == state.SUDDEN:
        members = np.flatnonzero(watch.fields["blame"] > 0).tolist()
        own = [at for at in members if at != state.SCORE]
        return slot, [_like_of_field(watch, at) for at in own or members]
    if slot == state.SLOW:
        trends = np.argwhere(watch.trends["drifting"] != STILL).tolist()
        return slot, [(columns[at], int(watch.trends["drifted"][at, scale])) for at, scale in trends]
    habit = state.ABSENCES if watch.incidents["cause"][slot] == state.MISSING else state.REPEATS
    return state.OF_FIELD, [(columns[slot - state.OF_FIELD], habit)]


def _answer_sudden(watch: CompiledWatch, at: int, verdict: int, view: int, side: int, *reach: float) -> None:
    line, up, down, jump = reach
    field, caps = watch.fields[at], watch.sides["cap"][at]
    if verdict == FAULT:
        caps[view, side] = min(caps[view, side], line)
        field["condemned"] |= 1 << side
        field[_PARDONS[side]], field["pardon_jump"] = -math.inf, 0.0
        return
    caps[:, side] = math.inf
    field["condemned"] &= ~(1 << side)
    for name, pardon in zip((*_PARDONS, "pardon_jump"), (up, down, jump), strict=True):
        field[name] = max(field[name], pardon)


def _answer_slow(watch: CompiledWatch, at: int, verdict: int, side: int) -> None:
    trends = watch.trends[at]
    trends["pardoned"] = trends["pardoned"] & ~(1 << side) | (verdict == NORMAL) << side
    trends["condemned"] = trends["condemned"] & ~(1 << side) | (verdict == FAULT) << side


def _answer_habit(watch: CompiledWatch, at: int, verdict: int, which: int) -> None:
    habit = watch.habits[at, which]
    habit["verdict"] = verdict
    if verdict == FAULT:
        habit["longest"] = min(habit["longest"], habit["unspoilt"])


def answer_like(watch: CompiledWatch, like: Like, verdict: int) -> None:
    """Fields that the key has lost since are passed over."""
    kind, parts = like
    columns = watch.fields["column"].tolist()
    for column, *rest in parts:
        if column not in columns:
            continue
        at = columns.index(column)
        if kind == state.OF_FIELD:
            _answer_habit(watch, at, verdict, *rest)
        elif kind == state.SUDDEN and rest[0] < watch.sides.shape[1]:
            _answer_sudden(watch, at, verdict, *rest)
        elif kind == state.SLOW and len(watch.trends):
            _answer_slow(watch, at, verdict, *rest)


def answer_open(watch: CompiledWatch, slot: int, verdict: int) -> None:
    """One that is called normal closes on the key's next row."""
    answer_like(watch, like_of(watch, slot), verdict)
    watch.incidents["verdict"][slot] = verdict
    if verdict == NORMAL and slot == state.SLOW:
        watch.trends["drifting"][watch.trends["drifting"] != STILL] = OVER


def answer_silence(pauses: Pauses, closed: Incident, verdict: int) -> None:
    pauses.is_fault = verdict == FAULT
    if verdict == FAULT:
        pauses.pardon, pauses.past = 0.0, ()
    else:
        pauses.pardon = max(pauses.pardon, _LONGER * ((closed.end or closed.start) - closed.start))
