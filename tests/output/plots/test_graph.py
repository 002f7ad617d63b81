"""Lags, arrowheads, edge widths, groups and slight edges in the Matplotlib plots."""

import numpy as np
import pytest
from matplotlib import pyplot

from mgm_bayes.api.fit import get_network
from mgm_bayes.regression.pairs import Pairs
from tests.output import synthetic_results
from tests.output.plots.test_figures import get_edge_lines
from tests.synthetic_fits import make_synthetic_fit


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def get_legend_text(legend):
    return " | ".join(text.get_text() for text in [legend.get_title(), *legend.get_texts()])


def test_every_lag_has_a_panel_and_the_legend_explains_arrows():
    fit = synthetic_results.build_two_lag_fit()
    figure = fit.plot_networks()
    assert [ax.get_title() for ax in figure.axes][1:3] == [
        "From one occasion to the next (lag 1)",
        "Across 2 occasions (lag 2)",
    ]
    assert len(figure.axes[2].collections[0].get_segments()) == 1
    assert "predicts itself" in get_legend_text(figure.legends[0])
    legend_text = get_legend_text(fit.networks["lagged 2"].plot().get_legend())
    assert "predicts another column, 2 occasions later" in legend_text
    assert "predicts itself" not in legend_text


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_no_arrowhead_is_under_a_label():
    fit = synthetic_results.build_dense_lagged_fit()
    ax = fit.plot(layout=synthetic_results.WHEEL_LAYOUT)
    ax.figure.canvas.draw()
    heads = ax.collections[1].get_paths()
    centres = ax.transData.transform([head.vertices[:3].mean(0) for head in heads])
    assert len(centres) == 49
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not [centre for centre in centres if any(box.contains(*centre) for box in boxes)]
    assert len(fit.plot(labels=False).collections[1].get_paths()) == 49


def test_one_large_weight_does_not_thin_the_other_edges():
    fit = make_synthetic_fit(synthetic_results.NAMES, probability=np.ones((7, 7)))
    widths = []
    for outlier in (0.4, 1.65):
        get_network(fit).node_weight = 0.15 * (1 - np.eye(7))
        get_network(fit).node_weight[1, 2] = get_network(fit).node_weight[2, 1] = outlier
        ax = fit.plot(layout="circle")
        widths.append(np.sort(ax.collections[0].get_linewidths()))
    assert widths[1][0] == pytest.approx(widths[0][0], rel=0.1)  # The legend's height differs.
    assert widths[1][-1] > 1.2 * widths[0][-1]
    assert "compressed above 0.4" in get_legend_text(ax.get_legend())


def test_an_edge_is_drawn_only_in_the_group_that_has_it():
    untired, tired = synthetic_results.build_one_group_edge_fit().plot_group_networks().axes
    assert set(get_edge_lines(tired)) - set(get_edge_lines(untired)) == {
        frozenset(["sad", "worry"])
    }


def test_slight_edges_are_counted_among_the_present():
    fit = synthetic_results.build_slight_edge_fit()
    assert fit.plot_verdicts().axes[0].get_title() == "Present: 2 pairs, 1 slight"
    assert "present (2; 1 slight)" in get_legend_text(fit.plot_evidence().get_legend())


def test_only_the_directed_edges_of_a_mixed_network_have_arrowheads():
    fit = make_synthetic_fit(list("abc"), probability=np.ones((3, 3)))
    fit.design.pairs = Pairs(3, tiers=np.array([0, 0, 1]))
    lines, heads = fit.plot().collections[:2]
    assert (len(lines.get_paths()), len(heads.get_paths())) == (3, 2)
