"""Units after numbers: which there are, and how two of them relate."""

import functools
import re

import pyarrow as pa
import pyarrow.compute as pc

_POWERS = {"p": -12, "n": -9, "µ": -6, "μ": -6, "u": -6, "m": -3, "c": -2, "d": -1, "": 0}
_POWERS |= {"h": 2, "k": 3, "K": 3, "M": 6, "G": 9, "T": 12}
_SCALABLE = re.compile(
    rf"(?!dB$)(?P<prefix>[{''.join(_POWERS)}]??)(?P<base>(?:W[hp]?|VA[hrR]?|VArh|varh?|V|Ah?|Ω|[oO]hm|Hz|Pa|bar"
    r"|g|t|m|s|[lL]|J|Nm?|B|b|bit|[bB]ps|S|F|H|T|Sv|Gy|mol|lx|lm|cal|eV)(?:/.+)?)"
)
_FIXED = re.compile(
    r"[%‰$€£¥]|°.?|(?:[dD]eg ?)?[CFK]|deg|rpm|pp[mb]|psi[ag]?|atm|mmHg|inHg|lux|dB[mA]?|EUR|USD|GBP|CHF|sec"
    r"|min|hr?|d|days?|mph|kn|lbs?|oz|ft|in|mi|gal|gpm|hp|BTU|[KMGT]iB|[kcm]?m[23²³](?:/.+)?"
)
_QUANTITY = (
    r"^(?P<sign>[-+−(]?)(?P<before>[$€£¥]?) ?"
    r"(?P<number>-?[.,]?\d(?:[\d.,' \xa0\x{2019}\x{202f}]*[\d.,])?(?:[eE][-+]?\d+)?-?)"
    r"(?P<space>[\s\xa0\x{202f}]?)(?P<after>(?:[%‰$€£¥°\pL][^\s)]{0,7})?)(?P<close>\)?)$"
)


@functools.lru_cache(1024)
def is_unit(text: str) -> bool:
    return bool(_SCALABLE.fullmatch(text) or _FIXED.fullmatch(text))


def scale_of(unit: str) -> tuple[str, int]:
    """The unit without its SI prefix, and the prefix's power of ten."""
    match = _SCALABLE.fullmatch(unit)
    return (re.sub("^L", "l", match["base"]), _POWERS[match["prefix"]]) if match else (unit, 0)


def split_units(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each value without its unit, and the unit: empty if it has none, null if the value is no quantity.

    A word that touches the number must be a known unit, or `12th` would be 12.
    """
    sign, before, number, space, after, close = pc.extract_regex(text, _QUANTITY).flatten()
    known = pa.array(["", *filter(is_unit, after.drop_null().unique().to_pylist())])
    fits = pc.or_(pc.is_in(after, known), pc.not_equal(space, ""))
    bare = pc.if_else(fits, pc.binary_join_element_wise(sign, number, close, ""), None)
    units = pc.if_else(fits, pc.binary_join_element_wise(before, after, ""), None)
    return pc.coalesce(bare, text), units
