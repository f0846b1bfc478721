"""Labels, retuning and erasure, by command or by a restart."""

import json
import subprocess
import time

import pytest
from kafka_harness import STREAMLOF, metric, wait_until
from operated import SENSORS, Fleet

from streamlof import Entities, Monitor, StreamLOF

pytestmark = pytest.mark.kafka


def control(pipeline, *arguments, stdin="", **changes):
    settings = vars(pipeline.settings) | changes
    flags = [f"--bootstrap-servers={settings['bootstrap_servers']}", f"--control={settings['control']}"]
    command = [*STREAMLOF, "kafka-control", *flags, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


def newest_state(pipeline):
    newest = {(r.partition, r.key): r.value for r in pipeline.read(pipeline.settings.state_topic)}
    return b"".join(value for value in newest.values() if value)


def test_labels_sent_by_the_command_reach_every_partition(pipeline):
    fleet, model = Fleet(pipeline), Monitor(Entities(keys=["sensor", "site"]))
    fleet.history(100)
    with pipeline.running(model, max_delay=3600):
        wait_until(pipeline.caught_up, "the results")
        frauds = [result for result in pipeline.results() if result["event"]["sensor"] == "s0"][-8:]
        assert control(pipeline, "label", "fraud", stdin="\n".join(map(json.dumps, frauds))).returncode == 0
        fleet.commands += frauds
        fleet.command("label", event=frauds[0]["event"], fraud=True)
        fleet.command("label", event={"level": 1}, fraud=True, timestamp=frauds[0]["timestamp"])
        fleet.wait_until_obeyed()
        fleet.history(1)
    last = {result["event"]["sensor"]: result["score"] for result in pipeline.results()}
    # The even sensors share a site, and are in three partitions.
    assert min(last[sensor] for sensor in SENSORS[::2]) > max(last[sensor] for sensor in SENSORS[1::2])
    reasons = [facts["reason"] for _, _, facts, _, _ in pipeline.dead_letters(of="control")]
    assert len(reasons) == 2 and "timestamp" in reasons[0] and "sensor" in reasons[1]
    fleet.assert_same_as_a_plain_loop(model)


def test_each_bad_command_is_one_dead_letter(pipeline):
    fleet = Fleet(pipeline)
    bad = {
        b"tune it": "not a command",
        b'{"command": "explode"}': "not a command",
        b'{"command": "forget", "keys": "s0"}': "not a command",
        b'{"command": "forget", "key": "s0", "entity": "site"}': "not one of the model's key fields",
        b'{"command": "forget", "key": ["s0", "s1"]}': "one value for each",
        b'{"command": "tune", "settings": {"window_size": 5}}': "window_size needs new learning",
        b'{"command": "tune", "settings": {"threshold": "high"}}': "threshold",
        b'{"command": "tune", "settings": {"self": 5}}': "self",
        b'{"command": "mute", "start": "noon", "end": 5}': "noon",
        b'{"command": "label", "event": {"level": 1}, "fraud": true}': "--entity",
        b'{"command": "label", "event": ' + b"[" * 100_000: "not a command",
    }
    for value in bad:
        fleet.command(value)
    fleet.history(30)
    service = pipeline.run(max_delay=3600)
    for (value, reason), (*_, facts, _, kept) in zip(
        bad.items(), pipeline.dead_letters(of="control"), strict=True
    ):
        assert reason in facts["reason"]
        assert kept == value
    assert metric(service, "refused_commands_total") == metric(service, "commands_total") == len(bad)
    pipeline.assert_each_answered_once()


def test_the_command_checks_what_it_can_before_sending(pipeline):
    Fleet(pipeline)
    for arguments, message in (
        (["feedback", "0-0-1", "fine"], "feedback ID normal|fault"),
        (["mute", "noon", "2027-01-01"], "noon"),
        (["label", "fraud"], "line 2 is not"),
    ):
        done = control(pipeline, *arguments, stdin='{"level": 1}\nlevel=1')
        assert (done.returncode, message in done.stderr) == (1, True)
    assert (
        "does not exist" in control(pipeline, "forget", "s0", control=f"{pipeline.settings.group}-no").stderr
    )
    assert (
        control(pipeline, "tune", "threshold=8", "max-idle=2h", "ignore=a,b", "direction=a=up").returncode
        == 0
    )
    [sent] = pipeline.results(pipeline.settings.control)
    assert sent["settings"] == {
        "threshold": 8,
        "max_idle": 7200,
        "ignore": ["a", "b"],
        "direction": {"a": "up"},
    }


def test_a_setting_from_a_command_outlasts_restarts_until_one_changes_it(pipeline):
    fleet = Fleet(pipeline)

    def thresholds_after(model):
        before = {(result["partition"], result["offset"]) for result in pipeline.results()}
        fleet.history(1)
        pipeline.run(model, incidents=None)
        new = [
            result for result in pipeline.results() if (result["partition"], result["offset"]) not in before
        ]
        assert {result["model"] for result in new} == {"key"}
        return {result["threshold"] for result in new}

    fleet.history(100)
    pipeline.run(StreamLOF(threshold=5), incidents=None)
    assert thresholds_after(StreamLOF(threshold=6)) == {6}
    fleet.command("tune", settings={"threshold": 7, "ignore": ["site"]})
    assert thresholds_after(StreamLOF(threshold=6)) == {7}
    assert thresholds_after(StreamLOF(threshold=6)) == {7}
    assert thresholds_after(StreamLOF(threshold=8)) == {8}


def test_a_restart_with_new_settings_replays_under_the_old_ones(pipeline):
    fleet = Fleet(pipeline)
    fleet.history(300, seconds_apart=600)
    fleet.send(fleet.reading("s0", level=5000 + n % 3) for n in range(20))
    pipeline.producer.flush()
    instance = pipeline.start("--checkpoint-interval=1h")
    wait_until(pipeline.caught_up, "the results")
    fleet.send(fleet.reading("s1", level=5000 + n % 3) for n in range(20))
    pipeline.producer.flush()
    wait_until(pipeline.caught_up, "the results")
    instance.kill()
    fleet.send([fleet.reading("s1", level=5001)])
    pipeline.producer.flush()
    # Replayed under these, the incident would never have opened.
    instance = pipeline.start("--direction=level=down")
    wait_until(pipeline.caught_up, "the result")
    instance.terminate()
    opened = [notice["key"] for notice in fleet.notices() if notice["event"] == "opened"]
    assert opened == ["s0", "s1"]
    last = [result for result in pipeline.results() if result["event"]["sensor"] == "s1"][-1]
    assert last["in_incident"] or fleet.notices()[-1]["event"] == "closed"


def test_erasure_takes_a_key_out_of_the_state_topic(pipeline):
    fleet = Fleet(pipeline)
    keys = [b"s0", b"erase-me", b"erase-me\n"]

    def send(rounds):
        pipeline.send([(key, b'{"level": %f}' % fleet.random.random()) for key in keys * rounds], partition=0)

    send(100)
    pipeline.run(max_delay=3600)
    with pipeline.running(max_delay=3600):
        fleet.command("mute", start=time.time() + 600, end=time.time() + 3600, key="erase-me")
        fleet.wait_until_obeyed()
        assert b"erase-me" in newest_state(pipeline)
        assert control(pipeline, "forget", "erase-me").returncode == 0
        fleet.commands.append("forget")
        fleet.command("forget", key="base64:ZXJhc2UtbWUK")
        fleet.wait_until_obeyed()
        assert b"erase-me" not in newest_state(pipeline)
    send(1)
    pipeline.run(max_delay=3600)
    assert [result["model"] for result in pipeline.results()[-3:]] == ["key", "shared", "shared"]
