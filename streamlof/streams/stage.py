"""What a stage of the pipeline is. docs/engine.md shows the stages, and where a new one goes."""

from typing import TYPE_CHECKING, Any, ClassVar

from streamlof.state.records import Section
from streamlof.streams.keys import Entry, KeyTable
from streamlof.streams.work import Work

if TYPE_CHECKING:
    from streamlof.streams.results import Reason
    from streamlof.streams.stream import Stream


class Stage:
    """Every method is called under the stream's lock, and by default does nothing.

    A stage's settings are its constructor's arguments. To change them, the stream makes a new stage and
    loads into it what the old one saves; keys keep their parts.
    """

    name: ClassVar[str]  # of its section, in the shared record and in each key's
    version: ClassVar[int] = 1  # of those sections, for a change that defaults cannot bridge
    needs: int = 0  # bits of the mode that it needs of every job that learns or judges
    has_parts: ClassVar[bool] = False
    slot: int  # where keys keep its part, if it has any

    def prepare(self, stream: "Stream", work: Work) -> None:
        """Before scoring. It may mark rows as `MUTED`, in the `uses` of every job."""

    def run(self, stream: "Stream", work: Work) -> None:
        """Unless the mode has `LEARN`, nothing may change. Bad rows come too, as `REFUSED`."""

    def pass_time(self, stream: "Stream", time: float) -> list[Any]:
        """The stream's clock has reached this time with no row. Return any notices."""
        return []

    def lose(self, stream: "Stream", table: KeyTable, entry: Entry) -> None:
        """A key has gone, other than by a row: those are in `Work.evicted`."""

    def forget(self, stream: "Stream", table: KeyTable, key: str) -> None:
        """Erase all that its shared state holds of a key."""

    def explain(self, work: Work, row: int, reasons: list["Reason"]) -> list["Reason"]:
        """A row's reasons, given those of the stages before. It may be called after later work."""
        return reasons

    # State: plain data and flat arrays, by name. Loading raises ValueError for what is impossible.

    def save(self) -> Section:
        return {}

    def load(self, stream: "Stream", section: Section) -> None:
        """Take up the shared section, after the keys have been loaded. It is empty if none was stored."""

    def new_part(self, stream: "Stream", section: Section | None) -> Any:
        """Its part of a key's state, new or from a stored section. Kernels get its `address`."""

    def save_part(self, stream: "Stream", part: Any) -> Section:
        return {}
