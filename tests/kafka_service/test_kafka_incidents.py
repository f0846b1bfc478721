"""Notices, silences, and the commands that answer them."""

import time

import pytest
from kafka_harness import PARTITIONS, metric, wait_until
from operated import SENSORS, Fleet

from streamlof import Fields, Monitor, PerKey, StreamLOF

pytestmark = pytest.mark.kafka


def monitor(**fields):
    return Monitor(PerKey(StreamLOF(fields=Fields(**fields)), "sensor"))


def fault(fleet, sensor, rounds=30):
    for _ in range(rounds):
        fleet.send([fleet.reading(sensor, level=5000 + fleet.random.random())])
    fleet.pipeline.producer.flush()


def test_faults_page_once_under_unique_ids_and_feedback_and_mutes_are_obeyed(pipeline):
    fleet = Fleet(pipeline)
    fleet.history(400, seconds_apart=600)
    fleet.command("mute", start=0, end=1)
    fleet.command("mute", start=time.time() - 1, end=time.time() + 3600, key="s2")
    with pipeline.running(monitor()) as service:
        for sensor in SENSORS[:3]:
            fault(fleet, sensor)
        wait_until(pipeline.caught_up, "the results")
        opened = [notice for notice in fleet.notices() if notice["event"] == "opened"]
        assert [(notice["key"], notice["fields"]) for notice in opened] == [
            ("s0", ["level"]),
            ("s1", ["level"]),
        ]
        assert opened[0]["id"] != opened[1]["id"]
        fleet.command("feedback", id=opened[1]["id"], verdict="normal")
        fleet.command("feedback", id=opened[1]["id"] + "0", verdict="normal")
        fleet.command("feedback", id="17", verdict="fault")
        fleet.wait_until_obeyed()
        fault(fleet, "s0"), fault(fleet, "s1")
    records = pipeline.read(pipeline.settings.incidents)
    assert [record.key.decode() for record in records] == [notice["id"] for notice in fleet.notices()]
    last = {result["event"]["sensor"]: result["in_incident"] for result in pipeline.results()}
    assert [last[sensor] for sensor in SENSORS[:3]] == [True, False, False]
    assert metric(service, "notices_total", event="opened") == 2
    assert [
        (offset, facts["reason"][:30]) for _, offset, facts, _, _ in pipeline.dead_letters(of="control")
    ] == [
        (3, "partition 1: that incident is "),
        (4, "'17' is not the id of an incid"),
    ]
    fleet.assert_same_as_a_plain_loop(monitor())


def test_a_partition_that_stops_is_noticed_once_across_a_crash(pipeline):
    fleet = Fleet(pipeline)
    options = ("--key=sensor", "--max-delay=1", "--checkpoint-interval=1h")

    def silences():
        return [(n["partition"], n["event"], n["key"]) for n in fleet.notices() if n["cause"] == "silent"]

    fleet.history(300)
    instance = pipeline.start(*options)
    instance.wait_for("Scoring partitions")
    wait_until(lambda: len(silences()) >= PARTITIONS, "a silence in each partition")
    instance.kill()
    ticks = sum(map(len, fleet.steps()))
    instance = pipeline.start(*options)
    wait_until(lambda: sum(map(len, fleet.steps())) >= ticks + PARTITIONS, "more ticks")
    assert silences() == [(number, "opened", None) for number in range(PARTITIONS)]
    fleet.history(1, sensors=["s0", "s3"])
    wait_until(lambda: (0, "closed", None) in silences(), "the end of one silence")
    instance.terminate()
    fleet.assert_same_as_a_plain_loop(monitor(skip_counters=True))


def test_ticks_keep_to_the_era_of_the_events_and_wait_for_an_open_transaction(pipeline):
    fleet = Fleet(pipeline)
    for minute in range(100):
        fleet.send(fleet.reading(sensor, at=1.5e9 + 60 * minute) for sensor in SENSORS)
    pipeline.producer.flush()
    with pipeline.new_producer(transactional_id=f"{pipeline.settings.group}-source") as source:
        source.init_transactions()
        source.begin_transaction()
        source.send(pipeline.settings.input, b"{}", partition=2).get()
        with pipeline.running(monitor(time="at"), max_delay=0.1) as service:
            wait_until(lambda: metric(service, "results_total") and len(fleet.steps()[0]) >= 2, "ticks")
            steps = fleet.steps()
            source.abort_transaction()
    assert all(0 < step["tick"] - (1.5e9 + 60 * 99) < 180 for step in steps[0])
    assert not steps[2]


def test_a_group_takes_up_incidents_and_keeps_its_models(pipeline):
    fleet = Fleet(pipeline)
    fleet.history(100)
    pipeline.run(incidents=None)
    fleet.history(1)
    pipeline.run(max_delay=3600)
    watched = [result for result in pipeline.results() if "in_incident" in result]
    assert [result["model"] for result in watched] == ["key"] * len(SENSORS)
