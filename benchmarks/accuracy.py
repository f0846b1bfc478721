"""Our detectors beside their peers on labelled streams. Run: python benchmarks/accuracy.py [FOLDER]

Without a folder it uses the Shuttle data that River ships. A folder holds .npz files with the rows in
`X` and 1 for an outlier in `y`. Every row is scored before it is learnt. The tables are Markdown.
"""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from river import anomaly, datasets, preprocessing, stats
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from streamlof import LocalOutlierFactor, NaturalNeighbors, StreamLOF

WARM_UP = 1_000  # rows left out of the figures
FOREST_ROWS, FOREST_REFIT = 10_000, 1_000
ALERT_QUANTILE = 0.95


def ours(detector, X):
    found = detector().detect_many(X)
    return found.score, found.is_outlier


def with_alerts(scores):
    """The peers have no threshold that adapts, so they get a running quantile of their scores."""
    quantile, flagged = stats.Quantile(ALERT_QUANTILE), np.zeros(len(scores), dtype=bool)
    for row in np.flatnonzero(scores):  # both score 0 until they are first fitted
        flagged[row] = scores[row] > (quantile.get() or np.inf)
        quantile.update(scores[row])
    return scores, flagged


def half_space_trees(X):
    """Larger than River's defaults, which suits it. Its features must lie between 0 and 1."""
    scaler = preprocessing.MinMaxScaler()
    trees = anomaly.HalfSpaceTrees(n_trees=25, height=10, window_size=WARM_UP, seed=0)
    scores = np.zeros(len(X))
    for row, values in enumerate(X.tolist()):
        x = dict(enumerate(values))
        scaler.learn_one(x)
        x = scaler.transform_one(x)
        scores[row] = trees.score_one(x)
        trees.learn_one(x)
    return with_alerts(scores)


def isolation_forest(X):
    scores = np.zeros(len(X))
    for start in range(WARM_UP, len(X), FOREST_REFIT):
        forest = IsolationForest(random_state=0).fit(X[max(start - FOREST_ROWS, 0) : start])
        scores[start : start + FOREST_REFIT] = -forest.score_samples(X[start : start + FOREST_REFIT])
    return with_alerts(scores)


DETECTORS = {
    "StreamLOF": partial(ours, StreamLOF),
    "LocalOutlierFactor": partial(ours, LocalOutlierFactor),
    "NaturalNeighbors": partial(ours, NaturalNeighbors),
    "HalfSpaceTrees": half_space_trees,
    "Isolation forest": isolation_forest,
}


def shuttle():
    rows, labels = zip(*datasets.Shuttle(), strict=True)
    yield "shuttle", np.array([list(row.values()) for row in rows], dtype=float), np.array(labels)


def streams_in(folder):
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as stream:
            X, y = stream["X"].astype(float), stream["y"].astype(bool)
        if len(np.unique(y[WARM_UP:])) < 2:
            raise SystemExit(f"{path} needs both outliers and ordinary rows after its first {WARM_UP:,}")
        yield path.stem, X, y


def measure(detect, X, y):
    scores, flagged = (part[WARM_UP:] for part in detect(X))
    y = y[WARM_UP:]
    return roc_auc_score(y, scores), average_precision_score(y, scores), f1_score(y, flagged)


def print_row(name, figures):
    cells = (" / ".join(f"{figure:.3f}" for figure in detector) for detector in figures)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description="Compare the detectors' accuracy on labelled streams.")
    parser.add_argument("folder", nargs="?", type=Path, help="of .npz streams; by default, River's Shuttle")
    parser.add_argument("--only", choices=DETECTORS, help="one detector; the peers take minutes")
    options = parser.parse_args()
    folder, names = options.folder, [options.only] if options.only else list(DETECTORS)
    if folder and not any(folder.glob("*.npz")):
        parser.error(f"there are no .npz files in {folder}")

    print(f"| ROC AUC / average precision / F1 | {' | '.join(names)} |")
    print("|---" * (len(names) + 1) + "|")
    groups = defaultdict(list)
    for name, X, y in streams_in(folder) if folder else shuttle():
        figures = [measure(DETECTORS[detector], X, y) for detector in names]
        groups[name.split("_")[0]].append(figures)
        print_row(name, figures)
    # Streams whose names start alike form a group, and every group counts the same.
    means = {group: np.mean(figures, axis=0) for group, figures in groups.items()}
    for group in means:
        if len(groups[group]) > 1:
            print_row(f"**Mean of {group}**", means[group])
    if len(means) > 1:
        print_row("**Overall**", np.mean(list(means.values()), axis=0))


if __name__ == "__main__":
    main()
