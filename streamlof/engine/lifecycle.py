"""Creating a model, and taking its state out and putting it back. Graphs are derived, and never leave."""

import numpy as np

from streamlof.engine.arrays import floats
from streamlof.engine.guarded.recipe import MATURE, TIE_SPLITTER
from streamlof.engine.guarded.threshold import HISTORY_WIDTH, refit_contamination
from streamlof.engine.jit.compiler import entry
from streamlof.engine.jit.structs import Floats, address_of, borrow, new
from streamlof.engine.model import (
    GUARDED,
    Columns,
    Model,
    Progress,
    Settings,
    Timing,
    Views,
    follow_layout,
    is_ready,
)
from streamlof.engine.neighbours.metric import new_metric, set_weight
from streamlof.engine.neighbours.ring import adopt, in_order, new_ring
from streamlof.engine.neighbours.window import drop_graph, graph_bytes, new_window
from streamlof.engine.scores.exact import LEAST_CUT, refit_exact


@entry
def create(settings: int) -> tuple[Model, int]:
    model = new(Model)
    model.settings, model.timing, model.progress = borrow(Settings, settings), new(Timing), new(Progress)
    model.timing.clock = model.timing.claimed = model.timing.left = -np.inf
    model.progress.threshold = LEAST_CUT
    splitter = TIE_SPLITTER if model.settings.detector == GUARDED else 2.0
    model.window = new_window(model.settings.window_size, model.settings.metric, splitter)
    model.history = new_ring(HISTORY_WIDTH, MATURE)
    return model, address_of(model)


@entry
def counters(model: Model) -> tuple[int, int]:
    """The addresses of its `Timing` and its `Progress`."""
    return address_of(model.timing), address_of(model.progress)


@entry
def export(model: Model) -> tuple:
    """The arguments of `restore`."""
    window, history, columns = model.window, model.history, model.columns.copy()
    for column in columns:
        column.read, column.fresh = 0.0, 0
    return (
        columns,
        model.last.copy(),
        in_order(window.ring, window.ring.count),
        window.metric.weights.copy(),
        window.metric.caps.copy(),
        model.views.copy(),
        in_order(history, history.count),
    )


@entry
def restore(
    model: Model,
    columns: Columns,
    last: Floats,
    rows: Floats,
    weights: Floats,
    caps: Floats,
    views: Views,
    history: Floats,
) -> None:
    """Give a new model these arrays, which must have been checked and which it now owns."""
    window, width = model.window, len(weights)
    model.columns, model.last, model.row, model.views = columns, last, floats(width, 0.0), views
    adopt(window.ring, rows, len(rows) // (width + 1), width)
    window.metric = new_metric(window.metric.kind, window.metric.splitter, width)
    for at in range(width):
        set_weight(window.metric, at, weights[at], caps[at])
    adopt(model.history, history, len(history) // (HISTORY_WIDTH + 1), HISTORY_WIDTH)


@entry
def weigh_graphs(model: Model, then_drop: bool) -> int:
    size = graph_bytes(model.window)
    if then_drop:
        drop_graph(model.window)
    return size


@entry
def follow(model: Model, offered: Columns, layout: int, dropped: int) -> int:
    """Return the bytes of graphs that this has cost it."""
    before = graph_bytes(model.window)
    if model.layout != layout or dropped >= 0:
        follow_layout(model, offered, layout, dropped)
    return before - graph_bytes(model.window)


@entry
def refit(model: Model) -> None:
    """Bring the threshold in line with settings that have changed."""
    if model.settings.detector == GUARDED:
        refit_contamination(model)
    elif is_ready(model):
        refit_exact(model)
