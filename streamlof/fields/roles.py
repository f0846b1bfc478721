"""Roles follow the weight of evidence.

Whether a field holds numbers or words is settled for each key, by its own values; a lone detector is one
key. New keys start with the role that most keys hold. Whether a field is a feature at all is settled for
the stream, by its first values, and a counter is watched for as long as it counts.
"""

import math
from typing import Any, Protocol

import msgspec

from streamlof.fields.field import Dispute, Field
from streamlof.fields.schema import Schema
from streamlof.fields.values import category_code, infer_role, is_word, looks_numeric, to_number, to_text

_MARGIN = 2  # values by which another role must lead. It is four times as many after each turn.
_WELL_FOUNDED = 20  # values of other keys, after which a new key's own count for little
_RUN = 20  # different numbers in a row that outweigh any number of words before them
_CODES_RUN = 200  # likewise, in a field that has mixed the two
_MIXED_WORDS, _MIXED_ROWS, _MIXED_SHARE = 8, 30, 0.2  # different words, words, and words for each number
_KNOCKS = 2  # words of new keys that are refused, with no new key of numbers in between
_COMMON_SHARE = 0.05  # of keys with words, past which the next such key is no surprise
_TRIAL, _COUNTER_TRIAL = 20, 10
_STUMBLE, _STUMBLES = 3, 30  # a counter's doubts: what a value that does not rise adds, and the most it bears


class Evidence(msgspec.Struct, array_like=True):
    """What one key has shown of a field, from its first value that disagreed with its role."""

    role: str
    agreeing: float = 0.0
    against: float = 0.0
    counted: float = 0.0  # how many of the key's values those cover
    turns: int = 0
    run: list[float] = []  # the codes of its latest numbers, if no word came between them


class Witness(Protocol):
    """A key, as far as its roles go."""

    rows: int  # learnt; 0 for a lone detector, which has had them all
    born: int  # how many keys came before it
    evidence: dict[str, Evidence] | None


def _other(role: str) -> str:
    return "category" if role == "number" else "number"


def role_for(field: Field, witness: Witness | None) -> str:
    """A key keeps the role that it started with, until its own values change it."""
    if witness is None or field.dispute is None or field.dispute.twin is None:
        return field.role
    if witness.evidence and field.name in witness.evidence:
        return witness.evidence[field.name].role
    turns = sum(keys > witness.born for keys in field.dispute.turns)
    return _other(field.role) if turns % 2 else field.role


def opens_with_words(field: Field, keys: int) -> bool:
    """Whether a new key's first word, in a field of numbers, makes that a category for it."""
    dispute = field.dispute or Dispute()
    knocks = dispute.turned_away if dispute.turned_away_at == keys else 0
    return field.count < _WELL_FOUNDED or dispute.votes >= _COMMON_SHARE * keys or knocks >= _KNOCKS


class Jury:
    """Weighs the values of one row. `keys` is how many the stream has had, the row's own included."""

    def __init__(self, schema: Schema, witness: Witness | None, keys: int) -> None:
        self._schema, self._witness, self._keys = schema, witness, keys
        self.dropped: list[int] = []  # the ids of the columns that the key's model must lose

    def _dispute(self, field: Field) -> Dispute:
        if field.dispute is None:
            field.dispute = Dispute()
        return field.dispute

    def _given(self, field: Field) -> float:
        """How many values the key has given: the stream's, shared out by rows."""
        assert self._witness is not None
        return field.count * (self._witness.rows / self._schema.rows if self._witness.rows else 1.0)

    def _evidence(self, field: Field) -> Evidence:
        witness = self._witness
        assert witness is not None
        role, witness.evidence = role_for(field, witness), witness.evidence or {}
        if field.name not in witness.evidence or witness.evidence[field.name].role != role:
            witness.evidence = {n: e for n, e in witness.evidence.items() if n in self._schema.fields}
            witness.evidence[field.name] = Evidence(role)
        return witness.evidence[field.name]

    def _dissent(self, field: Field, learnt: bool) -> Evidence:
        """Count a value against the key's role, and those since the last such for it."""
        evidence, given = self._evidence(field), self._given(field)
        since = max(given - learnt - evidence.counted, 0.0)
        if since >= 0.5:
            evidence.run = []
        evidence.agreeing += since
        evidence.against += 1
        evidence.counted = max(given, evidence.counted)
        return evidence

    def turn(self, field: Field) -> Field:
        """Give the key the other role, and return the field in it. Two keys in three make it usual."""
        schema, dispute, evidence = self._schema, self._dispute(field), self._evidence(field)
        if dispute.twin is None:
            dispute.twin = Field(field.name, _other(field.role), field.numbered, inferred=True)
            dispute.votes, dispute.turns = 0, []
            schema.give_columns(dispute.twin)
        twin, was_usual = dispute.twin, evidence.role == field.role
        self.dropped.append(field.id if was_usual else twin.id)
        evidence.role, evidence.turns, evidence.run = _other(evidence.role), evidence.turns + 1, []
        evidence.agreeing, evidence.against = evidence.against, min(evidence.agreeing, evidence.against)
        dispute.votes += 1 if was_usual else -1
        if 3 * dispute.votes >= 2 * self._keys:
            twin.count, twin.first, twin.last, twin.dispute = field.count, field.first, field.last, dispute
            field.dispute, field.trial, dispute.twin = None, None, field
            dispute.votes, dispute.turns = self._keys - dispute.votes, [*dispute.turns, self._keys]
            schema.fields[field.name] = twin
        if dispute.votes <= 0:
            dispute.twin, schema.due = None, 0
        schema.revised()
        return twin if was_usual else field

    def weigh_refusal(self, field: Field, value: Any) -> None:
        """Take a value that made its row bad."""
        if (role := infer_role("", value)) in ("list", "time"):
            if field.count < _TRIAL:
                self._weigh_another_kind(field, role)
        elif is_word(value) and role_for(field, self._witness) == "number":
            self._weigh_word(field, value)

    def _weigh_word(self, field: Field, word: Any) -> None:
        dispute, code = self._dispute(field), category_code(ascii(word))
        dispute.refused += 1
        if code not in dispute.words and len(dispute.words) < _MIXED_WORDS:
            dispute.words.append(code)
        if len(dispute.words) == _MIXED_WORDS and dispute.refused >= max(
            _MIXED_ROWS, _MIXED_SHARE * field.count
        ):
            self._replace(field, "category").dispute = Dispute(mixed=True)
        elif self._witness is None:
            earlier = dispute.turned_away if dispute.turned_away_at == self._keys else 0
            dispute.turned_away, dispute.turned_away_at = earlier + 1, self._keys
        else:
            evidence = self._dissent(field, learnt=False)
            if evidence.against >= evidence.agreeing + _MARGIN * 4**evidence.turns - 1:
                self.turn(field)

    def weigh_number(self, field: Field, value: Any) -> None:
        """Take a number that was learnt as a category."""
        evidence, code = self._dissent(field, learnt=True), category_code(to_text(value))
        if code not in evidence.run:
            evidence.run.append(code)
        mixed = field.dispute is not None and field.dispute.mixed
        others = min(field.count - evidence.counted, _WELL_FOUNDED) if field.role == "category" else 0
        outnumber = evidence.against >= evidence.agreeing + max(_MARGIN * 4**evidence.turns, others)
        if (outnumber and not mixed) or len(evidence.run) >= (_CODES_RUN if mixed else _RUN):
            self.turn(field)

    def _replace(self, field: Field, role: str) -> Field:
        new = Field(field.name, role, field.numbered, inferred=True, first=field.first, last=field.last)
        new.count = field.count if field.width else 0
        self._schema.add(new)
        return new

    def _weigh_another_kind(self, field: Field, role: str | None) -> None:
        """Count a value that is of a feature where the field is left out, or the reverse."""
        field.doubts += 1
        agreeing = field.count if field.trial is None else len(field.trial)
        named = self._schema.settings.is_feature(field.name)
        if role and not named and field.doubts >= agreeing + _MARGIN:
            self._replace(field, role)

    def weigh_trial(self, field: Field, value: Any, coordinate: float) -> None:
        """Take a value of a field on trial, or of a counter."""
        if field.role == "counter":
            self._watch_counter(field, value)
            return
        assert field.trial is not None
        role = infer_role(field.name, value, self._schema.settings.is_feature(field.name))
        if role != field.role and (role in ("time", "list") or not field.width):
            self._weigh_another_kind(field, role)
            return
        seen = field.trial
        seen.append(float(coordinate) if field.width else 0.0)
        if field.role == "number" and len(seen) == _COUNTER_TRIAL and self._is_counter(field, seen):
            self._replace(field, "counter").previous = coordinate
        elif len(seen) == (_COUNTER_TRIAL if field.role == "number" else _TRIAL):
            field.all_different = field.role == "category" and len(set(seen)) == len(seen)
            field.trial = None
            self._schema.revised()

    def _is_counter(self, field: Field, seen: list[float]) -> bool:
        settings = self._schema.settings
        if not settings.skip_counters or settings.is_feature(field.name) or self._schema.feature_count < 2:
            return False
        rising = seen == sorted(set(seen)) and seen[-1] <= seen[0] + len(seen) + 1  # bad rows leave holes
        return rising and all(map(float.is_integer, seen))

    def _watch_counter(self, field: Field, value: Any) -> None:
        try:
            number = to_number(value) if looks_numeric(value) else math.nan
        except ValueError:
            number = math.nan
        counts = number > field.previous and number.is_integer()
        field.doubts = max(field.doubts - 1, 0) if counts else field.doubts + _STUMBLE
        field.previous = field.previous if math.isnan(number) else number
        if field.doubts >= _STUMBLES:
            self._replace(field, "number")
