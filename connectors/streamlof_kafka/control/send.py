"""Sends commands to a control topic."""

from collections.abc import Iterable, Mapping

from kafka import KafkaProducer
from kafka.errors import KafkaError

from ..clients import close_all
from ..connection import REQUEST_SECONDS, connect_admin, connection_options
from ..errors import ServiceError
from ..settings import split_servers
from ..topics import describe
from .commands import Command, encode_command


def send_commands(
    bootstrap_servers: str, topic: str, commands: Iterable[Command], security: Mapping[str, str] | None = None
) -> int:
    """Returns how many were sent, once Kafka has them all. The topic must exist."""
    options = connection_options(split_servers(bootstrap_servers), security or {})
    admin = producer = None
    try:
        admin = connect_admin(options)
        if not describe(admin, topic):
            raise ServiceError(
                f"the topic {topic!r} does not exist: start the service with --control {topic}"
            )
        producer = KafkaProducer(**options, linger_ms=20)
        sent = [producer.send(topic, encode_command(command), partition=0) for command in commands]
        for future in sent:
            future.get(REQUEST_SECONDS)
        return len(sent)
    except (KafkaError, ConnectionError) as error:
        raise ServiceError(f"cannot send to {topic!r}: {error}") from None
    finally:
        close_all(admin, producer)
