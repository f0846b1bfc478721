"""LocalOutlierFactor gives the values of scikit-learn, River and ELKI."""

import json

import numpy as np
import pytest
from generated import METRICS, as_dicts
from numpy.testing import assert_allclose
from river import anomaly, neighbors
from sklearn import metrics
from sklearn.neighbors import LocalOutlierFactor as BatchLOF

from streamlof import LocalOutlierFactor


def check_against_sklearn(model, window, new):
    batch = BatchLOF(model.n_neighbors, algorithm="kd_tree", metric=model.metric, novelty=True).fit(window)
    assert_allclose(model.window_scores(), -batch.negative_outlier_factor_, rtol=1e-6)
    assert_allclose(model.score_many(new), -batch.score_samples(new), rtol=1e-6)


def check_against_river(model, rows, new):
    engine = neighbors.LazySearch(window_size=model.window_size)
    peer = anomaly.LocalOutlierFactor(model.n_neighbors, engine=engine)
    for x in as_dicts(rows):
        peer.learn_one(x)
    assert_allclose(model.score_many(new), [peer.score_one(x) for x in as_dicts(new)], rtol=1e-6)


@pytest.mark.parametrize("metric", METRICS)
def test_scikit_learn_as_the_window_slides(metric):
    rows = np.random.default_rng(0).normal(size=(2550, 10))
    model = LocalOutlierFactor(metric=metric)
    for stop in range(500, 2550, 1000):
        model.detect_many(rows[max(stop - 1000, 0) : stop])
        check_against_sklearn(model, rows[:stop][-1000:], rows[stop : stop + 50])


@pytest.mark.parametrize("offset", [0, 1e9])
def test_both_peers_even_on_large_readings(offset):
    rows = offset + np.random.default_rng(1).uniform(-1, 1, (420, 4))
    model = LocalOutlierFactor(6, 150)
    model.detect_many(rows[:400])
    check_against_sklearn(model, rows[250:400], rows[400:])
    check_against_river(model, rows[:400], rows[400:])


def test_no_error_builds_up_over_a_million_events():
    rows = np.random.default_rng(2).normal(size=(1_000_020, 3))
    model = LocalOutlierFactor(6, 150, threshold=2)
    model.detect_many(rows[:-20])
    check_against_sklearn(model, rows[-170:-20], rows[-20:])
    check_against_river(model, rows[-170:-20], rows[-20:])


def test_elki(data_folder):
    cases = json.loads((data_folder / "elki" / "expected.json").read_text())["cases"]
    (case,) = [case for case in cases if case["algorithm"] == "LOF"]
    table = np.genfromtxt(data_folder / "elki" / case["file"], dtype=str)
    model = LocalOutlierFactor(case["k"], case["rows"])
    model.detect_many(table[:, :-1].astype(float))
    scores = model.window_scores()
    assert scores[case["row_index"]] == pytest.approx(case["score"], rel=1e-9)
    assert metrics.roc_auc_score(table[:, -1] == "Noise", scores) == pytest.approx(case["auc"], rel=1e-9)
