"""The figures of a paper: groups, layouts, panels, heat maps and the shape of an edge."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from scipy import sparse, special

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.output import plots
from mgm_bayes.output.plots import style
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from tests.synthetic_fits import (
    make_synthetic_fit,
    make_synthetic_moderated_fit,
    make_synthetic_panel_fit,
    replace_posterior,
)

NAMES = ["colour", "sad", "worry", "tired", "pain", "sleep", "appetite"]
ITEMS = [f"{scale}{k}" for k in range(5) for scale in "ABCDE"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def fit():
    return make_synthetic_fit(NAMES, degree=5)


@pytest.fixture(scope="module")
def scales():
    """Five scales of five interleaved items, and as many light edges again between the scales."""
    generator = np.random.default_rng(0)
    same = np.equal.outer(*[np.arange(25) % 5] * 2)
    actual = make_synthetic_fit(
        ITEMS, probability=1.0 * (same | (generator.random((25, 25)) < 0.35))
    )
    size = np.where(same, generator.uniform(0.1, 0.3, (25, 25)), 0.05)
    get_network(actual).node_weight = np.sign(get_network(actual).node_weight) * (size + size.T) / 2
    return actual


def get_node_positions(ax):
    return {text.get_text(): complex(*text.xy) for text in ax.texts}


def get_edge_lines(ax):
    """By pair of labels: each edge's points, colour, width and dashes."""
    name_at = {np.round(point, 6): name for name, point in get_node_positions(ax).items()}
    drawn, actual = ax.collections[0], {}
    dashes = drawn.get_linestyles() * len(drawn.get_segments())
    for path, *look in zip(
        drawn.get_segments(), drawn.get_colors(), drawn.get_linewidths(), dashes, strict=False
    ):
        ends = frozenset(name_at[end] for end in np.round(path[[0, -1]] @ [1, 1j], 6))
        actual[ends] = (path @ [1, 1j], *look)
    return actual


def get_pairs(table):
    return [frozenset(pair) for pair in zip(table["source"], table["target"], strict=True)]


def test_edges_show_weight_and_sign(fit):
    drawn, edges = get_edge_lines(fit.plot()), fit.edges().query("selected")
    assert set(drawn) == set(get_pairs(edges))
    _, colours, widths, _ = zip(*(drawn[pair] for pair in get_pairs(edges)), strict=True)
    assert set(edges["sign"]) == {"positive", "negative", "undefined"}
    assert [to_hex(c).upper() for c in colours] == [style.SIGN_COLOURS[s] for s in edges["sign"]]
    assert (np.argsort(widths) == np.argsort(abs(edges["weight"].values))).all()


def test_communities_are_separated_and_light_edges_fade(scales):
    ax = scales.plot()
    index = pd.Series(get_node_positions(ax))
    centres = index.groupby(index.index.str[0]).mean()
    assert all(abs(centres - point).idxmin() == name[0] for name, point in index.items())
    opacity = {True: [], False: []}
    for (a, b), (_, colour, *_) in get_edge_lines(ax).items():
        opacity[a[0] == b[0]].append(colour[3])
    assert max(opacity[False]) < min(opacity[True])
    assert 2 * np.mean(opacity[False]) < np.mean(opacity[True])


def test_edges_bend_around_other_nodes():
    row = make_synthetic_fit(list("abcd"), probability=np.ones((4, 4)))
    layout = {name: (k, 0) for k, name in enumerate("abcd")}
    ax = row.plot(layout=layout)
    scene = plots.Scene([plots.layers.Layer.from_network(get_network(row))], layout=layout)
    for ends, (path, *_) in get_edge_lines(ax).items():
        fine = np.interp(np.linspace(0, len(path) - 1, 200), range(len(path)), path)
        for name in set("abcd") - ends:
            assert abs(fine - get_node_positions(ax)[name]).min() > scene.radius * scene.unit


def test_a_layout_carries_over_with_groups_labels_and_rings(fit):
    layout = make_synthetic_fit(NAMES, seed=3).layout()
    ax = fit.plot(
        layout=layout,
        groups={"$Mood": ["sad", "worry"], "_Body": ["pain"]},
        labels={"sad": "Feels sad"},
        predictability=pd.DataFrame({"predictability": {"sad": 0.25, "pain": -0.1}}),
    )
    assert get_node_positions(ax) == (layout @ [1, 1j]).rename({"sad": "Feels sad"}).to_dict()
    assert (
        get_node_positions(fit.plot())
        == (fit.layout() @ [1, 1j]).to_dict()
        != get_node_positions(ax)
    )
    *marks, _, filled = ax.collections[1:]
    colour = {
        complex(*point): to_hex(face)
        for mark in marks
        for point, face in zip(mark.get_offsets(), mark.get_facecolors(), strict=True)
    }
    sad, worry, pain, sleep = (
        colour[get_node_positions(ax)[n]] for n in ("Feels sad", "worry", "pain", "sleep")
    )
    assert len({sad, pain, sleep}) == 3
    assert sad == worry
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()][:2] == [
        "$Mood",
        "_Body",
    ]
    quarter = filled.get_paths()[0].get_extents()
    assert np.allclose(quarter.min, layout.loc["sad"])
    assert quarter.width == pytest.approx(quarter.height)
    assert not fit.plot(labels=False).texts


def test_a_family_keeps_its_symbol(fit):
    def get_marker_vertices(ax):
        mark = ax.collections[-1]
        return mark.get_paths()[0].vertices.tolist(), mark.get_facecolors()[0].tolist()

    assert get_marker_vertices(fit.plot()) == get_marker_vertices(
        fit.plot(columns=["sad", "worry"])
    )


def test_a_large_odds_ratio_between_rare_events_is_neither_hidden_nor_faded(scales):
    probability = get_network(scales).node_support.copy()
    probability[3, 6] = probability[6, 3] = 1
    variance = np.where(np.isin(range(25), [3, 6]), 0.02, 1.0)
    rare = replace_posterior(scales, probability=probability, variance=variance)
    get_network(rare).node_weight = get_network(scales).node_weight.copy()
    get_network(rare).node_weight[3, 6] = get_network(rare).node_weight[6, 3] = 0.02
    drawn = get_edge_lines(rare.plot(min_weight=0.1))
    assert all(a[0] == b[0] or {a, b} & {ITEMS[3], ITEMS[6]} for a, b in drawn)
    assert drawn[frozenset([ITEMS[3], ITEMS[6]])][1][3] > 0.9


def test_curved_edges_are_dashed(fit):
    curved = np.zeros((7, 7))
    curved[0, 1] = curved[1, 0] = 0.8
    drawn = get_edge_lines(replace_posterior(fit, curved=curved).plot())
    assert [pair for pair, look in drawn.items() if look[3][1]] == [{"colour", "sad"}]


def test_verdicts_are_panels_in_one_layout(fit):
    axes, edges = fit.plot_verdicts(min_weight=0.6).axes, fit.edges(min_weight=0.6)
    for ax, verdict in zip(axes, ["present", "inconclusive", "absent"], strict=True):
        assert set(get_edge_lines(ax)) == set(get_pairs(edges[edges["evidence"] == verdict]))
        assert get_node_positions(ax) == get_node_positions(axes[0])


def test_groups_are_panels_that_show_their_own_weights():
    no, yes = make_synthetic_moderated_fit(NAMES).plot_group_networks().axes
    assert (no.get_title(), yes.get_title()) == ("tired: no", "tired: yes")
    assert get_node_positions(no) == get_node_positions(yes)
    assert "tired" not in get_node_positions(no)
    colours = [
        to_hex(get_edge_lines(ax)[frozenset(["sad", "worry"])][1]).upper() for ax in (no, yes)
    ]
    assert colours == [style.SIGN_COLOURS["negative"], style.SIGN_COLOURS["positive"]]


def test_repeated_measures_are_panels_with_arrows_and_loops(tmp_path):
    repeated = make_synthetic_panel_fit(NAMES)
    within, lagged, between = repeated.plot_networks().axes
    assert get_node_positions(within) == get_node_positions(lagged)
    assert set(get_node_positions(between)) ^ set(get_node_positions(within)) == {
        "trait",
        "appetite",
    }
    given = repeated.plot_networks(layout=repeated.layout()).axes
    assert get_node_positions(given[0]) == get_node_positions(repeated.plot())
    assert get_node_positions(given[2])["trait"].imag < repeated.layout()["y"].min()
    index, actual = pd.Series(get_node_positions(lagged)), []
    shafts, heads = lagged.collections[:2]
    for shaft, head in zip(shafts.get_segments(), heads.get_paths(), strict=True):
        actual.append(
            tuple(abs(index - complex(*p)).idxmin() for p in (shaft[0], head.vertices[0]))
        )
    arrows = repeated.networks["lagged"].edges().query("selected")
    assert sorted(actual) == sorted(zip(arrows["source"], arrows["target"], strict=True))
    plots.write_network(get_network(repeated), tmp_path / "panels.png")
    height, width, _ = pyplot.imread(tmp_path / "panels.png").shape
    assert width > 2 * height


def test_the_clustered_heat_map_has_signed_blocks(scales):
    ax = scales.plot_matrix(show="weight", cluster=True)
    order = [label.get_text() for label in ax.get_yticklabels()]
    assert [name[0] for name in order] == sorted("ABCDE" * 5)
    assert np.allclose(ax.images[0].get_array(), scales.edge_weight.loc[order, order])
    assert [patch.get_width() for patch in ax.patches] == [5] * 5


def test_centrality_is_drawn_with_its_intervals(fit):
    groups = {"Mood": NAMES[:3], "Body": NAMES[3:]}
    axes = fit.plot_centrality(groups=groups, top=5).axes
    table = fit.centrality(groups=groups).nlargest(5, "strength")
    assert [label.get_text() for label in axes[0].get_yticklabels()] == list(table.index)
    assert len(axes) == 4
    for ax in axes:
        name, (bars, dots) = ax.get_title().replace(" ", "_"), ax.collections
        assert np.allclose(dots.get_offsets()[:, 0], table[name])
        assert np.allclose(np.array(bars.get_segments())[:, 1, 0], table[f"{name}_upper"])


@pytest.fixture(scope="module")
def shaped():
    """Dose gives score a U shape, fitted by least squares. Nothing else is in the posterior."""
    generator = np.random.default_rng(0)
    dose, arm = generator.uniform(10, 30, 900), generator.choice(["a", "b", "c"], 900)
    frame = pd.DataFrame({"dose": dose, "score": (dose - 20) ** 2 + generator.normal(0, 5, 900)})
    frame["arm"] = arm
    frame["cured"] = generator.random(900) < special.expit(0.5 * (arm == "a") - 0.5 * (arm == "c"))
    table = prepare(frame, families={"dose": "gaussian", "score": "gaussian"})
    blank = make_synthetic_fit(list(frame), probability=np.zeros((4, 4)), table=table)
    design, (x, y) = (
        Design(table).with_splines(),
        map(get_network(blank).get_node_index, ["dose", "score"]),
    )
    own = np.r_[design.get_feature_slice(x), design.get_feature_slice(design.spline_terms[x])]
    mean, curved = np.zeros((design.feature_count, design.response_count)), np.zeros((4, 4))
    mean[own, design.starts[y]] = np.linalg.lstsq(
        design.compute_features()[own].T, table.values[:, y]
    )[0]
    curved[x, y] = curved[y, x] = 1
    drawn = sparse.csr_array(mean.ravel() * generator.normal(1, 0.01, (40, 1)))
    posterior = replace(blank.posterior, mean=mean, draws=drawn, curved=curved, probability=curved)
    return frame, mgm.Fit(design, blank.prior, posterior)


def test_a_u_shape_is_drawn_in_the_users_units_from_the_regression_that_detects_it(shaped):
    frame, fit = shaped
    ax = fit.plot_edge("score", "dose")
    assert ax.get_xlabel() == "dose"
    x, y = ax.lines[-1].get_data()
    # The parabola spans 100, and a natural spline is straight at its ends.
    assert abs(y + frame["score"].mean() - (x - 20) ** 2).max() < 12
    dots = np.asarray(ax.collections[0].get_offsets())
    # With one predictor, a partial residual is the centred value itself.
    expected = frame.sort_values("dose")["score"] - frame["score"].mean()
    assert np.allclose(dots[dots[:, 0].argsort(), 1], expected, atol=0.5)
    assert fit.plot_edge("score", "dose", swap=False).get_xlabel() == "score"


def test_pooled_residuals_show_log_odds_that_the_fit_lacks(shaped):
    frame, fit = shaped
    logit = special.logit(frame.groupby("arm")["cured"].mean())
    ax = fit.plot_edge("arm", "cured")
    assert [label.get_text() for label in ax.get_xticklabels()] == list(logit.index)
    pooled = ax.collections[-1].get_offsets()[:, 1]
    assert np.allclose(pooled, logit - special.logit(frame["cured"].mean()), atol=0.04)
    # The other way round, each arm has a line, and the same odds ratio separates a from c.
    a, _, c = (dots.get_offsets()[:, 1] for dots in fit.plot_edge("cured", "arm").collections[1::2])
    assert np.diff(a - c)[0] == pytest.approx(logit["a"] - logit["c"], abs=0.06)


def test_without_rows_levels_are_drawn_alone_and_numbers_raise(shaped, tmp_path):
    shaped[1].save(tmp_path / "fit.nc", rows=False)
    redacted = mgm.load(tmp_path / "fit.nc")
    assert len(redacted.plot_edge("arm", "score").collections) == 1
    with pytest.raises(mgm.InputError, match="rows=False"):
        redacted.plot_edge("dose", "score")
