"""Rows as typed columns, for output in another format than the input's.

A table's columns are fixed before its first row. A file is read twice to find them; a pipe gets the types
that nothing later can break.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamlof.io.reading.batch import MAX_COLUMNS, InputBatch, Reader, as_text

WHOLE = r"^-?(0|[1-9]\d{0,14})$"  # no leading zero to lose, and no digit that a float would round
NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?$"
OTHER_FIELDS = "other_fields"

_MOST_RARE = 100  # fields in under one row of this many get a column, up to this many of them

Tabulate = Callable[[InputBatch], pa.Table]


def typed_table(reader: Reader, first: InputBatch | None) -> tuple[pa.Schema, Tabulate]:
    """The schema of the input's rows, and a function that gives each batch in it."""
    if reader.has_records:
        return _from_records(
            reader.look_ahead() if reader.again else filter(None, [first]), bool(reader.again)
        )
    if not reader.is_text:
        return reader.schema, lambda batch: batch.original
    ladder = [(pa.int64(), WHOLE), (pa.float64(), NUMBER), (pa.string(), "")]
    rung = dict.fromkeys(reader.names, 0 if reader.again else 2)
    for batch in reader.look_ahead():
        for name in reader.names:
            text = _blank_as_null(batch.text(name))
            while rung[name] < 2 and pc.match_substring_regex(text, ladder[rung[name]][1]).false_count:
                rung[name] += 1
    return _from_text({name: ladder[index][0] for name, index in rung.items()}, reader.may_grow)


def plain_table(reader: Reader, first: InputBatch | None) -> tuple[list[str], Tabulate]:
    """The same for delimited output, which has no types to find."""
    if not reader.may_grow:
        return reader.header, lambda batch: batch.rows
    text = dict.fromkeys(reader.names, pa.string())
    schema, tabulate = _from_text(text, leftovers=True) if reader.is_text else typed_table(reader, first)
    return schema.names, tabulate


def _schema(types: dict[str, pa.DataType], leftovers: bool) -> pa.Schema:
    spare = OTHER_FIELDS
    while spare in types:
        spare = f"_{spare}"
    return pa.schema(types | ({spare: pa.string()} if leftovers else {}))


def _from_text(types: dict[str, pa.DataType], leftovers: bool) -> tuple[pa.Schema, Tabulate]:
    schema = _schema(types, leftovers)

    def tabulate(batch: InputBatch) -> pa.Table:
        columns = [_blank_as_null(batch.text(name)) for name in types]
        if leftovers:
            table: pa.Table = batch.rows
            late = table.drop_columns([name for name in types if name in table.column_names]).to_pylist()
            rests = (
                {name: value for name, value in row.items() if value} for row in late or [{}] * len(batch)
            )
            columns.append(pa.array([as_text(rest or None) for rest in rests], pa.string()))
        return pa.table(columns, schema.names).cast(schema)

    return schema, tabulate


def _blank_as_null(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text)


def _from_records(batches: Iterable[InputBatch], certain: bool) -> tuple[pa.Schema, Tabulate]:
    """`certain` says that `batches` are the whole input."""
    seen: dict[str, Counter[type]] = {}
    rows, leftovers = 0, not certain
    for batch in batches:
        rows += len(batch)
        leftovers |= bool(batch.errors)
        for row in batch.rows:
            for name, value in row.items():
                if name not in seen and len(seen) < MAX_COLUMNS:
                    seen[name] = Counter()
                if name in seen:
                    seen[name][_type_of(value)] += 1
                else:
                    leftovers = True
    # A column for every rare field would make the table grow with the square of the input.
    rare = [name for name, kinds in seen.items() if kinds.total() < rows / _MOST_RARE]
    spilt = set(rare[_MOST_RARE:])
    leftovers |= bool(spilt)
    types = {
        n: _column_type(set(kinds) - {type(None)}, certain) for n, kinds in seen.items() if n not in spilt
    }
    schema = _schema(types, leftovers)

    def tabulate(batch: InputBatch) -> pa.Table:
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
