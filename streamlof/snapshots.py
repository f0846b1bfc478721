"""Building a model from a snapshot."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from streamlof.detectors.settings import from_settings
from streamlof.errors import SnapshotError
from streamlof.state.records import read_shared, read_snapshot, validating
from streamlof.streams import storage


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview, keys: Mapping[str, bytes] | None = None
) -> Any:
    """The model that `save` wrote to this path or gave as these bytes. It runs no code from them.

    With `keys`, the source is a checkpoint's `shared` record, and those are its keys' records.
    Raises `SnapshotError` if they are truncated, altered or from a newer release.
    """
    data = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else Path(source).read_bytes()
    if keys is None:
        snapshot = read_snapshot(data)
        data, keys = snapshot.shared, snapshot.keys
    shared = read_shared(data)
    if len(keys) != shared.keys:
        raise SnapshotError(f"the state was saved with {shared.keys} keys, but {len(keys)} were given")
    with validating():
        model = from_settings(shared.settings)
    model._stream.become(storage.restored(model._stream.plan, shared, keys))
    return model
