"""Entities gives the same bits however it is fed, stored or tuned, and can erase an entity."""

import copy
import math
import pickle
import struct

import numpy as np
import pandas as pd
import pytest
from payments import DAY, eventful, honest, in_turns, new_model, payment

import streamlof
from streamlof.risk import stored

TURNS = list(in_turns(eventful(0)))
SETTINGS = [{}, {"contamination": 0.03}, {"max_keys": 8}, {"max_idle": DAY / 2}]


def replay(model, between=lambda model: model, form=list):
    found = []
    for events, settled, verdicts in TURNS:
        model.learn_labels(form(settled), verdicts)
        found += model.detect_many(form(events))
        model = between(model)
    return told(found), model.save()


def told(found):
    return [(detection, list(map(str, detection.reasons))) for detection in found]


@pytest.mark.parametrize("settings", SETTINGS)
def test_rows_batches_and_frames_agree(settings):
    model, found = new_model(**settings), []
    for events, settled, verdicts in TURNS:
        for event, verdict in zip(settled, verdicts, strict=True):
            model.learn_labels([event], [verdict])
        for event in events:
            foreseen = model.detect_one(event, learn=False)
            found.append(model.detect_one(event))
            assert settings or len(found) < 100 or foreseen == found[-1]
    assert any(detection.is_outlier for detection in found)
    assert (told(found), model.save()) == replay(new_model(**settings))
    assert told(found) == replay(new_model(**settings), form=pd.DataFrame)[0]


def test_learning_without_results_teaches_the_same():
    model = new_model(contamination=0.03)
    for events, settled, verdicts in TURNS:
        model.learn_labels(settled, verdicts)
        model.learn_many(events)
    assert model.save() == replay(new_model(contamination=0.03))[1]


@pytest.mark.parametrize("settings", SETTINGS)
def test_snapshots_pickles_and_checkpoints_change_nothing(settings):
    store = {}

    def through_checkpoint(model):
        shared, changed, evicted = model.checkpoint()
        store.update(changed)
        for name in evicted:
            del store[name]
        resumed = model.clone()
        resumed.restore(shared, store)
        return resumed

    expected = replay(new_model(**settings))
    for between in lambda model: streamlof.load(model.save()), copy.deepcopy, through_checkpoint:
        assert replay(new_model(**settings), between) == expected


def test_results_can_be_pickled_with_their_sentences():
    found = new_model().detect_many([event for event, _ in eventful(0)])
    assert found.is_outlier.any()
    assert told(pickle.loads(pickle.dumps(found))) == told(found)


def test_tuning_keeps_what_was_learnt():
    model, later = new_model(), honest(30, 30, seed=1)
    model.learn_many(honest())
    scores = model.clone(include_attributes=True).detect_many(later).score
    model.tune(threshold=1.01)
    found = model.detect_many(later[:400])
    assert found.is_outlier.tolist() == (scores[:400] > 1.01).tolist()
    model.tune(contamination=0.05)
    found = model.detect_many(later[400:])
    assert found.score.tolist() == scores[400:].tolist()
    assert 0.035 < found.is_outlier.mean() < 0.065
    model.tune(max_keys=3)
    assert [field for field, _ in model.keys] == ["card"] * 3 + ["terminal"] * 3
    with pytest.raises(ValueError, match="keys needs new learning"):
        model.tune(keys=["card"])
    with pytest.raises(AttributeError):
        model.keys = ["card"]


def test_forgetting_a_card_erases_its_purchases_from_the_terminals_too():
    model, secret = new_model(), payment(30, "secret-card", "t3", 31.4159)
    model.learn_many([*honest(), secret])
    model.learn_labels([payment(29.5, f"c{n}", "t3") for n in range(4)], [1] * 4)
    store = model.checkpoint().changed
    traces = b"secret-card", struct.pack("d", secret["amount"])
    assert all(trace in model.save() for trace in traces)

    model.forget(("card", "secret-card"))
    shared, changed, (evicted,) = model.checkpoint()
    del store[evicted]
    assert not any(
        trace in data for trace in traces for data in (model.save(), shared, *(store | changed).values())
    )
    assert len(model.window_scores(("terminal", "t3"))) == 0 < len(model.window_scores(("terminal", "t4")))
    assert model.detect_one(payment(30, "c9", "t3", 56.0)).is_outlier


def test_forgetting_a_terminal_erases_its_risk_and_spares_the_cards():
    model = new_model()
    model.learn_many(honest())
    model.learn_labels([payment(29.5, f"c{n}", "t3") for n in range(4)], [1] * 4)
    model.forget(("terminal", "t3"))
    assert ("terminal", "t3") not in model.keys
    found = model.detect_one(payment(30, "c9", "t3", 56.0))
    assert found.model == "key" and not found.is_outlier
    with pytest.raises(ValueError, match="tuple"):
        model.forget("t4")


@pytest.mark.parametrize(
    "section",
    [{"habits": np.zeros(3)}, {"habits": -np.ones(5)}, {"run": 2.0}, {"clock": math.nan}, {"labels": 0.5}],
)
def test_an_impossible_stored_entity_is_refused(section):
    with pytest.raises(ValueError, match="impossible"):
        stored.entity(section)


@pytest.mark.parametrize("section", [{"tables": np.zeros(3)}, {"lasting": np.zeros(0)}, {"variance": -1.0}])
def test_an_impossible_stored_population_is_refused(section):
    with pytest.raises(ValueError, match="impossible"):
        stored.population(section, 2)
