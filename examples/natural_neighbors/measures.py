"""What the experiment measures on one set."""

from typing import Any, NamedTuple

import numpy as np
from baselines import BASELINES, Baselines
from labelled_sets import LabelledSet
from scipy.stats import rankdata
from sklearn.metrics import precision_recall_fscore_support

from streamlof import NaturalNeighbors

KS = range(1, 101)
FACTORS = ("lof", "nof", "nanof")


class Result(NamedTuple):
    eigenvalue: int
    factor_auc: dict[str, float]
    baseline_auc: dict[str, np.ndarray]  # one for each k
    precision: float  # this and the next two are of `window_outliers()`, with no setting
    recall: float
    f1: float


def fitted(rows: np.ndarray, **settings: Any) -> NaturalNeighbors:
    model = NaturalNeighbors(**settings)
    model.learn_many(rows)
    return model


def roc_auc(scores: np.ndarray, is_outlier: np.ndarray) -> np.ndarray:
    """Along the last axis, from rank sums: one call serves every k."""
    outliers, ordinary = is_outlier.sum(), (~is_outlier).sum()
    return (rankdata(scores, axis=-1)[..., is_outlier].mean(axis=-1) - (outliers + 1) / 2) / ordinary


def flagged(model: NaturalNeighbors) -> np.ndarray:
    """Whether `window_outliers()` names each row."""
    flags = np.zeros(len(model.window_rows()), bool)
    flags[[outlier.position for outlier in model.window_outliers()]] = True
    return flags


def measure(data: LabelledSet) -> Result:
    rows, is_outlier = data
    model, baselines = fitted(rows), Baselines(rows, KS[-1])
    ours = {f: float(roc_auc(fitted(rows, factor=f).window_scores(), is_outlier)) for f in FACTORS}
    theirs = {
        name: roc_auc(np.array([score(baselines, k) for k in KS]), is_outlier)
        for name, score in BASELINES.items()
    }
    cut = precision_recall_fscore_support(is_outlier, flagged(model), average="binary", zero_division=0)
    return Result(model.eigenvalue, ours, theirs, *cut[:3])
