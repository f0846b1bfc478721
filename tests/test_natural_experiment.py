import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

EXAMPLE = Path(__file__).parents[1] / "examples" / "natural_neighbors"
SEEDS = range(20)  # those behind the figures in the docs

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(EXAMPLE)
    from baselines import BASELINES, Baselines
    from labelled_sets import clean_windows, clump_set, generated_sets, real_sets
    from measures import fitted, flagged, measure, roc_auc


def test_knn_and_inflo_reproduce_elki(data_folder):
    folder = Path(data_folder) / "elki"
    expected = json.loads((folder / "expected.json").read_text())
    tolerance = expected["conventions"]["tolerance"]  # that of ELKI's own tests
    cases = [case for case in expected["cases"] if case["algorithm"] in ("KNNOutlier", "INFLO")]
    assert {case["algorithm"] for case in cases} == {"KNNOutlier", "INFLO"}
    for case in cases:
        table, k = np.genfromtxt(folder / case["file"], dtype=str), case["k"]
        baselines = Baselines(table[:, :-1].astype(float), 100)
        scores = baselines.inflo(k, case["m"]) if case["algorithm"] == "INFLO" else baselines.knn(k)
        assert scores[case["row_index"]] == pytest.approx(case["score"], abs=1e-6), case
        assert roc_auc(scores, table[:, -1] == "Noise") == pytest.approx(case["auc"], abs=tolerance), case


@pytest.mark.parametrize("k", [1, 10, 100])
def test_the_lof_baseline_equals_scikit_learn(k):
    rows = np.random.default_rng(0).normal(size=(200, 3))
    expected = -LocalOutlierFactor(k).fit(rows).negative_outlier_factor_
    np.testing.assert_allclose(Baselines(rows, 100).lof(k), expected, rtol=1e-7)


def test_ins_on_a_worked_example():
    # Seen from 0, the centroids are 1, 2, 5 and 6.5, so they move by 1, 3 and 1.5.
    baselines = Baselines(np.array([[0.0], [1.0], [3.0], [11.0], [11.0]]), 2)
    assert [baselines.ins(k)[0] for k in (1, 2)] == pytest.approx([2, 3.5])


def test_roc_auc_equals_scikit_learn_with_ties():
    rng = np.random.default_rng(0)
    scores, labels = rng.integers(5, size=(3, 60)), rng.random(60) < 0.3
    assert roc_auc(scores, labels) == pytest.approx([roc_auc_score(labels, row) for row in scores])


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_the_default_factor_ranks_better_than_each_baseline_over_k(seed):
    results = [measure(data) for data in (generated_sets(seed) | real_sets(seed)).values()]
    assert len(results) == 8
    ours = np.mean([result.factor_auc["lof"] for result in results])
    for name in BASELINES:
        assert ours > np.mean([result.baseline_auc[name] for result in results]), name


def test_the_cut_reaches_a_mean_f1_of_0_8():
    f1 = []
    for seed in SEEDS:
        for rows, is_outlier in generated_sets(seed).values():
            flags = flagged(fitted(rows))
            f1.append(2 * (flags & is_outlier).sum() / (flags.sum() + is_outlier.sum()))
    assert np.mean(f1) >= 0.8


def test_the_cut_flags_at_most_1_percent_of_each_kind_of_clean_window():
    windows = [clean_windows(seed) for seed in SEEDS]
    for name in windows[0]:
        assert np.mean([flagged(fitted(each[name])) for each in windows]) <= 0.01, name


def test_a_clump_is_missed_as_the_docs_say():
    result = measure(clump_set(0))
    assert result.recall == 0
    assert result.factor_auc["lof"] < 0.7 < result.baseline_auc["LOF"].mean()


def test_the_command_prints_the_tables_and_draws_the_pictures(tmp_path):
    command = [sys.executable, EXAMPLE, "--seeds", "1", "--output", tmp_path / "new"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "| Set | lof | nof | nanof | KNN | LOF | INFLO | INS |" in output
    assert [path.read_bytes()[1:4] for path in (tmp_path / "new").iterdir()] == [b"PNG"] * 3
