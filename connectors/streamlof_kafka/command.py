"""`streamlof kafka`. Loaded for every `--help`, so it imports the service only when it runs."""

import gc
import math
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import streamlof
from streamlof.cli.options import ModelOptions, parse_duration, split_list, with_model_options

from .errors import ServiceError
from .flags import BootstrapServers, ClientConfig, client_settings, option, running
from .settings import COMPRESSIONS, RECORD_KEY, Settings


def _topic(help: str) -> Any:
    return option("Kafka", help, "TOPIC")


def _duration(help: str, **more: Any) -> Any:
    return option("Service", help, "DURATION", parser=parse_duration, **more)


@with_model_options
def kafka(
    input: Annotated[str, _topic("The topic of events.")],
    output: Annotated[str, _topic("The topic for every result.")],
    group: Annotated[str, option("Kafka", "The consumer group. Its instances share the load.", "NAME")],
    model: ModelOptions,
    bootstrap_servers: BootstrapServers = None,
    alerts: Annotated[str | None, _topic("A second topic, for outliers only.")] = None,
    incidents: Annotated[
        str | None, _topic("For notices: one when a fault begins, and one when it ends.")
    ] = None,
    control: Annotated[str | None, _topic("Take commands from this topic; see kafka-control.")] = None,
    dead_letters: Annotated[
        str | None, _topic("For records that cannot be scored. Default: GROUP-INPUT-dead-letters.")
    ] = None,
    state_topic: Annotated[str | None, _topic("For the models. Default: GROUP-INPUT-state.")] = None,
    from_latest: Annotated[
        bool, option("Kafka", "A new group skips the records already there.", None, "--from-latest")
    ] = False,
    client_config: ClientConfig = None,
    compression: Annotated[
        str | None, option("Kafka", f"One of {', '.join(COMPRESSIONS)}. Default: lz4.", "NAME")
    ] = None,
    schema_registry: Annotated[
        str | None, option("Records", "Read Avro, Protobuf and JSON Schema with this registry.", "URL")
    ] = None,
    debezium: Annotated[
        bool, option("Records", "Score the row in each of Debezium's change events.", None, "--debezium")
    ] = False,
    decimal: Annotated[
        list[str] | None, option("Records", "A decimal in base64 that has no schema.", "FIELD=SCALE")
    ] = None,
    state: Annotated[
        Path | None,
        option("Service", "A new group starts from this saved model.", "FILE", exists=True, dir_okay=False),
    ] = None,
    max_delay: Annotated[
        float, _duration("How long records may be on their way, before a pause counts as silence.")
    ] = Settings.max_delay,
    checkpoint_interval: Annotated[
        float, _duration("The longest time between a partition's checkpoints.")
    ] = Settings.checkpoint_interval,
    session_timeout: Annotated[
        float | None, _duration("How long a silent instance keeps its partitions. Default: 8s.")
    ] = None,
    transaction_timeout: Annotated[
        float, _duration("The longest that a checkpoint may take.")
    ] = Settings.transaction_timeout,
    metrics_port: Annotated[
        int | None,
        option("Service", "Serve /metrics, /health and /live on this port.", "PORT", min=1, max=65535),
    ] = None,
    metrics_host: Annotated[
        str, option("Service", "The address for metrics.", "HOST")
    ] = Settings.metrics_host,
    verbose: Annotated[
        bool, option("Service", "Also log checkpoints and the Kafka client's messages.", None, "--verbose")
    ] = False,
) -> None:
    """Score a Kafka topic, with one model for each record key and exactly one result for each record."""
    with running(verbose):
        from .service import ScoringService

        bootstrap_servers, given = client_settings(bootstrap_servers, client_config)
        settings = Settings(
            bootstrap_servers=bootstrap_servers,
            input=input,
            output=output,
            group=group,
            alerts=alerts,
            incidents=incidents,
            control=control,
            dead_letters=dead_letters,
            state=state_topic,
            from_latest=from_latest,
            schema_registry=schema_registry or given.get("schema.registry.url"),
            debezium=debezium,
            decimals=_scales(decimal),
            compression=(compression or given.get("compression.type", Settings.compression)).lower(),
            max_delay=max_delay,
            checkpoint_interval=checkpoint_interval,
            session_timeout=_session_timeout(given) if session_timeout is None else session_timeout,
            transaction_timeout=transaction_timeout,
            metrics_port=metrics_port,
            metrics_host=metrics_host,
            security=given,
        )
        service = ScoringService(settings, _model(model, state, watching=incidents is not None))
        _stop_on_signals(service.stop)
        # A poll makes many thousands of objects, and by default collecting them takes a sixth of the time.
        gc.set_threshold(100_000)
        service.run()


def _model(options: ModelOptions, state: Path | None, watching: bool) -> Any:
    """The saved model, if there is one, keeps the settings that no option names."""
    if state is None:
        return options.build(key=RECORD_KEY, monitor=watching)
    from streamlof.cli.model import retune

    from .templates import for_service

    try:
        model = for_service(streamlof.load(state), watching, options.key_settings().get("key", RECORD_KEY))
        retune(model, options)
    except (ValueError, OSError) as error:
        raise ServiceError(f"--state {state}: {error}") from None
    return model


def _scales(pairs: list[str] | None) -> dict[str, int]:
    split = [pair.rpartition("=") for pair in split_list(pairs)]
    if not all(name and scale.strip().removeprefix("-").isdecimal() for name, _, scale in split):
        raise ServiceError("--decimal takes FIELD=SCALE, such as amount=2")
    return {name.strip(): int(scale) for name, _, scale in split}


def _session_timeout(given: dict[str, str]) -> float:
    milliseconds = given.get("session.timeout.ms")
    if milliseconds and not milliseconds.isdecimal():
        raise ServiceError("session.timeout.ms must be a whole number")
    return int(milliseconds) / 1000 if milliseconds else Settings.session_timeout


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
