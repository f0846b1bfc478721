"""How well the scores and alerts match a column of known outliers."""

import array
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

import streamlof
from streamlof.cli.faults import Faults
from streamlof.cli.queue import DailyQueue
from streamlof.io.errors import InputError
from streamlof.io.reading.batch import InputBatch
from streamlof.io.scored import Scored

_WORDS = dict.fromkeys(("true", "t", "yes", "y", "anomaly", "anomalous", "outlier", "fraud", "attack"), 1)
_WORDS |= dict.fromkeys(("false", "f", "no", "n", "normal", "inlier", "ok", "benign"), 0)
_MISSING, _UNKNOWN = -1, -2


def ranking_figures(outliers: NDArray[np.float64], others: NDArray[np.float64]) -> tuple[float, float]:
    """ROC AUC and average precision, from the sorted scores of each class. Ties count as in scikit-learn."""
    below, not_above = (np.searchsorted(others, outliers, side) for side in ("left", "right"))
    found = len(outliers) - np.searchsorted(outliers, outliers, "left")
    precision = found / (found + len(others) - below)
    return float(np.mean(below + not_above) / (2 * len(others))), float(precision.mean())


class Labels:
    """Holds eight bytes for each labelled row, since exact ranks need every score."""

    def __init__(
        self, name: str, positive: str | None, first: InputBatch | None, keys: Sequence[str]
    ) -> None:
        self.name, self._positive, self._keys = name, positive, keys
        self.faults: Faults | None = None
        self.queue: DailyQueue | None = None
        self._scores = (array.array("d"), array.array("d"))
        self._alerts = [0, 0]
        self.unlabelled = 0
        if first:
            unknown = [i for i in np.flatnonzero(self.read(first) == _UNKNOWN) if i not in first.errors]
            if len(unknown) > len(first) / 100:
                raise InputError(
                    f"--label: {first.text(name)[unknown[0]].as_py()!r} in {name!r} is neither 0 nor 1. "
                    "Name the value that marks an outlier with --positive."
                )

    @property
    def outliers(self) -> int:
        return len(self._scores[1])

    def read(self, batch: InputBatch) -> NDArray[np.int8]:
        """1 for an outlier, 0 for an ordinary row, and less where the label does not say."""
        coded = batch.text(self.name).fill_null("").dictionary_encode()
        meanings = np.array([self._meaning(value) for value in coded.dictionary.to_pylist()], np.int8)
        return meanings[coded.indices.to_numpy()]

    def _meaning(self, value: str) -> int:
        if self._positive is not None and _canonical(value) == _canonical(self._positive):
            return 1
        if streamlof.infer_role("", value) is None:
            return _MISSING
        if self._positive is not None:
            return 0
        return (_WORDS | {"0": 0, "1": 1}).get(_canonical(value), _UNKNOWN)

    def add(self, scored: Scored) -> None:
        found, batch = scored.found, scored.batch
        labels, good = self.read(batch), ~np.isnan(found.score)
        self.unlabelled += int(np.sum(good & (labels < 0)))
        for label in (0, 1):
            rows = good & (labels == label)
            self._scores[label].frombytes(found.score[rows].tobytes())
            self._alerts[label] += int(found.is_outlier[rows].sum())
        if self.faults or self.queue:
            parts = [pc.utf8_trim_whitespace(batch.text(name)).fill_null("") for name in self._keys]
            keys = pc.binary_join_element_wise(*parts, "\n") if parts else pa.repeat("", len(batch))
            if self.faults:
                self.faults.add(keys, labels, found)
            if self.queue and scored.prepared.times is not None:
                self.queue.add(scored.prepared.times, keys, found.score, labels)

    def figures(self) -> list[dict[str, str]]:
        """Of rows, of each day's queue, and of pages."""
        others, outliers = (np.sort(np.frombuffer(scores)) for scores in self._scores)
        auc, average = ranking_figures(outliers, others) if len(outliers) and len(others) else (None, None)
        caught, alerts = self._alerts[1], sum(self._alerts)
        shares = {
            "ROC AUC": auc,
            "Average precision": average,
            "Precision": caught / alerts if alerts else None,
        }
        shares["Recall"] = caught / len(outliers) if len(outliers) else None
        rows = {name: "undefined" if value is None else f"{value:.3f}" for name, value in shares.items()}
        return [rows, *(part.figures() for part in (self.queue, self.faults) if part)]


def _canonical(value: str) -> str:
    value = value.strip().lower()
    try:
        return f"{float(value.replace(',', '.')):.17g}"
    except ValueError:
        return value
