"""Snapshots written by earlier releases open, and go on as they did then."""

import json
from pathlib import Path

import pytest

from streamlof import load
from streamlof.streams.records import FORMAT_VERSION

FOLDER = Path(__file__).parent / "fixtures" / "snapshots"


def test_the_present_format_has_fixtures():
    assert list(FOLDER.glob(f"v{FORMAT_VERSION}/*.snapshot")), "run: python tests/make_snapshot_fixtures.py"


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.snapshot")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_stored_snapshot_opens_and_continues(path):
    record = json.loads((path.parent / "expected.json").read_text())
    model, expected = load(path), record["models"][path.stem]
    assert (type(model).__name__, model.roles) == (expected["class"], expected["roles"])
    found = model.detect_many(record["events"])
    # Not bit for bit: logarithms and sines may differ in their last place between platforms.
    assert found.score.tolist() == pytest.approx(expected["scores"], rel=1e-9)
    assert found.threshold.tolist() == pytest.approx(expected["thresholds"], rel=1e-9)
