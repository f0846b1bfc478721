"""What is kept of one key. Python owns the arrays and grows them; kernels only change their contents."""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype, types

from streamlof.engine.jit.compiler import entry
from streamlof.engine.jit.structs import Ints, address_of, new, struct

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


def _layout(ints: str, floats: str) -> np.dtype:
    return np.dtype([(name, "<i8") for name in ints.split()] + [(name, "<f8") for name in floats.split()])


SIDE = _layout(
    "blocks waited",
    "current pending "  # the extremes of this block and the last, neither yet learnt
    "usual scatter record unit "
    "once "  # the greatest lead over the usual extreme, however little of it was learnt
    "cap",  # a line past which a fault was confirmed
)
FIELD = _layout(
    "column is_rate wake in_run two_levels rows quarters absent moved calm calm_side sudden "
    "novel_view novel_side lasting_view lasting_side "  # the most novel, and a running mean that is
    "held held_side held_rows streak shifted "  # the mean that holds the incident open; VALUE for none
    "blamed_view blamed_side paged "
    "condemned",  # a bit for each side on which a fault was confirmed
    "last taken jump level spread day week noise novelty lasting "
    "later_high later_low "  # of the readings since it was first judged, until those are checked
    "mean off_mean off_day off_week "  # how far readings lie from their mean, and from each routine
    "burden "  # the rows for which the field has lately been held
    "blame far observed low high "  # its part in the sudden incident, if blame is above 0
    "line highest lowest widest "  # and what feedback on that needs
    "pardon_up pardon_down pardon_jump",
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


Side = Annotated[Any, from_dtype(SIDE)]
Field = Annotated[Any, from_dtype(FIELD)]
Habit = Annotated[Any, from_dtype(HABIT)]
Trend = Annotated[Any, from_dtype(TREND)]
Incident = Annotated[Any, from_dtype(INCIDENT)]
Key = Annotated[Any, from_dtype(KEY)]
Keys = Annotated[Any, from_dtype(KEY)[::1]]
Fields = Annotated[Any, from_dtype(FIELD)[::1]]
Incidents = Annotated[Any, from_dtype(INCIDENT)[::1]]
Habits = Annotated[Any, from_dtype(HABIT)[:, ::1]]
Bands = Annotated[Any, from_dtype(BAND)[:, ::1]]
Trends = Annotated[Any, from_dtype(TREND)[:, ::1]]
Sides = Annotated[Any, from_dtype(SIDE)[:, :, ::1]]
Truths = Annotated[Any, types.boolean[::1]]
Cells = Annotated[Any, types.float64[:, :, ::1]]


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


@entry
def new_watch() -> tuple[Watch, int]:
    watch = new(Watch)
    return watch, address_of(watch)


@entry
def bind(
    watch: Watch,
    seat: int,
    key: Keys,
    incidents: Incidents,
    fields: Fields,
    sides: Sides,
    habits: Habits,
    trends: Trends,
    bands: Bands,
    cells: Cells,
) -> None:
    watch.layout, watch.numbers = -1, np.zeros(len(fields), np.int64)
    watch.seat, watch.key, watch.incidents, watch.fields = seat, key, incidents, fields
    watch.sides, watch.habits, watch.trends, watch.bands, watch.cells = sides, habits, trends, bands, cells
