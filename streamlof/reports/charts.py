"""A timeline as SVG paths. A chart is WIDTH by HEIGHT units, and the page stretches it to fit."""

import math
from typing import NamedTuple

import numpy as np

from streamlof.io.scored import show_value
from streamlof.reports.timeline import BUCKETS, Envelope, Floats, Timeline

WIDTH, HEIGHT = 4 * BUCKETS, 1000
_MARGIN = 50


class Chart(NamedTuple):
    paths: dict[str, str]  # by CSS class
    ticks: list[tuple[float, str]]  # per cent from the top, and the caption
    low: list[float | None]  # each bucket's extremes, for the read-out under the pointer
    high: list[float | None]


def show_score(score: float) -> str:
    return f"{score:,.2f}" if score < 1e6 else f"{score:.3g}"


class _Scale:
    def __init__(self, timeline: Timeline, spans: list[Envelope], logarithmic: bool) -> None:
        self._buckets = len(timeline.captions)
        starts = np.arange(self._buckets) * timeline.bucket_rows
        middles = (starts + np.minimum(starts + timeline.bucket_rows, timeline.rows)) / 2
        self._x = np.rint(middles / max(timeline.rows, 1) * WIDTH).astype(int)
        values = np.concatenate([side for span in spans for side in (span.low, span.high)])
        values = values[~np.isnan(values)]
        self.low, self.high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        self._logarithmic = logarithmic and self.low > 0 and self.high > 8 * self.low

    def y(self, values: Floats) -> Floats:
        warp = np.log if self._logarithmic else np.asarray
        low, high = warp([self.low, self.high])
        share = (warp(values) - low) / (high - low) if high > low else values * 0 + 0.5
        return np.rint(HEIGHT - _MARGIN - share * (HEIGHT - 2 * _MARGIN))

    def points(self, values: Floats) -> list[tuple[int, int]]:
        y = self.y(values[: self._buckets])
        seen = ~np.isnan(y)
        return list(zip(self._x[seen].tolist(), y[seen].astype(int).tolist(), strict=True))

    def band(self, span: Envelope) -> str:
        outline = self.points(span.high) + self.points(span.low)[::-1]
        if not outline:
            return ""
        steps = np.diff([outline[0], *outline], axis=0).tolist()
        return "M{} {}l".format(*outline[0]) + " ".join(f"{x} {y}" for x, y in steps) + "z"

    def dots(self, *sides: Floats) -> str:
        return "".join(f"M{x} {y}h0" for x, y in sorted({p for side in sides for p in self.points(side)}))

    def ticks(self, most: int) -> list[tuple[float, str]]:
        if self.high == self.low:
            values = [self.low]
        elif self._logarithmic:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            values = [
                m * 10.0**p for p in powers for m in ((1, 2, 5) if len(powers) <= most / 2 + 1 else (1,))
            ]
            values = [value for value in values if self.low <= value <= self.high]
            values = values[:: math.ceil(len(values) / (most + 1)) or 1]
        else:
            least = max((self.high - self.low) / most, 1e-300)
            step = next(s for m in (1, 2, 5, 10) if (s := m * 10.0 ** math.floor(math.log10(least))) >= least)
            values = [i * step for i in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        tops = self.y(np.array(values, float)) * 100 / HEIGHT
        return [(top, show_value(float(value))) for top, value in zip(tops.tolist(), values, strict=True)]

    def chart(self, span: Envelope, paths: dict[str, str], ticks: int) -> Chart:
        low, high = (
            [None if math.isnan(value) else float(f"{value:.6g}") for value in side[: self._buckets].tolist()]
            for side in (span.low, span.high)
        )
        return Chart({"band": self.band(span)} | paths, self.ticks(ticks), low, high)


def score_chart(timeline: Timeline) -> Chart:
    scale = _Scale(timeline, [timeline.score, timeline.threshold], logarithmic=True)
    paths = {"threshold": scale.band(timeline.threshold), "alerts": scale.dots(timeline.alerts.high)}
    return scale.chart(timeline.score, paths, ticks=6)


def feature_chart(timeline: Timeline, name: str, logarithmic: bool) -> Chart:
    values, others, blamed = timeline.features[name]
    scale = _Scale(timeline, [values], logarithmic)
    paths = {"others": scale.dots(others.low, others.high), "alerts": scale.dots(blamed.low, blamed.high)}
    return scale.chart(values, paths, ticks=4)


def axis(timeline: Timeline) -> list[tuple[float, str]]:
    """Captions along the bottom, each with its place in per cent from the left."""
    count = len(timeline.captions)
    buckets = sorted({count * fifth // 5 for fifth in range(5)}) if count else []
    return [
        (100 * bucket * timeline.bucket_rows / timeline.rows, timeline.captions[bucket]) for bucket in buckets
    ]
