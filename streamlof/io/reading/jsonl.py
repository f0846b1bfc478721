"""JSON Lines: one object on each line."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa

from streamlof.cli.job import ReadOptions
from streamlof.io.errors import UserError
from streamlof.io.reading.batch import Batch, Reader, Record
from streamlof.io.reading.source import Source, printable, split_lines

_MAX_DEPTH = 32


class JsonReader(Reader):
    format = "jsonl"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source, options)
        self._line = 1
        self._batches = filter(len, map(self._read, source.texts()))
        first = next(self._batches, None)
        if first is None:
            raise UserError(f"{source.name} has no rows.")
        opening = first.original[0].as_py().lstrip()
        if opening == "{" or (opening.startswith("[") and len(first.errors) > len(first) - 2 >= -1):
            jq = "." if opening == "{" else ".[]"
            raise UserError(
                f"{source.name} is a JSON document, not JSON Lines (one object on each line). "
                f"Convert it: jq -c '{jq}' FILE | streamlof score -"
            )
        self.first = first
        self.names = list(dict.fromkeys(name for row in first.rows for name in row))

    def batches(self) -> Iterator[Batch]:
        return itertools.chain([self.first], self._batches)

    def _read(self, text: str) -> Batch:
        lines = split_lines(text)
        numbered = [(number, line) for number, line in enumerate(lines, self._line) if line.strip()]
        self._line += len(lines)
        rows, originals, errors = [], [], {}
        for index, (_, line) in enumerate(numbered):
            try:
                rows.append(_flatten(_decode(line)))
            except (ValueError, RecursionError) as error:
                rows.append({})
                errors[index] = self.source.undecodable(line) or str(error)
                line = printable(line)
            originals.append(line)
        numbers = [number for number, _ in numbered]
        return Batch(rows, numbers, pa.array(originals, pa.string()), errors, self.source.progress)


def _decode(line: str) -> Record:
    try:
        record = msgspec.json.decode(line)
    except msgspec.DecodeError:
        if "NaN" not in line and "Infinity" not in line:
            raise
        record = json.loads(line)  # Python's json module writes these two, though JSON has neither.
        msgspec.json.encode(record)  # refuses the lone surrogates that it also lets through
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    return record


def _flatten(record: dict[str, Any], depth: int = 1) -> Record:
    if dict not in map(type, record.values()):
        return record
    if depth == _MAX_DEPTH:
        raise ValueError(f"objects are nested over {_MAX_DEPTH} deep")
    flat: Record = {}
    for name, value in record.items():
        inner = _flatten(value, depth + 1) if isinstance(value, dict) else None
        fields = {name: value} if inner is None else {f"{name}.{key}": item for key, item in inner.items()}
        if twice := flat.keys() & fields.keys():
            raise ValueError(f"the field {min(twice)!r} is given twice")
        flat |= fields
    return flat
