"""Keys that have stopped sending. The kernel keeps their deadlines, and calls here when one has passed."""

import functools
import math
import statistics
from collections.abc import Callable, Iterable

import numpy as np

from streamlof.engine.watch.incident import UNANSWERED
from streamlof.engine.watch.post import Post
from streamlof.incidents import words
from streamlof.incidents.book import Book, id_of
from streamlof.incidents.keys import KeyWatch, Pauses, Silence
from streamlof.incidents.notices import Incident, Key, severity
from streamlof.incidents.verdicts import answer_silence
from streamlof.incidents.watcher import News
from streamlof.incidents.zones import Zone

_DAY, _WEEK = 86_400, 7 * 86_400
_PAUSES_KEPT = 24  # three weeks of nights
_SAME_TIME = 1800.0  # seconds by which a routine pause may start sooner or later
_LATE = 1.5  # usual gaps after which a key has missed a row
_STREAM = 0  # the seat of the stream as a whole


def _routine_length(pauses: Pauses, local_start: float) -> float:
    """How long a pause that starts at this time is expected to last. A routine has happened twice."""
    for period in _WEEK, _DAY:
        apart = [((start - local_start) % period, length) for start, length in pauses.past]
        alike = [length for offset, length in apart if min(offset, period - offset) <= _SAME_TIME]
        if len(alike) >= 2:
            return max(statistics.median_low(alike) + _SAME_TIME, pauses.pardon)
    return pauses.pardon


class Silences:
    def __init__(self, book: Book, zone: Zone, post: Post) -> None:
        self.book, self.zone, self.post = book, zone, post
        self.stream = Pauses()
        self.changed: set[KeyWatch] = set()  # without a row of their own
        self._seats: dict[int, KeyWatch] = {}
        self._free: list[int] = []
        self._silent: set[KeyWatch] = set()

    def seated(self) -> Iterable[KeyWatch]:
        return self._seats.values()

    def is_seated(self, watch: KeyWatch) -> bool:
        return self._seats.get(watch.seat) is watch

    def seat(self, watch: KeyWatch) -> None:
        watch.take_seat(self._free.pop() if self._free else len(self._seats) + 1)
        self._seats[watch.seat] = watch
        self._set_deadline(watch)

    def unseat(self, watch: KeyWatch) -> None:
        del self._seats[watch.seat]
        self._silent.discard(watch)
        self.changed.discard(watch)
        self.post.set_deadline(watch.seat, math.inf)
        self._free.append(watch.seat)

    def _set_deadline(self, watch: KeyWatch) -> None:
        (self._silent.add if watch.pauses.open else self._silent.discard)(watch)
        key = watch.key[0]
        is_due = watch.pauses.open is None and key["allowance"] < math.inf
        deadline = max(key["heard"], key["excused"]) + key["allowance"] if is_due else math.inf
        self.post.set_deadline(watch.seat, deadline)

    def await_any_row(self) -> None:
        """While the stream is silent its deadline has always passed, so that the next row is heard of."""
        self.post.set_deadline(_STREAM, -math.inf if self.stream.open else math.inf)

    def open_incidents(self, now: float) -> list[Incident]:
        every = [(self.stream, None), *((watch.pauses, watch.name) for watch in self._silent)]
        return [self.describe(pauses, key, now) for pauses, key in every if pauses.open]

    def _regular(self) -> list[KeyWatch]:
        seats = np.flatnonzero(np.isfinite(self.post.deadlines)).tolist()
        return [self._seats[seat] for seat in seats]

    def _excuse(self, watch: KeyWatch, until: float) -> None:
        watch.key["excused"] = max(watch.key["excused"].item(), until)
        self.changed.add(watch)
        self._set_deadline(watch)

    def _are_most_late(self, now: float) -> bool:
        keys = [watch.key[0] for watch in self._regular()]
        late = sum(key["heard"] + _LATE * key["gap"] < now for key in keys)
        return late >= max(2, len(keys) / 2)

    def describe(self, pauses: Pauses, key: Key, now: float, ending: str | None = None) -> Incident:
        """An `ending`, even an empty one, closes it."""
        assert pauses.open
        serial, start, gap, _ = pauses.open
        length = max(now - start, 0.0)
        is_all = pauses is self.stream
        summary = f"no readings{' from any key' if is_all else ''} for {words.duration(length)}"
        summary += f" (usually {words.duration(gap)} apart)" + (f"; {ending}" if ending else "")
        end, far = None if ending is None else max(now, start), 3.0 if is_all else 1.0
        return Incident(
            id_of(serial, key), key, (), "silent", start, end, 0, severity(far, length / gap), summary
        )

    def _expire(self, watch: KeyWatch, start: float, now: float, most_late: Callable[[], bool]) -> News:
        """The key has sent nothing since `start`, and its allowance has run out. Excuse it, or page."""
        excused, allowance, gap, time = watch.key[["excused", "allowance", "gap", "time"]].item()
        waited_from = max(start, excused)
        alive = time if time <= now else start  # the clock may have been slow to believe its last row
        until = max(alive, self.book.muted_until(start, waited_from + allowance, watch.name))
        if until > waited_from:
            self._excuse(watch, until)
            return []
        is_all = self.post.heard <= waited_from + allowance / 2 and most_late()
        pauses, since = (self.stream, self.post.heard) if is_all else (watch.pauses, start)
        routine = _routine_length(pauses, self.zone.local(since))
        if routine and since + routine > waited_from:
            for other in self._regular() if is_all else [watch]:
                self._excuse(other, since + routine)
            return []
        pauses.open = Silence(self.book.new_serial(), since, gap)
        if is_all:
            self.await_any_row()
        else:
            self._set_silent(watch)
        return [("opened", self.describe(pauses, None if is_all else watch.name, now))]

    def _set_silent(self, watch: KeyWatch) -> None:
        watch.key["silent"] = watch.pauses.open is not None
        self.changed.add(watch)
        self._set_deadline(watch)

    def pass_time(self, now: float) -> News:
        news: News = []
        most_late = functools.cache(lambda: self._are_most_late(now))
        while not self.stream.open and len(seats := np.flatnonzero(self.post.deadlines < now)):
            overdue = [self._seats[seat] for seat in seats.tolist()]
            overdue.sort(key=lambda watch: (self.post.deadlines[watch.seat], watch.text))
            for watch in overdue:
                if not self.stream.open and self.post.deadlines[watch.seat] < now:
                    news += self._expire(watch, watch.key["heard"].item(), now, most_late)
        return news

    def deadline(self) -> float | None:
        first = self.post.deadlines.min().item()
        return first if math.isfinite(first) else None

    def close(self, pauses: Pauses, key: Key, now: float, ending: str = "") -> Incident:
        assert pauses.open
        incident = self.describe(pauses, key, now, ending)
        self.book.file(incident, None)
        if pauses.open.verdict != UNANSWERED:
            answer_silence(pauses, incident, pauses.open.verdict)
        pauses.open = None
        return incident

    def _note_pause(self, pauses: Pauses, start: float, end: float) -> None:
        local = self.zone.local(start)
        if not pauses.is_fault and all(local != earlier for earlier, _ in pauses.past):
            pauses.past = (*pauses.past[1 - _PAUSES_KEPT :], (local, end - start))

    def hear(self, watch: KeyWatch, time: float, clock: float) -> News:
        """A row has come. Its own time may show a silence that the clock has yet to believe."""
        news = self.pass_time(clock)
        time = clock if math.isnan(time) else time
        last, allowance = watch.key[["time", "allowance"]].item()
        while (
            not (self.stream.open or watch.pauses.open)
            and time > max(last, watch.key["excused"].item()) + allowance
        ):
            news += self._expire(watch, last, time, lambda: self._are_most_late(time))
        heard = self.post.heard
        was_pause = time - last > allowance and self.book.muted_until(last, time, watch.name) == -math.inf
        if was_pause and not watch.pauses.open and time - heard > allowance / 2 and len(self._regular()) > 1:
            self._note_pause(self.stream, heard, time)
        if was_pause and not self.stream.open:
            self._note_pause(watch.pauses, last, time)
        if self.stream.open:
            news.append(("closed", self.close(self.stream, None, time)))
            self.await_any_row()
            for other in self._regular():
                self._excuse(other, time)
        if watch.pauses.open:
            news.append(("closed", self.close(watch.pauses, watch.name, time)))
            self._set_silent(watch)
        return news
