"""A trained model's keys, waiting for their first records.

Only the producer knows a key's partition. So each partition starts from what the keys share, and takes a
key's model when it first sees that key. Until then the model waits in the seed topic.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from .messages import FRAMING_BYTES, Message
from .state import CHUNK_BYTES, Records, StateWriter, join_chunks, keys_in
from .topics import Topic

_OWNER = b"state-topic"


class Seed:
    def __init__(self, topic: Topic, state: Topic, records: Mapping[bytes, bytes], trained: Any) -> None:
        self._topic, self._owner, self._trained = topic.name, state.id.encode(), trained
        self._writer = StateWriter(records, min(CHUNK_BYTES, topic.record_limit - FRAMING_BYTES))
        entries = join_chunks(records)
        # Left from before the state topic was deleted, it belongs to models that are gone.
        self._stored = entries.get(_OWNER) == self._owner
        unstored = trained.checkpoint(full=True).changed if trained is not None and not self._stored else {}
        self.waiting = keys_in(entries) if self._stored else unstored

    def new_model(self) -> Any:
        model = self._trained.clone()
        model.restore(self._trained.checkpoint().shared, {}, partial=True)
        return model

    def store(self) -> list[Message]:
        """For one partition alone to call."""
        if self._stored:
            return []
        self._stored, writer = True, self._writer
        return self._messages(
            writer.clear(), writer.write_keys(self.waiting), writer.entry(_OWNER, self._owner)
        )

    def remove(self, keys: Iterable[str]) -> list[Message]:
        return self._messages(self._writer.delete_keys([key for key in keys if self.waiting.pop(key, None)]))

    def _messages(self, *parts: Records) -> list[Message]:
        return [Message(self._topic, value, key, None, 0) for part in parts for key, value in part]
