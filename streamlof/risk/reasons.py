"""Why an event scored as it did, in an analyst's words."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlof.engine.risk import recipe
from streamlof.engine.risk.state import HOUR_OF_DAY, NO_COLUMN
from streamlof.fields.field import Field
from streamlof.incidents.words import duration
from streamlof.streams.results import Reason, reasons_in
from streamlof.streams.work import Work

Entity = tuple[str, str]

_NOTABLE_DEVIATION, _NOTABLE_LIKENESS = 2.0, 2.0
_RUN = "unusual purchases"


class EntityReason(Reason):
    """A `Reason` that names an entity. `str` gives it as a sentence.

    For an unusual value, `feature` is like "card 4772: amount". For anything else it is the entity alone,
    and `observed` is the rest of the sentence.
    """

    entity: Entity
    field: str | int | None
    text: str

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<{self.text} ({self.share:.0%})>"


class _Remark(NamedTuple):
    weight: float
    entity: Entity
    words: str
    field: str | int | None = None
    values: tuple[Any, Any] | None = None  # observed and expected

    def as_reason(self, share: float) -> EntityReason:
        name = " ".join(self.entity)
        if self.values is None:
            reason = EntityReason(name, share, self.words, None)
        else:
            reason = EntityReason(f"{name}: {self.field}", share, *self.values)
        reason.entity, reason.field, reason.text = self.entity, self.field, f"{name}: {self.words}"
        return reason


def _said(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}".removesuffix(".00") if 1 <= abs(value) < 1e15 else f"{value:.3g}"
    return "missing" if value is None else str(value)


def _labels_told(frauds: int, labelled: int) -> str:
    if labelled == 1:
        return "its only labelled payment was fraud"
    return f"{frauds} of its last {labelled} labelled payments {'was' if frauds == 1 else 'were'} fraud"


def value_in(work: Work, row: int, column: int) -> tuple[Field, Any]:
    field, columns = next(pair for pair in work.layout.features if pair[1].start <= column < pair[1].stop)
    return field, field.decode(work.job.values[row, columns].tolist(), work.strangers)


def _odd_values(work: Work, row: int, key: int, entity: Entity, under: Any) -> Iterator[_Remark]:
    """What the entity's detector blames if it flags the row, and the value furthest from its habits."""
    odd: dict[str | int, list[Any]] = {
        reason.feature: [reason.share * under["oddity"], reason.observed, reason.expected]
        for reason in (reasons_in(work, key, row) if under["flagged"] else ())
    }
    if abs(under["deviation"]) > _NOTABLE_DEVIATION:
        field, observed = value_in(work, row, under["column"])
        if field.width == 1:  # a phase has no habit that could be told
            weight = under["habit_oddity"] + odd.get(field.label, [0.0])[0]
            odd[field.label] = [weight, observed, field.decode([float(under["usual"])], {})]
    for name, (weight, observed, expected) in odd.items():
        usually = (
            "" if expected is None else f", usually {'about ' * isinstance(expected, float)}{_said(expected)}"
        )
        yield _Remark(weight, entity, f"{name} is {_said(observed)}{usually}", name, (observed, expected))


def _of_the_account(work: Work, row: int, account: Entity, found: Any) -> Iterator[_Remark]:
    timed = not math.isnan(work.job.times[row])
    if found["unusual"] > 1:
        when = f"in {duration(max(found['span'] * recipe.SECONDS_A_DAY, 1))}" if timed else "in a short run"
        yield _Remark(math.log(found["run"] / recipe.TAKEOVER), account, f"{found['unusual']} {_RUN} {when}")
    if found["marked"] != NO_COLUMN:
        field, value = value_in(work, row, found["marked"])
        words = f"{field.label} {_said(value)} is like a confirmed fraud of its own"
        yield _Remark(math.log(recipe.MARK_RATIO), account, words, field.label)
    if found["likeness"] > _NOTABLE_LIKENESS and found["likest"] == HOUR_OF_DAY:
        yield _Remark(math.log(found["likeness"]), account, "confirmed frauds are common at this time of day")
    elif found["likeness"] > _NOTABLE_LIKENESS:
        field, value = value_in(work, row, found["likest"])
        words = f"{field.label} {_said(value)} is common among confirmed frauds"
        yield _Remark(math.log(found["likeness"]), account, words, field.label)


def reasons_of(
    work: Work, row: int, key_fields: Sequence[str], found: np.void, under: np.ndarray
) -> list[EntityReason]:
    """The largest share first. A share is a part of the event's odds of fraud."""
    account, parts = (key_fields[0], work.keys[0][row] or ""), []
    own: list[_Remark] = []
    for key, (name, texts, told) in enumerate(zip(key_fields, work.keys, under, strict=True)):
        entity = name, texts[row] or ""
        own += _odd_values(work, row, key, entity, told)
        if told["risk"] > 0:
            remark = _Remark(0.0, entity, _labels_told(told["frauds"], told["labelled"]))
            parts.append((told["risk"] / (1 - told["risk"]), remark))
    own = [remark for remark in (*own, *_of_the_account(work, row, account, found)) if remark.weight > 0]
    if not own:
        words = (
            "follows an unusual purchase" if found["unusual"] and found["span"] else "no one value stands out"
        )
        own = [_Remark(1.0, account, words)]
    weights = sum(remark.weight for remark in own)
    parts += [(found["odds"] * remark.weight / weights, remark) for remark in own if found["odds"]]
    total = sum(odds for odds, _ in parts)
    return [
        remark.as_reason(float(odds / total)) for odds, remark in sorted(parts, key=lambda part: -part[0])
    ]


def headline(reasons: Sequence[EntityReason], entity: Entity) -> str:
    """One sentence on an entity. Of all that is wrong with a card, its run says the most."""
    own = [reason.text for reason in reasons if reason.entity == entity]
    return next((text for text in own if _RUN in text), (own or [reasons[0].text])[0])
