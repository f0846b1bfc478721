"""The quick way to read most rows: a dict of just the known fields, with numbers and known words in them."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from streamlof.fields.field import Field
from streamlof.fields.schema import Schema
from streamlof.fields.values import LARGEST, may_spell_a_number

PlainReader = Callable[[Any], Sequence[float] | None]


def _is_plain(field: Field) -> bool:
    if field.trial is not None or field.twin or field.durations or field.all_different:
        return False
    return field.role in ("number", "total", "category", "gap") or not (
        field.width or field.role == "counter"
    )


def plain_reader(schema: Schema) -> tuple[list[Field], PlainReader | None]:
    """The features, and a function that gives a row's values, or None if the row must be read the long way.

    A row that it reads teaches the schema nothing but its count. It is good until the schema is revised.
    """
    fields = schema.fields.values()
    features = sorted((f for f in fields if f.width and f.role != "gap"), key=lambda field: field.column)
    gap = [math.nan] * schema.settings.gap  # the first column
    if not features or len(gap) + len(features) != schema.width or not all(map(_is_plain, fields)):
        return [], None
    labels, others = [f.label for f in features], frozenset(f.label for f in fields if not f.width)
    get = operator.itemgetter(*labels) if len(labels) > 1 else lambda x: (x[labels[0]],)
    words = [(at, field.codes) for at, field in enumerate(features) if field.role == "category"]
    size, hypot = len(labels) + len(others), math.hypot

    def read(x: Any) -> Sequence[float] | None:
        if type(x) is not dict or len(x) != size:
            return None
        try:
            values = get(x)
            if words:
                values = list(values)
                for at, codes in words:
                    if may_spell_a_number(values[at]):
                        return None
                    values[at] = codes[values[at]]
            if hypot(*values) <= LARGEST and (not others or x.keys() >= others):
                return [*gap, *values] if gap else values
        except (KeyError, TypeError, ValueError, OverflowError):
            pass  # the long way says what is wrong, if anything is
        return None

    return features, read
