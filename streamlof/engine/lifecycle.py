"""Creating a model, and taking its state out and putting it back. Graphs are derived, and never leave."""

import numpy as np

from streamlof.engine.arrays import floats, ints
from streamlof.engine.guarded.recipe import MATURE, TIE_SPLITTER
from streamlof.engine.guarded.threshold import HISTORY_WIDTH, refit_contamination
from streamlof.engine.jit.compiler import allocator, entry
from streamlof.engine.jit.structs import Floats, address_of, borrow, new, recast
from streamlof.engine.model import (
    COLUMN,
    GUARDED,
    VIEW,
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
from streamlof.engine.parcels import add, new_parcel, take
from streamlof.engine.scores.exact import LEAST_CUT, refit_exact

_ARRAYS = 7  # that `export` gives
_COLUMN_WORDS, _VIEW_WORDS = COLUMN.itemsize // 8, VIEW.itemsize // 8
_MOST_PACKED = 512  # numbers in the window; with more, packing would cost as much as a row's step


@entry
def create(settings: int) -> tuple[Model, int]:
    model = new(Model)
    model.settings, model.timing, model.progress = borrow(Settings, settings), new(Timing), new(Progress)
    model.timing.clock = model.timing.claimed = model.timing.left = -np.inf
    model.progress.threshold = LEAST_CUT
    model.packed = ints(_ARRAYS)  # each of them empty
    return model, address_of(model)


@entry
def counters(model: Model) -> tuple[int, int]:
    """The addresses of its `Timing` and its `Progress`."""
    return address_of(model.timing), address_of(model.progress)


@allocator
def _arrays(model: Model) -> tuple:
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


@allocator
def _furnish(
    model: Model,
    columns: Columns,
    last: Floats,
    rows: Floats,
    weights: Floats,
    caps: Floats,
    views: Views,
    history: Floats,
) -> None:
    splitter = TIE_SPLITTER if model.settings.detector == GUARDED else 2.0
    model.window = new_window(model.settings.window_size, model.settings.metric, splitter)
    model.history = new_ring(HISTORY_WIDTH, MATURE)
    window, width = model.window, len(weights)
    model.columns, model.last, model.row, model.views = columns, last, floats(width, 0.0), views
    adopt(window.ring, rows, len(rows) // (width + 1), width)
    window.metric = new_metric(window.metric.kind, window.metric.splitter, width)
    for at in range(width):
        set_weight(window.metric, at, weights[at], caps[at])
    adopt(model.history, history, len(history) // (HISTORY_WIDTH + 1), HISTORY_WIDTH)
    model.packed = ints(0)


@entry
def export(model: Model) -> tuple:
    """The arguments of `restore`."""
    return _arrays(model)


@entry
def columns_of(model: Model) -> Columns:
    return model.columns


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
    _furnish(model, columns, last, rows, weights, caps, views, history)


@allocator
def pack(model: Model) -> None:
    """Put a small model that has no graph in one allocation, of less than half the size of its many."""
    if model.window.built or model.window.ring.count * len(model.last) > _MOST_PACKED:
        return
    columns, last, rows, weights, caps, views, history = _arrays(model)
    records = len(columns) * _COLUMN_WORDS + len(views) * _VIEW_WORDS
    parcel = new_parcel(
        np.empty(2 * (_ARRAYS + records + 3 * len(last) + len(rows) + len(history)), np.int64)
    )
    add(parcel, recast(columns, last), _COLUMN_WORDS)
    add(parcel, last, 1)
    add(parcel, rows, len(last) + 1)
    add(parcel, weights, 1)
    add(parcel, caps, 1)
    add(parcel, recast(views, last), _VIEW_WORDS)
    add(parcel, history, HISTORY_WIDTH + 1)
    model.packed, empty = parcel.words[: parcel.at].copy(), new(Model)
    model.columns, model.last, model.row = empty.columns, empty.last, empty.row
    model.window, model.views, model.history = empty.window, empty.views, empty.history


@allocator
def unpack(model: Model) -> None:
    """A packed model has only its counters, so this must come before any other use."""
    if len(model.packed) == 0:
        return
    parcel = new_parcel(model.packed)
    columns, last = recast(take(parcel, _COLUMN_WORDS), model.columns), take(parcel, 1)
    rows, weights, caps = take(parcel, len(last) + 1), take(parcel, 1), take(parcel, 1)
    views, history = recast(take(parcel, _VIEW_WORDS), model.views), take(parcel, HISTORY_WIDTH + 1)
    _furnish(model, columns, last, rows, weights, caps, views, history)


@entry
def set_packed(model: Model, packed: bool) -> None:
    if packed:
        pack(model)
    else:
        unpack(model)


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
