"""Learning from verdicts on earlier events."""

import numpy as np

from streamlof.engine.jit.compiler import entry, kernel
from streamlof.engine.jit.structs import Ints, borrow
from streamlof.engine.job import Job
from streamlof.engine.risk import recipe
from streamlof.engine.risk.events import Events, day_of, entity_of, find_places, has_entity, make_room, today
from streamlof.engine.risk.habits import habit, is_known, mark, unmark
from streamlof.engine.risk.looks import FRAUD, compare_with_frauds, level_in, look_under_key
from streamlof.engine.risk.runs import clear_run
from streamlof.engine.risk.spells import learn_verdict
from streamlof.engine.risk.state import Entity, Population, labelled_share


@kernel
def _tell_account(events: Events, population: Population, row: int, is_fraud: bool) -> None:
    job, account = borrow(Job, events.jobs[0]), borrow(Entity, entity_of(events, 0, row))
    if not is_fraud:
        clear_run(account, day_of(job, row, account, True))
    for at in range(len(job.columns)):
        level, place = level_in(events, row, at), events.places[job.columns[at].number]
        if np.isnan(level) or not is_known(population.habits, place):
            continue
        if is_fraud:
            usual, spread = habit(account.habits, population.habits, place)
            mark(account.habits, place, level, usual, spread)
        else:
            unmark(account.habits, place, level)


@kernel
def _risk_elsewhere(events: Events, row: int, key: int) -> float:
    """The greatest risk among the row's entities but one."""
    keys, most = len(events.jobs), 0.0
    for other in range(keys):
        if other != key:
            most = max(most, events.under[row * keys + other].risk)
    return most


@kernel
def _learn_fraud(events: Events, population: Population, row: int) -> float:
    """Return the chance of such a fraud at entities that are not compromised."""
    for key in range(len(events.jobs)):
        look_under_key(events, population, row, key, True)
    # Payments at a compromised terminal look like any other, and would blur the picture of fraud.
    weight = 1 - _risk_elsewhere(events, row, 0)
    compare_with_frauds(events, population, row, FRAUD, weight)
    prior = recipe.PRIOR_SHARE * recipe.PRIOR_EVENTS / (population.events + recipe.PRIOR_EVENTS)
    innocence = (labelled_share(population) + prior) * max(events.found[row].likeness, 1.0)
    population.frauds += weight
    population.fraud_labels += 1
    return innocence


@kernel
def _learn_label(events: Events, population: Population, row: int, is_fraud: bool) -> None:
    job = borrow(Job, events.jobs[0])
    make_room(events, population, row)
    innocence = _learn_fraud(events, population, row) if is_fraud else 0.0
    population.labels += 1
    _tell_account(events, population, row, is_fraud)
    day = np.nan
    for key in range(len(events.jobs)):
        if has_entity(events, key, row):
            entity = borrow(Entity, entity_of(events, key, row))
            day = day_of(job, row, entity, True)
            entity.labelled_at = min(entity.labelled_at, max(today(job, row), entity.clock))
            elsewhere = _risk_elsewhere(events, row, key) if is_fraud else 0.0
            learn_verdict(
                entity, population, key, day, is_fraud, min(innocence + elsewhere, recipe.MOST_INNOCENCE)
            )
    if is_fraud and not np.isnan(job.times[row]):
        population.horizon += (day - population.horizon) / min(population.fraud_labels, recipe.HORIZON_LABELS)


@entry
def learn_labels(events: int, population: int, verdicts: Ints) -> None:
    """Take each row's verdict in turn: 1 for a fraud, 0 for an honest event."""
    find_places(borrow(Events, events), borrow(Population, population))
    for row in range(len(verdicts)):
        _learn_label(borrow(Events, events), borrow(Population, population), row, verdicts[row] == 1)
