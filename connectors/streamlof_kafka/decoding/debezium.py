"""The row inside one of Debezium's change events."""

import functools
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec

from ..errors import ServiceError
from .connect import Conversions, conversions_in, convert, variable_decimal

_NO_ROW = {"d": "a deletion", "t": "a truncation", "m": "a message"}
# Of up to 8 bytes. Without padding, base64 cannot be told from a word such as "fuel".
_SHORT_BASE64 = re.compile(r"([A-Za-z0-9+/]{4}){0,2}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_PADDED_VALUES_TO_STOP = 3


def unwrap_schema(value: dict[str, Any]) -> tuple[Any, bool]:
    """The payload of JSON that carries its schema, with its decimals decoded, and whether it carried one."""
    if value.keys() != {"schema", "payload"}:
        return value, False
    convert(value["payload"], _conversions(msgspec.json.encode(value["schema"])))
    return value["payload"], value["schema"] is not None


@functools.lru_cache(maxsize=64)
def _conversions(schema: bytes) -> Conversions:
    try:
        return conversions_in(msgspec.json.decode(schema))
    except (LookupError, TypeError, AttributeError, ValueError):
        raise ValueError("the value's schema is not one of Kafka Connect's") from None


def changed_row(event: Any) -> dict[str, Any]:
    """The row as it is after the change. An event that a connector has already flattened is its own row."""
    if not isinstance(event, dict):
        raise ValueError("the record is a tombstone")
    if "op" in event and "source" in event:
        if what := _NO_ROW.get(str(event["op"])):
            raise ValueError(f"the event is {what}")
        event = event.get("after")
        if isinstance(event, str):  # MongoDB's documents
            event = msgspec.json.decode(event)
        if not isinstance(event, dict):
            raise ValueError("the event has no row after the change")
    elif event.pop("__deleted", None) in ("true", True):
        raise ValueError("the event is a deletion")
    convert(event, [((name,), variable_decimal) for name, value in event.items() if type(value) is dict])
    return event


class DecimalCheck:
    """Without a schema a decimal is just text. This stops the service before it takes one for a category."""

    def __init__(self, is_settled: Callable[[str], bool]) -> None:
        self._is_settled = is_settled
        self._padded: Counter[str] = Counter()
        self._texts: set[str] = set()

    def see(self, row: dict[str, Any]) -> None:
        for name, value in row.items():
            if type(value) is not str or name in self._texts:
                continue
            if not _SHORT_BASE64.fullmatch(value) or self._is_settled(name):
                if len(self._texts) < 10_000:
                    self._texts.add(name)
            elif value.endswith("="):
                self._padded[name] += 1
                if self._padded[name] >= _PADDED_VALUES_TO_STOP:
                    raise ServiceError(
                        f"the field {name!r} looks like decimals in base64, and the events have no schema to "
                        f"give their scale. Give it with --decimal {name}=2, or name the field in --ignore "
                        "or --categorical"
                    )
