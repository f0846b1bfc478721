"""A job: rows as arrays, which each stage reads and adds to. One row is a job of one."""

from streamlof.engine.jit.compiler import inlined
from streamlof.engine.jit.structs import Floats, Ints, Marks, Table, struct
from streamlof.engine.jit.transfer import Transfer
from streamlof.engine.model import Columns

# What a job does, as bits.
SCORE, JUDGE, LEARN, EXPLAIN = 1, 2, 4, 8

# What a row is good for. A MUTED one is judged and never learnt.
SOUND, MUTED, REFUSED = range(3)

# What is found of a row. A BLANK one has nothing to judge.
BAD, BLANK, NOT_READY, ORDINARY, OUTLIER = range(5)
UNKNOWN_KIND, LOCAL, GLOBAL = range(3)


@struct
class Job:
    # From reading
    columns: Columns  # in order of name
    layout: int  # differs whenever the columns do
    values: Table  # by row and column number; NaN where missing
    carried: Marks  # likewise, the values that are no new reading; it has no rows if there are none
    times: Floats  # NaN where a row has none
    clocks: Floats  # the stream's clock after each row
    doubts: Ints  # what it made of the row's time
    uses: Ints
    # From routing: a run is the rows of one key
    order: Ints  # the rows, run by run
    edges: Ints  # where each run starts in `order`, and where the last one ends
    runs: Ints  # each row's run; -1 if it has none
    slots: int
    parts: Ints  # for each run, the address of each stage's part of its key's state
    # From scoring
    growth: Ints  # the bytes by which each run's graphs grew
    scores: Floats
    thresholds: Floats
    verdicts: Ints
    kinds: Ints  # of the rows explained, like `blame` and `expected`
    rates: Marks  # by row and column number, the values that are a running total's rate
    shared: Ints  # whether the model that keys share judged the row
    blame: Table
    expected: Table


JOB = Transfer(Job)


@inlined
def part_of(job: Job, run: int, slot: int) -> int:
    """The address of a stage's part of a key's state."""
    return job.parts[run * job.slots + slot]
