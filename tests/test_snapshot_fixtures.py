"""Snapshots written by earlier releases open whole. The exact detectors then go on as they did."""

import gzip
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from streamlof import from_settings, load
from streamlof.state import version1
from streamlof.state.envelope import FORMAT_VERSION, unseal

FOLDER = Path(__file__).parent / "fixtures" / "snapshots"
SNAPSHOTS = sorted(FOLDER.glob("*/*.snapshot"))
MATURE = [path for path in SNAPSHOTS if path.parent.name == "v1-mature"]


def name_of(path):
    return f"{path.parent.name}-{path.stem}"


def recorded(path):
    (file,) = path.parent.glob("expected.json*")
    record = json.loads(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())
    return record["events"], record["models"][path.stem]


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


def test_the_present_format_has_fixtures():
    assert list(FOLDER.glob(f"v{FORMAT_VERSION}/*.snapshot")), "run: python tests/make_snapshot_fixtures.py"


@pytest.mark.parametrize("path", SNAPSHOTS, ids=name_of)
def test_a_stored_snapshot_opens_and_continues(path):
    model, (events, expected) = load(path), recorded(path)
    assert (type(model).__name__, model.roles) == (expected["class"], expected["roles"])
    again = load(model.save())
    found = model.detect_many(events)
    assert found.score.tolist() == again.detect_many(events).score.tolist()
    assert found.ready[np.array(expected["scores"]) > 0].all()
    if "StreamLOF" not in str(model.settings()):  # its recipe may improve
        # Not bit for bit: logarithms and sines may differ in their last place between platforms.
        assert found.score.tolist() == pytest.approx(expected["scores"], rel=1e-9)
        assert found.threshold.tolist() == pytest.approx(expected["thresholds"], rel=1e-9)


@pytest.mark.parametrize("path", MATURE, ids=name_of)
def test_the_reader_of_version_1_gives_every_value_its_own_name(path):
    snapshot = unseal(path.read_bytes())[1]
    shared = version1.shared_record(unseal(snapshot["shared"])[1])
    models = {"": shared["common"][0]} | {
        key: version1.key_record(unseal(data)[1], shared["settings"])["sections"]
        for key, data in snapshot["keys"].items()
    }
    for key, held in recorded(path)[1]["held"].items():
        read = models[key]["score"] | {"clock": models[key]["derive"]["clock"]}
        assert {name: read[name] for name in held["counters"]} == held["counters"]
        renamed = {"number": "id", "is_gap": "source"}
        assert {n: read["columns"][renamed.get(n, n)].tolist() for n in held["columns"]} == held["columns"]
        for name in "last", "weights", "caps", "recent_weights", "recent_caps":
            assert read[name].tolist() == held[name]
        assert [digest(read[name]) for name in ("rows", "recent", "recent_gaps", "history")] == [
            held[name] for name in ("rows", "recent_rows", "recent_gaps", "history")
        ]


@pytest.mark.parametrize("path", MATURE, ids=name_of)
def test_rows_scales_and_counters_arrive_in_the_engine(path):
    stream = load(path)._stream
    entries = {entry.key: (table, entry) for table, entry in stream.every_entry()}
    expected = recorded(path)[1]["held"]
    assert entries.keys() == expected.keys()
    for key, held in expected.items():
        sections = stream.model_of(*entries[key]).sections()
        arrived = sections["score"] | sections["derive"]
        counters = {name: value for name, value in held["counters"].items() if name in arrived}
        assert {"learnt", "clock", "k", "threshold", "usual", "carry"} <= counters.keys()
        assert {name: arrived[name] for name in counters} == counters
        assert digest(arrived["rows"]) == held["rows"]
        assert [arrived[name].tolist() for name in ("weights", "caps")] == [held["weights"], held["caps"]]
        assert np.array_equal(arrived["columns"]["age"], held["columns"]["age"])


@pytest.mark.parametrize("path", MATURE, ids=name_of)
def test_stored_settings_equal_those_of_a_new_model(path):
    """They lack every option that came later."""
    stored = recorded(path)[1]["settings"]
    assert "totals" not in str(stored)
    model = load(path)
    model.tune_to(from_settings(stored))
    assert model.settings() == from_settings(stored).settings()
