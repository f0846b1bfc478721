"""`streamlof.report`: the command line's report, from rows and results that are already in hand."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np

from streamlof.fields.settings import Fields
from streamlof.fields.tables import collect
from streamlof.reports import columns
from streamlof.reports.columns import Column
from streamlof.reports.recorder import Recorder
from streamlof.reports.rendering import Report


def report(
    X: Any,
    found: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    t: Any = None,
    key: str | Sequence[str] | None = None,
    label: Any = None,
    title: str = "Outlier report",
    model: Any = None,
) -> Report:
    """Make a page of incidents and charts that needs no network. It shows in a notebook.

    Parameters
    ----------
    X, found
        What `detect_many` was given and what it returned. Or a sequence of batches, as from
        `streamlof.read`, and the results of each; or rows, and what `detect_one` returned for each.
    path
        Where to write the page, if anywhere.
    t
        The name of the field of times, or a time for each row. It is found if it is not given.
    key
        For a model without keys: the field to tell rows apart by, or several that make one key.
    label
        The name of a field, or a value for each row: 1 or True for a known fault, 0 or False for none.
    title
        What the page is about.
    model
        The model that gave `found`. It knows how its open incidents stand at the end, and the keys and
        fields that results of `detect_one` do not name.
    """
    with ExitStack() as stack:
        recorder, done = None, 0
        roles: dict[Any, str] = {}
        for rows, results in _batches(X, found, model):
            given = columns.named_columns(rows, results.fields.features)
            roles |= results.roles
            if recorder is None:
                time = t if isinstance(t, str) else _time_field(given, results) if t is None else None
                _check_names(given, t=t, label=label, key=key)
                recorder = stack.enter_context(Recorder(time, key))
            span = slice(done, done := done + len(results))
            times = _index_times(rows) if t is None and time is None else _for_rows("t", t, span)
            labels = given.get(label) if isinstance(label, str) else _for_rows("label", label, span)
            recorder.add_columns(given, results, times, None, _as_labels(labels), {})
        for setting, values in ("t", t), ("label", label):
            if _is_per_row(values) and len(values) > done:
                raise ValueError(f"{setting} has {len(values)} values for {done} rows")
        if isinstance(label, str) and roles.get(label, "ignored") == "ignored":
            roles[label] = "label"
        recorder = recorder or stack.enter_context(Recorder())
        page = recorder.finish(title, roles, open_incidents=getattr(model, "incidents", ()))
    if path is not None:
        Path(path).write_bytes(page.content)
    return page


def _batches(X: Any, found: Any, model: Any) -> Iterator[tuple[Any, Any]]:
    """Each batch that has rows, with its results."""
    if hasattr(found, "roles"):
        X, found = [X], [found]
    elif first := list(itertools.islice(found := iter(found), 1)):
        found = itertools.chain(first, found)
        if not hasattr(first[0], "score"):
            raise ValueError(f"found must be what detect_many returned, not {type(first[0]).__name__} values")
        if not hasattr(first[0], "roles"):
            X, found = [X], [_OneByOne(list(found), model)]
    for rows, results in itertools.zip_longest(X, found):
        if rows is None or results is None:
            raise ValueError(
                "X and found have different numbers of batches; an iterator can be read only once"
            )
        rows = collect(rows)
        if len(rows) != len(results):
            raise ValueError(f"X has {len(rows)} rows, but found has {len(results)} results")
        if len(rows):
            yield rows, results


class _OneByOne:
    """Results of `detect_one`, in the form of a batch's."""

    def __init__(self, results: Sequence[Any], model: Any) -> None:
        for name in ("score", "threshold", "is_outlier", "ready", "in_incident"):
            setattr(self, name, np.array([getattr(result, name) for result in results]))
        self.reasons = [result.reasons for result in results]
        self.notices = [it._replace(row=row) for row, result in enumerate(results) for it in result.notices]
        self.times, self.blank = np.full(len(results), np.nan), np.zeros(len(results), bool)
        self.roles: dict[Any, str] = {}
        self.fields, self.keyings, self.watched = Fields(), (), bool(self.notices)
        if model is not None:
            empty = model.detect_many([], learn=False)
            for name in ("roles", "fields", "keyings", "watched"):
                setattr(self, name, getattr(empty, name))

    def __len__(self) -> int:
        return len(self.reasons)


def _time_field(given: Mapping[str, Column], found: Any) -> str | None:
    if found.fields.time is not None:
        return str(found.fields.time)
    if not np.isnan(found.times).all():
        return None  # the model was given them as `t`
    return next((name for name, column in given.items() if columns.guess_role(name, column) == "time"), None)


def _index_times(rows: Any) -> Any:
    """A pandas frame often has its times as its index."""
    index = nw.maybe_get_index(rows) if isinstance(rows, nw.DataFrame) else None
    return index if index is not None and index.dtype.kind == "M" else None


def _check_names(given: Mapping[str, Column], **settings: Any) -> None:
    for setting, names in settings.items():
        for name in [names] if isinstance(names, str) else (names or ()) if setting == "key" else ():
            if name not in given:
                raise ValueError(f"{setting} names the field {name!r}, which X does not have")


def _is_per_row(values: Any) -> bool:
    return values is not None and not isinstance(values, str)


def _for_rows(setting: str, values: Any, span: slice) -> Column | None:
    if not _is_per_row(values):
        return None
    if not hasattr(values, "__len__"):
        raise ValueError(f"{setting} must be the name of a field or a value for each row, not {values!r}")
    if len(values) < span.stop:
        raise ValueError(f"{setting} has {len(values)} values, but X has more rows")
    return columns.as_column(getattr(values, "iloc", values)[span])


def _as_labels(column: Column | None) -> np.ndarray | None:
    if column is None:
        return None
    values, written = columns.numbers(column).to_numpy(zero_copy_only=False), columns.texts(column)
    if odd := written.filter((values != 0) & (values != 1)).drop_null()[:1].to_pylist():
        raise ValueError(f"label must be 0 or 1, False or True, not {odd[0]!r}")
    return np.nan_to_num(values, nan=-1)
