"""Which rows go into the page when there is no room for all. Each one that does is whole and exact."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamlof.reports.findings import Fault
from streamlof.reports.incidents import Incident, excess
from streamlof.reports.spans import Index, Span
from streamlof.reports.spool import ALERT, WHOLE, Chunk, Spool, joined

OUTLINED_FIELDS = 30
_NEAR, _FAR = 40, 400  # rows of an incident's key on either side of it; all get the near ones first
_LONG = 20_000  # rows; a longer incident waits until the others have their rows
_OUTLINE_SHARE, _SAMPLE_SHARE, _ALERT_SHARE = 0.3, 0.1, 0.1  # of the rows that surely fit
_FEWEST_STRETCHES = 20  # for each key, if it is to have an outline of its own
_GOLDEN = (math.sqrt(5) - 1) / 2

# A row's priority is one of these, plus a fraction for the rank of what it belongs to. The lowest wins.
_WORST, _OUTLINE, _SAMPLE, _HIGH_ALERT, _AT, _ALERT, _AROUND, _HISTORY, _REST = range(9)


@dataclasses.dataclass(slots=True, eq=False)
class _Wanted(Span):
    priority: float


def _wanted(incidents: Sequence[Incident], faults: Sequence[Fault]) -> Iterator[_Wanted]:
    streams = {WHOLE}
    ranked = [(rank / len(spans), span) for spans in (incidents, faults) for rank, span in enumerate(spans)]
    for place, span in ranked:
        stream, first, last = span.stream, span.first, span.last
        if last - first <= _LONG:
            yield _Wanted(stream, first - _NEAR, last + _NEAR, _AT + place)
        else:
            for turn in {first, last, getattr(span, "peak", None) or first}:
                yield _Wanted(stream, turn - _FAR, turn + _FAR, _AT + place)
        yield _Wanted(stream, first - _FAR, last + _FAR, _AROUND + place)
        if stream not in streams:
            streams.add(stream)
            yield _Wanted(stream, 0, 2**62, _HISTORY + place)


class _Outline:
    """In each stretch of rows: those with a field's least, its greatest, or its first missing value."""

    def __init__(self, spool: Spool, fields: Sequence[str], room: float) -> None:
        self._fields = fields[:OUTLINED_FIELDS]
        stretches = room / (2 * len(self._fields) + 5)
        keys = len(spool.turns[1].seen) if len(spool.turns) > 1 else 0
        self._by_key = 0 < keys <= stretches / _FEWEST_STRETCHES
        self._length = math.ceil(spool.rows / stretches * (keys if self._by_key else 1))
        self._unfinished: list[pa.Table] = []

    def add(self, table: pa.Table, is_last: bool) -> pa.Table:
        """Return the chosen rows of the stretches that are complete."""
        chunk = Chunk(joined([*self._unfinished, table]))
        groups = stretches = chunk["row"] // self._length
        if self._by_key:
            keys = pc.dictionary_encode(chunk.table["key1"].combine_chunks(), null_encoding="encode").indices
            groups = stretches * len(chunk) + keys.to_numpy()
        order = np.argsort(groups, kind="stable")
        _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
        chosen = np.zeros(len(chunk), bool)
        heights = [chunk["row"], -chunk["row"], chunk[f"gap{int(self._by_key)}"]]
        for values in (chunk["score"], *map(chunk.numbers, self._fields)):
            heights += [values, -values, np.where(np.isnan(values), 1.0, np.nan)]
        for height in heights:
            height = height[order]
            tops = np.flatnonzero(height == np.repeat(np.fmax.reduceat(height, starts), sizes))
            chosen[order[tops[np.unique(groups[order[tops]], return_index=True)[1]]]] = True
        waits = (stretches == stretches[-1]) & (not is_last)
        self._unfinished = [chunk.table.filter(chosen & waits)]
        return chunk.table.filter(chosen & ~waits)


def choose(
    spool: Spool,
    incidents: Sequence[Incident],
    faults: Sequence[Fault],
    fields: Sequence[str],
    sure: int,
    most: int,
) -> pa.Table:
    """The `most` rows that matter most. What shows the whole input is among the best `sure` of them.

    They gain the columns "priority" and "sampled"; the sampled ones are a fair sample of every stream.
    """
    index, outline = Index(_wanted(incidents, faults)), _Outline(spool, fields, sure * _OUTLINE_SHARE)
    worst, rate = [incident.worst for incident in incidents], sure * _SAMPLE_SHARE / spool.rows
    kept: list[pa.Table] = []
    cut = math.inf
    for chunk in spool:
        rows = chunk["row"]
        spread = rows * _GOLDEN % 1  # even, and in step with no rotation of keys
        priority = _REST + spread
        for span, positions in index.rows_in(chunk):
            priority[positions] = np.minimum(priority[positions], span.priority)
        alerts = np.flatnonzero(chunk["state"] == ALERT)
        alerts = alerts[np.argsort(-excess(chunk, alerts), kind="stable")]
        priority[alerts] = np.minimum(priority[alerts], _ALERT + spread[alerts])
        priority[alerts[: math.ceil(len(chunk) * sure * _ALERT_SHARE / spool.rows)]] = _HIGH_ALERT
        priority[spread < rate] = _SAMPLE
        priority[np.isin(rows, worst)] = _WORST
        table = chunk.table.append_column("priority", [priority]).append_column("sampled", [spread < rate])
        kept.append(table.filter(priority <= cut))
        if spool.rows > sure:
            extremes = outline.add(table, is_last=rows[-1] == spool.rows - 1)
            priority = np.minimum(extremes["priority"].to_numpy(), _OUTLINE)
            kept.append(extremes.drop_columns("priority").append_column("priority", [priority]))
        if sum(map(len, kept)) > 1.25 * most:
            kept = [best(_stacked(kept), most)]
            cut = pc.max(kept[0]["priority"]).as_py() if len(kept[0]) == most else cut
    return best(_stacked(kept), most)


def _stacked(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default")


def best(table: pa.Table, count: int) -> pa.Table:
    """The `count` rows of lowest priority, in input order. A row may come twice; it counts once."""
    order = np.argsort(table["priority"].to_numpy(), kind="stable")
    _, firsts = np.unique(table["row"].to_numpy()[order], return_index=True)
    return table.take(order[firsts[np.sort(np.argsort(firsts)[:count])]])
