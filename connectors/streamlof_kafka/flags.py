"""What the two commands share. Imports nothing heavy."""

import contextlib
import importlib.util
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from .errors import ServiceError

_EXTRA = ("kafka", "prometheus_client", "javaproperties", "cryptography")


def option(panel: str, help: str, metavar: str | None = None, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel=panel, **more)


BootstrapServers = Annotated[
    str | None,
    option("Kafka", "Brokers to start from.", "HOST:PORT", envvar="STREAMLOF_KAFKA_BOOTSTRAP_SERVERS"),
]
ClientConfig = Annotated[
    Path | None,
    option("Kafka", "A client file: brokers, TLS and the login.", "FILE", exists=True, dir_okay=False),
]


@contextlib.contextmanager
def running(verbose: bool = False) -> Iterator[None]:
    """Sets up the log, and turns a `ServiceError` into a message and the exit status 1."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.captureWarnings(True)
    logging.getLogger("streamlof_kafka").setLevel(logging.DEBUG if verbose else logging.INFO)
    # The client logs every retry as an error. Its records are still needed to explain a failed login.
    logging.getLogger("kafka").setLevel(logging.INFO if verbose else logging.WARNING)
    logging.getLogger("kafka").propagate = verbose
    try:
        if not all(map(importlib.util.find_spec, _EXTRA)):
            raise ServiceError(
                'this command needs the kafka extra. In the project folder: pip install ".[kafka]"'
            )
        yield
    except ServiceError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


def client_settings(servers: str | None, config: Path | None) -> tuple[str, dict[str, str]]:
    """The brokers, and the settings of the client file and the environment."""
    from .security import read_properties, resolve

    given = resolve(read_properties(config) if config else {})
    if servers := servers or given.get("bootstrap.servers"):
        return servers, given
    raise ServiceError(
        "name the brokers with --bootstrap-servers, or as bootstrap.servers in --client-config"
    )
