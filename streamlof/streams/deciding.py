"""The decide stage, which makes `contamination` a share of all keys' rows together."""

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from streamlof.engine import budget
from streamlof.engine.budget import BUDGET
from streamlof.engine.jit.transfer import Held
from streamlof.engine.job import EXPLAIN, SCORE
from streamlof.state.records import Section, require
from streamlof.streams.stage import Stage
from streamlof.streams.work import Work

if TYPE_CHECKING:
    from streamlof.streams.stream import Stream

_ALERTS_HELD = 20  # the history is long enough for this many,
_SHORTEST, _LONGEST = 1000, 1_000_000  # within these bounds


class Deciding(Stage):
    """Until it has had enough scores, the verdicts of the stages before it stand."""

    name = "decide"
    needs = SCORE | EXPLAIN  # any row may turn out to be flagged

    def __init__(self, share: float) -> None:
        self._settings = {
            "share": share,
            "size": min(max(math.ceil(_ALERTS_HELD / share), _SHORTEST), _LONGEST),
        }

    @functools.cached_property
    def _budget(self) -> Held:
        return BUDGET.create(self._settings)

    def run(self, stream: "Stream", work: Work) -> None:
        work.job.call(budget.decide, self._budget.address, work.mode)

    def save(self) -> Section:
        state = BUDGET.read(self._budget.address)
        return state | {"history": state["history"][: state["count"]]}

    def load(self, stream: "Stream", section: Section) -> None:
        state = BUDGET.checked(self._settings | section)
        history, count, size = state["history"], state["count"], state["size"]
        require(size > 0 and len(history) == min(count, size) and np.isfinite(history).all(), "history")
        require(0 <= state["fitted"] <= count, "history")
        if all(state[name] == value for name, value in self._settings.items()):
            self._budget = BUDGET.create(state)
            return
        latest = np.roll(history, -(count % size))[-int(self._settings["size"]) :].copy()
        self._budget = BUDGET.create(self._settings | {"history": latest, "count": len(latest)})
        budget.refit.call(self._budget.address)
