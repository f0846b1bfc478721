"""Seeded streams for the tests, and a way to compare results bit for bit."""

import itertools
from datetime import UTC, datetime, timedelta

import numpy as np

from streamlof import LocalOutlierFactor, NaturalNeighbors, StreamLOF

METRICS = ["euclidean", "manhattan", "chebyshev"]
START = datetime(2026, 3, 1, tzinfo=UTC)

# Small detectors, each taking any other setting.
DETECTORS = {
    "lof": lambda **settings: LocalOutlierFactor(5, 60, **settings),
    "natural": lambda **settings: NaturalNeighbors(60, **settings),
    "nof": lambda **settings: NaturalNeighbors(60, "nof", **settings),
    "nanof": lambda **settings: NaturalNeighbors(60, "nanof", **settings),
    "stream": lambda **settings: StreamLOF(60, memory=200, **settings),
}
MAIN_DETECTORS = ["lof", "natural", "stream"]


def smooth(rng, count):
    """No ties, with a few far rows."""
    return rng.normal(size=(count, 3)) * np.where(rng.random((count, 1)) < 0.05, 10, 1)


def tied(rng, count):
    """Whole numbers, so that equal distances are equal in floating point too."""
    return rng.integers(0, 7, (count, 2)).astype(float)


def repeated(rng, count):
    """Most rows are one of three."""
    return np.where(
        rng.random((count, 1)) < 0.8,
        rng.normal(size=(3, 2))[rng.integers(0, 3, count)],
        smooth(rng, count)[:, :2],
    )


def stuck(rng, count):
    """One feature that stays on a value for long runs, some longer than a window."""
    return np.repeat(rng.integers(0, 9, count), rng.choice([1, 1, 1, 3, 12, 50], count))[:count, None] / 4


SHAPES = [smooth, tied, repeated, stuck]


def bursty_times(rng, count):
    """Whole seconds: bursts, late rows, and silences that expire most or all of a 30-second window."""
    times = np.cumsum(rng.choice([0, 1, 2, 12, 25, 100], count, p=[0.4, 0.42, 0.13, 0.03, 0.01, 0.01]))
    return (times - 7 * (rng.random(count) < 0.05)).astype(float)


def as_dicts(rows):
    return [{f"x{j}": value for j, value in enumerate(row)} for row in np.asarray(rows).tolist()]


def payments(seed, count, cards=4):
    """Events with every kind of field: an id, a time, a key, numbers, gaps, categories and a late field."""
    rng = np.random.default_rng(seed)
    events, moment = [], START
    for i in range(count):
        moment += timedelta(seconds=int(rng.choice([0, 3, 40, 900])))
        card = int(rng.integers(cards))
        amount = round(float(rng.lognormal(2 + card % 3, 0.3)) * (40 if rng.random() < 0.04 else 1), 2)
        events.append(
            {
                "id": f"t-{i}",
                "time": moment,
                "card": f"c{card}",
                "amount": amount,
                "items": int(rng.integers(1, 4)),
                "lat": None if rng.random() < 0.1 else float(rng.normal(50, 1)),
                "merchant": None if rng.random() < 0.05 else str(rng.choice(["fuel", "food", "books"])),
                "online": bool(rng.random() < 0.3),
                "receipt": f"r{rng.integers(1 << 40):x}z",
                "tip": float(rng.integers(4)) if count // 3 < i < 2 * count // 3 else None,
            }
        )
    return events


def bits(detections):
    """Detections as text that is equal only if every bit of every field is."""
    return [repr(detection) for detection in detections]


def random_cuts(rng, count):
    """Slices that cover the rows in batches of very different sizes, empty ones included."""
    edges = np.minimum(np.cumsum([0, *rng.choice([0, 1, 1, 2, 7, 30, 120], count)]), count)
    edges = edges[: np.argmax(edges == count) + 1].tolist()
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]
