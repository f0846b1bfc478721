"""The service: connects, keeps a group member running, and tells passing errors from lasting ones."""

import contextlib
import logging
import threading
import time
from typing import Any

from kafka import KafkaAdminClient, errors

import streamlof

from .clients import Clients, close_all
from .connection import CONNECT_SECONDS
from .decoding import Decoder
from .errors import ServiceError, Stopped
from .health import Health
from .member import Member
from .metrics import Metrics
from .partition import Work
from .settings import Settings
from .templates import fields_of, template_and_seed
from .topics import Topic, check_internal_topics, describe, describe_input, prepare_topics, state_deleted

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


class ScoringService:
    """Scores each record of a topic, and commits exactly one result or dead letter for it.

    Each partition has a model with the settings of `model`. A detector is used for each record key; a
    `PerKey` or `Entities` chooses its own keys. The default is a `StreamLOF` for each record key. With an
    incidents topic, it is put in a `Monitor` unless it is one. What it has learnt seeds a new group.
    """

    def __init__(self, settings: Settings, model: Any = None) -> None:
        self.settings = settings
        self.metrics = Metrics()
        template, trained = template_and_seed(model, watching=settings.incidents is not None)
        fields = fields_of(template)
        self._work = Work(
            template, trained, Decoder(settings, fields), self.metrics, Health(self.metrics, fields)
        )
        self._stopping = threading.Event()
        self._clients = Clients(settings, self._stopping)
        self._state: Topic | None = None

    def run(self) -> None:
        """Score until `stop` is called. Raises `ServiceError` for what waiting and retrying cannot mend."""
        settings = self.settings
        with contextlib.ExitStack() as stack:
            if settings.metrics_port is not None:
                stack.enter_context(self.metrics.serving(settings.metrics_host, settings.metrics_port))
            stack.enter_context(contextlib.suppress(Stopped))
            stack.callback(self._work.decoder.close)
            self._check_connection()
            streamlof.warm_up()  # before joining: partitions must not wait for the compiler
            while not self._stopping.is_set():
                try:
                    self._serve()
                except Stopped:
                    log.warning("Stopped without a last checkpoint; the next start will replay instead")
                except (errors.KafkaError, OSError) as error:
                    self._raise_if_lasting(error)
                    log.warning("Starting again from the last commit after: %s", error)
                    self.metrics.recoveries.inc()
                    time.sleep(_RETRY_SECONDS)

    def stop(self) -> None:
        """Make `run` commit, checkpoint and return. Safe in another thread or a signal handler."""
        self._stopping.set()

    def _check_connection(self) -> None:
        """At the start an absent broker is most likely a wrong setting; later it is waited for."""
        try:
            admin = self._clients.admin()
        except ConnectionError as error:
            raise ServiceError(str(error)) from None
        try:
            self._clients.call(lambda: describe_input(admin, self.settings), CONNECT_SECONDS * 2)
            self._clients.call(lambda: check_internal_topics(admin))
        except errors.KafkaError as error:
            self._raise_if_lasting(error)
            raise ServiceError(
                f"Kafka at {self.settings.bootstrap_servers} answers, but the brokers it names do not "
                f"({error}): check that this machine can reach their advertised.listeners"
            ) from None
        finally:
            close_all(admin)

    def _serve(self) -> None:
        self._clients.alarm = None
        admin, seeding = self._clients.admin(), self._work.trained is not None
        try:
            if self._state and self._clients.call(lambda: self._state_is_gone(admin)):
                raise state_deleted(self.settings)
            topics = self._clients.call(lambda: prepare_topics(admin, self.settings, seeding))
            self._state = topics.state
            with contextlib.closing(Member(self._clients, admin, topics, self._work)) as member:
                member.run()
        finally:
            self.metrics.report_health(False)
            close_all(admin)

    def _state_is_gone(self, admin: KafkaAdminClient) -> bool:
        found = describe(admin, self.settings.state_topic)
        return self._state is not None and (found is None or found.id != self._state.id)

    def _raise_if_lasting(self, error: Exception) -> None:
        settings = self.settings
        remedies = {
            errors.TopicAuthorizationFailedError: "the service needs Read on the input and control topics, "
            "Write on the other topics, Read on the state, progress and seed topics too, "
            "and DescribeConfigs on all",
            errors.GroupAuthorizationFailedError: f"the service needs Read on the group {settings.group!r}",
            errors.TransactionalIdAuthorizationFailedError: "the service needs Write on the transactional "
            f"ids that start with {settings.transactional_id(0)[:-1]!r}",
            errors.InvalidSessionTimeoutError: "choose a session timeout within the broker's "
            "group.min.session.timeout.ms and group.max.session.timeout.ms",
            errors.InvalidTransactionTimeoutError: "choose a transaction timeout within the broker's "
            "transaction.max.timeout.ms",
            errors.UnsupportedCompressionTypeError: "choose another compression, such as gzip",
            errors.UnsupportedForMessageFormatError: "the cluster must run transactions, and take the "
            f"compression {settings.compression}; Azure Event Hubs needs a Premium tier, and gzip",
            errors.InconsistentGroupProtocolError: f"another program uses the group {settings.group!r}",
        }
        for kind, remedy in remedies.items():
            # The producer wraps some errors, keeping only their text.
            if isinstance(error, kind) or kind.__name__ in str(error):
                raise ServiceError(f"Kafka refused ({error}): {remedy}") from None
