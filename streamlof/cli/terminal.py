"""Everything that is said on standard error: columns, progress and the summary."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from rich import progress
from rich.console import Console
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from streamlof.cli.flags import with_flags
from streamlof.cli.labels import Labels
from streamlof.cli.tally import Tally
from streamlof.io.columns import listed
from streamlof.io.scored import show_reasons

_HEADINGS = {"time": "Time", "key": "Key", "number": "Features", "log": "Features", "cyclic": "Features"}
_HEADINGS |= {"category": "Categories", "id": "Ids", "label": "Label"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FIGURES = ("ROC AUC", "Average precision", "Precision", "Recall")


def inert(text: str) -> str:
    """`text` with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def group_roles(roles: Mapping[str, str]) -> dict[str, str]:
    """Columns listed under the headings that users see."""
    groups: dict[str, list[str]] = {heading: [] for heading in (*_HEADINGS.values(), "Left out")}
    for name, role in roles.items():
        plain = role in _HEADINGS and role not in ("log", "cyclic")
        groups[_HEADINGS.get(role, "Left out")].append(name if plain else f"{name} ({role})")
    return {heading: listed(names) for heading, names in groups.items() if names}


def accuracy_figures(labels: Labels) -> dict[str, str]:
    figures = ("undefined" if value is None else f"{value:.3f}" for value in labels.accuracy())
    return dict(zip(_FIGURES, figures, strict=True))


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

    def show_progress(self, share: float | None, tally: Tally) -> None:
        if self._bar:
            text = f"{counted(tally.rows, 'row')}, {counted(tally.alerts, 'alert')}"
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

    def show_summary(self, tally: Tally, labels: Labels | None, seconds: float) -> None:
        share = f" ({tally.alerts / tally.rows:.2%})" if tally.rows else ""
        self.say(
            f"{counted(tally.rows, 'row')} in {seconds:.1f} s ({tally.rows / seconds:,.0f} a second): "
            f"{counted(tally.alerts, 'alert')}{share}, {counted(tally.bad, 'bad row')}.",
            "bold",
        )
        if tally.warming_up and tally.warming_up == tally.rows - tally.bad:
            self.say("No row was judged: the model needs more history before it is ready.", "yellow")
        elif tally.warming_up:
            self.say(f"{counted(tally.warming_up, 'row')} came before the model was ready, and scored 0.")
        if labels:
            self.say("   ".join(f"{name} {value}" for name, value in accuracy_figures(labels).items()))
            unlabelled = f"; {counted(labels.unlabelled, 'row')} had no usable label" * bool(
                labels.unlabelled
            )
            self.say(f"Against {counted(labels.outliers, 'outlier')} in {labels.name!r}{unlabelled}.")

    def show_top(self, tally: Tally, unit: str) -> None:
        if not tally.top:
            return
        shown = {"Time": any(alert.time for alert in tally.top), "Key": any(alert.key for alert in tally.top)}
        table = Table(
            title="Top outliers", title_justify="left", title_style="bold", box=None, pad_edge=False
        )
        table.add_column(unit.capitalize(), justify="right", no_wrap=True)
        table.add_column("Score", justify="right", no_wrap=True)
        for heading in filter(shown.get, shown):
            table.add_column(heading, no_wrap=True, max_width=26)
        table.add_column("Main reason")
        for alert in tally.top:
            places = [
                text for text, show in zip((alert.time, alert.key), shown.values(), strict=True) if show
            ]
            cells = (alert.line, f"{alert.score:.4g}", *places, show_reasons(alert.reasons[:1]))
            table.add_row(*(Text(inert(cell or "")) for cell in cells))
        self.console.print()
        self.console.print(table)
