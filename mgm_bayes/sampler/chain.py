"""Advance one chain by an interval of sweeps. It is a pure function, and a Dask task."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from mgm_bayes.sampler.block import Block, ProposalParameters
from mgm_bayes.sampler.estimates import TermEstimates, estimate_terms
from mgm_bayes.sampler.kernel.sweep import ASCEND
from mgm_bayes.sampler.problem import Problem
from mgm_bayes.sampler.state import ChainState, Sample, SparseCoefficients

FROZEN_BLOCK_LENGTH = 2
"""The sweeps of a block, if some node freezes a fraction of its included terms."""


class IntervalConfig(NamedTuple):
    sweep_count: int
    scan_counts: Int[np.ndarray, " nodes"]
    """In each sweep."""
    mode: int
    adaptation_weight: float
    """Of the interval, in running means."""
    kept_sweeps: frozenset[int] = frozenset()
    """The sweeps after which a sample is returned."""
    forced: Bool[np.ndarray, "nodes terms"] | None = None


class IntervalResult(NamedTuple):
    state: ChainState
    estimates: TermEstimates
    mean: SparseCoefficients
    """Repeated indices add up."""
    acceptance_rate: Float[np.ndarray, " nodes"]
    trace: Float[np.ndarray, "sweeps hyperparameters"]
    """As `SweepOutput.hyperparameters`."""
    samples: dict[int, Sample]


def get_block_length(proposal: ProposalParameters, sweep_count: int) -> int:
    has_frozen_terms = (proposal.tunings["active_fraction"] < 1).any()
    return _round_to_divisor(FROZEN_BLOCK_LENGTH if has_frozen_terms else sweep_count, sweep_count)


def get_latent_interval(problem: Problem, block_length: int) -> int:
    intervals = [model.update_interval for model in problem.observation_models]
    return _round_to_divisor(min([block_length, *intervals]), block_length)


def _round_to_divisor(limit: int, total: int) -> int:
    return max(divisor for divisor in range(1, limit + 1) if total % divisor == 0)


def run_interval(
    problem: Problem,
    proposal: ProposalParameters,
    state: ChainState,
    config: IntervalConfig,
    seed: np.random.SeedSequence | np.random.Generator,
) -> IntervalResult:
    rng, length = np.random.default_rng(seed), get_block_length(proposal, config.sweep_count)
    data = problem.data._replace(features=problem.fill_features(state.latent_features))
    latent_interval = None if config.mode == ASCEND else get_latent_interval(problem, length)
    estimates, means, traces, samples = [], [], [], {}
    acceptance_sum = np.zeros(len(problem.nodes))
    for start in range(0, config.sweep_count, length):
        block = Block(problem, data, proposal, state.sample, rng, config.forced)
        output = block.run_sweeps(state, config.scan_counts, config.mode, length, latent_interval)
        state = state._replace(
            sample=block.to_sample(output.coefficients[-1]),
            hyperparameters=np.append(output.hyperparameters[-1, :-1], 0.0),
        )
        estimates.append(estimate_terms(block, output.term_sums, length * config.scan_counts))
        means.append(block.to_sample(output.coefficients.mean(0)))
        traces.append(output.hyperparameters)
        acceptance_sum += output.acceptance_sums
        for sweep in config.kept_sweeps.intersection(range(start, start + length)):
            samples[sweep] = block.to_sample(output.coefficients[sweep - start])
        del block, output  # or two blocks' quadratics would be in memory at once
    mean_parameter = sum(mean.free_parameters[:, 0] for mean in means) / len(means)
    step = config.adaptation_weight * (mean_parameter - state.expansion_points)
    indices, values = map(np.concatenate, zip(*(mean.coefficients for mean in means), strict=True))
    return IntervalResult(
        state._replace(
            latent_features=data.features.take(problem.latent_indices),
            expansion_points=state.expansion_points + step,
        ),
        TermEstimates.average(estimates),
        SparseCoefficients(indices, values / len(means)),
        acceptance_sum / (config.sweep_count * config.scan_counts),
        np.concatenate(traces),
        samples,
    )
