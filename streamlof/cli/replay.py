"""A labelled file as production would see it: each label reaches the model only some time after its event."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from streamlof.io.prepare import Prepared
from streamlof.io.times import seconds_of

_LONGEST_STEP, _STEPS = 3600.0, 24
_WITNESSES = 5  # rows in a row that must have reached a time, so that one wrong clock lets no label in early


class _Waiting(NamedTuple):
    rows: Any
    labels: NDArray[np.int8]
    due: NDArray[np.float64]


class Replay:
    """Labels go in at fixed steps of event time, so that results do not depend on the size of batches."""

    def __init__(self, delay: float) -> None:
        self._delay, self._step = delay, min(max(delay / _STEPS, 1.0), _LONGEST_STEP)
        self._recent, self._now = np.full(_WITNESSES - 1, -np.inf), -np.inf
        self._waiting: list[_Waiting] = []

    @property
    def waiting(self) -> int:
        return sum(len(part.due) for part in self._waiting)

    def steps(self, prepared: Prepared) -> Iterator[tuple[Prepared, float]]:
        """The batch, cut where a step begins, with the time at which each piece's step did."""
        times = np.concatenate([self._recent, seconds_of(prepared.times)])
        self._recent = times[1 - _WITNESSES :]
        reached = np.fmin.reduce(sliding_window_view(times, _WITNESSES), axis=1)
        nows = np.fmax.accumulate(np.fmax(np.floor(reached / self._step) * self._step, self._now))
        self._now = nows[-1]
        cuts = [0, *(np.flatnonzero(nows[1:] != nows[:-1]) + 1).tolist(), len(nows)]
        return ((prepared.part(start, end), nows[start]) for start, end in itertools.pairwise(cuts))

    def tell(self, model: Any, now: float) -> None:
        """Give the model the labels that were due before `now`."""
        waiting = []
        for part in self._waiting:
            if part.due.min() < now:
                due, part = _chosen(part, part.due < now), _chosen(part, part.due >= now)
                model.learn_labels(due.rows, due.labels)
            if len(part.due):
                waiting.append(part)
        self._waiting = waiting

    def hold(self, prepared: Prepared, labels: NDArray[np.int8], found: Any, now: float) -> None:
        """An event from a clock that is behind waits from `now`."""
        due = np.fmax(seconds_of(prepared.times), now) + self._delay
        if (usable := (labels >= 0) & ~np.isnan(found.score)).any():
            self._waiting.append(_chosen(_Waiting(prepared.rows, labels, due), usable))


def _chosen(part: _Waiting, mask: NDArray[np.bool_]) -> _Waiting:
    rows = (
        list(itertools.compress(part.rows, mask)) if isinstance(part.rows, list) else part.rows.filter(mask)
    )
    return _Waiting(rows, part.labels[mask], part.due[mask])
