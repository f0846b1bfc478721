"""Event time for a partition that has gone quiet."""

import time

from .state import Heard

_SHORTEST_SECONDS = 1
_LONGEST_SECONDS = 60
_SHARE_OF_SILENCE = 0.05  # so an idle partition costs few transactions, and a page is at most 5% late


class QuietClock:
    """Event time runs on from the last row at the wall clock's pace, so old events keep their own era."""

    def __init__(self, heard: Heard | None, max_delay: float) -> None:
        self.heard, self._max_delay = heard, max_delay
        self.caught_up = False  # at some time since the restore, so that records are read as they come
        self._not_before = time.time() + max_delay

    def hear(self, event_time: float, timestamp: float) -> None:
        """A record with this timestamp has left the model's clock at `event_time`."""
        wall = now = time.time()
        if not self.caught_up:  # of a backlog, only the timestamps say when it came
            wall = min(now, timestamp + (max(self.heard.lag, 0) if self.heard else 0))
        self.heard, self._not_before = Heard(wall, event_time, wall - timestamp), now + self._max_delay

    def due(self, wall: float) -> float | None:
        """The time to tick to, if there should be a tick and no record has come by `wall`."""
        if self.heard is None or wall <= self._not_before:
            return None
        silence = wall - self.heard.wall - self._max_delay
        self._not_before = wall + min(max(_SHORTEST_SECONDS, _SHARE_OF_SILENCE * silence), _LONGEST_SECONDS)
        return self.heard.event + max(silence, 0)
