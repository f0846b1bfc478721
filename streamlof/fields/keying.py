"""How a row's key is told: from one field, or from several together."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from streamlof.fields.values import to_key

Key = str | tuple[str, ...]


def key_number(text: str) -> int:
    """Stands for a key where its text need not, or must not, be kept."""
    return zlib.crc32(text.encode())


def value_of(x: Mapping[Any, Any], name: str) -> Any:
    return x[name] if name in x else x.get(int(name)) if name.isdecimal() else None


class Keying(NamedTuple):
    """Inside a stream a key is text. Users see a tuple if it has several fields, or is an entity."""

    fields: tuple[str, ...]
    entity: bool = False  # one of several kinds of key, and so named with its field
    optional: bool = False  # a row may lack it

    def join(self, parts: Sequence[str]) -> str:
        return parts[0] if len(parts) == 1 else msgspec.json.encode(parts).decode()

    def public(self, text: str) -> Key:
        if self.entity:
            return self.fields[0], text
        return text if len(self.fields) == 1 else msgspec.json.decode(text, type=tuple[str, ...])

    def as_fields(self, text: str) -> dict[str, str]:
        parts = [text] if len(self.fields) == 1 else self.public(text)
        return dict(zip(self.fields, parts, strict=True))

    def record_name(self, text: str) -> str:
        """Unique among all the keys of a stream."""
        return self.join((self.fields[0], text)) if self.entity else text

    def text_of(self, key: Any) -> str | None:
        """The reverse of `public`; None for an entity of another kind. Raises ValueError."""
        if len(self.fields) == 1 and not self.entity:
            return to_key(key)
        count = 2 if self.entity else len(self.fields)
        if not isinstance(key, tuple | list) or len(key) != count:
            form = "field, value" if self.entity else ", ".join(self.fields)
            raise ValueError(f"a key of this model is a tuple ({form}), not {key!r}")
        if self.entity:
            return to_key(key[1]) if str(key[0]) == self.fields[0] else None
        return self.join([to_key(part) for part in key])
