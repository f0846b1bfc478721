"""Checking a stored model's arrays. NumPy would take longer to check a small model than to load it."""

import numpy as np

from streamlof.engine.guarded.recipe import MATURE
from streamlof.engine.guarded.threshold import HISTORY_WIDTH
from streamlof.engine.jit.compiler import entry, kernel
from streamlof.engine.jit.structs import Floats, borrow, recast
from streamlof.engine.model import Columns, Settings, Views
from streamlof.engine.neighbours.metric import NO_CAP

FLAWS = "", "column", "last row", "row", "scale", "view"
_NONE, _COLUMN, _LAST_ROW, _ROW, _SCALE, _VIEW = range(len(FLAWS))
_LARGEST = NO_CAP / 2


@kernel
def _within(values: Floats, most: float) -> bool:
    holds = True
    for value in values:
        holds &= abs(value) <= most
    return holds


@kernel
def _are_rows(cells: Floats, width: int, most: int) -> bool:
    holds = len(cells) % (width + 1) == 0 and len(cells) // (width + 1) <= most
    for start in range(0, len(cells) if holds else 0, width + 1):
        holds &= _within(cells[start : start + width], _LARGEST) and cells[start + width] < np.inf
    return holds


@entry
def find_flaw(
    address: int,
    columns: Columns,
    last: Floats,
    rows: Floats,
    weights: Floats,
    caps: Floats,
    views: Views,
    history: Floats,
) -> int:
    """What no model with the settings at this address could have had, as an index into `FLAWS`."""
    settings = borrow(Settings, address)
    width = len(columns) * settings.shingle
    for column in columns:
        if not (
            column.id >= 0
            and column.age > 0
            and abs(column.stand_in) <= _LARGEST
            and abs(column.reading) <= _LARGEST
        ):
            return _COLUMN
    if len(last) != width or not _within(last, _LARGEST):
        return _LAST_ROW
    if not (_are_rows(rows, width, settings.window_size) and _are_rows(history, HISTORY_WIDTH, MATURE)):
        return _ROW
    if len(weights) != width or len(caps) != width:
        return _SCALE
    for at in range(width):
        if not (0 <= weights[at] < np.inf and 0 < caps[at] <= NO_CAP):
            return _SCALE
    for view in views:
        if view.readings < 0:
            return _VIEW
    # A count that is not negative reads as a tiny float.
    fit = len(views) in (0, len(columns)) and _within(recast(views, last), NO_CAP**2)
    return _NONE if fit else _VIEW
