"""The derive and score stages, which the engine does in one step, and the memory of their graphs."""

import itertools
import struct

import numpy as np

from streamlof.engine import step
from streamlof.engine.handles import CompiledModel, Offer, WindowSurvey
from streamlof.engine.jit.compiler import thread_limit
from streamlof.engine.job import LEARN
from streamlof.engine.model import AS_READ, COLUMN, GAP, MAYBE_TOTAL, TOTAL
from streamlof.fields.layout import Layout
from streamlof.streams.keys import Entry, KeyTable
from streamlof.streams.work import BoundJob, Work

GRAPH_BYTES = 750 << 20  # past this, keys keep only their rows, and their graphs are rebuilt on demand
_SHED_SHARE = 20  # a twentieth of the keys give up their graphs at a time
UNLIMITED = 1 << 60
_ROWS_WORTH_A_COPY = 10_000
_SOURCES = {"gap": GAP, "total": TOTAL}


def offer_of(layout: Layout, resolution: dict[str, float]) -> Offer:
    columns = np.zeros(layout.width, COLUMN)
    columns[["id", "number", "categorical", "resolution", "source"]] = [
        (
            field.id + i,
            numbers.start + i,
            field.role == "category",
            resolution.get(field.name, 0.0),
            MAYBE_TOTAL if field.role == "number" and field.inferred else _SOURCES.get(field.role, AS_READ),
        )
        for field, numbers in layout.features
        for i in range(field.width)
    ] or columns[["id", "number", "categorical", "resolution", "source"]]
    return Offer(columns, layout.number)


def score_alone(work: Work) -> None:
    """A lone detector's rows. If many are only scored, copies of its model share them."""
    job = work.job
    if work.mode & LEARN or len(job.times) < 2 * _ROWS_WORTH_A_COPY:
        job.call(step.run, 0, 1, work.mode, UNLIMITED, 0)
        return
    own, runs, slots = job.entries, job.runs, job.slots
    shares = min(thread_limit(), len(runs) // _ROWS_WORTH_A_COPY)
    models = [own[0].parts[0], *(own[0].parts[0].copy() for _ in range(shares - 1))]
    copies = [Entry(addresses=struct.pack("q", model.address)) for model in models]
    job.route(copies, np.arange(len(runs)) * shares // len(runs), 1)
    job.by_key(step.run, work.mode, UNLIMITED, 0)
    job.route(own, runs, slots)


def score_keys(job: BoundJob, mode: int, fallback: bool, budget: int) -> None:
    """Each key's rows by its own model; with `fallback`, those it is not ready for by the shared one."""
    table = job.table
    job.by_key(step.run, mode, (budget - table.graph_bytes) // job.tasks, 0)
    if fallback and job.has_unready():
        job.call(step.run, 0, 0, mode, 0, table.common.parts[0].address)
    table.graph_bytes += job.grown()
    if table.graph_bytes > 0.99 * budget:
        table.runs_while_full += len(job.entries)
        if table.runs_while_full >= len(table.entries):
            _shed_idle_graphs(table, budget)


def _shed_idle_graphs(table: KeyTable, budget: int) -> None:
    """While memory is short, idle keys make room for busy ones."""
    models = (entry.parts[0] for entry in table.entries.values() if entry.parts)
    freed = itertools.accumulate(model.drop_graphs() for model in models)
    table.runs_while_full, total = 0, 0
    for total in freed:
        if total >= budget // _SHED_SHARE:
            break
    table.graph_bytes -= total


def drop_graphs(table: KeyTable, entry: Entry) -> None:
    """Before a key's model goes, or is changed outside a job."""
    if entry.parts:
        freed = entry.parts[0].drop_graphs()
        table.graph_bytes -= 0 if entry is table.common else freed


def survey(table: KeyTable, entry: Entry, budget: int, judged: bool) -> WindowSurvey:
    model: CompiledModel = entry.parts[0]
    before = model.graph_bytes()
    found = model.survey(judged)
    if entry is not table.common:
        table.graph_bytes += model.graph_bytes() - before
        if table.graph_bytes > budget:
            drop_graphs(table, entry)
    return found
