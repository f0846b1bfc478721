"""Python's side of a compiled model. Kernels check no bounds, so all that reaches them is checked here."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from streamlof.engine import lifecycle, survey
from streamlof.engine.flaws import FLAWS, find_flaw
from streamlof.engine.jit.compiler import Entry
from streamlof.engine.jit.structs import Floats, Ints
from streamlof.engine.jit.transfer import Held, Transfer, conform
from streamlof.engine.model import COLUMN, LEVEL, VIEW, Progress, Settings, Timing
from streamlof.engine.neighbours.metric import CHEBYSHEV, EUCLIDEAN, MANHATTAN
from streamlof.engine.scores.exact import LEAST_CUT
from streamlof.engine.scores.factors import LOF, NANOF, NOF

METRICS = {"euclidean": EUCLIDEAN, "manhattan": MANHATTAN, "chebyshev": CHEBYSHEV}
FACTORS = {"lof": LOF, "nof": NOF, "nanof": NANOF}

SETTINGS = Transfer(Settings, shingle=1)
_TIMING = Transfer(Timing, clock=-math.inf, claimed=-math.inf, left=-math.inf)
_PROGRESS = Transfer(Progress, threshold=LEAST_CUT)
# The stored names of what `lifecycle.export` gives, each with an empty array of its type.
_ARRAYS = {
    "columns": np.zeros(0, COLUMN),
    **dict.fromkeys(("last", "rows", "weights", "caps"), np.zeros(0)),
    "views": np.zeros(0, VIEW),
    "history": np.zeros(0),
}

Sections = dict[str, dict[str, Any]]


class Offer(NamedTuple):
    """A stream's columns as the engine takes them."""

    columns: np.ndarray  # in order of name
    layout: int  # above 0, and another for other columns


class WindowSurvey(NamedTuple):
    scores: Floats
    alone: np.ndarray  # rows without a natural neighbour
    threshold: float


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"impossible {what}")


def _checked_counters(transfer: Transfer, stored: Mapping[str, Any]) -> dict[str, Any]:
    counters = transfer.checked(stored)
    for name, value in counters.items():
        _require(0 <= value < 2**60 if isinstance(value, int) else value < math.inf, name)
    return counters


def _checked_arrays(stored: Mapping[str, Any], settings: Held) -> list[np.ndarray]:
    held = {name: conform(stored.get(name, blank), blank, name) for name, blank in _ARRAYS.items()}
    columns, flaw = held["columns"], FLAWS[find_flaw.call(settings.address, *held.values())]
    _require(not flaw, flaw)
    _require(len(set(columns["id"].tolist())) == len(columns), "column")
    if "views" not in stored:  # version 1 had no stand-ins either
        columns["stand_in"] = held["last"][:: SETTINGS.read(settings.address)["shingle"]]
    return list(held.values())


class CompiledModel:
    """One model in the engine. Two threads must not use it at once."""

    __slots__ = ("_handle", "_settings", "address")

    def __init__(self, settings: Held, stored: Sections | None = None) -> None:
        """Raises ValueError if no model with these settings could have had the stored state."""
        self._settings = settings
        self._handle, self.address = lifecycle.create.call(settings.address)
        if stored is not None:
            timing, progress = lifecycle.counters.call(self._handle)
            _TIMING.write(timing, _checked_counters(_TIMING, stored["derive"]))
            counters = _checked_counters(_PROGRESS, stored["score"])
            _require(counters.get("usual", 0.0) >= 0, "usual")
            _PROGRESS.write(progress, counters)
            arrays = _checked_arrays(stored["score"], settings)
            self._call(lifecycle.restore, *arrays)

    def _call(self, kernel: Entry, *arguments: Any) -> Any:
        lifecycle.set_packed.call(self._handle, False)
        result = kernel.call(self._handle, *arguments)
        lifecycle.set_packed.call(self._handle, True)
        return result

    def follow(self, offer: Offer, dropped: int = -1) -> int:
        """Catch up with the stream's columns, as a step does first, and lose the one with this id.

        Return the bytes of graphs freed.
        """
        return self._call(lifecycle.follow, *offer, dropped)

    def sections(self) -> Sections:
        """Its state by name, for each of its two stages."""
        timing, progress = lifecycle.counters.call(self._handle)
        arrays = dict(zip(_ARRAYS, self._call(lifecycle.export), strict=True))
        return {"derive": _TIMING.read(timing), "score": _PROGRESS.read(progress) | arrays}

    def copy(self) -> "CompiledModel":
        return CompiledModel(self._settings, self.sections())

    def window_rows(self, stream_columns: int) -> np.ndarray:
        """The window's rows by column number, oldest first; of a shingle, the newest reading."""
        columns, last, cells, *_ = self._call(lifecycle.export)
        shingle = SETTINGS.read(self._settings.address)["shingle"]
        held = cells.reshape(-1, len(last) + 1)[:, : len(last) : shingle]
        rows = np.full((len(held), stream_columns), np.nan)
        rows[:, columns["number"]] = held
        return rows

    def totals(self) -> list[int]:
        """The ids of the columns that it has found to be running totals."""
        columns = self._call(lifecycle.columns_of)
        return columns["id"][columns["rate"] != LEVEL].tolist()

    def survey(self, judged: bool) -> WindowSurvey:
        scores, alone, threshold = self._call(survey.survey, judged)
        return WindowSurvey(scores, alone > 0, threshold)

    def natural_graph(self, with_edges: bool) -> tuple[int, Ints, np.ndarray]:
        eigenvalue, nodes, edges = self._call(survey.natural_graph, with_edges)
        return eigenvalue, nodes, edges.reshape(-1, 3)

    def graph_bytes(self) -> int:
        return self._call(lifecycle.weigh_graphs, False)

    def drop_graphs(self) -> int:
        """Free all that is derived from the rows. Return about how many bytes that was."""
        return self._call(lifecycle.weigh_graphs, True)

    def refit(self) -> None:
        self._call(lifecycle.refit)
