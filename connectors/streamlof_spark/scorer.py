"""What runs on the executors: one key's rows, put in order and given to that key's model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import pandas as pd
from pyspark.sql.streaming.state import GroupState

import streamlof

OUTPUT_SCHEMA = "row string, detection string"
DETECTION_SCHEMA = """
    score double, is_outlier boolean, threshold double, ready boolean, kind string,
    reasons array<struct<feature: string, share: double, observed: string, expected: string>>, error string
"""
# Spark refuses a checkpoint whose state schema differs, so this one must never change.
STATE_SCHEMA = "format int, snapshot binary"
STATE_FORMAT = 1

_COLUMNS = ("score", "is_outlier", "threshold", "ready", "kind", "error")
_BATCH_ROWS = 10_000


@dataclass(frozen=True)
class KeyScorer:
    template: "streamlof.PerKey"
    ordering: list[str]
    floating: list[str]  # ordering columns of floats, whose NaN and infinities arrive as text
    idle_ms: int | None

    def batch_function(self) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """A plain function, because `applyInPandas` would count a method's `self` as a parameter."""

        def score_group(group: pd.DataFrame) -> pd.DataFrame:
            return self._score(self.template.clone(), group["row"].tolist())

        return score_group

    def score_stream(
        self, key: Any, parts: Iterable[pd.DataFrame], state: GroupState
    ) -> Iterator[pd.DataFrame]:
        if state.hasTimedOut:
            state.remove()
            return
        model = self._resume(*state.get) if state.exists else self.template.clone()
        scored = self._score(model, [text for part in parts for text in part["row"].tolist()])
        if len(model.keys):
            state.update((STATE_FORMAT, model.save()))
            if self.idle_ms:
                state.setTimeoutDuration(self.idle_ms)
        yield scored

    def _resume(self, state_format: int, snapshot: bytes) -> "streamlof.PerKey":
        if state_format != STATE_FORMAT:
            raise ValueError(
                f"the checkpoint has state format {state_format}; this release reads {STATE_FORMAT}"
            )
        model = streamlof.load(bytes(snapshot))
        if model.settings() != self.template.settings():
            raise ValueError(
                f"the saved models have the settings {model.settings()}, not {self.template.settings()}: "
                "put the settings back, or start new models with a new checkpointLocation"
            )
        return model

    def _score(self, model: "streamlof.PerKey", texts: list[str]) -> pd.DataFrame:
        placed, rows, detections = [], [], []
        for text in texts:
            row = msgspec.json.decode(text)
            place = [row[name] for name in self.ordering]
            if None in place or any(isinstance(row[name], str) for name in self.floating):
                rows.append(text)
                detections.append(_refusal(f"{' or '.join(self.ordering)} is null or not finite"))
            else:
                placed.append((place, text, row))
        # Spark promises no order within a group, so the text settles ties: a retried task gets the same bits.
        placed.sort(key=lambda entry: entry[:2])
        rows += [text for _, text, _ in placed]
        for start in range(0, len(placed), _BATCH_ROWS):
            found = model.detect_many([row for *_, row in placed[start : start + _BATCH_ROWS]], errors="mark")
            detections += _describe(found)
        return pd.DataFrame({"row": rows, "detection": detections})


def _describe(found: "streamlof.Detections") -> list[str]:
    """JSON writes a bad row's NaN score as null, which suits Spark: there NaN is greater than any number."""
    columns = [getattr(found, name).tolist() for name in _COLUMNS]
    reasons = [[reason._asdict() for reason in row or ()] for row in found.reasons]
    return [
        _json(zip((*_COLUMNS, "reasons"), row, strict=True)) for row in zip(*columns, reasons, strict=True)
    ]


def _refusal(error: str) -> str:
    return _json({"is_outlier": False, "ready": False, "reasons": [], "error": error}.items())


def _json(items: Iterable[tuple[str, Any]]) -> str:
    return msgspec.json.encode(dict(items)).decode()
