"""Any command is obeyed or refused, and leaves a model that can be restored. No broker is needed."""

import json
from types import SimpleNamespace

import msgspec
import pytest
from streamlof_kafka import RECORD_KEY, templates
from streamlof_kafka.keys import Keys
from streamlof_kafka.model import PartitionModel
from streamlof_kafka.state import Tuned

from streamlof import Entities, Fields, Monitor, PerKey, StreamLOF

ODD = [
    None,
    True,
    -1,
    0,
    0.2,
    3,
    1e300,
    10**30,
    "",
    "level",
    "card",
    "Asia/Tokyo",
    "../x",
    [],
    ["note"],
    [[]],
]
ODD += [{}, {"level": "up"}, {"level": []}]
NAMES = (
    "threshold",
    "contamination",
    "max_keys",
    "max_idle",
    "ignore",
    "sensitivity",
    "direction",
    "timezone",
)


def commands():
    for value in ODD:
        yield from ({"command": "tune", "settings": {name: value}} for name in NAMES)
        yield {"command": "forget", "key": value}
        yield {"command": "mute", "start": value, "end": 1e9, "key": value}
        yield {"command": "feedback", "id": f"0-0-{value}", "verdict": "fault"}
        for name in ("card", "level"):
            yield {"command": "label", "event": {"card": 1, name: value}, "fraud": True, "timestamp": 5000}
        yield {"command": "label", "event": {"card": 1}, "fraud": True, "timestamp": value}


@pytest.mark.parametrize(
    "template",
    [
        Monitor(Entities(keys=["card", "shop"])),
        PerKey(StreamLOF(contamination=0.01, fields=Fields(features=["level", "note"])), ["card", "shop"]),
    ],
    ids=["entities", "per key"],
)
def test_odd_commands(template):
    model = PartitionModel(template.clone(), template, {}, 0, 0, 1)
    rows = [{"card": n % 3, "shop": n % 2, "level": n % 7, "note": "ab"[n % 2]} for n in range(60)]
    model.detector.learn_many(rows, t=list(range(60)))
    for command in commands():
        done = model.obey([json.dumps(command).encode()])
        assert len(done.obeyed) + len(done.refused) == 1, command
        if done.obeyed:
            tuned = msgspec.json.decode(msgspec.json.encode(model.tuned), type=dict[str, Tuned])
            saved = model.detector.checkpoint(full=True)
            restored = templates.restored(saved.shared, saved.changed, template, tuned)
            assert not PartitionModel(restored, template, tuned, 0, 0, 1).take_settings(), command


def test_a_record_key_as_a_notice_shows_it_names_that_key_alone():
    keys = Keys(PerKey(StreamLOF(), RECORD_KEY))
    raw = [None, b"", b"none", b"(no key)", b"base64:", b"a", b"a ", "à".encode(), b"\0\t", b"\0\n", b"\xff"]
    rows = [{} for _ in raw]
    keys.add_to(rows, [SimpleNamespace(key=key) for key in raw])
    names = list(keys.records_for(rows))
    assert len(names) == len(raw)
    assert [keys.read(keys.show(name), None)[1] for name in names] == names
