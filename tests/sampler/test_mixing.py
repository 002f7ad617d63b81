"""Initial states and scan counts change how a node mixes; the stopping rule detects poor mixing."""

import numpy as np
import pytest
from scipy import special

import mgm_bayes as mgm
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.sampler.adaptation import Adapter
from mgm_bayes.sampler.expansion import Expansion
from mgm_bayes.sampler.initialization import find_strongest_terms
from mgm_bayes.sampler.kernel.hyperparameters import initialize_hyperparameters
from mgm_bayes.sampler.problem import build_problem
from mgm_bayes.sampler.run.accumulator import (
    Draw,
    IntervalSummary,
    Means,
    PosteriorAccumulator,
    compute_batch_means_error,
)
from mgm_bayes.sampler.run.aggregation import EdgeAggregator
from mgm_bayes.sampler.run.convergence import compute_sample_size_ratio
from mgm_bayes.sampler.run.cost_model import MAX_COST_RATIO, CostModel
from mgm_bayes.sampler.sampling import sample
from mgm_bayes.sampler.state import Sample, SparseCoefficients
from tests.tables import make_chain_table


def make_screener(design, prior):
    """Return the screener, its point with no terms, and the hyperparameters."""
    hyperprior = Hyperprior(design, prior)
    adapter = Adapter(build_problem(hyperprior))
    hyperparameters = initialize_hyperparameters(hyperprior, None)
    return adapter.screener, adapter.initialize(hyperparameters)[1], hyperparameters


@pytest.mark.parametrize(("rows", "expected"), [(80, 20), (400, 50)])
def test_the_strongest_predictors_are_few_and_allowed(rows, expected):
    table = np.random.default_rng(0).normal(size=(rows, 60))
    table[:, 0] += table[:, 1] + table[:, 2]
    prior = mgm.SpikeSlab(edges={(0, 2): 0})
    screener, origin, _ = make_screener(Design(prepare(table, "gaussian")), prior)
    strongest = find_strongest_terms(screener, np.arange(60), origin)
    assert (strongest.sum(1) == expected).all()
    assert strongest[0, 1] and not strongest[0, 2] and not strongest.diagonal().any()


@pytest.mark.parametrize("seed", range(3))
def test_a_mode_that_needs_every_predictor_is_found_or_reported(seed):
    """Centred log-ratios add up to zero, but for rounding. No single predictor shows that."""
    logs = np.random.default_rng(seed).normal(size=(200, 20))
    table = (logs - logs.mean(1, keepdims=True)).round(1)
    design = Design(prepare(table, "gaussian"))
    posterior = sample(design, mgm.SpikeSlab(), max_sweeps=192)
    joined = (posterior.probability > 0.9).sum() / (design.node_count * (design.node_count - 1))
    assert joined == 1 or not posterior.run["converged"]


def test_a_twin_in_a_wide_table_gets_its_share():
    """The rate is too low for both to be in at once, so only a trade leads between them."""
    table = np.random.default_rng(0).normal(size=(300, 150))
    table[:, 1] = table[:, 0] + 0.002 * table[:, 1]
    table[:, 2] += table[:, 0]
    prior = mgm.SpikeSlab(inclusion=0.0005, scale=0.5)
    posterior = sample(Design(prepare(table, "gaussian")), prior, chains=1, max_sweeps=192)
    # Each twin is explained by the other, so only the third column's end can find these edges.
    np.testing.assert_allclose(posterior.probability[2, :2], 0.25, atol=0.1)


def test_a_line_and_its_curve_are_screened_as_a_replacement_for_their_twins():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(400, 12))
    table[:, 1] = table[:, 0] + 0.02 * table[:, 1]
    table[:, 2] += 0.3 * (table[:, 0] + table[:, 0] ** 2)
    design = Design(prepare(table, "gaussian")).with_splines()
    screener, origin, hyperparameters = make_screener(design, mgm.SpikeSlab())
    used, ones = (
        np.isin(design.feature_terms, [0, design.spline_terms[0]]),
        np.ones(design.node_count),
    )
    weights = np.zeros((design.response_count, design.feature_count))
    weights[2, used] = np.linalg.lstsq(design.compute_features()[used].T, table[:, 2])[0]
    point = origin._replace(
        sample=Sample(SparseCoefficients.from_dense(weights), table.std(0)[:, None])
    )
    alone, swap = screener.screen_terms(
        np.arange(design.node_count), point, ones, ones, hyperparameters
    )
    twins, others = (
        [1, design.spline_terms[1]],
        [3, 4, design.spline_terms[3], design.spline_terms[4]],
    )
    assert (alone[2, 1] < 0.5) and (swap[2, twins] > 0.05).all() and not swap[2, others].any()


def test_the_quadratic_of_a_rare_event_takes_the_secant_of_its_slope():
    linear = -4 - np.random.default_rng(0).exponential(5, 50)
    probability, none = special.expit(linear), np.zeros((1, 0))

    def expand_at(draw):
        row = np.ones((1, 1, 1))
        curvature = probability[draw] * (1 - probability[draw]) * row[None]
        point = linear[draw] * row, none, 0 * curvature, 0 * row[0]
        return Expansion(-probability[draw] * row, curvature, none, none, none, *point)

    pooled = expand_at(0)
    for draw in range(1, 50):
        pooled = pooled.pool(expand_at(draw), 1 / (draw + 1))
    assert pooled.compute_secant_curvature().item() == pytest.approx(
        np.polyfit(linear, probability, 1)[0]
    )
    assert pooled.compute_secant_curvature().item() < pooled.curvature.item() / 3


def test_only_pairs_that_were_ever_in_doubt_keep_batches():
    rng, accumulator, zero = (
        np.random.default_rng(0),
        PosteriorAccumulator.make_empty(4),
        np.zeros(()),
    )
    values = rng.random((20, 4, 3)).astype(np.float32) * [1, 0.002, 0.002]
    values[13:, 0, 2] = 0.9  # one chain finds a mode, in the midst of the run
    for interval in values:
        accumulator = accumulator.add(
            [IntervalSummary(own, Means(zero, zero, zero), zero, []) for own in interval]
        )
    assert accumulator.tracked_indices.tolist() == [0, 2]
    np.testing.assert_allclose(accumulator.compute_probability(), values.mean((0, 1)))
    expected = compute_batch_means_error(values.reshape(10, 2, 4, 3).mean(1))
    np.testing.assert_allclose(accumulator.compute_mcse()[[0, 2]], expected[[0, 2]], rtol=0.01)
    assert expected[1] < accumulator.compute_mcse()[1] < 0.001


def test_slow_nodes_get_more_scans_within_a_bounded_cost():
    initial, requested = np.ones(200, int), np.zeros(200)
    costs = CostModel(1e-3, np.full(200, 2e-5))
    requested[[7, 150]] = 1000
    counts = costs.limit_scans(requested, initial)
    assert counts[[7, 150]].min() > 10 and np.median(counts) == 1
    assert costs.estimate_seconds(counts) <= MAX_COST_RATIO * costs.estimate_seconds(initial)
    assert costs._replace(latent_fraction=0.2).limit_scans(requested, initial).sum() < counts.sum()


def test_the_error_of_a_weighted_mean():
    rng, weight = np.random.default_rng(0), np.repeat([1.0, 16.0], 8)[:, None]
    batches = rng.normal(size=(16, 4, 2000)) / np.sqrt(weight)[..., None]
    error = np.sqrt(np.mean(compute_batch_means_error(batches, weight) ** 2))
    assert 0.95 < error * np.sqrt(4 * weight.sum()) < 1.2  # correlations below zero are not used


@pytest.mark.parametrize(("apart", "at_fault"), [(0.0, []), (0.03, [1])])
def test_a_selected_weight_on_which_chains_disagree_fails_the_rule(apart, at_fault):
    design, rng = Design(prepare(make_chain_table())), np.random.default_rng(0)
    aggregator, accumulator, zero = (
        EdgeAggregator(design),
        PosteriorAccumulator.make_empty(4),
        np.zeros(()),
    )
    certain = np.float32(np.arange(aggregator.pair_count) == 0)

    def summarize_interval(chain):
        weights = rng.normal([0.5 + apart * chain, 0.5], 0.02, (12, 2))
        draws = [Draw(np.array([1, design.response_count]), each, zero) for each in weights]
        return IntervalSummary(certain, Means(zero, zero, zero), zero, draws)

    for _ in range(8):
        accumulator = accumulator.add([summarize_interval(chain) for chain in range(4)])
    assert accumulator.max_error < 0.001
    assert (
        np.flatnonzero(compute_sample_size_ratio(aggregator, accumulator, 0.02) > 1).tolist()
        == at_fault
    )
