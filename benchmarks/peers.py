"""Speed beside accuracy, for us and for compiled streaming detectors. A peer not installed is left out.

    pip install krcf
    CPPFLAGS="-I$(python -c 'import numpy; print(numpy.get_include())')" pip install dSalmon
    python benchmarks/peers.py [FOLDER]

Speed is measured as in speed.py. Accuracy is the mean over the labelled streams of a folder (.npz files
with `X` and `y`) or, without one, on the Shuttle data that River ships. A row is scored, then learnt.
"""

import argparse
import importlib.util
from pathlib import Path

import numpy as np
from river import anomaly, datasets
from sklearn.metrics import average_precision_score, roc_auc_score
from timing import line, race, table, uniform

from streamlof import LocalOutlierFactor, StreamLOF

WINDOW = 1000  # the first rows of a stream, as many, are left out of its accuracy
MOST_ROWS = 20_000


def ours(kind):
    model = kind()
    return lambda X: model.detect_many(X).score


def row_by_row(score, learn):
    def run(X):
        scores = []
        for x in X.tolist():
            scores.append(score(x))
            learn(x)
        return scores

    return run


def river_trees(width):
    trees = anomaly.HalfSpaceTrees(seed=0)
    return row_by_row(
        lambda x: trees.score_one(dict(enumerate(x))), lambda x: trees.learn_one(dict(enumerate(x)))
    )


def random_cut_forest(width):
    from krcf import RandomCutForest

    options = {"dimensions": width, "shingle_size": 1, "random_seed": 0, "parallel_execution_enabled": False}
    forest = RandomCutForest(options)
    return row_by_row(forest.score, forest.update)


def salmon(name, **settings):
    def make(width):
        from dSalmon import outlier

        return getattr(outlier, name)(**settings).fit_predict

    return make


# The package that it needs, its name, whether its features must be scaled for it, and how to make it.
DETECTORS = [
    ("streamlof", "StreamLOF", False, lambda width: ours(StreamLOF)),
    ("streamlof", "LocalOutlierFactor", True, lambda width: ours(LocalOutlierFactor)),
    ("river", "River's `HalfSpaceTrees`", True, river_trees),
    ("krcf", "krcf's `RandomCutForest`", True, random_cut_forest),
    ("dSalmon", "dSalmon's `SDOstream`, 200 observers", True, salmon("SDOstream", k=200, T=WINDOW)),
    ("dSalmon", "dSalmon's `SWKNN`, k = 20", True, salmon("SWKNN", window=WINDOW, k=20)),
    (
        "dSalmon",
        "dSalmon's `HSTrees`, 10 of depth 8",
        True,
        salmon("HSTrees", window=WINDOW, n_estimators=10, max_depth=8, n_jobs=1),
    ),
]


def streams(folder):
    if folder is None:
        rows, labels = zip(*datasets.Shuttle().take(MOST_ROWS), strict=True)
        return [(np.array([list(x.values()) for x in rows], float), np.array(labels))]
    found = [
        (stream["X"].astype(float), stream["y"]) for stream in map(np.load, sorted(folder.glob("*.npz")))
    ]
    return [(X[:MOST_ROWS], y[:MOST_ROWS]) for X, y in found if y[WINDOW:MOST_ROWS].any()]


def accuracy(make, scaled, X, y):
    if scaled:  # by the range of the whole stream, which a peer could not know in real use
        X = (X - X.min(axis=0)) / np.maximum(np.ptp(X, axis=0), 1e-300)
    scores = np.nan_to_num(make(X.shape[1])(X))[WINDOW:]
    return roc_auc_score(y[WINDOW:], scores), average_precision_score(y[WINDOW:], scores)


def main():
    parser = argparse.ArgumentParser(description="Speed beside accuracy, for us and for compiled peers.")
    parser.add_argument("folder", nargs="?", type=Path, help="labelled streams")
    labelled, X = streams(parser.parse_args().folder), uniform()
    present = [rest for package, *rest in DETECTORS if importlib.util.find_spec(package)]
    costs = race({name: (make(X.shape[1]), X) for name, _, make in present})
    print(f"\nLabelled streams: {len(labelled)}, each cut at {MOST_ROWS:,} rows.")
    table("Detector", "µs a row", "ROC AUC", "Average precision")
    for name, scaled, make in present:
        figures = np.mean([accuracy(make, scaled, *stream) for stream in labelled], axis=0)
        line(name, costs[name], *(f"{figure:.3f}" for figure in figures))


if __name__ == "__main__":
    main()
