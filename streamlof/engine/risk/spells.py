"""The risk that labels leave on an entity: a hidden Markov model of honest, partly and wholly compromised.

Labels come late, so the risk of a new event is the chance that a spell was going on at the entity's latest
label, times the chance that it has lasted since. How long spells last is learnt for each key.
"""

import math

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.risk import recipe
from streamlof.engine.risk.state import Entity, Population, fade

# Only a spell whose start was seen, and which is then beyond doubt, tells how long spells last.
_START_UNSEEN, _START_SEEN, _TELLING = range(3)
LASTING_WIDTH = 2 * recipe.AGE_BINS  # for each key and age of a spell: frauds, then labels
_TOLD_BITS = (1 << recipe.LABELS_TOLD) - 1


@inlined
def activity_at(entity: Entity, day: float) -> float:
    return entity.activity * fade(day - entity.clock, recipe.ACTIVITY_DAYS)


@inlined
def _unreported(entity: Entity, population: Population) -> float:
    """The entity's events a day that are honest for want of a label. Where only frauds are labelled, all."""
    return entity.activity / recipe.ACTIVITY_DAYS * population.fraud_labels / (population.labels + 1)


@inlined
def _age_slot(entity: Entity, key: int, day: float) -> int:
    age = recipe.AGE_STEPS * math.log1p(max(day - entity.spell_start, 0.0))
    return key * LASTING_WIDTH + 2 * int(min(age, recipe.AGE_BINS - 1.0))


@kernel
def _chance_of_lasting(entity: Entity, population: Population, key: int, day: float) -> float:
    """The share of frauds in spells of this one's present age, over that at its age when last labelled."""
    lasting, prior = population.lasting, recipe.PRIOR_LABELS
    then, now = _age_slot(entity, key, entity.labelled_at), _age_slot(entity, key, day)
    share_then = (lasting[then] + prior) / (lasting[then + 1] + prior)
    guess = fade(day - entity.labelled_at, recipe.SPELL_DAYS if key else recipe.ACCOUNT_SPELL_DAYS)
    return min((lasting[now] / share_then + prior * guess) / (lasting[now + 1] + prior), 1.0)


@kernel
def risk_of(entity: Entity, population: Population, key: int, day: float) -> float:
    """The chance that an event of this entity on that day is fraud, from its labels alone."""
    if entity.verdicts == 0:
        return 0.0
    quiet = max(min(population.horizon, day) - entity.labelled_at, 0.0)
    unreported = _unreported(entity, population) * quiet
    partly = entity.partly * math.exp(-recipe.PARTLY_FRAUD * unreported)
    wholly = entity.wholly * math.exp(-recipe.WHOLLY_FRAUD * unreported)
    honest = 1 - (entity.partly + entity.wholly) * recipe.SPELL_KEPT * fade(quiet, recipe.SPELL_DAYS)
    frauds = partly * recipe.PARTLY_FRAUD + wholly * recipe.WHOLLY_FRAUD
    return frauds / (honest + partly + wholly) * _chance_of_lasting(entity, population, key, day)


@inlined
def _carried(chance: float, onset: float, fraud_rate: float, days: float) -> float:
    """The weight of a state after days in which it gave no fraud, though it gives that many a day."""
    leaving = 1 / recipe.SPELL_DAYS + fraud_rate
    return chance * math.exp(-fraud_rate * days) - onset * math.expm1(-leaving * days) / leaving


@kernel
def _before_label(entity: Entity, population: Population, day: float) -> tuple[float, float, float]:
    """The weights of honest, partly and wholly just before a label."""
    days = max(day - entity.labelled_at, 0.0) if entity.labels else recipe.LONG_AGO
    kept, rate = recipe.SPELL_KEPT * fade(days, recipe.SPELL_DAYS), _unreported(entity, population)
    partly = _carried(entity.partly * kept, recipe.PARTLY_ONSET, recipe.PARTLY_FRAUD * rate, days)
    wholly = _carried(entity.wholly * kept, recipe.WHOLLY_ONSET, recipe.WHOLLY_FRAUD * rate, days)
    switched = recipe.SWITCH * (wholly - partly)
    return 1 - (entity.partly + entity.wholly) * kept, partly + switched, wholly - switched


@kernel
def learn_verdict(
    entity: Entity, population: Population, key: int, day: float, is_fraud: bool, innocence: float
) -> None:
    """Take one label. `innocence` is the chance of a fraud here if the entity is not compromised."""
    honest, partly, wholly = _before_label(entity, population, day)
    late = entity.labelled_at - day if entity.labels else 0.0
    if entity.spell == _TELLING and day >= entity.spell_start:
        slot = _age_slot(entity, key, day)
        population.lasting[slot] += is_fraud
        population.lasting[slot + 1] += 1
    follows_fraud = entity.verdicts & 1 == 1 and abs(late) < recipe.SPELL_GAP
    if is_fraud and not follows_fraud and partly + wholly < recipe.SPELL_OVER * (honest + partly + wholly):
        follows_honest = entity.labels > 0 and entity.verdicts & 1 == 0
        entity.spell_start, entity.spell = day, _START_SEEN if follows_honest else _START_UNSEEN
    elif not is_fraud and entity.verdicts and day < entity.spell_start:
        return  # honest labels often come long after frauds, and those from before a spell say nothing of it
    bearing = fade(late, recipe.SPELL_DAYS)
    if is_fraud:
        honest *= innocence
        partly *= innocence + (1 - innocence) * bearing * recipe.PARTLY_FRAUD
        wholly *= innocence + (1 - innocence) * bearing * recipe.WHOLLY_FRAUD
    else:
        partly *= 1 - bearing * recipe.PARTLY_FRAUD
        wholly *= 1 - bearing * recipe.WHOLLY_FRAUD
    total = honest + partly + wholly
    entity.partly, entity.wholly = partly / total, wholly / total
    if entity.spell == _START_SEEN and entity.partly + entity.wholly > recipe.SPELL_SURE:
        entity.spell = _TELLING
    entity.labelled_at = day + max(late, 0.0)
    entity.labels = min(entity.labels + 1, recipe.LABELS_TOLD)
    entity.verdicts = (entity.verdicts << 1 | is_fraud) & _TOLD_BITS


@inlined
def frauds_told(entity: Entity) -> int:
    """The frauds among its latest labels."""
    frauds = 0
    for bit in range(recipe.LABELS_TOLD):
        frauds += entity.verdicts >> bit & 1
    return frauds
