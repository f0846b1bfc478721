"""Decimal commas, grouped thousands, accountants' negatives and units."""

import re
from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

import streamlof
from streamlof.io.errors import UserError


def _pattern(mark: str, group: str) -> str:
    whole = rf"([1-9]\d{{0,2}}([{group}]\d{{2}})*([{group}]\d{{3}})+|[1-9]\d{{0,2}}([{_SPACES}]\d{{3}})+|\d+)"
    return rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"


_SPACES = " '\u2019\xa0\u202f"
_WITH_MARK = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_IP_ADDRESS = r"^\d{1,3}(\.\d{1,3}){3}$"
_AFFIX = re.compile(
    r"[-+−(]?(?P<before>[$€£¥] ?)?-?\d[\d.,]*(?P<after>\s?[%€£$]|\s?°\w?|\s[^\W\d]\S{0,5})?\)?"
)


class NumberColumn:
    """Reads one column of text. It keeps to the decimal mark of its first value that shows one."""

    def __init__(self, name: str, sample: list[str], mark: str | None) -> None:
        self.name, self.mark = name, mark
        matches = filter(None, map(_AFFIX.fullmatch, sample))
        units = {(match["before"] or match["after"] or "").strip() for match in matches} - {""}
        self._unit = units.pop() if len(units) == 1 else None

    def share_of_numbers(self, text: pa.Array) -> float:
        point, comma = self._readings(self._bare(text))
        numbers = pc.and_not(pc.or_(point, comma), pc.match_substring_regex(text, _IP_ADDRESS))
        return numbers.true_count / len(text)

    def learn_mark(self, text: pa.Array) -> str | None:
        if self.mark is None and _has_marks(text):
            point, comma = self._readings(self._bare(text))
            first = pc.index(pc.xor(point, comma), True).as_py()
            if first >= 0:
                self.mark = "." if point[first].as_py() else ","
        return self.mark

    def read(self, text: pa.Array, settle: "Callable[[NumberColumn, int, str], str]") -> pa.Array:
        """Floats; or text, if some value is no number, for the library to refuse that row.

        `settle` gives the mark when only values such as 1,234 have been seen.
        """
        if self.learn_mark(text) is None and _has_marks(text):
            bare = self._bare(text)
            unsure = pc.and_(pc.and_(*self._readings(bare)), pc.match_substring_regex(bare, "[.,]"))
            if (first := pc.index(unsure, True).as_py()) >= 0:
                self.mark = settle(self, first, bare[first].as_py())
        if (floats := self._read_plain(text)) is not None:
            return floats
        mark, bare = self.mark or ".", self._bare(text)
        plain = pc.replace_substring_regex(bare, f"[{_SPACES}{',' if mark == '.' else '.'}]", "")
        fits = pc.match_substring_regex(bare, _WITH_MARK[mark])
        text = pc.if_else(fits, pc.replace_substring(plain, ",", "."), text)
        others = pc.invert(pc.match_substring_regex(text, _PLAIN))
        if any(streamlof.infer_role("", value) for value in text.filter(others).unique().to_pylist()):
            return text
        return pc.if_else(others, None, text).cast(pa.float64())

    def _read_plain(self, text: pa.Array) -> pa.Array | None:
        """The quick way, for a column of blanks and ungrouped numbers."""
        if self.mark == ",":
            if pc.match_substring(text, ".").true_count:
                return None
            text = pc.replace_substring(text, ",", ".")
        if (blank := pc.equal(text, "")).true_count:
            text = pc.if_else(blank, None, text)
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            return None

    def _bare(self, text: pa.Array) -> pa.Array:
        if self._unit:
            text = pc.replace_substring(text, self._unit, "", max_replacements=1)
        text = pc.utf8_trim_whitespace(text)
        if (full_width := pc.match_substring_regex(text, r"^[\x{ff0b}-\x{ff19}]+$")).true_count:
            text = pc.if_else(full_width, pc.utf8_normalize(text, "NFKC"), text)
        if pc.match_substring_regex(text, r"^[−(]|\d-$").true_count:
            text = pc.replace_substring_regex(text, r"^(?:−(.*)|\((.*)\)|(.*\d)-)$", r"-\1\2\3")
        return text

    @staticmethod
    def _readings(bare: pa.Array) -> list[pa.Array]:
        return [pc.match_substring_regex(bare, _WITH_MARK[mark]).fill_null(False) for mark in ".,"]


def _has_marks(text: pa.Array) -> bool:
    return bool(pc.match_substring_regex(text, "[.,]").true_count)


def settle_mark(
    column: NumberColumn,
    value: str,
    where: str,
    others: Iterable[NumberColumn],
    delimiter: str,
    rest: Iterable[pa.Array],
) -> str:
    """The decimal mark of a column whose values so far, like `value`, read either way."""
    marks = {other.mark for other in others if other.mark}
    if len(marks) == 1:
        return marks.pop()
    if "." in value and delimiter != ";" and not marks:
        return "."
    for text in rest:
        if mark := column.learn_mark(text):
            return mark
    readings = f"{value.replace(',', '.')} or {re.sub('[.,]', '', value)}"
    raise UserError(
        f"{value!r} in {column.name!r} ({where}) may be {readings}; no other value shows which. "
        "Name the decimal mark: --decimal point or --decimal comma."
    )
