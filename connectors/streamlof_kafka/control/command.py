"""`streamlof kafka-control`. Loaded for every `--help`, so it imports the rest only when it runs."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streamlof.cli.options import parse_duration, split_list

from ..errors import ServiceError
from ..flags import BootstrapServers, ClientConfig, client_settings, option, running

if TYPE_CHECKING:
    from .commands import Command

Action = Literal["label", "feedback", "mute", "tune", "forget"]

_USAGE = {
    "label": "label fraud|genuine < RESULTS",
    "feedback": "feedback ID normal|fault",
    "mute": "mute START END [KEY]",
    "tune": "tune NAME=VALUE ...",
    "forget": "forget KEY",
}


def kafka_control(
    action: Annotated[Action, typer.Argument(help="What to do.")],
    arguments: Annotated[list[str], typer.Argument(help="; ".join(_USAGE.values()).replace("[", "\\["))],
    control: Annotated[str, option("Kafka", "The service's control topic.", "TOPIC")],
    bootstrap_servers: BootstrapServers = None,
    client_config: ClientConfig = None,
    entity: Annotated[
        str | None,
        typer.Option(help="The field that KEY is a value of. Default: the first.", metavar="FIELD"),
    ] = None,
) -> None:
    """Send labels, feedback, a mute, new settings or an erasure to a running `streamlof kafka`."""
    with running():
        from .send import send_commands

        commands = _commands(action, arguments, entity)
        bootstrap_servers, given = client_settings(bootstrap_servers, client_config)
        count = send_commands(bootstrap_servers, control, commands, given)
        typer.echo(f"Sent {count} to {control}. The service dead-letters any that it cannot obey.", err=True)


def _commands(action: Action, arguments: list[str], entity: str | None) -> "list[Command]":
    from .commands import Feedback, Forget, Mute, Tune, seconds

    match [action, *arguments]:
        case ["label", "fraud" | "genuine" as verdict]:
            return _labels(verdict == "fraud")
        case ["feedback", incident, "normal"]:
            return [Feedback(incident, "normal")]
        case ["feedback", incident, "fault"]:
            return [Feedback(incident, "fault")]
        case ["mute", start, end, *key]:
            try:
                return [Mute(seconds(start), seconds(end), _key(key) if key else None, entity)]
            except ValueError as error:
                raise ServiceError(str(error)) from None
        case ["tune", *pairs] if all("=" in pair for pair in pairs):
            return [Tune(dict(map(_setting, pairs)))]
        case ["forget", *key]:
            return [Forget(_key(key), entity)]
    raise ServiceError(f"expected {_USAGE[action]}")


def _key(parts: list[str]) -> Any:
    return parts[0] if len(parts) == 1 else parts


def _setting(pair: str) -> tuple[str, Any]:
    name, _, text = pair.partition("=")
    name = name.strip().replace("-", "_")
    if name == "ignore":
        return name, split_list([text])
    if name == "direction":
        return name, {field: way for field, _, way in (item.rpartition("=") for item in split_list([text]))}
    if text.lower() == "none":
        return name, None
    if name == "max_idle":
        return name, parse_duration(text)
    for kind in (int, float):
        try:
            return name, kind(text)
        except ValueError:
            continue
    return name, text


def _labels(fraud: bool) -> "list[Command]":
    """Each line of the standard input is one of the service's results, or a bare event."""
    import msgspec

    from .commands import Label

    labels: list[Command] = []
    for number, line in enumerate(sys.stdin.buffer, start=1):
        if line := line.removeprefix(b"\xef\xbb\xbf").strip():
            try:
                row = msgspec.json.decode(line, type=dict)
                whole = {"event", "timestamp", "offset"} <= row.keys()
                fields = {"event": row["event"], "timestamp": row["timestamp"]} if whole else {"event": row}
                labels.append(msgspec.convert(fields | {"fraud": fraud}, Label))
            except (ValueError, RecursionError) as error:
                raise ServiceError(f"line {number} is not a result or an event: {error}") from None
    return labels
