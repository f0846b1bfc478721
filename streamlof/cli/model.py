"""The model for one input: new from the options, or resumed from --state."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import streamlof
from streamlof.cli.options import ModelOptions, refusals_as_usage_errors
from streamlof.cli.request import Request
from streamlof.detectors.settings import tunables_of
from streamlof.io.columns import Preview, absent, check_names, listed, nearest
from streamlof.io.errors import InputError, Option
from streamlof.io.options import split_list
from streamlof.io.reading.batch import Reader
from streamlof.io.stream import named_in

FEATURE_ROLES = ("number", "log", "cyclic", "category", "total")


class Outline(NamedTuple):
    """What reading and reporting need to know of a model."""

    fields: "streamlof.Fields"
    time: str | None
    keys: list[str]  # the columns of its key, or of each kind of entity
    has_entities: bool
    timezone: str | None

    @classmethod
    def of(cls, model: Any, options: ModelOptions) -> "Outline":
        """Of `model`; or, if it is None, of the one that `options` would give."""
        if model is None:
            keys = split_list(options.entity or options.key)
            return cls(options.fields(), options.time, keys, bool(options.entity), options.timezone)
        settings = {name: value for layer in _layers(model.settings()) for name, value in layer.items()}
        fields, key = (
            streamlof.Fields(**settings["fields"]),
            settings.get("keys") or settings.get("key") or [],
        )
        zone = options.timezone or settings.get("timezone")
        time = options.time or settings["time"]
        keys = [key] if isinstance(key, str) else key
        return cls(fields, time, keys, "keys" in settings, None if zone == "UTC" else zone)


def _layers(settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A model's settings, those of the detector in it, and so on down to its fields."""
    yield settings
    if inner := settings.get("detector") or settings.get("fields"):
        yield from _layers(inner)


def model_for(request: Request, saved: Any, reader: Reader, preview: Preview) -> Any:
    options = request.model
    by_field = options.detector_settings() | options.monitor_settings()
    named = named_in(options.fields())
    named += [
        (Option(option), name) for option in ("resolution", "direction") for name in by_field.get(option, ())
    ]
    known = {*map(str, saved.roles), *Outline.of(saved, options).fields.ignore} if saved else ()
    check_names(reader, [(option, name) for option, name in named if name not in known])
    if saved is None:
        return _with_event_time(options, preview).build(monitor=request.monitor)
    model = (
        streamlof.Monitor(saved) if request.monitor and not isinstance(saved, streamlof.Monitor) else saved
    )
    if options.time in preview.times and Outline.of(saved, ModelOptions()).time is None:
        options = dataclasses.replace(options, time=None)  # it only says which column the monitor goes by
    try:
        retune(model, options)
    except streamlof.SnapshotError as error:
        problem = str(error).replace(" and is now ", ", not ")
        raise InputError(
            f"--state {request.state}: {problem}. "
            "That needs new learning: leave the option out, or name another file."
        ) from None
    _check_learnt_columns(model, f"--state {request.state}", reader)
    return model


def retune(model: Any, options: ModelOptions) -> None:
    """What was given must be as saved, or be tunable. What was not given stays as saved."""
    given = options.field_settings() | options.detector_settings()
    given |= options.key_settings() | options.monitor_settings()
    tunable = {name: given.pop(name) for name in tunables_of(model) if name in given}
    settings = model.settings()
    layers = list(_layers(settings))
    for layer in layers:
        layer |= {name: given.pop(name) for name in list(given) if name in layer}
    is_alike = not given and options.detector_class() in (None, layers[-2]["class"])
    with refusals_as_usage_errors():
        if is_alike:
            template = streamlof.from_settings(settings)
        else:
            template = options.build(monitor=isinstance(model, streamlof.Monitor))
    model.tune_to(template)
    with refusals_as_usage_errors():
        model.tune(**tunable)


def _check_learnt_columns(model: Any, source: str, reader: Reader) -> None:
    """Rows without the model's fields would be judged by what is left of them, and pass.

    Events and tags come and go, so there a field may be absent, unless all are or it seems to be renamed.
    """
    roles = {str(name): role for name, role in model.roles.items()}
    features = [name for name, role in roles.items() if role in FEATURE_ROLES]
    if not (lacking := absent(reader, features)):
        return
    unknown = [name for name in reader.names if name not in roles]
    close = {name: nearest(name, unknown) for name in lacking[:30]}
    described = listed([f"{n!r} (did you mean {close[n]!r}?)" if close.get(n) else repr(n) for n in lacking])
    problem = f"{source} has learnt columns that {reader.name} lacks: {described}."
    is_blind = len(lacking) == len(features) and (reader.is_whole or bool(unknown))
    if is_blind or any(close.values()) or not reader.is_sparse:
        others = "" if any(close.values()) else f" There are: {listed(reader.names)}."
        raise InputError(f"{problem}{others} Rename them, or drop one from the model for good with --ignore.")
    if reader.is_whole:
        reader.notes.append(problem)


def _with_event_time(options: ModelOptions, preview: Preview) -> ModelOptions:
    """Options that need event time take it from the input's time column, if there is just one."""
    cyclic = [name for name in options.fields().cyclic if name in preview.times]
    needs = [name for name in ("gap", "window_duration", "max_idle") if getattr(options, name)]
    if options.time or not (cyclic or needs):
        return options
    time = cyclic[0] if len(cyclic) == 1 else preview.only_time(Option([*needs, "cyclic"][0]))
    return dataclasses.replace(options, time=time)
