"""A batch of events as the kernels see it: a job for each key, and the entity of each row in each."""

import numpy as np

from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.structs import Ints, borrow, struct
from streamlof.engine.jit.transfer import Transfer
from streamlof.engine.job import Job, part_of
from streamlof.engine.model import GAP, TOTAL
from streamlof.engine.risk import recipe
from streamlof.engine.risk.habits import HABIT_WIDTH
from streamlof.engine.risk.likeness import fine_table
from streamlof.engine.risk.state import Entity, EventFindings, KeyFindings, Population, appended, padded


@struct
class Events:
    jobs: Ints  # their addresses, the account's first; all have the same rows
    slot: int  # of an `Entity` among a key's parts
    threshold: float
    accounts: Ints  # a hash of each row's account
    places: Ints  # by column number: its place in habits and tables, or -1
    found: EventFindings
    under: KeyFindings  # row by row, and in a row key by key


EVENTS = Transfer(Events)


@inlined
def has_entity(events: Events, key: int, row: int) -> bool:
    return borrow(Job, events.jobs[key]).runs[row] >= 0


@inlined
def entity_of(events: Events, key: int, row: int) -> int:
    """Its address."""
    job = borrow(Job, events.jobs[key])
    return part_of(job, job.runs[row], events.slot)


@inlined
def today(job: Job, row: int) -> float:
    """The stream's clock; infinite if it has none."""
    return job.clocks[row] / recipe.SECONDS_A_DAY if job.clocks[row] > -np.inf else np.inf


@inlined
def day_of(job: Job, row: int, entity: Entity, is_label: bool) -> float:
    """A row's time. On a stream without time, an entity's goes by its own events."""
    day, now = job.times[row] / recipe.SECONDS_A_DAY, today(job, row)
    if np.isnan(day):
        return now if now < np.inf else entity.clock + (0.0 if is_label else recipe.UNTIMED_STEP)
    return min(day, max(now, entity.clock)) if is_label else day  # a label is of an earlier event


@kernel
def find_places(events: Events, population: Population) -> None:
    for column in borrow(Job, events.jobs[0]).columns:
        events.places[column.number] = -1
        for place in range(len(population.column_ids)):
            if population.column_ids[place] == column.id:
                events.places[column.number] = place


@allocator
def make_room(events: Events, population: Population, row: int) -> None:
    """Give a place to each column in which the row has a value, in the population and in its entities."""
    job, keys = borrow(Job, events.jobs[0]), len(events.jobs)
    for column in job.columns:
        place = len(population.column_ids)
        is_new = events.places[column.number] < 0 and not np.isnan(job.values[row, column.number])
        # A labelled event cannot tell what a gap or a total's step was.
        if is_new and column.source != GAP and column.source != TOTAL and place < recipe.MOST_COLUMNS:
            events.places[column.number] = place
            population.column_ids = appended(population.column_ids, column.id)
            population.habits = padded(population.habits, (place + 1) * HABIT_WIDTH)
            population.tables = padded(population.tables, fine_table(place + 1, keys))
    for key in range(keys):
        if has_entity(events, key, row):
            entity = borrow(Entity, entity_of(events, key, row))
            if len(entity.habits) < len(population.habits):
                entity.habits = padded(entity.habits, len(population.habits))
