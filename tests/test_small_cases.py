"""Cases in which users of other tools have met faults, and how rows are flagged."""

import math

import numpy as np
import pytest
from generated import DETECTORS, MAIN_DETECTORS

from streamlof import LocalOutlierFactor, NaturalNeighbors


@pytest.mark.parametrize("name", DETECTORS)
def test_a_stream_that_opens_with_equal_rows_scores_finitely(name):
    found = DETECTORS[name]().detect_many([{"x": 1.0}] * 50 + [{"x": x} for x in (1.5, 1.0, 2.0, 1.0)])
    assert np.isfinite(found.score).all() and np.isfinite(found.threshold).all()
    assert found.ready[49] and not found.is_outlier[:50].any()


@pytest.mark.parametrize("name", DETECTORS)
def test_a_model_that_has_learnt_nothing_can_be_read(name):
    model = DETECTORS[name]()
    assert model.score_one({"x": 1.0}) == 0.0 and model.score_many([{"x": 1.0}]).tolist() == [0.0]
    assert model.explain_one({"x": 1.0}) == model.window_outliers() == model.window_scores().tolist() == []
    found = model.detect_one({"x": 1.0})
    assert (found.score, found.ready, found.is_outlier, found.kind) == (0.0, False, False, None)
    assert model.window_outliers(5) == []


@pytest.mark.parametrize("name", DETECTORS)
def test_scoring_leaves_the_model_unchanged(name):
    model = DETECTORS[name]()
    model.learn_many([{"x": math.sin(i), "kind": "a"} for i in range(80)], t=range(80))
    before, x = model.save(), {"x": 9.0, "kind": "unseen", "new": 1.0}
    (
        model.score_one(x, t=1e9),
        model.explain_one(x),
        model.score_many([x]),
        model.detect_many([x], learn=False),
    )
    assert model.save() == before


def test_a_row_beside_repeats_is_not_an_outlier():
    model = LocalOutlierFactor(5)
    model.learn_many([{"x": x} for x in [0.1] * 10 + np.linspace(0.1, 0.2, 30).tolist()])
    assert model.score_one({"x": 0.102}) < 3
    assert model.score_one({"x": 80}) > 1000


@pytest.mark.parametrize("detector", [LocalOutlierFactor, NaturalNeighbors])
def test_the_first_change_in_a_constant_stream_is_flagged(detector):
    model = detector()
    model.learn_many([(5, 10, 2)] * 500)
    found = model.detect_many([(5, 10, 2), (5, 10, 3)])
    assert found.is_outlier.tolist() == [False, True] and np.isfinite(found.score).all()


@pytest.mark.parametrize("name", DETECTORS)
def test_a_field_first_seen_in_the_third_row_gives_no_nan(name):
    events = [{"a": math.sin(i)} | ({"b": math.cos(i)} if i >= 2 else {}) for i in range(90)]
    model = DETECTORS[name]()
    assert np.isfinite(model.detect_many(events).score).all() and np.isfinite(model.window_scores()).all()


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_scores_stay_finite_across_the_whole_range_of_magnitudes(name, metric):
    rng = np.random.default_rng(0)
    tiny = rng.integers(0, 40, (70, 2)) * 5e-324
    wild = rng.choice([-1e150, 1e150, 1e-300, 1e-160, 0.0, 1.0], (150, 2))
    model = DETECTORS[name](metric=metric)
    found = model.detect_many(np.vstack([tiny, wild]))
    assert np.isfinite(found.score).all() and np.isfinite(found.threshold).all()
    assert np.isfinite(model.window_scores()).all()
    assert all(math.isfinite(reason.share) for row in found.reasons for reason in row)


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_a_fixed_threshold_flags_the_scores_above_it(name):
    found = DETECTORS[name](threshold=1.3).detect_many(np.random.default_rng(1).normal(size=(400, 2)))
    assert (found.threshold == 1.3).all() and found.is_outlier.any()
    assert (found.is_outlier == (found.score > 1.3)).all()
    kinds = set(found.kind[found.is_outlier])
    assert set(found.kind[~found.is_outlier]) == {None}
    assert kinds == {None} if name == "lof" else kinds <= {"global", "local"}


@pytest.mark.parametrize("detector", [LocalOutlierFactor, NaturalNeighbors])
def test_contamination_flags_about_that_share(detector):
    model = detector(contamination=0.05)
    found = model.detect_many(np.random.default_rng(2).normal(size=(6000, 3)))
    assert found.is_outlier[1000:].mean() == pytest.approx(0.05, abs=0.015)
    assert len(model.window_outliers()) == pytest.approx(50, abs=1)


@pytest.mark.parametrize("detector", [LocalOutlierFactor, NaturalNeighbors])
def test_the_automatic_threshold_flags_far_rows_and_few_others(detector):
    rows, far = np.random.default_rng(3).normal(size=(3000, 3)), [2200, 2500, 2800]
    rows[far] = 12 * np.eye(3)
    model = detector()
    found = model.detect_many(rows)
    assert found.is_outlier[far].all() and found.is_outlier.mean() < 0.015
    top = model.window_outliers(3)
    assert sorted(outlier.position + 2000 for outlier in top) == far
    assert top == model.window_outliers()[:3]
    for outlier in top:
        assert outlier.score == model.window_scores()[outlier.position]
        assert outlier.row == dict(enumerate(rows[outlier.position + 2000]))
