"""A StreamLOF of version 1 has no views, and a history of scores without them. It must go on quietly."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from streamlof import load

FOLDER = Path(__file__).parent / "fixtures" / "snapshots" / "v1-mature"


@pytest.mark.parametrize("name", ["stream", "stream_mixed", "stream_shingle", "per_key"])
def test_it_passes_what_it_found_ordinary_and_still_sees_a_fault(name):
    recorded = json.loads(gzip.decompress((FOLDER / "expected.json.gz").read_bytes()))
    before, events = recorded["models"][name], recorded["events"]
    model = load(FOLDER / f"{name}.snapshot")
    flagged = model.detect_many(events).is_outlier
    was_ordinary = before["scores"] <= np.minimum(before["thresholds"], np.quantile(before["scores"], 0.9))
    assert flagged[was_ordinary].sum() <= 2
    assert model.detect_one(events[-1] | {"amount": 1e12}).is_outlier
