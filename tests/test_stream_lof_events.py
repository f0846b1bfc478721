"""StreamLOF on events as they come: cards, categories, ids, and fields that come and go."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest
from scenarios import DRIFTS, as_rows

from streamlof import Fields, PerKey, StreamLOF

card_events = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "card_events.py"))["card_events"]


@pytest.fixture(params=[21, 22])
def rng(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_top_alerts_on_cards_are_frauds(seed):
    events, frauds = zip(*itertools.islice(card_events(seed), 40_000), strict=True)
    found, frauds = PerKey(StreamLOF(), key="card").detect_many(events), np.array(frauds)
    top = np.argsort(-found.score)[: frauds.sum() // 2]
    assert found.is_outlier[top].all()
    assert frauds[top].mean() >= 0.9
    assert found.is_outlier[frauds & (found.model == "key")].mean() >= 0.9
    assert found.is_outlier[~frauds].mean() <= 0.01


def test_the_gap_shows_a_burst_of_ordinary_purchases(rng):
    times = np.concatenate([rng.exponential(20_000, 200), np.full(20, 3.0)]).cumsum()
    rows = as_rows(rng.lognormal(3, 0.5, (220, 1)), ["amount"])
    found = StreamLOF(fields=Fields(gap=True)).detect_many(rows, t=times)
    assert found.is_outlier[200:].sum() >= 10
    assert next(filter(None, found.reasons[200:]))[0].feature == "seconds_since_last"
    assert StreamLOF().detect_many(rows, t=times).is_outlier[200:].sum() <= 1


@pytest.mark.parametrize("drift", [None, "slow ramp", "random walk"])
def test_the_feature_that_moved_is_ranked_first(rng, drift):
    names, units = list("abc"), np.array([1e-3, 1.0, 1e4])
    X = (rng.standard_normal((5000, 3)) + (DRIFTS[drift](rng)[:5000] if drift else 0)) * units
    model, first = StreamLOF(), []
    model.learn_many(as_rows(X[:1000], names))
    for start in range(1000, 5000, 20):
        moved = rng.integers(3)
        odd = X[start] + np.eye(3)[moved] * units * rng.choice([-10, 10])
        first.append(model.explain_one(dict(zip(names, odd, strict=True)))[0].feature == names[moved])
        model.learn_many(as_rows(X[start : start + 20], names))
    assert np.mean(first) >= 0.95


@pytest.mark.parametrize("numbers", ["x", "xyz"])
def test_an_unseen_category_is_unusual(rng, numbers):
    model, usual = StreamLOF(), dict.fromkeys(numbers, 0.0)
    rows = as_rows(rng.standard_normal((500, len(numbers))), numbers)
    model.learn_many([row | {"shop": rng.choice(["a", "b", "c"])} for row in rows])
    assert not model.detect_one(usual | {"shop": "b"}).is_outlier
    found = model.detect_one(usual | {"shop": "casino"})
    assert found.is_outlier
    assert found.reasons[0][::2] == ("shop", "casino")


@pytest.mark.parametrize("shops", [5, 20, 50])
def test_many_ordinary_categories_are_quiet(rng, shops):
    rows = [{"amount": rng.normal(30, 5), "shop": f"s{rng.integers(shops)}"} for _ in range(5000)]
    assert StreamLOF().detect_many(rows).is_outlier.mean() <= 0.005


@pytest.mark.parametrize("start", [0, 2000])
def test_a_field_of_ids_neither_floods_nor_hides_alerts(rng, start):
    rows = as_rows(rng.standard_normal((6000, 2)), "xy")
    for number in range(start, 6000):
        rows[number]["receipt"] = f"r{number}"
    rows[5000]["x"] = 10.0
    flagged = StreamLOF().detect_many(rows).is_outlier
    assert flagged[5000]
    assert flagged.mean() <= 0.005


@pytest.mark.parametrize(
    "absent",
    [(0, 100), (0, 4000), (4000, 12_000), (4000, 4020), (4000, 8000), (200, 3000)],
    ids=lambda span: f"absent from {span[0]} to {span[1]}",
)
def test_a_field_that_comes_or_goes_raises_no_wave(rng, absent):
    # The two move together, so a median in the place of one puts the row where no row has been.
    rows = as_rows(rng.standard_normal((12_000, 1)) + rng.normal([0, 50], 0.05, (12_000, 2)), "xy")
    for row in rows[slice(*absent)]:
        del row["y"]
    flagged = StreamLOF().detect_many(rows).is_outlier
    assert np.convolve(flagged, np.ones(200)).max() <= 6


@pytest.mark.parametrize("absent", [(0, 4000), (4000, 4100), (4000, 5500), (4000, 8000)], ids=str)
def test_many_fields_that_return_at_once_raise_no_wave(rng, absent):
    X = rng.standard_normal((10_000, 10))
    X[slice(*absent), 1:] = np.nan
    assert np.convolve(StreamLOF().detect_many(X).is_outlier, np.ones(200)).max() <= 6


@pytest.mark.parametrize("absent", [(0, 3000), (1500, 3000), (4700, 4800)], ids=str)
def test_a_field_that_came_late_or_came_back_is_watched(rng, absent):
    rows = as_rows(rng.standard_normal((5000, 2)), "xy")
    for row in rows[slice(*absent)]:
        del row["y"]
    rows[-1]["y"] = 15.0
    assert StreamLOF().detect_many(rows).is_outlier[-1]
