"""The constants of Monitor's watchers, each with its reason. docs/on-call.md says which data set them.

Novelty is how far a view lies past its record, in units of its own tail. The bar is the novelty that pages.
"""

# Envelopes
BLOCK = 32  # rows that give one extreme; a block is learnt one block late, so that a ramp cannot hide itself
FIRST_BLOCKS = 3  # learnt before a view is judged
USUAL_BLOCKS = 64  # the memory of the usual extreme and of its scatter
RECORD_BLOCKS = 800  # the memory of the record
TAIL = 0.3  # the unit is the scatter, plus this share of the record's lead, for heavy tails,
TAIL_CROWD = 1.0  # (more with the log of the count of fields, if the tail is long beside the range)
WIDTH = 0.2  # plus this share of the usual range, for bounded and coarse readings
ROUTINE_WIDTH = 0.1  # a routine that is never broken has no range, so it borrows this share of the value's
ROUTINE_UNIT = 0.15  # and this share of its scatter, since a field that wanders has routines only by chance
LESSON = 2.0  # the most units that one block adds to a record, so that a glitch cannot blind a view
TWICE = 0.3  # but this share of a lead that has come before, so that a habit is learnt however far it goes
BULK = (
    2.5  # usual ranges past which a value moves no mean, so that a recurring glitch blinds only its own side
)
YOUTH = 300.0  # independent rows at which the bar is still twice as high
YOUTH_POWER = 3.0  # and how fast that wears off
STEADY = 0.25  # rows count as independent while the scatter is within this share of the usual range
CLIMB = 4  # blocks for which a broken routine is not learnt while it is still getting worse

# Views
LEVEL_ROWS = 10.0
SPREAD_ROWS = 16.0
ROUTINE_ROWS = 6.0
CLIP = 2.0  # units past the record at which running means cut a value, so that a spike is no shift
DEBUT = 6.0  # the novelty of a constant that moves, shared with the key's other constants that have moved
EXCUSE = 0.1  # a routine excuses this share more than it has ever done
SUDDEN = 4.0  # usual steps that make one reading a spike
CALM_ROWS = 30  # after an excused move, its wake in the running means is excused too

# The bar
BAR = 1.1  # at the default sensitivity,
BAR_RANGE = 4.0  # and the log of how much it falls from sensitivity 0 to 1
CROWD = 0.1  # it grows with the log of the count of fields, since each has its own chances,
RESTLESS = 6.0  # and with the key's mean novelty: one that often breaks records must break them by more
RESTLESS_FROM = 0.5  # that mean counts novelty from here, which plain noise seldom reaches
RESTLESS_CAP = 2.0
RESTLESS_BLOCKS = 100.0
OTHERS = 0.5  # the weight of all fields but the most novel, times the detector's score over its threshold,
MOST_AGREEMENT = 10.0  # up to this ratio
SCORE_WEIGHT = 0.4  # of the novelty of the score itself
YOUNG_SCORE = 1.0  # the unit of the log score, past the threshold, until its own is known

# Incidents
JOIN = 0.5  # the share of the bar at which a field is named in an incident that is open
HOLD = 0.5  # and that at which a running mean holds it open,
HOLD_SCATTER = 3.0  # until it is back within this many scatters of its usual extreme
HOLD_UNIT = 1.0  # or this many units
HOLD_BLOCKS = 10  # learnt before a field can hold,
HOLD_STEADY = 0.5  # which takes this much steadiness,
LEAP = 4.0  # or this many times the bar
FED = 0.5  # a reading bears a shifted mean out if it is this share as far away
LASTING = 8  # such readings in a row make a shift,
LONG_HOLD = 100  # and so do this many rows held, after which it teaches only
SHIFT_LESSON = 0.5  # this many units, so that it pages when it comes back
QUIET = 30  # ordinary rows that close an incident
SETTLE = 12  # rows after a page in which the fault is still showing its size
WORSE = 2.0  # how much farther it must then go to page again
FADING = 500.0  # rows over which a page's size is forgotten, as the fault eases
PATIENCE = 3000  # rows after which a shift is accepted,
LEAST_WAIT = 86_400.0  # and seconds, where there is time
FORGIVING = 0.1  # an ordinary row takes this much off a field's count of shifted rows

# Stuck, missing and silent
FIRST_RUNS = 30  # changes, readings or gaps seen before their absence means anything
LEAST_STUCK, LEAST_MISSING = 20.0, 10.0  # rows
LONGER = 3.0  # times the longest run remembered
STICKY = 20.0  # and this many times more where runs are the rule, since their lengths have a long tail
RUN_ROWS = 20_000.0  # the memory of that
LEAST_GAPS = 5.0  # usual gaps without a row that make a silence,
LEAST_SILENCE = 10.0  # and seconds, since no network delivers every millisecond
GAP_ROWS = 64.0  # the memory of the usual gap
REGULAR = 0.35  # the most that gaps may scatter, as a share of it; random arrivals have 0.74

# Routines and drift
MATURE = 320  # rows before a key is given the memory for either
CELL = 1800.0  # seconds of the day that share one range
DAYS, WEEKS = 7, 3  # looked back on
STRAYS = 16  # rows in a row that it takes to believe a jump in time
PERIOD = 256  # rows that give one mean; each day gives another, in which routines cancel
FIRST_PERIODS = 8
DRIFT_NOISE = 2.0  # a drift has left all earlier means by this many steps from row to row,
DRIFT_WOBBLE = 3.0  # by this many times what a random walk would,
DRIFT_RANGE = 0.5  # and by this share of their range
DRIFT_PERIODS = 64.0  # the memory of the wobble, and the longest walk allowed for
DRIFT_REST = 12  # the fewest periods without a new extreme after which it has stopped
WANDERING = 100.0
WCAP = 4.0
