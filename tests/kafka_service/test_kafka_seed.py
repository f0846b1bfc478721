"""A new group that starts from a trained model."""

import time

import msgspec
import pytest
from kafka_harness import wait_until
from operated import SENSORS, Fleet
from streamlof_kafka.state import join_chunks, keys_in

from streamlof import Entities, Fields, PerKey, StreamLOF, load

pytestmark = pytest.mark.kafka

FIELDS = Fields(skip_counters=True)


def trained(fleet, model, sensors=SENSORS):
    rows = [fleet.reading(sensor) for _ in range(200) for sensor in sensors]
    model.learn_many(rows, t=[time.time() - 3600 + number for number in range(len(rows))])
    return model


def keys_by_partition(pipeline, topic):
    newest = {(record.partition, record.key): record.value for record in pipeline.read(topic)}
    held = ({key: value for (at, key), value in newest.items() if at == n and value} for n in range(3))
    return [sorted(keys_in(join_chunks(records))) for records in held]


def test_each_key_goes_on_in_its_own_partition_through_a_crash_and_without_the_file(pipeline, tmp_path):
    fleet, settings = Fleet(pipeline), pipeline.settings
    model = trained(fleet, PerKey(StreamLOF(fields=FIELDS), "sensor"))
    model.save(tmp_path / "model")
    instance = pipeline.start(f"--state={tmp_path / 'model'}", "--checkpoint-interval=1h", incidents=None)
    for sensors in (["s0"], ["s1", "s2"]):
        fleet.history(20, sensors=sensors)
        wait_until(pipeline.caught_up, "the results")
    instance.kill()
    fleet.command("forget", key="s5")
    fleet.history(20, sensors=SENSORS[:4])
    pipeline.run(model.clone(), incidents=None)

    for record, result in zip(pipeline.read(settings.input), pipeline.results(), strict=True):
        expected = model.detect_one(msgspec.json.decode(record.value), t=record.timestamp / 1000)
        assert (result["score"], result["model"]) == (expected.score, "key")
    assert keys_by_partition(pipeline, settings.state_topic) == [["s0", "s3"], ["s1"], ["s2"]]
    assert keys_by_partition(pipeline, settings.seed_topic)[0] == ["s4"]


def test_a_second_entity_brings_its_past_to_every_partition(pipeline, tmp_path):
    fleet = Fleet(pipeline)
    model = trained(fleet, Entities(keys=["sensor", "site"]))
    label = {"event": fleet.reading("s0"), "timestamp": round(model.now * 1000)}
    model.save(tmp_path / "model")
    model.learn_labels([label["event"]], [False], [label["timestamp"] / 1000])
    fleet.command("label", fraud=False, **label)
    fleet.history(1, sensors=SENSORS[::2])
    pipeline.run(load(tmp_path / "model"), incidents=None)
    for record, result in zip(pipeline.read(pipeline.settings.input), pipeline.results(), strict=True):
        row = msgspec.json.decode(record.value)
        assert result["score"] == model.detect_one(row, t=record.timestamp / 1000, learn=False).score
    assert [len(keys) for keys in keys_by_partition(pipeline, pipeline.settings.state_topic)] == [2, 3, 3]


def test_a_trained_lone_detector_judges_new_keys(pipeline):
    fleet = Fleet(pipeline)
    model = trained(fleet, StreamLOF(fields=FIELDS), sensors=["s0"])
    pipeline.send([(b"new", msgspec.json.encode(fleet.reading("s0", level=900)))])
    pipeline.run(model, incidents=None)
    [result] = pipeline.results()
    assert (result["is_outlier"], result["model"]) == (True, "shared")


def test_a_file_with_other_settings_is_refused(pipeline, tmp_path):
    trained(Fleet(pipeline), PerKey(StreamLOF(fields=FIELDS), "sensor")).save(tmp_path / "model")
    instance = pipeline.start(f"--state={tmp_path / 'model'}", "--threshold=8", "--window=50")
    assert instance.exit_code() == 1
    assert "window_size was 1000" in instance.log
