"""The four detectors that the paper compares with. Each needs a k, and scores a whole set at once."""

import numpy as np
from scipy.spatial import KDTree

_TINY = 1e-10  # stands for a distance of 0 between repeated rows, as in scikit-learn


class Baselines:
    """Scores for any k up to `largest_k`, from one search. A row has exactly k neighbours, ties or not."""

    def __init__(self, rows: np.ndarray, largest_k: int) -> None:
        depth = largest_k + 2  # INS looks two rows past k
        distances, neighbours = KDTree(rows).query(rows, k=depth + 1)
        own = np.arange(len(rows))[:, None]
        others = np.argsort(neighbours == own, axis=1, stable=True)[:, :depth]  # a repeat may come first
        self.rows = rows
        self.distances = np.maximum(distances[own, others], _TINY)
        self.neighbours = neighbours[own, others]
        ranks = np.full((len(rows), len(rows)), depth + 1)
        ranks[own, self.neighbours] = np.arange(1, depth + 1)
        self.ranks_back = ranks[self.neighbours, own]  # a row's place in each of its neighbours' lists
        centroids = rows[self.neighbours].cumsum(axis=1) / np.arange(1, depth + 1)[:, None]
        self.centroid_moves = np.linalg.norm(np.diff(centroids, axis=1), axis=2)

    def knn(self, k: int) -> np.ndarray:
        """The distance to the k-th nearest row."""
        return self.distances[:, k - 1]

    def lof(self, k: int) -> np.ndarray:
        """The neighbours' mean reachability density over the row's own."""
        neighbours = self.neighbours[:, :k]
        density = 1 / np.maximum(self.knn(k)[neighbours], self.distances[:, :k]).mean(axis=1)
        return density[neighbours].mean(axis=1) / density

    def inflo(self, k: int, core_share: float = 1.0) -> np.ndarray:
        """The mean of 1 / k-distance over neighbours and reverse neighbours, over the row's own.

        As in ELKI, a row scores 1 if `core_share` of its neighbourhood, itself included, is mutual.
        """
        neighbours, density, size = self.neighbours[:, :k], 1 / self.knn(k), len(self.rows)
        one_way = self.ranks_back[:, :k] > k
        sources, targets = np.nonzero(one_way)[0], neighbours[one_way]
        total = density[neighbours].sum(axis=1) + np.bincount(targets, density[sources], size)
        scores = total / (k + np.bincount(targets, minlength=size)) / density
        return np.where(k + 1 - one_way.sum(axis=1) >= core_share * (k + 1), 1.0, scores)

    def ins(self, k: int) -> np.ndarray:
        """How unevenly the neighbours' centroid moves as neighbours are added: the sum of k changes."""
        return np.abs(np.diff(self.centroid_moves[:, : k + 1], axis=1)).sum(axis=1)


BASELINES = {"KNN": Baselines.knn, "LOF": Baselines.lof, "INFLO": Baselines.inflo, "INS": Baselines.ins}
