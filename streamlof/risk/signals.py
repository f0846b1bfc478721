"""The parts of a score as named numbers."""

import numpy as np

from streamlof.engine.risk.state import NO_COLUMN
from streamlof.risk.stage import Risk
from streamlof.streams.work import Work

_FURTHEST = 20.0  # spreads; one wild value would swamp a scaler


def signals_of(risk: Risk, work: Work) -> dict[str, np.ndarray]:
    _, _, found, under = risk.findings_of(work)
    signals = {
        "score": work.job.scores,
        "run": found["run"],
        "unusual": found["unusual"].astype(float),
        "likeness": np.log(found["likeness"]),
        "like_own_fraud": (found["marked"] != NO_COLUMN).astype(float),
    }
    for name, told in zip(risk.key_fields, under.T, strict=True):
        signals[f"{name}_oddity"] = told["oddity"]
        signals[f"{name}_deviation"] = np.minimum(np.maximum(told["deviation"], -_FURTHEST), _FURTHEST)
        signals[f"{name}_activity"] = told["activity"]
        signals[f"{name}_risk"] = told["risk"]
    return signals
