"""What runs on the executors: one key's rows, put in order and given to that key's model."""

import functools
import gc
import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import pandas as pd
from pyspark.sql.streaming.state import GroupState

from .models import KeptModels, resumed
from .results import Results
from .rows import Reader

OUTPUT_SCHEMA = "row string, detection string"
# Spark refuses a checkpoint whose state schema differs, so this one must never change.
STATE_SCHEMA = "format int, snapshot binary"
STATE_FORMAT = 1

Scored = list[tuple[str | None, str]]  # as in OUTPUT_SCHEMA

_BATCH_ROWS = 10_000
_COLUMNS = pd.Index(["row", "detection"])
# In a model's memo: the stream's time at its key's last row, and the ending of its incidents' ids.
_HEARD, _ERA = "spark heard", "spark era"
_kept = KeptModels()


@dataclass(frozen=True)
class KeyScorer:
    template: Any  # a PerKey, or a Monitor of one
    results: Results
    read: Reader | None
    ordering: list[str]
    idle_seconds: float | None
    has_clock: bool  # the stream's event time is known, so silences can be told
    cache_bytes: float

    @functools.cached_property
    def _settings(self) -> bytes:
        return msgspec.json.encode(self.template.settings())

    def batch_function(self) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """A plain function, because `applyInPandas` would count a method's `self` as a parameter."""

        def score_group(group: pd.DataFrame) -> pd.DataFrame:
            model = self.template.clone()
            scored = self._score(model, group["row"].tolist())
            if self.has_clock and pd.notna(end := group["clock"].iloc[0]):
                scored += self._told(model, model.check_silence(end))
            return _frame(scored)

        return score_group

    def score_stream(
        self, key: Any, parts: Iterable[pd.DataFrame], state: GroupState
    ) -> Iterator[pd.DataFrame]:
        (name,) = key
        if state.hasTimedOut and not self.has_clock:
            state.remove()
            return
        model = self._resume(name, *state.get) if state.exists else self.template.clone()
        now = state.getCurrentWatermarkMs() / 1000 if self.has_clock else 0.0
        if state.hasTimedOut and now > _heard(model) + (self.idle_seconds or math.inf):
            state.remove()
            yield _frame(self._told(model, self._see_off(model, now - _lag(model))))
            return
        if state.hasTimedOut:  # a `tick` would move the model's clock, and so tie scores to the micro-batches
            scored = self._told(model, model.check_silence(now - _lag(model)))
        else:
            scored = self._score(model, [text for part in parts for text in part["row"].tolist()])
            if self.has_clock:
                model.memo[_HEARD] = repr(max(now, model.now or 0.0))
        _freeze_libraries()
        if isinstance(name, str):  # even a bad row is evidence of a role; rows with no key leave nothing
            snapshot = model.save()
            state.update((STATE_FORMAT, snapshot))
            self._set_timeout(model, state)
            _kept.keep((self._settings, name), snapshot, model, self.cache_bytes)
        yield _frame(scored)

    def _resume(self, name: str, state_format: int, snapshot: bytes) -> Any:
        if state_format != STATE_FORMAT:
            raise ValueError(
                f"the checkpoint has state format {state_format}; this release reads {STATE_FORMAT}"
            )
        model = _kept.take((self._settings, name), snapshot)
        return resumed(snapshot, self.template) if model is None else model

    # Time

    def _set_timeout(self, model: Any, state: GroupState) -> None:
        if self.has_clock:
            silent = (model.deadline or math.inf) + _lag(model)
            if (due := min(silent, _heard(model) + (self.idle_seconds or math.inf))) < math.inf:
                state.setTimeoutTimestamp(max(math.ceil(due * 1000), state.getCurrentWatermarkMs(), 1))
        elif self.idle_seconds:
            state.setTimeoutDuration(math.ceil(self.idle_seconds * 1000))

    def _see_off(self, model: Any, now: float) -> list[Any]:
        """The notices of an idle key, whose incidents close as it goes."""
        notices: list[Any] = model.check_silence(now)
        model.tune(max_idle=self.idle_seconds)
        return notices + list(model.tick(now))

    def _told(self, model: Any, notices: list[Any]) -> Scored:
        return [(None, self.results.of_notices(notices, model.memo.get(_ERA, "")))] if notices else []

    # Rows

    def _score(self, model: Any, texts: list[str]) -> Scored:
        placed, scored = [], Scored()
        for text in texts:
            row = msgspec.json.decode(text)
            row = self.read(row) if self.read else row
            place = [row[name] for name in self.ordering]
            if any(value is None or (type(value) is float and not math.isfinite(value)) for value in place):
                error = f"{' or '.join(self.ordering)} is null or not finite"
                scored.append((text, self.results.of_refusal(error)))
            else:
                placed.append((place, text, row))
        # Spark promises no order within a group, so the text settles ties: a retried task gets the same bits.
        placed.sort(key=lambda entry: entry[:2])
        if placed and self.idle_seconds:  # a key that starts again counts its incidents from 1 again
            model.memo.setdefault(_ERA, f"-{zlib.crc32(placed[0][1].encode()):08x}")
        for start in range(0, len(placed), _BATCH_ROWS):
            _, ordered, rows = zip(*placed[start : start + _BATCH_ROWS], strict=True)
            found = model.detect_many(list(rows), errors="mark")
            scored += zip(ordered, self.results.of_rows(found, model.memo.get(_ERA, "")), strict=True)
        return scored


@functools.cache
def _freeze_libraries() -> None:
    """A worker collects garbage after each task, and would take 80 ms to walk numba's and pandas' objects."""
    gc.collect()
    gc.freeze()


def _heard(model: Any) -> float:
    return float(model.memo.get(_HEARD, model.now or 0.0))


def _lag(model: Any) -> float:
    """A key whose rows run behind the stream's is awaited for as much longer."""
    return _heard(model) - float(model.now or 0.0)


def _frame(scored: Scored) -> pd.DataFrame:
    return pd.DataFrame(
        scored, columns=_COLUMNS, dtype=object
    )  # left to infer types, pandas takes far longer
