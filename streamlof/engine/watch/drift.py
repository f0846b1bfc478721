"""Slow drift: means of long periods that leave their earlier range more steadily than a random walk would."""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.watch import tuning
from streamlof.engine.watch.envelope import signed_for
from streamlof.engine.watch.incident import begin, end, go_on
from streamlof.engine.watch.state import DOWN, DRIFT, SLOW, UP, Trend, Watch

STILL, DRIFTING, JOINING, OVER = range(4)  # OVER: it took part in the incident, and does no more


@inlined
def _take_range(trend: Trend) -> None:
    trend.high, trend.low, trend.run, trend.climbs = trend.top, trend.bottom, 0, 0


@kernel
def _take_mean(trend: Trend) -> None:
    """The known range, `low` to `high`, takes in an excursion only once that has come back."""
    mean = trend.total / trend.rows
    step = mean - trend.mean
    trend.periods += 1
    if trend.periods == 1:
        trend.top = trend.bottom = trend.high = trend.low = mean
    elif trend.periods > 2:
        trend.wobble += (abs(step - trend.step) - trend.wobble) / min(trend.periods - 2, tuning.DRIFT_PERIODS)
    trend.rested = 0 if mean > trend.top or mean < trend.bottom else trend.rested + 1
    side = UP if 2 * mean > trend.high + trend.low else DOWN
    if side != trend.side:
        _take_range(trend)
    trend.top, trend.bottom = max(trend.top, mean), min(trend.bottom, mean)
    trend.mean, trend.step, trend.side, trend.total, trend.rows = mean, step, side, 0.0, 0
    trend.run += 1
    trend.climbs += trend.rested == 0


@kernel
def close_period(
    watch: Watch, at: int, scale: int, ignored: int, strictness: float, may_accept: bool
) -> None:
    trend, incident = watch.trends[at, scale], watch.incidents[SLOW]
    _take_mean(trend)
    beyond = signed_for(trend.side, trend.mean - (trend.low if trend.side else trend.high))
    walk = tuning.DRIFT_WOBBLE * trend.wobble * math.sqrt(min(trend.run, tuning.DRIFT_PERIODS))
    noise = tuning.DRIFT_NOISE * watch.fields[at].noise
    limit = strictness * max(noise, walk, tuning.DRIFT_RANGE * (trend.high - trend.low))
    is_ignored = (ignored | trend.pardoned) >> trend.side & 1
    if trend.drifting != DRIFTING:
        if beyond > limit > 0 and trend.climbs >= tuning.FIRST_PERIODS and not (is_ignored or trend.rested):
            trend.drifting, trend.drifted, trend.limit = JOINING, trend.side, limit
    elif 2 * beyond < trend.limit or is_ignored:
        trend.drifting, trend.top, trend.bottom = OVER, trend.high, trend.low
    elif (
        may_accept
        and not trend.condemned >> trend.side & 1
        and trend.rested >= max(tuning.DRIFT_REST, trend.run // 3)
    ):
        trend.drifting, trend.periods, incident.accepted = OVER, 0, 1
    if trend.drifting == DRIFTING or trend.drifting == JOINING:
        trend.far, trend.reached = beyond / trend.limit, trend.mean


@kernel
def follow_drift(watch: Watch, now: float) -> None:
    incident = watch.incidents[SLOW]
    far, joined = 0.0, False
    for at in range(len(watch.trends)):
        for scale in range(2):
            trend = watch.trends[at, scale]
            if trend.drifting == JOINING:
                joined |= watch.trends[at, 1 - scale].drifting == STILL or not incident.open
                trend.drifting = DRIFTING
            elif not incident.open:
                trend.drifting = STILL
            if trend.drifting == DRIFTING:
                far = max(far, trend.far)
    if incident.open and far:
        go_on(incident, DRIFT, far, joined, now)
    elif incident.open:
        end(incident)
    elif far:
        begin(incident, DRIFT, far, now, now, 1)
