"""Files as the batches that a model takes: the one way in, for Python and for the command line."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

import pyarrow as pa

import streamlof
from streamlof.fields.schema import MOST_FEATURES
from streamlof.io.columns import Preview, check_names
from streamlof.io.errors import InputError, Message, Option
from streamlof.io.long.pivot import PivotReader
from streamlof.io.long.recognise import refuse_if_long
from streamlof.io.options import ReadOptions, as_names
from streamlof.io.prepare import Preparer
from streamlof.io.reading import open_reader
from streamlof.io.reading.batch import Reader, Record

PathName = str | os.PathLike[str]

_ROLES = ("features", "ignore", "numeric", "categorical", "log", "cyclic", "totals")


@contextmanager
def open_input(
    paths: Sequence[Path], options: ReadOptions, time: str | None, keys: Sequence[str], stop: Event
) -> Iterator[tuple[Reader, Preview]]:
    with open_reader(paths, options, stop) as reader:
        named = [(Option("key"), key) for key in keys] + [(Option("time"), name) for name in [time] if name]
        check_names(reader, named, needed=True)
        if options.pivot:
            reader = PivotReader(reader, options, time, keys)
        yield reader, Preview(reader)


def named_in(fields: "streamlof.Fields") -> list[tuple[str | Option, str]]:
    """Each column that `fields` names, with the option that does."""
    return [(Option(role), str(name)) for role in _ROLES for name in getattr(fields, role) or ()]


def make_preparer(
    reader: Reader,
    preview: Preview,
    options: ReadOptions,
    fields: "streamlof.Fields",
    keys: Sequence[str],
    label: str | None,
    learnt: Iterable[str] = (),
) -> Preparer:
    """Refuses at once an input that no model could take. `learnt` are a saved model's own fields."""
    check_names(reader, [(Option("label"), label)] if label else [])
    if label and label in (*keys, fields.time, *(fields.features or ())):
        raise InputError(Option("label", label), " cannot also be the key, the time or a feature.")
    preparer = Preparer(reader, options, preview, fields, keys, label)
    others = {*keys, *preparer.left_out, str(fields.time)}
    first = preview.first.rows if preview.first else None
    usual = min(first[:10], key=len) if isinstance(first, list) else preview.samples
    if (count := sum(name not in others for name in usual)) > MOST_FEATURES:
        raise InputError(
            f"{reader.name} has {count:,} features, over the limit of {MOST_FEATURES:,}. ",
            Message("Choose among them with ", Option("features"), " or ", Option("ignore"), "."),
        )
    if preview.times and not options.pivot:
        refuse_if_long(reader, preview, options, {*others, *learnt, *(name for _, name in named_in(fields))})
    return preparer


def read(
    path: PathName | Iterable[PathName],
    *,
    time: str | None = None,
    key: str | Iterable[str] | None = None,
    label: str | None = None,
    features: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] | None = None,
    numeric: str | Iterable[str] | None = None,
    categorical: str | Iterable[str] | None = None,
    **options: Any,
) -> Iterator[pa.Table | list[Record]]:
    """The rows of a file, or of several in order, in batches that `detect_many` takes.

    It reads what `streamlof score` reads, with the same options. Memory does not grow with the input.
    A line that cannot be read keeps its place, as a bad row. What the command would say about the
    input comes as warnings, and what would stop it raises `InputError`.

    Parameters
    ----------
    path
        CSV, TSV, JSON Lines, JSON, Parquet or Excel, gzipped or not; "-" for standard input.
    time
        The column of event time, which comes as timestamps. The only column of times does so unasked.
    key, categorical
        These columns stay text, so that 007 is not 7. The model must be told of them too.
    features, ignore, label
        Give only these columns, or all but these, besides the time and the key.
    numeric
        Read these as numbers, whatever their names say.
    **options
        `format`, `encoding`, `delimiter`, `header_line`, `columns`, `sheet`, `records`, `pivot`,
        `decimal`, `units`, `time_format`, `timezone` and `missing`.
    """
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else list(map(Path, path))
    if not paths:
        raise InputError("There is no file to read.")
    fields = streamlof.Fields(
        features=as_names(features) or None,
        ignore=as_names(ignore),
        time=time,
        numeric=as_names(numeric),
        categorical=as_names(categorical),
    )
    batches = _read(paths, ReadOptions(**options), fields, as_names(key), label)
    next(batches)  # a file or an option that does not fit raises here, and not at the first batch
    return batches


def _read(
    paths: list[Path], options: ReadOptions, fields: "streamlof.Fields", keys: list[str], label: str | None
) -> Iterator[Any]:
    def warn() -> None:
        while reader.notes:
            warnings.warn(reader.notes.pop(0), stacklevel=3)

    time = None if fields.time is None else str(fields.time)
    with open_input(paths, options, time, keys, Event()) as (reader, preview):
        check_names(reader, named_in(fields))
        preparer = make_preparer(reader, preview, options, fields, keys, label)
        yield None
        for batch in preview.batches:
            rows = preparer.prepare(batch).rows
            warn()
            yield rows
        warn()
