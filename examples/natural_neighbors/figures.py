"""The experiment's pictures."""

from pathlib import Path

from labelled_sets import LabelledSet
from matplotlib import pyplot
from matplotlib.figure import Figure
from measures import KS, Result, fitted
from PIL import Image

from streamlof.plot import plot_factors, plot_graph

_FACTOR_LINES = {"lof": ("black", "-"), "nof": ("black", "--"), "nanof": ("grey", ":")}
_BASELINE_COLOURS = {"KNN": "#0072b2", "LOF": "#e69f00", "INFLO": "#009e73", "INS": "#cc79a7"}


def auc_figure(results: dict[str, Result]) -> Figure:
    figure, grid = pyplot.subplots(3, 3, figsize=(10, 8), sharex=True, sharey=True, layout="constrained")
    for ax, (name, result) in zip(grid.flat, results.items(), strict=True):
        for baseline, curve in result.baseline_auc.items():
            ax.plot(KS, curve, color=_BASELINE_COLOURS[baseline], label=baseline)
        for factor, auc in result.factor_auc.items():
            colour, dashes = _FACTOR_LINES[factor]
            ax.axhline(auc, color=colour, linestyle=dashes, linewidth=1.2, label=f'factor="{factor}"')
        ax.set(title=f"{name}, λ = {result.eigenvalue}", xlim=(KS[0], KS[-1]), ylim=(-0.03, 1.03))
    figure.supxlabel("k")
    figure.supylabel("ROC AUC")
    figure.legend(*grid.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=7)
    return figure


def sets_figure(sets: dict[str, LabelledSet]) -> Figure:
    figure, grid = pyplot.subplots(2, 3, figsize=(10, 6), layout="constrained")
    for ax, (name, (rows, is_outlier)) in zip(grid.flat, sets.items(), strict=True):
        ax.scatter(*rows[~is_outlier].T, s=3, color="#444444", linewidths=0)
        ax.scatter(*rows[is_outlier].T, s=16, color="#d55e00", linewidths=0)
        ax.set(title=name, xticks=[], yticks=[])
        ax.set_aspect("equal", adjustable="datalim")
    return figure


def window_figure(data: LabelledSet) -> Figure:
    model = fitted(data.rows)
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 5.2), layout="constrained")
    plot_graph(model, ax=left).set(xlabel="x", ylabel="y")
    plot_factors(model, ax=right)
    return figure


def save(figure: Figure, path: Path) -> None:
    """A palette makes the file about a third of the size."""
    figure.savefig(path)
    pyplot.close(figure)
    with Image.open(path) as picture:
        picture.quantize().save(path, optimize=True)
