"""Holes, codes, flags and clusters must not distort what StreamLOF takes for a usual distance."""

import numpy as np
import pytest
from scipy.signal import lfilter

from streamlof import StreamLOF

ROWS = 8000
LATE = np.arange(ROWS) >= 2000


@pytest.fixture(params=[41, 42])
def rng(request):
    return np.random.default_rng(request.param)


def alerts(X):
    return StreamLOF().detect_many(X).is_outlier


@pytest.mark.parametrize("share", [0.02, 0.05, 0.3, 0.6])
def test_a_field_that_is_often_missing_is_judged_by_its_real_values(rng, share):
    X, present = rng.normal(50, 1, (ROWS, 3)), rng.random(ROWS) < share
    X[~present, 2] = np.nan
    spikes = rng.choice(np.flatnonzero(present & LATE), 10, replace=False)
    X[spikes, 2] += 12
    flagged = alerts(X)
    assert flagged[spikes].mean() >= 0.9
    flagged[spikes] = False
    assert flagged[present & LATE].mean() <= 0.02
    assert flagged[~present].mean() <= 0.005


@pytest.mark.parametrize("credits", [0.05, 0.2])
def test_a_statement_with_debit_and_credit_columns(rng, credits):
    is_credit = rng.random(ROWS) < credits
    X = np.where(np.c_[~is_credit, is_credit], rng.lognormal([3, 6], 0.4, (ROWS, 2)), np.nan)
    X[-2:] = [[300, np.nan], [np.nan, 6000]]
    found = StreamLOF().detect_many(X)
    assert found.is_outlier[is_credit & LATE].mean() <= 0.03
    assert found.is_outlier[~is_credit & LATE].mean() <= 0.01
    assert [found[row].reasons[0].feature for row in (ROWS - 2, ROWS - 1)] == [0, 1]


def test_a_hole_in_features_that_move_together_is_no_alert(rng):
    X, holes = rng.standard_normal((ROWS, 1)) + rng.normal(0, 0.05, (ROWS, 3)), rng.random(ROWS) < 0.03
    X[holes, 0] = np.nan
    assert alerts(X)[holes & LATE].mean() <= 0.02


@pytest.mark.parametrize("absent", [100, 4000])
def test_a_field_is_watched_from_the_row_that_it_returns(rng, absent):
    X = rng.standard_normal((2050 + absent, 3))
    X[2000:-50, 1] = np.nan
    X[-50:, 1] += 30
    assert alerts(X)[-50:].all()


@pytest.mark.parametrize("share", [0.2, 0.6])
@pytest.mark.parametrize("codes", [[-9999], [-9999, 65535]], ids=str)
@pytest.mark.parametrize("decimals", [0, 9])
def test_codes_among_the_readings_hide_no_spike(rng, share, codes, decimals):
    X, coded = rng.normal(20, 2, (ROWS, 2)).round(decimals), rng.random(ROWS) < share
    X[coded, 0] = rng.choice(codes, coded.sum())
    X[2000::100, 0] = 60
    assert alerts(X)[2000::100].mean() >= 0.9


def test_rare_flags_do_not_drown_a_measurement(rng):
    X = np.c_[rng.standard_normal(ROWS), rng.random((ROWS, 12)) < np.geomspace(0.003, 0.1, 12)]
    X[2000::200, 0] = 8
    found, spikes = StreamLOF().detect_many(X), X[:, 0] == 8
    assert found.is_outlier[spikes].mean() >= 0.95
    assert found.is_outlier[~spikes & LATE].mean() <= 0.01


def test_counts_that_are_mostly_zero_are_quiet_until_one_is_large(rng):
    X = rng.poisson(0.2, (ROWS, 3)).astype(float)
    X[-1, 1] = 9
    flagged = alerts(X)
    assert flagged[LATE].mean() <= 0.003
    assert flagged[-1]


def test_a_coarse_thermometer_is_quiet(rng):
    X = np.rint(lfilter([0.1], [1, -0.998], rng.standard_normal((ROWS, 1)), axis=0))
    assert alerts(X)[LATE].mean() <= 0.005


def test_one_glitch_does_not_set_the_scale_of_a_constant_feature(rng):
    X = rng.standard_normal((ROWS, 3)) * [1, 1, 0]
    X[[5000, 7000], 2] = 1e9, 1e-3
    assert alerts(X)[[5000, 7000]].all()


@pytest.mark.parametrize(("clusters", "features"), [(10, 10), (40, 10), (40, 20), (60, 5)])
def test_many_small_clusters_are_quiet_but_the_space_between_them_is_not(rng, clusters, features):
    centres, places = rng.standard_normal((clusters, features)), rng.uniform(-2, 2, (20, features))
    X = rng.normal(centres[rng.integers(clusters, size=ROWS)], 0.1)
    X[-1] = max(places, key=lambda place: np.abs(centres - place).sum(axis=1).min())
    flagged = alerts(X)
    assert flagged.mean() <= 0.005
    assert flagged[-1]
