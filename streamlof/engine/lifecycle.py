"""Creating a model, and taking its state out and putting it back. Graphs are derived, and never leave."""

import numpy as np

from streamlof.engine.arrays import floats
from streamlof.engine.guarded.recipe import HISTORY_ROWS, RECENT_ROWS, TIE_SPLITTER
from streamlof.engine.guarded.scoring import HISTORY_WIDTH, refit_contamination
from streamlof.engine.jit.compiler import allocator, entry
from streamlof.engine.jit.structs import Floats, address_of, borrow, new
from streamlof.engine.model import (
    GUARDED,
    Columns,
    Model,
    Progress,
    Settings,
    Timing,
    derived_bytes,
    drop_derived,
    follow_layout,
    is_ready,
)
from streamlof.engine.neighbours.metric import new_metric, set_weight
from streamlof.engine.neighbours.ring import adopt, in_order, new_ring
from streamlof.engine.neighbours.window import Window, new_window
from streamlof.engine.scores.exact import LEAST_CUT, refit_exact


@entry
def create(settings: int) -> tuple[Model, int]:
    model = new(Model)
    model.settings, model.timing, model.progress = borrow(Settings, settings), new(Timing), new(Progress)
    model.timing.clock = model.timing.claimed = model.timing.left = -np.inf
    model.progress.threshold = LEAST_CUT
    splitter = TIE_SPLITTER if model.settings.detector == GUARDED else 2.0
    model.window = new_window(model.settings.window_size, model.settings.metric, splitter)
    model.recent = new_window(RECENT_ROWS, model.settings.metric, splitter)
    model.history = new_ring(HISTORY_WIDTH, HISTORY_ROWS)
    return model, address_of(model)


@entry
def counters(model: Model) -> tuple[int, int]:
    """The addresses of its `Timing` and its `Progress`."""
    return address_of(model.timing), address_of(model.progress)


@entry
def export(model: Model) -> tuple:
    """The arguments of `restore`."""
    window, recent, history = model.window, model.recent, model.history
    return (
        model.columns.copy(),
        model.last.copy(),
        in_order(window.ring, window.ring.count),
        window.metric.weights.copy(),
        window.metric.caps.copy(),
        in_order(recent.ring, recent.ring.count),
        recent.metric.weights.copy(),
        recent.metric.caps.copy(),
        model.recent_gaps.copy(),
        in_order(history, history.count),
    )


@allocator
def _restore_window(window: Window, cells: Floats, weights: Floats, caps: Floats) -> None:
    width = len(weights)
    adopt(window.ring, cells, len(cells) // (width + 1), width)
    window.metric = new_metric(window.metric.kind, window.metric.splitter, width)
    for at in range(width):
        set_weight(window.metric, at, weights[at], caps[at])


@entry
def restore(
    model: Model,
    columns: Columns,
    last: Floats,
    rows: Floats,
    weights: Floats,
    caps: Floats,
    recent_rows: Floats,
    recent_weights: Floats,
    recent_caps: Floats,
    recent_gaps: Floats,
    history: Floats,
) -> None:
    """Give a new model these arrays, which must have been checked and which it now owns."""
    model.columns, model.last, model.row = columns, last, floats(len(last), 0.0)
    _restore_window(model.window, rows, weights, caps)
    _restore_window(model.recent, recent_rows, recent_weights, recent_caps)
    model.recent_gaps = recent_gaps
    adopt(model.history, history, len(history) // (HISTORY_WIDTH + 1), HISTORY_WIDTH)


@entry
def weigh_graphs(model: Model, then_drop: bool) -> int:
    size = derived_bytes(model)
    if then_drop:
        drop_derived(model)
    return size


@entry
def follow(model: Model, offered: Columns, layout: int, dropped: int) -> int:
    """Return the bytes of graphs that this has cost it."""
    before = derived_bytes(model)
    if model.layout != layout or dropped >= 0:
        follow_layout(model, offered, layout, dropped)
    return before - derived_bytes(model)


@entry
def refit(model: Model) -> None:
    """Bring the threshold in line with settings that have changed."""
    if model.settings.detector == GUARDED:
        refit_contamination(model)
    elif is_ready(model):
        refit_exact(model)
