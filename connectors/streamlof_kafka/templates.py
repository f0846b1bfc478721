"""The service's model as settings: the template that partitions follow, and a trained model as their seed."""

from collections.abc import Mapping
from typing import Any

import streamlof
from streamlof.detectors.keyed import KeyedDetector
from streamlof.detectors.settings import from_settings, layers, retuned, tunables_of
from streamlof.state.envelope import seal
from streamlof.state.records import read_shared, read_snapshot

from .errors import ServiceError
from .settings import RECORD_KEY
from .state import Tuned

_EITHER = ("threshold", "contamination")  # setting one clears the other


def fields_of(model: Any) -> "streamlof.Fields":
    return list(layers(model))[-1].fields or streamlof.Fields()


def unwatched(model: Any) -> Any:
    return model.detector if isinstance(model, streamlof.Monitor) else model


def template_and_seed(model: Any, watching: bool) -> tuple[Any, Any]:
    """A model with keys that has learnt nothing, and the same with what `model` has learnt, if anything."""
    if model is None:
        model = streamlof.StreamLOF(fields=streamlof.Fields(skip_counters=True))
    try:
        keyed = for_service(model, watching)
    except ValueError as error:
        raise ServiceError(str(error)) from None
    return keyed.clone(), keyed if model.roles else None


def for_service(model: Any, watching: bool, key: Any = RECORD_KEY) -> Any:
    """A copy that has keys. What a lone detector has learnt becomes the model that judges new keys."""
    inner = unwatched(model)
    if isinstance(inner, KeyedDetector):
        keyed = model.clone(include_attributes=True)
    else:
        keyed = streamlof.PerKey(inner.clone(), key)
        if inner.roles:
            _share(inner, keyed)
        keyed = keyed if inner is model else _watched_like(model, keyed)
    return streamlof.Monitor(keyed) if watching and inner is model else keyed


def _share(lone: Any, keyed: Any) -> None:
    key = keyed.settings()["key"]
    if getattr(lone, "shingle", 1) > 1 or lone.roles.keys() & ([key] if isinstance(key, str) else key):
        raise ValueError(
            "a trained model without keys can only become the one that judges new keys, which has no "
            "shingle and has not seen the key field: train a model with that key, or give an untrained one"
        )
    shared = read_shared(read_snapshot(lone.save()).shared)
    shared.settings = keyed.settings()
    keyed.restore(seal(shared), {}, partial=True)


def with_settings(model: Any, template: Any) -> Any:
    """The model, tuned, or a new one round its state. Raises SnapshotError if it would have to learn anew."""
    watched, watching = (isinstance(one, streamlof.Monitor) for one in (model, template))
    if watched and not watching:
        model = model.detector.clone(include_attributes=True)
    elif watching and not watched:
        model = _watched_like(template, model)
    model.tune_to(template)
    return model


def _watched_like(monitor: Any, detector: Any) -> Any:
    own = {name: value for name, value in monitor.settings().items() if name not in ("class", "detector")}
    return streamlof.Monitor(detector, **own)


def restored(shared: bytes, keys: Mapping[str, bytes], template: Any, tuned: Mapping[str, Tuned]) -> Any:
    """The saved model with its own settings, once it is sure that it can take the template's later."""
    model = streamlof.load(shared, keys)
    with_settings(model.clone(), as_tuned(template, still_tuned(template, tuned)))
    return model


def _flat_settings(model: Any) -> dict[str, Any]:
    return {name: value for layer in layers(model) for name, value in layer.settings().items()}


def own_setting(template: Any, name: str) -> Any:
    """What the service's own settings say on the matter of this one. Nothing undoes `ignore`."""
    found = _flat_settings(template)
    return [found[one] for one in _EITHER] if name in _EITHER else found.get(name)


def still_tuned(template: Any, tuned: Mapping[str, Tuned]) -> dict[str, Tuned]:
    """A command outlasts restarts, until one of them changes that very setting."""
    allowed = tunables_of(template)
    return {name: t for name, t in tuned.items() if name in allowed and t.over == own_setting(template, name)}


def after_tuning(
    template: Any, tuned: Mapping[str, Tuned], settings: Mapping[str, Any], model: Any
) -> dict[str, Tuned]:
    """The record of commands, once `model` has taken these settings."""
    now = _flat_settings(model) | {"ignore": list(fields_of(model).ignore)}
    names = {*settings, *(_EITHER if settings.keys() & _EITHER else ())}
    return dict(tuned) | {name: Tuned(now[name], own_setting(template, name)) for name in sorted(names)}


def as_tuned(template: Any, tuned: Mapping[str, Tuned]) -> Any:
    return retuned(
        from_settings(template.settings()), {name: setting.value for name, setting in tuned.items()}
    )
