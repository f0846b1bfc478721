"""A poll is silent about an absent broker or a changed topic, so this asks now and then, without waiting."""

import logging
import time
from concurrent.futures import Future

from kafka import KafkaAdminClient
from kafka.errors import InvalidMetadataError, KafkaError, KafkaTimeoutError

from .clients import REQUEST_SECONDS, in_background
from .settings import Settings
from .topics import Topic, describe_input

log = logging.getLogger(__name__)

_ASK_SECONDS = 2
_SILENCE_SECONDS = 10


class InputWatch:
    def __init__(self, admin: KafkaAdminClient, settings: Settings, known: Topic) -> None:
        self._admin, self._settings, self._known = admin, settings, known
        self._answer: Future[Topic] | None = None
        self._asked_at = self._answered_at = time.monotonic()

    def broker_answers(self) -> bool:
        """Whether it has lately. Raises after a long silence, or if the input topic is not what it was."""
        now = time.monotonic()
        if self._answer is None:
            if now - self._asked_at > _ASK_SECONDS:
                # Time that the service spent elsewhere, as on a long restore, is not the broker's silence.
                self._answered_at += now - self._asked_at - _ASK_SECONDS
                self._asked_at = now
                self._answer = in_background(lambda: describe_input(self._admin, self._settings))
        elif self._answer.done():
            answer, self._answer, self._asked_at = self._answer, None, now
            try:
                topic = answer.result()
            except KafkaError as error:
                log.warning("No answer from Kafka: %s", error)
            else:
                if topic != self._known:
                    raise InvalidMetadataError(f"the topic {topic.name} has changed")
                self._answered_at = now
        if now - self._answered_at > REQUEST_SECONDS:
            raise KafkaTimeoutError(f"no answer from Kafka in {REQUEST_SECONDS} s")
        return now - self._answered_at < _SILENCE_SECONDS
