"""Reading one value: as a number, a category, a key or a time. A failure is a ValueError that says why."""

import functools
import hashlib
import math
import re
import reprlib
import unicodedata
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np

LARGEST = 1e150
LATEST = 1e11  # epoch seconds, in the year 5138; anything larger is in milliseconds or finer
LONGEST_KEY = 4096

# Fields that a reader may add to a row. Neither is ever a feature.
CARRIED = "streamlof_carried"  # a list of the fields whose values are carried forward, and are no new reading
UNREADABLE = "streamlof_unreadable"  # why the row could not be read, which makes it a bad row

_EPOCH_UNITS = (1.0, 1e3, 1e6, 1e9)  # to a second
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "-", "--", "?"})
_MISSING_NUMBER = frozenset({"none", "nil", "missing"})  # these can also be categories
_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64})
_NEVER_MISSING = frozenset({int, bool, datetime})
_TRUTH = {"true": 1.0, "false": 0.0}
_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")
_TIME_NAME = re.compile(r"(^|[_. -])(time|timestamp|datetime|date|ts|epoch|at)([_. -](m|u|n)?s)?$")
_OWN_ID_NAME = re.compile(r"_?(id|uuid|guid)")
_ID_NAME = re.compile(r"[_. -](id|uuid|guid)$")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|VALUE!|NUM!|REF!|NULL!|NAME\?)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")

may_spell_a_number = re.compile(r"(?i)\s*([-+.\d]|(true|false|inf|infinity|nan)\s*$)").match
shown = reprlib.repr  # a value in a message, cut short


class Verbatim(str):
    """A key that is taken as it is, like the bytes of a record's key."""


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in _MISSING
    if type(value) in _NEVER_MISSING:
        return False
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(value, Real | Decimal | np.datetime64 | np.timedelta64) and bool(value != value)


def is_duration(value: Any) -> bool:
    return isinstance(value, timedelta | np.timedelta64)


def _parse_number(text: str) -> float:
    if "_" in text:  # Python alone reads the code 2026_01 as a number
        raise ValueError
    return float(text)


def to_number(value: Any) -> float:
    """NaN for a missing value. A duration is in seconds."""
    try:
        if type(value) in _PLAIN_NUMBERS:
            number = float(value)
        elif isinstance(value, str):
            number = _parse_number(value)
        elif is_duration(value):
            number = float(np.timedelta64(value) / np.timedelta64(1, "s"))
        elif isinstance(value, Real | Decimal | np.bool_):
            number = float(value)
        else:
            raise ValueError
    except OverflowError:
        raise ValueError(f"it is larger than the limit of {LARGEST:g}") from None
    except (TypeError, ValueError):
        word = value.strip().lower() if isinstance(value, str) else None
        if word in _TRUTH:
            return _TRUTH[word]
        if word in _MISSING_NUMBER or is_missing(value):
            return math.nan
        raise ValueError(f"{shown(value)} is not a number") from None
    if abs(number) > LARGEST:
        problem = "infinite" if math.isinf(number) else f"larger than the limit of {LARGEST:g}"
        raise ValueError(f"{shown(value)} is {problem}")
    return number


def looks_numeric(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, Real | Decimal | np.bool_) or is_duration(value)
    if not may_spell_a_number(value):
        return False
    try:
        _parse_number(value)
    except ValueError:
        return value.strip().lower() in _TRUTH
    return True


def is_word(value: Any) -> bool:
    """Whether a value could be a category, and no number. A spreadsheet's error stands for a number."""
    if isinstance(value, str):
        return not (looks_numeric(value) or _SPREADSHEET_ERROR.fullmatch(value.strip()))
    return isinstance(value, Enum | UUID)


def to_text(value: Any) -> str:
    """One spelling for each category or key: 17, 17.0 and " 17" are the same, as are both forms of "é"."""
    if type(value) is int or (type(value) is str and value.isascii()):
        return str(value).strip()
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, str):
        whole = value.encode().decode()  # refuses half a surrogate pair, which could not be saved
        return whole if isinstance(value, Verbatim) else unicodedata.normalize("NFC", whole).strip()
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Integral) and not is_duration(value):
        return str(int(value))
    if looks_numeric(value):
        number = to_number(value)
        return (
            str(int(value if isinstance(value, Decimal) else number)) if number.is_integer() else repr(number)
        )
    if isinstance(value, np.datetime64):
        value = value.item() if value.dtype == "datetime64[D]" else value.astype("datetime64[us]").item()
    if isinstance(value, datetime):  # a data frame may hold the same moment in another zone
        return str(value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value)
    if isinstance(value, date | time | UUID):
        return str(value)
    raise ValueError(f"{shown(value)} is not a number or text")


def to_key(value: Any) -> str:
    if type(value) is str and value.isascii() and 0 < len(key := value.strip()) <= LONGEST_KEY:
        return key
    key = "" if not isinstance(value, str) and is_missing(value) else to_text(value)
    if not key:
        raise ValueError("the key is missing")
    if len(key) > LONGEST_KEY:
        raise ValueError(f"the key is longer than the limit of {LONGEST_KEY} characters")
    return key


def category_code(text: str) -> float:
    """A whole number for a category. It needs no table, so a field of unique ids takes no memory."""
    return float(int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest()))


def _parse_time(text: str) -> datetime | float:
    try:
        return datetime.fromisoformat(text.strip()) if _ISO_DATE.match(text) else _parse_number(text)
    except ValueError:
        raise ValueError(f"{shown(text)} is not an ISO 8601 time or an epoch time") from None


def epoch_seconds(numbers: np.ndarray) -> np.ndarray:
    """Seconds, milliseconds, microseconds and nanoseconds are told apart by size. Infinite if too large."""
    seconds = np.where(np.isnan(numbers), np.nan, np.inf)
    for unit in reversed(_EPOCH_UNITS):
        seconds = np.where(np.abs(numbers) <= LATEST * unit, numbers / unit, seconds)
    return seconds


def to_seconds(value: Any) -> float:
    """Epoch seconds, or NaN for a missing value. A time without a zone is UTC."""
    if type(value) is not float:
        if is_missing(value):
            return math.nan
        if isinstance(value, str):
            value = _parse_time(value)
        if isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime.combine(value, time())
            return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND / 1e6
        if isinstance(value, np.datetime64):
            return int(value.astype("datetime64[us]").astype(np.int64)) / 1e6
        if isinstance(value, bool) or not isinstance(value, Real | Decimal):
            raise ValueError(f"{shown(value)} is not a datetime or epoch seconds")
        value = to_number(value)
    if not abs(value) > LATEST:
        return value
    for unit in _EPOCH_UNITS:
        if abs(value) <= LATEST * unit:
            return value / unit
    raise ValueError(f"{value:.15g} is too large for an epoch time, even in nanoseconds")


def to_phase(value: Any) -> float:
    """A number, or the seconds of a time: what a cyclic field wraps round."""
    if looks_numeric(value):
        number = to_number(value)
        return to_seconds(number) if LATEST < number < LATEST * _EPOCH_UNITS[-1] else number
    if isinstance(value, str) and ":" in value and not _ISO_DATE.match(value):
        try:
            value = time.fromisoformat(re.sub(r"^(\d):", r"0\1:", value.strip()))
        except ValueError:
            raise ValueError(f"{shown(value)} is not a time of day") from None
    if isinstance(value, time):
        value = datetime.combine(_EPOCH.date(), value)
    is_moment = isinstance(value, date | np.datetime64) or (isinstance(value, str) and _ISO_DATE.match(value))
    return to_seconds(value) if is_moment else to_number(value)


@functools.lru_cache(4096)
def _words(name: str) -> str:
    return _CAMEL_HUMP.sub("_", name).strip().lower()


def names_an_id(name: str) -> bool:
    """Whether the name says that its numbers are labels, as in `user_id`."""
    return bool(_ID_NAME.search(_words(name)))


def names_a_time(name: str) -> bool:
    return bool(_TIME_NAME.search(_words(name)))


def _is_epoch_sized(value: Any) -> bool:
    try:
        return 5e8 < to_number(value) < 5e18
    except ValueError:  # infinite, which reading it as a number will report
        return False


def infer_role(name: str, value: Any, wanted: bool = False) -> str | None:
    """What one value and its name suggest: "number", "category", "id", "time", "list", or None if missing.

    A field that is `wanted` as a feature is judged by its value alone.
    """
    if is_missing(value) or (isinstance(value, str) and value == "None"):
        return None
    if isinstance(value, date | time | np.datetime64) or (isinstance(value, str) and _ISO_DATE.match(value)):
        return "time"
    if isinstance(value, list | tuple | set | frozenset | bytes | bytearray | np.ndarray):
        return "list"
    words = "" if wanted else _words(str(name))
    if _OWN_ID_NAME.fullmatch(words):
        return "id"
    if isinstance(value, str) and _SPREADSHEET_ERROR.fullmatch(value):
        return "number"  # so that the row is refused, as it would be later in the stream
    if _ID_NAME.search(words) or not looks_numeric(value):
        return "category"
    return "time" if _TIME_NAME.search(words) and _is_epoch_sized(value) else "number"
