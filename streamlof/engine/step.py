"""The whole step for a row: form it, score it, judge it, learn it. A job is many steps over many models."""

import math

import numpy as np

from streamlof.engine.guarded.recipe import RECENT_K
from streamlof.engine.guarded.scoring import as_shared_score, learn_guarded, score_guarded
from streamlof.engine.jit.compiler import entry, kernel
from streamlof.engine.jit.structs import Floats, Ints, Table, address_of, borrow, new, struct
from streamlof.engine.model import (
    FIXED_K,
    GUARDED,
    Columns,
    Model,
    choose_columns,
    count_row,
    derived_bytes,
    drop_derived,
    is_ready,
    take_row,
)
from streamlof.engine.neighbours.graph import probe
from streamlof.engine.neighbours.window import drop_graph, ready_graph
from streamlof.engine.scores.exact import LEAST_CUT, learn_exact, score_exact
from streamlof.engine.scores.explain import explain
from streamlof.engine.scores.natural import has_edge

# What a job does, as bits.
SCORE, JUDGE, LEARN, EXPLAIN = 1, 2, 4, 8
SHARED = 16  # the rows have been through their key's model, which worked out their gaps

# What it finds of a row.
BAD, NOT_READY, ORDINARY, OUTLIER, LOCAL_OUTLIER, GLOBAL_OUTLIER = range(6)

_ROWS_TO_WARM = 16  # a model's lists are in the cache after about this many rows


@struct
class Job:
    columns: Columns  # in order of name
    gap: int  # the number of the column for the time since the model's last row, or -1
    values: Table
    times: Floats
    order: Ints  # the rows, model by model
    edges: Ints  # where each model's run starts in `order`, and where the last one ends
    models: Ints  # their addresses
    last_model: int  # only a hint for the cache, so threads may race on it
    growth: Ints  # the bytes by which each model's graphs grew
    scores: Floats
    thresholds: Floats
    verdicts: Ints
    blame: Table
    expected: Table


@entry
def new_job(
    columns: Columns,
    gap: int,
    values: Table,
    times: Floats,
    order: Ints,
    edges: Ints,
    models: Ints,
    growth: Ints,
    scores: Floats,
    thresholds: Floats,
    verdicts: Ints,
    blame: Table,
    expected: Table,
) -> tuple[Job, int]:
    job = new(Job)
    job.columns, job.gap, job.values, job.times = columns, gap, values, times
    job.order, job.edges, job.models, job.growth = order, edges, models, growth
    job.scores, job.thresholds, job.verdicts = scores, thresholds, verdicts
    job.blame, job.expected = blame, expected
    return job, address_of(job)


@kernel
def _kind_of_outlier(model: Model) -> int:
    if model.settings.detector == FIXED_K:
        return OUTLIER
    ready_graph(model.window, model.progress.eigenvalue)
    graph = model.window.graph
    return LOCAL_OUTLIER if has_edge(graph, probe(graph, model.row), 0) else GLOBAL_OUTLIER


@kernel
def _explain(model: Model, job: Job, row: int) -> None:
    for number in range(len(job.columns)):
        job.expected[row, number] = np.nan  # stays so in a column that plays no part
    if model.by_recent:
        ready_graph(model.recent, RECENT_K)
    explain(
        model, (model.recent if model.by_recent else model.window).graph, job.blame[row], job.expected[row]
    )
    drop_graph(model.recent)


@kernel
def _judge(model: Model, job: Job, row: int, mode: int) -> None:
    settings = model.settings
    ready = is_ready(model)
    model.score, model.threshold = 0.0, LEAST_CUT
    if settings.detector == GUARDED:
        score_guarded(model)  # it learns from this score too
    elif ready and mode & SCORE:
        score_exact(model)
    threshold = model.threshold if ready else LEAST_CUT
    threshold = threshold if np.isnan(settings.threshold) else settings.threshold
    score = model.score if ready else 0.0
    if mode & SHARED and settings.detector == GUARDED:
        score = as_shared_score(score, threshold)
    flagged = ready and mode & JUDGE > 0 and score > threshold
    if flagged or (ready and mode & EXPLAIN):
        _explain(model, job, row)
    job.scores[row], job.thresholds[row] = score, threshold
    job.verdicts[row] = _kind_of_outlier(model) if flagged else ORDINARY if ready else NOT_READY


@kernel
def _step(model: Model, job: Job, row: int, mode: int, rows_after: int) -> None:
    values, time = job.values[row], job.times[row]
    if job.gap >= 0 and not mode & SHARED:
        gap = time - model.progress.clock
        values[job.gap] = math.log1p(max(gap, 0.0)) if math.isfinite(gap) else np.nan
    has_unseen_column = take_row(model, values)
    _judge(model, job, row, mode)
    if not mode & LEARN:
        return
    if has_unseen_column:
        choose_columns(model, job.columns, values, -1)
        take_row(model, values)
    count_row(model, values, time)
    if model.settings.detector == GUARDED:
        learn_guarded(model, has_unseen_column)
    else:
        learn_exact(model, 0 if mode & SCORE else rows_after)


@kernel
def _run(job: Job, mode: int, first: int, last: int, allowance: int) -> None:
    for run in range(first, last):
        model = borrow(Model, job.models[run])
        before = derived_bytes(model)
        end, switched, job.last_model = job.edges[run + 1], job.models[run] != job.last_model, job.models[run]
        for at in range(job.edges[run], end):
            if model.window.built:
                model.window.graph.lists.cold = switched and at < job.edges[run] + _ROWS_TO_WARM
            _step(model, job, job.order[at], mode, end - at - 1)
        growth = derived_bytes(model) - before
        # Most keys never get ready, and a graph of so few rows outweighs them and is quick to rebuild.
        if growth > max(allowance, 0) or (model.window.built and not is_ready(model)):
            drop_derived(model)
            growth = -before
        allowance -= growth
        job.growth[run] = growth


@entry
def run(job: int, mode: int, first: int, last: int, allowance: int) -> int:
    """Take the models from `first` up to `last` through their rows.

    A model that would grow the graphs by more than `allowance` bytes in all gives its own up.
    """
    _run(borrow(Job, job), mode, first, last, allowance)
    return 1
