"""What StreamLOF() must do, with no setting changed, in each situation that real streams produce."""

import numpy as np
import pytest
from scenarios import CLEAN, DRIFTS, HALF, ROWS, WARM_UP, directions, spiked
from scipy.signal import lfilter
from sklearn.metrics import average_precision_score

from streamlof import StreamLOF


@pytest.fixture(params=[11, 12])
def rng(request):
    return np.random.default_rng(request.param)


def alerts(X, **settings):
    return StreamLOF(**settings).detect_many(X).is_outlier


def precision(X, spikes):
    return average_precision_score(spikes[WARM_UP:], StreamLOF().detect_many(X).score[WARM_UP:])


@pytest.mark.parametrize("kind", CLEAN)
def test_clean_data_is_quiet(rng, kind):
    assert alerts(CLEAN[kind](rng))[WARM_UP:].mean() <= 0.005


def test_a_heavy_tail_is_nearly_quiet(rng):
    assert alerts(rng.lognormal(size=(ROWS, 3)))[WARM_UP:].mean() <= 0.015


def test_ten_heavy_tails_are_nearly_quiet_until_several_are_far_out(rng):
    X, odd = rng.lognormal(size=(HALF, 10)), np.arange(WARM_UP, HALF, 200)
    X[odd, :4] += 15
    flagged = alerts(X)
    assert np.delete(flagged, odd)[WARM_UP:].mean() <= 0.02
    assert flagged[odd].mean() >= 0.95


def test_heavy_tails_do_not_excuse_a_spike_in_a_light_one(rng):
    X, odd = np.c_[rng.lognormal(size=(HALF, 5)), rng.normal(size=(HALF, 5))], np.arange(WARM_UP, HALF, 200)
    X[odd, 7] += 15
    assert alerts(X)[odd].mean() >= 0.9


def test_ordinary_rows_amid_a_run_of_outliers_rank_below_lone_outliers(rng):
    X, amid, lone = rng.standard_normal((5000, 30)), np.arange(4101, 4200, 2), np.arange(2000, 4000, 100)
    X[4000:4200:2] += 6
    X[lone] += 2
    score = StreamLOF().detect_many(X).score
    assert np.median(score[amid]) < np.median(score[lone])


def test_features_that_all_wander_soon_settle_on_new_ground(rng):
    level = lfilter([0.1], [1, -0.998], rng.standard_normal((HALF, 3)), axis=0)
    level[7000:] += 0.01 * np.minimum(np.arange(HALF - 7000), 600)[:, None]
    assert alerts(level + rng.standard_normal((HALF, 3)))[7000:].sum() <= 500


def test_one_skewed_feature_is_nearly_quiet(rng):
    assert alerts(rng.lognormal(size=(ROWS, 1)))[WARM_UP:].mean() <= 0.015


@pytest.mark.parametrize(("features", "most"), [(2, 0.005), (5, 0.005), (10, 0.01)])
def test_features_that_move_together_are_quiet_until_one_parts(rng, features, most):
    X = rng.standard_normal((HALF, 1)) + rng.normal(0, 0.1, (HALF, features))
    X[-1] = 4 * np.eye(features)[0] - 1
    flagged = alerts(X)
    assert flagged[WARM_UP:].mean() <= most
    assert flagged[-1]


def test_the_guard_starves_none_of_several_ordinary_clusters(rng):
    for _ in range(3):
        X = rng.normal(rng.standard_normal((10, 10))[rng.integers(10, size=5000)], 0.1)
        assert alerts(X).mean() <= 0.005


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_the_other_metrics_find_spikes_quietly(rng, metric):
    X, spikes = spiked(rng)
    flagged = alerts(X, metric=metric)
    assert flagged[spikes].mean() >= 0.95
    assert flagged[~spikes].mean() <= 0.005


@pytest.mark.parametrize("kind", DRIFTS)
def test_spikes_stand_out_from_drift(rng, kind):
    X, spikes = spiked(rng, DRIFTS[kind](rng))
    flagged = alerts(X)
    assert precision(X, spikes) >= 0.8
    assert flagged[spikes].mean() >= 0.8
    assert flagged[~spikes][WARM_UP:].mean() <= 0.02


def test_spikes_are_found_in_any_units_and_on_a_grid(rng):
    X, spikes = spiked(rng)
    assert alerts(X)[spikes].mean() >= 0.95
    assert precision(X * [1e-5, 3, 1e5] + [0, 1e9, -40], spikes) >= 0.95
    assert precision(np.rint(X), spikes) >= 0.95


def test_rows_just_outside_a_tight_cluster_rank_above_a_loose_one(rng):
    X = rng.normal(10, 2, (ROWS, 2))
    tight, spikes = rng.random(ROWS) < 0.5, spiked(rng)[1]
    X[tight] = rng.normal(0, 0.05, (tight.sum(), 2))
    X[spikes] = directions(rng, 100, 2) * rng.uniform(0.5, 1.2, (100, 1))
    assert precision(X, spikes) >= 0.8


def test_a_burst_does_not_hide_itself(rng):
    X = rng.standard_normal((ROWS, 5))
    X[HALF : HALF + 200] = rng.normal(6, 0.01, (200, 5))
    assert alerts(X)[HALF : HALF + 200].mean() >= 0.95


def test_a_lasting_shift_is_flagged_and_then_accepted(rng):
    flagged = alerts(rng.standard_normal((ROWS, 5)) + 8 * (np.arange(ROWS) >= HALF)[:, None])
    assert flagged[HALF : HALF + 100].mean() >= 0.95
    assert flagged[HALF + 2500 :].mean() <= 0.01


def test_a_sensor_that_comes_unstuck_raises_no_wave(rng):
    X = rng.standard_normal((ROWS, 3))
    X[HALF : HALF + 300] = rng.normal(X[HALF], 1e-12, (300, 3))
    assert alerts(X)[HALF + 300 : HALF + 1300].mean() <= 0.02


def test_a_glitch_does_not_blind_it(rng):
    X = rng.standard_normal((ROWS, 3))
    X[[300, HALF], 0] = 1e9
    later = np.concatenate([start + 100 * np.arange(10) for start in (1500, HALF + 500)])
    X[later, 0] += 12
    assert alerts(X)[later].mean() >= 0.9


@pytest.mark.parametrize("at", [40, HALF])
@pytest.mark.parametrize("step", [1e-3, 1e3])
def test_a_constant_feature_that_moves_is_flagged_and_blamed(rng, step, at):
    X = rng.standard_normal((at + 1, 4)) * [1, 1, 1, 0]
    X[at, 3] = step
    found = StreamLOF().detect_many(X)[at]
    assert found.is_outlier
    assert (found.reasons[0].feature, found.reasons[0].observed, found.reasons[0].expected) == (3, step, 0)


def test_float_noise_in_a_constant_feature_is_not_a_move(rng):
    X = np.full((3000, 2), 0.3)
    X[rng.random(3000) < 0.01, 0] = 0.1 + 0.2
    assert not alerts(X).any()


@pytest.mark.parametrize("grid", [False, True])
def test_units_change_no_alert(rng, grid):
    X = spiked(rng, DRIFTS["random walk"](rng))[0][:8000]
    X = np.rint(X) if grid else X
    plain, converted = (StreamLOF().detect_many(Y) for Y in (X, X * [1.8, -1e-7, 3e8] + [32, 0, 1e9]))
    assert plain.is_outlier.any()
    np.testing.assert_array_equal(converted.is_outlier, plain.is_outlier)
    assert np.isclose(converted.score, plain.score, rtol=1e-6).mean() > 0.99


def test_it_is_ready_after_thirty_rows_and_quiet_from_then_on(rng):
    found = [StreamLOF().detect_many(rng.standard_normal((300, 3))) for _ in range(30)]
    assert all(run.ready.tolist() == [False] * 30 + [True] * 270 for run in found)
    assert all((run.score[:30] == 0).all() for run in found)
    assert np.mean([run.is_outlier[30:] for run in found]) <= 0.01


@pytest.mark.parametrize("noise", [0.0, 0.05])
@pytest.mark.parametrize("fault", ["flat", "faster"])
@pytest.mark.parametrize("period", [48.3, 100])
def test_a_shingle_catches_an_odd_shape_of_ordinary_values(rng, period, fault, noise):
    phase = 2 * np.pi * np.arange(5200) / period
    wave = np.sin(phase)
    wave[5000:] = 0.2 if fault == "flat" else np.sin(2 * phase[5000:])
    X = (wave + noise * rng.standard_normal(5200))[:, None]
    flagged = alerts(X, shingle=16)
    assert flagged[1000:5000].mean() <= 0.005
    assert flagged[5016:].mean() >= 0.9


@pytest.mark.parametrize("share", [0.01, 0.1])
def test_contamination_sets_the_share_of_alerts(rng, share):
    flagged = alerts(rng.standard_normal((ROWS, 4)), contamination=share)
    assert flagged[WARM_UP:].mean() == pytest.approx(share, rel=0.4)


def test_a_threshold_changes_the_verdicts_and_not_the_scores(rng):
    X = spiked(rng)[0][:4000]
    fixed = StreamLOF(threshold=1.5).detect_many(X)
    np.testing.assert_array_equal(fixed.score, StreamLOF().detect_many(X).score)
    np.testing.assert_array_equal(fixed.is_outlier, fixed.score > 1.5)


def test_a_change_below_the_resolution_is_no_alert():
    X = np.full((2000, 1), 21.0)
    X[[500, 900], 0], X[1500, 0] = 21.1, 23.0
    assert np.flatnonzero(alerts(X)).tolist() == [500, 900, 1500]
    assert np.flatnonzero(alerts(X, resolution={0: 0.5})).tolist() == [1500]


def test_a_shorter_memory_accepts_a_shift_sooner(rng):
    X = rng.standard_normal((ROWS, 3)) + 8 * (np.arange(ROWS) >= HALF)[:, None]
    assert 0 < 2 * alerts(X, memory=1000)[HALF:].sum() < alerts(X)[HALF:].sum()


def test_the_memory_is_ten_windows_unless_given(rng):
    X = rng.standard_normal((3000, 2))
    default, same, longer = (StreamLOF(100, memory=rows).detect_many(X).score for rows in (None, 1000, 2000))
    np.testing.assert_array_equal(default, same)
    assert (default != longer).any()


def test_rows_past_the_window_duration_are_forgotten(rng):
    model = StreamLOF(window_duration=600)
    model.learn_many(rng.standard_normal((500, 2)), t=np.arange(500.0))
    found = model.detect_many(50 + rng.standard_normal((100, 2)), t=np.arange(5000.0, 5100.0))
    assert found.is_outlier[:3].all()  # the clock believes a jump at its third row
    assert not found.ready[3:30].any()
    assert found.ready[33:].all()
    assert found.is_outlier[33:].mean() <= 0.05
    assert 90 <= len(model.window_scores()) <= 100  # the guard may turn a few away
