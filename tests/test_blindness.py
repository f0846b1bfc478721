"""A row with nothing to judge is never passed as ordinary."""

import numpy as np
import pytest
from generated import DETECTORS, MAIN_DETECTORS, bits

from streamlof import Fields, PerKey

ROWS = [{"key": "a", "t": i, "amount": 10 + i % 7, "qty": i % 3, "ref": f"r{i}"} for i in range(200)]


@pytest.fixture(params=[*MAIN_DETECTORS, "keyed", "gap"])
def model(request):
    fields = Fields(time="t", ignore="key", gap=request.param == "gap")
    model = DETECTORS.get(request.param, DETECTORS["stream"])(fields=fields)
    model = PerKey(model, "key") if request.param == "keyed" else model
    model.learn_many(ROWS)
    return model


@pytest.mark.parametrize(
    "values", [{}, {"amount": None, "qty": "NA"}, {"Amount": 9e6, "Qty": 1}, {"ref": "new"}]
)
def test_it_is_not_ready(model, values):
    x = {"key": "a", "t": 200} | values
    assert model.score_one(x) == 0 and model.explain_one(x) == []
    found = model.detect_many([x, ROWS[0] | {"t": 201}])
    assert (found.blank.tolist(), found.ready.tolist(), found.score[0]) == ([True, False], [False, True], 0)


def test_a_dead_source_does_not_fill_the_window(model):
    before = model.window_scores()
    model.learn_many([{"key": "a", "t": 200 + i} for i in range(500)])
    assert np.array_equal(model.window_scores(), before)


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_rows_with_no_values_do_not_make_a_model_ready(name):
    model, rows = DETECTORS[name](), [{"x": i * i % 11} for i in range(50)]
    assert model.detect_many([{"x": None}] * 100).blank.all()
    assert bits(model.detect_many(rows)) == bits(model.clone().detect_many(rows))


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_learning_many_with_blank_rows_equals_the_loop(name):
    X = np.random.default_rng(0).normal(size=(400, 2))
    X[150:390] = np.nan
    whole, lone = DETECTORS[name](), DETECTORS[name]()
    whole.learn_many(X)
    lone.detect_many(X)
    assert whole.save() == lone.save()


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_new_names_are_judged_once_they_have_been_learnt(name):
    model, rng = DETECTORS[name](), np.random.default_rng(0)
    model.learn_many([{"amount": x} for x in rng.normal(size=300).tolist()])
    found = model.detect_many([{"Amount": x} for x in rng.normal(size=600).tolist()])
    assert found.blank[0] and found.ready[300:].all() and np.array_equal(found.blank, ~found.ready)
