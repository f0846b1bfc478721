"""Creating a model, and taking its state out and putting it back. Graphs are derived, and never leave."""

import numpy as np

from streamlof.engine.arrays import floats, ints
from streamlof.engine.guarded.recipe import HISTORY_ROWS, RECENT_ROWS, TIE_SPLITTER
from streamlof.engine.guarded.scoring import HISTORY_WIDTH
from streamlof.engine.jit.compiler import allocator, entry
from streamlof.engine.jit.structs import Floats, Ints, address_of, dtype_of, new, words
from streamlof.engine.model import (
    GUARDED,
    Columns,
    Model,
    Progress,
    Settings,
    choose_columns,
    derived_bytes,
    drop_derived,
)
from streamlof.engine.neighbours.metric import new_metric, set_weight
from streamlof.engine.neighbours.ring import adopt, cap_times, in_order, new_ring
from streamlof.engine.neighbours.window import Window, new_window
from streamlof.engine.scores.exact import LEAST_CUT

SETTINGS, PROGRESS = dtype_of(Settings), dtype_of(Progress)
_PROGRESS_WORDS = PROGRESS.itemsize // 8


@entry
def create(settings: Ints) -> tuple[Model, int]:
    model = new(Model)
    model.settings, model.progress = new(Settings), new(Progress)
    for i in range(len(settings)):
        words(model.settings)[i] = settings[i]
    model.progress.clock, model.progress.threshold = -np.inf, LEAST_CUT
    splitter = TIE_SPLITTER if model.settings.detector == GUARDED else 2.0
    model.window = new_window(model.settings.window_size, model.settings.metric, splitter)
    model.recent = new_window(RECENT_ROWS, model.settings.metric, splitter)
    model.history = new_ring(HISTORY_WIDTH, HISTORY_ROWS)
    return model, address_of(model)


@allocator
def _weights_and_caps(window: Window) -> Floats:
    width = window.ring.width
    scales = floats(2 * width, 0.0)
    for at in range(width):
        scales[at], scales[width + at] = window.metric.weights[at], window.metric.caps[at]
    return scales


@entry
def export(model: Model) -> tuple[Ints, Columns, Floats, Floats, Floats, Floats, Floats, Floats, Floats]:
    """The arguments of `restore`."""
    progress = ints(_PROGRESS_WORDS)
    for i in range(len(progress)):
        progress[i] = words(model.progress)[i]
    window, recent, history = model.window, model.recent, model.history
    return (
        progress,
        model.columns.copy(),
        model.last.copy(),
        in_order(window.ring, window.ring.count),
        _weights_and_caps(window),
        in_order(recent.ring, recent.ring.count),
        _weights_and_caps(recent),
        model.recent_gaps.copy(),
        in_order(history, history.count),
    )


@allocator
def _restore_window(window: Window, cells: Floats, scales: Floats) -> None:
    width = len(scales) // 2
    adopt(window.ring, cells, len(cells) // (width + 1), width)
    window.metric = new_metric(window.metric.kind, window.metric.splitter, width)
    for at in range(width):
        set_weight(window.metric, at, scales[at], scales[width + at])


@entry
def restore(
    model: Model,
    progress: Ints,
    columns: Columns,
    last: Floats,
    window_cells: Floats,
    window_scales: Floats,
    recent_cells: Floats,
    recent_scales: Floats,
    recent_gaps: Floats,
    history_cells: Floats,
) -> None:
    """Give a new model these arrays, which must have been checked and which it now owns."""
    for i in range(len(progress)):
        words(model.progress)[i] = progress[i]
    model.columns, model.last, model.row = columns, last, floats(len(last), 0.0)
    _restore_window(model.window, window_cells, window_scales)
    _restore_window(model.recent, recent_cells, recent_scales)
    model.recent_gaps = recent_gaps
    adopt(model.history, history_cells, len(history_cells) // (HISTORY_WIDTH + 1), HISTORY_WIDTH)


@entry
def weigh_graphs(model: Model, then_drop: bool) -> int:
    size = derived_bytes(model)
    if then_drop:
        drop_derived(model)
    return size


@entry
def drop_column(model: Model, number: int) -> None:
    highest, held = 0, False
    for column in model.columns:
        highest, held = max(highest, column.number), held or column.number == number
    if held:
        choose_columns(model, model.columns, floats(highest + 1, np.nan), number)


@entry
def rewind(model: Model, time: float) -> None:
    """The stream's clock went back: rows from later than that count as having just arrived."""
    model.progress.clock = min(model.progress.clock, time)
    cap_times(model.window.ring, time)
    cap_times(model.recent.ring, time)
