"""A batch with the model's verdict on each of its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlof.io.errors import Message
from streamlof.io.prepare import Prepared


class Scored:
    """`found` has one result for each row of the batch. A bad row has a NaN score."""

    def __init__(self, prepared: Prepared, found: Any) -> None:
        self.prepared, self.batch, self.found = prepared, prepared.batch, found
        self.errors: dict[int, str] = {  # by position, each starting with its line number
            index: Message(f"{self.batch.where(index)}: ", self.batch.errors.get(index) or found.error[index])
            for index in np.flatnonzero(np.isnan(found.score)).tolist()
        }


def show_value(value: Any) -> str:
    if value is None:
        return "missing"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    return str(value)


def show_reasons(reasons: Sequence[Any]) -> str:
    """Starts with a share, never with the user's text, which a spreadsheet could take for a formula."""
    shown = (it for it in reasons if it.share >= 0.01 or it is reasons[0])
    return "; ".join(f"{it.share:.0%} {_sentence(it)}" for it in shown)


def _sentence(reason: Any) -> str:
    """A reason that names an entity brings its own."""
    plain = f"{reason.feature}: {show_value(reason.observed)}, expected {show_value(reason.expected)}"
    return getattr(reason, "text", plain)


def reason_as_dict(reason: Any) -> dict[str, Any]:
    return reason._asdict() | ({"text": reason.text} if hasattr(reason, "text") else {})
