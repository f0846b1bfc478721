"""Feeds the report, and writes it."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlof.io.prepare import Preparer
from streamlof.io.reading.batch import Reader
from streamlof.io.scored import Scored
from streamlof.io.writing.destination import Destination

_MOST_SHOWN = 20  # of the columns that the model is not given


class ReportOutput:
    def __init__(self, path: Path, reader: Reader, preparer: Preparer, stack: ExitStack) -> None:
        from streamlof.reports import Recorder

        self._times = times = preparer.times
        self._others = [name for name in reader.names if name in preparer.left_out][:_MOST_SHOWN]
        time, zone = (times.name, times.zone) if times else (None, None)
        self._recorder = stack.enter_context(Recorder(time, unit=reader.unit, timezone=zone))
        self._file = stack.enter_context(closing(Destination(path)))

    def add(self, scored: Scored, labels: NDArray[np.int8] | None) -> None:
        batch, prepared = scored.batch, scored.prepared
        others = {name: batch.text(name) for name in self._others}
        if self._times:
            others[self._times.name] = self._times.text(batch)
        self._recorder.add(prepared.rows, scored.found, prepared.times, batch.lines, labels, others)

    def finish(
        self,
        title: str,
        roles: Mapping[str, str],
        figures: Mapping[str, str],
        whole: bool,
        ongoing: Iterable[Any],
    ) -> None:
        self._file.stream.write(self._recorder.finish(title, roles, figures, whole, ongoing).content)
        self._file.finish()
