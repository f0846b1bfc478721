"""A stream's clock: the greatest time accepted."""

import math
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np

from streamlof.errors import BadRow

YEAR = 366 * 86_400.0
_ROWS_TO_RESET = 3


def _date(seconds: float) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=min(max(seconds, -6e10), 2.5e11))
    return f"{moment:%Y-%m-%d}"


class Clock(msgspec.Struct, array_like=True):
    now: float = -math.inf
    dissenters: int = 0  # rows in a row that were over a year from the clock and agreed with each other
    dissent: float = 0.0  # the time of the last of them

    def is_possible(self) -> bool:
        return self.now < math.inf and math.isfinite(self.dissent) and 0 <= self.dissenters < _ROWS_TO_RESET

    def advance(self, time: float) -> bool:
        """Take the time of a row that is otherwise good. Return whether the clock was set back."""
        if time != time and not self.dissenters:  # most streams have no times
            return False
        if not abs(time - self.now) > YEAR or self.now == -math.inf:
            self.now, self.dissenters, self.dissent = time if time > self.now else self.now, 0, 0.0
            return False
        self.dissenters = self.dissenters + 1 if abs(time - self.dissent) <= YEAR else 1
        self.dissent = time
        if self.dissenters < _ROWS_TO_RESET:
            raise BadRow(
                f"its time, {_date(time)}, is more than a year from the clock, {_date(self.now)}; "
                f"{_ROWS_TO_RESET} such rows in a row reset the clock"
            )
        went_back, self.now, self.dissenters, self.dissent = time < self.now, time, 0, 0.0
        return went_back

    def advance_over(self, times: np.ndarray) -> np.ndarray | None:
        """The clock after each of these times; None, with the clock unchanged, if one needs `advance`."""
        clocks = np.fmax.accumulate(np.concatenate(([self.now], times)))
        if ((np.abs(times - clocks[:-1]) > YEAR) & (clocks[:-1] > -math.inf)).any():
            return None
        if len(times):
            self.now, self.dissenters, self.dissent = float(clocks[-1]), 0, 0.0
        return clocks[1:]
