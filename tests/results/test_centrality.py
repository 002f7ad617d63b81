"""Centrality and comparisons, against NetworkX on the same draws."""

import copy
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.regression.pairs import Pairs
from mgm_bayes.results.summaries import paths, structure
from tests.synthetic_fits import make_synthetic_fit

NAMES = list("abcdefghijklmn")
GROUPS = {"early": NAMES[:6], "late": NAMES[6:]}


@pytest.fixture(scope="module")
def fit():
    return make_synthetic_fit(NAMES, degree=4)


@pytest.fixture(scope="module")
def directed(fit):
    design = copy.copy(fit.design)
    design.pairs, design.lag = Pairs(design.node_count, is_lagged=True), 1
    drawn = fit.posterior.draws.toarray().reshape(-1, design.feature_count, design.response_count)
    drawn[:, design.starts[2], design.starts[2]] = 0.5
    drawn[:, design.starts[1]] = 0
    draws = type(fit.posterior.draws)(drawn.reshape(len(drawn), -1))
    return mgm.Fit(design, fit.prior, replace(fit.posterior, draws=draws))


def draw_weight_matrices(fit):
    drawn = structure.draw_graphs(get_network(fit)).toarray().reshape(-1, len(NAMES), len(NAMES))
    return (
        drawn * (1 - np.eye(len(NAMES)))
        if get_network(fit).directed
        else drawn + drawn.swapaxes(1, 2)
    )


@pytest.mark.parametrize("which", ["fit", "directed"])
def test_closeness_and_betweenness_match_networkx(which, request):
    fit, expected = request.getfixturevalue(which), []
    for weights in draw_weight_matrices(fit):
        lengths = np.divide(1, abs(weights), out=np.zeros_like(weights), where=weights != 0)
        graph = (nx.DiGraph if get_network(fit).directed else nx.Graph)(lengths.T)
        close = nx.harmonic_centrality(graph, distance="weight")
        between = nx.betweenness_centrality(graph, weight="weight", normalized=False)
        expected.append([[close[k] / (len(NAMES) - 1), between[k]] for k in range(len(NAMES))])
    table = fit.centrality(interval=0.99)
    np.testing.assert_allclose(table[["closeness", "betweenness"]], np.mean(expected, 0))
    np.testing.assert_allclose(table.betweenness_upper, np.max(expected, 0)[:, 1])


def test_a_sample_of_origins_estimates_the_same_means(fit, monkeypatch):
    graphs = structure.draw_graphs(get_network(fit))
    whole = paths.compute_path_measures(graphs, len(NAMES), False).sum(2)
    monkeypatch.setattr(paths, "ORIGINS", 7)
    error = paths.compute_path_measures(graphs, len(NAMES), False).sum(2) - whole
    assert error.any() and (abs(error.mean(1)) < 4 * error.std(1) / error.shape[1] ** 0.5).all()


def test_sums_over_a_nodes_edges(fit):
    table, drawn = fit.centrality(groups=GROUPS), draw_weight_matrices(fit)
    early = np.isin(NAMES, GROUPS["early"])
    signed, across = drawn.copy(), early[:, None] != early
    signed[:, 0] = signed[:, :, 0] = 0  # the categorical column
    for name, values in {
        "strength": abs(drawn),
        "expected_influence": signed,
        "bridge_strength": abs(drawn) * across,
        "bridge_influence": signed * across,
    }.items():
        np.testing.assert_allclose(table[name], values.sum(2).mean(0), atol=1e-12)
        assert (table[f"{name}_upper"] > table[f"{name}_lower"]).any()
    assert "bridge_strength" not in fit.centrality()


def test_a_directed_network_has_both_ways_and_ignores_inertia(directed):
    table, drawn = directed.centrality(), abs(draw_weight_matrices(directed)).mean(0)
    np.testing.assert_allclose(table.out_strength, drawn.sum(1))
    np.testing.assert_allclose(table.in_strength, drawn.sum(0))
    assert table.at["b", "out_strength"] == 0 < table.at["b", "in_strength"]
    assert directed.compare(("a", "b"), ("b", "a")).probability > 0.9
    assert directed.compare(("c", "c"), ("b", "a")).difference == pytest.approx(0.5)


def test_comparing_nodes_and_edges(fit):
    table = fit.centrality(groups=GROUPS)
    for measure in ("strength", "betweenness", "bridge_influence"):
        found = fit.compare("b", "e", measure=measure, groups=GROUPS)
        assert found.difference == pytest.approx(table[measure]["b"] - table[measure]["e"])
    forth, back = fit.compare(("b", "a"), ("m", "n")), fit.compare(("m", "n"), ["a", "b"])
    assert forth.probability > 0.9 and forth.probability + forth.tied + back.probability == 1
    assert forth.lower <= forth.difference == pytest.approx(fit.edge_weight.at["a", "b"], rel=0.05)
    assert fit.compare(("a", "n"), ("m", "n")).tied == 1


def test_at_least_is_the_share_of_draws_that_strong(fit):
    assert "at_least" not in fit.edges()
    drawn = abs(get_network(fit).edge_draws.toarray()).reshape(-1, len(NAMES), len(NAMES))
    edges = fit.edges(min_weight=0.2)
    expected = (drawn >= 0.2).mean(0)[edges.source.cat.codes, edges.target.cat.codes]
    np.testing.assert_allclose(edges.at_least, expected)
    assert ((edges.probability > 0.9) & (edges.at_least < 0.1)).any() and expected.max() > 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.compare("a", ("b", "c")), "two columns, or two pairs"),
        (lambda fit: fit.compare(("a", "b"), ("b", "a")), "itself"),
        (lambda fit: fit.compare(("a", "a"), ("b", "c")), "no edge"),
        (lambda fit: fit.compare("a", "z"), "no node 'z'"),
        (lambda fit: fit.compare("a", "b", measure="strenght"), "Did you mean 'strength'"),
        (lambda fit: fit.compare("a", "b", measure="bridge_strength"), "need `groups`"),
        (lambda fit: fit.edges(min_weight=-1), "min_weight is -1"),
    ],
)
def test_bad_arguments(fit, call, message):
    with pytest.raises(mgm.InputError, match=message):
        call(fit)
