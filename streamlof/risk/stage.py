"""The risk stage: one score for an event, from its detectors' scores, its account's run and the labels."""

import functools
from typing import NamedTuple

import numpy as np

from streamlof.engine.handles import CompiledModel
from streamlof.engine.jit.transfer import Held
from streamlof.engine.job import LEARN, SCORE
from streamlof.engine.risk import judging
from streamlof.engine.risk.events import EVENTS
from streamlof.engine.risk.state import ENTITY, EVENT, POPULATION, UNDER_KEY
from streamlof.fields.keying import key_number
from streamlof.risk import stored
from streamlof.risk.reasons import EntityReason, reasons_of
from streamlof.state.records import Section
from streamlof.streams import scoring
from streamlof.streams.deciding import Deciding
from streamlof.streams.keys import Entry, KeyTable
from streamlof.streams.results import Reason
from streamlof.streams.stage import Stage
from streamlof.streams.stream import Stream
from streamlof.streams.work import Work


class Findings(NamedTuple):
    """The arrays of the engine's `Events` for one piece of work."""

    events: Held
    accounts: np.ndarray
    found: np.ndarray  # by row
    under: np.ndarray  # by row and key


class Budgeting(Deciding):
    needs = SCORE  # an event's reasons do not need every detector to explain every row


class Risk(Stage):
    name = "risk"
    needs = SCORE
    has_parts = True

    def __init__(self, key_fields: tuple[str, ...], threshold: float) -> None:
        self.key_fields, self._threshold = key_fields, threshold

    @functools.cached_property
    def population(self) -> Held:
        return POPULATION.create(stored.population({}, len(self.key_fields)))

    def findings_of(self, work: Work) -> Findings:
        if self.name not in work.findings:
            rows, keys = len(work.job.times), len(work.jobs)
            accounts, found, under = (
                np.zeros(rows, np.int64),
                np.zeros(rows, EVENT),
                np.zeros(rows * keys, UNDER_KEY),
            )
            fields = {
                "jobs": np.array([job.address for job in work.jobs], np.int64),
                "slot": self.slot,
                "threshold": self._threshold,
                "places": np.zeros(work.layout.width, np.int64),
            }
            events = EVENTS.create(fields | {"accounts": accounts, "found": found, "under": under})
            work.findings[self.name] = Findings(events, accounts, found, under.reshape(rows, keys))
        return work.findings[self.name]

    def run(self, stream: Stream, work: Work) -> None:
        findings = self.findings_of(work)
        if work.mode & LEARN and work.keys:
            findings.accounts[:] = [key_number(key or "") for key in work.keys[0]]
        work.job.call(judging.judge, findings.events.address, self.population.address, work.mode)

    def reasons(self, work: Work, row: int) -> list[EntityReason]:
        findings = self.findings_of(work)
        return reasons_of(work, row, self.key_fields, findings.found[row], findings.under[row])

    def explain(self, work: Work, row: int, reasons: list[Reason]) -> list[Reason]:
        return list(self.reasons(work, row))

    def forget(self, stream: Stream, table: KeyTable, key: str) -> None:
        """An account's purchases are also in the windows and habits of the other entities that it met."""
        POPULATION.read(self.population.address)["habits"][:] = 0.0
        account = key_number(key)
        for other in stream.tables[1:] if table is stream.tables[0] else ():
            other.common = Entry()
            for entry in other.entries.values():
                if judging.may_have_met.call(stream.furnish(entry).parts[self.slot].address, account):
                    self._restart(stream, other, entry)

    def _restart(self, stream: Stream, table: KeyTable, entry: Entry) -> None:
        """Drop an entity's window and habits. What labels have told of it stays."""
        ENTITY.write(
            entry.parts[self.slot].address, {name: ENTITY.defaults[name] for name in ("habits", "accounts")}
        )
        scoring.drop_graphs(table, table.mark(entry))
        entry.parts = CompiledModel(stream.engine), *entry.parts[1:]
        entry.addresses = np.array([getattr(part, "address", 0) for part in entry.parts], np.int64).tobytes()

    def save(self) -> Section:
        return POPULATION.read(self.population.address)

    def load(self, stream: Stream, section: Section) -> None:
        self.population = POPULATION.create(stored.population(section, len(self.key_fields)))

    def new_part(self, stream: Stream, section: Section | None) -> Held:
        return ENTITY.create(stored.entity(section) if section else None)

    def save_part(self, stream: Stream, part: Held) -> Section:
        fields = ENTITY.read(part.address).items()
        return {
            name: value for name, value in fields if (len(value) if isinstance(value, np.ndarray) else value)
        }
