"""Stretches of one stream's rows, and the ways to find them in a spool."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from streamlof.reports.spool import Chunk, Spool, Stream

MOST_SPANS = 20_000


@dataclasses.dataclass(slots=True, eq=False)
class Span:
    stream: Stream
    first: int  # turns, both included
    last: int


S = TypeVar("S", bound=Span)


class Highest(Generic[S]):
    """Counts all that it is given, and keeps the MOST_SPANS of highest rank."""

    def __init__(self, rank: Callable[[S], float]) -> None:
        self.count, self._rank = 0, rank
        self._kept: list[S] = []

    def add(self, span: S) -> None:
        self.count += 1
        self._kept.append(span)
        if len(self._kept) == 2 * MOST_SPANS:
            self._kept = self.ranked()

    def ranked(self) -> list[S]:
        return sorted(self._kept, key=self._rank, reverse=True)[:MOST_SPANS]


class Index(Generic[S]):
    """Finds the rows of many spans in chunk after chunk."""

    def __init__(self, spans: Iterable[S]) -> None:
        self._spans: dict[Stream, list[S]] = defaultdict(list)
        for span in spans:
            self._spans[span.stream].append(span)

    def rows_in(self, chunk: Chunk) -> Iterator[tuple[S, np.ndarray]]:
        """Each span that has rows in the chunk, with their positions."""
        for stream, positions in chunk.streams.items() if self._spans else ():
            if spans := self._spans.get(stream):
                low = int(chunk[f"turn{stream[0]}"][positions[0]])
                high = low + len(positions)
                for span in spans:
                    if low <= span.last and span.first < high and span.first <= span.last:
                        yield span, positions[max(span.first - low, 0) : span.last - low + 1]


class Runs(Generic[S]):
    """Groups marked rows into spans. One ends after `quiet` unmarked rows of its stream.

    A single unmarked row ends it if the marked rows on either side are more than `seconds` apart.
    """

    def __init__(
        self,
        column: int,
        quiet: int,
        new: Callable[[Stream, int, int], S],
        done: Highest[S],
        seconds: float = math.inf,
    ) -> None:
        self._column, self._quiet, self._new, self._done = column, quiet, new, done
        self._seconds = seconds
        self._open: dict[Stream, tuple[S, float]] = {}  # with the time of its last row

    def follow(self, chunk: Chunk, marked: np.ndarray) -> Iterator[tuple[S, np.ndarray]]:
        """Each span that the chunk adds to, with the positions of its marked rows there."""
        if len(self._open) > MOST_SPANS:
            self.finish()
        for stream, positions in chunk.streams.items() if marked.any() else ():
            if stream[0] != self._column or not len(positions := positions[marked[positions]]):
                continue
            turns, times = chunk[f"turn{self._column}"][positions], chunk["time"][positions]
            span, time = self._open.get(stream, (None, math.nan))
            steps = np.diff(turns, prepend=span.last if span else -np.inf)
            is_new = (steps > self._quiet) | (
                (steps > 1) & (np.abs(np.diff(times, prepend=time)) > self._seconds)
            )
            for part in np.split(np.arange(len(turns)), np.flatnonzero(is_new[1:]) + 1):
                if span is None or is_new[part[0]]:
                    if span:
                        self._done.add(span)
                    span = self._new(stream, int(turns[part[0]]), 0)
                span.last = int(turns[part[-1]])
                yield span, positions[part]
            assert span
            self._open[stream] = span, times[-1]

    def finish(self) -> None:
        for span, _ in self._open.values():
            self._done.add(span)
        self._open = {}


def latest_turns(spool: Spool, bounds: Sequence[tuple[Stream, int, float]]) -> list[int]:
    """For each stream, row and time: the stream's last turn that is after neither, or -1.

    Walking back from the row gives the right one even where the clock was set back.
    """
    turns = [-1] * len(bounds)
    waiting = sorted(range(len(bounds)), key=lambda index: bounds[index][1])
    searching: list[int] = []
    for chunk in reversed(spool) if bounds else ():
        start = int(chunk["row"][0])
        while waiting and bounds[waiting[-1]][1] >= start:
            searching.append(waiting.pop())
        for index in searching:
            stream, row, time = bounds[index]
            if (positions := chunk.streams.get(stream)) is not None:
                positions = positions[: np.searchsorted(positions, row - start, "right")]
                early = positions[~(chunk["time"][positions] > time)]
                if len(early):
                    turns[index] = int(chunk[f"turn{stream[0]}"][early[-1]])
        searching = [index for index in searching if turns[index] < 0]
    return turns
