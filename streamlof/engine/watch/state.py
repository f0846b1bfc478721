"""What is kept of one key. Python grows the arrays; kernels change their contents, and pack them."""

from typing import Annotated, Any

import numpy as np

from streamlof.engine.jit.structs import Ints, records, struct
from streamlof.engine.views import COURSE

# The views of a field. The running means among them can hold an incident open.
VALUE, JUMP, LEVEL, SPREAD, DAY, WEEK = range(6)
YOUNG_VIEWS, VIEWS = 4, 6
UP, DOWN = 0, 1  # the lower side is kept negated, so that one routine serves both

NO_CAUSE, OUTLIER, SHIFT, DRIFT, STUCK, MISSING = range(6)
NO_NEWS, OPENED, ESCALATED, CLOSED = range(4)
SUDDEN, SLOW, OF_FIELD = range(3)  # a key's incidents; each field has one more, from OF_FIELD on
SCORE = 0  # the detector's log score is watched as the first field
REPEATS, ABSENCES = 0, 1
BY_ROWS, BY_DAYS = 0, 1


def _layout(ints: str, floats: str, *first: Any) -> np.dtype:
    whole, real = [(name, "<i8") for name in ints.split()], [(name, "<f8") for name in floats.split()]
    return np.dtype([*first, *whole, *real])


SIDE = _layout(
    "blocks waited",
    "current pending "  # the extremes of this block and the last, neither yet learnt
    "usual scatter record unit "
    "once "  # the greatest lead over the usual extreme, however little of it was learnt
    "cap",  # a line past which a fault was confirmed
)
FIELD = _layout(
    "column is_rate wake in_run two_levels quarters absent moved calm calm_side sudden "
    "novel_view novel_side lasting_view lasting_side "  # the most novel, and a running mean that is
    "held held_side held_rows streak shifted "  # the mean that holds the incident open; VALUE for none
    "blamed_view blamed_side paged "
    "condemned",  # a bit for each side on which a fault was confirmed
    "last jump day week noise novelty lasting "
    "later_high later_low "  # of the readings since it was first judged, until those are checked
    "mean off_mean off_day off_week "  # how far readings lie from their mean, and from each routine
    "burden "  # the rows for which the field has lately been held
    "blame far observed low high "  # its part in the sudden incident, if blame is above 0
    "line highest lowest widest "  # and what feedback on that needs
    "pardon_up pardon_down pardon_jump",
    *COURSE.descr,
)
HABIT = _layout("run runs rows paged verdict", "longest unspoilt since rest value")
BAND = _layout("", "day week excuse")  # how far one side went at this time on earlier days
TREND = _layout(
    "rows periods run climbs rested side drifting drifted pardoned condemned",
    "total mean step wobble top bottom high low limit far reached",
)
INCIDENT = _layout(
    "open news cause rows quiet since_page joined accepted verdict serial",
    "start last peak far told",
)
KEY = _layout(
    "rows debuts first_cell last_cell strays quarter today gaps silent silence_verdict blamed also_blamed",
    "alerts usual_alerts restless novelty time heard excused gap gap_scatter longest_gap allowance",
)


Side = Annotated[Any, records(SIDE).dtype]
Field = Annotated[Any, records(FIELD).dtype]
Habit = Annotated[Any, records(HABIT).dtype]
Trend = Annotated[Any, records(TREND).dtype]
Incident = Annotated[Any, records(INCIDENT).dtype]
Key = Annotated[Any, records(KEY).dtype]
Keys = Annotated[Any, records(KEY)]
Fields = Annotated[Any, records(FIELD)]
Incidents = Annotated[Any, records(INCIDENT)]
Habits = Annotated[Any, records(HABIT, 2)]
Bands = Annotated[Any, records(BAND, 2)]
Trends = Annotated[Any, records(TREND, 2)]
Sides = Annotated[Any, records(SIDE, 3)]
Truths = Annotated[Any, records(np.dtype(bool))]
Cells = Annotated[Any, records(np.dtype(float), 3)]


@struct
class Watch:
    key: Keys  # of one
    incidents: Incidents
    fields: Fields
    sides: Sides  # by field, view and side
    habits: Habits
    trends: Trends  # this and the rest are empty until the key is mature
    bands: Bands
    cells: Cells  # by field, half hour and side
    seat: int  # among the deadlines; 0 until Python has met the key
    layout: int  # the job's layout for which `numbers` holds
    numbers: Ints  # each field's column in a job
    packed: Ints  # unless empty, it stands for every array from `incidents` to `cells`; see `packing.py`
