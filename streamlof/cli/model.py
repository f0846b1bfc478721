"""The model for one input: new from the options, or resumed from --state."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import streamlof
from streamlof.cli.options import ModelOptions, text_pairs
from streamlof.io.columns import Preview, absent, check_names, listed, nearest
from streamlof.io.errors import InputError, Option
from streamlof.io.reading.batch import Reader
from streamlof.io.stream import named_in

FEATURE_ROLES = ("number", "log", "cyclic", "category", "total")


def parts_of(model: Any) -> "tuple[streamlof.Fields, list[str]]":
    """The model's fields, and the columns of its key."""
    keyed = isinstance(model, streamlof.PerKey)
    return (model.detector if keyed else model).fields or streamlof.Fields(), [model.key] if keyed else []


def model_for(options: ModelOptions, saved: Any, state: Path | None, reader: Reader, preview: Preview) -> Any:
    named = named_in(options.fields())
    named += [
        (Option("resolution"), name) for name in text_pairs("--resolution", options.resolution, "NUMBER")
    ]
    learnt = {str(name) for name in saved.roles} if saved else ()
    check_names(reader, [(option, name) for option, name in named if name not in learnt])
    model = _with_event_time(options, preview).build()
    if saved is None:
        return model
    if options != ModelOptions() and (changes := list(_differences(saved.settings(), model.settings()))):
        raise InputError(
            f"--state {state} was saved with other settings: {'; '.join(changes[:4])}. "
            "Give the same detector and field options as then, or none, or name another file."
        )
    _check_learnt_columns(saved, f"--state {state}", reader)
    return saved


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


def _differences(saved: Any, asked: Any, name: str = "") -> Iterator[str]:
    if isinstance(saved, dict) and isinstance(asked, dict) and saved.keys() == asked.keys():
        for key in saved:
            yield from _differences(saved[key], asked[key], key)
    elif saved != asked:
        if isinstance(saved, dict) and "class" in saved and isinstance(asked, dict):
            name, saved, asked = "the model", saved["class"], asked.get("class")
        yield f"{name} was {saved!r}, not {asked!r}"
