"""Write the fixtures of the present snapshot format: python tests/make_snapshot_fixtures.py

Run it once for each new format version. A released version's folder must never change.
"""

import json
from pathlib import Path

from generated import payments

from streamlof import Entities, Fields, LocalOutlierFactor, Monitor, NaturalNeighbors, PerKey, StreamLOF
from streamlof.state.envelope import FORMAT_VERSION

LEARNT, LATER = 260, 40
PLAIN = Fields(features=["amount", "lat"])
MIXED = Fields(time="time", log="amount", categorical="items", cyclic={"time": "day"}, ignore="tip", gap=True)
MODELS = {
    "lof": LocalOutlierFactor(5, 40, window_duration=8000, fields=Fields(time="time")),
    "natural": NaturalNeighbors(40, "nof", metric="chebyshev", contamination=0.1, fields=PLAIN),
    "stream": StreamLOF(60, memory=100, shingle=2, resolution={"amount": 0.5}, fields=PLAIN),
    "per_key": PerKey(StreamLOF(40, fields=MIXED), "card", max_keys=10, max_idle=86_400),
    "monitor": Monitor(PerKey(LocalOutlierFactor(5, 40, contamination=0.05, fields=MIXED), "card"), 0.7),
    "entities": Monitor(Entities(StreamLOF(40, fields=Fields(time="time")), ["card", "merchant"])),
}


def main():
    folder = Path(__file__).parent / "fixtures" / "snapshots" / f"v{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    events = [x | {"time": x["time"].isoformat()} for x in payments(0, LEARNT + LATER, cards=3)]
    events[-1]["card"] = "new"  # for the shared model
    expected = {}
    for name, model in MODELS.items():
        model.learn_many(events[:LEARNT])
        model.save(folder / f"{name}.snapshot")
        roles, found = model.roles, model.detect_many(events[LEARNT:])
        expected[name] = {
            "class": type(model).__name__,
            "roles": roles,
            "scores": found.score.tolist(),
            "thresholds": found.threshold.tolist(),
        }
    (folder / "expected.json").write_text(json.dumps({"events": events[LEARNT:], "models": expected}) + "\n")


if __name__ == "__main__":
    main()
