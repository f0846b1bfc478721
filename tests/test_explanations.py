"""Reasons are in the user's own names and units."""

import numpy as np
import pytest
from generated import DETECTORS, MAIN_DETECTORS, payments

from streamlof import Fields, LocalOutlierFactor, NaturalNeighbors, PerKey

FIELDS = Fields(log="amount", cyclic={"hour": 24})
USUAL = {"amount": 20.0, "hour": 0.0, "shop": "fuel", "geo": {"lat": 50.0}}


@pytest.fixture(params=MAIN_DETECTORS)
def model(request):
    model, rng = DETECTORS[request.param](fields=FIELDS), np.random.default_rng(0)
    model.learn_many(
        USUAL | {"amount": 20 * np.exp(a), "hour": b % 24, "geo": {"lat": 50 + c}}
        for a, b, c in rng.normal(0, 0.05, (200, 3))
    )
    return model


@pytest.mark.parametrize(
    ("change", "feature", "observed", "expected"),
    [
        ({"amount": "900"}, "amount", 900, pytest.approx(20, rel=0.15)),
        ({"geo": {"lat": 3}}, "geo.lat", 3, pytest.approx(50, abs=0.15)),
        ({"shop": "casino"}, "shop", "casino", "fuel"),
        ({"hour": 20}, "hour", 20, pytest.approx(23.9, abs=0.1)),
    ],
)
def test_the_changed_field_comes_first(model, change, feature, observed, expected):
    reasons = model.explain_one(USUAL | change)
    assert (reasons[0].feature, reasons[0].observed, reasons[0].expected) == (feature, observed, expected)
    shares = [reason.share for reason in reasons]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1) and len(shares) == 4


def test_an_alert_carries_the_top_three_and_an_ordinary_row_none(model):
    assert model.detect_one(USUAL).reasons == ()
    x = USUAL | {"amount": 5000}
    assert tuple(model.explain_one(x)[:3]) == model.detect_one(x).reasons


def test_a_missing_value_is_observed_as_none_and_an_unknown_field_plays_no_part(model):
    reasons = model.explain_one(USUAL | {"amount": None, "unknown": 5})
    observed = {reason.feature: reason.observed for reason in reasons}
    assert observed == {"amount": None, "hour": 0, "shop": "fuel", "geo.lat": 50}


def test_a_row_equal_to_all_its_neighbours_has_equal_shares():
    model = LocalOutlierFactor(2)
    model.learn_many([(1, 2)] * 5)
    assert model.explain_one({0: 1, 1: 2}) == [(0, 0.5, 1, 1), (1, 0.5, 2, 2)]


def test_shares_and_expected_values_come_from_the_nearest_rows():
    model = LocalOutlierFactor(2)
    model.learn_many([(0, 0), (2, 0), (50, 50), (60, 60)])
    assert model.explain_one({0: 1, 1: 3}) == [(1, 0.9, 3, 0), (0, 0.1, 1, 1)]


@pytest.mark.parametrize("detector", [LocalOutlierFactor, NaturalNeighbors])
def test_the_exact_detectors_rank_a_moved_feature_first(detector):
    rng, model = np.random.default_rng(1), detector()
    model.learn_many(rng.normal(size=(1000, 10)))
    moved = rng.integers(10, size=200)
    rows = rng.normal(size=(200, 10)) + 8 * np.eye(10)[moved] * rng.choice([-1, 1], (200, 1))
    first = [model.explain_one(dict(enumerate(row)))[0].feature for row in rows]
    assert (first == moved).mean() >= 0.95


def test_ids_the_key_and_the_time_are_never_reasons():
    model, events = PerKey(DETECTORS["lof"](fields=Fields(time="time")), "card"), payments(0, 200)
    model.learn_many(events[:-1])
    named = {reason.feature for reason in model.explain_one(events[-1])}
    assert named == {"amount", "items", "lat", "merchant", "online", "tip"}
