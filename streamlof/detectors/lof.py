"""Textbook LOF on a sliding window."""

from streamlof.detectors.base import Duration
from streamlof.detectors.checks import whole_number
from streamlof.detectors.windowed import Metric, WindowDetector
from streamlof.engine.model import FIXED_K
from streamlof.fields.settings import Fields


class LocalOutlierFactor(WindowDetector):
    """The exact Local Outlier Factor of each new row, against a sliding window.

    About 1 is ordinary; a row in a sparser spot than its neighbours scores higher. Features are used as
    they are, so give them comparable units, or use `StreamLOF`, which scales them itself.

    Parameters
    ----------
    n_neighbors
        k. The model is ready once the window holds more rows than this.
    window_size
        The most rows in the window. None leaves it to `window_duration`.
    metric
        "euclidean", "manhattan" or "chebyshev".
    window_duration
        Also expire rows this much older than the clock: seconds or a timedelta.
    threshold
        Flag scores above this. By default the threshold is fitted to the window's scores.
    contamination
        Flag this share of rows instead.
    fields
        Roles for fields; see `Fields`.

    Examples
    --------
    >>> lof = LocalOutlierFactor(n_neighbors=3)
    >>> lof.learn_many([{"x": x} for x in (1.0, 2.0, 3.0, 4.0, 5.0, 6.0)])
    >>> round(lof.score_one({"x": 3.5}), 2), round(lof.score_one({"x": 20.0}), 2)
    (0.87, 6.51)

    References
    ----------
    Breunig, Kriegel, Ng and Sander (2000). LOF: Identifying Density-Based Local Outliers.
    """

    def __init__(
        self,
        n_neighbors: int = 20,
        window_size: int | None = 1000,
        *,
        metric: Metric = "euclidean",
        window_duration: Duration = None,
        threshold: float | None = None,
        contamination: float | None = None,
        fields: Fields | None = None,
    ) -> None:
        self.n_neighbors = k = whole_number("n_neighbors", n_neighbors, 1)
        if window_size is not None and whole_number("window_size", window_size, 2) <= k:
            raise ValueError(f"window_size ({window_size}) must be larger than n_neighbors ({k})")
        own = {"class": "LocalOutlierFactor", "n_neighbors": k}
        engine = {"detector": FIXED_K, "k": k, "ready_rows": k + 1}
        self._start(own, engine, window_size, metric, window_duration, threshold, contamination, fields)
