"""`streamlof.report`: the command line's report, from rows and results that are already in hand."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import narwhals as nw
import numpy as np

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
        The field that holds the key, or the several that make one. It is the model's if it is not given.
    label
        The name of a field, or a value for each row: 1 or True for a known fault, 0 or False for none.
    title
        What the page is about.
    model
        The monitor that gave `found`, so that its open incidents are shown as they stand at the end.
    """
    with ExitStack() as stack:
        recorder, done = None, 0
        roles: dict[Any, str] = {}
        for rows, results in _batches(X, found):
            given = columns.named_columns(rows)
            roles |= getattr(results, "roles", {})
            if recorder is None:
                time = t if isinstance(t, str) else _time_field(given, roles) if t is None else None
                key = key or [str(name) for name, role in roles.items() if role == "key"]
                _check_names(given, t=time, key=key, label=label)
                recorder = stack.enter_context(Recorder(time, key))
            span = slice(done, done + len(results))
            times = _index_times(rows) if t is None and time is None else _for_rows("t", t, span)
            labels = given.get(label) if isinstance(label, str) else _for_rows("label", label, span)
            recorder.add_columns(given, results, times, None, _as_labels(labels), {})
            done = span.stop
        recorder = recorder or stack.enter_context(Recorder())
        roles |= (
            {label: "label"} if isinstance(label, str) and roles.get(label, "ignored") == "ignored" else {}
        )
        page = recorder.finish(title, roles, open_incidents=getattr(model, "incidents", ()))
    if path is not None:
        Path(path).write_bytes(page.content)
    return page


def _batches(X: Any, found: Any) -> Iterator[tuple[Any, Any]]:
    """Each batch that has rows, with its results."""
    if hasattr(found, "score"):
        X, found = [X], [found] if np.ndim(found.score) else [_OneByOne([found])]
    else:
        found = iter(found)
        first = list(itertools.islice(found, 1))
        found = itertools.chain(first, found)
        if first and not hasattr(first[0], "score"):
            raise ValueError(f"found must be what detect_many returned, not {type(first[0]).__name__} values")
        if first and not np.ndim(first[0].score):
            X, found = [X], [_OneByOne(list(found))]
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


class _OneByOne(SimpleNamespace):
    """Results of `detect_one`, in the form of a batch's."""

    def __init__(self, results: Sequence[Any]) -> None:
        for name in ("score", "threshold", "is_outlier", "ready", "in_incident"):
            setattr(self, name, np.array([getattr(result, name, False) for result in results]))
        self.reasons = [result.reasons for result in results]
        if hasattr(results[0], "notices"):
            self.notices = [
                it._replace(row=row) for row, result in enumerate(results) for it in result.notices
            ]

    def __len__(self) -> int:
        return len(self.reasons)


def _time_field(given: Mapping[str, Column], roles: Mapping[Any, str]) -> str | None:
    dated = (name for name, column in given.items() if columns.guess_role(name, column) == "time")
    return next((str(name) for name, role in roles.items() if role == "time"), None) or next(dated, None)


def _index_times(rows: Any) -> Any:
    """A pandas frame often has its times as its index."""
    index = nw.maybe_get_index(rows) if isinstance(rows, nw.DataFrame) else None
    return index if index is not None and index.dtype.kind == "M" else None


def _check_names(given: Mapping[str, Column], **settings: Any) -> None:
    for setting, names in settings.items():
        for name in [names] if isinstance(names, str) else names if setting == "key" else ():
            if name not in given:
                raise ValueError(f"{setting} names the field {name!r}, which X does not have")


def _for_rows(setting: str, values: Any, span: slice) -> Column | None:
    if values is None or isinstance(values, str):
        return None
    if len(values) < span.stop:
        raise ValueError(f"{setting} has {len(values)} values, but X has more rows")
    return columns.as_column(getattr(values, "iloc", values)[span])


def _as_labels(column: Column | None) -> np.ndarray | None:
    if column is None:
        return None
    values = columns.numbers(column).to_numpy(zero_copy_only=False)
    if len(
        odd := np.flatnonzero(
            (values != 0) & (values != 1) & columns.texts(column).is_valid().to_numpy(False)
        )
    ):
        raise ValueError(
            f"label must be 0 or 1, False or True, not {columns.texts(column)[odd[0]].as_py()!r}"
        )
    return np.nan_to_num(values, nan=-1)
