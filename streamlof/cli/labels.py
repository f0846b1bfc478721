"""How well the scores and alerts match a column of known outliers."""

import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import streamlof
from streamlof.io.errors import InputError
from streamlof.io.reading.batch import InputBatch
from streamlof.io.scored import Scored

_WORDS = dict.fromkeys(("true", "t", "yes", "y", "anomaly", "anomalous", "outlier", "fraud", "attack"), 1)
_WORDS |= dict.fromkeys(("false", "f", "no", "n", "normal", "inlier", "ok", "benign"), 0)
_MISSING, _UNKNOWN = -1, -2


class Accuracy(NamedTuple):
    """None where the labels or alerts leave a figure undefined."""

    roc_auc: float | None
    average_precision: float | None
    precision: float | None
    recall: float | None


def ranking_figures(outliers: NDArray[np.float64], others: NDArray[np.float64]) -> tuple[float, float]:
    """ROC AUC and average precision, from the sorted scores of each class. Ties count as in scikit-learn."""
    below, not_above = (np.searchsorted(others, outliers, side) for side in ("left", "right"))
    found = len(outliers) - np.searchsorted(outliers, outliers, "left")
    precision = found / (found + len(others) - below)
    return float(np.mean(below + not_above) / (2 * len(others))), float(precision.mean())


class Labels:
    """Holds eight bytes for each labelled row, since exact ranks need every score."""

    def __init__(self, name: str, positive: str | None, first: InputBatch | None) -> None:
        self.name, self._positive = name, positive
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
        labels, good = self.read(scored.batch), ~np.isnan(scored.found.score)
        self.unlabelled += int(np.sum(good & (labels < 0)))
        for label in (0, 1):
            rows = good & (labels == label)
            self._scores[label].frombytes(scored.found.score[rows].tobytes())
            self._alerts[label] += int(scored.found.is_outlier[rows].sum())

    def accuracy(self) -> Accuracy:
        others, outliers = (np.sort(np.frombuffer(scores)) for scores in self._scores)
        auc, average = ranking_figures(outliers, others) if len(outliers) and len(others) else (None, None)
        caught, alerts = self._alerts[1], sum(self._alerts)
        return Accuracy(
            auc,
            average,
            caught / alerts if alerts else None,
            caught / len(outliers) if len(outliers) else None,
        )


def _canonical(value: str) -> str:
    value = value.strip().lower()
    try:
        return f"{float(value.replace(',', '.')):.17g}"
    except ValueError:
        return value
