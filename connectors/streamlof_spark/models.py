"""A key's model from its snapshot. A worker keeps those it has just saved, with their neighbour graphs.

Rebuilding a graph costs several times as much as scoring a few rows. A kept model is used only if its
snapshot is the very one that Spark holds, so a retry, or a key that moves, changes no result.
"""

import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, NamedTuple

import streamlof

_STALE_SECONDS = 600.0
_EMPTY_MODEL_BYTES = 32 << 10


class _Kept(NamedTuple):
    snapshot: bytes
    model: Any
    size: int
    since: float


class KeptModels:
    """When full it takes no more. Keys come round in turn, so dropping the oldest would miss every time."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, _Kept] = OrderedDict()
        self.size = 0  # in bytes

    def take(self, name: Hashable, snapshot: bytes | None = None) -> Any:
        """The model with this snapshot, or None. It is given up, since the caller will change it."""
        kept = self._kept.pop(name, None)
        if kept is None:
            return None
        self.size -= kept.size
        return kept.model if kept.snapshot == snapshot else None

    def keep(self, name: Hashable, snapshot: bytes, model: Any, most_bytes: float) -> None:
        now = time.monotonic()
        self.take(name)
        while self._kept and now - next(iter(self._kept.values())).since > _STALE_SECONDS:
            self.take(next(iter(self._kept)))
        size = _EMPTY_MODEL_BYTES + 2 * len(snapshot) + model._stream.tables[0].graph_bytes
        if self.size + size <= most_bytes:
            self._kept[name] = _Kept(snapshot, model, size, now)
            self.size += size


def resumed(snapshot: bytes, template: Any) -> Any:
    """The saved model, under the template's settings."""
    saved, settings = streamlof.load(snapshot), template.settings()
    if saved.settings() == settings:
        return saved
    # A model that was saved without `skip_counters` has settled its fields, and goes on as it was.
    _fields_in(settings)["skip_counters"] = _fields_in(saved.settings())["skip_counters"]
    model, records = streamlof.from_settings(settings), saved.checkpoint(full=True)
    try:
        model.restore(records.shared, records.changed)
    except streamlof.SnapshotError as error:
        raise streamlof.SnapshotError(
            f"{error}: put the settings back, or start new models with a new checkpointLocation"
        ) from None
    return model


def _fields_in(settings: dict[str, Any]) -> Any:
    return _fields_in(settings["detector"]) if "detector" in settings else settings["fields"]
