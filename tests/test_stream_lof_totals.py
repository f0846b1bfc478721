"""A running total is judged by its rate."""

import numpy as np
import pytest

from streamlof import Fields, LocalOutlierFactor, PerKey, StreamLOF, load


@pytest.fixture(params=[31, 32])
def rng(request):
    return np.random.default_rng(request.param)


def readings(values, name="kwh"):
    return [{name: value} for value in np.asarray(values, float).tolist()]


def test_a_meter_is_quiet_through_restarts_until_its_rate_changes(rng):
    steps = rng.poisson(40, 8000)
    steps[6000:6050], steps[7000] = 0, 200
    total = steps.cumsum()
    for restart in 10, 2000, 3500:
        total[restart:] -= total[restart - 1] + rng.integers(20)
    model = StreamLOF()
    found = model.detect_many(readings(total))
    assert model.roles == {"kwh": "total"}
    assert found.is_outlier[100:6000].mean() <= 0.005
    assert not found.is_outlier[[2000, 2001, 3500, 3501]].any()
    assert found.is_outlier[6000:6050].all()
    assert found[7000].reasons[0][::2] == ("kwh", 200)
    assert found[7000].reasons[0].expected == pytest.approx(50, abs=15)


def test_a_total_is_judged_from_the_row_that_the_model_is_ready(rng):
    steps = rng.uniform(37, 43, 40)
    steps[32] = 90
    found = StreamLOF().detect_many(readings(1e6 + steps.cumsum()))
    assert found.ready[30:].all()
    assert np.flatnonzero(found.is_outlier).tolist() == [32]


def test_a_total_that_slips_back_is_flagged_and_stays_a_total(rng):
    total, model = rng.normal(40, 2, 1000).cumsum(), StreamLOF()
    total[800:] -= 500
    assert model.detect_many(readings(total)).is_outlier[800]
    assert model.roles == {"kwh": "total"}


def test_a_meter_read_at_any_times_has_a_rate_a_second(rng):
    gaps = rng.uniform(10, 120, 3000)
    gaps[2000] = 50_000
    rates = rng.normal(2, 0.1, 3000)
    rates[2500] = 4
    found = StreamLOF().detect_many(readings((rates * gaps).cumsum()), t=gaps.cumsum())
    assert found.is_outlier.mean() <= 0.005
    assert not found.is_outlier[2000]
    assert found[2500].reasons[0].observed == pytest.approx(4)


def test_a_row_number_at_any_times_raises_nothing(rng):
    X = np.c_[np.arange(3000), rng.standard_normal((3000, 2))]
    assert StreamLOF().detect_many(X, t=rng.exponential(60, 3000).cumsum()).is_outlier.mean() <= 0.005


def test_missing_and_bad_readings_make_no_spike(rng):
    rows = [row | {"x": rng.normal()} for row in readings(rng.normal(40, 2, 2000).cumsum())]
    for at in range(500, 2000, 100):
        rows[at]["kwh"], rows[at + 50]["x"] = None, "ERR"
    flagged = StreamLOF().detect_many(rows, errors="mark").is_outlier
    assert flagged[501::50].sum() <= 1


@pytest.mark.parametrize(
    "course",
    [
        lambda rng, at: 0.5 * at + rng.standard_normal(len(at)),
        lambda rng, at: 20 + np.minimum(at, 300) + rng.normal(0, 0.1, len(at)),
        lambda rng, at: 5 + np.sin(at / 50),
        lambda rng, at: at % 24,
        lambda rng, at: at % 2,
    ],
    ids=["noisy ramp", "warming up", "wave", "hour", "flag"],
)
def test_what_does_not_only_climb_is_no_total(rng, course):
    model = StreamLOF()
    rows = readings(course(rng, np.arange(3000)), "x")
    flagged = model.detect_many(rows).is_outlier
    assert model.roles == {"x": "number"}
    assert flagged[500:].mean() <= 0.01
    assert model.detect_one({"x": 2000}).reasons[0].observed == 2000


@pytest.mark.parametrize("detector", [LocalOutlierFactor, StreamLOF])
def test_any_detector_takes_named_totals(rng, detector):
    steps = rng.normal(40, 2, 600)
    steps[500] = 10
    model = detector(fields=Fields(totals=["kwh"]))
    found = model.detect_many(readings(1e6 + steps.cumsum()))
    assert model.roles == {"kwh": "total"}
    assert found.score.argmax() == 500
    assert found[500].reasons[0].observed == pytest.approx(10)


@pytest.mark.parametrize("model", [LocalOutlierFactor(), StreamLOF(fields=Fields(numeric=["kwh"]))], ids=repr)
def test_the_exact_detectors_infer_none_and_a_named_number_stays_one(model):
    model = model.clone()
    model.learn_many(readings(np.arange(200) ** 1.5))
    assert model.roles == {"kwh": "number"}


@pytest.mark.parametrize("fields", [Fields(), Fields(totals=["kwh"])], ids=["inferred", "named"])
def test_each_key_has_its_own_total_whatever_the_batching(rng, fields):
    totals = rng.normal([5, 5, 5], 0.5, (300, 3)).cumsum(axis=0) + np.array([0, 1e3, 1e6])
    totals[250:, 1] += 20
    rows = [{"meter": meter, "kwh": kwh} for row in totals.tolist() for meter, kwh in enumerate(row)]
    whole = PerKey(StreamLOF(fields=fields), key="meter").detect_many(rows)
    assert whole.is_outlier[751]
    assert whole.is_outlier[90:].mean() <= 0.01
    model, scores = PerKey(StreamLOF(fields=fields), key="meter"), []
    for at, row in enumerate(rows):
        model = load(model.save()) if at % 44 == 0 else model
        scores.append(model.detect_one(row).score)
    np.testing.assert_array_equal(scores, whole.score)
