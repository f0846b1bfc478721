"""The interface that every detector has, and the settings that the three windowed ones share."""

import copy
import math
import os
import secrets
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, overload

import msgspec
import numpy as np
from river import base

from streamlof.detectors.checks import LARGEST_WINDOW, one_of, positive_number, seconds, whole_number
from streamlof.engine.handles import METRICS, pack_settings
from streamlof.engine.step import LEARN, SCORE
from streamlof.fields.settings import Fields
from streamlof.streams import windows
from streamlof.streams.results import Detection, Detections, Reason, WindowOutlier
from streamlof.streams.stream import Plan, Stream

Duration = float | timedelta | None
Metric = Literal["euclidean", "manhattan", "chebyshev"]


def _write_atomically(path: Path, data: bytes) -> None:
    """Whenever the process dies, the path holds the old file or the whole new one."""
    path = path.resolve()
    if path.exists() and not path.is_file():  # renaming would replace a device or a pipe
        raise OSError(f"cannot save a snapshot to {path}: it is not a regular file")
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # not the name of the partial file
    finally:
        partial.unlink(missing_ok=True)


class Detector(base.AnomalyDetector):
    """`x` is a mapping; `X` is a 2-D array, a data frame or a sequence of mappings; `t` is event time.

    A bad row raises `BadRow`, and the call then changes nothing.
    """

    _stream: Stream

    def __setattr__(self, name: str, value: Any) -> None:
        if "_stream" in vars(self) and name in self._stream.plan.description:
            raise AttributeError(f"{name} is fixed; clone({{{name!r}: ...}}) gives a new model with another")
        super().__setattr__(name, value)

    def score_one(self, x: Mapping[Any, Any], t: Any = None) -> float:
        """The score of a new row against the window; 0.0 until the model is ready. Changes nothing."""
        return self._stream.score_one(x, t)

    def learn_one(self, x: Mapping[Any, Any], t: Any = None) -> None:
        """A row arrives, and old ones expire."""
        self._stream.learn_one(x, t)

    def detect_one(self, x: Mapping[Any, Any], t: Any = None) -> Detection:
        """Score a row, judge it, then learn it."""
        return self._stream.detect_one(x, t)

    def explain_one(self, x: Mapping[Any, Any], t: Any = None) -> list[Reason]:
        """Each feature's share of the row's score, the largest first; empty until the model is ready."""
        return self._stream.explain_one(x, t)

    def score_many(self, X: Any, t: Any = None) -> np.ndarray:
        """`score_one` of each row, against the same window."""
        return self._stream.run_many(X, t, SCORE)[0].scores

    def learn_many(self, X: Any, t: Any = None) -> None:
        """`learn_one` of each row in turn."""
        self._stream.run_many(X, t, LEARN)

    def detect_many(
        self, X: Any, t: Any = None, errors: Literal["raise", "mark"] = "raise", learn: bool = True
    ) -> Detections:
        """`detect_one` of each row in turn, bit for bit.

        With `errors="mark"`, a bad row is skipped, and gets a NaN score and its reason in `error`.
        With `learn=False`, every row is judged against the same window.
        """
        return self._stream.detect_many(X, t, learn, one_of("errors", errors, ("raise", "mark")) == "raise")

    def window_scores(self) -> np.ndarray:
        """The present in-sample score of every row in the window, oldest first."""
        return windows.window_scores(self._stream, None)

    def window_outliers(self, n: int | None = None) -> list[WindowOutlier]:
        """The window's top `n` outliers; without `n`, those past the threshold that its scores give."""
        return windows.window_outliers(self._stream, n if n is None else whole_number("n", n, 0, 2**62), None)

    @property
    def roles(self) -> dict[str | int, str]:
        """What each field learnt so far is taken for."""
        with self._stream.lock:
            return self._stream.schema.roles()

    def settings(self) -> dict[str, Any]:
        """The class name and every setting, as plain data."""
        return copy.deepcopy(self._stream.plan.description)

    @overload
    def save(self, path: None = None) -> bytes: ...
    @overload
    def save(self, path: str | os.PathLike[str]) -> None: ...
    def save(self, path: str | os.PathLike[str] | None = None) -> bytes | None:
        """Write a snapshot to a path, atomically, or return it as bytes. `streamlof.load` reads both."""
        if path is None:
            return self._stream.snapshot()
        _write_atomically(Path(path), self._stream.snapshot())
        return None

    @property
    def _raw_memory_usage(self) -> int:
        with self._stream.lock:  # River's walk over Python objects cannot see into the engine
            return len(self.save()) + sum(model.graph_bytes() for model in self._stream.models())


class WindowDetector(Detector):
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
        record = pack_settings(
            **{"shingle": 1} | engine,
            window_size=window_size or LARGEST_WINDOW,
            metric=METRICS[metric],
            duration=duration,
            threshold=shared["threshold"] or math.nan,
            contamination=shared["contamination"] or math.nan,
        )
        description = msgspec.json.decode(msgspec.json.encode(own | shared))
        needs_time = window_duration is not None or fields.gap
        self._stream = Stream(Plan(description, record, fields, needs_time, own.get("resolution") or {}))
