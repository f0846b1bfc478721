"""The detectors as River estimators."""

import copy
import itertools
import pickle
from datetime import timedelta

import pytest
from generated import DETECTORS, MAIN_DETECTORS, bits, payments
from river import anomaly, checks, compose, datasets, evaluate, metrics, preprocessing

from streamlof import Fields, LocalOutlierFactor, NaturalNeighbors, PerKey, StreamLOF


@pytest.fixture(scope="module")
def shuttle():
    return list(datasets.Shuttle().take(10_000))


@pytest.mark.parametrize("detector", [LocalOutlierFactor, NaturalNeighbors, StreamLOF])
def test_rivers_checks(detector, shuttle, monkeypatch):
    # The checks would download the card data. These rows ship with River; outliers are thinned to be as rare.
    rows = [(x, y) for i, (x, y) in enumerate(shuttle) if not y or i % 10 == 0]
    monkeypatch.setattr(datasets.CreditCard, "__iter__", lambda _: ((dict(x), y) for x, y in rows))
    checks.check_estimator(detector())


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_a_pipeline_gives_the_scores_of_its_steps(name, shuttle):
    pipeline = compose.Pipeline(preprocessing.StandardScaler(), DETECTORS[name]())
    scaler, model = preprocessing.StandardScaler(), DETECTORS[name]()
    for x, _ in shuttle[:200]:
        assert pipeline.score_one(x) == model.score_one(scaler.transform_one(x))
        pipeline.learn_one(x)
        scaler.learn_one(x)
        model.learn_one(scaler.transform_one(x))
    assert pipeline.score_one(x) > 0


@pytest.mark.parametrize(
    "wrap", [lambda m: anomaly.QuantileFilter(m, q=0.95), lambda m: anomaly.ThresholdFilter(m, threshold=3)]
)
@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_filters_score_before_learning_and_then_tell_outliers(name, wrap):
    model = wrap(DETECTORS[name]())
    assert model.score_one({"x": 1.0}) == 0.0
    for i in range(300):
        model.learn_one({"x": i * 0.618034 % 1})
    assert [model.classify(model.score_one({"x": x})) for x in (0.5, 50.0)] == [False, True]


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_progressive_validation(name, shuttle):
    rows, expected = shuttle[:600], metrics.ROCAUC()
    scores = DETECTORS[name]().detect_many([x for x, _ in rows]).score
    for (_, y), score in zip(rows, scores, strict=True):
        expected.update(y, score)
    found = evaluate.progressive_val_score(rows, DETECTORS[name](), metrics.ROCAUC())
    assert found.get() == expected.get() > 0.5


@pytest.fixture(params=itertools.product(MAIN_DETECTORS, [False, True]), ids=str)
def trained(request):
    name, keyed = request.param
    model = DETECTORS[name](fields=Fields(time="time", log="amount"), window_duration=timedelta(days=1))
    model = PerKey(model, "card", max_idle=timedelta(hours=9)) if keyed else model
    model.learn_many(payments(0, 200))
    return model


def test_a_clone_has_the_settings_and_none_of_the_rows(trained):
    clone = trained.clone()
    assert clone.settings() == trained.settings() and repr(clone) == repr(trained)
    assert len(clone.window_scores()) == 0 < len(trained.window_scores())


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)), lambda m: m.clone(include_attributes=True)],
)
def test_a_copy_goes_on_by_itself(trained, duplicate):
    twin, events = duplicate(trained), payments(1, 50)
    assert bits(twin.detect_many(events)) == bits(trained.detect_many(events))


def test_a_setting_changes_by_cloning_and_not_by_assignment():
    model = LocalOutlierFactor()
    with pytest.raises(AttributeError, match="threshold is fixed"):
        model.threshold = 3.0
    assert model.clone({"threshold": 3.0}).detect_one({"x": 1}).threshold == 3.0
