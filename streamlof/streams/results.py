"""What detectors give back, in the user's names and units. The result's fields are declared here alone."""

import bisect
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from streamlof.engine import job as engine
from streamlof.streams.plan import Plan
from streamlof.streams.work import RowWork, Work

TOP_REASONS = 3
KINDS = (None, "local", "global")  # by the engine's numbers


class Reason(NamedTuple):
    """One feature's part in a score."""

    feature: str | int
    share: float  # the shares of all features add up to 1
    observed: float | str | None  # None if it was missing
    expected: float | str | None  # what the row's neighbours have


class ResultField(NamedTuple):
    """How a field of the result is written to a table or a message."""

    type: Literal["number", "truth", "text", "reasons", "notices"]
    of_bad_row: Any
    only: Literal["alerts", "keys", "monitor"] | None = None  # it says nothing but of these, or under these


class Detection(NamedTuple):
    """The verdict on one row."""

    score: Annotated[float, ResultField("number", math.nan)]
    is_outlier: Annotated[bool, ResultField("truth", False)]
    threshold: Annotated[float, ResultField("number", math.nan)]
    ready: Annotated[bool, ResultField("truth", False)]  # False too for a row with nothing to judge
    kind: Annotated[str | None, ResultField("text", None, "alerts")]  # "global" with no natural neighbour
    model: Annotated[str | None, ResultField("text", None, "keys")]  # "key" or "shared"
    reasons: Annotated[tuple[Reason, ...], ResultField("reasons", (), "alerts")]  # the largest share first
    in_incident: Annotated[bool, ResultField("truth", False, "monitor")] = False
    notices: Annotated[Sequence[Any], ResultField("notices", (), "monitor")] = ()


RESULT_FIELDS: dict[str, ResultField] = {
    name: kind.__metadata__[0] for name, kind in Detection.__annotations__.items()
}
Explainer = Callable[[Work, int, list[Reason]], list[Reason]]


class WindowOutlier(NamedTuple):
    """A row of the window that stands out."""

    position: int  # in `window_scores()`
    score: float
    kind: str | None
    row: dict[str | int, Any]


def reasons_in(work: Work, table: int, row: int) -> list[Reason]:
    """Each feature's share of a row's score under one of its keys, the largest first."""
    job = work.jobs[table]
    values, blame, expected = job.values[row].tolist(), job.blame[row].tolist(), job.expected[row].tolist()
    parts = [
        (sum(blame[at]), field, at)
        for field, at in work.layout.features
        if not math.isnan(expected[at.start])
    ]
    total = sum(part[0] for part in parts)
    return [
        Reason(
            field.label,
            part / total if total else 1 / len(parts),
            field.decode(values[at], work.strangers),
            field.decode(expected[at], {}),
        )
        for part, field, at in sorted(parts, key=lambda part: -part[0])
    ]


def reasons_for(work: Work, row: int, explainers: Sequence[Explainer]) -> list[Reason]:
    reasons = reasons_in(work, 0, row)
    for explain in explainers:
        reasons = explain(work, row, reasons)
    return reasons


def detection_of(work: RowWork, explainers: Sequence[Explainer]) -> Detection:
    job = work.job
    verdict = job.verdict[0]
    model = ("shared" if job.is_shared[0] else "key") if work.keys else None
    kind: str | None = None
    reasons: tuple[Reason, ...] = ()
    if verdict == engine.OUTLIER:
        kind, reasons = KINDS[job.kinds[0]], tuple(reasons_for(work, 0, explainers)[:TOP_REASONS])
    flagged, ready = verdict == engine.OUTLIER, verdict >= engine.ORDINARY
    return Detection(
        job.score[0], flagged, job.threshold[0], ready, kind, model, reasons, work.is_inside[0], work.notices
    )


def joined(works: Sequence[Work], name: str) -> np.ndarray:
    """One array of the results' job, over a whole batch."""
    arrays = [getattr(work.job, name) for work in works]
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


class Detections:
    """The verdicts on a batch: the fields of `Detection` as arrays, but for `notices`, which is one list.

    It also has `blank`, the rows with nothing to judge; `error` and `error_field`, why a row was bad;
    `times`, in epoch seconds; and the model's `fields`, `key_fields` and, after the batch, `roles`.
    """

    def __init__(
        self, works: list[Work], explainers: Sequence[Explainer], roles: dict[str | int, str], plan: Plan
    ) -> None:
        self._works, self._explainers, self.roles = works, explainers, roles
        self.fields, self.keyings, self.watched = plan.fields, plan.keyings, plan.watched
        self.key_fields = tuple(name for keying in plan.keyings for name in keying.fields)
        self._verdicts = joined(works, "verdicts")
        self.score, self.threshold, self.times = (
            joined(works, name) for name in ("scores", "thresholds", "times")
        )
        self.is_outlier, self.ready = self._verdicts == engine.OUTLIER, self._verdicts >= engine.ORDINARY
        self.blank = self._verdicts == engine.BLANK
        self.in_incident = np.concatenate([work.in_incident for work in works])
        self.notices = [notice for work in works for notice in work.notices]

    def _objects(self, default: Any, exceptions: dict[int, Any]) -> np.ndarray:
        array = np.empty(len(self), object)
        array.fill(default)
        for index, value in exceptions.items():
            array[index] = value
        return array

    @functools.cached_property
    def kind(self) -> np.ndarray:
        return np.array(KINDS, object)[joined(self._works, "kinds") * self.is_outlier]

    @functools.cached_property
    def model(self) -> np.ndarray:
        judged = (self._verdicts != engine.BAD) & bool(self._works[0].keys)
        return np.array([None, "key", "shared"], object)[judged * (1 + joined(self._works, "shared"))]

    @functools.cached_property
    def reasons(self) -> np.ndarray:
        starts = [work.start for work in self._works]

        def top(index: int) -> tuple[Reason, ...]:
            work = self._works[bisect.bisect_right(starts, index) - 1]
            return tuple(reasons_for(work, index - work.start, self._explainers)[:TOP_REASONS])

        return self._objects((), {index: top(index) for index in np.flatnonzero(self.is_outlier).tolist()})

    @functools.cached_property
    def _errors(self) -> dict[int, Any]:
        return {work.start + row: error for work in self._works for row, error in work.errors.items()}

    @functools.cached_property
    def error(self) -> np.ndarray:
        return self._objects(None, {row: str(error) for row, error in self._errors.items()})

    @functools.cached_property
    def error_field(self) -> np.ndarray:
        return self._objects(
            None, {row: error.field and str(error.field) for row, error in self._errors.items()}
        )

    @functools.cached_property
    def _columns(self) -> list[np.ndarray]:
        by_row: dict[int, list[Any]] = {}
        for notice in self.notices:
            by_row.setdefault(notice.row, []).append(notice)
        return [
            self._objects((), by_row) if name == "notices" else getattr(self, name) for name in RESULT_FIELDS
        ]

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, index: int) -> Detection:
        return Detection(*(column.item(index) for column in self._columns))

    def __iter__(self) -> Iterator[Detection]:
        return map(Detection, *(column.tolist() for column in self._columns))

    def __getstate__(self) -> dict[str, Any]:
        """The engine's arrays cannot be pickled, so all that is read from them is read now."""
        for name in "error", "error_field", "_columns":
            getattr(self, name)
        return {name: value for name, value in vars(self).items() if name not in ("_works", "_explainers")}

    def __repr__(self) -> str:
        return f"<Detections: {len(self)} rows, {self.is_outlier.sum()} flagged, {len(self._errors)} bad>"
