"""One model for each value of a field."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from streamlof.detectors.base import Duration
from streamlof.detectors.checks import seconds, whole_number
from streamlof.detectors.keyed import KeyedDetector
from streamlof.detectors.stream_lof import StreamLOF
from streamlof.detectors.windowed import WindowDetector
from streamlof.fields.field import COLUMNS_OF_ROLE
from streamlof.fields.keying import Keying
from streamlof.fields.settings import Name
from streamlof.streams.deciding import Deciding
from streamlof.streams.plan import Plan


def key_fields(setting: str, given: Any, detector: Any) -> tuple[str, ...]:
    """The names of one or several key fields, checked against the detector that each key is to have."""
    if not isinstance(detector, WindowDetector):
        raise ValueError(
            f"detector must be a StreamLOF, NaturalNeighbors or LocalOutlierFactor, not {detector!r}"
        )
    names = list(given) if isinstance(given, list | tuple) else [given]
    if (
        not names
        or not all(isinstance(name, Name) and name != "" for name in names)
        or len(set(map(str, names))) < len(names)
    ):
        raise ValueError(f"{setting} must name a field, or several different ones, not {given!r}")
    fields = detector._stream.plan.fields
    for name in names:
        if str(name) == fields.time or fields.role_of(str(name)) in COLUMNS_OF_ROLE:
            raise ValueError(f"the key field {name!r} cannot also be the time or a feature")
    return tuple(map(str, names))


def keyed_plan(
    detector: WindowDetector, keyings: Sequence[Keying], fallback: bool, max_keys: Any, max_idle: Any
) -> Plan:
    inner = detector._stream.plan
    return inner._replace(
        needs_time=inner.needs_time or max_idle is not None,
        keyings=tuple(keyings),
        fallback=bool(fallback) and inner.engine.get("shingle", 1) == 1,
        max_keys=whole_number("max_keys", max_keys, 1, 10**9),
        max_idle=seconds("max_idle", max_idle),
    )


class PerKey(KeyedDetector):
    """Judge each card, sensor or user by its own habits.

    Parameters
    ----------
    detector
        The settings of each key's model. What this detector has learnt is not used.
    key
        The field that tells keys apart, or a list of them. They are never features.
    fallback
        Until a key's model is ready, judge its rows by a model that all such rows train. There is none
        with a shingle, where readings of different keys would mix.
    max_keys
        Past this many keys, the least established is evicted.
    max_idle
        Also evict a key that has had no row for longer than this in event time: seconds or a timedelta.

    Examples
    --------
    >>> model = PerKey(StreamLOF(), key="card")
    >>> model.learn_many([{"card": "a", "amount": 10 + i % 7} for i in range(60)])
    >>> model.learn_many([{"card": "b", "amount": 500 + 10 * (i % 7)} for i in range(60)])
    >>> [model.detect_one({"card": card, "amount": 520}).is_outlier for card in "ab"]
    [True, False]
    """

    _TUNABLE = ("max_keys", "max_idle")

    def __init__(
        self,
        detector: WindowDetector,
        key: Name | Sequence[Name],
        *,
        fallback: bool = True,
        max_keys: int = 100_000,
        max_idle: Duration = None,
    ) -> None:
        names = key_fields("key", key, detector)
        plan = keyed_plan(detector, [Keying(names)], fallback, max_keys, max_idle)
        self.detector, self.key, self.fallback = detector, key, fallback
        self.max_keys, self.max_idle = plan.max_keys, max_idle
        if detector.contamination is not None:
            plan = plan._replace(stages=(functools.partial(Deciding, plan.engine["contamination"]),))
        settings = {
            "class": "PerKey",
            "detector": detector.settings(),
            "key": names[0] if len(names) == 1 else list(names),
        }
        limits = {"max_keys": plan.max_keys, "max_idle": None if max_idle is None else plan.max_idle}
        self._begin(plan, settings | {"fallback": bool(fallback)} | limits)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"detector": StreamLOF(), "key": "key"}
