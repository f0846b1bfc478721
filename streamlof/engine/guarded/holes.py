"""Missing values: what takes their place, so that a hole neither raises a score nor distorts a scale."""

import numpy as np

from streamlof.engine.arrays import scramble
from streamlof.engine.guarded import recipe
from streamlof.engine.jit.compiler import kernel
from streamlof.engine.jit.structs import Floats
from streamlof.engine.model import Model, is_ready
from streamlof.engine.neighbours.metric import weighted_gap
from streamlof.engine.neighbours.ring import set_value, value_at
from streamlof.engine.neighbours.window import drop_graph


@kernel
def _nearest_three(model: Model, values: Floats) -> tuple[int, int, int]:
    """The positions of the rows most like this one in the columns that it has. Of equals, the newest."""
    ring, metric, shingle = model.window.ring, model.window.metric, model.settings.shingle
    first = second = third = (np.inf, 0)
    for position in range(ring.count - 1, max(ring.count - recipe.DONORS, 0) - 1, -1):
        distance = 0.0
        for index in range(len(model.columns)):
            at = index * shingle
            gap = weighted_gap(metric, at, model.row[at], value_at(ring, position, at))
            distance += 0.0 if np.isnan(values[model.columns[index].number]) else gap
        found = distance, position
        if distance < first[0]:
            first, second, third = found, first, second
        elif distance < second[0]:
            second, third = found, second
        elif distance < third[0]:
            third = found
    return first[1], second[1], third[1]


@kernel
def fill_holes(model: Model, values: Floats) -> None:
    """Give each missing value the median of three like rows', which suits the rest of the row."""
    ring, donors = model.window.ring, (-1, -1, -1)
    for index in range(len(model.columns)):
        at = index * model.settings.shingle
        if np.isnan(values[model.columns[index].number]) and model.window.metric.weights[at]:
            if donors[0] < 0:
                donors = _nearest_three(model, values)
            a, b = value_at(ring, donors[0], at), value_at(ring, donors[1], at)
            c = value_at(ring, donors[2], at)
            model.row[at] = max(min(a, b), min(max(a, b), c))


@kernel
def keep_stand_ins(model: Model) -> None:
    """Choose what the baseline learns where values are mostly missing, since copies of copies end up alike.

    A sparse column gives its last ordinary value, and one that has vanished the value that is due to expire.
    """
    ring = model.window.ring
    for index in range(len(model.columns)):
        column, at = model.columns[index], index * model.settings.shingle
        if column.absent == 0 and not (model.suspect and is_ready(model)):
            column.stand_in = model.row[at]
        elif column.vanished and ring.count:
            position = 0 if ring.count == model.window.size else scramble(model.progress.learnt) % ring.count
            model.row[at] = value_at(ring, position, at)
        elif column.absent and 2 * column.missing > column.age:
            model.row[at] = column.stand_in


@kernel
def note_vanishing(model: Model) -> bool:
    """Mark the columns whose run of missing values is too long to be chance. Return whether any changed."""
    changed = False
    for column in model.columns:
        vanished = False
        if column.absent > 1:
            rate = (column.missing - column.absent + 1) / (column.age - column.absent + 2)
            vanished = rate**column.absent < recipe.VANISHED
        changed |= vanished != (column.vanished > 0)
        column.vanished = vanished
    return changed


@kernel
def backfill(model: Model, column: int) -> None:
    """Deal a new column's real values out to the rows from before it, in place of their one stand-in.

    Rows that share a stand-in are a dense sheet, beside which every real row looks like an outlier.
    """
    window, shingle, real = model.window, model.settings.shingle, model.columns[column].real
    older = window.ring.count - real if real > 0 else 0
    for position in range(older):
        for at in range(column * shingle, (column + 1) * shingle):
            value = value_at(window.ring, older + position % real, at)
            if value != value_at(window.ring, position, at):
                set_value(window.ring, position, at, value)
                window.typical_known = False
                drop_graph(window)
