"""One model for each value of a field."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from streamlof.detectors.base import Detector, Duration, WindowDetector
from streamlof.detectors.checks import seconds, whole_number
from streamlof.detectors.stream_lof import StreamLOF
from streamlof.fields.field import COLUMNS_OF_ROLE
from streamlof.fields.settings import Name
from streamlof.streams import windows
from streamlof.streams.keyed import KeyedStream
from streamlof.streams.records import Checkpoint
from streamlof.streams.results import WindowOutlier


class PerKey(Detector):
    """Judge each card, sensor or user by its own habits.

    Parameters
    ----------
    detector
        The settings of each key's model. What this detector has learnt is not used.
    key
        The field that tells keys apart. It is never a feature.
    fallback
        Until a key's model is ready, judge its rows by a model that all such rows train. There is none
        with a shingle, where readings of different keys would mix.
    max_keys
        Past this many keys, the one seen least recently is evicted.
    max_idle
        Also evict a key that has had no row for longer than this in event time: seconds or a timedelta.

    Examples
    --------
    >>> model = PerKey(StreamLOF(), key="card")
    >>> model.learn_many([{"card": "a", "amount": 10 + i % 7} for i in range(60)])
    >>> model.learn_many([{"card": "b", "amount": 500 + 10 * (i % 7)} for i in range(60)])
    >>> [model.detect_one({"card": card, "amount": 520}).is_outlier for card in "ab"]
    [True, False]
    """

    _stream: KeyedStream

    def __init__(
        self,
        detector: WindowDetector,
        key: Name,
        *,
        fallback: bool = True,
        max_keys: int = 100_000,
        max_idle: Duration = None,
    ) -> None:
        if not isinstance(detector, WindowDetector):
            raise ValueError(
                f"detector must be a StreamLOF, NaturalNeighbors or LocalOutlierFactor, not {detector!r}"
            )
        if not isinstance(key, Name) or key == "":
            raise ValueError(f"key must name a field, not {key!r}")
        inner = detector._stream.plan
        if str(key) == inner.fields.time or inner.fields.role_of(str(key)) in COLUMNS_OF_ROLE:
            raise ValueError(f"the key field {key!r} cannot also be the time or a feature")
        self.detector, self.key, self.fallback, self.max_idle = detector, key, fallback, max_idle
        self.max_keys = whole_number("max_keys", max_keys, 1, 10**9)
        idle = seconds("max_idle", max_idle)
        description = {
            "class": "PerKey",
            "detector": inner.description,
            "key": str(key),
            "fallback": bool(fallback),
        }
        description |= {"max_keys": self.max_keys, "max_idle": None if max_idle is None else idle}
        self._stream = KeyedStream(
            inner._replace(
                description=description,
                needs_time=inner.needs_time or max_idle is not None,
                key=str(key),
                fallback=bool(fallback) and inner.engine["shingle"].item() == 1,
                max_keys=self.max_keys,
                max_idle=idle,
            )
        )

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"detector": StreamLOF(), "key": "key"}

    @property
    def keys(self) -> list[str]:
        """The keys that have a model, least recently seen first."""
        with self._stream.lock:
            return list(self._stream.table.entries)

    def window_scores(self, key: Any = None) -> np.ndarray:
        """The in-sample scores of one key's window, or of every window in the order of `keys`."""
        return windows.window_scores(self._stream, key)

    def window_outliers(self, n: int | None = None, key: Any = None) -> list[WindowOutlier]:
        """The outliers in one key's window, or in all of them."""
        return windows.window_outliers(self._stream, n if n is None else whole_number("n", n, 0, 2**62), key)

    def checkpoint(self, full: bool = False) -> Checkpoint:
        """The records that changed since the last checkpoint or restore; with `full`, those of every key.

        Store them together: write `shared` and `changed`, and delete `evicted`.
        """
        return self._stream.checkpoint(full)

    def restore(self, shared: bytes, keys: Mapping[str, bytes]) -> None:
        """Replace all that the model has learnt with the newest stored records.

        Raises `SnapshotError` if one is damaged or missing, or if they were made with other settings.
        """
        self._stream.restore(shared, keys)
