"""Version 1's records as those of version 2. Frozen: it spells out both, and imports nothing that may change.

A model was a list of little-endian arrays, the first two laid out as below.
"""

import math
import unicodedata
from typing import Any

import numpy as np

_PROGRESS = np.dtype(
    [
        *[("learnt", "<i8"), ("clock", "<f8"), ("since_refresh", "<i8"), ("k", "<i8"), ("eigenvalue", "<i8")],
        *[("threshold", "<f8"), ("usual", "<f8"), ("floor", "<f8"), ("suspects", "<i8"), ("carry", "<f8")],
        *[("since_fit", "<i8"), ("median", "<f8"), ("cut", "<f8"), ("spike_cut", "<f8")],
        *[("recent_rows", "<i8"), ("usual_gap", "<f8")],
    ]
)
_COLUMN = np.dtype(
    [
        *[("id", "<i8"), ("categorical", "<i8"), ("resolution", "<f8"), ("source", "<i8"), ("age", "<i8")],
        *[("absent", "<i8"), ("missing", "<i8"), ("vanished", "<i8"), ("returned", "<i8"), ("real", "<i8")],
    ]
)
_GAP = "seconds_since_last"
_RECORD_KEY = "(record key)"  # the Kafka service's keys are bytes, in which a space counts
_ROWS_A_KEY = 30  # it did not count a keyed stream's rows, so its fields are taken as established
_SEVERAL_KEYS = -2


def _respelt(text: str) -> str:
    """It told "fuel " from "fuel", and one form of an accent from another."""
    return unicodedata.normalize("NFC", text).strip()


def _model(parts: list[bytes]) -> dict[str, dict[str, Any]]:
    progress, columns, *others = parts
    (counters,) = np.frombuffer(progress, _PROGRESS).tolist()
    score = dict(zip(_PROGRESS.names or (), counters, strict=True))
    last, rows, scales, recent, recent_scales, gaps, history = (np.frombuffer(part, "<f8") for part in others)
    score |= {"columns": np.frombuffer(columns, _COLUMN), "last": last, "rows": rows, "recent": recent}
    score["weights"], score["caps"] = np.split(scales, 2)
    score["recent_weights"], score["recent_caps"] = np.split(recent_scales, 2)
    score |= {"recent_gaps": gaps, "history": history}
    clock = score.pop("clock")
    return {"derive": {"version": 1, "clock": clock, "claimed": clock}, "score": {"version": 1} | score}


def _field(stored: dict[str, Any], rows: int, counts: dict[int, tuple[int, int]]) -> dict[str, Any]:
    field = dict(stored)
    field.pop("numbers", None)
    field["id"] = field.pop("column", -1)
    field["count"], field["last"] = counts.get(field["id"], (rows, rows))
    codes = dict(field.get("codes", {}))
    return field | {"codes": {_respelt(text): code for text, code in codes.items()} | codes}


def shared_record(body: dict[str, Any]) -> dict[str, Any]:
    settings, keys, model = body["settings"], body["keys"], _model(body["model"])
    (listed, columns, array_width), (now, dissenters, dissent) = body["schema"], body["clock"]
    rows = max(model["score"]["learnt"], _ROWS_A_KEY * keys)
    held = [] if keys else model["score"]["columns"][["id", "age", "missing", "absent"]].tolist()
    counts = {column: (age - missing, rows - absent) for column, age, missing, absent in held}
    fields = {field["name"]: _field(field, rows, counts) for field in listed}
    if settings.get("detector", settings)["fields"]["gap"]:
        fields[_GAP] = {"name": _GAP, "role": "gap", "id": 0}
    keeper = _SEVERAL_KEYS if keys else 0
    read = {
        "version": 1,
        "schema": {"fields": fields, "rows": rows, "next_id": len(columns), "array_width": array_width},
        "clock": {
            "now": now,
            "dissenters": dissenters,
            "dissent": dissent,
            "keeper": keeper,
            "dissenter": keeper,
        },
        "tables": [{"created": keys, "has_evicted": True, "first_time": -math.inf}],
    }
    return {"settings": settings, "keys": keys, "sections": {"read": read}, "common": [model]}


def key_record(body: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    key, model = body["key"], _model(body["model"])
    read = {
        "version": 1,
        "serial": body["serial"],
        "seen_at": body["seen_at"],
        "rows": model["score"]["learnt"],
    }
    is_bytes = settings.get("detector", {}).get("key", settings.get("key")) == _RECORD_KEY
    respelt = None if is_bytes or _respelt(key) in (key, "") else _respelt(key)
    return {"key": key, "respelt": respelt, "sections": {"read": read} | model}
