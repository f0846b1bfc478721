"""One detector's whole state, and how a row of the stream becomes a row of its windows.

A stream numbers its columns as they appear. A model keeps only the columns it has seen a value in,
in order of name, so what other keys have seen never changes its results.
"""

from typing import Annotated, Any

import numpy as np

from streamlof.engine.arrays import floats, ints
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.structs import Floats, records, struct
from streamlof.engine.neighbours.metric import NO_CAP
from streamlof.engine.neighbours.ring import Ring
from streamlof.engine.neighbours.window import (
    Window,
    drop_graph,
    graph_bytes,
    rearrange_window,
    reweigh,
    typical_value,
)

FIXED_K, NATURAL, GUARDED = range(3)

COLUMN = np.dtype(
    [
        ("number", "i8"),  # in the stream
        ("categorical", "i8"),
        ("resolution", "f8"),
        ("is_gap", "i8"),
        ("age", "i8"),  # rows learnt since its first value
        ("absent", "i8"),  # rows learnt since its last value
        ("missing", "i8"),  # rows learnt without a value
        ("vanished", "i8"),  # StreamLOF only, like the next two: whether it is left out for now
        ("returned", "i8"),  # rows learnt since it last was
        ("real", "i8"),  # how many of the baseline's newest rows came since it was new
    ]
)
Columns = Annotated[Any, records(COLUMN)]


@struct
class Settings:
    detector: int
    factor: int
    k: int
    window_size: int
    ready_rows: int
    metric: int
    duration: float  # infinite if there is none
    threshold: float  # NaN unless fixed, like the next
    contamination: float
    shingle: int
    memory: int


@struct
class Progress:
    learnt: int
    clock: float  # -inf until a row has a time
    since_refresh: int
    k: int  # the k that new rows are scored with; 0 until the first refresh
    eigenvalue: int
    threshold: float
    # StreamLOF only
    usual: float  # the baseline's mean reach distance
    floor: float
    suspects: int
    carry: float
    since_fit: int
    median: float  # of the history's log scores
    cut: float
    spike_cut: float  # 0 until it is first fitted
    recent_rows: int
    usual_gap: float


@struct
class Model:
    settings: Settings
    progress: Progress
    columns: Columns
    window: Window
    last: Floats  # the row learnt last; each column has `shingle` readings, the newest first
    row: Floats  # the row in hand
    score: float  # and what was found of it
    threshold: float
    # StreamLOF only
    recent: Window
    recent_gaps: Floats  # each recent row's gap on arrival
    recent_points: Floats  # the recent rows as lanes; derived, and empty until needed
    history: Ring
    scored: bool  # what else was found of the row in hand
    own: float
    suspect: bool
    gap: float
    spike: float
    by_recent: bool


@inlined
def is_ready(model: Model) -> bool:
    return len(model.columns) > 0 and model.window.ring.count >= model.settings.ready_rows


@inlined
def derived_bytes(model: Model) -> int:
    return graph_bytes(model.window) + 8 * len(model.recent_points)


@allocator
def drop_derived(model: Model) -> None:
    drop_graph(model.window)
    model.recent_points = np.empty(0)


@kernel
def _stand_in(model: Model, column: int) -> float:
    window = model.recent if model.recent.ring.count == model.recent.size else model.window
    at = column * model.settings.shingle
    if window.ring.count == 0:
        return model.last[at]
    return typical_value(window, at, model.columns[column].categorical)


@kernel
def take_row(model: Model, values: Floats) -> bool:
    """Form `model.row`, with missing values filled. Return whether it left out a column it has not seen."""
    shingle, row = model.settings.shingle, model.row
    unseen = 0
    for value in values:
        unseen += not np.isnan(value)
    for column in range(len(model.columns)):
        value = values[model.columns[column].number]
        if np.isnan(value):
            value = _stand_in(model, column)
        else:
            unseen -= 1
        row[column * shingle] = value
        for at in range(column * shingle + 1, (column + 1) * shingle):
            row[at] = model.last[at - 1]
    return unseen > 0


@allocator
def _rearrange(model: Model, columns: Columns, values: Floats) -> None:
    """Change to these columns. One that the model lacks is back-filled with its value."""
    shingle, width = model.settings.shingle, len(columns) * model.settings.shingle
    positions = ints(len(values))
    for column in range(len(model.columns)):
        positions[model.columns[column].number] = column + 1
    sources, last = ints(width), floats(width, 0.0)
    for at in range(width):
        old = positions[columns[at // shingle].number] - 1
        sources[at] = old * shingle + at % shingle if old >= 0 else -1
        last[at] = model.last[sources[at]] if old >= 0 else values[columns[at // shingle].number]
        if old >= 0:
            columns[at // shingle] = model.columns[old]
    drop_derived(model)
    for window in model.window, model.recent:
        rearrange_window(window, sources, last)
        for at in range(width):
            if sources[at] < 0:
                reweigh(window, at, 1.0, 1.0 if columns[at // shingle].categorical else NO_CAP)
    model.columns, model.last, model.row = columns, last, floats(width, 0.0)


@allocator
def choose_columns(model: Model, offered: Columns, values: Floats, dropped: int) -> None:
    """Keep the model's columns but the dropped one, and add those offered that have a value."""
    wanted = ints(len(values))
    for column in model.columns:
        wanted[column.number] = column.number != dropped
    columns, count = np.zeros(len(offered), COLUMN), 0
    for column in offered:
        if wanted[column.number] or not np.isnan(values[column.number]):
            columns[count] = column
            count += 1
    _rearrange(model, columns[:count], values)


@kernel
def count_row(model: Model, values: Floats, time: float) -> None:
    """Note that `model.row` is being learnt."""
    model.progress.learnt += 1
    if time > model.progress.clock:
        model.progress.clock = time
    for column in model.columns:
        column.age += 1
        missing = np.isnan(values[column.number])
        column.absent, column.missing = column.absent + 1 if missing else 0, column.missing + missing
    for at in range(len(model.row)):
        model.last[at] = model.row[at]
