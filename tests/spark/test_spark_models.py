"""The models that a worker keeps between micro-batches."""

import importlib

import pytest
from spark_harness import cards

from streamlof import Monitor, PerKey, StreamLOF

pytestmark = pytest.mark.spark


@pytest.fixture
def models(spark_installed):
    return importlib.import_module("streamlof_spark.models")


def trained():
    model = PerKey(StreamLOF(), "card", fallback=False)
    model.detect_many(cards(100, holders=1))
    return model


def test_a_model_is_given_once_and_only_for_its_own_snapshot(models):
    kept, model = models.KeptModels(), trained()
    kept.keep("a", b"after batch 2", model, 1e9)
    assert kept.take("a", b"after batch 1") is None  # the batch is being retried
    kept.keep("a", b"after batch 2", model, 1e9)
    assert [kept.take("a", bytearray(b"after batch 2")) for _ in range(2)] == [model, None]
    assert kept.size == 0


def test_when_full_it_keeps_the_keys_it_has_until_they_are_stale(models, monkeypatch):
    kept, model = models.KeptModels(), trained()
    snapshot = model.save()
    kept.keep("a", snapshot, model, 1e9)
    assert kept.size >= model._raw_memory_usage
    room = 2 * kept.size
    for name in "bcabc":
        kept.keep(name, snapshot, model, room)
    assert kept.take("c", snapshot) is None and kept.size == room
    monkeypatch.setattr(models, "_STALE_SECONDS", -1)
    kept.keep("d", snapshot, model, room)
    assert [kept.take(name, snapshot) for name in "abd"] == [None, None, model]


def test_a_monitor_takes_up_its_detectors_model(models):
    model = trained()
    resumed = models.resumed(model.save(), Monitor(model.clone(), sensitivity=0.2))
    assert resumed.sensitivity == 0.2
    assert resumed.window_scores().tolist() == model.window_scores().tolist()
