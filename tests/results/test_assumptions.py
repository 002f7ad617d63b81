"""Default fits of tables that break the paper's assumptions, and what their intervals mean.

The tables come in two shapes, so that they share compiled programs.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network

SHORT = {"chains": 2, "max_sweeps": 120}
TALL = 2000
ROWS, COUNTS = 500, ["poisson", "binomial(trials=4)"] * 12


def simulate_independent(seed):
    """Eight measurements, two rare events, a coin and a code from 0 to 5."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(TALL, 8)), columns=list("abcdefgh"))
    events = rng.random((3, TALL)) < [[0.02], [0.02], [0.5]]
    stroke, fall, coin = events.astype(int)
    return table.assign(stroke=stroke, fall=fall, coin=coin, code=rng.integers(6, size=TALL))


def index_edges_by_pair(fit):
    return fit.edges().set_index(["source", "target"])


def test_independent_columns_are_absent_unless_too_rare_to_tell():
    fit = mgm.fit(simulate_independent(0), **SHORT)
    evidence = index_edges_by_pair(fit).evidence
    assert (evidence == "absent").mean() > 0.8
    # One pair has a probability of 0.45 by chance, and a short run may put it past a half.
    assert (evidence == "present").sum() <= 1 and fit.posterior.probability.max() < 0.8
    # One row is expected to have both. That rules out a weight of 0.1, but no odds ratio of 3.
    assert get_network(fit).largest_weight[8, 9] < 0.1
    assert evidence["stroke", "fall"] == "inconclusive"


def simulate_nonlinear(seed):
    """b is U-shaped in a, c follows the code in no order, h bends d and e, and f - g is a line."""
    table = simulate_independent(seed)
    table["b"] += table.a**2
    table["c"] += np.array([1, -1, 0, 0, -1, 1])[table.code]
    table["d"] += np.abs(table.h)
    table["e"] += np.abs(table.h)
    table["g"] += 0.5 * table.f
    return table


@pytest.fixture(scope="module")
def curved():
    return mgm.fit(
        simulate_nonlinear(1), {"b": "gaussian", "code": "ordinal"}, covariates=["h"], **SHORT
    )


@pytest.mark.parametrize("pair", [("a", "b"), ("c", "code")], ids=["u-shape", "unordered-codes"])
def test_a_link_that_rises_and_falls_is_sure_and_has_no_sign(curved, pair):
    edge = index_edges_by_pair(curved).loc[pair]
    assert min(edge.probability, edge.curved) > 0.95
    assert edge.sign == "undefined"
    assert edge.lower > 0.2


def test_a_linear_edge_among_splines_remains_a_partial_correlation(curved):
    edge = index_edges_by_pair(curved).loc["f", "g"]
    assert edge.curved < 0.1 and edge.sign == "positive"
    assert edge.weight == pytest.approx(
        simulate_nonlinear(1).f.corr(simulate_nonlinear(1).g), abs=0.01
    )


def test_a_curved_covariate_leaves_no_edge_behind(curved):
    table = simulate_nonlinear(1)
    assert table.d.corr(table.e) > 0.2 > 2 * abs(table.d.corr(table.h))
    assert set(index_edges_by_pair(curved).query("selected").index) == {
        ("a", "b"),
        ("c", "code"),
        ("f", "g"),
    }


def test_prediction_follows_the_curves(curved):
    new = simulate_nonlinear(2)
    # The noise has unit variance, which 2,000 rows measure to 0.03. No line gets b's below 3.
    assert np.mean((curved.predict(new).b - new.b) ** 2) < 1.2


def test_the_joint_model_says_that_it_has_no_curves(curved):
    with pytest.warns(UserWarning, match="omits the spline terms of 2 edges"):
        _ = curved.model


def test_twice_the_poisson_variance_invents_no_edges():
    rng = np.random.default_rng(0)
    table = rng.negative_binomial(3, 0.5, (ROWS, len(COUNTS)))
    table[:, 1] = rng.binomial(4, 0.5, ROWS)
    fit = mgm.fit(table, ["poisson", COUNTS[1]] + ["poisson"] * 22, **SHORT)
    assert fit.edges().selected.sum() <= 1
    assert np.delete(fit.posterior.dispersion, 1).mean() == pytest.approx(2, abs=0.15)


THETA = np.resize([0.14, -0.3, 0.2, 0.35, -0.17], len(COUNTS) - 1)


def simulate_count_chain(rows, seed):
    """Rows from a chain of `COUNTS` by Gibbs sampling, and each column's conditional variance."""
    rng = np.random.default_rng(seed)
    theta = np.diag(THETA, 1) + np.diag(THETA, -1)
    x, variance = np.full((2, rows, len(COUNTS)), 2.0)
    for _ in range(30):
        variance[:, ::2] = rate = 2 * np.exp((x - 2) @ theta[:, ::2])
        x[:, ::2] = rng.poisson(rate)
        chance = special.expit((x - 2) @ theta[:, 1::2])
        x[:, 1::2], variance[:, 1::2] = rng.binomial(4, chance), 4 * chance * (1 - chance)
    return x, variance.mean(0)


@pytest.fixture(scope="module")
def replicates():
    rows, variance = simulate_count_chain(8 * ROWS, 0)
    fits = [mgm.fit(table, COUNTS, **SHORT) for table in np.split(rows, 8)]
    return fits, THETA * np.sqrt(variance[:-1] * variance[1:])


def test_intervals_of_weights_between_counts_cover(replicates):
    fits, truth = replicates
    chain = [(column, column + 1) for column in range(len(truth))]
    edges = [index_edges_by_pair(fit).loc[chain] for fit in fits]
    covered = np.mean([(each.lower < truth) & (truth < each.upper) for each in edges])
    # Three standard errors of a share of 184 intervals.
    assert covered > 0.95 - 0.048
    scores = [(each.weight - truth) / (each.upper - each.lower) * 3.92 for each in edges]
    # A mixture of two ends is wider than either, but must not cover by its width alone.
    assert np.sqrt(np.mean(np.square(scores))) > 2 / 3


def test_a_true_family_is_seldom_widened(replicates):
    """By chance alone, about one column in a hundred is, and slightly."""
    dispersion = np.array([fit.posterior.dispersion for fit in replicates[0]])
    assert (dispersion == 1).mean() > 0.95
    assert dispersion.max() < 1.4


@pytest.mark.slow
def test_the_variance_that_scales_the_weights_is_a_posterior_mean():
    fit = mgm.fit(simulate_count_chain(ROWS, 1)[0], COUNTS, tolerance=1e-4, max_sweeps=600)
    design, posterior = fit.design, fit.posterior
    draws = posterior.draws.toarray().reshape(-1, design.feature_count, design.response_count)
    features, scores = design.compute_features(), []
    for node in range(0, len(COUNTS), 2):
        rate = np.exp(
            design.compute_natural_parameter(node, (draws[:, :, node] @ features)[None], None)
        )
        variance = design.standardizers[node].basis.item() ** 2 * rate[0].mean(1)
        scores.append((posterior.variance[node] - variance.mean()) / variance.std())
    # Means of 200 and of 600 draws differ by 0.08 deviations. One draw a chain would be 0.5 off.
    assert np.sqrt(np.mean(np.square(scores))) < 0.15
