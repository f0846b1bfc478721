"""Local time, in which routines are kept."""

import functools
import math
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

_QUARTER = 900  # seconds; offsets change only on the quarter hour
_LAST_QUARTER = 250_000_000  # datetime's years end soon after


class Zone:
    def __init__(self, name: str) -> None:
        self.is_utc = name == "UTC"  # which needs no database of zones
        try:
            self._zone = None if self.is_utc else ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
            raise ValueError(f'timezone must be a name such as "Europe/Berlin", not {name!r}') from None
        self._offset = functools.lru_cache(maxsize=256)(self._look_up)

    def _look_up(self, quarter: float) -> float:
        if self._zone is None or not 0 <= quarter < _LAST_QUARTER:
            return 0.0
        offset = datetime.fromtimestamp(quarter * _QUARTER, self._zone).utcoffset()
        return offset.total_seconds() if offset else 0.0

    def local(self, time: float) -> float:
        """Seconds since 1970 on the local wall clock."""
        return time if self.is_utc or math.isnan(time) else time + self._offset(time // _QUARTER)

    def offsets(self, times: np.ndarray) -> np.ndarray:
        if len(times) == 1:
            return np.array([self._offset(times.item() // _QUARTER)])
        quarters, which = np.unique(times // _QUARTER, return_inverse=True)
        return np.array([self._offset(quarter) for quarter in quarters.tolist()])[which]
