"""A poll or a send is silent about an absent broker or a changed topic, so a thread asks now and then."""

import logging
import threading
import time

from kafka import KafkaAdminClient, errors

from .clients import Clients, in_background
from .connection import REQUEST_SECONDS
from .topics import Topic, Topics, describe, state_deleted

log = logging.getLogger(__name__)

_ASK_SECONDS = 1.5
_SILENCE_SECONDS = 10


class TopicWatch:
    """Sets the clients' alarm when a topic is not what it was."""

    def __init__(self, clients: Clients, admin: KafkaAdminClient, topics: Topics) -> None:
        self._clients, self._admin, self._topics = clients, admin, topics
        self._answered_at = time.monotonic()
        self._closed = threading.Event()
        in_background(self._keep_asking)

    def close(self) -> None:
        self._closed.set()

    def broker_answers(self) -> bool:
        """Whether it has lately. Raises the alarm, or after a long silence."""
        self._clients.raise_alarm()
        silence = time.monotonic() - self._answered_at
        if silence > REQUEST_SECONDS:
            raise errors.KafkaTimeoutError(f"no answer from Kafka in {REQUEST_SECONDS} s")
        return silence < _SILENCE_SECONDS

    def _keep_asking(self) -> None:
        suspect = None
        while not self._closed.wait(_ASK_SECONDS):
            try:
                changed = self._changed_topic()
            except Exception as error:
                if not self._closed.is_set():
                    log.warning("No answer from Kafka: %s", error)
                continue
            self._answered_at = time.monotonic()
            # Twice, since a broker that has just started may not know of every topic.
            if changed and changed == suspect and not self._closed.is_set():
                self._clients.alarm = self._alarm_for(changed)
            suspect = changed

    def _changed_topic(self) -> Topic | None:
        source, known = self._topics.input, {topic.name: topic for topic in self._topics.all}
        for found in self._admin.describe_topics(list(known)):
            topic, error = known[found["name"]], errors.for_code(found["error_code"])
            remade = error is errors.NoError and str(found.get("topic_id")) != topic.id
            if remade or error is errors.UnknownTopicOrPartitionError:
                return topic
        return source if describe(self._admin, source.name) != source else None

    def _alarm_for(self, topic: Topic) -> Exception:
        if topic == self._topics.state:
            return state_deleted(self._clients.settings)
        return errors.InvalidMetadataError(f"the topic {topic.name} has been changed or deleted")
