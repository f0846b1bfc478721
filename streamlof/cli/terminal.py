"""Everything that is said on standard error: messages, columns and progress."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from rich import progress
from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from streamlof.cli.flags import with_flags
from streamlof.io.columns import listed
from streamlof.io.errors import InputError, Message

_HEADINGS = {"time": "Time", "key": "Key", "number": "Features", "log": "Features", "cyclic": "Features"}
_HEADINGS |= {"total": "Features", "category": "Categories", "id": "Ids", "label": "Label"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    """`text` with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def group_roles(roles: Mapping[str, str]) -> dict[str, str]:
    """Columns listed under the headings that users see."""
    groups: dict[str, list[str]] = {heading: [] for heading in (*_HEADINGS.values(), "Left out")}
    for name, role in roles.items():
        plain = role in _HEADINGS and role not in ("log", "cyclic", "total")
        groups[_HEADINGS.get(role, "Left out")].append(name if plain else f"{name} ({role})")
    return {heading: listed(names) for heading, names in groups.items() if names}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class _Console(Console):
    """With nobody to read the messages, as after a hang-up, the work still goes on."""

    def print(self, *objects: Any, **options: Any) -> None:
        try:
            super().print(*objects, **options)
        except OSError:
            self.on_broken_pipe()

    def on_broken_pipe(self) -> None:
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Terminal:
    """Also serves as the output stream when rows go to the same terminal."""

    def __init__(self) -> None:
        self.console = _Console(stderr=True, highlight=False)
        self._bar: progress.Progress | None = None
        self._roles: dict[str, str] = {}

    def say(self, message: str, style: str = "") -> None:
        self.console.print(Text(inert(with_flags(message)), style), soft_wrap=True)

    def say_new(self, notes: list[str]) -> None:
        """Say these, and take them off the list, which another thread may add to."""
        while notes:
            self.say(notes.pop(0))

    def write(self, data: bytes) -> None:
        self.console.print(Segments([Segment(inert(data.decode()))]), crop=False)

    def flush(self) -> None:
        self.console.file.flush()

    @contextmanager
    def working(self) -> Iterator[None]:
        bar = progress.Progress(
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.description}"),
            progress.TimeElapsedColumn(),
            console=self.console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=5,
        )
        try:
            if self.console.is_terminal:
                self._bar, self._task = bar, bar.add_task("Starting", total=None)
                bar.start()
            yield
        finally:
            if self._bar:
                with suppress(OSError):
                    bar.stop()

    def show_progress(self, share: float | None, rows: int, alerts: int) -> None:
        if self._bar:
            text = f"{counted(rows, 'row')}, {counted(alerts, 'alert')}"
            self._bar.update(
                self._task, total=None if share is None else 1, completed=share, description=text
            )

    def show_roles(self, roles: Mapping[str, str]) -> None:
        """Says nothing if it has all been said."""
        groups = group_roles(roles)
        if groups != self._roles:
            if self._roles:
                self.say("By the end, the columns were taken as:")
            for heading, names in groups.items():
                self.console.print(
                    Text.assemble((f"{heading + ':':<12}", "bold"), inert(names)), soft_wrap=True
                )
        self._roles = groups

    def fail(self, error: InputError | OSError) -> None:
        if isinstance(error, InputError):
            self.say(Message("Error: ", error.message), "red")
        else:
            self.say(
                f"Error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}", "red"
            )
