"""Reading a key's open or just closed incident out of its watchers, and putting it in a sentence."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamlof.engine.watch import state
from streamlof.engine.watch.drift import STILL
from streamlof.engine.watch.incident import NORMAL
from streamlof.incidents import words
from streamlof.incidents.keys import KeyWatch
from streamlof.incidents.notices import Cause, Incident, severity

_CAUSES: dict[int, Cause] = {
    state.OUTLIER: "outlier",
    state.SHIFT: "shift",
    state.DRIFT: "drift",
    state.STUCK: "stuck",
    state.MISSING: "missing",
}
_LARGEST_LOG = 700.0
_PLAINLY_OUTSIDE = 3.0  # halves of the usual range


class _Named(NamedTuple):
    label: str | int
    is_log: bool
    is_rate: bool

    def __str__(self) -> str:
        name = f"column {self.label}" if isinstance(self.label, int) else self.label
        return f"the rate of {name}" if self.is_rate else name

    def in_units(self, *values: float) -> list[float]:
        return [
            math.copysign(math.expm1(min(abs(value), _LARGEST_LOG)), value) if self.is_log else value
            for value in values
        ]


def _named(watch: KeyWatch, places: Iterable[int]) -> list[_Named]:
    return [_Named(*watch.names[at], bool(watch.fields["is_rate"][at])) for at in places]


class _Account(NamedTuple):
    names: list[_Named]  # the worst first
    what: str
    others: list[_Named]  # those that `what` does not mention
    observed: float | None = None
    usual: tuple[float, float] | None = None


def blamed_by_the_detector(watch: KeyWatch) -> list[int]:
    return [at for at in watch.key[["blamed", "also_blamed"]].item() if at != state.SCORE]


def _by_the_detector(watch: KeyWatch) -> _Account:
    """No field is out of its own range, so the sentence gives their readings at the latest page."""
    named, readings = _named(watch, blamed_by_the_detector(watch)), dict(watch.readings)
    spoken = [f"{name} ({readings[name.label]})" if name.label in readings else str(name) for name in named]
    verb = "were unusual together" if len(named) > 1 else "was unusual"
    return _Account(named, f"{words.listed(spoken) or 'the row'} {verb}", [])


def _sudden(watch: KeyWatch) -> _Account:
    fields = watch.fields
    ranked = [at for at in np.argsort(-fields["blame"], kind="stable").tolist() if fields["blame"][at] > 0]
    own = [at for at in ranked if at != state.SCORE]
    if not own:
        return _by_the_detector(watch)
    named, worst = _named(watch, own), fields[own[0]]
    observed, low, high = worst[["observed", "low", "high"]].item()
    margin = (high - low) / 4
    went_both_ways = worst["highest"] > high + margin and worst["lowest"] < low - margin
    observed, low, high = named[0].in_units(observed, low, high)
    value, usual = words.numbers(observed, low, high)
    view, is_high = worst["blamed_view"], 2 * observed > low + high
    if view == state.SPREAD and worst["blamed_side"] == state.DOWN and worst["far"] <= 1:
        what = f"barely moved from {value} (usually {usual})"
    elif went_both_ways or (view == state.SPREAD and worst["far"] < _PLAINLY_OUTSIDE):
        what = f"swung as far as {value} (usually {usual})"
    elif view == state.JUMP:
        what = f"{'jumped' if is_high else 'dropped'} to {value} (expected {usual})"
    else:
        when = " at this time" if view >= state.DAY else ""
        what = f"{'rose' if is_high else 'fell'} to {value} (usually {usual}{when})"
    return _Account(named, f"{named[0]} {what}", named[1:], observed, (low, high))


def _slow(watch: KeyWatch) -> _Account:
    far = np.where(watch.trends["drifting"] != STILL, watch.trends["far"], 0.0)
    ranked = [at for at in np.argsort(-far.max(axis=1), kind="stable").tolist() if far[at].any()]
    named = _named(watch, ranked)
    trend = watch.trends[ranked[0], far[ranked[0]].argmax()]
    reached, low, high = named[0].in_units(*trend[["reached", "low", "high"]].item())
    middle = (low + high) / 2
    value, before = words.numbers(reached, middle, middle)
    what = f"{named[0]} drifted {'up' if reached > middle else 'down'} to a mean of {value} (from {before})"
    return _Account(named, what, named[1:], reached, (low, high))


def _of_field(watch: KeyWatch, slot: int) -> _Account:
    at = slot - state.OF_FIELD
    [name] = _named(watch, [at])
    if watch.incidents["cause"][slot] == state.MISSING:
        return _Account([name], f"{name._replace(is_rate=False)} was missing", [])
    [value] = name.in_units(watch.habits["value"][at, state.REPEATS].item())
    return _Account([name], f"{name} was stuck at {value:,.10g}", [], value)


def describe(watch: KeyWatch, slot: int, id: str, ending: str = "") -> Incident:
    """`ending` closes an open incident, and says why."""
    record = dict(zip(state.INCIDENT.names or (), watch.incidents[slot].item(), strict=True))
    if slot >= state.OF_FIELD:
        account = _of_field(watch, slot)
    else:
        account = (_sudden if slot == state.SUDDEN else _slow)(watch)
    timed = not math.isinf(watch.key["heard"].item())
    start, last, peak = (record[name] if timed else int(record[name]) for name in ("start", "last", "peak"))
    summary = account.what
    if account.others:
        summary += f", with {words.listed(list(map(str, account.others)))} unusual too,"
    if record["rows"] > 1:
        lasted = (
            words.duration(last - start) if timed and last > start else words.counted(record["rows"], "row")
        )
        summary += f" for {lasted}"
    if not record["open"] and not ending:
        ending = "called normal" if record["verdict"] == NORMAL else ""
        ending = "accepted as the new normal" if record["accepted"] else ending
    return Incident(
        id,
        watch.name,
        tuple(dict.fromkeys(name.label for name in account.names)),
        _CAUSES[record["cause"]],
        start,
        last if ending or not record["open"] else None,
        record["rows"],
        severity(record["far"], record["rows"]),
        summary.rstrip(",") + (f"; {ending}" if ending else ""),
        peak,
        account.observed,
        account.usual,
    )
