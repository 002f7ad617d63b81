"""Simulation-based calibration (Talts et al., 2018) of one node's regression on a fixed design.

If weights are drawn from the prior and a response from them, their rank among draws from the
posterior is uniform. Each node of the problem holds one such replicate. The chain is reversible,
and is run both ways from the true weights, so that holds however slowly it mixes (Gandy and Scott,
2020).
"""

import numpy as np
import pytest
from scipy import stats

import mgm_bayes as mgm
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.sampler import block
from mgm_bayes.sampler.adaptation import Adapter
from mgm_bayes.sampler.chain import IntervalConfig, run_interval
from mgm_bayes.sampler.initialization import find_initial_states
from mgm_bayes.sampler.kernel.distributions import KernelTable
from mgm_bayes.sampler.kernel.hyperparameters import initialize_hyperparameters
from mgm_bayes.sampler.kernel.sweep import SAMPLE
from mgm_bayes.sampler.problem import build_problem
from mgm_bayes.sampler.state import SparseCoefficients

ROW_COUNT, REPLICATE_COUNT, DRAW_COUNT, THINNING = 30, 1024, 19, 5
INCLUSION, SCALE = 0.5, 0.5


def replicate_first_node(problem, x):
    """Return a problem with a copy of the first node for each row of `x`."""
    copies, data, order = np.zeros(len(x), int), problem.data, np.arange(len(x))
    nodes, statistics = problem.nodes[copies], data.statistics[copies]
    nodes["first_response"] = nodes["statistic_row"] = order
    nodes["expansion_start"] = 2 * nodes["row_count"] * order
    statistics[:, :ROW_COUNT] = x - problem.standardizers[0].centre
    by_node = ("constants", "parameters", "free_indices", "level_weights")
    by_row, by_parameter = problem.gaussian_quadratic
    return problem._replace(
        standardizers=problem.standardizers[:1] * len(x),
        nodes=nodes,
        dtypes=problem.dtypes[:1] * len(x),
        likelihood_kernels=KernelTable(problem.likelihood_kernels.specs[:1] * len(x)),
        data=data._replace(statistics=statistics, **{k: getattr(data, k)[copies] for k in by_node}),
        gaussian_quadratic=problem.gaussian_quadratic._make(
            [np.zeros(2 * statistics.size, by_row.dtype), by_parameter[copies]]
        ),
        gram=np.zeros((0, 0)),
        rate=problem.rate[copies],
        log_odds=problem.log_odds[copies],
    )


@pytest.mark.parametrize(
    ("name", "scan_count"), [("bernoulli", 1), ("truncated_poisson(truncation=5)", 3)]
)
def test_ranks_are_uniform(name, scan_count, monkeypatch):
    monkeypatch.setattr(block, "INTERCEPT_STD", 1)
    rng, shape = np.random.default_rng(0), (5, REPLICATE_COUNT)
    predictors = rng.normal(size=(ROW_COUNT, 3)) + rng.normal(size=(ROW_COUNT, 1))
    values = np.column_stack([np.arange(ROW_COUNT) % 2, predictors])
    design = Design(prepare(values, [name] + ["gaussian"] * 3))
    coding, prior = design.standardizers[0], Hyperprior(design, mgm.SpikeSlab(INCLUSION, SCALE))
    truth = rng.laplace(0, SCALE, shape) * (rng.random(shape) < INCLUSION)
    truth[0], truth[4] = 0, rng.normal(size=REPLICATE_COUNT)

    def compute_eta(weights):
        return (coding.natural + coding.basis * (weights.T @ design.compute_features()))[None]

    x = coding.family.distribution.sample(
        rng, compute_eta(truth), coding.family.parameters[:, None, None]
    )
    problem = replicate_first_node(build_problem(prior), x)
    adapter = Adapter(problem)
    states, adaptation = find_initial_states(adapter, initialize_hyperparameters(prior, rng), rng)
    # Short steps get out of the tails, where one expansion is a poor approximation.
    adaptation.tunings["acceptance_rate"] = 0.3
    proposal = adapter.make_proposal(adaptation)
    config = IntervalConfig(2, np.full(REPLICATE_COUNT, scan_count), SAMPLE, 0.0)

    def iterate_draws():
        sample = states[0].sample._replace(coefficients=SparseCoefficients.from_dense(truth.T))
        state = states[0]._replace(sample=sample)
        for _ in range(DRAW_COUNT):
            for _ in range(THINNING):
                state = run_interval(problem, proposal, state, config, rng).state
            yield state.sample.coefficients.to_dense(np.arange(REPLICATE_COUNT), 5).T

    def compute_summaries(weights):
        likelihood = np.sum(coding.family.compute_log_density(x, compute_eta(weights)), 1)
        exact = np.vstack([weights[1:], (weights != 0).sum(0), likelihood])
        return exact + 1e-9 * rng.random(exact.shape)  # breaks the ties at zero

    at_truth, position = (
        compute_summaries(truth),
        rng.integers(DRAW_COUNT + 1, size=REPLICATE_COUNT),
    )
    ranks = 0
    for length in (position, DRAW_COUNT - position):
        for index, draw in enumerate(iterate_draws()):
            ranks += (compute_summaries(draw) < at_truth) * (index < length)
        assert (draw[4] != truth[4]).mean() > 0.95  # a chain that never moves would pass
    p_values = [stats.chisquare(np.bincount(r, minlength=DRAW_COUNT + 1)).pvalue for r in ranks]
    assert min(p_values) > 0.001 / len(p_values)
