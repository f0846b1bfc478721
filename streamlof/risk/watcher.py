"""Monitor's stage for Entities: the alerts on one compromised card or terminal are one incident.

A payment's values say nothing of a compromised terminal, and no card is regular, so only scores are watched.
"""

import math
from typing import Any

import msgspec
import numpy as np

from streamlof.engine.job import ORDINARY, SOUND
from streamlof.engine.risk import recipe
from streamlof.incidents.book import Closed, id_of, serial_of
from streamlof.incidents.notices import Incident, Notice, Verdict, severity
from streamlof.incidents.watcher import Judging, News, Watcher
from streamlof.risk.reasons import headline, value_in
from streamlof.risk.stage import Risk
from streamlof.state.records import Section, require
from streamlof.streams.keys import Entry, KeyTable
from streamlof.streams.stream import Stream
from streamlof.streams.work import Work

# How far above the threshold a score pages. Honest customers have odd days, so their purchases need more.
_LABELS_BAR, _OWN_BAR = 0.75, 4.0
_BAR_RANGE = 3.0  # both move by this over all sensitivities
_MUCH_WORSE = 3.0  # times the score at the last page
_CALM = (
    0.02  # an incident ends at an event of its entity if the chance of a run, and its risk, are below this
)
_QUIET = 14 * recipe.SECONDS_A_DAY  # or after this long with no alert
_LABEL_DELAY = 30 * recipe.SECONDS_A_DAY  # for this long after, labels only confirm an account's incident
_PARDON, _PARDON_MARGIN = 90 * recipe.SECONDS_A_DAY, 1.25  # a card that was once cleared can still be stolen


class Case(msgspec.Struct, omit_defaults=True, gc=False):
    """An entity's part of the stage. Its times are minus infinity on a stream without time."""

    incident: Incident | None = None  # the open one
    alerted_at: float | None = None
    last: int | float = 0  # the time or row count of its last alert, as an incident gives it
    worst: float = 0.0  # scores
    paged: float = 0.0
    pardon: float = 0.0  # the score up to which it was called normal,
    pardoned_at: float = 0.0  # and when


class EntityWatcher(Watcher):
    has_parts = True

    def __init__(self, judging: Judging) -> None:
        super().__init__(judging)
        self._bar = _BAR_RANGE * (0.5 - judging.sensitivity)
        self._joining = min(self._bar + _LABELS_BAR, 0.0)
        self._open: dict[Entry, KeyTable] = {}
        self._due = -math.inf  # no incident has been quiet for long enough before this

    # State

    def new_part(self, stream: Stream, section: Section | None) -> Case:
        case = msgspec.convert(section, Case) if section else Case()
        require(
            case.incident is None or (case.alerted_at is not None and serial_of(case.incident) > 0),
            "incident",
        )
        return case

    def save_part(self, stream: Stream, part: Case) -> Section:
        blank = Case()
        return {
            name: value
            for name, value in msgspec.structs.asdict(part).items()
            if value != getattr(blank, name)
        }

    def load(self, stream: Stream, section: Section) -> None:
        super().load(stream, section)
        self.take_in(stream)

    def take_in(self, stream: Stream) -> None:
        held = ((entry, table) for table, entry in stream.every_entry() if entry.parts)
        self._open, self._due = (
            {entry: table for entry, table in held if self._case(entry).incident},
            -math.inf,
        )

    def _case(self, entry: Entry) -> Case:
        return entry.parts[self.slot]

    def _incident(self, entry: Entry) -> Incident:
        incident = self._case(entry).incident
        assert incident is not None
        return incident

    def open_incidents(self, stream: Stream) -> list[Incident]:
        return sorted(map(self._incident, self._open), key=serial_of)

    # Closing

    def _close(self, entry: Entry, ending: str = "") -> News:
        if entry not in self._open:
            return []
        case, incident = self._case(self._open.pop(entry).mark(entry)), self._incident(entry)
        summary = f"{incident.summary}; {ending}" if ending else incident.summary
        case.incident, incident = None, incident._replace(end=case.last, summary=summary)
        self.book.file(incident, case.worst)
        return [("closed", incident)]

    def _close_quiet(self, now: float) -> News:
        deadlines = {entry: (self._case(entry).alerted_at or 0.0) + _QUIET for entry in self._open}
        self._due = min((due for due in deadlines.values() if due >= now), default=math.inf)
        overdue = [entry for entry, due in deadlines.items() if due < now]
        overdue.sort(key=lambda entry: serial_of(self._incident(entry)))
        return [news for entry in overdue for news in self._close(entry)]

    def _close_between_rows(self, stream: Stream, entry: Entry, ending: str) -> None:
        now = stream.intake.now if stream.intake.now > -math.inf else None
        self.keep_untold(Notice(event, None, now, it) for event, it in self._close(entry, ending))

    def pass_time(self, stream: Stream, time: float) -> list[Notice]:
        return [Notice(event, None, time, it) for event, it in self._close_quiet(stream.intake.now)]

    def lose(self, stream: Stream, table: KeyTable, entry: Entry) -> None:
        self._close_between_rows(stream, entry, "its key is gone")

    # Rows

    @staticmethod
    def _entries(work: Work) -> list[tuple[Entry | None, ...]]:
        by_key = ([job.entries[run] if run >= 0 else None for run in job.runs.tolist()] for job in work.jobs)
        return list(zip(*by_key, strict=True))

    def look(self, stream: Stream, work: Work) -> None:
        work.in_incident[:] = [not self._open.keys().isdisjoint(entries) for entries in self._entries(work)]

    def watch(self, stream: Stream, work: Work, muted: np.ndarray | None) -> list[Notice]:
        job, notices, held = work.job, [], self._open.keys()
        gone: dict[int, list[Entry]] = {}
        for row, _, entry in work.evicted:
            gone.setdefault(row, []).append(entry)
        columns = (array.tolist() for array in (job.clocks, job.scores, job.thresholds))
        for row, (entries, now, score, threshold) in enumerate(
            zip(self._entries(work), *columns, strict=True)
        ):
            news = self._close_quiet(now) if now > self._due else []
            for entry in gone.get(row, ()):
                news += self._close(entry, "its key is gone")
            # An alert budget flags the top rows of a day without fraud too.
            height = score - max(threshold, recipe.THRESHOLD)
            if height > self._joining or not held.isdisjoint(entries):
                if job.uses[row] == SOUND and job.verdicts[row] >= ORDINARY:
                    news += self._take_row(stream, work, row, entries, height)
                work.in_incident[row] = not held.isdisjoint(entries)
            else:
                work.in_incident[row] = False
            if news:
                notices += self.notices(news, work, row)
        return notices

    def _take_row(
        self, stream: Stream, work: Work, row: int, entries: tuple[Any, ...], height: float
    ) -> News:
        _, _, found, under = stream.stage(Risk).findings_of(work)
        odds = [risk / (1 - risk) for risk in under["risk"][row].tolist()]
        odds[0] += found["odds"][row].item()
        suspects = sorted((key for key in range(len(odds)) if odds[key] > _CALM), key=lambda key: -odds[key])
        calm = [
            entry
            for key, entry in enumerate(entries)
            if key not in suspects and (key or found["run"][row] < _CALM)
        ]
        news = [news for entry in calm for news in self._close(entry)]
        key = next((key for key in suspects if entries[key] in self._open), suspects[0] if suspects else 0)
        if entries[key] in self._open:
            is_alert = height > self._joining
        elif key > 0 or found["odds"][row] < odds[0] / 2:
            is_alert = height > self._bar + _LABELS_BAR and self._is_news(work, row, entries[key], key == 0)
        else:
            is_alert = height > self._bar + _OWN_BAR and self._is_news(work, row, entries[key], False)
            is_alert = is_alert and self._is_wanted_way(work, row, under[row, 0])
        return news + self._take_alert(stream, work, row, key, entries[key]) if is_alert else news

    def _is_news(self, work: Work, row: int, entry: Entry, may_only_confirm: bool) -> bool:
        case, now = self._case(entry), work.job.clocks[row]
        if work.job.scores[row] <= case.pardon and now <= case.pardoned_at + _PARDON:
            return False
        return not may_only_confirm or case.alerted_at is None or now > case.alerted_at + _LABEL_DELAY

    def _is_wanted_way(self, work: Work, row: int, account: np.void) -> bool:
        deviation = account["deviation"]
        way = deviation and self.judging.direction.get(value_in(work, row, account["column"])[0].name)
        return not way or (way == "up") == (deviation > 0)

    def _take_alert(self, stream: Stream, work: Work, row: int, key: int, entry: Entry) -> News:
        case, entity = self._case(entry), (stream.plan.keyings[key].fields[0], entry.key)
        score, time = work.job.scores[row].item(), work.job.times[row].item()
        case.alerted_at = max(work.job.clocks[row].item(), time)
        case.last = self.rows + row if math.isnan(time) else time
        self._due = min(self._due, case.alerted_at + _QUIET)
        incident, is_new = case.incident, case.incident is None
        if incident is None:
            incident = Incident(
                id_of(self.book.new_serial(), entity), entity, (), "outlier", case.last, None, 0, 0, ""
            )
            self._open[entry], case.worst, case.paged = stream.tables[key], 0.0, 0.0
        reasons = stream.stage(Risk).reasons(work, row)
        fields = [reason.field for reason in reasons if reason.field is not None and key == 0]
        case.worst, rows = max(case.worst, score), incident.rows + 1
        case.incident = incident._replace(
            fields=tuple(dict.fromkeys((*incident.fields, *fields))),
            rows=rows,
            severity=severity(case.worst, rows),
            summary=headline(reasons, entity),
            peak=case.last if score == case.worst else incident.peak,
        )
        if score <= _MUCH_WORSE * case.paged:
            return []
        case.paged = score
        return [("opened" if is_new else "escalated", case.incident)]

    # Feedback

    def _entry_of(self, stream: Stream, incident: Incident) -> Entry | None:
        for keying, table in zip(stream.plan.keyings, stream.tables, strict=True):
            if entry := table.entries.get(keying.text_of(incident.key) or ""):
                return stream.furnish(table.mark(entry))
        return None

    def answer_open(self, stream: Stream, incident: Incident, verdict: Verdict) -> None:
        entry = self._entry_of(stream, incident)
        assert entry is not None
        self.answer_closed(stream, Closed(incident, self._case(entry).worst), verdict)
        if verdict == "normal":
            self._close_between_rows(stream, entry, "it was called normal")

    def answer_closed(self, stream: Stream, closed: Closed, verdict: Verdict) -> None:
        if entry := self._entry_of(stream, closed.incident):
            case = self._case(entry)
            case.pardon = max(case.pardon, _PARDON_MARGIN * closed.like) if verdict == "normal" else 0.0
            case.pardoned_at = stream.intake.now
