"""A stream's columns at one moment: what the engine is offered, and how to read its findings back."""

import functools
import itertools
import re
from collections.abc import Iterable
from typing import Any

from streamlof.fields.field import Field

_numbers = itertools.count(1)


@functools.lru_cache(4096)
def name_order(name: str) -> tuple[list[Any], str]:
    """Sorts x2 before x10, so that numbered names keep the order of an array's columns."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


class Layout:
    """It never changes, so a result can be explained after the stream's columns have."""

    def __init__(self, features: Iterable[Field]) -> None:
        in_order = sorted(features, key=lambda field: (name_order(field.name), field.id))
        self.features = [(field, slice(field.column, field.column + field.width)) for field in in_order]
        self.width = sum(field.width for field in in_order)
        self.number = next(_numbers)

    @functools.cached_property
    def by_id(self) -> dict[int, Field]:
        """The field of each column."""
        return {field.id + i: field for field, _ in self.features for i in range(field.width)}
