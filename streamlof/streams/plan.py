"""A model's settings, as its stream needs them."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from streamlof.fields.keying import Keying
from streamlof.fields.settings import Fields

if TYPE_CHECKING:
    from streamlof.streams.stage import Stage


class Plan(NamedTuple):
    engine: dict[str, Any]  # the fields of the engine's `Settings`
    fields: Fields
    needs_time: bool
    resolution: dict[str, float]
    stages: tuple[Callable[[], "Stage"], ...] = ()  # those that follow scoring, in order
    keyings: tuple[Keying, ...] = ()  # each has a table of keys; a lone detector has none
    fallback: bool = False
    watched: bool = False  # by a monitor, whose detector shares its stream
    max_keys: int = 0
    max_idle: float = math.inf
