"""What a report says in words."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from streamlof.reports.incidents import Incident
from streamlof.reports.tables import NUMERIC_ROLES, Totals

_HEADINGS = {"time": "Time", "key": "Key", **dict.fromkeys(NUMERIC_ROLES, "Features")}
_HEADINGS |= {"category": "Categories", "id": "Ids", "label": "Label"}


class Verdict(NamedTuple):
    tone: str  # "alarm", "doubt" or "clear"
    headline: str
    advice: str


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def verdict(totals: Totals, incidents: int, missed: int, whole: bool, in_incident: bool) -> Verdict:
    """The first line. It is all clear only if most rows were judged, and nothing is known to be wrong."""
    doubt, advice = _doubt(totals)
    parts = [doubt] * bool(doubt) + ["stopped early"] * (not whole)
    if incidents:
        parts.append(counted(incidents, "incident") + f" in {counted(totals.rows, 'row')}" * (not parts))
    elif in_incident:
        parts.append("an incident that opened before these rows was still open")
    if missed:
        parts.append(f"{counted(missed, 'labelled fault')} missed")
    if not whole:
        advice += " The run was stopped, so this covers only the rows scored by then."
    if not parts:
        bad = f"; {counted(totals.bad, 'bad row')} not judged" * bool(totals.bad)
        headline = f"No incidents in {counted(totals.rows, 'row')}"
        if not totals.alerts:
            return Verdict("clear", headline + bad, "")
        advice = "These rows stood out, though none opened an incident. They are listed under Alerts."
        return Verdict("doubt", f"{headline}, but {counted(totals.alerts, 'alert')}{bad}", advice)
    headline = "; ".join(parts)
    tone = "doubt" if doubt or not (incidents or in_incident or missed) else "alarm"
    return Verdict(tone, headline[0].upper() + headline[1:], advice.strip())


def _doubt(totals: Totals) -> tuple[str, str]:
    rows, judged = totals.rows, totals.rows - totals.bad - totals.unjudged
    if not rows:
        return "nothing to judge: there are no rows", ""
    if 2 * totals.bad >= rows:
        share = "only" if totals.bad == rows else "mostly"
        return (
            f"{share} bad rows: {totals.bad:,} of {rows:,} could not be judged",
            f"The first is {totals.errors[0]}",
        )
    if 2 * judged < rows and totals.bad + totals.blank > totals.unjudged - totals.blank:
        return f"mostly empty or bad rows: {rows - judged:,} of {rows:,} could not be judged", ""
    if 2 * judged < rows:
        share = f"only {judged:,}" if judged else "none"
        advice = "A model needs some history before it can say what is usual."
        return f"too short to judge: {share} of {counted(rows, 'row')} could be judged", advice
    return "", ""


def _value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return "missing" if value is None else str(value)


def run_summary(run: Incident, reasons: str | None) -> str:
    """One sentence on a run of alerts, from the reasons of its worst row."""
    for name, _, observed, expected, sentence in msgspec.json.decode(reasons or "[]"):
        if sentence:
            return str(sentence)
        if name in run.fields:
            usual = "" if expected is None else f" (expected {_value(expected)})"
            return f"{name} was {_value(observed)}{usual}"
    return counted(run.alerts, "alert") + f" for {', '.join(run.fields)}" * bool(run.fields)


def grouped_roles(roles: Mapping[str, str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {heading: [] for heading in (*_HEADINGS.values(), "Left out")}
    for name, role in roles.items():
        is_plain = role == "number" or (role in _HEADINGS and role not in NUMERIC_ROLES)
        groups[_HEADINGS.get(role, "Left out")].append(name if is_plain else f"{name} ({role})")
    return {heading: names for heading, names in groups.items() if names}
