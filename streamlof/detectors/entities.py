"""Fraud: each event judged under several keys, with late labels."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from streamlof.detectors.base import Duration
from streamlof.detectors.keyed import KeyedDetector
from streamlof.detectors.per_key import key_fields, keyed_plan
from streamlof.detectors.settings import parameters_of
from streamlof.detectors.stream_lof import StreamLOF
from streamlof.detectors.windowed import WindowDetector
from streamlof.engine.job import SCORE
from streamlof.engine.risk.recipe import THRESHOLD
from streamlof.fields.keying import Keying
from streamlof.fields.settings import Name
from streamlof.risk.labels import learn_labels
from streamlof.risk.signals import signals_of
from streamlof.risk.stage import Budgeting, Risk
from streamlof.risk.watcher import EntityWatcher
from streamlof.streams.stage import Stage


class Entities(KeyedDetector):
    """Judge each event by the past of its card, its terminal and any other entity, and learn from labels.

    An entity is named by a pair, such as `("terminal", "5350")`.

    Parameters
    ----------
    detector
        The settings of each entity's model; `StreamLOF()` by default. What it has learnt is not used.
        Its `threshold` or `contamination` applies to the score of the whole event.
    keys
        The fields that name an event's entities. The first is the account under judgement, which every
        event must have. They are never features.
    max_keys, max_idle
        As for `PerKey`, and for each key field by itself.

    Examples
    --------
    >>> model = Entities(keys=["card", "terminal"])
    >>> past = [{"card": i % 9, "terminal": i % 10, "amount": 10 + i % 7} for i in range(600)]
    >>> model.learn_many(past)
    >>> model.learn_labels(past[-60::10], [0, 1, 1, 0, 1, 1])
    >>> print(model.detect_one({"card": 2, "terminal": 0, "amount": 12}).reasons[0])
    terminal 0: 4 of its last 6 labelled payments were fraud
    """

    _TUNABLE = ("max_keys", "max_idle")
    _WATCHER = EntityWatcher
    _KEPT_AS: ClassVar[dict[str, str]] = {"keys": "key_fields"}  # `keys` lists the entities held

    def __init__(
        self,
        detector: WindowDetector | None = None,
        keys: Sequence[Name] = ("card", "terminal"),
        *,
        max_keys: int = 100_000,
        max_idle: Duration = None,
    ) -> None:
        detector = StreamLOF() if detector is None else detector
        names = key_fields("keys", keys, detector)
        keyings = [Keying((name,), entity=True, optional=name != names[0]) for name in names]
        plan = keyed_plan(detector, keyings, True, max_keys, max_idle)
        self.detector, self.key_fields, self.max_keys, self.max_idle = (
            detector,
            names,
            plan.max_keys,
            max_idle,
        )

        threshold = THRESHOLD if detector.threshold is None else plan.engine["threshold"]
        stages: list[Callable[[], Stage]] = [functools.partial(Risk, names, threshold)]
        if detector.contamination is not None:
            stages.append(functools.partial(Budgeting, plan.engine["contamination"]))
        engine = plan.engine | {"threshold": math.nan, "contamination": math.nan, "own_score": 1}
        settings = {"class": "Entities", "detector": detector.settings(), "keys": list(names)}
        limits = {"max_keys": plan.max_keys, "max_idle": None if max_idle is None else plan.max_idle}
        self._begin(plan._replace(engine=engine, stages=tuple(stages)), settings | limits)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"keys": ["key"]}

    def _get_params(self) -> dict[str, Any]:
        """River reads each setting from the attribute of its name, here and in `repr`."""
        return super()._get_params() | {"keys": self.key_fields}

    def __repr__(self) -> str:
        return f"Entities({', '.join(f'{name}={value!r}' for name, value in parameters_of(self).items())})"

    def learn_labels(self, X: Any, y: Any, t: Any = None) -> None:
        """Take earlier events again, with their own times, and their verdicts: 1 for a fraud and 0 if honest.

        Each label given counts, so give it once. The clock does not move. If any row or label is bad,
        ValueError names it, and nothing changes.
        """
        with self._stream.lock:
            learn_labels(self._stream, X, y, t)

    def signals(self, X: Any, t: Any = None) -> dict[str, Any]:
        """The parts of the score by name: floats for one event, and arrays for a batch. Changes nothing."""
        stream = self._stream
        with stream.lock:
            risk = stream.stage(Risk)
            if isinstance(X, Mapping):
                return {
                    name: part.item() for name, part in signals_of(risk, stream.run_one(X, t, SCORE)).items()
                }
            pieces = [signals_of(risk, work) for work in stream.run_many(X, t, SCORE)]
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
