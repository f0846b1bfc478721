"""The constants of Entities, each with its reason. Times are in days. None is an amount or a field."""

SECONDS_A_DAY = 86_400.0
UNTIMED_STEP = 0.25  # on a stream without time, an entity's events are taken to be this far apart

# Habits: each entity's mean and spread of every number, on a log scale
LINEAR_BELOW = 0.01  # the log scale turns linear here, so that zero and negative values have a place
LEAST_SPREAD = 0.02  # a price that never moved may move by this much unremarked
HABIT_MEMORY = 500.0  # events
BORROWED_MEAN = 0.3  # a young entity leans on the whole stream's mean, as on this many events of its own
BORROWED_SPREAD = 3.0  # and on its variance, as on this many
OWN_VARIANCE = 0.5  # the part of the stream's variance that is taken to lie within one entity
KNOWN_FROM = 10.0  # values that the stream must have had in a column before habits judge it
CLIP = 3.0  # spreads: a refund or a glitch moves a habit no more than a value this far out
STREAM_CLIP = 5.0  # likewise for the whole stream, in factors of e
DISTRUST = 0.9  # a sure fraud still teaches a tenth as much, so that a lasting change is accepted

# Evidence: how odd an event is under all its keys
MOST_ODDITY = 3.0  # of the log of a detector's score, and of a habit's like measure
DETECTOR_WEIGHT = 0.75  # the greater of the two counts; in plain units, honest large amounts score high
SMALL_VALUES = 0.4  # an unusually small value counts this much of an unusually large one
LEAST_VARIANCE = 0.12  # of the evidence; on a very regular stream, slight oddity stays slight
# A big spender is odd at every terminal, so each account's usual excess of evidence is taken off.
PRIOR_EXCESSES, EXCESS_MEMORY = 6.0, 100.0  # events
OWN_HABIT = (
    2.0  # an event teaches that excess less, by this power, the further it is from the account's habit
)
GAIN, OFFSET = 1.6, -0.7  # from standardised evidence to the log of a likelihood ratio
KNEE = 2.0  # past this log the ratio grows only linearly: honest purchases have a heavy tail too
MOST_WEIGHT = 200.0  # the largest ratio that one event adds to a run, or to any count
STREAM_MEMORY = 20_000.0  # events
PRIOR_RATIOS = 100.0  # the mean ratio starts at 1, with the weight of this many events

# Runs: the chance that the account is in other hands
TAKEOVER = 0.002  # the chance that it starts at any one event
RUN_DAYS = 2.0
RUN_KEPT = 0.98  # at each event, so that a busy account does not drift into a run
RUN_FRAUD = 0.85  # the share of a run's events that are fraud
LONE_FRAUD = 0.0005  # the chance of a fraud outside any run, before labels tell more
EXTREME, EXTREME_GAIN = 4.0, 2.5  # past this log of the ratio that chance grows, so that one event can alert
LABELLED_LONE = 2.0  # times the share of events that labels show to be fraud
CAUTION = 4.0  # the ratios of one run are not independent, so its odds are overstated by about this
UNUSUAL = 2.0  # the ratio from which a reason counts an event as unusual
RUN_OVER = 0.005  # below this chance, the next unusual event starts a new count

# Marks: the values of an account's confirmed frauds
MARKED_FROM = 2.5  # spreads from its habit; a fraud of ordinary size must not taint ordinary purchases
MARK_WIDTH = 0.2  # of the fraud's distance from the habit, on either side
MARK_RATIO = 20.0

# Likeness: frauds counted by value, by deviation and by hour, against the frauds expected there
COARSE_STEPS, COARSE_BINS = 4.0, 64  # bins to each factor of e; coarse ones learn from few labels
FINE_STEPS, FINE_BINS = 16.0, 256  # fine ones find limits and favourite prices
DEVIATION_STEPS, DEVIATION_BINS = 2.0, 32
HOURS = 24
PRIOR_FRAUDS = 1.0  # added to both counts of a bin
YOUNG_PRIOR, YOUNG_FRAUDS = 8.0, 10.0  # and more while frauds are few, as every table credits each one
PRIOR_BINS = 30.0  # a young table takes the events to be spread over about this many bins
MOST_LIKENESS = 1e4  # either way; many fields that say the same would multiply without end
FRAUD_MEMORY, EVENT_MEMORY = 4_000.0, 2e6  # counts are halved here, so that old fashions fade

# Spells: from labels, the chance that an entity is partly or wholly compromised
PARTLY_FRAUD, WHOLLY_FRAUD = 0.4, 0.99  # the share of its events that are then fraud
PARTLY_ONSET, WHOLLY_ONSET = 1e-4, 1e-3  # a day
SPELL_DAYS = 25.0  # how long one lasts, until labels tell
ACCOUNT_SPELL_DAYS = 3.0  # an account is mostly blocked or abandoned sooner
SPELL_KEPT = 0.98  # at each label, so that honest ones clear an entity however close together they are
LONG_AGO = 1e4  # the time since the last label of an entity that has had none
SWITCH = 0.01  # between partly and wholly, at each label
PRIOR_SHARE, PRIOR_EVENTS = 0.005, 1_000.0  # the share of frauds before labels tell, and its weight
MOST_SHARE = 0.05  # labels of events that the model never saw must not make fraud seem common
MOST_INNOCENCE = 0.9  # a fraud that something else explains still counts a little
SPELL_OVER, SPELL_SURE = 0.1, 0.9  # chances: below the first, a fraud starts a new spell,
SPELL_GAP = 7.0  # unless it follows another within this time
AGE_STEPS, AGE_BINS = 8.0, 48  # bins to each factor of e in a spell's age: up to a year
PRIOR_LABELS = 5.0  # the weight of `SPELL_DAYS` in each of those bins
ACTIVITY_DAYS = 14.0  # the span over which an entity's rate of events is measured
HORIZON_LABELS = 10.0  # labels are taken to be complete up to the mean time of about the last so many frauds
LABELS_TOLD = 10  # a reason counts the frauds among this many, and this many honest ones clear any risk

# The score is 1 + log(1 + odds / ORDINARY_ODDS)
ORDINARY_ODDS = 0.02
THRESHOLD = 3.0  # odds of about 1 to 8

MOST_ACCOUNTS = 2_000  # past this many, an entity is taken to have seen every account
MOST_COLUMNS = 128  # later ones are judged by the detector alone
