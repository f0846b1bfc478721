"""The watch and incident stages for readings. The kernel takes the rows, and stops when it needs Python."""

import math
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from streamlof.engine.watch import state, step, tuning
from streamlof.engine.watch.incident import FAULT, NORMAL
from streamlof.engine.watch.post import ANY, NUMBER, PRESENCE, Post
from streamlof.fields.layout import Layout
from streamlof.incidents import verdicts, words
from streamlof.incidents.book import Closed, id_of, serial_of
from streamlof.incidents.describe import blamed_by_the_detector, describe
from streamlof.incidents.keys import KeyWatch, Name, Pauses, shared_names
from streamlof.incidents.notices import Event, Incident, Key, Notice, Verdict
from streamlof.incidents.silences import Silences
from streamlof.incidents.watcher import Judging, News, Watcher
from streamlof.incidents.zones import Zone
from streamlof.state.records import Section, require
from streamlof.streams.keys import Entry, KeyTable
from streamlof.streams.work import Work

if TYPE_CHECKING:
    from streamlof.streams.stream import Stream

_EVENTS: dict[int, Event] = {state.OPENED: "opened", state.ESCALATED: "escalated", state.CLOSED: "closed"}
_VERDICTS = {"normal": NORMAL, "fault": FAULT}
_IGNORED = {"up": 1 << state.DOWN, "down": 1 << state.UP}
_NO_OFFSETS, _NONE_MUTED = np.zeros(0), np.zeros(0, bool)


def _note_readings(watch: KeyWatch, work: Work, row: int) -> None:
    if watch.incidents["news"][state.SUDDEN] not in (state.OPENED, state.ESCALATED):
        return
    blamed = watch.fields["column"][blamed_by_the_detector(watch)].tolist()
    values = (
        (field.label, field.decode(work.job.values[row, at].tolist(), work.strangers))
        for field, at in work.layout.features
        if field.id in blamed
    )
    watch.readings = tuple((label, words.reading(value)) for label, value in values if value is not None)


class FieldWatcher(Watcher):
    has_parts = True

    def __init__(self, judging: Judging) -> None:
        super().__init__(judging)
        self.zone = Zone(judging.timezone)
        self.post = Post(tuning.BAR * math.exp(tuning.BAR_RANGE * (0.5 - judging.sensitivity)))
        self.silences = Silences(self.book, self.zone, self.post)
        self._troubled: set[KeyWatch] = set()  # those with an open incident, silences aside
        self._layout: Layout | None = None

    # Keys

    def new_part(self, stream: "Stream", section: Section | None) -> KeyWatch:
        return KeyWatch(section)

    def save_part(self, stream: "Stream", part: KeyWatch) -> Section:
        return part.section()

    def _seat(self, stream: "Stream", entry: Entry) -> KeyWatch:
        watch: KeyWatch = entry.parts[self.slot]
        watch.text = entry.key
        watch.name = stream.plan.keyings[0].public(entry.key) if stream.plan.keyings else None
        self.silences.seat(watch)
        return watch

    def _entry_of(self, stream: "Stream", key: Key) -> Entry | None:
        table = stream.tables[0]
        if not stream.plan.keyings:
            return table.common
        return table.entries.get(stream.plan.keyings[0].text_of(key) or "")

    def _mark_changed(self, stream: "Stream") -> None:
        table = stream.tables[0]
        while self.silences.changed:
            if entry := table.entries.get(self.silences.changed.pop().text):
                table.mark(entry)

    def take_in(self, stream: "Stream") -> None:
        table = stream.tables[0]
        for entry in table.entries.values() if stream.plan.keyings else [table.common]:
            watch = entry.parts and entry.parts[self.slot]
            if watch and (watch.seat or watch.is_used) and not self.silences.is_seated(watch):
                self._seat(stream, entry)
                if watch.incidents["open"].any():
                    self._troubled.add(watch)
                watch.rest()

    def _see_off(self, watch: KeyWatch, now: float) -> News:
        if not self.silences.is_seated(watch):
            return []
        ending = "its key is gone"
        news = self._cut_short(watch, np.flatnonzero(watch.incidents["open"]).tolist(), ending)
        if watch.pauses.open:
            news.append(("closed", self.silences.close(watch.pauses, watch.name, now, ending)))
        self.silences.unseat(watch)
        return news

    def lose(self, stream: "Stream", table: KeyTable, entry: Entry) -> None:
        now = stream.intake.now
        news = self._see_off(entry.parts[self.slot], now)
        self.keep_untold(Notice(event, None, now if now > -math.inf else None, it) for event, it in news)

    # Incidents

    def _describe(self, watch: KeyWatch, slot: int, ending: str = "") -> Incident:
        return describe(watch, slot, id_of(watch.incidents["serial"][slot].item(), watch.name), ending)

    def _tell(self, watch: KeyWatch) -> News:
        incidents, news = watch.incidents, []
        for slot in np.flatnonzero(incidents["news"]).tolist():
            event = _EVENTS[incidents["news"][slot]]
            if event == "opened":
                incidents["serial"][slot] = self.book.new_serial()
            news.append((event, self._describe(watch, slot)))
            if event == "closed":
                self.book.file(news[-1][1], verdicts.like_of(watch, slot))
        incidents["news"] = state.NO_NEWS
        (self._troubled.add if incidents["open"].any() else self._troubled.discard)(watch)
        return news

    def _cut_short(self, watch: KeyWatch, slots: list[int], ending: str) -> News:
        news: News = [("closed", self._describe(watch, slot, ending)) for slot in slots]
        for slot, (_, incident) in zip(slots, news, strict=True):
            self.book.file(incident, verdicts.like_of(watch, slot))
            watch.abandon(slot)
        return news + self._tell(watch)

    def open_incidents(self, stream: "Stream") -> list[Incident]:
        found = self.silences.open_incidents(stream.intake.now)
        for watch in self._troubled:
            found += [
                self._describe(watch, slot) for slot in np.flatnonzero(watch.incidents["open"]).tolist()
            ]
        return sorted(found, key=serial_of)

    def _watch_to_answer(self, stream: "Stream", incident: Incident) -> KeyWatch | None:
        entry = self._entry_of(stream, incident.key)
        return stream.tables[0].mark(entry).parts[self.slot] if entry and entry.parts else None

    def _pauses_to_answer(self, stream: "Stream", incident: Incident, verdict: Verdict) -> Pauses | None:
        if incident.key is None and stream.plan.keyings:
            return self.silences.stream
        watch = self._watch_to_answer(stream, incident)
        if watch is None:
            return None
        watch.key["silence_verdict"] = _VERDICTS[verdict]
        if verdict == "fault":
            watch.key["longest_gap"] = watch.key["gap"]
        return watch.pauses

    def answer_open(self, stream: "Stream", incident: Incident, verdict: Verdict) -> None:
        if incident.cause == "silent":
            pauses = self._pauses_to_answer(stream, incident, verdict)
            assert pauses and pauses.open
            pauses.open = pauses.open._replace(verdict=_VERDICTS[verdict])
        elif watch := self._watch_to_answer(stream, incident):
            slot = watch.incidents["serial"].tolist().index(serial_of(incident))
            verdicts.answer_open(watch, slot, _VERDICTS[verdict])

    def answer_closed(self, stream: "Stream", closed: Closed, verdict: Verdict) -> None:
        if closed.incident.cause == "silent":
            if pauses := self._pauses_to_answer(stream, closed.incident, verdict):
                verdicts.answer_silence(pauses, closed.incident, _VERDICTS[verdict])
        elif watch := self._watch_to_answer(stream, closed.incident):
            verdicts.answer_like(watch, closed.like, _VERDICTS[verdict])

    # Rows

    def _follow(self, layout: Layout) -> None:
        kinds, ignored = np.zeros((2, layout.width), np.int64)
        for field, columns in layout.features:
            kinds[columns.start] = {"category": PRESENCE, "cyclic": PRESENCE, "gap": ANY}.get(
                field.role, NUMBER
            )
            ignored[columns.start] = _IGNORED.get(self.judging.direction.get(field.name, ""), 0)
        self._layout = layout
        self.post.set_columns(kinds, ignored)

    def _refit_fields(self, watch: KeyWatch, work: Work, row: int) -> News:
        """Lose the fields that the stream has lost, and add those that have a value for the first time."""
        is_new = not watch.seat
        by_id, held = work.layout.by_id, [] if is_new else watch.fields["column"].tolist()
        lost = [at for at, column in enumerate(held) if at != state.SCORE and column not in by_id]
        news = self._cut_short(watch, watch.incidents_of(lost), "its field is gone") if lost else []
        values, known = work.job.values[row].tolist(), set(held)
        new = [f for f, at in work.layout.features if f.id not in known and not math.isnan(values[at.start])]
        if is_new:
            watch.start_with(tuple(field.id for field in new))
        else:
            watch.change_fields(lost, [field.id for field in new])
        kept = [name for at, name in enumerate(watch.names) if at not in lost]
        watch.names = shared_names((*kept, *(Name(field.label, field.role == "log") for field in new)))
        return news

    def _help(self, stream: "Stream", work: Work, row: int, why: int) -> News:
        job = work.job
        if job.runs[row] < 0:
            return self.silences.pass_time(job.clocks[row].item())
        entry = job.entries[job.runs[row]]
        watch, time, news = entry.parts[self.slot], job.times[row].item(), []
        if why == step.NEWS:
            _note_readings(watch, work, row)
            news = self._tell(watch)
        elif why == step.SILENCE:
            news = self.silences.hear(watch, time, job.clocks[row].item())
        elif why == step.NEEDS_MEMORY:
            watch.add_memory(self.zone.local(time))
        else:
            news = self._refit_fields(watch, work, row)
            if not watch.seat:
                self._seat(stream, entry)
        watch.rest()
        return news

    def watch(self, stream: "Stream", work: Work, muted: np.ndarray | None) -> list[Notice]:
        if work.layout is not self._layout:
            self._follow(work.layout)
        job, notices = work.job, []
        offsets = _NO_OFFSETS if self.zone.is_utc else self.zone.offsets(job.times)
        arrays = offsets, _NONE_MUTED if muted is None else muted, work.in_incident
        row, heard = 0, -1
        for last, _, evicted in (*work.evicted, (len(work.in_incident), None, None)):
            while stop := step.run.call(
                job.address, self.post.address, self.slot, self.rows, row, last, heard, *arrays
            ):
                row, why = divmod(stop, step.STOPS)
                notices += self.notices(self._help(stream, work, row, why), work, row)
                heard = row if why == step.SILENCE else heard
                row += why == step.NEWS
            row = last
            if evicted is not None and evicted.parts:
                now = job.clocks[row].item()
                news = self.silences.pass_time(now) + self._see_off(evicted.parts[self.slot], now)
                notices += self.notices(news, work, row)
        if self.silences.changed:
            self._mark_changed(stream)
        return notices

    def look(self, stream: "Stream", work: Work) -> None:
        parts = [entry.parts[self.slot] for entry in work.job.entries]
        inside = [watch in self._troubled or watch.pauses.open is not None for watch in parts]
        work.in_incident[:] = np.array([*inside, False])[work.job.runs]

    def deadline(self) -> float | None:
        return self.silences.deadline()

    def pass_time(self, stream: "Stream", time: float) -> list[Notice]:
        news = self.silences.pass_time(time)
        self._mark_changed(stream)
        return [Notice(event, None, time, incident) for event, incident in news]

    # Stored state

    def save(self) -> Section:
        own = {"heard": self.post.heard, "pauses": self.silences.stream, "timezone": self.judging.timezone}
        return super().save() | own

    def load(self, stream: "Stream", section: Section) -> None:
        super().load(stream, section)
        self.post.heard = float(section.get("heard", -math.inf))
        pauses = self.silences.stream = msgspec.convert(section.get("pauses", {}), Pauses)
        require(not pauses.open or pauses.open.gap > 0, "silence")
        self.silences.await_any_row()
        self.take_in(stream)
        if section.get("timezone", self.judging.timezone) != self.judging.timezone:
            for watch in self.silences.seated():  # their routines were kept on another clock
                watch.forget_routines()
                watch.pauses.past = ()
                self.silences.changed.add(watch)
            pauses.past = ()
            self._mark_changed(stream)
