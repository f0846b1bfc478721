"""JSON: one object on each line, or a list of objects in one document."""

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from streamlof.io.errors import NoRows
from streamlof.io.options import ReadOptions
from streamlof.io.reading.batch import InputBatch, Reader, Record
from streamlof.io.reading.documents import MAX_DEPTH, Document
from streamlof.io.reading.source import Source, printable, split_lines


class JsonLinesReader(Reader):
    format = "jsonl"
    may_grow = is_sparse = True
    _batches_ahead = 1

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source.name)
        self._source, self._options = source, options
        batches = filter(len, itertools.starmap(self._read, self._objects()))
        start = list(itertools.islice(batches, self._batches_ahead))
        if not start:
            raise NoRows(f"{self.name} has no rows.")
        self._batches = itertools.chain(iter(start), batches)
        self.names = list(dict.fromkeys(name for row in start[0].rows for name in row))

    def batches(self) -> Iterator[InputBatch]:
        return self._batches

    def _objects(self) -> Iterator[tuple[Sequence[int], list[str]]]:
        """Block by block, where each object is, and its text."""
        first = 1
        for lines in map(split_lines, self._source.texts()):
            numbers = [number for number, line in enumerate(lines, first) if line.strip()]
            yield numbers, [lines[number - first] for number in numbers]
            first += len(lines)

    def _read(self, numbers: Sequence[int], texts: list[str]) -> InputBatch:
        rows, errors = [], {}
        for index, text in enumerate(texts):
            try:
                rows.append(_flatten(_decode(text)))
            except (ValueError, RecursionError) as error:
                rows.append({})
                errors[index] = self._source.undecodable(text) or str(error)
                texts[index] = printable(text)
        return InputBatch(self, rows, numbers, pa.array(texts, pa.string()), errors, self._source.progress)


class JsonDocumentReader(JsonLinesReader):
    unit = "item"
    _batches_ahead = 3  # so that a short list, ahead of the real one, is found out before it is scored

    def _objects(self) -> Iterator[tuple[Sequence[int], list[str]]]:
        first = 1
        for items in Document(self._source, self._options.records, self.notes).blocks():
            yield range(first, first + len(items)), items
            first += len(items)

    def _read(self, numbers: Sequence[int], texts: list[str]) -> InputBatch:
        batch = super()._read(numbers, texts)
        batch.original = pc.replace_substring_regex(batch.original, r"[\r\n]\s*", "")  # never inside a string
        return batch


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
    if depth == MAX_DEPTH:
        raise ValueError(f"objects are nested over {MAX_DEPTH} deep")
    flat: Record = {}
    for name, value in record.items():
        inner = _flatten(value, depth + 1) if isinstance(value, dict) else None
        fields = {name: value} if inner is None else {f"{name}.{key}": item for key, item in inner.items()}
        if twice := flat.keys() & fields.keys():
            raise ValueError(f"the field {min(twice)!r} is given twice")
        flat |= fields
    return flat
