"""The derive and score stages for a row: form it, score it, judge it, learn it."""

import numpy as np

from streamlof.engine.clock import BELIEVED
from streamlof.engine.derive import derive, hide_first_readings, keep_time, mark_fresh
from streamlof.engine.guarded.baseline import learn_guarded
from streamlof.engine.guarded.scoring import as_shared_score, blame_views, score_guarded
from streamlof.engine.jit.compiler import entry, inlined, kernel
from streamlof.engine.jit.structs import borrow
from streamlof.engine.job import (
    BAD,
    BLANK,
    EXPLAIN,
    GLOBAL,
    JUDGE,
    LEARN,
    LOCAL,
    NOT_READY,
    ORDINARY,
    OUTLIER,
    REFUSED,
    SCORE,
    SOUND,
    UNKNOWN_KIND,
    Job,
    part_of,
)
from streamlof.engine.lifecycle import pack, unpack
from streamlof.engine.model import (
    FIXED_K,
    GAP,
    GUARDED,
    TOTAL,
    Model,
    add_columns,
    count_row,
    follow_layout,
    is_blank,
    is_ready,
    take_row,
)
from streamlof.engine.neighbours.graph import probe
from streamlof.engine.neighbours.window import drop_graph, graph_bytes, ready_graph
from streamlof.engine.scores.exact import LEAST_CUT, learn_exact, score_exact
from streamlof.engine.scores.explain import explain
from streamlof.engine.scores.natural import has_edge
from streamlof.engine.totals import follow_totals, pass_over


@kernel
def _kind_of_outlier(model: Model) -> int:
    if model.settings.detector == FIXED_K:
        return UNKNOWN_KIND
    ready_graph(model.window, model.progress.eigenvalue)
    graph = model.window.graph
    return LOCAL if has_edge(graph, probe(graph, model.row), 0) else GLOBAL


@kernel
def _explain(model: Model, job: Job, row: int) -> None:
    for number in range(len(job.columns)):
        job.expected[row, number] = np.nan  # stays so in a column that plays no part
    explain(model, model.window.graph, job.blame[row], job.expected[row])
    if model.settings.detector == GUARDED:
        blame_views(model, job.blame[row], job.expected[row])
    job.kinds[row] = _kind_of_outlier(model)


@kernel
def _is_empty(model: Model, job: Job, row: int) -> bool:
    """Whether the row has nothing to learn. Stand-ins alone would fill the window with one row."""
    gap_alone = False
    for column in job.columns:
        if not np.isnan(job.values[row, column.number]):
            if column.source != GAP:
                return False
            gap_alone = True
    for column in model.columns:
        gap_alone &= column.source == GAP
    return not gap_alone


@kernel
def _judge(model: Model, job: Job, row: int, mode: int) -> None:
    settings = model.settings
    ready = is_ready(model)
    judged = ready and not is_blank(model, job.values[row])
    model.score, model.threshold = 0.0, LEAST_CUT
    if settings.detector == GUARDED:
        mark_fresh(model, job, row)
        score_guarded(model, job.values[row])  # it learns from this score too
    elif judged and mode & SCORE:
        score_exact(model)
    threshold = model.threshold if judged else LEAST_CUT
    threshold = threshold if np.isnan(settings.threshold) else settings.threshold
    score = model.score if judged else 0.0
    if judged and settings.own_score and settings.detector == GUARDED:
        score = min(np.exp(model.own), score)
    if job.shared[row] and settings.detector == GUARDED:
        score = as_shared_score(score, threshold)
    flagged = judged and mode & JUDGE > 0 and score > threshold
    if flagged or (judged and mode & EXPLAIN):
        _explain(model, job, row)
    job.scores[row], job.thresholds[row] = score, threshold
    job.verdicts[row] = OUTLIER if flagged else ORDINARY if judged else BLANK if ready else NOT_READY


@kernel
def _learn(model: Model, job: Job, row: int, has_unseen_column: bool, rows_after: int) -> None:
    values, time, now, is_own = job.values[row], job.times[row], job.clocks[row], not job.shared[row]
    if is_own:
        keep_time(model, time, now, job.doubts[row])
    else:  # no one key may move the shared model's clock past the stream's
        keep_time(model, now if time > now else time, now, BELIEVED)
    teaches = job.uses[row] == SOUND and not (job.verdicts[row] == BLANK and _is_empty(model, job, row))
    if teaches and has_unseen_column:
        add_columns(model, job.columns, values)
        take_row(model, values)
    recast = is_own and follow_totals(model, time, teaches and model.settings.detector == GUARDED)
    if not teaches:
        return
    count_row(model, values)
    if model.settings.detector == GUARDED:
        learn_guarded(model, has_unseen_column or recast)
    else:
        learn_exact(model, rows_after)


@kernel
def _step(model: Model, job: Job, row: int, mode: int, rows_after: int) -> None:
    """`rows_after` more rows are sure to be learnt by this model in this job."""
    if not job.shared[row]:  # otherwise the key's own model has derived its values
        derive(model, job, row)
    has_unseen_column = take_row(model, job.values[row])
    _judge(model, job, row, mode)
    if job.verdicts[row] < ORDINARY and _is_empty(model, job, row):
        job.verdicts[row] = BLANK
    if mode & LEARN:
        _learn(model, job, row, has_unseen_column, rows_after)
    if has_unseen_column:
        hide_first_readings(job, row)


@inlined
def _follow(model: Model, job: Job) -> None:
    if model.layout != job.layout:
        follow_layout(model, job.columns, job.layout, -1)


@kernel
def _sure_to_be_learnt(job: Job, start: int, end: int) -> int:
    """Where the rows from `start` that are sound and have a value end."""
    for at in range(start, end):
        row, has_value = job.order[at], False
        for column in job.columns:
            has_value |= column.source != TOTAL and not np.isnan(job.values[row, column.number])
        if job.uses[row] != SOUND or not has_value:
            return at
    return end


@kernel
def _run_key(model: Model, job: Job, mode: int, start: int, end: int) -> None:
    unscored_end = start
    for at in range(start, end):
        row = job.order[at]
        job.shared[row] = False
        if job.uses[row] == REFUSED:
            job.scores[row], job.thresholds[row], job.verdicts[row] = np.nan, np.nan, BAD
            if mode & LEARN:
                pass_over(model)
            continue
        if at >= unscored_end and not mode & SCORE:
            unscored_end = _sure_to_be_learnt(job, at + 1, end)
        _step(model, job, row, mode, max(unscored_end - at - 1, 0))


@kernel
def _run_keys(job: Job, first: int, last: int, mode: int, allowance: int) -> None:
    for run in range(first, last):
        model = borrow(Model, part_of(job, run, 0))
        unpack(model)
        before = graph_bytes(model.window)
        _follow(model, job)
        _run_key(model, job, mode, job.edges[run], job.edges[run + 1])
        growth = graph_bytes(model.window) - before
        # Most keys never get ready, and a graph of so few rows outweighs them and is quick to rebuild.
        if growth > max(allowance, 0) or (model.window.built and not is_ready(model)):
            drop_graph(model.window)
            growth = -before
        allowance -= growth
        job.growth[run] = growth
        pack(model)


@kernel
def _run_shared(job: Job, mode: int, model: Model) -> None:
    unpack(model)
    _follow(model, job)
    for row in range(len(job.verdicts)):
        if job.verdicts[row] == NOT_READY:
            job.shared[row] = True
            _step(model, job, row, mode, 0)


@entry
def run(job: int, first: int, last: int, mode: int, allowance: int, shared: int) -> int:
    """Take the runs from `first` up to `last` through their keys' models.

    A model that would grow the graphs by more than `allowance` bytes in all gives its own up. Then the
    `shared` model, if there is one, takes every row of the job whose own model was not ready.
    """
    _run_keys(borrow(Job, job), first, last, mode, allowance)
    if shared:
        _run_shared(borrow(Job, job), mode, borrow(Model, shared))
    return 1
