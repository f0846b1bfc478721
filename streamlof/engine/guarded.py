"""StreamLOF: natural-neighbour LOF over a self-scaling window."""

import numpy as np

from streamlof.engine.compiler import allocator, kernel
from streamlof.engine.exact import learn_exact, score_exact
from streamlof.engine.metric import NO_CAP
from streamlof.engine.model import Model
from streamlof.engine.ring import column_values
from streamlof.engine.window import reweigh


@kernel
def score_guarded(model: Model) -> None:
    score_exact(model)


@allocator
def learn_guarded(model: Model) -> None:
    learn_exact(model, 0)
    if model.progress.learnt % 1000 == 25:
        for at in range(len(model.row)):
            if not model.columns[at // model.settings.shingle].categorical:
                reweigh(
                    model.window, at, 1 / (np.std(column_values(model.window.ring, at, 1000)) + 1e-9), NO_CAP
                )


HISTORY_ROWS, HISTORY_WIDTH, RECENT_ROWS, TIE_SPLITTER = 1000, 2, 256, 2.0**22 + 1
