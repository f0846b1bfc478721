"""The constants of Monitor's watchers, each with its reason. docs/on-call.md says which data set them.

Novelty is how far a view lies past its record, in units of its own tail. The bar is the novelty that pages.
"""

# Envelopes
BLOCK = 32  # rows that give one extreme; a block is learnt one block late, so that a ramp cannot hide itself
FIRST_BLOCKS = 3  # learnt before a view is judged
USUAL_BLOCKS = 64  # the memory of the usual extreme and of its scatter
RECORD_BLOCKS = 800  # the memory of the record
LESSON = 1.2  # the most units that one block adds to a record, so that a glitch cannot blind a view,
TWICE = 0.3  # or this share of a lead that has come before, so that a habit is learnt however far it goes
BULK = (
    2.5  # usual ranges past which a value moves no mean, so that a recurring glitch dulls only its own side
)
FALSE_START = 6.0  # times the later range: first blocks that went so far held a glitch, and are forgotten
CLIMB = 4  # blocks for which a broken routine is not learnt while it is still getting worse

# The unit is the scatter of the extremes, plus:
WIDTH = 0.4  # this share of the usual range, for bounded and coarse readings;
TAIL = 0.2  # this share of the record's lead, for heavy tails,
TAIL_CROWD = 3.0  # and more with the log of the count of fields, where the lead is long beside the range;
ROUTINE_WIDTH = 0.1  # and for a routine, which has no range until it is broken, this share of the value's
# It is doubled at:
YOUTH = 300.0  # this many rows, which wears off with their cube,
WANDERING = 100.0  # and at this many independent rows.
STEADY = 0.25  # Rows are independent while the scatter is within this share of the usual range.

# Views
LEVEL_ROWS = 20.0
SPREAD_ROWS = 16.0
ROUTINE_ROWS = 10.0
CLIP = 0.5  # units past the record at which running means cut a value
EVEN = 0.3  # a fall of spread counts where its least on record is this share of its usual greatest
SUDDEN = 4.0  # usual steps that make one reading a spike
DEBUT = 6.0  # the novelty of a constant that moves, shared with the key's other constants that have moved
EXCUSE = 0.1  # a routine excuses this share more than it has ever done
CALM_ROWS = 40  # after an excused move, its wake in the running means is excused too
WAKE_ROWS = 100  # after a field's shift, in which the detector's own running means may still blame it
YOUNG_SCORE = 1.0  # the unit of the detector's log score, past its threshold, until its own is known
ALERT_ROWS = 64.0  # the memory of the share of rows that the detector flags
RUN_UNIT = 0.7  # the unit of that share's rise, which is blamed on a field outside its usual range,
RUN_BLOCKS = 64  # once that range is well known

# The bar
BAR = 1.1  # at the default sensitivity,
BAR_RANGE = 3.2  # and the log of how much it falls from sensitivity 0 to 1
CROWD = 0.1  # it grows with the log of the count of fields, since each has its own chances,
RESTLESS = 4.0  # and with the key's mean novelty: one that often breaks records must break them by more
RESTLESS_FROM = 0.5  # that mean counts novelty from here, which plain noise seldom reaches,
RESTLESS_CAP = 2.0  # and no more than this from one block,
RESTLESS_BLOCKS = 100.0  # over this many
OTHER_VIEWS = 0.3  # the weight of a field's views other than the most novel
OTHERS = 0.7  # that of fields other than the most novel, times the detector's score over its threshold,
MOST_AGREEMENT = 10.0  # up to this ratio

# Incidents
JOIN = 0.5  # the share of the bar at which a field is named in an incident that is open
HOLD = 0.7  # and that at which a running mean holds it open, though no sooner than at the default,
HOLD_SCATTER = 3.0  # until it is back within this many scatters of its usual extreme
HOLD_UNIT = 1.0  # or this many units
HOLD_BLOCKS = 10  # learnt before a field can hold,
HOLD_STEADY = 0.5  # which takes this much steadiness,
LEAP = 4.0  # or this many times the bar
FED = 0.5  # a reading bears a shifted mean out if it is this share as far away
LASTING = 8  # such readings in a row make a shift,
LONG_HOLD = 100  # and so do this many rows held, after which it sets no record
PLAINLY = 1.5  # halves of the usual range, which no ordinary reading reaches: the fault shows again
QUIET = 30  # ordinary rows that close an incident
SETTLE = 12  # rows after a page in which the fault is still showing its size
WORSE = 2.5  # how much farther it must then go to page again
FADING = 2000.0  # rows over which a page's size is forgotten, as the fault eases
PATIENCE = 3000  # rows after which a shift is accepted,
LEAST_WAIT = 86_400.0  # and seconds, where there is time
FORGIVING = 0.1  # an ordinary row takes this much off a field's count of shifted rows

# Stuck, missing and silent
FIRST_RUNS = 30  # changes, readings or gaps seen before their absence means anything
LEAST_STUCK = 20.0  # rows
LEAST_MISSING = 10.0
LONGER = 4.0  # times the longest run remembered,
STICKY = 20.0  # and this many times more where repeats are the rule, since their lengths have a long tail
RUN_ROWS = 20_000.0  # the memory of that
LEAST_GAPS = 5.0  # usual gaps without a row that make a silence,
LEAST_SILENCE = 10.0  # and seconds, since no network delivers every millisecond
GAP_ROWS = 64.0  # the memory of the usual gap
REGULAR = 0.35  # the most that gaps may scatter, as a share of it; random arrivals have 0.74

# Routines and drift
MATURE = 320  # rows before a key is given the memory for either
CELL = 1800.0  # seconds of the day that share one range
DAYS = 7  # looked back on,
WEEKS = 3  # and weeks
STRAYS = 16  # rows in a row that it takes to believe a jump in time
QUARTERS = 672.0  # quarter hours over which a routine's errors are set against those of a plain mean;
DOUBT_FROM = 0.6  # past this share of them it may be chance,
DOUBT = 8.0  # and its unit grows this fast
PERIOD = 256  # rows that give one mean; each day gives another, in which routines cancel
FIRST_PERIODS = 8  # a drift has made this many new extremes, which no step does,
DRIFT_NOISE = 2.0  # and has left all earlier means by this many steps from row to row,
DRIFT_WOBBLE = 3.0  # by this many times what a random walk would,
DRIFT_RANGE = 0.5  # and by this share of their range
DRIFT_PERIODS = 64.0  # the memory of the wobble, and the longest walk allowed for
DRIFT_REST = 12  # the fewest periods without a new extreme after which it has stopped
