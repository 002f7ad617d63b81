import itertools

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import sparse

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.families import REGISTRY
from mgm_bayes.output.plots import layout, style
from mgm_bayes.support.labels import make_distinct_labels, shorten_label
from tests.synthetic_fits import make_synthetic_fit

LONG_NAMES = [f"Satisfaction with the {k}th kind of social care" for k in range(30)]
PLOTS = ["plot", "plot_matrix", "plot_intervals", "plot_evidence", "plot_convergence"]


@pytest.fixture(scope="module")
def small():
    return make_synthetic_fit(
        ["colour", r"$\broken{$", "a$b$", 7, "7", "возраст", "x\x00y", *"abc"], 4
    )


@pytest.fixture(scope="module")
def large():
    return make_synthetic_fit([f"gene {k}" for k in range(500)])


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.close("all")
    yield
    pyplot.close("all")


def create_axes(width=8, height=6):
    figure = Figure(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure.add_subplot()


def assert_readable(ax, texts):
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert min(text.get_fontsize() for text in texts) >= 6


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("method", PLOTS)
def test_plots_use_the_given_axes_and_draw_any_name(small, method):
    settings, ax = dict(matplotlib.rcParams), create_axes(10, 10)
    assert getattr(small, method)(ax) is ax
    ax.figure.canvas.draw()  # Read as mathematics, the second name would raise here.
    assert ax.has_data()
    assert dict(matplotlib.rcParams) == settings
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(("count", "degree"), [(2, 0), (10, 0), (10, 30), (30, 2), (30, 8)])
def test_every_long_label_is_drawn_clear_of_the_others(count, degree):
    ax = make_synthetic_fit(LONG_NAMES[:count], degree).plot()
    assert [" ".join(text.get_text().split()) for text in ax.texts] == LONG_NAMES[:count]
    assert_readable(ax, ax.texts)


def test_crowded_axes_label_only_what_fits_and_start_with_the_hub(large):
    for ax in (large.plot(), large.plot(create_axes(5, 4))):
        assert ax.texts[0].get_text() == "gene 1"
        assert 10 < len(ax.texts) < 500
        assert_readable(ax, ax.texts)


@pytest.mark.parametrize("method", ["plot_matrix", "plot_intervals", "plot_evidence"])
def test_tick_labels_are_readable_at_both_sizes(small, large, method):
    for fit in (small, large):
        ax = getattr(fit, method)()
        low, high = sorted(ax.get_ylim())
        assert_readable(ax, [t for t in ax.get_yticklabels() if low < t.get_position()[1] < high])


def test_a_threshold_changes_the_edges_but_not_the_positions(large):
    usual, loose = large.plot(create_axes()), large.plot(create_axes(), threshold=0.1)
    assert len(loose.collections[0].get_segments()) == (large.edges()["probability"] >= 0.1).sum()
    assert (usual.collections[1].get_offsets() == loose.collections[1].get_offsets()).all()
    heavy = large.plot(create_axes(), min_weight=0.2).collections[0].get_segments()
    assert len(heavy) == len(large.edges().query("selected and abs(weight) >= 0.2"))


def test_a_subset_of_columns(large):
    names = ["gene 1", "gene 0", "gene 499"]
    assert [text.get_text() for text in large.plot(create_axes(), columns=names).texts] == names
    image = large.plot_matrix(create_axes(), columns=names).images[0].get_array()
    assert (image == large.edge_probability.loc[names, names].to_numpy()).all()
    assert len(large.plot_intervals(create_axes(), columns=names).get_yticklabels()) == 3


def test_a_large_matrix_loses_no_edge(large):
    image = large.plot_matrix(create_axes()).images[0].get_array()
    a, b = np.nonzero(large.selected.to_numpy())
    assert image.shape == (250, 250)
    assert (image[a // 2, b // 2] > 0.5).all()


def test_intervals_and_evidence_draw_the_edge_table(small):
    edges = small.edges()
    bars = small.plot_intervals(create_axes(), top=5).collections[::2]
    drawn = sorted(tuple(line[:, 0]) for bar in bars for line in bar.get_segments())
    assert np.allclose(drawn, sorted(edges[["lower", "upper"]].head(5).values.tolist()))
    marks = small.plot_evidence(create_axes()).collections
    for mark, verdict in zip(marks, style.EVIDENCE_COLOURS, strict=True):
        factors = edges["bayes_factor"][edges["evidence"] == verdict]
        assert sorted(mark.get_offsets()[:, 0]) == sorted(factors)


def test_convergence_draws_each_chain_and_each_error(small):
    lines = small.plot_convergence(create_axes()).lines
    assert np.array_equal([line.get_ydata() for line in lines], small.posterior.traces["edges"])
    errors = small.plot_convergence(create_axes(), show="mcse").collections[0].get_offsets()[:, 1]
    assert errors.max() == pytest.approx(small.edges()["mcse"].max(), abs=1e-4)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("plot", {"columns": ["color", "a"]}, "Did you mean 'colour'"),
        ("plot", {"columns": "colour"}, "at least two"),
        ("plot", {"threshold": 50}, "from 0 to 1"),
        ("plot", {"min_weight": "big"}, "number from 0"),
        ("plot", {"layout": "spring"}, "layout is not understood"),
        ("plot", {"layout": {"a": (0, 0)}}, "no x and y for 'colour'"),
        ("plot", {"labels": {"color": "x"}}, "Did you mean 'colour'"),
        ("plot", {"labels": ["x"]}, "a list of 10"),
        ("plot", {"predictability": {"a": 40}}, "fractions up to 1"),
        ("plot_matrix", {"show": "weights"}, "Did you mean 'weight'"),
        ("plot_group_networks", {}, "no moderator"),
        ("plot_centrality", {"measures": "bridge_strength"}, "need `groups`"),
        ("plot_edge", {"a": "a", "b": "a"}, "given twice"),
        ("plot_intervals", {"top": 0}, "above 0"),
        ("plot_convergence", {"show": "edge"}, "Did you mean 'edges'"),
    ],
)
def test_bad_options_are_named(small, method, options, message):
    with pytest.raises(mgm.InputError, match=message):
        getattr(small, method)(**options)


def test_layout_is_repeatable_and_keeps_neighbours_close(large):
    points = (large.layout() @ [1, 1j]).to_numpy()
    assert np.array_equal(points, (large.layout() @ [1, 1j]).to_numpy())
    distance = abs(points[:, None] - points)
    assert distance[get_network(large).node_selected].mean() < distance.mean() / 3


def test_the_leaves_of_a_large_star_get_a_box_each():
    size = 1200
    star = sparse.csr_array((np.ones(size - 1), (np.zeros(size - 1), range(1, size))), (size, size))
    points = layout.compute_layout(star + star.T, np.full(size, 4 + 3j))
    offset = (points[:, None] - points)[np.triu_indices(size, 1)]
    assert ((abs(offset.real) >= 4) | (abs(offset.imag) >= 3)).all()


def test_every_family_has_its_own_marker():
    marks = [style.get_marker(name) for name in REGISTRY]
    assert len({mark.colour for mark in marks}) == len(REGISTRY)
    assert len({tuple(mark.outline.round(2)) for mark in marks}) == len(REGISTRY)


def test_labels_stay_distinct():
    assert len(set(make_distinct_labels([1, "1", "a\n", "a\\n"]).values())) == 4
    assert shorten_label("question 12 of the second wave: A", 12) == "questi…ve: A"
