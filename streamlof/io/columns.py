"""What the start of the input says about its columns: which exist, hold times or look like labels."""

import difflib
import itertools
import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

import streamlof
from streamlof.io.errors import UserError
from streamlof.io.reading.batch import Batch, Reader
from streamlof.io.spelling.dates import is_clock, looks_like_time

_SAMPLE_ROWS = 1000
_TIME_NAME = re.compile(r"(?i)(date|time|date[ _]?time|time[ _]?stamp)( ?[(\[].*|_[mun]?s)?")
_LABEL_NAME = re.compile(
    r"(?i)(^|[\W_]|is)(label|anomal|outlier|fraud|attack|change_?point|class$|target$|y$)"
)
_BINARY = {"0", "1", "-1", "0.0", "1.0", "0,0", "1,0", "true", "false", "yes", "no"}


def sample_of(batch: Batch, name: str) -> pa.Array:
    """A column's first values that are not missing, as text."""
    text = pc.utf8_trim_whitespace(batch.text(name).drop_null()[:_SAMPLE_ROWS])
    missing = [value for value in text.unique().to_pylist() if streamlof.infer_role("", value) is None]
    return text.filter(pc.invert(pc.is_in(text, pa.array(missing, pa.string()))))


def check_names(reader: Reader, named: Iterable[tuple[str, str]]) -> None:
    """Refuse a (flag, column) whose column does not exist, and suggest the nearest."""
    for flag, name in named:
        later = (
            (row for batch in reader.look_ahead() for row in batch.rows) if reader.format == "jsonl" else ()
        )
        if any(_is_among(name, names) for names in itertools.chain([reader.names], later)):
            continue
        by_lower_case = {known.lower(): known for known in reader.names}
        close = difflib.get_close_matches(name.lower(), by_lower_case, 1)
        hint = (
            f"Did you mean {by_lower_case[close[0]]!r}?" if close else f"There are: {listed(reader.names)}."
        )
        may_come = reader.format == "jsonl" and not (reader.reopen or reader.source.ended)
        if not may_come or flag in ("--key", "--time"):
            raise UserError(f"{flag}: there is no column {name!r}. {hint}")
        reader.notes.append(f"{flag}: there is no field {name!r} so far. {hint}")


def _is_among(name: str, names: Iterable[str]) -> bool:
    return any(known == name or known.startswith(f"{name}.") for known in names)


def listed(names: list[str], limit: int = 30) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


class Survey:
    """The columns of the first batch that are not to be features, or perhaps should not be."""

    def __init__(self, reader: Reader, first: Batch | None) -> None:
        self.times: list[str] = []
        self.clocks: list[str] = []  # times of day with no date
        self.days: list[str] = []  # those of `times` with no time of day
        self.label_like: list[str] = []
        for name in reader.names:
            if first and name not in reader.left_out:
                self._look_at(name, sample_of(first, name), is_last=name == reader.names[-1])

    def _look_at(self, name: str, sample: pa.Array, is_last: bool) -> None:
        values = sample[:20].to_pylist()
        if not values:
            return
        if 2 * sum(map(is_clock, values)) > len(values):
            self.clocks.append(name)
        elif 2 * sum(_is_time(name, value) for value in values) > len(values):
            self.times.append(name)
            if not pc.match_substring_regex(sample, r":|^[\d.,]{5}\d*[.,]?\d*$").true_count:
                self.days.append(name)
        seen = {value.lower() for value in sample.unique().to_pylist()}
        if (_LABEL_NAME.search(name) and len(seen) <= 2) or (
            is_last and seen <= _BINARY and len(sample) > 20
        ):
            self.label_like.append(name)

    def clock_for(self, time: str | None) -> str | None:
        """The column that completes `time`, in a file that has the date and the time of day apart."""
        return self.clocks[0] if time in self.days and len(self.clocks) == 1 else None


def _is_time(name: str, value: str) -> bool:
    if looks_like_time(value) or streamlof.infer_role("", value) == "time":
        return True
    is_number = re.fullmatch(r"\d{1,19}([.,]\d*)?([eE]\+?\d\d?)?", value)
    return bool(is_number and (_TIME_NAME.fullmatch(name) or streamlof.infer_role(name, value) == "time"))
