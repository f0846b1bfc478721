"""`streamlof kafka`. Loaded for every `--help`, so it imports the service only when it runs."""

import gc
import importlib.util
import logging
import math
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from streamlof.cli.options import ModelOptions, parse_duration, with_model_options

from .errors import ServiceError
from .settings import RECORD_KEY, Settings


def _option(panel: str, help: str, metavar: str | None = None, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel=panel, **more)


def _topic(help: str) -> Any:
    return _option("Kafka", help, "TOPIC")


def _duration(help: str) -> Any:
    return _option("Service", help, "DURATION", parser=parse_duration)


@with_model_options
def kafka(
    bootstrap_servers: Annotated[
        str,
        _option("Kafka", "Brokers to start from.", "HOST:PORT", envvar="STREAMLOF_KAFKA_BOOTSTRAP_SERVERS"),
    ],
    input: Annotated[str, _topic("The topic of JSON events.")],
    output: Annotated[str, _topic("The topic for every result.")],
    group: Annotated[str, _option("Kafka", "The consumer group. Its instances share the load.", "NAME")],
    model: ModelOptions,
    alerts: Annotated[str | None, _topic("A second topic, for outliers only.")] = None,
    dead_letters: Annotated[
        str | None, _topic("For records that cannot be scored. Default: GROUP-INPUT-dead-letters.")
    ] = None,
    state_topic: Annotated[str | None, _topic("For the models. Default: GROUP-INPUT-state.")] = None,
    from_latest: Annotated[
        bool, _option("Kafka", "A new group skips the records already there.", None, "--from-latest")
    ] = False,
    client_config: Annotated[
        Path | None,
        _option("Kafka", "TLS and SASL settings, as NAME=VALUE lines.", "FILE", exists=True, dir_okay=False),
    ] = None,
    checkpoint_interval: Annotated[
        float, _duration("The longest time between a partition's checkpoints.")
    ] = Settings.checkpoint_interval,
    session_timeout: Annotated[
        float, _duration("How long a silent instance keeps its partitions.")
    ] = Settings.session_timeout,
    transaction_timeout: Annotated[
        float, _duration("The longest that a checkpoint may take.")
    ] = Settings.transaction_timeout,
    metrics_port: Annotated[
        int | None, _option("Service", "Serve /metrics and /health on this port.", "PORT", min=1, max=65535)
    ] = None,
    metrics_host: Annotated[
        str, _option("Service", "The address for metrics.", "HOST")
    ] = Settings.metrics_host,
    verbose: Annotated[
        bool, _option("Service", "Also log checkpoints and the Kafka client's messages.", None, "--verbose")
    ] = False,
) -> None:
    """Score a Kafka topic, with one model for each record key and exactly one result for each record."""
    try:
        if not all(map(importlib.util.find_spec, ("kafka", "prometheus_client"))):
            raise ServiceError(
                'this command needs the kafka extra. In the project folder: pip install ".[kafka]"'
            )
        from .security import read_properties
        from .service import ScoringService

        settings = Settings(
            bootstrap_servers=bootstrap_servers,
            input=input,
            output=output,
            group=group,
            alerts=alerts,
            dead_letters=dead_letters,
            state=state_topic,
            from_latest=from_latest,
            checkpoint_interval=checkpoint_interval,
            session_timeout=session_timeout,
            transaction_timeout=transaction_timeout,
            metrics_port=metrics_port,
            metrics_host=metrics_host,
            security=read_properties(client_config) if client_config else {},
        )
        service = ScoringService(settings, model.build(key=RECORD_KEY))
        _set_up_logging(verbose)
        _stop_on_signals(service.stop)
        # A poll makes many thousands of objects, and by default collecting them takes a sixth of the time.
        gc.set_threshold(100_000)
        service.run()
    except ServiceError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


def _stop_on_signals(stop: Callable[[], None]) -> None:
    """A later signal ends the process at once, which is safe. `timeout` and the like send two together."""
    first_at = math.inf

    def handle(number: int, frame: object) -> None:
        nonlocal first_at
        first_at = min(first_at, time.monotonic())
        if time.monotonic() - first_at > 1:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        stop()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handle)


def _set_up_logging(verbose: bool) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.getLogger("streamlof_kafka").setLevel(logging.DEBUG if verbose else logging.INFO)
    # The client logs every retry as an error. Its records are still needed to explain a failed login.
    logging.getLogger("kafka").setLevel(logging.INFO if verbose else logging.WARNING)
    logging.getLogger("kafka").propagate = verbose
