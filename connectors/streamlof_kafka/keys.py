"""A model's keys, as records, commands and notices spell them."""

import base64
import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kafka.consumer.fetcher import ConsumerRecord

import streamlof
from streamlof.fields.keying import Keying
from streamlof.fields.values import Verbatim, to_key

from .settings import RECORD_KEY
from .templates import unwatched

# The prefix keeps a key like "NA" from reading as missing.
_PREFIX, _NO_KEY, _BINARY = "key:", "none", "base64:"


def _of_record(key: bytes | None) -> str:
    """Latin-1 keeps all byte strings apart."""
    text = _NO_KEY if key is None else _PREFIX + key.decode("latin-1")
    return Verbatim(text) if text[-1].isspace() else text


class Keys:
    def __init__(self, model: Any) -> None:
        settings = unwatched(model).settings()
        if isinstance(unwatched(model), streamlof.Entities):
            self._keyings = [Keying((name,), entity=True) for name in settings["keys"]]
        else:
            names = settings["key"]
            self._keyings = [Keying((names,) if isinstance(names, str) else tuple(names))]
        self._of_records = any(RECORD_KEY in keying.fields for keying in self._keyings)

    def add_to(self, rows: Sequence[dict[str, Any]], records: Sequence[ConsumerRecord]) -> None:
        if self._of_records:  # otherwise it would become a feature
            for row, record in zip(rows, records, strict=True):
                row[RECORD_KEY] = _of_record(record.key)

    def records_for(self, rows: Iterable[Mapping[str, Any]]) -> dict[str, bool]:
        """The checkpoint's names for these rows' keys, and whether each should keep to one partition."""
        names = {}
        for row in rows:
            for keying in self._keyings:
                with contextlib.suppress(ValueError):  # the model will refuse the row, or do without the key
                    text = keying.join([to_key(_field(row, name)) for name in keying.fields])
                    names[keying.record_name(text)] = keying is self._keyings[0] and text != _NO_KEY
        return names

    def held_by(self, model: Any) -> set[str]:
        """The checkpoint's names for the keys that a model has."""
        first = self._keyings[0]
        return {key if isinstance(key, str) else first.join(key) for key in model.keys}

    def read(self, key: Any, entity: str | None) -> tuple[Any, str]:
        """A command's key as the model takes it, and as a checkpoint names it. Raises ValueError."""
        keyings = [k for k in self._keyings if entity is None or k.fields == (entity,)]
        if not keyings:
            raise ValueError(f"{entity!r} is not one of the model's key fields")
        keying, parts = keyings[0], key if isinstance(key, list) else [key]
        if keying.entity and len(parts) == 2 and entity is None:
            return self.read(parts[1], str(parts[0]))  # as a notice has it
        if len(parts) != len(keying.fields):
            raise ValueError(f"a key of this model has one value for each of {', '.join(keying.fields)}")
        pairs = zip(keying.fields, parts, strict=True)
        texts = [
            _of_record(_bytes(str(part))) if name == RECORD_KEY else to_key(part) for name, part in pairs
        ]
        own = (keying.fields[0], texts[0]) if keying.entity else texts[0] if len(texts) == 1 else tuple(texts)
        return own, keying.record_name(keying.join(texts))

    def show(self, key: Any) -> Any:
        """A model's key as `read` takes it."""
        if key is None or not self._of_records:
            return key
        if isinstance(key, str):
            return _shown(key)
        names = ("", key[0]) if self._keyings[0].entity else self._keyings[0].fields
        return [_shown(part) if name == RECORD_KEY else part for name, part in zip(names, key, strict=True)]


def _field(row: Any, name: str) -> Any:
    if name in row:
        return row[name]
    inside = ((row[outer], name[len(outer) + 1 :]) for outer in row if name.startswith(f"{outer}."))
    return next((_field(inner, rest) for inner, rest in inside if isinstance(inner, dict)), None)


def _bytes(text: str) -> bytes | None:
    if text == "(no key)":
        return None
    return (
        base64.b64decode(text.removeprefix(_BINARY), validate=True)
        if text.startswith(_BINARY)
        else text.encode()
    )


def _shown(text: str) -> str:
    if text == _NO_KEY:
        return "(no key)"
    key = text.removeprefix(_PREFIX).encode("latin-1")
    with contextlib.suppress(ValueError):
        if (plain := key.decode()).isprintable() and _bytes(plain) == key:
            return plain
    return _BINARY + base64.b64encode(key).decode()
