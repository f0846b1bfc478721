"""Pictures of a `NaturalNeighbors` window: its graph, and its factors against the cut."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamlof.detectors.natural_neighbors import NaturalNeighbors
from streamlof.fields.field import Field

try:
    from matplotlib import pyplot, ticker
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "streamlof.plot needs matplotlib: pip install '.[plot]' in its checkout", name=error.name
    ) from error

__all__ = ["plot_factors", "plot_graph"]

# Shape as well as colour tells the kinds apart.
_MARKERS: dict[str, dict] = {
    "ordinary": {"s": 5, "color": "#444444", "linewidths": 0},
    "no edge, not flagged": {"s": 24, "marker": "s", "facecolors": "none", "edgecolors": "#d55e00"},
    "local outlier": {"s": 42, "marker": "^", "color": "#aa3399", "linewidths": 0},
    "global outlier": {"s": 48, "marker": "X", "color": "#d55e00", "linewidths": 0},
}
_CATEGORIES_DRAWN = 16  # of each field; the rarer ones share a place
_MOST_STRETCH = 4  # axes whose spans differ more than this get a scale each
_LINEAR_CUTS = 5  # factors that reach higher than this many cuts get a log axis


class _Window(NamedTuple):
    features: list[Field]
    rows: np.ndarray
    scores: np.ndarray
    cut: float
    eigenvalue: int
    edges: np.ndarray  # row, row, weight; one row stands for all its repeats
    marks: np.ndarray  # each row's key in _MARKERS


def _read(model: NaturalNeighbors, n: int | None) -> _Window:
    """The window at one moment, even while another thread feeds the model."""
    if not isinstance(model, NaturalNeighbors):
        raise TypeError(f"the plots are of a NaturalNeighbors model, not of {type(model).__name__}")
    stream = model._stream
    with stream.lock:
        cut = model.window_threshold()
        if cut == math.inf:
            raise ValueError("nothing to plot: the window needs at least two rows with a feature")
        features, rows, scores = (
            [field for field, _ in stream.intake.schema.layout.features],
            model.window_rows(),
            model.window_scores(),
        )
        outliers = model.window_outliers(n)
        # `graph()` joins every pair of repeats, and so grows with the square of their number.
        eigenvalue, nodes, edges = model._model.natural_graph(with_edges=True)
    marks = np.where(np.isin(nodes, edges[:, 0]), "ordinary", "no edge, not flagged")
    for outlier in outliers:
        marks[outlier.position] = f"{outlier.kind} outlier"
    row_of = np.zeros(nodes.max() + 1, int)
    row_of[nodes] = np.arange(len(nodes))
    edges = edges[edges[:, 0] < edges[:, 1]]
    edges = np.column_stack([row_of[edges[:, :2]], edges[:, 2]])
    return _Window(features, rows, scores, cut, eigenvalue, edges, marks)


def _coordinates(window: _Window) -> Iterator[tuple[str | None, np.ndarray]]:
    """Columns whose distances mean something, each with its name if it can serve as an axis."""
    columns = iter(window.rows.T)
    for field in window.features:
        name, values = f"column {field.name}" if field.numbered else field.name, next(columns)
        if field.role == "category":
            codes, counts = np.unique(values, return_counts=True)
            for at in np.argsort(-counts, stable=True)[:_CATEGORIES_DRAWN]:
                if 1 < counts[at] < len(values):
                    yield None, (values == codes[at]) / math.sqrt(2)  # unequal categories are 1 apart
        elif field.role == "cyclic":
            yield f"{name} (sine)", values
            yield f"{name} (cosine)", next(columns)
        else:
            yield f"log(1 + {name})" if field.role == "log" else name, values


def _principal_plane(rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    centred = rows - rows.mean(axis=0)
    left, spread, _ = np.linalg.svd(centred, full_matrices=False)
    shares = (spread / math.hypot(*spread)) ** 2 if spread.any() else spread
    names = [f"principal component {i + 1} ({shares[i]:.0%} of variance)" for i in range(2)]
    return left[:, :2] * spread[:2], names


def _plane(window: _Window) -> tuple[np.ndarray, list[str], bool]:
    """A point for each row, the axes' names, and whether both axes are distances."""
    columns = list(_coordinates(window)) or [(None, np.zeros(len(window.rows)))]
    names, points = [name for name, _ in columns], np.column_stack([values for _, values in columns])
    if len(names) == 1:
        return np.column_stack([points, window.scores]), [names[0] or "category", "factor"], False
    if len(names) == 2 and names[0] and names[1]:
        return points, [names[0], names[1]], True
    return *_principal_plane(points), True


def _new_axes() -> Axes:
    return pyplot.subplots(figsize=(7.5, 5.5), layout="constrained")[1]


def _draw_rows(ax: Axes, points: np.ndarray, marks: np.ndarray, names: list[str]) -> None:
    for mark, style in _MARKERS.items():
        chosen = points[marks == mark]
        if len(chosen):
            ax.scatter(chosen[:, 0], chosen[:, 1], label=f"{mark} ({len(chosen):,})", zorder=3, **style)
    ax.set_xlabel(names[0], parse_math=False, usetex=False)
    ax.set_ylabel(names[1], parse_math=False, usetex=False)
    # Outliers lie at the margins, where a legend inside the axes would hide them.
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize="small")


def plot_graph(model: NaturalNeighbors, n: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the weighted natural neighbourhood graph, and mark the rows of `model.window_outliers(n)`.

    More than two features are projected on their first two principal components. A single one is drawn
    against the factor. Returns the axes, which are new unless `ax` is given.
    """
    window = _read(model, n)
    points, names, are_distances = _plane(window)
    ax = ax or _new_axes()
    edges = window.edges[np.argsort(-window.edges[:, 2], stable=True)]  # the closest ties are drawn on top
    lines = LineCollection(list(points[edges[:, :2]]), array=edges[:, 2], cmap="viridis", linewidths=0.6)
    lines.set_clim(0.5, window.eigenvalue + 0.5)
    ax.add_collection(lines)
    ticks = ticker.MaxNLocator(integer=True, min_n_ticks=1)
    ax.figure.colorbar(lines, ax=ax, ticks=ticks, label=f"edge weight (eigenvalue {window.eigenvalue})")
    _draw_rows(ax, points, window.marks, names)
    spans = np.ptp(points, axis=0)
    if are_distances and spans.max() < _MOST_STRETCH * spans.min():
        ax.set_aspect("equal", adjustable="datalim")
    return ax


def plot_factors(model: NaturalNeighbors, n: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each row's factor, oldest first, with the cut, and mark the rows of `model.window_outliers(n)`.

    Returns the axes, which are new unless `ax` is given.
    """
    window = _read(model, n)
    ax = ax or _new_axes()
    if window.scores.max() > _LINEAR_CUTS * max(window.cut, 1):
        ax.set_yscale("symlog", linthresh=1, linscale=0.3)  # linear below 1, since a factor can be 0
        steps = (1, 2, 5) if window.scores.max() < 1000 else (1,)
        ax.yaxis.set_major_locator(ticker.SymmetricalLogLocator(subs=steps, linthresh=1, base=10))
        ax.yaxis.set_major_formatter("{x:g}")
    ax.axhline(window.cut, color="#0072b2", linestyle="--", linewidth=1, label=f"cut ({window.cut:.3g})")
    ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    points = np.column_stack([np.arange(len(window.scores)), window.scores])
    _draw_rows(ax, points, window.marks, ["row of the window, oldest first", f"factor ({model.factor})"])
    return ax
