"""What Entities keeps for each entity and for the whole stream, and what it finds of an event.

Every field starts as zero. Times are in days.
"""

from typing import Annotated, Any

import numpy as np

from streamlof.engine.jit.compiler import allocator, inlined
from streamlof.engine.jit.structs import Floats, Ints, records, struct
from streamlof.engine.jit.transfer import Transfer
from streamlof.engine.risk import recipe


@struct
class Entity:
    clock: float  # the time of its latest event
    activity: float  # its events, each fading over `ACTIVITY_DAYS`; 0 until the first
    habits: Floats  # a few numbers for each column; see habits.py
    accounts: Ints  # hashes of the accounts whose events it has learnt, for `forget`
    # An account's run
    judged: int
    usual_excess: float  # of its events' evidence over the stream's
    run: float  # the chance that it is in one
    run_start: float
    unusual: int  # events since then
    # Its labels
    labels: int
    verdicts: int  # the latest ones as bits, 1 for a fraud
    labelled_at: float  # the greatest time of a labelled event
    partly: float  # the chances that it was compromised at that time
    wholly: float
    spell_start: float
    spell: int  # how well that start is known; see spells.py


@struct
class Population:
    events: float  # like the next three, halved now and then
    frauds: float  # those that no compromised entity explains
    labels: float
    fraud_labels: float
    horizon: float  # the event time up to which frauds have been reported
    judged: float  # the events behind the next three
    mean_evidence: Floats  # under each key
    variance: float  # of the sum over the keys
    excess_ratio: float  # the mean likelihood ratio, less 1
    column_ids: Ints  # a column's place here is its place in every habit and table
    habits: Floats  # of all events together
    tables: Floats  # see likeness.py
    lasting: Floats  # see spells.py


ENTITY, POPULATION = Transfer(Entity), Transfer(Population)

# Findings name a column by its number in the job.
NO_COLUMN, HOUR_OF_DAY = -1, -2

EVENT = np.dtype(
    [
        ("odds", "f8"),  # of fraud, from the event and its account's run; labels on entities add to them
        ("strength", "f8"),  # its standardised evidence, as the log of a ratio
        ("run", "f8"),  # the chance that the account was in a run before it
        ("unusual", "i8"),  # events of that run, this one included
        ("span", "f8"),  # days since the first of them
        ("likeness", "f8"),  # the ratio that confirmed frauds give to events like it
        ("likest", "i8"),  # the column that adds most to that
        ("marked", "i8"),  # a column whose value is like a confirmed fraud of the account
    ]
)
UNDER_KEY = np.dtype(
    [
        ("oddity", "f8"),  # the log of the detector's score
        ("flagged", "i8"),  # whether that is past the detector's own threshold, so that it has explained it
        ("deviation", "f8"),  # spreads from the entity's habit, in the column that is oddest
        ("habit_oddity", "f8"),
        ("column", "i8"),
        ("usual", "f8"),  # the habit there, in the column's units
        ("activity", "f8"),  # the entity's events a day
        ("risk", "f8"),  # the chance of fraud that its labels give
        ("frauds", "i8"),
        ("labelled", "i8"),  # its latest labels, of which those were fraud
    ]
)
EventFindings = Annotated[Any, records(EVENT)]
KeyFindings = Annotated[Any, records(UNDER_KEY)]


@allocator
def padded(values: Floats, size: int) -> Floats:
    """A copy, with zeros added up to that size."""
    longer = np.zeros(size)
    for at in range(len(values)):
        longer[at] = values[at]
    return longer


@allocator
def appended(values: Ints, value: int) -> Ints:
    longer = np.full(len(values) + 1, value)
    for at in range(len(values)):
        longer[at] = values[at]
    return longer


@inlined
def fade(days: float, lifetime: float) -> float:
    return np.exp(-max(days, 0.0) / lifetime)


@inlined
def labelled_share(population: Population) -> float:
    """The share of events that labels show to be fraud."""
    events = max(population.events, population.labels) + recipe.PRIOR_EVENTS
    return min(population.frauds / events, recipe.MOST_SHARE)
