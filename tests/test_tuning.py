"""Changing a model other than by rows: `tune`, `forget`, and judging without learning."""

import numpy as np
import pytest
from generated import DETECTORS, MAIN_DETECTORS, bits, payments

from streamlof import Fields, LocalOutlierFactor, PerKey, SnapshotError, StreamLOF, load

EVENTS = [x | {"tip": None} for x in payments(0, 1400)]
FIELDS = Fields(time="time")


def build(name, **settings):
    detector = DETECTORS.get(name, DETECTORS["stream"])(fields=FIELDS, **settings)
    return PerKey(detector, "card") if name == "keyed" else detector


def trained(name, **settings):
    model = build(name, **settings)
    model.learn_many(EVENTS[:1000])
    return model


@pytest.fixture(params=[*MAIN_DETECTORS, "keyed"])
def name(request):
    return request.param


def test_judging_without_learning(name):
    model = trained(name, contamination=0.2)
    before, expected = model.save(), bits(model.detect_many(EVENTS[1000:1100], learn=False))
    assert bits(model.detect_one(x, learn=False) for x in EVENTS[1000:1100]) == expected
    assert "is_outlier=True" in "".join(expected) and model.save() == before


@pytest.mark.parametrize("earlier", [{}, {"contamination": 0.1}])
def test_a_new_threshold_keeps_all_that_was_learnt(name, earlier):
    model = trained(name, **earlier)
    model.tune(threshold=1.3)
    assert (
        model.settings()
        == load(model.save()).settings()
        == model.clone().settings()
        == build(name, threshold=1.3).settings()
    )
    assert bits(model.detect_many(EVENTS[1000:])) == bits(
        trained(name, threshold=1.3).detect_many(EVENTS[1000:])
    )


@pytest.mark.parametrize("earlier", [{}, {"threshold": 1000}, {"contamination": 0.01}])
def test_a_new_contamination_holds_at_once(name, earlier):
    model = trained(name, **earlier)
    model.tune(contamination=0.3)
    assert 0.15 < model.detect_many(EVENTS[1000:], learn=False).is_outlier.mean() < 0.5


def test_back_to_the_automatic_threshold(name):
    model = trained(name, threshold=1000)
    model.tune(threshold=None)
    assert model.detect_one(EVENTS[1000] | {"amount": 1e5}).is_outlier


def test_ignoring_more_fields(name):
    model = trained(name)
    model.tune(ignore="amount")
    model.tune(ignore=["note"])
    model = load(model.save())
    assert model.roles["amount"] == "ignored"
    assert (
        model.score_one(EVENTS[1000] | {"amount": "any", "note": {"a": 1}})
        == model.score_one(EVENTS[1000])
        > 0
    )


def test_ignoring_a_field_leaves_the_window_of_a_model_that_never_had_it():
    rows = [{"x": x, "y": y} for x, y in np.random.default_rng(0).normal(size=(99, 2)).tolist()]
    model, other = (LocalOutlierFactor(fields=fields) for fields in (Fields(log="y"), Fields(ignore="y")))
    model.learn_many(rows)
    other.learn_many(rows)
    model.tune(ignore="y")
    assert (
        model.settings() == other.settings()
        and model.window_scores().tolist() == other.window_scores().tolist()
    )


def test_fewer_keys_and_a_shorter_idle_time():
    model = PerKey(LocalOutlierFactor(2), "key")
    model.learn_many([{"key": key, "x": 1} for key in "aaabbbcd"])
    model.checkpoint()
    model.tune(max_keys=3, max_idle=10)
    assert model.keys == ["a", "b", "d"] and model.checkpoint().evicted == ["c"]
    model.learn_many([{"key": key, "x": 1} for key in "ab"], t=[1000, 1005])
    assert model.keys == ["d", "a", "b"]
    model.learn_one({"key": "b", "x": 1}, t=1011)
    assert model.keys == ["b"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window_size": 50}, "window_size needs new learning"),
        ({"threshold": 2, "log": ["amount"]}, "log needs new learning"),
        ({"treshold": 2}, "treshold is not one of its settings"),
        ({"threshold": -1}, "threshold must be"),
        ({"threshold": 2, "contamination": 0.1}, "not both"),
    ],
)
def test_what_cannot_be_tuned_is_refused_by_name(name, settings, message):
    model = trained(name)
    before = model.save()
    with pytest.raises(ValueError, match=message):
        model.tune(**settings)
    assert model.save() == before


@pytest.mark.parametrize("setting", ["threshold", "contamination", "window_size", "ignore"])
def test_assigning_to_a_setting_raises(name, setting):
    with pytest.raises(AttributeError, match=setting):
        setattr(build(name), setting, 1000)


def test_restoring_under_tunable_settings_is_tuning():
    model = trained("keyed")
    template = PerKey(
        DETECTORS["stream"](fields=Fields(time="time", ignore="lat"), contamination=0.1), "card", max_keys=3
    )
    template.restore(*model.checkpoint()[:2])
    model.tune_to(template)
    assert model.save() == template.save() and len(model.keys) == 3
    with pytest.raises(SnapshotError, match=r"ignore was \['lat'\] and is now \[\]"):
        model.tune_to(build("keyed"))


def test_nothing_of_a_forgotten_key_stays():
    secret = [x | {"card": "card-of-x", "amount": 1234.5678, "merchant": "clinic-of-x"} for x in EVENTS[:40]]
    traces = (
        b"card-of-x",
        b"clinic-of-x",
        np.float64(1234.5678).tobytes(),
        np.float64(1234.5678).tobytes()[::-1],
    )
    model = PerKey(StreamLOF(fields=Fields(skip_counters=True)), "card")
    for rows in secret[:5], secret + EVENTS[40:400]:
        model.learn_many(rows)
        model.checkpoint()
        assert all(trace in model.save() for trace in traces[:3])
        others = {key: model.window_scores(key).tolist() for key in model.keys if key != "card-of-x"}
        model.forget("card-of-x")
        shared, changed, evicted = model.checkpoint()
        assert not any(
            trace in data for trace in traces for data in (model.save(), shared, *changed.values())
        )
        assert (
            evicted == ["card-of-x"]
            and {key: model.window_scores(key).tolist() for key in model.keys} == others
        )
    assert model.detect_one(EVENTS[0] | {"merchant": "casino", "amount": 1e4}).is_outlier


def test_an_evicted_key_is_forgotten_by_the_shared_model_too():
    model = PerKey(StreamLOF(), "card", max_keys=1)
    model.learn_many([{"card": "a", "x": 1234.5678}, {"card": "b", "x": 1}])
    model.forget("a")
    assert np.float64(1234.5678).tobytes() not in model.save()


def test_forgetting_a_key_that_never_came_changes_nothing():
    model = trained("keyed")
    before = model.save()
    model.forget("nobody")
    assert model.save() == before
    with pytest.raises(ValueError, match="no keys"):
        StreamLOF().forget("a")


def test_the_memo_is_saved():
    model = StreamLOF()
    model.memo["power"] = "W"
    assert load(model.save()).memo == {"power": "W"}
