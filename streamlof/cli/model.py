"""The model for one input: new from the options, or resumed from --state."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import streamlof
from streamlof.cli.options import ModelOptions, split_list
from streamlof.io.columns import Survey, check_names, listed
from streamlof.io.errors import UserError
from streamlof.io.reading.batch import Reader


def parts_of(model: Any) -> "tuple[streamlof.Fields, str | None]":
    """The model's fields, and its key if it has one."""
    keyed = isinstance(model, streamlof.PerKey)
    return (model.detector if keyed else model).fields or streamlof.Fields(), model.key if keyed else None


def model_for(options: ModelOptions, state: Path | None, reader: Reader, survey: Survey) -> Any:
    check_names(reader, _named_columns(options))
    model = _with_event_time(options, survey).build()
    if state is None or not state.exists():
        return model
    try:
        saved = streamlof.load(state)
    except streamlof.SnapshotError as error:
        raise UserError(f"--state {state}: {error}") from None
    if options != ModelOptions() and (changes := list(_differences(saved.settings(), model.settings()))):
        raise UserError(
            f"--state {state} was saved with other settings: {'; '.join(changes[:4])}. "
            "Give the same detector and field options as then, or none, or name another file."
        )
    fields, key = parts_of(saved)
    check_names(reader, [(f"--state {state}", str(name)) for name in (key, fields.time) if name])
    return saved


def _named_columns(options: ModelOptions) -> Iterator[tuple[str, str]]:
    fields = options.fields()
    for flag in ("features", "ignore", "numeric", "categorical", "log", "cyclic"):
        yield from ((f"--{flag}", name) for name in getattr(fields, flag) or ())
    yield from (("--resolution", pair.rpartition("=")[0].strip()) for pair in split_list(options.resolution))
    yield from ((flag, name) for flag, name in (("--time", options.time), ("--key", options.key)) if name)


def _with_event_time(options: ModelOptions, survey: Survey) -> ModelOptions:
    """Options that need event time take it from the input's time column, if there is just one."""
    cyclic = [name for name in options.fields().cyclic if name in survey.times]
    if options.time or not (cyclic or options.gap or options.window_duration or options.max_idle):
        return options
    times = cyclic or survey.times
    if len(times) != 1:
        found = f"there are several: {listed(times)}" if times else "none was recognised"
        raise UserError(f"These options need a time column, and {found}. Name it with --time.")
    return dataclasses.replace(options, time=times[0])


def _differences(saved: Any, asked: Any, name: str = "") -> Iterator[str]:
    if isinstance(saved, dict) and isinstance(asked, dict) and saved.keys() == asked.keys():
        for key in saved:
            yield from _differences(saved[key], asked[key], key)
    elif saved != asked:
        if isinstance(saved, dict) and "class" in saved and isinstance(asked, dict):
            name, saved, asked = "the model", saved["class"], asked.get("class")
        yield f"{name} was {saved!r}, not {asked!r}"
