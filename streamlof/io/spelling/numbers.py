"""Decimal commas, grouped thousands, accountants' negatives and units."""

import re
from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

import streamlof
from streamlof.io.errors import InputError, Message, Option
from streamlof.io.spelling.units import is_unit, scale_of, split_units


def _pattern(mark: str, group: str) -> str:
    whole = rf"([1-9]\d{{0,2}}([{group}]\d{{2}})*([{group}]\d{{3}})+|[1-9]\d{{0,2}}([{_SPACES}]\d{{3}})+|\d+)"
    return rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"


_SPACES = " '\u2019\xa0\u202f"
_WITH_MARK = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_IP_ADDRESS = r"^\d{1,3}(\.\d{1,3}){3}$"

Settle = Callable[["NumberColumn", int, str], str]
Refuse = Callable[[list[int], str], None]


def spells_numbers(sample: pa.Array) -> bool:
    """Whether at least half of these values are numbers, rather than words, addresses or seats."""
    bare, units = _bare(sample)
    numbers = pc.and_not(pc.or_(*_readings(bare)), pc.match_substring_regex(sample, _IP_ADDRESS))
    kinds = {scale_of(unit)[0] for unit in units.drop_null().unique().to_pylist()} - {""}
    if len(kinds) > 1:  # quantities in different units, which is an error; or `12 Elm` and `14B`
        is_set_off = pc.match_substring_regex(sample, r"\d\s|[.,%°$€£¥]|\pL\pL").true_count
        if not (is_set_off and 2 * sum(map(is_unit, kinds)) >= len(kinds)):
            return False
    return 2 * numbers.true_count >= len(sample)


class NumberColumn:
    """Reads one column of text. It keeps to the first decimal mark that shows, and to one unit."""

    def __init__(self, name: str, mark: str | None, unit: str | None) -> None:
        self.name, self.mark, self.unit = name, mark, unit
        self.converted: str | None = None  # a unit other than its own that values have come in

    def learn_mark(self, text: pa.Array) -> str | None:
        if self.mark is None and _has_marks(text):
            point, comma = _readings(_bare(text)[0])
            first = pc.index(pc.xor(point, comma), True).as_py()
            if first >= 0:
                self.mark = "." if point[first].as_py() else ","
        return self.mark

    def read(self, text: pa.Array, stated: str, settle: Settle, refuse: Refuse) -> pa.Array:
        """Floats; or text, if some value is no number, for the library to refuse that row.

        `stated` is the unit that the header gives, if any. `settle` gives the mark when only values such as
        1,234 have been seen. `refuse` is told of the rows whose unit does not fit.
        """
        if self.learn_mark(text) is None and _has_marks(text):
            bare = _bare(text)[0]
            unsure = pc.and_(pc.and_(*_readings(bare)), pc.match_substring_regex(bare, "[.,]"))
            if (first := pc.index(unsure, True).as_py()) >= 0:
                self.mark = settle(self, first, bare[first].as_py())
        needs_no_unit = stated == (self.unit or stated) if stated else not self.converted
        if needs_no_unit and (floats := self._read_plain(text)) is not None:
            self.unit = self.unit or stated or None
            return floats
        mark, (bare, units) = self.mark or ".", _bare(text)
        plain = pc.replace_substring_regex(bare, f"[{_SPACES}{',' if mark == '.' else '.'}]", "")
        plain = pc.if_else(pc.match_substring_regex(bare, _WITH_MARK[mark]), plain, None)
        plain = self._in_own_unit(pc.replace_substring(plain, ",", "."), units, stated, refuse)
        text = pc.coalesce(plain, text)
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

    def _in_own_unit(self, plain: pa.Array, units: pa.Array, stated: str, refuse: Refuse) -> pa.Array:
        """Null where a word follows the number that is no unit."""
        units = pc.if_else(pc.is_valid(plain), pc.fill_null(units, ""), None)
        units = pc.if_else(pc.equal(units, ""), stated, units)
        counts = {entry["values"]: entry["counts"] for entry in units.drop_null().value_counts().to_pylist()}
        written = [unit for unit in counts if unit]
        self.unit = self.unit or _finest(written, counts, pc.count(plain).as_py())
        base, power = scale_of(self.unit or "")
        for unit in (unit for unit in written if unit != self.unit):
            here = pc.equal(units, unit).fill_null(False)
            if scale_of(unit)[0] == base:
                self.converted = unit
                plain = pc.if_else(here, _times_ten(plain, scale_of(unit)[1] - power), plain)
            elif self.unit and is_unit(unit):
                refuse(pc.indices_nonzero(here).to_pylist(), f"is in both {self.unit} and {unit}")
            else:
                plain = pc.if_else(here, None, plain)
        if self.converted and "" in counts:
            unsure = pc.and_(pc.equal(units, ""), pc.match_substring_regex(plain, "^[^eE]*[1-9]"))
            if unsure.true_count:
                problem = f"has a number with no unit, among others in {self.unit} and {self.converted}"
                refuse(pc.indices_nonzero(unsure).to_pylist(), problem)
        return plain


def _finest(written: list[str], counts: dict[str, int], numbers: int) -> str | None:
    """The smallest multiple of the first unit. An unknown word must follow most numbers to be one."""
    units = [unit for unit in written if is_unit(unit) or 2 * counts[unit] > numbers]
    multiples = [unit for unit in units if scale_of(unit)[0] == scale_of(units[0])[0]]
    return min(multiples, key=scale_of, default=None)


def _times_ten(plain: pa.Array, power: int) -> pa.Array:
    """Moves the exponent, since 1.01 * 1000 is not 1010 in floating point."""
    digits, exponent = pc.extract_regex(plain, r"^(?P<a>[^eE]*)(?:[eE]\+?(?P<b>-?\d{1,4}))?$").flatten()
    exponent = pc.if_else(pc.equal(exponent, ""), "0", exponent).cast(pa.int32())
    return pc.binary_join_element_wise(digits, pc.add(exponent, power).cast(pa.string()), "e")


def _bare(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The values with a plain sign and no unit, and their units."""
    units = pa.nulls(len(text), pa.string())
    if not pc.match_substring_regex(text, r"[^-+\d.,eE]|-$").true_count:
        return text, units
    text = pc.replace_substring_regex(pc.utf8_trim_whitespace(text), r"^([-+]) +(\d)", r"\1\2")
    if (full_width := pc.match_substring_regex(text, r"^[\x{ff0b}-\x{ff19}]+$")).true_count:
        text = pc.if_else(full_width, pc.utf8_normalize(text, "NFKC"), text)
    if pc.match_substring_regex(text, r"[$€£¥]|\d.*[^-+\d.,)eE]").true_count:
        text, units = split_units(text)
    if pc.match_substring_regex(text, r"^[−(]|\d-$").true_count:
        text = pc.replace_substring_regex(text, r"^(?:−(.*)|\((.*)\)|(.*\d)-)$", r"-\1\2\3")
    return text, units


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
    if "." in value and not delimiter:  # a number that a workbook or JSON held as one
        return "."
    marks = {other.mark for other in others if other.mark}
    if len(marks) == 1:
        return marks.pop()
    if "." in value and delimiter != ";" and not marks:
        return "."
    for text in rest:
        if mark := column.learn_mark(text):
            return mark
    readings = f"{value.replace(',', '.')} or {re.sub('[.,]', '', value)}"
    raise InputError(
        f"{value!r} in {column.name!r} ({where}) may be {readings}; no other value shows which. ",
        Message(
            "Name the decimal mark: ", Option("decimal", "point"), " or ", Option("decimal", "comma"), "."
        ),
    )
