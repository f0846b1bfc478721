"""Building a detector from a snapshot."""

import os
from pathlib import Path
from typing import Any

from streamlof.detectors.lof import LocalOutlierFactor
from streamlof.detectors.natural_neighbors import NaturalNeighbors
from streamlof.detectors.per_key import PerKey
from streamlof.detectors.stream_lof import StreamLOF
from streamlof.errors import SnapshotError
from streamlof.fields.settings import Fields
from streamlof.streams.records import SharedRecord, Snapshot, unseal

_CLASSES: dict[str, Any] = {
    kind.__name__: kind for kind in (LocalOutlierFactor, NaturalNeighbors, StreamLOF, PerKey)
}


def _build(description: dict[str, Any]) -> Any:
    settings = dict(description)
    kind = _CLASSES[settings.pop("class")]
    if kind is PerKey:
        return kind(**settings | {"detector": _build(settings["detector"])})
    fields = Fields(**settings["fields"])
    return kind(**settings | {"fields": None if fields == Fields() else fields})


def load(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Any:
    """The detector that `save` wrote to this path or gave as these bytes. It runs no code from them.

    Raises `SnapshotError` if the snapshot is truncated, altered or from a newer release.
    """
    data = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else Path(source).read_bytes()
    snapshot = unseal(data, Snapshot)
    description = unseal(snapshot.shared, SharedRecord).settings
    try:
        detector = _build(description)
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise SnapshotError(f"the snapshot's settings are not valid: {error}") from None
    detector._stream.restore(snapshot.shared, snapshot.keys)
    return detector
