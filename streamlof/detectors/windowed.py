"""The settings that the three detectors with a window share."""

import math
from typing import Any, Literal

import msgspec

from streamlof.detectors.base import Detector, Duration
from streamlof.detectors.checks import LARGEST_WINDOW, one_of, positive_number, seconds, whole_number
from streamlof.engine.handles import METRICS
from streamlof.fields.settings import Fields
from streamlof.streams.plan import Plan

Metric = Literal["euclidean", "manhattan", "chebyshev"]


class WindowDetector(Detector):
    _TUNABLE = ("threshold", "contamination")

    def _start(
        self,
        own: dict[str, Any],
        engine: dict[str, int],
        window_size: int | None,
        metric: Metric,
        window_duration: Duration,
        threshold: float | None,
        contamination: float | None,
        fields: Fields | None,
    ) -> None:
        """Check and keep the shared settings. `own` are the class's own, checked; `engine` what they mean."""
        self.window_size, self.metric, self.window_duration = window_size, metric, window_duration
        self.threshold, self.contamination, self.fields = threshold, contamination, fields
        duration = seconds("window_duration", window_duration)
        if window_size is None and window_duration is None:
            raise ValueError("window_size can be None only with a window_duration")
        if window_size is not None:
            window_size = whole_number("window_size", window_size, engine["ready_rows"])
        if threshold is not None and contamination is not None:
            raise ValueError("give threshold or contamination, not both")
        if not isinstance(fields, Fields | None):
            raise ValueError(f"fields must be a streamlof.Fields, not {fields!r}")
        fields = fields or Fields()
        shared: dict[str, Any] = {
            "window_size": window_size,
            "metric": one_of("metric", metric, METRICS),
            "window_duration": None if window_duration is None else duration,
            "threshold": None if threshold is None else positive_number("threshold", threshold),
            "contamination": None
            if contamination is None
            else positive_number("contamination", contamination, 1),
            "fields": fields,
        }
        record = engine | {
            "window_size": window_size or LARGEST_WINDOW,
            "metric": METRICS[metric],
            "duration": duration,
            "threshold": shared["threshold"] or math.nan,
            "contamination": shared["contamination"] or math.nan,
        }
        needs_time = window_duration is not None or fields.gap
        plan = Plan(record, fields, needs_time, own.get("resolution") or {})
        self._begin(plan, msgspec.json.decode(msgspec.json.encode(own | shared)))
