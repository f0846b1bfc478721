"""What detectors give back, in the user's own names and units."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlof.engine import step
from streamlof.engine.jobs import Job
from streamlof.fields.field import Field

TOP_REASONS = 3
KINDS = {step.LOCAL_OUTLIER: "local", step.GLOBAL_OUTLIER: "global"}


class Reason(NamedTuple):
    """One feature's part in a score."""

    feature: str | int
    share: float  # the shares of all features add up to 1
    observed: float | str | None  # None if it was missing
    expected: float | str | None  # what the row's neighbours have


class Detection(NamedTuple):
    """The verdict on one row."""

    score: float
    is_outlier: bool
    threshold: float
    ready: bool
    kind: str | None  # of a flagged row: "global" if it has no natural neighbour, else "local"
    model: str | None  # under PerKey: "key" or "shared"
    reasons: tuple[Reason, ...]  # of a flagged row, the largest share first


class WindowOutlier(NamedTuple):
    """A row of the window that stands out."""

    position: int  # in `window_scores()`
    score: float
    kind: str | None
    row: dict[str | int, Any]


def reasons_for(
    features: Sequence[Field], found: Sequence[list[float]], strangers: dict[float, str], most: int | None
) -> list[Reason]:
    """The largest shares, from a row's values, blame and expected values by column number."""
    values, blame, expected = found
    spans = [slice(field.column, field.columns.stop) for field in features]
    parts = [(sum(blame[at]), field, at) for field, at in zip(features, spans, strict=True)]
    parts = [part for part in parts if not math.isnan(expected[part[1].column])]
    total = sum(part[0] for part in parts)
    return [
        Reason(
            field.label,
            part / total if total else 1 / len(parts),
            field.decode(values[at], strangers),
            field.decode(expected[at], {}),
        )
        for part, field, at in sorted(parts, key=lambda part: -part[0])[:most]
    ]


def _objects(count: int, default: Any, exceptions: dict[int, Any]) -> np.ndarray:
    array = np.empty(count, object)
    array.fill(default)
    for index, value in exceptions.items():
        array[index] = value
    return array


class Detections:
    """The verdicts on a batch: the fields of `Detection` as arrays, and `error`, the reason a row was bad."""

    def __init__(
        self,
        job: Job,
        shared: np.ndarray | None,
        errors: dict[int, str],
        features: Sequence[Field],
        strangers: dict[float, str],
    ) -> None:
        self.score, self.threshold = job.scores, job.thresholds
        self.is_outlier = job.verdicts >= step.OUTLIER
        self.ready = job.verdicts >= step.ORDINARY
        self._verdicts, self._shared, self._errors = job.verdicts, shared, errors
        self._flagged = np.flatnonzero(self.is_outlier)
        self._found = np.stack(
            [part[self._flagged] for part in (job.values, job.blame, job.expected)], axis=1
        )
        self._features, self._strangers = features, strangers

    @functools.cached_property
    def kind(self) -> np.ndarray:
        return np.array([KINDS.get(verdict) for verdict in range(max(KINDS) + 1)], object)[self._verdicts]

    @functools.cached_property
    def model(self) -> np.ndarray:
        if self._shared is None:
            return _objects(len(self), None, {})
        return np.array([None, "key", "shared"], object)[(self._verdicts != step.BAD) * (1 + self._shared)]

    @functools.cached_property
    def reasons(self) -> np.ndarray:
        tops = (
            reasons_for(self._features, row.tolist(), self._strangers, TOP_REASONS) for row in self._found
        )
        return _objects(len(self), (), dict(zip(self._flagged.tolist(), map(tuple, tops), strict=True)))

    @functools.cached_property
    def error(self) -> np.ndarray:
        return _objects(len(self), None, self._errors)

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, index: int) -> Detection:
        return Detection(*(getattr(self, name).item(index) for name in Detection._fields))

    def __iter__(self) -> Iterator[Detection]:
        return map(Detection, *(getattr(self, name).tolist() for name in Detection._fields))

    def __repr__(self) -> str:
        return f"<Detections: {len(self)} rows, {len(self._flagged)} flagged, {len(self._errors)} bad>"
