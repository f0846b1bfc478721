"""Rows as typed columns, for output in another format than the input's.

A table's columns are fixed before its first row. A file is read twice to find them; a pipe gets the types
that nothing later can break.
"""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamlof.io.reading.batch import MAX_COLUMNS, Batch, Reader, as_text

WHOLE = r"^-?(0|[1-9]\d{0,14})$"  # no leading zero to lose, and no digit that a float would round
NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?$"
OTHER_FIELDS = "other_fields"

Tabulate = Callable[[Batch], pa.Table]


def typed_table(reader: Reader) -> tuple[pa.Schema, Tabulate]:
    """The schema of the input's rows, and a function that gives each batch in it."""
    if reader.format == "jsonl":
        return _from_records(reader)
    if reader.format == "parquet":
        return reader.schema, lambda batch: batch.original  # type: ignore[attr-defined]
    return _from_text(reader)


def _from_text(reader: Reader) -> tuple[pa.Schema, Tabulate]:
    ladder = [(pa.int64(), WHOLE), (pa.float64(), NUMBER), (pa.string(), "")]
    rung = dict.fromkeys(reader.names, 0 if reader.reopen else 2)
    for batch in reader.look_ahead():
        for name in reader.names:
            text = _blank_as_null(batch.text(name))
            while rung[name] < 2 and pc.match_substring_regex(text, ladder[rung[name]][1]).false_count:
                rung[name] += 1
    schema = pa.schema({name: ladder[index][0] for name, index in rung.items()})
    return schema, lambda batch: pa.table([_blank_as_null(batch.text(n)) for n in rung], list(rung)).cast(
        schema
    )


def _blank_as_null(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text)


def _from_records(reader: Reader) -> tuple[pa.Schema, Tabulate]:
    seen: dict[str, set[type]] = {}
    leftovers = not reader.reopen
    for batch in reader.look_ahead() if reader.reopen else [reader.first]:  # type: ignore[attr-defined]
        leftovers |= bool(batch.errors)
        for row in batch.rows:
            for name, value in row.items():
                if name in seen or len(seen) < MAX_COLUMNS:
                    seen.setdefault(name, set()).add(_type_of(value))
                else:
                    leftovers = True
    types = {name: _column_type(kinds - {type(None)}, bool(reader.reopen)) for name, kinds in seen.items()}
    spare = OTHER_FIELDS
    while spare in types:
        spare = f"_{spare}"
    schema = pa.schema(types | ({spare: pa.string()} if leftovers else {}))

    def tabulate(batch: Batch) -> pa.Table:
        rows, others = [], []
        for index, row in enumerate(batch.rows):
            rest = {name: value for name, value in row.items() if not _fits(value, types.get(name))}
            rows.append({name: value for name, value in row.items() if name not in rest} if rest else row)
            others.append(batch.original[index].as_py() if index in batch.errors else as_text(rest or None))
        columns = [
            [as_text(row.get(name)) if kind == pa.string() else row.get(name) for row in rows]
            for name, kind in types.items()
        ]
        return pa.table(columns + [others] * leftovers, schema=schema)

    return schema, tabulate


def _type_of(value: Any) -> type:
    return str if type(value) is int and abs(value) > 2**53 else type(value)


def _column_type(kinds: set[type], certain: bool) -> pa.DataType:
    if kinds == {bool}:
        return pa.bool_()
    if kinds == {int} and certain:
        return pa.int64()
    return pa.float64() if kinds and kinds <= {int, float} else pa.string()


def _fits(value: Any, column: pa.DataType | None) -> bool:
    if column is None or value is None or column == pa.string():
        return column is not None
    return _type_of(value) in ((bool,) if column == pa.bool_() else (int, float))
