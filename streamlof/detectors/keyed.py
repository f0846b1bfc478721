"""What every model with keys has: its list of keys, and checkpoints."""

from collections.abc import Mapping

from streamlof.detectors.base import Detector
from streamlof.errors import SnapshotError
from streamlof.fields.keying import Key
from streamlof.state.records import Checkpoint, read_shared
from streamlof.streams import changes, storage


class KeyedDetector(Detector):
    @property
    def keys(self) -> list[Key]:
        """The keys that have a model, least recently seen first."""
        with self._stream.lock:
            pairs = zip(self._stream.plan.keyings, self._stream.tables, strict=False)
            return [keying.public(text) for keying, table in pairs for text in table.entries]

    def checkpoint(self, full: bool = False) -> Checkpoint:
        """The records that changed since the last checkpoint or restore; with `full`, those of every key.

        Store them together: write `shared` and `changed`, and delete `evicted`.
        """
        with self._stream.lock:
            return storage.checkpoint(self._stream, self.settings(), full)

    def restore(self, shared: bytes, keys: Mapping[str, bytes], partial: bool = False) -> None:
        """Replace all that the model has learnt with the newest stored records; if `partial`, of some keys.

        Raises `SnapshotError` if one is damaged or missing, or if they were made with other settings than
        `tune` can change. The model keeps its own. A partial restore seeds a new stream, so the clock
        starts afresh.
        """
        record = read_shared(shared)
        if len(keys) != record.keys and not partial:
            raise SnapshotError(f"the state was saved with {record.keys} keys, but {len(keys)} were given")
        self._restore(record, keys)
        if partial:
            with self._stream.lock:
                changes.start_from_part(self._stream)

    def adopt(self, keys: Mapping[str, bytes]) -> None:
        """Add keys that a partial `restore` left out, from the same checkpoint. They count as just seen."""
        with self._stream.lock:
            changes.adopt(self._stream, storage.read_keys(self._stream, self.settings(), keys))
