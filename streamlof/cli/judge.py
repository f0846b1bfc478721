"""The model's part of a run: it is given each batch with its times, and any labels that are due."""

import copy
import warnings
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

import streamlof
from streamlof.cli.labels import Labels
from streamlof.cli.model import Outline
from streamlof.cli.replay import Replay
from streamlof.cli.request import Request
from streamlof.io.errors import InputError
from streamlof.io.prepare import Prepared
from streamlof.io.scored import Scored
from streamlof.io.times import seconds_of
from streamlof.io.uniform import as_table_if_uniform


class Judge:
    def __init__(self, request: Request, model: Any, outline: Outline, labels: Labels | None) -> None:
        self._model, self._learn, self._labels = model, request.learn, labels
        self._has_own_time = outline.fields.time is not None
        self._last_time, self._has_wild_times = model.now, False
        self._saved_clock = model.now if request.learn else None  # until the first batch
        self.replay = None if request.label_delay is None else Replay(request.label_delay)
        self.monitor = model if isinstance(model, streamlof.Monitor) else None
        if self.monitor and not request.learn:
            # Watching is learning, so a copy does it, where incidents are asked for.
            self.monitor = copy.deepcopy(model) if request.incidents or request.report or labels else None
        for start, end in (_span(text, outline.timezone or "UTC") for text in request.mute):
            if self.monitor:
                self.monitor.mute(start, end)

    def pieces(self, batches: Iterable[Prepared]) -> Iterator[tuple[Prepared, float]]:
        """What `score` takes."""
        for prepared in batches:
            yield from self.replay.steps(prepared) if self.replay else [(prepared, np.nan)]

    def score(self, piece: tuple[Prepared, float]) -> Scored:
        (prepared, now), model = piece, self._model
        rows, times = as_table_if_uniform(prepared.rows), self._unasked_times(prepared)
        if self._saved_clock is not None:
            self._check_resumption(prepared, self._saved_clock)
        if self.replay:
            self.replay.tell(model, now)
        found = model.detect_many(rows, times, errors="mark", learn=self._learn)
        if times is not None and self._learn and not self._has_wild_times:
            for index in np.flatnonzero(np.abs(found.times - times) > 1)[:1].tolist():
                self._has_wild_times = True
                problem = f"{prepared.batch.where(index)}: the time is over a year from those before it"
                warnings.warn(f"{problem}. Such rows are taken to follow the one before.", stacklevel=1)
        if self.replay and self._labels:
            self.replay.hold(prepared, self._labels.read(prepared.batch), found, now)
        if self.monitor and self.monitor is not model:
            watched = self.monitor.detect_many(rows, times, errors="mark")
            found.notices, found.in_incident = watched.notices, watched.in_incident
        return Scored(prepared, found)

    def _check_resumption(self, prepared: Prepared, clock: float) -> None:
        self._saved_clock = None
        if prepared.times is None:
            problem = (
                "The saved model has had times, and this input has none: routines and silences go unwatched."
            )
        elif np.mean(seconds_of(prepared.times) < clock) > 0.5:
            problem = (
                "This input starts before the saved model's last row. Rows that it has had are learnt twice."
            )
        else:
            return
        warnings.warn(problem, stacklevel=1)

    def _unasked_times(self, prepared: Prepared) -> NDArray[np.float64] | None:
        """A row whose time cannot be read takes the last one that could."""
        if self._has_own_time or prepared.times is None:
            return None
        times = seconds_of(pc.fill_null_forward(prepared.times))
        if (unknown := np.isnan(times)).any():
            if self._last_time is None and unknown.all():
                return None
            times = np.where(
                unknown, times[unknown.sum()] if self._last_time is None else self._last_time, times
            )
        self._last_time = times[-1]
        return times


def _span(text: str, zone: str) -> list[float]:
    try:
        start, end = (datetime.fromisoformat(part.strip()) for part in text.split("/"))
    except ValueError:
        raise InputError(
            f"--mute takes two ISO times, as in 2026-03-01T08:00/2026-03-01T12:00, not {text!r}."
        ) from None
    span = [
        (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))).timestamp()
        for moment in (start, end)
    ]
    if span[0] >= span[1]:
        raise InputError(f"--mute {text} does not end after it starts.")
    return span
