"""`streamlof feedback`: a verdict on one of a saved monitor's incidents."""

from contextlib import nullcontext
from pathlib import Path

import typer

import streamlof
from streamlof.cli import state
from streamlof.cli.incidents import Wording
from streamlof.cli.terminal import Terminal, inert
from streamlof.incidents.notices import Verdict
from streamlof.io.errors import InputError


def give_feedback(path: Path, id: str | None, verdict: Verdict | None) -> int:
    """With no `id`, list the incidents. Returns the exit status."""
    terminal = Terminal()
    try:
        with nullcontext() if id is None else state.locked(path):
            _answer(path, id, verdict, terminal)
    except (InputError, OSError) as error:
        terminal.fail(error)
        return 2
    return 0


def _answer(path: Path, id: str | None, verdict: Verdict | None, terminal: Terminal) -> None:
    model = state.load(path)
    if not isinstance(model, streamlof.Monitor):
        raise InputError(f"{path} holds no monitor, so it has no incidents.")
    wording = Wording(model.timezone, timed=model.now is not None)
    incidents = {incident.id: incident for incident in (*model.closed_incidents, *model.incidents)}
    if id is None or verdict is None:
        for incident in incidents.values():
            typer.echo(inert(wording.sentence(incident)))
        return
    if id not in incidents:
        raise InputError(
            f"{path} has no incident {id!r} that is open or recent. List them: streamlof feedback {path}"
        )
    model.feedback(id, verdict)
    model.save(path)
    terminal.say(
        f"Taken as {'normal' if verdict == 'normal' else 'a fault'}: {wording.sentence(incidents[id])}"
    )
