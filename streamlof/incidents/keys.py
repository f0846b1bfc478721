"""One key's watchers with what Python keeps beside them, and their stored form."""

import functools
import math
from typing import NamedTuple

import msgspec

from streamlof.engine.watch.handles import CompiledWatch
from streamlof.engine.watch.incident import UNANSWERED
from streamlof.incidents.notices import Key
from streamlof.state.records import Section, require

Readings = tuple[tuple[str | int, str], ...]


class Name(NamedTuple):
    """What a watched field is called, and whether it is held as its logarithm."""

    label: str | int
    is_log: bool = False


@functools.lru_cache(256)
def shared_names(names: tuple[Name, ...]) -> tuple[Name, ...]:
    """Most keys have the same fields, and keep one copy of their names."""
    return names


class Silence(NamedTuple):
    serial: int
    start: float
    gap: float  # the usual one
    verdict: int = UNANSWERED


class Pauses(msgspec.Struct, omit_defaults=True, gc=False):
    """The silences of a key, or of the stream."""

    open: Silence | None = None
    past: tuple[tuple[float, float], ...] = ()  # the local time at which each began, and its length
    pardon: float = 0.0  # the length up to which they have been called normal
    is_fault: bool = False  # one has been called so, and none is learnt


class KeyWatch(CompiledWatch):
    __slots__ = ("name", "names", "pauses", "readings", "text")

    def __init__(self, section: Section | None = None) -> None:
        """Raises ValueError if no key could have had the state."""
        super().__init__(section)
        self.name: Key = None  # as users know the key,
        self.text = ""  # and as its table does
        self.names = shared_names(
            msgspec.convert(section["names"], tuple[Name, ...]) if section else (Name(""),)
        )
        self.pauses = msgspec.convert(section["pauses"], Pauses) if section else Pauses()
        # In words, by field: what the detector blamed when the sudden incident last paged.
        self.readings = msgspec.convert(section.get("readings", ()), Readings) if section else ()
        require(
            not section or (self.is_used and len(self.names) == len(self.fields)), "names of watched fields"
        )
        require(bool(self.pauses.open) == bool(self.key["silent"].item()), "silence")
        require(not self.pauses.open or self.pauses.open.gap > 0, "silence")
        self.rest()

    @property
    def is_used(self) -> bool:
        return len(self.names) > 1 or self.key["heard"].item() > -math.inf

    def section(self) -> Section:
        own = {"names": self.names, "pauses": self.pauses, "readings": self.readings}
        section = super().section() | own if self.is_used else {}
        self.rest()
        return section
