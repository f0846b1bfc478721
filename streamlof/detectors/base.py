"""The interface that every model has."""

import copy
import os
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, overload

import numpy as np
from river import base

from streamlof.detectors import settings as described
from streamlof.detectors.checks import one_of, whole_number
from streamlof.engine.job import EXPLAIN, JUDGE, LEARN, ORDINARY, SCORE
from streamlof.errors import SnapshotError
from streamlof.state.files import write_atomically
from streamlof.state.records import SharedRecord, read_shared, read_snapshot, validating
from streamlof.streams import changes, storage, windows
from streamlof.streams.plan import Plan
from streamlof.streams.results import (
    Detection,
    Detections,
    Reason,
    WindowOutlier,
    detection_of,
    joined,
    reasons_for,
)
from streamlof.streams.stream import Stream

Duration = float | timedelta | None


class Detector(base.AnomalyDetector):
    """`x` is a mapping; `X` is a 2-D array, a data frame or a sequence of mappings; `t` is event time.

    A bad row raises `BadRow`, and the call then teaches no value.
    """

    _TUNABLE: ClassVar[tuple[str, ...]] = ()
    _WATCHES: ClassVar[bool] = False
    _KEPT_AS: ClassVar[dict[str, str]] = {}  # the attribute of a setting whose own name is taken
    _stream: Stream

    def _begin(self, plan: Plan, settings: dict[str, Any]) -> None:
        """The last step of a constructor. `settings` are its own, checked and as plain data."""
        self._settings, self._stream = settings, Stream(plan)

    def __setattr__(self, name: str, value: Any) -> None:
        if "_stream" in vars(self) and name in described.setting_names(self):
            if name in described.tunables_of(self):
                raise AttributeError(f"{name} is fixed against assignment; tune({name}=...) changes it")
            raise AttributeError(f"{name} is fixed; clone({{{name!r}: ...}}) gives a new model with another")
        super().__setattr__(name, value)

    # Rows

    def score_one(self, x: Mapping[Any, Any], t: Any = None) -> float:
        """The score of a new row against the window; 0.0 until the model is ready. Changes nothing."""
        with self._stream.lock:
            return self._stream.run_one(x, t, SCORE).job.score[0]

    def learn_one(self, x: Mapping[Any, Any], t: Any = None) -> None:
        """A row arrives, and old ones expire."""
        with self._stream.lock:
            self._stream.run_one(x, t, LEARN)

    def detect_one(self, x: Mapping[Any, Any], t: Any = None, learn: bool = True) -> Detection:
        """Score a row, judge it, then learn it unless `learn` is False."""
        stream = self._stream
        with stream.lock:
            return detection_of(
                stream.run_one(x, t, SCORE | JUDGE | (LEARN if learn else 0)), stream.explainers
            )

    def explain_one(self, x: Mapping[Any, Any], t: Any = None) -> list[Reason]:
        """Each feature's share of the row's score, the largest first; empty until the model is ready."""
        with self._stream.lock:
            work = self._stream.run_one(x, t, SCORE | EXPLAIN)
            return reasons_for(work, 0, self._stream.explainers) if work.job.verdict[0] >= ORDINARY else []

    def score_many(self, X: Any, t: Any = None) -> np.ndarray:
        """`score_one` of each row, against the same window."""
        with self._stream.lock:
            return joined(self._stream.run_many(X, t, SCORE), "scores")

    def learn_many(self, X: Any, t: Any = None) -> None:
        """`learn_one` of each row in turn."""
        with self._stream.lock:
            self._stream.run_many(X, t, LEARN)

    def detect_many(
        self, X: Any, t: Any = None, errors: Literal["raise", "mark"] = "raise", learn: bool = True
    ) -> Detections:
        """`detect_one` of each row in turn, bit for bit.

        With `errors="mark"`, a bad row is skipped, and gets a NaN score and its reason in `error`.
        With `learn=False`, every row is judged against the same window.
        """
        raising, stream = one_of("errors", errors, ("raise", "mark")) == "raise", self._stream
        with stream.lock:
            works = stream.run_many(X, t, SCORE | JUDGE | (LEARN if learn else 0), raising)
            return Detections(works, stream.explainers, self.roles, stream.plan)

    # What it has learnt

    def window_scores(self, key: Any = None) -> np.ndarray:
        """The in-sample score of every row in the window, oldest first; of one key, or of all in turn."""
        return windows.window_scores(self._stream, key)

    def window_outliers(self, n: int | None = None, key: Any = None) -> list[WindowOutlier]:
        """The window's top `n` outliers; without `n`, those past the threshold that its scores give."""
        return windows.window_outliers(self._stream, n if n is None else whole_number("n", n, 0, 2**62), key)

    @property
    def roles(self) -> dict[str | int, str]:
        """What each field learnt so far is taken for."""
        with self._stream.lock:
            return {} if self._stream.is_new else self._stream.roles()

    @property
    def now(self) -> float | None:
        """The stream's clock in epoch seconds; None until a row has had a time."""
        with self._stream.lock:
            now = -np.inf if self._stream.is_new else self._stream.intake.now
            return now if now > -np.inf else None

    @property
    def memo(self) -> dict[str, str]:
        """The caller's own notes. They are saved with the model, and change no result."""
        return self._stream.memo

    def forget(self, key: Any) -> None:
        """Erase a key, so that nothing of it stays in a later snapshot or checkpoint."""
        stream = self._stream
        if not stream.plan.keyings:
            raise ValueError("this model has no keys to forget; PerKey keeps a model for each")
        with stream.lock:
            for keying, table in zip(stream.plan.keyings, stream.tables, strict=True):
                if (text := keying.text_of(key)) is not None:
                    changes.forget(stream, table, text)

    # Settings

    def settings(self) -> dict[str, Any]:
        """The class name and every setting, as plain data."""
        return copy.deepcopy(self._settings)

    def tune(self, **settings: Any) -> None:
        """Change how the model judges, and keep what it has learnt. `ignore` adds to the fields left out."""
        allowed = described.tunables_of(self)
        for name in settings.keys() - allowed.keys():
            why = (
                "needs new learning"
                if name in described.setting_names(self)
                else "is not one of its settings"
            )
            raise ValueError(f"{name} {why}; this model can be tuned in {', '.join(allowed)}")
        with self._stream.lock:
            self._take_settings(described.retuned(self.clone(), settings))

    def tune_to(self, template: "Detector") -> None:
        """Take another model's settings. Raises SnapshotError, naming any that would need new learning."""
        with self._stream.lock:
            self._check_tunable_to(template)
            self._take_settings(template.clone())

    def _check_tunable_to(self, template: "Detector") -> None:
        nearest = described.retuned(self.clone(), described.tunables_of(template))
        if found := list(described.differences(nearest.settings(), template.settings())):
            raise SnapshotError(f"the state was saved with other settings: {'; '.join(found)}")

    def _check_own_stream(self) -> None:
        if self._stream.plan.watched and not self._WATCHES:
            raise ValueError("this detector is inside a Monitor; make the call on the monitor")

    def _take_settings(self, other: "Detector") -> None:
        self._check_own_stream()
        if other.settings() != self.settings():
            changes.replan(self._stream, other._stream.plan)
            self._copy_settings(other)

    def _copy_settings(self, other: "Detector") -> None:
        """A detector inside stays if it shares this stream. One that is only a template is replaced."""
        own, theirs = vars(self), {name: value for name, value in vars(other).items() if name != "_stream"}
        if "detector" in own and own["detector"]._stream is self._stream:
            own["detector"]._copy_settings(theirs.pop("detector"))
        own.update(theirs)

    # Stored state

    @overload
    def save(self, path: None = None) -> bytes: ...
    @overload
    def save(self, path: str | os.PathLike[str]) -> None: ...
    def save(self, path: str | os.PathLike[str] | None = None) -> bytes | None:
        """Write a snapshot to a path, atomically, or return it as bytes. `streamlof.load` reads both."""
        with self._stream.lock:
            data = storage.snapshot(self._stream, self.settings())
        if path is None:
            return data
        write_atomically(Path(path), data)
        return None

    def _restore(self, shared: SharedRecord, keys: Mapping[str, bytes]) -> None:
        """Take up state whose settings can be tuned to this model's, or raise and change nothing."""
        self._check_own_stream()
        with validating():
            saved = self._around(described.from_settings(shared.settings))
        saved._check_tunable_to(self)
        stream = storage.restored(saved._stream.plan, shared, keys)
        if saved.settings() != self.settings():
            changes.replan(stream, self._stream.plan)
        with self._stream.lock:
            self._stream.become(stream)

    def _around(self, saved: "Detector") -> "Detector":
        """A saved model as one of this kind. A wrapper may put itself round its detector's state."""
        return saved

    def _learn_from(self, snapshot: bytes) -> None:
        records = read_snapshot(snapshot)
        self._restore(read_shared(records.shared), records.keys)

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        """A new model with these settings; with `include_attributes`, one that has learnt the same."""
        twin = super().clone(new_params)
        if include_attributes and not self._stream.is_new:
            twin._learn_from(self.save())
        return twin

    def __getstate__(self) -> dict[str, Any]:
        attributes = vars(self) | vars(self.clone())  # a detector inside is left with nothing learnt
        del attributes["_stream"]
        return {"attributes": attributes, "snapshot": None if self._stream.is_new else self.save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state["attributes"])
        type(self).__init__(self, **described.parameters_of(self))
        if state["snapshot"]:
            self._learn_from(state["snapshot"])

    @property
    def _raw_memory_usage(self) -> int:
        with self._stream.lock:  # River's walk over Python objects cannot see into the engine
            held = (entry.parts[0] for _, entry in self._stream.every_entry() if entry.parts)
            return len(self.save()) + sum(model.graph_bytes() for model in held)
