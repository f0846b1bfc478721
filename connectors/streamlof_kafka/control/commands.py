"""The commands, as the JSON that docs/kafka-control.md describes."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec

from streamlof.fields.values import to_seconds

Key = str | int | list[str | int]


class _Command(
    msgspec.Struct, tag_field="command", tag=str.lower, forbid_unknown_fields=True, omit_defaults=True
):
    pass


class Label(_Command):
    event: dict[str, Any]
    fraud: bool
    timestamp: int | None = None  # the event's record's, in milliseconds


class Feedback(_Command):
    id: str
    verdict: Literal["normal", "fault"]


class Mute(_Command):
    start: str | float
    end: str | float
    key: Key | None = None
    entity: str | None = None


class Tune(_Command):
    settings: dict[str, Any]


class Forget(_Command):
    key: Key
    entity: str | None = None


Command = Label | Feedback | Mute | Tune | Forget

encode_command = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Command).decode


def decode_command(value: bytes | None) -> Command:
    try:
        return _decode(value or b"")
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the value is not a command: {error}") from None


def labelled_events(values: Iterable[bytes | None]) -> Iterator[dict[str, Any]]:
    for value in values:
        with contextlib.suppress(ValueError):
            if isinstance(command := decode_command(value), Label):
                yield command.event


def seconds(moment: str | float) -> float:
    """Epoch seconds, from what a time field may hold."""
    if math.isnan(found := to_seconds(moment)):
        raise ValueError(f"{moment!r} is not a time")
    return found
