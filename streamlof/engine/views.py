"""A number's course in time: its running mean, and the running mean of its steps.

StreamLOF and Monitor each keep one at the start of their own record of a field, and choose its spans and
its clipping. docs/engine.md says why they do not share one.
"""

from typing import Annotated, Any

import numpy as np

from streamlof.engine.jit.compiler import inlined
from streamlof.engine.jit.structs import leading, records

COURSE = np.dtype(
    [
        ("readings", "<i8"),
        ("taken", "<f8"),  # the last reading, clipped if it was wild
        ("level", "<f8"),  # the mean of the latest readings
        ("roughness", "<f8"),  # and of the steps between them
    ]
)
Course = Annotated[Any, records(COURSE).dtype]
course_of = leading(COURSE)


@inlined
def next_course(
    course: Course, value: float, low: float, high: float, most_step: float, rate: float, step_rate: float
) -> tuple[float, float, float]:
    """`taken`, `level` and `roughness` with one more reading, which is kept between `low` and `high`.

    A rate is one over a mean's span. Until that many readings have come, all count alike.
    """
    if course.readings == 0:
        return value, value, 0.0
    taken, share = min(max(value, low), high), 1 / (course.readings + 1)
    step = min(abs(taken - course.taken), most_step)
    return (
        taken,
        course.level + max(rate, share) * (taken - course.level),
        course.roughness + max(step_rate, share) * (step - course.roughness),
    )


@inlined
def advance(course: Course, taken: float, level: float, roughness: float) -> None:
    """Learn what `next_course` gave."""
    course.readings += 1
    course.taken, course.level, course.roughness = taken, level, roughness
