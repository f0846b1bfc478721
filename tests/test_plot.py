import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from scipy.sparse import triu
from scipy.spatial.distance import pdist

from streamlof import Fields, LocalOutlierFactor, NaturalNeighbors
from streamlof.plot import plot_factors, plot_graph

both_plots = pytest.mark.parametrize("plot", [plot_graph, plot_factors])


@pytest.fixture(autouse=True)
def off_screen():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def fitted(rows, **settings):
    model = NaturalNeighbors(**settings)
    model.learn_many(rows)
    return model


def planted_rows():
    """A square; then a lone row, which has no edge, and a far pair, who have each other."""
    return np.vstack([np.random.default_rng(0).uniform(size=(200, 2)), [[-2, 2], [3, 3], [3, 3.1]]])


def marked(ax):
    """The points drawn, by their name in the legend."""
    named = [(c.get_label(), c) for c in ax.collections if not c.get_label().startswith("_")]
    return {label.rpartition(" (")[0]: np.asarray(c.get_offsets()) for label, c in named}


def all_points(ax):
    return np.vstack(list(marked(ax).values()))


def as_svg(ax):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue()


def test_the_graph_has_every_edge_once_with_its_weight():
    model = fitted(planted_rows(), window_size=150)
    rows, graph = model.window_rows().tolist(), triu(model.graph())
    lines = plot_graph(model).collections[0]
    drawn = [(sorted(s.tolist()), w) for s, w in zip(lines.get_segments(), lines.get_array(), strict=True)]
    edges = zip(graph.row, graph.col, graph.data, strict=True)
    assert sorted(drawn) == sorted((sorted([rows[p], rows[q]]), w) for p, q, w in edges)


def test_the_graph_tells_global_from_local_outliers():
    points = marked(plot_graph(fitted(planted_rows())))
    assert points["global outlier"].tolist() == [[-2, 2]]
    assert points["local outlier"].tolist() == [[3, 3], [3, 3.1]]
    assert len(points["ordinary"]) == 200


@both_plots
def test_n_chooses_the_rows_marked(plot):
    model = fitted(planted_rows())
    counts = [{name: len(points) for name, points in marked(plot(model, n)).items()} for n in (0, 6)]
    assert counts[0] == {"ordinary": 202, "no edge, not flagged": 1}
    assert counts[1] == {"ordinary": 197, "global outlier": 1, "local outlier": 5}


@pytest.mark.parametrize(
    "settings", [{}, {"factor": "nof"}, {"factor": "nanof"}, {"threshold": 1.2}, {"contamination": 0.1}]
)
def test_the_cut_drawn_separates_the_window_outliers(settings):
    model = fitted(planted_rows(), **settings)
    ax = plot_factors(model)
    cut, scores = ax.lines[0].get_ydata()[0], model.window_scores()
    assert sorted(all_points(ax).tolist()) == [[at, score] for at, score in enumerate(scores)]
    outliers = sorted(outlier.position for outlier in model.window_outliers())
    assert outliers == np.flatnonzero(scores > cut).tolist() != []
    assert ax.get_ylim()[0] < cut < ax.get_ylim()[1]


def test_a_plane_in_five_features_is_projected_with_its_distances():
    rows = planted_rows()
    basis = np.linalg.qr(np.random.default_rng(1).normal(size=(5, 2)))[0]
    ax = plot_graph(fitted(rows @ basis.T + 100))
    np.testing.assert_allclose(np.sort(pdist(all_points(ax))), np.sort(pdist(rows)), atol=1e-9)
    assert ax.get_xlabel().startswith("principal component 1")


def test_unequal_categories_are_drawn_one_unit_apart():
    points = all_points(plot_graph(fitted([{"site": site, "x": 0.0} for site in "abc" * 10])))
    assert set(pdist(points).round(9)) == {0, 1}


def test_repeats_add_no_lines():
    ax = plot_graph(fitted(np.tile([[0.0, 0.0], [1.0, 1.0]], (5000, 1)), window_size=10_000))
    assert len(ax.collections[0].get_segments()) == 0
    assert len(marked(ax)["ordinary"]) == 10_000


@pytest.mark.parametrize(
    ("row", "fields", "names"),
    [
        (lambda i: {"b": i % 7, "a": i % 5}, None, ("a", "b")),
        (lambda i: {"a": i * i}, None, ("a", "factor")),
        (lambda i: {"a": i * i, "b": i % 5}, Fields(log=["a"]), ("log(1 + a)", "b")),
        (lambda i: {"hour": i}, Fields(cyclic={"hour": 24}), ("hour (sine)", "hour (cosine)")),
        (lambda i: {"a": i % 5, "b": i % 7, "note": f"text {i}"}, None, ("a", "b")),
    ],
)
def test_the_axes_are_named_after_the_features(row, fields, names):
    ax = plot_graph(fitted([row(i) for i in range(30)], fields=fields))
    assert (ax.get_xlabel(), ax.get_ylabel()) == names


def test_names_stay_text():
    names = [r"$\nonsense{$", "cost in $ or US$"]
    svg = as_svg(plot_graph(fitted([dict(zip(names, row, strict=True)) for row in planted_rows()])))
    assert all(f">{name}</text>" in svg for name in names)


@both_plots
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rows",
    [
        np.eye(2, 4),
        np.ones((20, 3)),
        [{"site": "a"}] * 20,
        np.vstack([np.random.default_rng(0).normal(size=(30, 3)), [[1e149, 0, 0]]]),
    ],
    ids=["two rows", "equal rows", "one category", "a huge value"],
)
def test_odd_windows_are_drawn(plot, rows):
    ax = plot(fitted(rows))
    ax.figure.canvas.draw()
    assert np.isfinite(all_points(ax)).sum() == 2 * len(rows)


@both_plots
def test_plotting_uses_the_given_axes_and_leaves_the_model_unchanged(plot):
    model, (figure, ax) = fitted(planted_rows()), pyplot.subplots()
    before = model.save()
    assert plot(model, ax=ax) is ax
    assert pyplot.get_fignums() == [figure.number]
    assert model.save() == before


@both_plots
def test_what_cannot_be_plotted_is_refused_before_a_figure_opens(plot):
    for model in NaturalNeighbors(), fitted([{"x": 1.0}]):
        with pytest.raises(ValueError, match="at least two rows"):
            plot(model)
    with pytest.raises(TypeError, match="not of LocalOutlierFactor"):
        plot(LocalOutlierFactor())
    with pytest.raises(ValueError, match="n must"):
        plot(fitted(planted_rows()), -1)
    assert pyplot.get_fignums() == []


def test_without_matplotlib_the_message_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import streamlof.plot"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stderr.splitlines()[-1].endswith("needs matplotlib: pip install '.[plot]' in its checkout")
