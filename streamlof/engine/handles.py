"""Python's side of a compiled model. Kernels check no bounds, so all that reaches them is checked here."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from streamlof.engine import lifecycle, step, survey
from streamlof.engine.guarded.recipe import HISTORY_ROWS, RECENT_ROWS
from streamlof.engine.guarded.scoring import HISTORY_WIDTH
from streamlof.engine.jit.compiler import Entry
from streamlof.engine.jit.structs import Floats, Ints
from streamlof.engine.model import COLUMN
from streamlof.engine.neighbours.metric import CHEBYSHEV, EUCLIDEAN, MANHATTAN, NO_CAP
from streamlof.engine.scores.factors import LOF, NANOF, NOF

METRICS = {"euclidean": EUCLIDEAN, "manhattan": MANHATTAN, "chebyshev": CHEBYSHEV}
FACTORS = {"lof": LOF, "nof": NOF, "nanof": NANOF}


def warm_up() -> None:
    """Compile every kernel, or load it from the cache, so that no later call has to wait for one."""
    for module in step, lifecycle, survey:
        for kernel in vars(module).values():
            if isinstance(kernel, Entry):
                _ = kernel.call


def pack_settings(**settings: float) -> np.ndarray:
    """A record of the engine's settings. Those not named are 0."""
    record = np.zeros(1, lifecycle.SETTINGS)
    for name, value in settings.items():
        record[name] = value
    return record


class ModelState(msgspec.Struct, array_like=True):
    """A model's arrays, as little-endian bytes."""

    progress: bytes
    columns: bytes
    last: bytes
    window_rows: bytes
    window_scales: bytes
    recent_rows: bytes
    recent_scales: bytes
    recent_gaps: bytes
    history: bytes


class Survey(NamedTuple):
    scores: Floats
    alone: np.ndarray  # rows without a natural neighbour
    threshold: float


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"impossible {what}")


def _check_rows(cells: Floats, width: int, most: int) -> None:
    _require(len(cells) % (width + 1) == 0 and len(cells) <= most * (width + 1), "number of rows")
    rows = cells.reshape(-1, width + 1)
    _require((np.abs(rows[:, :width]) <= NO_CAP / 2).all() and (rows[:, width] < math.inf).all(), "row")


def _checked_arrays(state: ModelState, settings: np.ndarray, stream_columns: int) -> list[np.ndarray]:
    layouts = [lifecycle.PROGRESS, COLUMN, *[np.dtype("<f8")] * 7]
    parts = msgspec.structs.astuple(state)
    arrays = [np.frombuffer(bytearray(part), layout) for part, layout in zip(parts, layouts, strict=True)]
    progress, columns, last, window_rows, window_scales, recent_rows, recent_scales, gaps, history = arrays
    width, window_size = len(columns) * settings["shingle"].item(), settings["window_size"].item()
    _require(len(progress) == 1, "counters")
    for name, value in zip(lifecycle.PROGRESS.names or (), progress.item(), strict=True):
        _require(0 <= value < 2**60 if isinstance(value, int) else value < math.inf, name)
    numbers = columns["number"].tolist()
    _require(len(set(numbers)) == len(numbers) and all(0 <= n < stream_columns for n in numbers), "column")
    _require((columns["age"] > 0).all() and (columns["resolution"] >= 0).all(), "column")
    _require(len(last) == width and (np.abs(last) <= NO_CAP / 2).all(), "last row")
    for rows, scales, most in (
        (window_rows, window_scales, window_size),
        (recent_rows, recent_scales, RECENT_ROWS),
    ):
        _check_rows(rows, width, most)
        _require(len(scales) == 2 * width and ((scales >= 0) & (scales < math.inf)).all(), "scale")
        _require(((scales[width:] > 0) & (scales[width:] <= NO_CAP)).all(), "scale")
    _require(len(gaps) == (RECENT_ROWS if len(recent_rows) else 0) and (gaps >= 0).all(), "gap")
    _check_rows(history, HISTORY_WIDTH, HISTORY_ROWS)
    return [progress.view(np.int64), *arrays[1:]]


class CompiledModel:
    """One model in the engine. Two threads must not use it at once."""

    __slots__ = ("_handle", "_settings", "address")

    def __init__(
        self, settings: np.ndarray, state: ModelState | None = None, stream_columns: int = 0
    ) -> None:
        """Raises ValueError if no model with these settings and columns could have had the state."""
        self._settings = settings
        self._handle, self.address = lifecycle.create.call(settings.view(np.int64))
        if state is not None:
            lifecycle.restore.call(self._handle, *_checked_arrays(state, settings, stream_columns))

    def state(self) -> ModelState:
        return ModelState(*(array.tobytes() for array in lifecycle.export.call(self._handle)))

    def copy(self) -> "CompiledModel":
        twin = CompiledModel(self._settings)
        lifecycle.restore.call(twin._handle, *lifecycle.export.call(self._handle))
        return twin

    def window_rows(self, stream_columns: int) -> np.ndarray:
        """The window's rows by column number, oldest first; of a shingle, the newest reading."""
        _, columns, last, cells, *_ = lifecycle.export.call(self._handle)
        held = cells.reshape(-1, len(last) + 1)[:, : len(last) : self._settings["shingle"].item()]
        rows = np.full((len(held), stream_columns), np.nan)
        rows[:, columns["number"]] = held
        return rows

    def survey(self, judged: bool) -> Survey:
        scores, alone, threshold = survey.survey.call(self._handle, judged)
        return Survey(scores, alone > 0, threshold)

    def natural_graph(self, with_edges: bool) -> tuple[int, Ints, np.ndarray]:
        eigenvalue, nodes, edges = survey.natural_graph.call(self._handle, with_edges)
        return eigenvalue, nodes, edges.reshape(-1, 3)

    def graph_bytes(self) -> int:
        return lifecycle.weigh_graphs.call(self._handle, False)

    def drop_graphs(self) -> int:
        """Free all that is derived from the rows. Return about how many bytes that was."""
        return lifecycle.weigh_graphs.call(self._handle, True)

    def drop_column(self, number: int) -> None:
        lifecycle.drop_column.call(self._handle, number)

    def rewind(self, time: float) -> None:
        lifecycle.rewind.call(self._handle, time)
