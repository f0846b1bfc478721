"""The detector and field options, shared by every command that builds a model. Imports nothing heavy."""

import contextlib
import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal

import typer

import streamlof
from streamlof.io.options import split_list

DetectorName = Literal["auto", "lof", "natural"]

_CLASSES = {"auto": "StreamLOF", "lof": "LocalOutlierFactor", "natural": "NaturalNeighbors"}
_ONLY_FOR = {
    "neighbors": "lof",
    "factor": "natural",
    "memory": "auto",
    "shingle": "auto",
    "resolution": "auto",
}
_SECONDS = {"": 1, "ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_duration(text: str) -> float:
    """Seconds in a duration such as 90, 90s, 15m, 2h or 7d."""
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*", str(text))
    if not match or match[2] not in _SECONDS:
        raise typer.BadParameter(f"{text!r} is not a duration such as 90s, 15m, 2h or 7d")
    return float(match[1]) * _SECONDS[match[2]]


def text_pairs(flag: str, values: Sequence[str] | None, form: str) -> dict[str, str]:
    """The items of an option such as --units power=kW,flow=l/s."""
    pairs = {item: [part.strip() for part in item.rpartition("=")] for item in split_list(values)}
    if wrong := [item for item, parts in pairs.items() if not all(parts)]:
        raise typer.BadParameter(f"{flag} takes FIELD={form}, not {wrong[0]!r}")
    return {name: value for name, _, value in pairs.values()}


def _pairs(flag: str, values: Sequence[str] | None, words: Sequence[str] = ()) -> dict[Any, Any]:
    form = " or FIELD=".join(("NUMBER", *words))
    try:
        return {name: v if v in words else float(v) for name, v in text_pairs(flag, values, form).items()}
    except ValueError:
        raise typer.BadParameter(f"{flag} takes FIELD={form}, not {','.join(values or ())!r}") from None


def option_group(panel: str) -> Callable[..., Any]:
    def option(help: str, *flags: str, **more: Any) -> Any:
        return typer.Option(*flags, help=help, rich_help_panel=panel, show_default=False, **more)

    return option


_detector, _field, _keyed = (
    option_group("Detector"),
    option_group("Fields"),
    option_group("One model for each key"),
)
incident_option = option_group("Incidents")
DURATION: dict[str, Any] = {"parser": parse_duration, "metavar": "DURATION"}


@dataclasses.dataclass(frozen=True)
class ModelOptions:
    """What the user asked for. None means that the library's default applies."""

    detector: Annotated[
        DetectorName | None,
        _detector("auto (StreamLOF, the default), lof (textbook LOF) or natural (natural neighbours)."),
    ] = None
    window: Annotated[int | None, _detector("Rows in the window. Default 1000.")] = None
    window_duration: Annotated[
        float | None, _detector("Also expire rows older than this, such as 15m or 7d.", **DURATION)
    ] = None
    threshold: Annotated[float | None, _detector("Flag scores above this. Default: automatic.")] = None
    contamination: Annotated[float | None, _detector("Flag this share of rows, such as 0.01.")] = None
    metric: Annotated[
        Literal["euclidean", "manhattan", "chebyshev"] | None,
        _detector("Default: manhattan for auto, else euclidean."),
    ] = None
    neighbors: Annotated[int | None, _detector("k of textbook LOF; selects lof. Default 20.")] = None
    factor: Annotated[
        Literal["lof", "nof", "nanof"] | None, _detector("Outlier factor; selects natural. Default lof.")
    ] = None
    memory: Annotated[int | None, _detector("Rows that auto remembers. Default: ten windows.")] = None
    shingle: Annotated[int | None, _detector("Judge the last N readings together (auto).", metavar="N")] = (
        None
    )
    resolution: Annotated[
        list[str] | None, _detector("The smallest change that matters (auto).", metavar="FIELD=STEP")
    ] = None

    time: Annotated[str | None, _field("The field that holds event time.", metavar="FIELD")] = None
    features: Annotated[list[str] | None, _field("Use only these fields.", metavar="A,B")] = None
    ignore: Annotated[list[str] | None, _field("Leave these fields out.", metavar="A,B")] = None
    numeric: Annotated[list[str] | None, _field("Always take these as numbers.", metavar="A,B")] = None
    categorical: Annotated[list[str] | None, _field("Take these as categories.", metavar="A,B")] = None
    log: Annotated[list[str] | None, _field("Compare these on a logarithmic scale.", metavar="A,B")] = None
    totals: Annotated[list[str] | None, _field("Running totals: judge their rates.", metavar="A,B")] = None
    cyclic: Annotated[
        list[str] | None, _field("A field that wraps round: angle=360, time=day.", metavar="FIELD=PERIOD")
    ] = None
    gap: Annotated[bool, _field("Add the time since the key's last event as a feature.", "--gap")] = False

    key: Annotated[
        str | None, _keyed("Keep one model for each value of this field, or of these.", metavar="FIELD")
    ] = None
    entity: Annotated[
        list[str] | None, _keyed("Judge events under each of these keys, the account first.", metavar="FIELD")
    ] = None
    no_fallback: Annotated[bool, _keyed("Do not judge new keys by a shared model.", "--no-fallback")] = False
    max_keys: Annotated[int | None, _keyed("Evict keys past this many. Default 100000.")] = None
    max_idle: Annotated[float | None, _keyed("Evict keys idle this long in event time.", **DURATION)] = None

    sensitivity: Annotated[
        float | None, incident_option("From 0 to 1: higher pages sooner and more often. Default 0.5.")
    ] = None
    direction: Annotated[
        list[str] | None, incident_option("Only moves that way page: temp=up.", metavar="FIELD=up|down")
    ] = None
    timezone: Annotated[
        str | None, incident_option("Of daily routines, such as Europe/Berlin. Default UTC.", metavar="ZONE")
    ] = None

    def fields(self) -> "streamlof.Fields":
        """The field roles that the options name."""
        with refusals_as_usage_errors():
            return streamlof.Fields(**self.field_settings(), skip_counters=True)

    def build(self, key: str | None = None, monitor: bool = False) -> Any:
        """A new model: the detector, in PerKey or Entities if there are keys, in a Monitor if asked for.

        `key` stands in for --key and --entity. Options that do not fit raise `typer.BadParameter`.
        """
        keyed, watching = self.key_settings(), self.monitor_settings()
        if key and not (self.key or self.entity):
            keyed["key"] = key
        elif keyed and not (self.key or self.entity):
            raise typer.BadParameter("--max-keys, --max-idle and --no-fallback need --key")
        if watching and not monitor:
            raise typer.BadParameter(f"--{next(iter(watching))} applies only where incidents are looked for")
        with refusals_as_usage_errors():
            kind = getattr(streamlof, self.detector_class() or "StreamLOF")
            model = kind(fields=self.fields(), **self.detector_settings())
            if keyed:
                model = getattr(streamlof, "Entities" if self.entity else "PerKey")(model, **keyed)
            return streamlof.Monitor(model, **watching) if monitor else model

    # What was given, under the names that the library's classes have for it.

    def field_settings(self) -> dict[str, Any]:
        lists = ("features", "ignore", "numeric", "categorical", "log", "totals")
        return _given(
            **{name: tuple(split_list(getattr(self, name))) or None for name in lists},
            time=self.time,
            cyclic=_pairs("--cyclic", self.cyclic, ("day", "week")) or None,
            gap=self.gap or None,
        )

    def detector_settings(self) -> dict[str, Any]:
        same = ("window_duration", "threshold", "contamination", "metric", "factor", "memory", "shingle")
        return _given(
            **{name: getattr(self, name) for name in same},
            window_size=self.window,
            n_neighbors=self.neighbors,
            resolution=_pairs("--resolution", self.resolution) or None,
        )

    def key_settings(self) -> dict[str, Any]:
        if self.entity and (self.key or self.no_fallback):
            raise typer.BadParameter("--entity goes with neither --key nor --no-fallback")
        parts = split_list(self.key)
        return _given(
            key=parts[0] if len(parts) == 1 else parts or None,
            keys=split_list(self.entity) or None,
            fallback=False if self.no_fallback else None,
            max_keys=self.max_keys,
            max_idle=self.max_idle,
        )

    def monitor_settings(self) -> dict[str, Any]:
        direction = text_pairs("--direction", self.direction, "up or FIELD=down")
        return _given(sensitivity=self.sensitivity, direction=direction or None, timezone=self.timezone)

    def detector_class(self) -> str | None:
        """The name of the class that the options choose, if they do."""
        owners = {flag: owner for flag, owner in _ONLY_FOR.items() if getattr(self, flag) is not None}
        name: str | None = self.detector or [*owners.values(), None][0]
        for flag, owner in owners.items():
            if owner != name:
                chosen_by = f"--detector {name}" if self.detector else f"--{next(iter(owners))}"
                raise typer.BadParameter(f"--{flag} applies only to --detector {owner}, not with {chosen_by}")
        return name and _CLASSES[name]


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


@contextlib.contextmanager
def refusals_as_usage_errors() -> Iterator[None]:
    flags = {"n_neighbors": "--neighbors", "window_size": "--window"}
    flags |= {name: "--" + name.replace("_", "-") for name in ("window_duration", "max_keys", "max_idle")}
    try:
        yield
    except ValueError as error:
        raise typer.BadParameter(re.sub("|".join(flags), lambda match: flags[match[0]], str(error))) from None


def with_model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Replace a typer command's parameter `model: ModelOptions` with one option for each of its fields."""
    options = inspect.signature(ModelOptions).parameters
    own = [p for p in inspect.signature(command, eval_str=True).parameters.values() if p.name != "model"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *options.values())]

    @functools.wraps(command)
    def wrapper(**values: Any) -> Any:
        model = ModelOptions(**{name: values.pop(name) for name in options})
        return command(model=model, **values)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
