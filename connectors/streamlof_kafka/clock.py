"""Event time for a partition that has gone quiet."""

from .state import Heard

_SHORTEST_SECONDS = 1
_LONGEST_SECONDS = 60
_SHARE_OF_SILENCE = 0.05  # so an idle partition costs few transactions, and a page is at most 5% late


class QuietClock:
    """Event time runs on from the last row at the wall clock's pace, so old events keep their own era."""

    def __init__(self, heard: Heard | None, max_delay: float) -> None:
        self.heard, self._max_delay = heard, max_delay
        self._ticked_at = 0.0

    def due(self, wall: float) -> float | None:
        """The time to tick to, if there should be a tick and no record has come by `wall`."""
        if self.heard is None or (silence := wall - self.heard.wall - self._max_delay) <= 0:
            return None
        spacing = min(max(_SHORTEST_SECONDS, _SHARE_OF_SILENCE * silence), _LONGEST_SECONDS)
        if wall - self._ticked_at < spacing and self._ticked_at > self.heard.wall:
            return None
        self._ticked_at = wall
        return self.heard.event + silence
