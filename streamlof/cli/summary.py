"""What is said at the end of a run."""

from collections.abc import Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from streamlof.cli.incidents import Incidents
from streamlof.cli.labels import Labels
from streamlof.cli.tally import Tally
from streamlof.cli.terminal import Terminal, counted, inert
from streamlof.io.scored import show_reasons


def show_incidents(terminal: Terminal, incidents: Incidents, ongoing: Sequence[Any], tally: Tally) -> None:
    worst, count = incidents.worst(ongoing), incidents.closed + len(ongoing)
    if worst:
        order = f". The worst {len(worst)}" if count > len(worst) else ""
        terminal.say(f"{counted(count, 'incident')}, with {counted(incidents.pages, 'page')}{order}:", "bold")
    elif 2 * tally.judged > tally.rows:  # of rows that were not judged, it would be a false comfort
        terminal.say("No incident.", "bold")
    for incident in worst:
        terminal.say(f"  {incidents.wording.sentence(incident)}")


def show_counts(terminal: Terminal, tally: Tally, seconds: float) -> None:
    share = f" ({tally.alerts / tally.rows:.2%})" if tally.rows else ""
    terminal.say(
        f"{counted(tally.rows, 'row')} in {seconds:.1f} s ({tally.rows / seconds:,.0f} a second): "
        f"{counted(tally.alerts, 'alert')}{share}, {counted(tally.bad, 'bad row')}.",
        "bold",
    )
    if tally.blank:
        terminal.say(f"{counted(tally.blank, 'row')} had nothing to judge, and scored 0.", "yellow")
    if tally.warming_up and not tally.judged:
        terminal.say("No row was judged: the model needs more history before it is ready.", "yellow")
    elif tally.warming_up:
        terminal.say(f"{counted(tally.warming_up, 'row')} came before the model was ready, and scored 0.")


def show_accuracy(terminal: Terminal, labels: Labels) -> dict[str, str]:
    """Returns the figures too."""
    groups = labels.figures()
    for figures in filter(None, groups):
        terminal.say("   ".join(f"{name} {value}" for name, value in figures.items()))
    unlabelled = f"; {counted(labels.unlabelled, 'row')} had no usable label" * bool(labels.unlabelled)
    terminal.say(f"Against {counted(labels.outliers, 'outlier')} in {labels.name!r}{unlabelled}.")
    return {name: value for figures in groups for name, value in figures.items()}


def show_top(terminal: Terminal, tally: Tally, unit: str) -> None:
    if not tally.top:
        return
    shown = {"Time": any(alert.time for alert in tally.top), "Key": any(alert.key for alert in tally.top)}
    table = Table(title="Top outliers", title_justify="left", title_style="bold", box=None, pad_edge=False)
    table.add_column(unit.capitalize(), justify="right", no_wrap=True)
    table.add_column("Score", justify="right", no_wrap=True)
    for heading in filter(shown.get, shown):
        table.add_column(heading, no_wrap=True, max_width=26)
    table.add_column("Main reason")
    for alert in tally.top:
        places = [text for text, show in zip((alert.time, alert.key), shown.values(), strict=True) if show]
        cells = (alert.line, f"{alert.score:.4g}", *places, show_reasons(alert.reasons[:1]))
        table.add_row(*(Text(inert(cell or "")) for cell in cells))
    terminal.console.print()
    terminal.console.print(table)
