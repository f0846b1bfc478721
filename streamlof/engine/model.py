"""One detector's whole state, and how a row of the stream becomes a row of its windows.

A model keeps only the columns that it has seen a value in, in order of name, so what other keys have seen
never changes its results.
"""

from typing import Annotated, Any

import numpy as np

from streamlof.engine.arrays import floats, ints
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.structs import Floats, Ints, records, struct
from streamlof.engine.neighbours.metric import NO_CAP
from streamlof.engine.neighbours.ring import Ring
from streamlof.engine.neighbours.window import Window, rearrange_window, reweigh, typical_value
from streamlof.engine.views import COURSE

FIXED_K, NATURAL, GUARDED = range(3)

# Where a column's values come from. Only a number whose role the user did not name may turn out a total.
AS_READ, GAP, TOTAL, MAYBE_TOTAL = range(4)

# What the model holds of a column: its values, or a total's rate.
LEVEL, PER_ROW, PER_SECOND = range(3)

COLUMN = np.dtype(
    [
        ("id", "i8"),  # the stream never gives it to another column
        ("number", "i8"),  # its place in a job's rows, which changes as the stream's columns come and go
        ("categorical", "i8"),
        ("resolution", "f8"),
        ("source", "i8"),
        ("age", "i8"),  # rows learnt since its first value
        ("absent", "i8"),  # rows learnt since its last value
        ("missing", "i8"),  # rows learnt without a value
        ("reading", "f8"),  # the last, which a total's rate starts from
        ("read_at", "f8"),
        ("since_read", "i4"),  # rows; 0 until there is a reading
        ("climb", "i2"),  # the evidence that it only climbs
        ("rate", "i1"),
        ("fresh", "i1"),  # whether the row in hand has a new number for the views; not stored, like the next
        ("read", "f8"),  # the reading in the row in hand, or NaN
        ("vanished", "i8"),  # StreamLOF only, like the next two: whether it is left out for now
        ("real", "i8"),  # how many of the baseline's rows came while it was there
        ("stand_in", "f8"),  # its last ordinary value
    ]
)
Columns = Annotated[Any, records(COLUMN)]
Column = Annotated[Any, records(COLUMN).dtype]

# What StreamLOF knows of a number's course in time; see `guarded/shape.py`.
VIEW = np.dtype(
    [
        *COURSE.descr,
        ("last", "f8"),
        ("second_last", "f8"),
        ("mean", "f8"),  # over the whole memory, like the rest
        ("variance", "f8"),
        ("step_square", "f8"),
        ("level_variance", "f8"),
        ("usual_roughness", "f8"),
        ("roughness_variance", "f8"),
        ("moves", "f8"),  # readings that differed from the one before
        ("least_step", "f8"),
        ("tail", "f8"),  # in the baseline, over a Gaussian's; 0 until the next refresh
    ]
)
Views = Annotated[Any, records(VIEW)]
View = Annotated[Any, records(VIEW).dtype]


@struct
class Settings:
    """All the models of a stream share one."""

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
    own_score: int  # StreamLOF reports a row's own score, for a later stage that weighs the rows before it


@struct
class Timing:
    """Each time is -inf until there is one."""

    clock: float  # rows expire by it
    claimed: float  # the greatest time of a row; ahead of the clock while the stream doubts it
    late: int  # rows in a row from before the clock
    left: float  # where the clock stood when it was last set back


@struct
class Progress:
    learnt: int
    since_refresh: int
    k: int  # the k that new rows are scored with; 0 until the first refresh
    eigenvalue: int
    threshold: float
    # StreamLOF only
    usual: float  # the baseline's mean reach distance
    floor: float
    clustered: int  # 1 if most rows lie in small clusters
    suspects: int
    carry: float
    since_fit: int
    median: float  # of the history's log scores
    cut: float
    spikes: int  # how many scores the history has had since the views first saw anything
    spike_limit: float  # 0 until it is first fitted


@struct
class Model:
    settings: Settings
    timing: Timing
    progress: Progress
    columns: Columns
    layout: int  # of the stream's columns, when the model last followed them
    window: Window
    last: Floats  # the row learnt last; each column has `shingle` readings, the newest first
    row: Floats  # the row in hand
    score: float  # and what was found of it
    threshold: float
    packed: Ints  # unless empty, it stands for every array, window and ring here; see `lifecycle.pack`
    # StreamLOF only
    views: Views  # one for each column, or none
    history: Ring
    scored: bool  # what else was found of the row in hand
    own: float
    suspect: bool
    spike: float
    spike_column: int
    shape: float
    own_shape: float
    shape_column: int


@inlined
def is_ready(model: Model) -> bool:
    return len(model.columns) > 0 and model.window.ring.count >= model.settings.ready_rows


@kernel
def _stand_in(model: Model, column: int) -> float:
    at = column * model.settings.shingle
    if model.settings.detector == GUARDED:
        return model.columns[column].stand_in  # until `fill_holes` finds better
    if model.window.ring.count == 0:
        return model.last[at]
    return typical_value(model.window, at, model.columns[column].categorical)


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
def _rearrange(model: Model, offered: Columns, kept: Ints, values: Floats) -> None:
    """Change to the offered columns that the model holds or, to be back-filled, that have a value.

    `kept` has, by number, 1 more than the model's own index of a column, or 0.
    """
    columns, count = np.zeros(len(offered), COLUMN), 0
    for column in offered:
        if kept[column.number] or not np.isnan(values[column.number]):
            columns[count] = column
            count += 1
    columns, shingle = columns[:count].copy(), model.settings.shingle
    width = count * shingle
    sources, last = ints(width), floats(width, 0.0)
    views = np.zeros(count if len(model.views) else 0, VIEW)
    for index in range(count):
        column, old = columns[index], kept[columns[index].number] - 1
        if old < 0:
            column.stand_in = column.read = values[column.number]
        else:
            columns[index] = model.columns[old]
            if len(views):
                views[index] = model.views[old]
        for lag in range(shingle):
            at = index * shingle + lag
            sources[at] = old * shingle + lag if old >= 0 else -1
            last[at] = model.last[sources[at]] if old >= 0 else column.stand_in
    rearrange_window(model.window, sources, last)
    for at in range(width):
        if sources[at] < 0:
            reweigh(model.window, at, 1.0, 1.0 if columns[at // shingle].categorical else NO_CAP)
    model.views = views
    model.columns, model.last, model.row = columns, last, floats(width, 0.0)


@allocator
def _held_by_number(model: Model, offered: Columns, dropped: int) -> Ints:
    kept = ints(len(offered))
    for index in range(len(model.columns)):
        column = model.columns[index]
        if column.number >= 0 and column.id != dropped:
            kept[column.number] = index + 1
    return kept


@allocator
def add_columns(model: Model, offered: Columns, values: Floats) -> None:
    _rearrange(model, offered, _held_by_number(model, offered, -1), values)


@allocator
def follow_layout(model: Model, offered: Columns, layout: int, dropped: int) -> None:
    """Find the model's columns among the stream's. It loses those that are gone, and the one `dropped`."""
    model.layout, start, lost = layout, 0, False
    for column in model.columns:
        column.number = -1
        for at in range(start, len(offered)):  # both are in one order
            if offered[at].id == column.id:
                column.number, column.source, start = offered[at].number, offered[at].source, at + 1
                column.resolution = offered[at].resolution
                break
        lost |= column.number < 0 or column.id == dropped
    if lost:
        _rearrange(model, offered, _held_by_number(model, offered, dropped), floats(len(offered), np.nan))


@kernel
def is_blank(model: Model, values: Floats) -> bool:
    """Whether the row has no value that counts. Its gap alone is something only if no row has more."""
    has_gap = has_others = False
    for index in range(len(model.columns)):
        column = model.columns[index]
        counts = model.window.metric.weights[index * model.settings.shingle] > 0
        if column.source == GAP:
            has_gap = not np.isnan(values[column.number])
        elif counts and not np.isnan(values[column.number]):
            return False
        else:
            has_others |= counts or column.absent > 0
    return has_others or not has_gap


@kernel
def count_row(model: Model, values: Floats) -> None:
    """Note that `model.row` is being learnt."""
    model.progress.learnt += 1
    for column in model.columns:
        column.age += 1
        missing = np.isnan(values[column.number])
        column.absent, column.missing = column.absent + 1 if missing else 0, column.missing + missing
    for at in range(len(model.row)):
        model.last[at] = model.row[at]
