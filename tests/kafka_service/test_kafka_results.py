"""What comes out for each kind of record."""

import json
import urllib.error
import urllib.request

import pytest
from kafka_harness import PARTITIONS, wait_until
from streamlof_kafka.local_broker import free_port

from streamlof import Fields, PerKey, StreamLOF

pytestmark = pytest.mark.kafka


def local_detections(pipeline, fields, key=None):
    """(record, detection) from a plain loop over each partition, with no part of the service."""
    models = [PerKey(StreamLOF(fields=fields), key or "_key") for _ in range(PARTITIONS)]
    for record in pipeline.read(pipeline.settings.input):
        row = json.loads(record.value) | ({} if key else {"_key": repr(record.key)})
        yield (
            record,
            models[record.partition].detect_one(row, t=None if fields.time else record.timestamp / 1000),
        )


def test_results_equal_a_local_run_and_alerts_go_to_their_topic(pipeline):
    pipeline.feed(6000)
    pipeline.run()
    written = pipeline.read(pipeline.settings.output)
    for (record, found), output in zip(
        local_detections(pipeline, Fields(skip_counters=True)), written, strict=True
    ):
        expected = {name: getattr(record, name) for name in ("topic", "partition", "offset", "timestamp")}
        expected |= {name: getattr(found, name) for name in ("score", "is_outlier", "ready", "model")}
        expected |= {"event": json.loads(record.value)}
        if found.is_outlier:
            expected |= {"kind": found.kind, "reasons": [reason._asdict() for reason in found.reasons]}
        result = json.loads(output.value)
        threshold = result.pop("threshold")
        assert result == expected
        assert threshold == found.threshold or not found.ready
        assert (output.key, output.partition) == (record.key, record.partition)
    alerts = pipeline.results(pipeline.settings.alerts)
    assert alerts and all(alert["reasons"] for alert in alerts)
    assert alerts == [result for result in pipeline.results() if result["is_outlier"]]


def test_the_command_takes_field_options_serves_metrics_and_checkpoints_on_sigterm(pipeline):
    port = free_port()

    def get(path):
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{port}{path}"
            ) as page:
                return page.read().decode()
        except urllib.error.URLError:
            return ""

    # With --key, the record's own key must have no effect on a score.
    pipeline.send(((None, b"a", b"b")[n % 3], value) for n, (_, value) in enumerate(pipeline.cards(1500)))
    options = ("--key=card", "--time=time", "--log=amount", "--gap")
    instance = pipeline.start(*options, f"--metrics-port={port}")
    wait_until(lambda: "streamlof_results_total 1500.0" in get("/metrics"), "the count of results")
    wait_until(lambda: get("/health") == "OK", "good health")
    wait_until(lambda: 'streamlof_lag{partition="0"} 0.0' in get("/metrics"), "no lag")
    for name in ("alerts_total", "dead_letters_total 0.0", "keys{", "restore_seconds{"):
        assert f"streamlof_{name}" in get("/metrics")
    instance.terminate()

    state = pipeline.read(pipeline.settings.state_topic)
    saved = {
        record.partition: json.loads(record.value)["offset"] for record in state if record.key == b"manifest"
    }
    assert saved == {source.partition: end for source, end in pipeline.ends(pipeline.sources).items()}
    fields = Fields(time="time", log=("amount",), gap=True, skip_counters=True)
    expected = [found.score for _, found in local_detections(pipeline, fields, key="card")]
    assert [result["score"] for result in pipeline.results()] == expected


def test_bad_records_go_to_the_dead_letters_and_touch_no_model(pipeline):
    deep = b'{"amount": 1, "note": ' + b"[" * 200 + b"]" * 200 + b"}"
    bad = [
        (b"c1", None, "tombstone"),
        (b"c1", b"", "empty"),
        (b"c1", b"{}", "empty"),
        (None, b"amount=3", "not a JSON object"),
        (b"c1", b"12.5", "not a JSON object"),
        (b"c1", b'{"merchant": "caf\xe9"}', "not a JSON object"),
        (b"c1", b'{"amount": 1e999}', "out of range"),
        (b"c1", b'{"amount": 1e200}', "amount"),
        (b"c1", b'{"amount": "twelve"}', "amount"),
        (b"c1", b'{"amount": [1]}', "amount"),
        (b"c1", deep, "nested"),
        (b"c1", b'{"a":' * 100_000, "nested"),
        (b"k" * 5000, b'{"amount": 1}', "key is larger"),
        (b"c1", b'{"note": "%s"}' % (b"x" * (2 << 20)), "value is larger"),
    ]
    pipeline.configure(pipeline.settings.input, max_message_bytes=3 << 20)
    good = list(pipeline.cards(1200))
    pipeline.send([*good[:1000], *(record[:2] for record in bad), *good[1000:]], partition=0)
    pipeline.send(good, partition=1)
    pipeline.run()

    pipeline.assert_each_answered_once()
    for (key, value, reason), (_, _, facts, *kept) in zip(bad, pipeline.dead_letters(), strict=True):
        assert reason in facts["reason"]
        assert facts["topic"] == pipeline.settings.input
        assert kept == [key, value or b""]
    scores = [result["score"] for result in pipeline.results()]
    assert scores[:1200] == scores[1200:]
    assert any(scores[1000:1200])


def test_what_is_too_large_for_its_topic_is_cut_and_the_partition_goes_on(pipeline):
    settings = pipeline.settings
    for topic in (settings.output, settings.alerts, settings.dead_letter_topic):
        pipeline.create(topic, partitions=2, max_message_bytes=40_000)
    noise = pipeline._random.randbytes(100_000).hex()
    usual = [json.dumps({"amount": 10 + n % 17 / 7, "shop": "ab"[n % 2]}).encode() for n in range(300)]
    huge = json.dumps({"amount": 9999, "shop": noise}).encode()
    pipeline.send([(b"c1", value) for value in (*usual, huge, noise.encode(), usual[0])], partition=2)
    pipeline.run()

    *_, cut, last = pipeline.results()
    assert (cut["offset"], cut["event"], cut["truncated"], cut["is_outlier"]) == (300, None, True, True)
    assert (last["offset"], last["event"]) == (302, json.loads(usual[0]))
    [(_, offset, facts, _, value)] = pipeline.dead_letters()
    assert (offset, facts["truncated"]) == (301, "true")
    assert value and noise.encode().startswith(value)


def test_every_key_has_its_own_model_and_records_without_one_share_another(pipeline):
    keys = [None, b"", b"NA", b"null", b"none", b"17", b"17.0", b"\xff\x00", "é".encode()]
    pipeline.send([(key, b'{"amount": %d}' % number) for number in range(3) for key in keys], partition=0)
    service = pipeline.run()
    assert [record.key for record in pipeline.read(service.settings.output)] == keys * 3
    manifests = [
        r for r in pipeline.read(service.settings.state_topic) if (r.key, r.partition) == (b"manifest", 0)
    ]
    assert json.loads(manifests[-1].value)["keys"] == len(keys)


def test_aborted_input_is_not_scored_and_offsets_pass_its_markers(pipeline):
    with pipeline.new_producer(transactional_id=f"{pipeline.settings.group}-source") as source:
        source.init_transactions()
        for amount, end in enumerate([source.commit_transaction, source.abort_transaction] * 2):
            source.begin_transaction()
            source.send(pipeline.settings.input, b'{"amount": %d}' % amount, b"c1", partition=0).get()
            end()
    pipeline.run()
    assert [result["event"]["amount"] for result in pipeline.results()] == [0, 2]
