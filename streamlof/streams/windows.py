"""Reading the windows of a stream: every row's score, and the rows that stand out."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlof.engine.handles import CompiledModel, WindowSurvey
from streamlof.engine.model import FIXED_K
from streamlof.streams import scoring
from streamlof.streams.results import WindowOutlier
from streamlof.streams.stream import Stream


def _surveys(
    stream: Stream, key: Any, judged: bool
) -> Iterator[tuple[dict[Any, Any], CompiledModel, WindowSurvey]]:
    """Of one key or of all: the key's fields, its model, and what its window holds."""
    chosen: list[tuple[dict[Any, Any], Any, Any]] = (
        [] if stream.plan.keyings else [({}, stream.tables[0], None)]
    )
    for keying, table in zip(stream.plan.keyings, stream.tables, strict=False):
        for text in table.entries if key is None else {keying.text_of(key) or ""} & table.entries.keys():
            chosen.append((keying.as_fields(text), table, table.entries[text]))
    if key is not None and not chosen:
        raise KeyError(f"there is no model for the key {key!r}")
    for fields, table, entry in chosen:
        entry = entry or table.common
        yield fields, stream.model_of(table, entry), scoring.survey(table, entry, stream.graph_budget, judged)


def window_scores(stream: Stream, key: Any) -> np.ndarray:
    with stream.lock:
        return np.concatenate([[], *(found.scores for _, _, found in _surveys(stream, key, judged=False))])


def window_outliers(stream: Stream, n: int | None, key: Any) -> list[WindowOutlier]:
    """Rows without a natural neighbour come first, and then the highest scores."""
    has_kinds = stream.plan.engine["detector"] != FIXED_K
    found, start = [], 0
    with stream.lock:
        layout = stream.intake.schema.layout
        for fields, model, (scores, alone, threshold) in _surveys(stream, key, judged=True):
            ranked = np.lexsort((-scores, ~alone))
            rows = model.window_rows(layout.width)
            if n is None or threshold == np.inf:  # it is infinite while there are too few rows to score
                ranked = ranked[scores[ranked] > threshold]
            for at in ranked[:n].tolist():
                row = dict(fields)
                for field, columns in layout.features:
                    if row.get(field.label) is None:  # a field may have a column for each of two roles
                        row[field.label] = field.decode(rows[at, columns].tolist(), {})
                kind = ("global" if alone[at] else "local") if has_kinds else None
                found.append(WindowOutlier(start + at, float(scores[at]), kind, row))
            start += len(scores)
    return sorted(found, key=lambda outlier: (outlier.kind != "global", -outlier.score))[:n]
