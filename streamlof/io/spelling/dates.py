"""The usual spellings of dates and times, rewritten as ISO 8601."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterable
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from streamlof.io.errors import InputError, Message, Option

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?/\d\d?/(?:\d{4}|\d\d)|\d\d?-\d\d?-(?:\d{4}|\d\d)"
    rf"|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ](?:\d{{4}}|\d\d)|{_MONTH} \d\d?,? \d{{4}}"
)
_CLOCK = r"(?P<hour>\d\d?)(?P<minutes>:\d\d(?::\d\d(?:[.,]\d+)?)?)[ \x{202f}]?(?P<half>[ap]m)?"
_ZONE = r" ?(?:z|utc|gmt)?(?P<offset>[-+]\d\d(?::?\d\d)?)?"
_STAMP = rf"(?i)^(?:[a-z]{{3}},? )??(?P<day>{_DAY})(?:(?:t|:|,? +){_CLOCK}{_ZONE})?$"
_IS_STAMP = re.compile(_STAMP.replace(r"\x{202f}", "\u202f"))
_IS_CLOCK = re.compile(r"(?i)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?")

_EPOCH_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SERIAL_OF_1970 = 25569  # spreadsheets count days from 1899-12-30


def looks_like_time(text: str) -> bool:
    return bool(_IS_STAMP.match(text)) or is_clock(text)


def is_clock(text: str) -> bool:
    """A time of day with no date."""
    return bool(_IS_CLOCK.fullmatch(text))


def order_stated(text: str) -> str | None:
    """The order of day and month, if `text` holds a pattern such as dd.MM.yyyy."""
    match = re.search(r"(?i)\b(?:(dd?\Wmm?|tt\Wmm)|mm?\Wdd?)\W[yj]{2}", text)
    return match and ("dmy" if match[1] else "mdy")


class TimeColumn:
    """Reads the column of event time. It gives timestamps, numbers, or text for the library to read."""

    def __init__(self, name: str, time_format: str | None) -> None:
        self.name, self._format = name, time_format
        self._has_numbers = False

    def read(self, text: pa.Array, rest: Iterable[pa.Array]) -> pa.Array:
        """`rest` is the whole column, read only if it must show whether days or months come first."""
        text = pc.utf8_trim_whitespace(text)
        if self._format and "%" in self._format:
            return pa.array([_strptime(value, self._format) for value in text.to_pylist()], pa.string())
        if (stamps := _timestamps(text)) is not None:
            return stamps
        text = self._from_numbers(self._from_dates(text, rest))
        stamps = _timestamps(text) if pa.types.is_string(text.type) else None
        return text if stamps is None else stamps

    def _from_dates(self, text: pa.Array, rest: Iterable[pa.Array]) -> pa.Array:
        day, hour, minutes, half, offset = pc.extract_regex(text, _STAMP).flatten()
        days = day.dictionary_encode()
        spelled = days.dictionary.to_pylist()
        if self._format is None and (unsure := next(filter(_is_unsure, spelled), None)):
            self._format = self._find_order(unsure, itertools.chain([text], rest))
        day = pa.array([_iso_day(value, self._format) for value in spelled], pa.string()).take(days.indices)
        hours = pc.binary_join_element_wise(hour, pc.ascii_lower(half), " ").dictionary_encode()
        hour = pa.array(map(_iso_hour, hours.dictionary.to_pylist()), pa.string()).take(hours.indices)
        minutes = pc.replace_substring(minutes, ",", ".")
        return pc.coalesce(pc.binary_join_element_wise(day, hour, minutes, offset, ""), text)

    def _find_order(self, example: str, texts: Iterable[pa.Array]) -> str:
        for text in texts:
            days = pc.extract_regex(pc.utf8_trim_whitespace(text), _STAMP).flatten()[0]
            for day in filter(_is_unsure, days.drop_null().unique().to_pylist()):
                orders = [order for order in ("dmy", "mdy") if _iso_day(day, order)]
                if len(orders) == 1:
                    return orders[0]
        raise InputError(
            f"{example!r} in {self.name!r} may have the day or the month first; no other date shows which. ",
            _either("dmy", "mdy"),
        )

    def _from_numbers(self, text: pa.Array) -> pa.Array:
        is_number = pc.match_substring_regex(text, r"^-?\d+([.,]\d*)?([eE][-+]?\d+)?$")
        if not is_number.true_count:
            return text
        numbers = pc.replace_substring(pc.if_else(is_number, text, None), ",", ".").cast(pa.float64())
        if self._format is None and not self._has_numbers:
            self._refuse_if_unsure(numbers.drop_null()[0].as_py())
        self._has_numbers = True
        if self._format == "serial":
            numbers = pc.round(pc.multiply(pc.subtract(numbers, _SERIAL_OF_1970), 86400), 3)
        elif self._format in _EPOCH_UNITS:
            numbers = pc.divide(numbers, _EPOCH_UNITS[self._format])
        return (
            numbers if numbers.null_count == text.null_count else pc.coalesce(numbers.cast(pa.string()), text)
        )

    def _refuse_if_unsure(self, first: float) -> None:
        if 30_000 < first < 60_000:
            raise InputError(
                f"{first:g} in {self.name!r} may be a spreadsheet's day number or seconds. ",
                _either("serial", "s"),
            )
        digits = f"{first:.0f}"
        for pattern in ("%Y%m%d", "%Y%m%d%H%M%S"):
            fits = len(digits) == len(pattern) + 2 and digits[:2] in ("19", "20")
            if fits and _strptime(digits, pattern) != digits:
                raise InputError(
                    f"{digits} in {self.name!r} may be a date or a count. ", _either(pattern, "s")
                )


def _either(one: str, other: str) -> Message:
    return Message("Add ", Option("time_format", one), " or ", Option("time_format", other), ".")


def _timestamps(text: pa.Array) -> pa.Array | None:
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            return text.cast(pa.timestamp("us", zone))
    return None


def _strptime(text: str | None, pattern: str) -> str | None:
    try:
        return datetime.strptime(text or "", pattern).isoformat()
    except (ValueError, re.error):
        return text


def _is_unsure(day: str) -> bool:
    """Dates with dots always have the day first."""
    return bool(re.match(r"\d\d?[-/]\d", day))


@functools.lru_cache(4096)
def _iso_day(day: str, order: str | None) -> str | None:
    words = re.split(r"[-/., ]+", day)
    if len(words[0]) == 4 and words[0].isdigit():
        pattern = "%Y %m %d"
    else:
        month_first = words[0].isalpha() or (order == "mdy" and words[1].isdigit())
        month = "%m" if (words[0] + words[1]).isdigit() else "%b"
        pattern = (f"{month} %d" if month_first else f"%d {month}") + (" %Y" if len(words[2]) == 4 else " %y")
    try:
        short = " ".join(word[:3] if word.isalpha() else word for word in words)
        return datetime.strptime(short, pattern).date().isoformat()
    except ValueError:
        return None


def _iso_hour(spelled: str) -> str:
    hour, half = spelled.split(" ")
    if not hour:
        return ""
    return f"T{int(hour) % 12 + 12 * (half == 'pm') if half else int(hour):02}"
