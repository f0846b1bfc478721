"""When an incident opens, escalates and closes, whatever its cause."""

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.watch import tuning
from streamlof.engine.watch.state import CLOSED, ESCALATED, OPENED, Incident

UNANSWERED, NORMAL, FAULT = range(3)


@kernel
def begin(incident: Incident, cause: int, far: float, start: float, now: float, rows: int) -> None:
    incident.open, incident.news, incident.cause, incident.rows = 1, OPENED, cause, rows
    incident.quiet = incident.since_page = incident.joined = incident.accepted = 0
    incident.verdict, incident.start = UNANSWERED, start
    incident.last = incident.peak = now
    incident.far = incident.told = far


@kernel
def go_on(incident: Incident, cause: int, far: float, joined: bool, now: float) -> None:
    """A row on which the fault shows. Only a new cause pages while the last page is still settling."""
    incident.rows += incident.quiet + 1
    incident.since_page += incident.quiet + 1
    incident.quiet, incident.last = 0, now
    incident.joined |= joined
    if far > incident.far:
        incident.far, incident.peak = far, now
    settled = incident.since_page > tuning.SETTLE
    if not settled:
        incident.told = max(incident.told, far)
    elif far < incident.told:
        incident.told -= (incident.told - far) / tuning.FADING
    is_news = cause != incident.cause or (
        settled and (incident.joined > 0 or far > tuning.WORSE * incident.told)
    )
    if is_news and incident.verdict != NORMAL:
        incident.news, incident.cause, incident.told = ESCALATED, cause, max(incident.told, far)
        incident.since_page = incident.joined = 0


@inlined
def end(incident: Incident) -> None:
    incident.open, incident.news = 0, CLOSED


@inlined
def rest(incident: Incident, is_held: bool) -> None:
    """A row on which it does not. It is held while running means are still away."""
    incident.quiet += 1
    if incident.quiet >= tuning.QUIET and not is_held:
        end(incident)


@inlined
def has_waited(incident: Incident, now: float, timed: bool) -> bool:
    """Whether enough time has passed, with no fault confirmed, for it to be accepted."""
    return incident.verdict != FAULT and (not timed or now - incident.start >= tuning.LEAST_WAIT)
