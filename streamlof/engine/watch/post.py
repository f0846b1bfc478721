"""What the watchers of all keys share."""

import functools
import math

import numpy as np

from streamlof.engine.jit.structs import Floats, Ints, struct
from streamlof.engine.jit.transfer import Held, Transfer

UNWATCHED, NUMBER, PRESENCE, ANY = range(4)  # what is watched of a column; of ANY, only its blame
EARLIEST, HEARD = range(2)


@struct
class Shared:
    bar: float
    kinds: Ints  # by column number
    ignored: Ints  # likewise, a bit for each side that may not page
    deadlines: Floats  # by seat, the time by which each key's next row is due
    times: Floats  # one that is never after the first deadline, and the clock at the last row of any key


SHARED = Transfer(Shared)


class Post:
    """Python's side of `Shared`."""

    def __init__(self, bar: float) -> None:
        self._bar, self._times, self.deadlines = bar, np.array([math.inf, -math.inf]), np.full(2, math.inf)

    @functools.cached_property
    def _held(self) -> Held:
        return SHARED.create({"bar": self._bar, "times": self._times, "deadlines": self.deadlines})

    @functools.cached_property
    def address(self) -> int:
        return self._held.address

    @property
    def heard(self) -> float:
        return self._times[HEARD].item()

    @heard.setter
    def heard(self, clock: float) -> None:
        self._times[HEARD] = clock

    def set_columns(self, kinds: Ints, ignored: Ints) -> None:
        SHARED.write(self.address, {"kinds": kinds, "ignored": ignored})

    def set_deadline(self, seat: int, deadline: float) -> None:
        if seat >= len(self.deadlines):
            self.deadlines = np.concatenate([self.deadlines, np.full(seat, math.inf)])
            SHARED.write(self.address, {"deadlines": self.deadlines})
        self.deadlines[seat] = deadline
        self._times[EARLIEST] = min(self._times[EARLIEST], deadline)
