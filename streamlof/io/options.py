"""What the user has settled about the input. Imports nothing heavy."""

import csv
import dataclasses
import zoneinfo
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streamlof.io.errors import InputError, Option

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "xlsx")
TIME_FORMATS = ("dmy", "mdy", "serial", "s", "ms", "us", "ns")
MARKS = {"point": ".", "comma": ","}

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def split_list(values: str | Iterable[str] | None) -> list[str]:
    """The items of one or more comma-separated lists. Double quotes keep a comma in a name."""
    text = values if isinstance(values, str) else "\n".join(values or ())
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def as_names(given: Any) -> list[str]:
    """Names from a sequence of them, or from one comma-separated string."""
    if given is None or isinstance(given, str):
        return split_list(given)
    return list(map(str, given)) if isinstance(given, Iterable) else [str(given)]


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """None means: tell it from the input."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = None
    columns: Sequence[str] = ()
    sheet: str | int | None = None
    records: str | None = None
    pivot: str | None = None
    decimal: str | None = None
    units: Mapping[str, str] = dataclasses.field(default_factory=dict)
    time_format: str | None = None
    timezone: str | None = None
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        tidy = {
            "columns": as_names(self.columns),
            "missing": as_names(self.missing),
            "delimiter": _DELIMITERS.get(self.delimiter or "", self.delimiter),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        for name, (fits, advice) in _CHECKS.items():
            if (value := getattr(self, name)) is not None and not fits(value):
                raise InputError(Option(name), f": {value!r} is unknown. Give {advice}.")


def _is_delimiter(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in '"\r\n' and not text.isalnum()


def _is_encoding(name: str) -> bool:
    try:
        return bool("a".encode(name))
    except LookupError:
        return False


def _is_zone(name: str) -> bool:
    try:
        return bool(zoneinfo.ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False


_CHECKS: dict[str, tuple[Any, str]] = {
    "format": (FORMATS.__contains__, f"one of {', '.join(FORMATS)}"),
    "encoding": (_is_encoding, "a name such as cp1252, latin-1, utf-16 or shift_jis"),
    "delimiter": (_is_delimiter, "one ASCII punctuation mark, or tab or space"),
    "header_line": (lambda line: isinstance(line, int) and line >= 0, "a line's number, or 0 for none"),
    "pivot": (
        lambda text: isinstance(text, str) and all(map(split_list, text.rpartition("="))),
        "the column of tags and that of their values, as in tag=value",
    ),
    "decimal": (MARKS.__contains__, "point or comma"),
    "units": (lambda units: isinstance(units, Mapping), "a mapping such as {'power': 'kW'}"),
    "time_format": (
        lambda text: text in TIME_FORMATS or "%" in text,
        f"one of {', '.join(TIME_FORMATS)}, or a pattern such as %Y%m%d",
    ),
    "timezone": (_is_zone, "a name such as Europe/Berlin or America/Chicago"),
}
