"""The column that says when each row happened."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamlof.fields.values import epoch_seconds, to_seconds
from streamlof.io.options import ReadOptions
from streamlof.io.reading.batch import InputBatch, Reader
from streamlof.io.spelling.dates import TimeColumn

_UTC = pa.timestamp("us", "UTC")
_NO_ZONE = r"^\d{4}-\d\d-\d\d([T ][\d:.,]+)?$"
_STEPS_BACK = 10
_OFFSET = re.compile(r"(?:GMT|UTC) ?([-+])(\d\d?):?(\d\d)?")


class Times:
    """Reads a stream's times in order. `clock` is the column of times of day, if they stand apart."""

    def __init__(self, reader: Reader, name: str, clock: str | None, options: ReadOptions) -> None:
        self.name, self._clock, self._reader = name, clock, reader
        self._column = TimeColumn(name, options.time_format or reader.date_order)
        offset = _OFFSET.search(name)
        self.zone = f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}" if offset else options.timezone
        self._last = -np.inf  # the time of the last row, in microseconds

    def text(self, batch: InputBatch) -> pa.Array:
        return time_text(batch, self.name, self._clock)

    def read(self, batch: InputBatch) -> pa.Array:
        """Timestamps in UTC, with no zone. Null where the time is missing or cannot be read."""

        def rest() -> Iterator[pa.Array]:
            yield from map(self.text, self._reader.look_ahead())

        if not isinstance(batch.rows, list) and pa.types.is_timestamp(
            batch.rows.schema.field(self.name).type
        ):
            times = batch.rows[self.name].combine_chunks()
        else:
            times = self._column.read(self.text(batch), rest())
        if pa.types.is_timestamp(times.type):
            is_local = np.full(len(times), times.type.tz is None)
            times = times.cast(_UTC, safe=False).cast(pa.timestamp("us"))
        else:
            is_local = (
                pc.match_substring_regex(times.cast(pa.string()), _NO_ZONE).fill_null(False).to_numpy(False)
            )
            seconds = _seconds(times)
            times = pa.array(np.round(seconds * 1e6), from_pandas=True).cast(pa.int64(), safe=False)
            times = times.cast(pa.timestamp("us"))
        return pc.if_else(is_local, self._from_zone(times), times) if self.zone else times

    def _from_zone(self, times: pa.Array) -> pa.Array:
        """An hour that comes twice is the second from where the clock steps back."""
        early, late = (
            pc.assume_timezone(times, self.zone, ambiguous=which, nonexistent="latest").cast(pa.int64())
            for which in ("earliest", "latest")
        )
        chosen = early.fill_null(0).to_numpy().copy()
        for index in pc.indices_nonzero(pc.not_equal(early, late)).to_pylist():
            before, second = chosen[index - 1] if index else self._last, late[index].as_py()
            if chosen[index] < before <= second:
                chosen[index] = second
        self._last = chosen[-1]
        return pa.array(chosen, pa.timestamp("us"), mask=times.is_null().to_numpy(False))


def time_text(batch: InputBatch, name: str, clock: str | None) -> pa.Array:
    """The time of each row, as it was written."""
    if clock is None:
        return batch.text(name)
    return pc.binary_join_element_wise(*(pc.utf8_trim_whitespace(batch.text(n)) for n in (name, clock)), " ")


def _seconds(times: pa.Array) -> NDArray[np.float64]:
    """By the library's rules. NaN where those refuse the value."""

    def read(text: str | None) -> float:
        try:
            return to_seconds(text)
        except ValueError:
            return np.nan

    if pa.types.is_string(times.type):
        return np.array(list(map(read, times.to_pylist())))
    seconds = epoch_seconds(times.to_numpy(False))
    return np.where(np.isinf(seconds), np.nan, seconds)


def seconds_of(times: pa.Array) -> NDArray[np.float64]:
    """Epoch seconds, NaN for null."""
    return times.cast(pa.int64()).to_numpy(False) / 1e6


def disorder(times: pa.Array) -> str | None:
    """How times fail to follow the rows, as birthdays do. Lagging clocks and one key after another pass."""
    seconds = seconds_of(times.drop_null())
    steps = np.diff(seconds)
    back, forth = np.sum(steps < 0), np.sum(steps > 0)
    if back < max(_STEPS_BACK, forth / 2):
        return None
    if back > _STEPS_BACK * forth:
        return "runs backwards"
    ranks = np.argsort(np.argsort(seconds, kind="stable"))
    return "is in no order" if np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] < 0.5 else None
