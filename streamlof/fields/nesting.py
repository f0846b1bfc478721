"""A row as one flat mapping from text names to values."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from streamlof.errors import BadRow
from streamlof.fields.values import shown

DEEPEST = 16

_PLAIN_TYPES = frozenset({float, int, str, bool, type(None), datetime})


class Numbered(str):
    """The name of a field that the user gave as an integer."""


def flatten(x: Any, opens: Callable[[str], bool | None]) -> Mapping[str, Any]:
    """`opens` says of an object's name whether to go into it, to pass over it, or (None) to keep it whole."""
    if not isinstance(x, dict | Mapping):
        raise BadRow(f"a row must be a mapping of field names to values, not {type(x).__name__}")
    if _PLAIN_TYPES.issuperset(map(type, x.values())) and {str}.issuperset(map(type, x)):
        return x
    flat: dict[str, Any] = {}
    _flatten_into(flat, x, "", 1, opens)
    return flat


def _flatten_into(
    flat: dict[str, Any], x: Mapping[Any, Any], prefix: str, depth: int, opens: Callable[[str], bool | None]
) -> None:
    for label, value in x.items():
        name = f"{prefix}{label}"
        inside = opens(name) if isinstance(value, Mapping) else None
        if inside:
            if depth == DEEPEST:
                raise BadRow(f"field {shown(name)} is nested deeper than the limit of {DEEPEST} levels", name)
            _flatten_into(flat, value, f"{name}.", depth + 1, opens)
        elif inside is None:
            if name in flat:
                raise BadRow(f"field {shown(name)} is given twice", name)
            numbered = not prefix and hasattr(label, "__index__") and not isinstance(label, bool)
            flat[Numbered(name) if numbered else name] = value
