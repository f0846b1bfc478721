"""Reading the windows of a stream: every row's score, and the rows that stand out."""

from typing import Any

import numpy as np

from streamlof.engine.model import FIXED_K
from streamlof.streams.results import WindowOutlier
from streamlof.streams.stream import Stream


def window_scores(stream: Stream, key: Any) -> np.ndarray:
    with stream.lock:
        return np.concatenate(
            [[], *(stream.survey(m, judged=False).scores for m in stream.windows(key).values())]
        )


def window_outliers(stream: Stream, n: int | None, key: Any) -> list[WindowOutlier]:
    """Rows without a natural neighbour come first, and then the highest scores."""
    has_kinds = stream.plan.engine["detector"].item() != FIXED_K
    found, start = [], 0
    with stream.lock:
        features = stream.schema.features()
        for name, model in stream.windows(key).items():
            scores, alone, threshold = stream.survey(model, judged=True)
            ranked = np.lexsort((-scores, ~alone))
            rows = model.window_rows(len(stream.schema.columns))
            if n is None or threshold == np.inf:  # it is infinite while there are too few rows to score
                ranked = ranked[scores[ranked] > threshold]
            for at in ranked[:n].tolist():
                row: dict[Any, Any] = {} if name is None else {stream.plan.key: name}
                row |= {field.label: field.decode(rows[at, field.columns].tolist(), {}) for field in features}
                kind = ("global" if alone[at] else "local") if has_kinds else None
                found.append(WindowOutlier(start + at, float(scores[at]), kind, row))
            start += len(scores)
    return sorted(found, key=lambda outlier: (outlier.kind != "global", -outlier.score))[:n]
