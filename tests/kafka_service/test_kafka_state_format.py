"""The records of the state topic. The literal ones here are format 1, which every release must read."""

from types import SimpleNamespace

import pytest
from streamlof_kafka.state import Manifest, StateWriter, decode_state

C17 = b"key/124d00483bb303e724ac9786b99992d8"
FORMAT_1 = {
    b"manifest": b'{"format":1,"group":"fraud","input":"events",'
    b'"input_id":"id","origin":5,"offset":90,"keys":1}',
    b"shared/0": b"the shared",
    b"shared/1": b" state",
    C17 + b"/0": b"\x92\xa3c17\xc4\x08sna",
    C17 + b"/1": b"pshot",
}


def manifest(keys):
    return Manifest(format=1, group="fraud", input="events", input_id="id", origin=5, offset=90, keys=keys)


def compact(topic, writer, keys, changed, evicted=(), replace=False):
    checkpoint = SimpleNamespace(shared=b"the shared state", changed=changed, evicted=evicted)
    newest = topic | dict(writer.write(checkpoint, manifest(keys), replace))
    return {key: value for key, value in newest.items() if value is not None}


def test_format_1_is_read_and_written():
    assert decode_state(FORMAT_1) == (manifest(1), b"the shared state", {"c17": b"snapshot"}, [])
    assert compact({}, StateWriter({}, chunk_bytes=10), 1, {"c17": b"snapshot"}) == FORMAT_1


def test_keys_that_shrink_go_or_are_replaced_leave_no_chunks():
    topic = compact(FORMAT_1, StateWriter(FORMAT_1, 10), 3, {"a": b"x" * 95, "b": b"y" * 30})
    writer = StateWriter(topic, 10)
    topic = compact(topic, writer, 2, {"a": b"x"}, evicted=["b"])
    assert decode_state(topic).keys == {"c17": b"snapshot", "a": b"x"}
    assert compact(topic, writer, 1, {"c17": b"snapshot"}, replace=True) == FORMAT_1


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ([b"manifest"], "no manifest"),
        ([C17 + b"/1"], "truncated"),
        ([C17 + b"/0", C17 + b"/1"], "0 of its 1 keys"),
    ],
)
def test_missing_records_are_noticed(missing, message):
    with pytest.raises(ValueError, match=message):
        decode_state({key: value for key, value in FORMAT_1.items() if key not in missing})


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="format 3"):
        decode_state(FORMAT_1 | {b"manifest": b'{"format":3}'})
