"""A batch with the model's verdict on each of its rows."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlof.io.reading.batch import Batch


@dataclasses.dataclass
class Scored:
    """Each array has one item for each row of the batch. A bad row has a NaN score."""

    batch: Batch
    score: NDArray[np.float64]
    threshold: NDArray[np.float64]
    is_outlier: NDArray[np.bool_]
    ready: NDArray[np.bool_]
    kind: NDArray[np.object_]
    model: NDArray[np.object_]
    reasons: NDArray[np.object_]
    errors: dict[int, str]  # by position, each starting with its line number
    taken: NDArray[np.intp]  # the positions of the rows that the model was given
    given: Any  # those rows

    @classmethod
    def of(cls, batch: Batch, unit: str, given: Any, found: Any) -> "Scored":
        """Put `found`, the detections for the rows `given`, back among the rows that could not be read."""
        taken = np.delete(np.arange(len(batch)), list(batch.errors))

        def spread(name: str, blank: Any) -> Any:
            if len(taken) == len(batch):
                return getattr(found, name)
            values: Any = np.full(len(batch), blank)
            if len(taken):
                values[taken] = getattr(found, name)
            return values

        score, refusals = spread("score", np.nan), spread("error", None)
        errors = {
            index: f"{unit} {batch.lines[index]}: {batch.errors.get(index) or refusals[index]}"
            for index in np.flatnonzero(np.isnan(score)).tolist()
        }
        blanks: dict[str, Any] = {"threshold": np.nan, "is_outlier": False, "ready": False}
        blanks |= dict.fromkeys(("kind", "model", "reasons"))
        arrays = {name: spread(name, blank) for name, blank in blanks.items()}
        return cls(batch, score, errors=errors, taken=taken, given=given, **arrays)


def show_value(value: Any) -> str:
    if value is None:
        return "missing"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    return str(value)


def show_reasons(reasons: Sequence[Any]) -> str:
    """Starts with a share, never with the user's text, which a spreadsheet could take for a formula."""
    return "; ".join(
        f"{it.share:.0%} {it.feature}: {show_value(it.observed)}, expected {show_value(it.expected)}"
        for it in reasons
        if it.share >= 0.01 or it is reasons[0]
    )
