"""Messages that name options without knowing how they are typed, and the ways that reading ends early."""

from collections.abc import Callable
from typing import NamedTuple, Self


class Option(NamedTuple):
    """An option of `streamlof.read`, and perhaps a value to give it."""

    name: str
    value: str | int | None = None

    def __str__(self) -> str:
        return f"{self.name}={'...' if self.value is None else repr(self.value)}"


class Message(str):
    """Text that spells its options as keyword arguments, and can spell them another way."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message


def spelt(message: str, spell: Callable[[Option], str]) -> str:
    if not isinstance(message, Message):
        return message
    return "".join(spell(part) if isinstance(part, Option) else spelt(part, spell) for part in message.parts)


class InputError(ValueError):
    """A file or an option that the user can put right. `message.parts` holds each option that it names."""

    def __init__(self, *parts: str | Option) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class NoRows(InputError):
    """A file with nothing in it."""


class Stopped(BaseException):
    """A signal arrived, or the output failed, before the end of the input."""
