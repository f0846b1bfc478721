"""JSON values, and the limits on every record."""

from typing import Any

import msgspec

# Fixed, not read from the broker: a replay must refuse exactly the records that the first pass refused.
MAX_VALUE_BYTES = 1 << 20
MAX_KEY_BYTES = 4 << 10
MAX_DEPTH = 100
TOO_DEEP = f"the value is nested more than {MAX_DEPTH} deep"

_decode = msgspec.json.Decoder(dict).decode


def check_sizes(key: bytes | None, value: bytes | None) -> None:
    if not value:
        raise ValueError("the record is a tombstone" if value is None else "the value is empty")
    if len(value) > MAX_VALUE_BYTES:
        raise ValueError(f"the value is larger than {MAX_VALUE_BYTES} bytes")
    if key and len(key) > MAX_KEY_BYTES:
        raise ValueError(f"the key is larger than {MAX_KEY_BYTES} bytes")


def read_json(value: bytes) -> dict[str, Any]:
    try:
        row = _decode(value)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except ValueError as error:
        raise ValueError(f"the value is not a JSON object: {error}") from None
    if not row:
        raise ValueError("the value is an empty object")
    if len(value) > 2 * MAX_DEPTH and value.count(b"{") + value.count(b"[") > MAX_DEPTH and _too_deep(row):
        raise ValueError(TOO_DEEP)
    return row


def _too_deep(row: dict[str, Any]) -> bool:
    level: list[Any] = [row]
    for _ in range(MAX_DEPTH):
        children = (child for item in level for child in (item.values() if type(item) is dict else item))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
