"""From a detector's scores to incidents."""

import functools
import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, Literal

from streamlof.detectors.base import Detector
from streamlof.detectors.checks import one_of
from streamlof.detectors.keyed import KeyedDetector
from streamlof.detectors.stream_lof import StreamLOF
from streamlof.fields.settings import Name
from streamlof.fields.values import to_seconds
from streamlof.incidents.book import Mute
from streamlof.incidents.fields import FieldWatcher
from streamlof.incidents.notices import Incident, Key, Notice, Verdict
from streamlof.incidents.watcher import Judging, Watcher
from streamlof.incidents.zones import Zone

Direction = Mapping[Name, Literal["up", "down"]]


def _judging(sensitivity: float, direction: Direction | None, timezone: str) -> Judging:
    if not isinstance(sensitivity, Real) or isinstance(sensitivity, bool) or not 0 <= sensitivity <= 1:
        raise ValueError(f"sensitivity must be a number from 0 to 1, not {sensitivity!r}")
    if not isinstance(direction, Mapping | None):
        raise ValueError(f'direction must map fields to "up" or "down", not {direction!r}')
    ways = {
        str(name): one_of(f"the direction of {name}", way, ("up", "down"))
        for name, way in (direction or {}).items()
    }
    Zone(timezone)
    return Judging(float(sensitivity), ways, timezone)


def _moment(name: str, value: Any) -> float:
    try:
        seconds = to_seconds(value)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if not math.isfinite(seconds):
        raise ValueError(f"{name} must be a time, not {value!r}")
    return seconds


class Monitor(KeyedDetector):
    """Page once for each fault, say what it is, and tell when it ends.

    Results gain `in_incident` and `notices`; `score` and `is_outlier` are the detector's.

    Parameters
    ----------
    detector
        Any detector, `PerKey` or `Entities`; `StreamLOF()` by default. The monitor goes on from a copy
        of what it has learnt.
    sensitivity
        From 0 to 1. Higher pages sooner and more often.
    direction
        For a field, "up" or "down": only its moves that way page.
    timezone
        The zone in whose local time daily and weekly routines are learnt.

    Examples
    --------
    >>> import numpy as np
    >>> flow = np.random.default_rng(0).normal(32, 0.2, 3000)
    >>> flow[2000:2030] -= 8
    >>> found = Monitor().detect_many([{"flow": value} for value in flow], t=60 * np.arange(3000))
    >>> [(notice.event, notice.incident.cause) for notice in found.notices]
    [('opened', 'outlier'), ('escalated', 'shift'), ('closed', 'shift')]
    """

    _TUNABLE = ("sensitivity", "direction", "timezone")
    _WATCHES = True

    def __init__(
        self,
        detector: Detector | None = None,
        sensitivity: float = 0.5,
        direction: Direction | None = None,
        timezone: str = "UTC",
    ) -> None:
        detector = StreamLOF() if detector is None else detector
        if not isinstance(detector, Detector) or isinstance(detector, Monitor):
            raise ValueError(f"detector must be a detector, a PerKey or an Entities, not {detector!r}")
        judging = _judging(sensitivity, direction, timezone)
        self.detector = detector.clone()
        self.sensitivity, self.direction, self.timezone = sensitivity, direction and dict(direction), timezone
        plan = self.detector._stream.plan
        watcher = functools.partial(getattr(detector, "_WATCHER", FieldWatcher), judging)
        settings = {"class": "Monitor", "detector": detector.settings()} | judging._asdict()
        self._begin(
            plan._replace(stages=(*plan.stages, watcher), watched=True),
            settings | {"direction": judging.direction or None},
        )
        self.detector._stream = self._stream
        if not detector._stream.is_new:
            self._learn_from(detector.save())

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {}

    def _around(self, saved: Detector) -> Detector:
        if isinstance(saved, Monitor):
            return saved
        return Monitor(saved, self.sensitivity, self.direction, self.timezone)

    @property
    def _watcher(self) -> Watcher:
        return self._stream.stage(Watcher)

    def _public(self, key: Any) -> Key:
        """A key as incidents name it."""
        for keying in self._stream.plan.keyings:
            if (text := keying.text_of(key)) is not None:
                return keying.public(text)
        raise ValueError(f"this model has no such key as {key!r}")

    @property
    def incidents(self) -> list[Incident]:
        """The open ones as they stand, oldest first."""
        with self._stream.lock:
            return [] if self._stream.is_new else self._watcher.open_incidents(self._stream)

    @property
    def closed_incidents(self) -> list[Incident]:
        """The last 1,000 to close, which still take feedback."""
        with self._stream.lock:
            return [closed.incident for closed in self._watcher.book.closed.values()]

    def tick(self, t: Any) -> list[Notice]:
        """Event time has reached `t` with no row. Return the notices that this brings, such as silences."""
        time = _moment("t", t)
        with self._stream.lock:
            earlier = self._watcher.take_untold(None)
            return earlier + self._stream.pass_time(time) + self._watcher.take_untold(None)

    @property
    def deadline(self) -> float | None:
        """The event time after which a key is next overdue, if no row comes; None if none is awaited."""
        with self._stream.lock:
            return self._watcher.deadline()

    def check_silence(self, t: Any) -> list[Notice]:
        """What `tick(t)` would tell. The clock stays, so no score changes and no key is evicted."""
        time = _moment("t", t)
        with self._stream.lock:
            return self._watcher.pass_time(self._stream, time)

    def feedback(self, id: str, verdict: Verdict) -> None:
        """After "normal", an incident's like pages no more. After "fault", it is never accepted as normal.

        Raises KeyError unless the incident is open or one of the last 1,000 closed.
        """
        one_of("verdict", verdict, ("normal", "fault"))
        with self._stream.lock:
            self._watcher.feedback(self._stream, str(id), verdict)

    def mute(self, start: Any, end: Any, key: Any = None) -> None:
        """Neither page nor learn the rows and silences from `start` to `end`, of one key or of all."""
        span = Mute(_moment("start", start), _moment("end", end), None if key is None else self._public(key))
        if span.end < span.start:
            raise ValueError(f"a muted span cannot end, at {end!r}, before it starts, at {start!r}")
        with self._stream.lock:
            self._watcher.book.mute(span, self._stream.intake.now)

    def forget(self, key: Any) -> None:
        with self._stream.lock:
            super().forget(key)
            self._watcher.erase(self._public(key))

    def adopt(self, keys: Mapping[str, bytes]) -> None:
        with self._stream.lock:
            super().adopt(keys)
            self._watcher.take_in(self._stream)

    def __getattr__(self, name: str) -> Any:
        """What only some detectors have, such as `learn_labels`."""
        if name.startswith("_") or "detector" not in vars(self):
            raise AttributeError(f"'Monitor' object has no attribute {name!r}")
        return getattr(self.detector, name)
