"""A scored batch as one table for the spool, and the running totals of such tables."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamlof.reports import columns
from streamlof.reports.columns import Column
from streamlof.reports.spool import ALERT, BAD, NUMBER, ORDINARY, TEXT, UNJUDGED

NUMERIC_ROLES = ("number", "log", "cyclic", "total")
KEY_JOINER = " / "
_MOST_FIELDS, _LONGEST_TEXT, _ERRORS_LISTED = 2000, 300, 10


def _plain(reason: Any) -> tuple[str, float, Any, Any, str | None]:
    """The field to blame, if any; its share; its value and the expected one; and an entity's own sentence."""
    field, sentence = getattr(reason, "field", reason.feature), getattr(reason, "text", None)
    return (
        "" if field is None else str(field),
        round(reason.share, 3),
        reason.observed,
        reason.expected,
        sentence,
    )


def results(found: Any) -> dict[str, Any]:
    """The "note" of an alert is its reasons as JSON, and that of a bad row is its error."""
    bad = np.isnan(found.score)
    state = np.select([bad, found.is_outlier, found.ready], [BAD, ALERT, ORDINARY], UNJUDGED).astype(np.int8)
    notes = np.full(len(state), None)
    for index in np.flatnonzero(state == ALERT).tolist():
        notes[index] = msgspec.json.encode(list(map(_plain, found.reasons[index]))).decode()
    for index in np.flatnonzero(bad).tolist():
        notes[index] = columns.printable(found.error[index])[:_LONGEST_TEXT]
    score, threshold = (np.where(state <= ALERT, it, np.nan) for it in (found.score, found.threshold))
    return {"score": score, "threshold": threshold, "state": state, "note": pa.array(notes, pa.string())}


def keys(given: Mapping[str, Column], names: Sequence[str], count: int) -> pa.Array:
    parts = [columns.keys(given[name]) if name in given else pa.nulls(count, pa.string()) for name in names]
    return pc.binary_join_element_wise(*parts, KEY_JOINER)


class FieldColumns:
    """Keeps each of the user's fields as numbers or as text."""

    def __init__(self) -> None:
        self.roles: dict[str, str] = {}  # of the fields that have had a value
        self.with_numbers: set[str] = set()

    def convert(self, given: Mapping[str, Column], found: Any) -> dict[str, pa.Array]:
        converted, roles = {}, {str(name): role for name, role in found.roles.items()}
        for name, column in given.items():
            role = roles.get(name) or self.roles.get(name) or columns.guess_role(name, column)
            if role is None or (name not in self.roles and len(self.roles) == _MOST_FIELDS):
                continue
            is_number = role in NUMERIC_ROLES or columns.holds_numbers(column)
            if role == "cyclic" and columns.guess_role(name, column) != "number":
                values = columns.phases(column, found.fields.cyclic[name])
            elif is_number:
                values = columns.numbers(column)
            else:
                values = pc.utf8_slice_codeunits(columns.texts(column), 0, _LONGEST_TEXT)
            if values.null_count < len(values):
                self.roles[name] = role
                self.with_numbers |= {name} if is_number else set()
                converted[(NUMBER if is_number else TEXT) + name] = values
        return converted


class Totals:
    def __init__(self, unit: str) -> None:
        self.rows = self.alerts = self.bad = self.unjudged = self.blank = self.dated = 0
        self.errors: list[str] = []
        self.has_labels = False
        self.lines_rise = True  # they start again with each of several files
        self.time = math.nan  # of the last row that had one
        self.unit, self._line = unit, -1

    def count(self, table: Mapping[str, Any], blank: int) -> None:
        state, lines = table["state"], table["line"]
        _, alerts, unjudged, bad = np.bincount(state, minlength=4).tolist()
        self.rows, self.alerts = self.rows + len(state), self.alerts + alerts
        self.unjudged, self.bad, self.blank = self.unjudged + unjudged, self.bad + bad, self.blank + blank
        self.dated += int(np.sum(table["dated"] & (state != BAD)))
        self.has_labels |= bool((table["label"] >= 0).any())
        self.lines_rise &= bool((np.diff(lines, prepend=self._line) > 0).all())
        self._line = lines[-1]
        for index in np.flatnonzero(state == BAD)[: _ERRORS_LISTED - len(self.errors)].tolist():
            self.errors.append(f"{self.unit} {lines[index]}: {table['note'][index].as_py()}")

    def dates(self, times: np.ndarray) -> dict[str, np.ndarray]:
        """A row without a time stands where the row before it does."""
        dated = ~np.isnan(times)
        latest = np.maximum.accumulate(np.where(dated, np.arange(1, len(times) + 1), 0))
        times = np.append(self.time, times)[latest]
        self.time = times[-1]
        return {"time": times, "dated": dated}
