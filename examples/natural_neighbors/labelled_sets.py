"""The experiment's data: six generated 2-D sets, two of scikit-learn's, and one with a clump of outliers.

One rule places the outliers of all six generated sets, and it consults no detector. A cluster's spacing is
the mean distance from its rows to their nearest neighbours. A local outlier lies 5 to 10 spacings from a
cluster, and a global one more than 10 spacings from every cluster.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from sklearn.datasets import load_breast_cancer, load_iris

OUTLIERS_OF_EACH_KIND = 10
NEAR, FAR = 5, 10  # in spacings
_CANDIDATES = 20_000

Point = tuple[float, float]


class LabelledSet(NamedTuple):
    rows: np.ndarray
    is_outlier: np.ndarray


def _arc(rng: Generator, size: int, centre: Point, radii: Point, turns: Point = (0, 1)) -> np.ndarray:
    """Rows spread evenly over a disc, a ring or a part of one."""
    radius = np.sqrt(rng.uniform(radii[0] ** 2, radii[1] ** 2, size))
    angle = 2 * np.pi * rng.uniform(*turns, size)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]) + centre


def _spiral(rng: Generator, size: int, phase: float) -> np.ndarray:
    angle = np.sqrt(rng.uniform(2**2, 9**2, size))
    curve = np.column_stack([angle * np.cos(angle + phase), angle * np.sin(angle + phase)])
    return curve + rng.normal(0, 0.12, (size, 2))


def _clusters(rng: Generator) -> dict[str, list[np.ndarray]]:
    """980 rows for each set, so that with its outliers it fills the default window."""
    return {
        "Gaussians": [
            rng.normal((0, 0), 0.3, (330, 2)),
            rng.normal((6, 1), 0.7, (330, 2)),
            rng.normal((1, 9), 1.5, (320, 2)),
        ],
        "Dense and sparse": [_arc(rng, 580, (0, 0), (0, 1)), rng.uniform((3, -4), (11, 4), (400, 2))],
        "Rings": [
            _arc(rng, 200, (0, 0), (0, 0.8)),
            _arc(rng, 380, (0, 0), (3, 3.4)),
            _arc(rng, 400, (0, 0), (7, 8)),
        ],
        "Moons": [
            _arc(rng, 700, (0, 0), (3.7, 4.3), (0, 0.5)),
            _arc(rng, 280, (4, 1.5), (3.3, 4.7), (0.5, 1)),
        ],
        "Spirals": [_spiral(rng, 640, 0), _spiral(rng, 340, np.pi)],
        "Bars and blobs": [
            rng.uniform((0, 0), (10, 0.3), (350, 2)),
            rng.uniform((0, 2), (1.5, 10), (250, 2)),
            rng.multivariate_normal((7, 6), [[1, 0.9], [0.9, 1]], 320, method="cholesky"),
            _arc(rng, 60, (4, 9), (0, 0.3)),
        ],
    }


def _labelled(rng: Generator, ordinary: np.ndarray, outliers: np.ndarray) -> LabelledSet:
    order = rng.permutation(len(ordinary) + len(outliers))
    return LabelledSet(np.vstack([ordinary, outliers])[order], order >= len(ordinary))


def _spacings_from(cluster: np.ndarray, points: np.ndarray) -> np.ndarray:
    tree = KDTree(cluster)
    return tree.query(points)[0] / tree.query(cluster, k=2)[0][:, 1].mean()


def _scatter_outliers(rng: Generator, clusters: list[np.ndarray]) -> LabelledSet:
    ordinary = np.vstack(clusters)
    margin = np.ptp(ordinary, axis=0).max() / 3
    candidates = rng.uniform(ordinary.min(axis=0) - margin, ordinary.max(axis=0) + margin, (_CANDIDATES, 2))
    gaps = np.array([_spacings_from(cluster, candidates) for cluster in clusters])
    gap, nearest = gaps.min(axis=0), gaps.argmin(axis=0)
    near = np.flatnonzero((gap >= NEAR) & (gap <= FAR))
    weights = 1 / np.bincount(nearest[near])[nearest[near]]  # a small cluster gets as many as a large one
    local = rng.choice(near, OUTLIERS_OF_EACH_KIND, replace=False, p=weights / weights.sum())
    far = rng.choice(np.flatnonzero(gap > FAR), OUTLIERS_OF_EACH_KIND, replace=False)
    return _labelled(rng, ordinary, candidates[[*local, *far]])


def generated_sets(seed: int) -> dict[str, LabelledSet]:
    rng = np.random.default_rng(seed)
    return {name: _scatter_outliers(rng, clusters) for name, clusters in _clusters(rng).items()}


def real_sets(seed: int) -> dict[str, LabelledSet]:
    """Class 0 (setosa; malignant) is thinned to a few rows, the outliers. Features are not scaled."""
    rng, sets = np.random.default_rng(seed), {}
    for name, load, kept in [("Iris", load_iris, 5), ("Breast cancer", load_breast_cancer, 10)]:
        rows, classes = load(return_X_y=True)
        sets[name] = _labelled(rng, rows[classes != 0], rng.choice(rows[classes == 0], kept, replace=False))
    return sets


def clump_set(seed: int) -> LabelledSet:
    """Thirty outliers lie together, far from the rest, and are each other's neighbours."""
    rng = np.random.default_rng(seed)
    return _labelled(rng, _arc(rng, 970, (0, 0), (0, 4)), _arc(rng, 30, (8, 0), (0, 0.5)))


def clean_windows(seed: int) -> dict[str, np.ndarray]:
    """Windows of 1,000 rows with no outlier planted."""
    rng = np.random.default_rng(seed)
    widths = (1, 2, 3, 5, 10)
    gaussian = {f"Gaussian, {width}-D": rng.normal(size=(1000, width)) for width in widths}
    return gaussian | {f"Uniform, {width}-D": rng.uniform(size=(1000, width)) for width in widths}
