"""What StreamLOF sees in a feature's course through time, with no setting changed."""

import numpy as np
import pytest
from scipy.signal import lfilter

from streamlof import StreamLOF


@pytest.fixture(params=[51, 52])
def rng(request):
    return np.random.default_rng(request.param)


def test_a_spike_in_one_of_thirty_features_is_flagged_and_blamed(rng):
    X, rows, moved = rng.standard_normal((6000, 30)), np.arange(1000, 6000, 100), rng.integers(30, size=50)
    X[rows, moved] += rng.choice([-8, 8], 50)
    found = StreamLOF().detect_many(X)
    blamed = [
        found.is_outlier[row] and found[row].reasons[0].feature == at
        for row, at in zip(rows, moved, strict=True)
    ]
    assert np.mean(blamed) >= 0.9
    assert np.delete(found.is_outlier, rows).mean() <= 0.002


@pytest.mark.parametrize("fault", ["frozen", "rough"])
def test_an_odd_shape_of_ordinary_values_is_flagged_and_blamed(rng, fault):
    wave = np.sin(np.arange(5300) / 8)
    wave[5000:] = 0.2 if fault == "frozen" else rng.uniform(-1, 1, 300)
    found = StreamLOF().detect_many(np.c_[rng.standard_normal(5300), wave])
    assert found.is_outlier[1000:5000].mean() <= 0.005
    assert found.is_outlier[5100:].mean() >= 0.4
    assert np.mean([reasons[0].feature == 1 for reasons in found.reasons[5100:] if reasons]) >= 0.9


def test_a_small_lasting_shift_ranks_high_only_where_the_stream_remembers(rng):
    X = lfilter([0.6], [1, -0.8], rng.standard_normal((6000, 5)), axis=0)
    X[5500:, 0] += 2.5
    order = rng.permutation(6000)
    in_order, shuffled = StreamLOF().detect_many(X).score, StreamLOF().detect_many(X[order]).score
    assert np.median(in_order[5600:]) > np.quantile(in_order[1000:5500], 0.95)
    assert np.median(shuffled[1000:]) < 1.15


def test_no_alerts_linger_after_a_glitch_or_a_fault(rng):
    X = np.sin(np.arange(8000) / 8)[:, None] + rng.normal(0, 0.05, (8000, 1))
    X[3000], X[6000:6200] = 1e9, X[6000:6200] + 8
    flagged = StreamLOF().detect_many(X).is_outlier
    assert flagged[3000] and flagged[6000:6200].mean() >= 0.95
    assert flagged[3001:3300].sum() + flagged[6200:6500].sum() <= 20


def test_the_threshold_does_not_rise_with_a_lasting_fault(rng):
    X = rng.standard_normal((11_500, 3))
    X[10_000:] += 6
    found = StreamLOF().detect_many(X)
    assert found.is_outlier[10_000:].mean() >= 0.95
    assert np.median(found.threshold[11_000:]) == pytest.approx(found.threshold[9999], rel=0.1)
