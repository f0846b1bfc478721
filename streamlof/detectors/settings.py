"""Models and their settings as plain data: building one from the other, retuning, and the one comparison."""

import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import streamlof
from streamlof.fields.settings import Fields

_EITHER = ("threshold", "contamination")


def from_settings(settings: Mapping[str, Any]) -> Any:
    """A new model with the settings that another's `settings()` gave. Those left out take their defaults."""
    given = dict(settings)
    name = given.pop("class")
    kind: Any = getattr(streamlof, name, None)
    if not hasattr(kind, "_TUNABLE"):
        raise ValueError(f"there is no model called {name!r}")
    if "detector" in given:
        given["detector"] = from_settings(given["detector"])
    if "fields" in given:
        fields = Fields(**given["fields"])
        given["fields"] = None if fields == Fields() else fields
    return kind(**given)


@functools.cache
def _parameter_names(kind: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(kind).parameters)


def parameters_of(model: Any) -> dict[str, Any]:
    return {
        name: getattr(model, model._KEPT_AS.get(name, name)) for name in _parameter_names(model.__class__)
    }


def layers(model: Any) -> Iterator[Any]:
    """A model, the detector inside it, and so on."""
    yield model
    if "detector" in vars(model):
        yield from layers(model.detector)


def setting_names(model: Any) -> set[str]:
    return {name for layer in layers(model) for name in parameters_of(layer)} | set(Fields.__annotations__)


def retuned(model: Any, changes: Mapping[str, Any]) -> Any:
    """A new model with these settings changed, in whichever of its layers has each."""
    own, rest = parameters_of(model), dict(changes)
    if "threshold" in own and any(rest.get(name) is not None for name in _EITHER):
        own |= dict.fromkeys(_EITHER)
    own |= {name: rest.pop(name) for name in list(rest) if name in own}
    if "detector" in own:
        own["detector"] = retuned(own["detector"], rest)
    elif "ignore" in rest:
        own["fields"] = (own["fields"] or Fields()).ignoring(rest["ignore"])
    return type(model)(**own)


def tunables_of(model: Any) -> dict[str, Any]:
    """The settings that `tune` takes, as this model has them."""
    *_, innermost = every = list(layers(model))
    tunables = {name: getattr(layer, name) for layer in every for name in layer._TUNABLE}
    return tunables | {"ignore": (innermost.fields or Fields()).ignore}


def differences(saved: Any, asked: Any, name: str = "") -> Iterator[str]:
    """How two models' `settings()` differ."""
    if isinstance(saved, dict) and isinstance(asked, dict):
        if saved.get("class") != asked.get("class"):
            yield f"the model was {saved.get('class')} and is now {asked.get('class')}"
            return
        for inner in saved | asked:
            yield from differences(saved.get(inner), asked.get(inner), inner)
    elif isinstance(saved, list) and isinstance(asked, list) and name in Fields.__annotations__:
        if set(saved) != set(asked):  # the order of names does not matter
            yield f"{name} was {saved!r} and is now {asked!r}"
    elif saved != asked:
        yield f"{name} was {saved!r} and is now {asked!r}"
