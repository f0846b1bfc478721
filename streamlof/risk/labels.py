"""Reading labelled events, all before any is learnt, and taking them to their entities."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import narwhals as nw
import numpy as np

from streamlof.engine.clock import BELIEVED
from streamlof.engine.risk import labels
from streamlof.errors import BadRow
from streamlof.fields.values import shown
from streamlof.risk.stage import Risk
from streamlof.streams.batches import BatchReader, RaisingRow, Stretch
from streamlof.streams.keys import Entry, KeyTable
from streamlof.streams.stream import Stream


def _read_verdicts(y: Any, count: int) -> np.ndarray:
    column = nw.from_native(y, series_only=True, pass_through=True)
    if isinstance(column, nw.Series):
        y = column.to_list()
    elif hasattr(y, "to_pylist"):
        y = y.to_pylist()
    if isinstance(y, str | bytes | Mapping) or not isinstance(y, Iterable) or getattr(y, "ndim", 1) != 1:
        raise ValueError(f"y must be a sequence with one label for each row of X, not {shown(y)}")
    verdicts = y.tolist() if isinstance(y, np.ndarray) else list(y)
    if len(verdicts) != count:
        raise ValueError(f"the length of y is wrong: it has {len(verdicts)} labels for {count} rows")
    for row, verdict in enumerate(verdicts):
        if not (isinstance(verdict, int | np.bool_ | numbers.Real) and verdict in (0, 1)):
            raise ValueError(
                f"row {row}: the label in y is {shown(verdict)}; it must be 1 or True for a fraud, "
                "and 0 or False for an honest event"
            )
    return np.array(verdicts, np.int64)


def _read_events(stream: Stream, X: Any, t: Any) -> list[Stretch]:
    try:
        stretches = BatchReader(stream.intake, learning=False, raising=True).read(X, t)
    except RaisingRow as raised:
        raise raised.error from None
    reader = stream.intake.reader
    for stretch in stretches:
        untimed = np.flatnonzero(np.isnan(stretch.arrays()["times"]))
        if len(untimed) and (reader.needs_time or t is not None):
            name = reader.time if t is None else None
            where = "t" if name is None else f"field {shown(name)}"
            raise BadRow(f"row {stretch.start + untimed[0]}: {where}: the time is missing", name)
    return stretches


def _entry_for(table: KeyTable, key: str | None, elapsed: float) -> Entry | None:
    """A label adds an entity that is not held, but is no sign that one is still active."""
    if key is None:
        return None
    return table.mark(table.entries[key]) if key in table.entries else table.touch(key, elapsed, BELIEVED)


def learn_labels(stream: Stream, X: Any, y: Any, t: Any) -> None:
    stretches, risk = _read_events(stream, X, t), stream.stage(Risk)
    verdicts, elapsed = _read_verdicts(y, sum(stretch.count for stretch in stretches)), stream.intake.elapsed
    for stretch in stretches:
        entries = [
            [_entry_for(table, key, elapsed) for key in stretch.joined("keys", number)]
            for number, table in enumerate(stream.tables)
        ]
        work = stream.work_of(stretch, 0, entries)
        own = verdicts[stretch.start : stretch.start + stretch.count]
        labels.learn_labels.call(risk.findings_of(work).events.address, risk.population.address, own)
        stream.see_off()
