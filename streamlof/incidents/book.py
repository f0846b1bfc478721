"""What a monitor keeps for all its keys: the count behind ids, closed incidents and maintenance spans."""

import math
from typing import Any, NamedTuple

from streamlof.incidents.notices import Incident, Key

CLOSED_KEPT = 1000
MOST_MUTES = 10_000


class Mute(NamedTuple):
    start: float
    end: float
    key: Key  # None for every key


class Closed(NamedTuple):
    incident: Incident
    like: Any  # plain data, from which its watcher knows another of its kind


def id_of(serial: int, key: Key) -> str:
    if key is None:
        return str(serial)
    return f"{key if isinstance(key, str) else ':'.join(key)}#{serial}"


def serial_of(incident: Incident) -> int:
    return int(incident.id.rpartition("#")[2])


class Book:
    def __init__(self) -> None:
        self.count = 0
        self.closed: dict[str, Closed] = {}
        self.mutes: list[Mute] = []

    def new_serial(self) -> int:
        self.count += 1
        return self.count

    def file(self, incident: Incident, like: Any) -> None:
        self.closed[incident.id] = Closed(incident, like)
        if len(self.closed) > CLOSED_KEPT:
            del self.closed[next(iter(self.closed))]

    def forget(self, key: Key) -> None:
        self.closed = {id: closed for id, closed in self.closed.items() if closed.incident.key != key}
        self.mutes = [mute for mute in self.mutes if mute.key != key]

    def mute(self, mute: Mute, now: float) -> None:
        """At the limit, spans that are over make room."""
        if mute in self.mutes:
            return
        kept = self.mutes if len(self.mutes) < MOST_MUTES else [old for old in self.mutes if old.end >= now]
        if len(kept) >= MOST_MUTES:
            raise ValueError(f"a monitor holds at most {MOST_MUTES:,} maintenance spans that are not over")
        self.mutes = [*kept, mute]

    def mutes_between(self, first: float, last: float) -> list[Mute]:
        return [mute for mute in self.mutes if mute.start <= last and first <= mute.end]

    def muted_until(self, first: float, last: float, key: Key) -> float:
        """The end of the key's last span that touches these times, or minus infinity."""
        ends = (mute.end for mute in self.mutes_between(first, last) if mute.key in (None, key))
        return max(ends, default=-math.inf)
