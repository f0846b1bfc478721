"""The library's result as a Spark struct, and as the JSON text that Spark parses into one."""

from collections.abc import Sequence
from typing import Any

import msgspec

import streamlof
from streamlof.streams.results import RESULT_FIELDS

_TYPES = {
    "number": "double",
    "truth": "boolean",
    "text": "string",
    "reasons": "array<struct<feature: string, share: double, observed: string, expected: string>>",
    "notices": """array<struct<
        event: string, time: double, id: string, key: string, fields: array<string>, cause: string,
        start: double, end: double, rows: long, severity: int, summary: string, peak: double,
        observed: double, usual: array<double>
    >>""",
}
_encode = msgspec.json.Encoder().encode


class Results:
    """JSON writes a bad row's NaN score as null, which suits Spark: there NaN is greater than any number."""

    def __init__(self, watched: bool) -> None:
        left_out = ("keys",) if watched else ("keys", "monitor")  # no shared model ever judges a row
        self._fields = {name: field for name, field in RESULT_FIELDS.items() if field.only not in left_out}

    @property
    def schema(self) -> str:
        own = [f"{name} {_TYPES[field.type]}" for name, field in self._fields.items()]
        return ", ".join([*own, "error string", "blank boolean"])

    def of_rows(self, found: "streamlof.Detections", era: str) -> list[str]:
        columns = {
            name: getattr(found, name).tolist()
            for name in (*self._fields, "error", "blank")
            if name != "notices"
        }
        columns["reasons"] = [[reason._asdict() for reason in row] for row in columns["reasons"]]
        if "notices" in self._fields:
            columns["notices"] = [[] for _ in range(len(found))]
            for notice in found.notices:
                columns["notices"][notice.row].append(_told(notice, era))
        rows = zip(*columns.values(), strict=True)
        return [_encode(dict(zip(columns, row, strict=True))).decode() for row in rows]

    def of_refusal(self, error: str) -> str:
        return self._unscored(error=error)

    def of_notices(self, notices: Sequence["streamlof.Notice"], era: str) -> str:
        """For news that no row brought."""
        told = [_told(notice, era) for notice in notices]
        return self._unscored(notices=told, in_incident=notices[-1].event != "closed")

    def _unscored(self, **known: Any) -> str:
        empty = {name: field.of_bad_row for name, field in self._fields.items()}
        return _encode(empty | {"blank": False} | known).decode()


def _told(notice: "streamlof.Notice", era: str) -> dict[str, Any]:
    return notice.as_dict() | {"id": notice.incident.id + era}
