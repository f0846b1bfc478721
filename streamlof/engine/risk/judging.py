"""Entities' stage: one score for an event, from its detectors' scores, its account's run and the labels."""

import math

import numpy as np

from streamlof.engine.jit.compiler import allocator, entry, inlined, kernel
from streamlof.engine.jit.structs import borrow
from streamlof.engine.job import BAD, JUDGE, LEARN, ORDINARY, OUTLIER, SOUND, UNKNOWN_KIND, Job
from streamlof.engine.risk import recipe
from streamlof.engine.risk.events import Events, day_of, entity_of, find_places, has_entity, make_room, today
from streamlof.engine.risk.habits import habit, learn_level
from streamlof.engine.risk.looks import (
    EXPECTED,
    NOTHING,
    compare_with_frauds,
    level_in,
    look_under_key,
    marked_column,
)
from streamlof.engine.risk.runs import (
    learn_excess,
    learn_run,
    lone_chance,
    odds_of_fraud,
    run_before,
    run_so_far,
)
from streamlof.engine.risk.spells import activity_at
from streamlof.engine.risk.state import NO_COLUMN, Entity, Population, appended, labelled_share


@inlined
def _is_judged(events: Events, key: int, row: int) -> bool:
    return has_entity(events, key, row) and borrow(Job, events.jobs[key]).verdicts[row] >= ORDINARY


@kernel
def _weigh_evidence(events: Events, population: Population, row: int, learns: bool) -> float:
    """The likelihood ratio of fraud that the row's oddity gives, or 0 if no detector could judge it.

    Oddity is measured against the stream's own, so any detector and any number of keys will do.
    """
    keys, excess, judged = len(events.jobs), 0.0, False
    rate = 1 / min(population.judged + 1, recipe.STREAM_MEMORY)
    for key in range(keys):
        if _is_judged(events, key, row):
            job, under, judged = borrow(Job, events.jobs[key]), events.under[row * keys + key], True
            under.oddity = min(math.log(max(job.scores[row], 1.0)), recipe.MOST_ODDITY)
            under.flagged = job.scores[row] > job.thresholds[row]
            step = (
                max(recipe.DETECTOR_WEIGHT * under.oddity, under.habit_oddity) - population.mean_evidence[key]
            )
            population.mean_evidence[key] += learns * rate * step
            excess += step
    if not judged:
        return 0.0
    account, spread = (
        borrow(Entity, entity_of(events, 0, row)),
        math.sqrt(population.variance + recipe.LEAST_VARIANCE),
    )
    log_ratio = recipe.GAIN * (excess - max(account.usual_excess, 0.0)) / spread + recipe.OFFSET
    events.found[row].strength = log_ratio
    if learns:
        population.judged += 1
        population.variance += rate * (excess * excess - population.variance)
        learn_excess(account, excess, events.under[row * keys].habit_oddity)
    return math.exp(min(log_ratio, recipe.KNEE)) * (1 + max(log_ratio - recipe.KNEE, 0.0))


@kernel
def _ratio(events: Events, population: Population, row: int, learns: bool) -> float:
    """The row's whole likelihood ratio, or 0. Over the stream its mean is at most about 1."""
    found, ratio = events.found[row], _weigh_evidence(events, population, row, learns)
    compare_with_frauds(events, population, row, EXPECTED if learns and ratio else NOTHING, ratio)
    ratio, mean = ratio * found.likeness, 1 + population.excess_ratio
    if learns and ratio:
        memory = min(population.judged + recipe.PRIOR_RATIOS, recipe.STREAM_MEMORY)
        population.excess_ratio += (min(ratio, recipe.MOST_WEIGHT) - mean) / memory
    return ratio / max(mean, 1.0) * (1.0 if found.marked == NO_COLUMN else recipe.MARK_RATIO)


@kernel
def _total_odds(events: Events, row: int) -> float:
    keys, total = len(events.jobs), events.found[row].odds
    for key in range(keys):
        risk = events.under[row * keys + key].risk
        total += risk / (1 - risk)
    return total


@kernel
def _learn_habits(events: Events, population: Population, row: int) -> None:
    job, found = borrow(Job, events.jobs[0]), events.found[row]
    weight = 1 - recipe.DISTRUST * found.odds / (1 + found.odds)
    for at in range(len(job.columns)):
        level, place = level_in(events, row, at), events.places[job.columns[at].number]
        if np.isnan(level) or found.marked != NO_COLUMN:
            continue
        for key in range(len(events.jobs)):
            if has_entity(events, key, row):
                habits = borrow(Entity, entity_of(events, key, row)).habits
                reach = recipe.CLIP * habit(habits, population.habits, place)[1]
                learn_level(habits, place, level, reach, weight, recipe.HABIT_MEMORY)
        learn_level(population.habits, place, level, recipe.STREAM_CLIP, 1.0, recipe.STREAM_MEMORY)


@inlined
def _may_have_met(entity: Entity, account: int) -> bool:
    if len(entity.accounts) > recipe.MOST_ACCOUNTS:
        return True
    met = False
    for at in range(len(entity.accounts)):
        met |= entity.accounts[at] == account
    return met


@entry
def may_have_met(entity: int, account: int) -> bool:
    return _may_have_met(borrow(Entity, entity), account)


@allocator
def _note_account(entity: Entity, account: int) -> None:
    if not _may_have_met(entity, account):
        entity.accounts = appended(entity.accounts, account)


@kernel
def _count_event(events: Events, population: Population, row: int) -> None:
    job = borrow(Job, events.jobs[0])
    for key in range(len(events.jobs)):
        if has_entity(events, key, row):
            entity = borrow(Entity, entity_of(events, key, row))
            day = day_of(job, row, entity, False)
            # A clock ahead of the stream's came from a wrong time, and would stop evidence from fading.
            clock = max(min(entity.clock, today(job, row)), day) if entity.activity else day
            entity.activity, entity.clock = activity_at(entity, day) + 1, clock
            if key:
                _note_account(entity, events.accounts[row])
    population.events += 1
    if population.events > recipe.EVENT_MEMORY:
        population.events, population.frauds = population.events / 2, population.frauds / 2
        population.labels, population.fraud_labels = population.labels / 2, population.fraud_labels / 2


@kernel
def _judge(events: Events, population: Population, row: int, learns: bool) -> float:
    """The odds that the row is fraud; 0 if neither a detector nor a label has anything to say."""
    job, found = borrow(Job, events.jobs[0]), events.found[row]
    account = borrow(Entity, entity_of(events, 0, row))
    day = day_of(job, row, account, False)
    if learns:
        make_room(events, population, row)
    for key in range(len(events.jobs)):
        look_under_key(events, population, row, key, False)
    found.marked, found.strength = marked_column(events, row), 0.0
    ratio = _ratio(events, population, row, learns)
    found.run = run_before(account, day)
    found.unusual, start = run_so_far(account, day, ratio)
    found.span = day - start
    found.odds = odds_of_fraud(found.run, lone_chance(found.strength, labelled_share(population)), ratio)
    if learns:
        learn_run(account, day, ratio)
        _learn_habits(events, population, row)
        _count_event(events, population, row)
    return _total_odds(events, row)


@kernel
def _judge_rows(job: Job, events: Events, population: Population, mode: int) -> None:
    find_places(events, population)
    for row in range(len(job.verdicts)):
        if job.verdicts[row] == BAD:
            continue
        odds = _judge(events, population, row, mode & LEARN > 0 and job.uses[row] == SOUND)
        job.scores[row] = 1 + math.log1p(odds / recipe.ORDINARY_ODDS) if odds else 0.0
        job.thresholds[row] = events.threshold
        if odds:
            job.verdicts[row] = OUTLIER if mode & JUDGE and job.scores[row] > events.threshold else ORDINARY
        if not events.under[row * len(events.jobs)].flagged:
            job.kinds[row] = UNKNOWN_KIND


@entry
def judge(job: int, events: int, population: int, mode: int) -> int:
    """Replace the scores and verdicts in the account's job with those of the whole events."""
    _judge_rows(borrow(Job, job), borrow(Events, events), borrow(Population, population), mode)
    return 1
