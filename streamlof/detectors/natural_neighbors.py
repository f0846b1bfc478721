"""Outlier factors whose k is found by the natural-neighbour search."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from streamlof.detectors.base import Duration
from streamlof.detectors.checks import one_of, whole_number
from streamlof.detectors.windowed import Metric, WindowDetector
from streamlof.engine.handles import FACTORS, CompiledModel
from streamlof.engine.model import NATURAL
from streamlof.fields.settings import Fields

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_READY_ROWS = 10


class NaturalNeighbors(WindowDetector):
    """Exact outlier detection on a sliding window, with no k and no outlier count to choose.

    Every row reaches for one more neighbour each round, until the number of rows without a mutual
    neighbour stops falling. That round, the eigenvalue λ, serves as k. The model is ready at 10 rows.

    Parameters
    ----------
    window_size
        The most rows in the window. None leaves it to `window_duration`.
    factor
        "lof" (LOF with k = λ), "nof" (the natural outlier factor) or "nanof" (the WNaNG factor).
    metric, window_duration, threshold, contamination, fields
        As for `LocalOutlierFactor`.

    Examples
    --------
    >>> model = NaturalNeighbors()
    >>> model.learn_many([{"x": i % 5, "y": i // 5} for i in range(25)] + [{"x": 20, "y": 20}])
    >>> model.eigenvalue
    2
    >>> [(outlier.kind, outlier.row) for outlier in model.window_outliers()]
    [('global', {'x': 20.0, 'y': 20.0})]

    References
    ----------
    Zhu, Feng and Huang (2016), on natural neighbours; Feng, Ran and Wei (2019), on the weighted graph.
    """

    def __init__(
        self,
        window_size: int | None = 1000,
        factor: Literal["lof", "nof", "nanof"] = "lof",
        *,
        metric: Metric = "euclidean",
        window_duration: Duration = None,
        threshold: float | None = None,
        contamination: float | None = None,
        fields: Fields | None = None,
    ) -> None:
        self.factor = one_of("factor", factor, FACTORS)
        most = _READY_ROWS if window_size is None else whole_number("window_size", window_size, 2)
        own = {"class": "NaturalNeighbors", "factor": factor}
        engine = {"detector": NATURAL, "factor": FACTORS[factor], "ready_rows": min(_READY_ROWS, most)}
        self._start(own, engine, window_size, metric, window_duration, threshold, contamination, fields)

    @property
    def _model(self) -> CompiledModel:
        (table,) = self._stream.tables
        return self._stream.model_of(table, table.common)

    @property
    def eigenvalue(self) -> int:
        """λ of the window as it stands; 0 until it holds two rows."""
        with self._stream.lock:
            return self._model.natural_graph(with_edges=False)[0]

    def graph(self) -> "csr_array":
        """The weighted natural neighbourhood graph of the window, oldest row first.

        An edge's weight is the first round in which its two rows are each other's neighbours.
        """
        from scipy.sparse import csr_array

        with self._stream.lock:
            _, nodes, edges = self._model.natural_graph(with_edges=True)
        size = nodes.max(initial=0) + 1
        of_rows = csr_array((edges[:, 2], (edges[:, 0], edges[:, 1])), shape=(size, size))[nodes][
            :, nodes
        ].tocoo()
        apart = of_rows.row != of_rows.col  # equal rows share a node, whose edge to itself joins them
        ends = of_rows.row[apart], of_rows.col[apart]
        return csr_array((of_rows.data[apart], ends), shape=(len(nodes), len(nodes)), dtype=np.int64)

    def window_threshold(self) -> float:
        """The cut that `window_outliers()` uses; infinite until the window holds two rows."""
        with self._stream.lock:
            return self._model.survey(True).threshold

    def window_rows(self) -> np.ndarray:
        """The coordinates of the window's rows, oldest first, with the features in order of name."""
        with self._stream.lock:
            layout = self._stream.intake.schema.layout
            rows = self._model.window_rows(layout.width)
            return rows[:, [n for _, columns in layout.features for n in range(columns.start, columns.stop)]]
