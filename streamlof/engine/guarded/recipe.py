"""The constants of StreamLOF's recipe, each with its reason. docs/evaluation.md says what each part buys.

Distances are in deviations. Scores and thresholds are logarithms until they are reported.
"""

# The baseline
FIRST_SCORED = 15  # rows held, so that READY has a history; also the fewest admitted between refreshes
READY = 30
SETTLED = 100  # rows, or readings of a column, that it takes to show a cluster or a habit
MATURE = 1000  # rows held, past which neither k nor the patience grows; and the scores that the history holds
REFRESHES = 10  # for each window's, or history's, worth of rows
FEWEST_K = 5  # so that the first rows of a fault do not hide the rest; the most is the root of the rows held
CLUSTER_SHARE = 0.25  # k is at most this share of the usual cluster, so that it fits in the smaller ones
CLUSTER_EDGE = 1.31  # a cluster ends where the next neighbour is this many times as far
PROBES = 9  # rows whose clusters are measured

# Its guard
GUARD = 1.2  # a row is suspect if its global factor is above this,
GUARD_GAP = 2.0  # and one number is this far off (more while young or among clusters, so that each gets in),
INCIDENT = 0.15  # or the carry is this far above the history's median
GUARD_SHARE = 0.1  # it is admitted this much less often, so that an incident cannot hide itself
PATIENCE = 2000  # suspects in a row that make a change lasting; fewer while young, or with a short memory

# Scales
CLIP = 4.0  # averages cut values at this many times their 90th percentile, so a glitch cannot blind them
WANDER = 2.0  # a column that only wanders has a scale this much wider, since it will go on to new levels
HABIT = 8  # moves in the memory, after the first two, that make a column's least step its resolution
COARSE = 2.0  # a scale is at least this many resolutions, so that a rare flag is no huge step
RESCALE = 1.5  # new weights cost a new graph, so they wait until one has moved by this factor
NOISE = 1e-13  # a difference below this share of a value is float noise
MOVED = 10.0  # a constant column that moves counts as this many usual distances
CATEGORY = 3.0  # the distance between unequal categories; any more, and every rare one is an alert,
RARE = 0.01  # but it grows with the count of numbers while at most this share of rows have a rare one
VANISHED = 1e-6  # a column has vanished when so long a run of missing values had this chance
DONORS = 256  # the newest rows of the baseline, among which a missing value is looked up
SAME = 1e-9  # rows this close are one repeated row
GAP_EMPHASIS = 2.0  # chance alone gives some short gaps, so the gap needs more weight to show a burst
TIE_SPLITTER = 2.0**23 + 1  # distances keep 30 bits, so that a change of units cannot break a tie

# Running totals
CLIMB = 25  # rises that make a column a total, and that one fall takes back

# The score
LOCAL_POWER = 0.4  # the share of LOF; the rest is the global factor's
SLACK = 1.0  # added to both sides of a ratio of distances: a gap well under one deviation is never far
WIDEST = 0.6  # the global factor is at most 1 + this times the widest gap, for columns that move together
FLOOR = 0.02  # the least mean reach distance, so that near-equal rows cannot blow LOF up
RATE = 0.025  # the carry and the views average about the last 40 rows, since incidents last
SPARSE = 3.0  # the usual distance at which they count half, if no number remembers its past
GLITCH = 10.0  # the views take no value as farther off than this, so that one cannot blind them
SHAPE = 2.5  # a view counts for little until it is this many of its own deviations off,
SHAPE_CAP = 15.0  # and no more past this many, or one near-constant column would outrank all else
SHAPE_FLOOR = 0.1  # the least that such a deviation is, in resolutions
SPIKE_SCORE = 2.4  # the most that a spike scores above the threshold: more than drift, less than an incident

# The threshold
SHOULDER, REACH = 0.9, 5.0  # of the tail fit
NEAR = 1.5  # the fit is at least the global factor of a row this much farther out than usual,
FAR = 8.0  # and at most that of a row this much farther, so that outliers cannot raise it for long
LEAST_CEILING = 1.0  # with many features that upper limit would near 0
LEAST_OWN = 0.25  # the least that an alert scores by itself: the carry alone flags nothing
SPIKE_SHOULDER, SPIKE_REACH = 0.97, 1.8  # of the spikes' own tail fit,
LEAST_SPIKE = 4.0  # which is at least this many usual steps
SHARED_DAMPING = 0.25  # being unlike other keys is weaker evidence than being unlike oneself
