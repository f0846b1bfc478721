"""The default detector."""

from collections.abc import Mapping

from streamlof.detectors.base import Duration
from streamlof.detectors.checks import positive_number, whole_number
from streamlof.detectors.windowed import Metric, WindowDetector
from streamlof.engine.guarded.recipe import READY
from streamlof.engine.model import GUARDED
from streamlof.fields.settings import Fields, Name

_WINDOW_SIZE, _WINDOWS_REMEMBERED = 1000, 10
_LONGEST_SHINGLE = 1000


class StreamLOF(WindowDetector):
    """Natural-neighbour LOF over a guarded, self-scaling window. It needs no tuning and no scaler.

    Parameters
    ----------
    window_size
        The most rows that it keeps as its picture of what is ordinary.
    memory
        About how many of the latest rows those are drawn from; by default, ten windows' worth.
    shingle
        Judge the last `shingle` readings together, so that an odd shape stands out.
    resolution
        For any field, the smallest change that matters, in its own units.
    metric, window_duration, threshold, contamination, fields
        As for `LocalOutlierFactor`.

    Examples
    --------
    >>> import random
    >>> rng, model = random.Random(0), StreamLOF()
    >>> model.learn_many([{"volts": rng.gauss(230, 2), "amps": rng.gauss(0.5, 0.01)} for _ in range(200)])
    >>> found = model.detect_one({"volts": 231.0, "amps": 0.7})
    >>> found.is_outlier, found.reasons[0].feature
    (True, 'amps')
    """

    def __init__(
        self,
        window_size: int | None = _WINDOW_SIZE,
        *,
        memory: int | None = None,
        shingle: int = 1,
        resolution: Mapping[Name, float] | None = None,
        metric: Metric = "manhattan",
        window_duration: Duration = None,
        threshold: float | None = None,
        contamination: float | None = None,
        fields: Fields | None = None,
    ) -> None:
        self.memory = memory
        if memory is None:
            rows = _WINDOW_SIZE if window_size is None else whole_number("window_size", window_size, READY)
            memory = _WINDOWS_REMEMBERED * rows
        memory = whole_number("memory", memory, READY, 10**12)
        self.shingle = whole_number("shingle", shingle, 1, _LONGEST_SHINGLE)
        self.resolution = resolution
        if not isinstance(resolution, Mapping | None):
            raise ValueError(
                f"resolution must map fields to the smallest change that matters, not {resolution!r}"
            )
        steps = {
            str(n): positive_number(f"the resolution of {n!r}", v) for n, v in (resolution or {}).items()
        }
        own = {
            "class": "StreamLOF",
            "memory": memory,
            "shingle": self.shingle,
            "resolution": steps or None,
        }
        engine = {"detector": GUARDED, "ready_rows": READY, "memory": memory, "shingle": self.shingle}
        self._start(own, engine, window_size, metric, window_duration, threshold, contamination, fields)
