"""The constants of StreamLOF's recipe, each with its reason. docs/stream-lof.md says what each part buys.

Distances are in deviations. Scores and thresholds are logarithms until they are reported.
"""

# The baseline
FIRST_SCORED = 8  # rows held before scores are worked out, so that the history is not empty at READY
READY = 30
MATURE = 1000  # rows held, past which neither k nor the patience grows
REFRESHES = 10  # for each window's, or history's, worth of rows
LEAST_K, MOST_K = 0.5, 1.0  # times the root of the rows held: above a clump of outliers, yet still local

# Its guard
GUARD = 1.3  # a row is suspect if its global factor is above this,
GUARD_GAP = 2.0  # and either one number is this far off, which spares the tails of ordinary data,
YOUNG_GAP = 2.0  # plus up to this while the window fills, so that each ordinary cluster gets in,
GUARD_CARRY = 0.2  # or the carry is this far above the history's median, as in an incident
GUARD_SHARE = 0.1  # it is admitted this much less often, so that an incident cannot hide itself
PATIENCE = 2000  # suspects in a row that make a change lasting; far fewer while young, to learn a slow cycle

# Scales
CLIP = 3.0  # averages cut values at this many times their 90th percentile, so a glitch cannot blind them
RESCALE = 1.5  # new weights cost a new graph, so they wait until one has moved by this factor
NOISE = 1e-13  # a difference below this share of a column's median is float noise
MOVED = 10.0  # a constant column that moves counts as this many usual distances
CATEGORY = 3.0  # the distance between unequal categories; any more, and every rare one is an alert,
RARE = 0.01  # but it grows with the count of numbers while at most this share of rows have a rare one
VANISHED = 1e-6  # a column has vanished when so long a run of missing values had this chance,
STALE = 0.05  # and returns as a new column if it missed this share of the baseline
LATE_POWER = 2.0  # a new column's weight grows with this power of its share of real values in the baseline
SAME = 1e-9  # rows this close are one repeated row
GAP_EMPHASIS = 2.0  # chance alone gives some short gaps, so the gap needs more weight to show a burst
TIE_SPLITTER = 2.0**23 + 1  # distances keep 30 bits, so that a change of units cannot break a tie

# The score
LOCAL_POWER = 0.4  # the share of LOF; the rest is the global factor's
SLACK = 1.0  # added to both sides of a global factor: a gap well under one deviation is never far
WIDEST = 0.6  # it is at most 1 + this times the widest gap in any column, for columns that move together
FLOOR = 0.02  # the least mean reach distance, so that near-equal rows cannot blow LOF up,
FLOOR_SHARE = 0.2  # or this share of the usual one, since a stuck sensor leaves a dense clump,
RESOLUTION_FLOOR = 0.5  # or this share of a resolution, so that a smaller change is never an alert
CARRY_RATE = 0.025  # the carry averages about the last 40 scores, since incidents last
CARRY_CAP = 3.0  # the most that one score can give it

# The threshold
HISTORY_ROWS = 1000
SHOULDER, REACH = 0.9, 5.0  # of the tail fit
NEAR = 1.7  # the fit is at least the global factor of a row this much farther out than usual,
FAR = 9.0  # and at most that of a row this much farther, so that outliers cannot raise it for long
LEAST_CEILING = 1.0  # with many features that upper limit would near 0
EASING = 4.0  # a run of odd rows lowers it by this times the carry's rise above the history's median,
EASING_FROM = 0.1  # less this, which is more than one outlier can add
LEAST_OWN = 0.2  # the least that an alert scores by itself: the carry alone flags nothing
DRIFT = 8.0  # or this times the history's median, which is near 0 without drift,
MOST_OWN = 0.9  # up to this;
DRIFT_SLOPE = 0.5  # it grows with the carry, to keep ahead of a wandering level
SHARED_DAMPING = 0.25  # being unlike other keys is weaker evidence than being unlike oneself

# The recent window, which finds spikes on a drifting stream
RECENT_ROWS = 64  # few enough that drift does not smear them
RECENT_K = 4
RECENT_REFRESH = 8  # rows between new scales, which bounds the alerts after a stuck sensor
RECENT_FROM = 300  # rows learnt; until then the baseline is itself recent
RECENT_SHOULDER, RECENT_REACH = 0.97, 2.3  # of the tail fit: so few rows give the gaps a long tail
RECENT_LEAST_CUT = 1.0
SPIKE_POWER = 4.0  # a spike's excess counts this many times, so that it outranks drift,
SPIKE_CAP = 1.3  # up to this, so that it does not outrank a real incident
