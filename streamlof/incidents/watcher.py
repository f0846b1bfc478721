"""What every stage that raises incidents has: its book, maintenance spans and feedback."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np

from streamlof.engine.job import JUDGE, LEARN, MUTED, SCORE, SOUND
from streamlof.incidents.book import Book, Closed, Mute
from streamlof.incidents.notices import Event, Incident, Key, Notice, Verdict
from streamlof.state.records import Section, require
from streamlof.streams.keys import KeyTable
from streamlof.streams.stage import Stage
from streamlof.streams.work import Work

if TYPE_CHECKING:
    from streamlof.streams.stream import Stream

News = list[tuple[Event, Incident]]
_MOST_UNTOLD = 1000


class Judging(NamedTuple):
    """A monitor's own settings."""

    sensitivity: float
    direction: Mapping[str, str]
    timezone: str


class _Stored(msgspec.Struct):
    count: int = 0
    rows: int = 0
    closed: list[Closed] = []
    mutes: list[Mute] = []
    untold: list[Notice] = []


class Watcher(Stage):
    name = "incidents"
    needs = SCORE | JUDGE

    def __init__(self, judging: Judging) -> None:
        self.judging, self.book = judging, Book()
        self.rows = 0  # given to learn so far, which stands for time where there is none
        self.untold: list[Notice] = []  # from calls that had no result to put them in

    # For subclasses

    def watch(self, stream: "Stream", work: Work, muted: np.ndarray | None) -> list[Notice]:
        """Take rows to learn, fill in `work.in_incident`, and return their notices."""
        raise NotImplementedError

    def look(self, stream: "Stream", work: Work) -> None:
        """Fill in `work.in_incident`, and change nothing."""
        raise NotImplementedError

    def open_incidents(self, stream: "Stream") -> list[Incident]:
        raise NotImplementedError

    def answer_open(self, stream: "Stream", incident: Incident, verdict: Verdict) -> None:
        raise NotImplementedError

    def answer_closed(self, stream: "Stream", closed: Closed, verdict: Verdict) -> None:
        raise NotImplementedError

    def deadline(self) -> float | None:
        return None

    def take_in(self, stream: "Stream") -> None:
        """Keys have been adopted."""

    @staticmethod
    def notices(news: News, work: Work, row: int) -> list[Notice]:
        time = work.job.times[row].item()
        return [Notice(event, work.start + row, None if math.isnan(time) else time, it) for event, it in news]

    def keep_untold(self, notices: Iterable[Notice]) -> None:
        self.untold = [*self.untold, *notices][-_MOST_UNTOLD:]

    def take_untold(self, row: int | None) -> list[Notice]:
        untold, self.untold = self.untold, []
        return [notice._replace(row=row) for notice in untold]

    # The stage

    def _muted(self, stream: "Stream", work: Work) -> np.ndarray | None:
        job = work.job
        times = np.where(np.isnan(job.times), job.clocks, job.times)
        times = np.where(times > -math.inf, times, self.rows + np.arange(len(times)))
        mutes = self.book.mutes_between(times.min(), times.max())
        if not mutes:
            return None
        muted = np.zeros(len(times), bool)
        for start, end, key in mutes:
            rows = np.flatnonzero((times >= start) & (times <= end))
            if key is None:
                muted[rows] = True
            for keying, keys in zip(stream.plan.keyings, work.keys, strict=True) if key else ():
                if (text := keying.text_of(key)) is not None:
                    muted[rows] |= np.array([keys[row] == text for row in rows.tolist()], bool)
        return muted

    def prepare(self, stream: "Stream", work: Work) -> None:
        if self.book.mutes and work.mode & LEARN and len(work.job.times):
            work.findings[self.name] = muted = self._muted(stream, work)
            for job in work.jobs if muted is not None else ():
                job.uses[muted & (job.uses == SOUND)] = MUTED

    def run(self, stream: "Stream", work: Work) -> None:
        if not work.mode & LEARN:
            if work.mode & JUDGE:
                self.look(stream, work)
            return
        notices = self.watch(stream, work, work.findings.pop(self.name, None))
        self.rows += len(work.in_incident)
        if work.raises:
            self.keep_untold(notices)
        elif self.untold and len(work.in_incident):
            work.notices = self.take_untold(work.start) + notices
        else:
            work.notices = notices

    def feedback(self, stream: "Stream", id: str, verdict: Verdict) -> None:
        if id in self.book.closed:
            self.answer_closed(stream, self.book.closed[id], verdict)
            return
        for incident in self.open_incidents(stream):
            if incident.id == id:
                self.answer_open(stream, incident, verdict)
                return
        raise KeyError(f"there is no open incident with the id {id!r}, nor a lately closed one")

    def erase(self, key: Key) -> None:
        self.book.forget(key)
        self.untold = [notice for notice in self.untold if notice.incident.key != key]

    def forget(self, stream: "Stream", table: KeyTable, key: str) -> None:
        self.erase(stream.plan.keyings[stream.tables.index(table)].public(key))

    def save(self) -> Section:
        book = self.book
        stored = _Stored(book.count, self.rows, list(book.closed.values()), book.mutes, self.untold)
        return msgspec.structs.asdict(stored)

    def load(self, stream: "Stream", section: Section) -> None:
        given: dict[str, Any] = {name: section[name] for name in _Stored.__struct_fields__ if name in section}
        stored = msgspec.convert(given, _Stored)
        require(0 <= stored.count < 2**53 and 0 <= stored.rows < 2**53, "count of incidents or rows")
        self.book.count, self.book.mutes = stored.count, stored.mutes
        self.book.closed = {closed.incident.id: closed for closed in stored.closed}
        self.rows, self.untold = stored.rows, stored.untold
