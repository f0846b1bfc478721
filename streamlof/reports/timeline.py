"""The run as at most BUCKETS stretches of rows, each with its extremes, so that no peak is lost."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from streamlof.io.scored import Scored

BUCKETS = 2048

Floats = NDArray[np.float64]


class Envelope:
    """The least and the greatest value in each bucket; NaN where it has none."""

    def __init__(self) -> None:
        self.low, self.high = np.full((2, BUCKETS), np.nan)

    def add(self, buckets: NDArray[np.intp], starts: NDArray[np.intp], values: Floats) -> None:
        self.low[buckets] = np.fmin(self.low[buckets], np.fmin.reduceat(values, starts))
        self.high[buckets] = np.fmax(self.high[buckets], np.fmax.reduceat(values, starts))

    def halve(self) -> None:
        for side, merge in ((self.low, np.fmin), (self.high, np.fmax)):
            side[: BUCKETS // 2] = merge(side[::2], side[1::2])
            side[BUCKETS // 2 :] = np.nan


class Timeline:
    def __init__(self) -> None:
        self.rows = 0
        self.bucket_rows = 1
        self.captions: list[str] = []  # the time, or else the line, at which each bucket starts
        self.score, self.threshold, self.alerts = Envelope(), Envelope(), Envelope()
        # For each feature: its values in all rows, in alerts mainly for others, and in alerts mainly for it.
        self.features: dict[str, tuple[Envelope, Envelope, Envelope]] = {}

    def add(
        self,
        scored: Scored,
        features: Mapping[str, tuple[Floats, NDArray[np.bool_]]],
        captions: Callable[[NDArray[np.intp]], list[str]],
    ) -> None:
        """`features` has each one's values, and the rows whose alert it is the main reason for."""
        rows = np.arange(self.rows, self.rows + len(scored.batch))
        self.rows += len(rows)
        while self.rows > BUCKETS * self.bucket_rows:
            self._halve()
        buckets, starts = np.unique(rows // self.bucket_rows, return_index=True)
        self.captions += [text[:40] for text in captions(np.flatnonzero(rows % self.bucket_rows == 0))]

        def add(envelope: Envelope, values: Floats, where: NDArray[np.bool_]) -> None:
            envelope.add(buckets, starts, np.where(where & np.isfinite(values), values, np.nan))

        add(self.score, scored.score, scored.ready)
        add(self.threshold, scored.threshold, scored.ready)
        add(self.alerts, scored.score, scored.is_outlier)
        for name, (values, blamed) in features.items():
            if name not in self.features:
                self.features[name] = Envelope(), Envelope(), Envelope()
            masks = np.ones(len(rows), bool), scored.is_outlier & ~blamed, blamed
            for envelope, where in zip(self.features[name], masks, strict=True):
                add(envelope, values, where)

    def _halve(self) -> None:
        self.bucket_rows *= 2
        self.captions = self.captions[::2]
        for group in ((self.score, self.threshold, self.alerts), *self.features.values()):
            for envelope in group:
                envelope.halve()
