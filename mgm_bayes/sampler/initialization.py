"""Initial states: from no edges to the neighbourhood of a mode, by damped Newton steps.

Chains that all start from one ascent can all miss a mode that needs many predictors at once. So a
second ascent begins with each node's strongest predictors forced in.
"""

import numpy as np
from jaxtyping import Bool

from mgm_bayes.regression.hyperprior import FORCED_LOG_ODDS
from mgm_bayes.sampler.adaptation import AdaptationState, AdaptationStep, Adapter
from mgm_bayes.sampler.chain import IntervalConfig, IntervalResult, run_interval
from mgm_bayes.sampler.kernel.sweep import ASCEND
from mgm_bayes.sampler.screening import Screener, ScreeningPoint
from mgm_bayes.sampler.state import ChainState

SCREENING_SCHEDULE = (True, False, True, False, True)
"""For each step of the first ascent after the first: whether the terms are screened again."""
FORCED_STEP_COUNT, PRUNING_STEP_COUNT = 2, 3
MAX_FORCED = 50
"""Coefficients; and no more than a quarter of the rows."""


def find_initial_states(
    adapter: Adapter, hyperparameters: np.ndarray, rng: np.random.Generator
) -> tuple[list[ChainState], AdaptationState]:
    """Return the ends of the two ascents, and a first adaptation."""
    problem = adapter.problem
    adaptation, origin = adapter.initialize(hyperparameters)
    scan_counts = np.ones(len(problem.nodes), int)

    def ascend(
        state: ChainState, adaptation: AdaptationState, forced: np.ndarray | None = None
    ) -> IntervalResult:
        config = IntervalConfig(1, scan_counts, ASCEND, 1.0, forced=forced)
        return run_interval(problem, adapter.make_proposal(adaptation), state, config, rng)

    def adapt(result: IntervalResult, is_screened: bool) -> AdaptationState:
        step = AdaptationStep(1.0, 0 if is_screened else None, tunes_step_size=False)
        updated = adapter.update(adaptation, [result], step)
        if not is_screened:
            np.maximum(updated.probability, adaptation.probability, out=updated.probability)
        return updated

    latent, points = (
        np.zeros(len(problem.latent_indices), np.float32),
        origin.sample.free_parameters,
    )
    result = ascend(
        ChainState(origin.sample, hyperparameters, latent, points[:, 0].copy()), adaptation
    )
    for is_screened in SCREENING_SCHEDULE:
        adaptation = adapt(result, is_screened)
        result = ascend(result.state, adaptation)
    first_state, strongest = result.state, np.zeros(problem.log_odds.shape, bool)

    def fill_strongest(indices: np.ndarray) -> None:
        strongest[indices] = find_strongest_terms(adapter.screener, indices, origin)

    list(adapter.map_tasks(fill_strongest, adapter.groups))
    for step in range(FORCED_STEP_COUNT + PRUNING_STEP_COUNT):
        forced, current = strongest if step < FORCED_STEP_COUNT else None, adapt(result, False)
        if forced is not None:
            current.probability[forced] = 1
        result = ascend(result.state, current, forced)
    return [first_state, result.state], adaptation


def find_strongest_terms(
    screener: Screener, indices: np.ndarray, origin: ScreeningPoint
) -> Bool[np.ndarray, "nodes terms"]:
    """Mark the optional linear terms that are most correlated with each of a group of nodes."""
    problem, terms = screener.problem, screener.problem.design_terms
    nodes, gradient = problem.nodes[indices], screener.compute_gradient(indices, origin)
    squares = (gradient**2).sum(2) / (screener.square_sums + 1e-12)
    is_optional = (np.abs(problem.log_odds[indices]) < FORCED_LOG_ODDS / 2) & ~terms["is_spline"]
    strength = np.add.reduceat(squares, terms["first_feature"], 1) / terms["width"] * is_optional
    ranked = np.argsort(-strength, 1)[:, :MAX_FORCED]
    sizes = np.cumsum(terms["width"][ranked], 1) * (nodes["width"] // nodes["part_count"])[:, None]
    strongest = np.zeros_like(is_optional)
    max_size = np.minimum(MAX_FORCED, nodes["weight_sum"] // 4)[:, None]
    np.put_along_axis(strongest, ranked, sizes <= max_size, 1)
    return strongest & is_optional
