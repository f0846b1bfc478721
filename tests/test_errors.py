"""Bad input gets an error that names its cause, and teaches the model no value."""

import math
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from generated import DETECTORS, MAIN_DETECTORS, bits

from streamlof import BadRow, Fields, LocalOutlierFactor, NaturalNeighbors, PerKey, StreamLOF
from streamlof.state.envelope import seal, unseal

GOOD = [{"key": i % 2, "amount": math.sin(i), "shop": "abc"[i % 3]} for i in range(90)]
BAD_VALUES = [
    ({"amount": math.inf}, "'amount'.*infinite"),
    ({"amount": "-inf"}, "'amount'.*infinite"),
    ({"amount": 1.1e150}, r"'amount'.*limit of 1e\+150"),
    ({"amount": 10**400}, r"'amount'.*limit of 1e\+150"),
    ({"amount": "twelve"}, "'amount'.*'twelve' is not a number"),
    ({"amount": "1_2"}, "'amount'.*'1_2' is not a number"),
    ({"amount": [1.0]}, "'amount'.*not a number"),
    ({"amount": 1j}, "'amount'.*not a number"),
    ({"shop": ["a"]}, "'shop'.*not a number or text"),
    ({"shop": b"a"}, "'shop'.*not a number or text"),
    ({"fresh": 1.0, "other": math.inf}, "'other'.*infinite"),
    ({"created_at": math.inf}, "'created_at'.*infinite"),
]


@pytest.fixture(params=[*MAIN_DETECTORS, "keyed"])
def model(request):
    model = PerKey(DETECTORS["lof"](), "key") if request.param == "keyed" else DETECTORS[request.param]()
    model.learn_many(GOOD)
    return model


def learnt(model):
    """All of a snapshot but the evidence on roles, which a bad row's word adds to."""

    def cleared(sections):
        for field in sections["read"].get("schema", {}).get("fields", {}).values():
            field.pop("dispute", None)
        sections["read"].pop("evidence", None)
        return sections

    snapshot = unseal(model.save())[1]
    shared, *keys = (unseal(record)[1] for record in (snapshot["shared"], *snapshot["keys"].values()))
    return seal([*map(cleared, [shared["sections"], *shared["common"], *(key["sections"] for key in keys)])])


@pytest.mark.parametrize(("values", "message"), BAD_VALUES)
def test_a_bad_row_teaches_no_value(model, values, message):
    before, saved = learnt(model), model.save()
    for call in model.score_one, model.explain_one, model.learn_one, model.detect_one:
        with pytest.raises(BadRow, match=message) as raised:
            call(GOOD[0] | values)
        assert raised.value.field in values
        assert model.save() == saved or call in (model.learn_one, model.detect_one)
    assert learnt(model) == before


@pytest.mark.parametrize("form", [list, lambda rows: pd.DataFrame(rows, dtype=object)])
@pytest.mark.parametrize(("values", "message"), BAD_VALUES)
def test_of_a_batch_that_raises_only_the_bad_row_counts(model, values, message, form):
    twin = model.clone(include_attributes=True)
    twin.detect_many([GOOD[0] | values] * 2, errors="mark")
    before = twin.save()
    batch = form([*GOOD[:5], {"key": 7, "new": 1.0, "shop": "z"}, GOOD[0] | values, *GOOD[:5]])
    for call in model.score_many, model.learn_many, model.detect_many:
        with pytest.raises(BadRow, match=f"row 6: field {message}"):
            call(batch)
    assert model.save() == before


@pytest.mark.parametrize("form", [list, lambda rows: pd.DataFrame(rows, dtype=object)])
def test_marked_rows_are_skipped(model, form):
    events = [x for good, (bad, _) in zip(GOOD, BAD_VALUES, strict=False) for x in (good | bad, good)]
    clean = model.clone(include_attributes=True)
    found = model.detect_many(form(events), errors="mark")
    assert bits(found)[1::2] == bits(clean.detect_many(events[1::2])) and learnt(model) == learnt(clean)
    assert np.isnan(found.score[::2]).all() and not (found.ready | found.is_outlier)[::2].any()
    assert all(error.startswith("field ") for error in found.error[::2]) and set(found.error[1::2]) == {None}


@pytest.mark.parametrize("bad", [math.inf, -1e151, 10**400, "x"])
def test_a_bad_value_among_plain_numbers(bad):
    model = LocalOutlierFactor()
    model.learn_many([{0: 1.0, 1: 2.0}])
    with pytest.raises(BadRow, match="field '1'"):
        model.learn_one({0: 1.0, 1: bad})
    with pytest.raises(BadRow, match="row 1: field '1'"):
        model.learn_many(np.array([[1, 2], [1, bad]]))
    assert len(model.window_scores()) == 1


@pytest.mark.parametrize("x", [None, 3.0, [1.0, 2.0], "amount", np.ones(2)])
def test_a_row_must_be_a_mapping(model, x):
    with pytest.raises(BadRow, match="must be a mapping"):
        model.learn_one(x)


@pytest.mark.parametrize(
    ("X", "t", "message"),
    [
        (np.ones(3), None, "2 dimensions"),
        (np.ones((2, 3, 1)), None, "2 dimensions"),
        (np.ones((2, 4)), None, "must have 3 columns"),
        (np.ones((2, 2)), None, "must have 3 columns"),
        ([[1, 2, 3], [1, 2]], None, "different lengths"),
        ({"x": [1, 2]}, None, "not dict"),
        (None, None, "not NoneType"),
        (np.ones((2, 3)), [1, 2, 3], "3 times for 2 rows"),
        ([{"a": 1, "b": 2, "c": 3}], None, "not one of the numbered columns"),
    ],
)
def test_a_wrong_shape(X, t, message):
    model = LocalOutlierFactor()
    model.learn_many(np.eye(3))
    before = model.save()
    with pytest.raises(ValueError, match=message):
        model.learn_many(X, t)
    assert model.save() == before


def test_an_array_cannot_stand_for_named_fields(model):
    with pytest.raises(ValueError, match="named fields"):
        model.score_many(np.ones((1, 3)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: LocalOutlierFactor(0), "n_neighbors"),
        (lambda: LocalOutlierFactor(2.5), "n_neighbors"),
        (lambda: LocalOutlierFactor(True), "n_neighbors"),
        (lambda: LocalOutlierFactor(20, 20), "larger than n_neighbors"),
        (lambda: LocalOutlierFactor(window_size=10**12), "window_size"),
        (lambda: LocalOutlierFactor(window_size=None), "window_duration"),
        (lambda: LocalOutlierFactor(metric="cosine"), "metric.*'manhattan'"),
        (lambda: LocalOutlierFactor(window_duration=0), "window_duration"),
        (lambda: LocalOutlierFactor(window_duration=timedelta(days=-1)), "window_duration"),
        (lambda: LocalOutlierFactor(window_duration="1h"), "window_duration"),
        (lambda: LocalOutlierFactor(threshold=math.nan), "threshold"),
        (lambda: LocalOutlierFactor(contamination=1), "contamination"),
        (lambda: LocalOutlierFactor(threshold=2, contamination=0.1), "not both"),
        (lambda: LocalOutlierFactor(fields=["x"]), "fields"),
        (lambda: LocalOutlierFactor().detect_many([], errors="ignore"), "errors"),
        (lambda: LocalOutlierFactor().window_outliers(-1), "n must"),
        (lambda: NaturalNeighbors(1), "window_size"),
        (lambda: NaturalNeighbors(factor="inflo"), "factor"),
        (lambda: StreamLOF(shingle=0), "shingle"),
        (lambda: StreamLOF(resolution={"x": -1}), "resolution of 'x'"),
        (lambda: PerKey(StreamLOF, "k"), "detector"),
        (lambda: PerKey(PerKey(StreamLOF(), "a"), "b"), "detector"),
        (lambda: PerKey(StreamLOF(), ["a", "a"]), "key"),
        (lambda: PerKey(StreamLOF(), "k", max_keys=0), "max_keys"),
        (lambda: PerKey(StreamLOF(), "k", max_idle=-1), "max_idle"),
        (lambda: PerKey(StreamLOF(fields=Fields(time="k")), "k"), "'k' cannot also be"),
        (lambda: Fields(features=[]), "at least one"),
        (lambda: Fields(features=["a"], ignore=["a"]), "'a' is named in both"),
        (lambda: Fields(log="a", categorical="a"), "'a' is named in both"),
        (lambda: Fields(cyclic=["hour"]), "period"),
        (lambda: Fields(cyclic={"hour": 0}), "period of 'hour'"),
        (lambda: Fields(ignore=[None]), "ignore"),
        (lambda: Fields(time=["a", "b"]), "time"),
    ],
)
def test_an_impossible_setting(build, message):
    with pytest.raises(ValueError, match=message):
        build()
