"""What a monitor tells."""

import math
from typing import Any, Literal, NamedTuple

Event = Literal["opened", "escalated", "closed"]
Cause = Literal["outlier", "shift", "drift", "stuck", "missing", "silent"]
Verdict = Literal["normal", "fault"]
Key = str | tuple[str, ...] | None

_FARTHEST = 100.0  # beyond this a reading is a glitch, and no worse for being larger


class Incident(NamedTuple):
    """One fault, as it stood at some moment. Times are epoch seconds, or row counts without time."""

    id: str
    key: Key
    fields: tuple[str | int, ...]  # the worst first
    cause: Cause
    start: int | float
    end: int | float | None  # when it last showed; None while it is open
    rows: int
    severity: int  # 0 to 100
    summary: str
    peak: int | float | None = None  # when it was worst
    observed: float | None = None  # the worst value of the first field
    usual: tuple[float, float] | None = None  # and that field's usual range


class Notice(NamedTuple):
    """News of an incident. One that opens or escalates it is a page."""

    event: Event
    row: int | None  # the position in the batch; None from `tick`
    time: float | None
    incident: Incident

    def as_dict(self) -> dict[str, Any]:
        """The notice's fields and its incident's, side by side."""
        return {"event": self.event, "row": self.row, "time": self.time, **self.incident._asdict()}


def severity(far: float, rows: float) -> int:
    """From how far a fault went, where 1 is the edge of the usual range, and for how many rows."""
    size, length = math.log1p(min(far, _FARTHEST)), math.log(max(rows, 1))
    return round(100 * -math.expm1(-(0.15 * size + 0.06 * length + 0.03 * size * length)))
