"""Slow, obvious versions of what the engine computes. Nothing here imports the package.

`rows` is a 2-D array, oldest row first. A column listed in `categories` holds codes, and unequal
codes differ by one unit. `scales` has each column's weight, and the most that it can add.
"""

import numpy as np


def distances(a, b, metric, categories=(), scales=None):
    total = np.zeros((len(a), len(b)))
    for column in range(a.shape[1]):
        gap = np.abs(a[:, column, None] - b[None, :, column])
        if column in categories:
            gap = (gap > 0).astype(float)
        if scales is not None:
            weight, cap = scales[column]
            gap = np.minimum(gap * weight, cap)
        if metric == "chebyshev":
            total = np.maximum(total, gap)
        else:
            total += gap * gap if metric == "euclidean" else gap
    return np.sqrt(total) if metric == "euclidean" else total


def ranks(apart):
    """ranks[p, q] is 1 plus the number of other rows strictly closer to p than q is."""
    return np.array([1 + np.searchsorted(np.sort(row), row, side="left") for row in apart], dtype=float)


class Window:
    """The definitions, from the full matrix of distances. A row is infinitely far from itself."""

    def __init__(self, rows, metric="euclidean", categories=(), scales=None):
        self.rows, self.metric = np.asarray(rows, dtype=float), metric
        self.categories, self.scales = categories, scales
        self.apart = distances(self.rows, self.rows, metric, categories, scales)
        np.fill_diagonal(self.apart, np.inf)

    def __len__(self):
        return len(self.rows)

    def distances_to(self, new):
        return distances(np.array([new], dtype=float), self.rows, self.metric, self.categories, self.scales)[
            0
        ]

    def joined_by(self, new):
        return Window(np.vstack([self.rows, new]), self.metric, self.categories, self.scales)

    def all_equal(self):
        return bool((self.rows == self.rows[0]).all())

    # Densities

    def kdist(self, k):
        return np.partition(self.apart, k - 1, axis=1)[:, k - 1]

    def neighbours(self, k):
        return self.apart <= self.kdist(k)[:, None]

    def least_reach(self, k):
        """kdist, or where that is 0, the distance to the nearest different row times k/m."""
        least = self.kdist(k)
        for p in np.flatnonzero(least == 0):
            equal = self.apart[p] == 0
            least[p] = self.apart[p][~equal].min() * k / equal.sum()
        return least

    def lrd(self, k):
        near = self.neighbours(k)
        reach = np.maximum(self.least_reach(k)[None, :], self.apart)
        return near.sum(axis=1) / np.where(near, reach, 0).sum(axis=1)

    def density_ratios(self, k, reverse):
        if self.all_equal():
            return np.ones(len(self))
        k = min(k, len(self) - 1)
        near, lrd = self.neighbours(k), self.lrd(k)
        compared = near | near.T if reverse else near
        return compared @ lrd / compared.sum(axis=1) / lrd

    def new_density_ratios(self, new_rows, k, reverse):
        k = min(k, len(self) - 1)
        apart = [self.distances_to(new) for new in new_rows]
        if self.all_equal():
            return np.array([(len(self) - 1) / k if away[0] else 1.0 for away in apart])
        kdist, least_reach, lrd = self.kdist(k), self.least_reach(k), self.lrd(k)
        ratios = []
        for away in apart:
            near = away <= np.sort(away)[k - 1]
            own_lrd = 1 / np.maximum(least_reach, away)[near].mean()
            compared = near | (away <= kdist) if reverse else near
            ratios.append(lrd[compared].mean() / own_lrd)
        return np.array(ratios)

    def lof(self, k):
        return self.density_ratios(k, reverse=False)

    def new_lof(self, new_rows, k):
        return self.new_density_ratios(new_rows, k, reverse=False)

    # Natural neighbours

    def rounds(self):
        """The first round in which each pair are each other's neighbours."""
        rank = ranks(self.apart)
        np.fill_diagonal(rank, np.inf)
        return np.maximum(rank, rank.T)

    def eigenvalue(self):
        first_mutual = self.rounds().min(axis=1)
        r, alone, still = 0, len(self), 0
        while True:
            r += 1
            before, alone = alone, (first_mutual > r).sum()
            still = still + 1 if alone == before else 0
            if alone == 0 or still >= np.sqrt(r - still):
                return r

    def graph(self, eigenvalue):
        rounds = self.rounds()
        return np.where(rounds <= eigenvalue, rounds, 0)

    def new_edges(self, new, eigenvalue):
        weights = self.joined_by(new).graph(eigenvalue)[-1]
        return weights[weights > 0]

    def nof_k(self):
        distinct = Window(np.unique(self.rows, axis=0), self.metric, self.categories, self.scales)
        rank = ranks(distinct.apart)
        np.fill_diagonal(rank, np.inf)
        r, unwanted = 0, len(distinct)
        while True:
            r += 1
            reverse_counts = (rank <= r).sum(axis=0)
            before, unwanted = unwanted, (reverse_counts == 0).sum()
            if unwanted == before:
                return max(1, int(reverse_counts.max()))

    def search(self, factor):
        """What scoring by this factor needs of the search: (λ, k)."""
        eigenvalue = self.eigenvalue()
        return eigenvalue, self.nof_k() if factor == "nof" else eigenvalue

    def factors(self, factor):
        eigenvalue, k = self.search(factor)
        ratios = self.density_ratios(k, reverse=factor == "nof")
        if factor != "nanof":
            return ratios
        edges = [weights[weights > 0] for weights in self.graph(eigenvalue)]
        return np.array([nanof(weights, eigenvalue, lof) for weights, lof in zip(edges, ratios, strict=True)])

    def new_factors(self, new_rows, factor, eigenvalue, k):
        ratios = self.new_density_ratios(new_rows, k, reverse=factor == "nof")
        if factor != "nanof":
            return ratios
        edges = [self.new_edges(new, eigenvalue) for new in new_rows]
        return np.array([nanof(weights, eigenvalue, lof) for weights, lof in zip(edges, ratios, strict=True)])


def nanof(weights, eigenvalue, lof):
    return (weights.max() - weights.min()) / len(weights) if len(weights) else eigenvalue + lof


def held(times, size, duration=None):
    """Positions of the rows that a window holds after rows with these times have arrived in turn."""
    stamps = np.maximum.accumulate(times)
    recent = np.arange(len(stamps))[-size:]
    return recent if duration is None else recent[stamps[recent] > stamps[-1] - duration]
