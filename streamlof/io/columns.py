"""What the start of the input says about its columns: which exist, hold times or look like labels."""

import difflib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable

import streamlof
from streamlof.io.errors import InputError, Message, Option
from streamlof.io.reading.batch import InputBatch, Reader, as_text
from streamlof.io.spelling.dates import is_clock, looks_like_time

_SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 50_000
_TIME_NAME = re.compile(r"(?i)(date|time|date[ _]?time|time[ _]?stamp)( ?[(\[].*|_[mun]?s)?")
_HAS_CLOCK = re.compile(r":|^[\d.,]{5}\d*[.,]?\d*$")
_LABEL_NAME = re.compile(
    r"(?i)(^|[\W_]|is)(label|anomal|outlier|fraud|attack|change_?point|class$|target$|y$)"
)
_BINARY = {"0", "1", "-1", "0.0", "1.0", "0,0", "1,0", "true", "false", "yes", "no"}


def present(values: Iterable[str | None]) -> list[str]:
    """Those that are not missing, trimmed."""
    values = [value.strip() for value in values if value]
    missing = {value for value in set(values) if streamlof.infer_role("", value) is None}
    return [value for value in values if value not in missing]


def absent(reader: Reader, names: Iterable[str]) -> list[str]:
    """Those of `names` that the input does not have, as far as it can be read ahead."""
    unseen = [name for name in names if not _is_among(name, reader.names)]
    for batch in reader.look_ahead() if unseen and reader.may_grow else ():
        later = set().union(*batch.rows) if isinstance(batch.rows, list) else batch.rows.column_names
        if not (unseen := [name for name in unseen if not _is_among(name, later)]):
            break
    return unseen


def nearest(name: str, names: Iterable[str]) -> str | None:
    by_lower_case = {known.lower(): known for known in names}
    close = difflib.get_close_matches(name.lower(), by_lower_case, 1)
    return by_lower_case[close[0]] if close else None


def check_names(reader: Reader, named: Iterable[tuple[str | Option, str]], needed: bool = False) -> None:
    """Refuse an (option, column) whose column does not exist, and suggest the nearest.

    A pipe may yet bring a field, so there it costs a note, unless it is `needed` in every row.
    """
    options = {name: option for option, name in named}
    for name in absent(reader, options):
        close = nearest(name, reader.names)
        hint = f"Did you mean {close!r}?" if close else f"There are: {listed(reader.names)}."
        if needed or reader.is_whole or not reader.may_grow:
            raise InputError(options[name], f": there is no column {name!r}. {hint}")
        reader.notes.append(Message(options[name], f": there is no field {name!r} so far. {hint}"))


def _is_among(name: str, names: Iterable[str]) -> bool:
    return name in names or any(known.startswith(f"{name}.") for known in names)


def listed(names: list[str], limit: int = 30) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


class Preview:
    """The input's first batch, and which of its columns are not to be features, or perhaps should not be."""

    def __init__(self, reader: Reader) -> None:
        batches = reader.batches()
        self.first = next(batches, None)
        self.batches = itertools.chain(iter([self.first] if self.first else []), batches)
        self.samples = _samples(self.first, reader) if self.first else {}  # the values that are not missing
        self.times: list[str] = []
        self.clocks: list[str] = []  # times of day with no date
        self.label_like: list[str] = []
        self._days: list[str] = []  # those of `times` with no time of day
        for name, sample in self.samples.items():
            self._look_at(name, sample, is_last=name == reader.names[-1])

    def _look_at(self, name: str, sample: list[str], is_last: bool) -> None:
        values = sample[:20]
        if 2 * sum(map(is_clock, values)) > len(values):
            self.clocks.append(name)
        elif 2 * sum(_is_time(name, value) for value in values) > len(values):
            self.times.append(name)
            if not any(map(_HAS_CLOCK.search, sample)):
                self._days.append(name)
        seen = set(map(str.lower, sample))
        if (_LABEL_NAME.search(name) and len(seen) <= 2) or (
            is_last and seen <= _BINARY and len(sample) > 20
        ):
            self.label_like.append(name)

    @property
    def event_times(self) -> list[str]:
        """The columns that could say when each row happened. The bounds of a query never move, so cannot."""
        moving = [name for name in self.times if len(set(self.samples[name])) > 1 or self.clock_for(name)]
        return moving or self.times

    def only_time(self, purpose: str | Option) -> str:
        """The one column of times, for something that needs it."""
        if len(times := self.event_times) != 1:
            found = f"there are several: {listed(times)}" if times else "none was recognised"
            raise InputError(
                purpose, f" needs a time column, and {found}. Name it with ", Option("time"), "."
            )
        return times[0]

    def clock_for(self, time: str | None) -> str | None:
        """The column that completes `time`, in a file that has the date and the time of day apart."""
        return self.clocks[0] if time in self._days and len(self.clocks) == 1 else None


def _samples(batch: InputBatch, reader: Reader) -> dict[str, list[str]]:
    texts: dict[str, list[str | None]] = defaultdict(list)
    if isinstance(batch.rows, list):
        for row in batch.rows[:_SAMPLE_ROWS]:
            for name, value in row.items():
                texts[name].append(None if isinstance(value, list) else as_text(value))
    else:
        most = min(max(_SAMPLE_CELLS // len(reader.names), 25), _SAMPLE_ROWS)
        for name in (name for name in reader.names if name not in reader.left_out):
            texts[name] = batch.text(name).drop_null()[:most].to_pylist()
    return {name: sample for name, values in texts.items() if (sample := present(values))}


def _is_time(name: str, value: str) -> bool:
    if looks_like_time(value) or streamlof.infer_role("", value) == "time":
        return True
    is_number = re.fullmatch(r"\d{1,19}([.,]\d*)?([eE]\+?\d\d?)?", value)
    return bool(is_number and (_TIME_NAME.fullmatch(name) or streamlof.infer_role(name, value) == "time"))
