"""What the chains adapt together. Dispersion is fixed after warm-up, and the rest diminishes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from mgm_bayes.regression.hyperprior import FORCED_LOG_ODDS
from mgm_bayes.sampler.block import ByTerm, ProposalParameters
from mgm_bayes.sampler.chain import IntervalResult
from mgm_bayes.sampler.estimates import TermEstimates, add_corrections, compute_baseline
from mgm_bayes.sampler.expansion import (
    DispersionStatistics,
    Expansion,
    FeatureSample,
    make_batches,
)
from mgm_bayes.sampler.kernel.quadratic import QuadraticCoefficients
from mgm_bayes.sampler.kernel.records import NODE_TUNING
from mgm_bayes.sampler.kernel.working_set import compute_selection_probability
from mgm_bayes.sampler.problem import Problem, has_fixed_dispersion
from mgm_bayes.sampler.screening import Screener, ScreeningPoint
from mgm_bayes.sampler.state import Sample

TARGET_ACCEPTANCE_RATE = 0.4
MIN_STEP_SIZE = 0.02
POOR_ACCEPTANCE_RATE = 0.6
"""Below it, a node's expansion is averaged over several samples from each chain."""
EARLIER_SWEEPS = frozenset({2, 5, 8})
"""Those samples, besides an interval's last."""
MIN_NORM_PROBABILITY = 0.03
"""The fraction of an interval for which a term must be included, to show its typical norm."""
OVERDISPERSION_THRESHOLD = 2.5
"""The standard errors by which residuals must exceed a family's variance for it to be tempered."""
OVERSAMPLING_FACTOR = 12.0
"""An excluded term's selection probability, over its posterior probability."""
EXPLORATION_SIZE = 6
"""About how many coefficients are selected uniformly at random."""
MAX_ACTIVE, MAX_INCLUDED = 320, 96
"""Of a part's coefficients in a working set, on average. A scan costs the first times the square of
the second."""


class AdaptationState(NamedTuple):
    tunings: np.ndarray
    probability: ByTerm
    screened_probability: ByTerm
    typical_norm: ByTerm
    """These four are as in `ProposalParameters`."""
    expansions: list[Expansion]
    included_count: Float[np.ndarray, " nodes"]
    """The usual number of included coefficients in a part."""
    dispersion_statistics: DispersionStatistics
    max_dispersion: Float[np.ndarray, " nodes"]
    """As at the start, with no neighbour to explain any of it."""


class AdaptationStep(NamedTuple):
    weight: float
    """Of the new measurements, in the running means."""
    screened_chain: int | None
    """The chain at whose state to screen."""
    estimates_dispersion: bool = False
    tunes_step_size: bool = True


class Adapter:
    """`map_tasks` is `map`, or that of a thread pool."""

    def __init__(self, problem: Problem, map_tasks: Callable = map) -> None:
        self.problem, self.map_tasks = problem, map_tasks
        self.batches, self.screener = list(make_batches(problem)), Screener(problem)
        self.groups = list(self.screener.iterate_groups())
        self.has_fixed_dispersion = np.array(
            [has_fixed_dispersion(standardizer.family) for standardizer in problem.standardizers]
        )

    def make_proposal(self, state: AdaptationState) -> ProposalParameters:
        quadratic = self.problem.gaussian_quadratic
        if self.batches:
            quadratic = QuadraticCoefficients(*map(np.copy, quadratic))
            pairs = zip(self.batches, state.expansions, strict=True)
            list(self.map_tasks(lambda pair: pair[0].write_quadratic(pair[1], quadratic), pairs))
        return ProposalParameters(*state[:4], quadratic)

    def initialize(self, hyperparameters: np.ndarray) -> tuple[AdaptationState, ScreeningPoint]:
        """Adapt to the model with no terms. Also return that point."""
        problem, shape = self.problem, self.problem.log_odds.shape
        sample = problem.make_empty_sample(), problem.data.features
        expansions, statistics, point = self._measure([sample], [None] * len(self.batches), 1, 0)
        tunings = np.ones(shape[0], NODE_TUNING)
        tunings["acceptance_rate"] = 0.8
        zeros = (
            np.zeros(shape, np.float32),
            np.zeros(shape, np.float32),
            np.zeros(shape, np.float16),
        )
        state = AdaptationState(
            tunings, *zeros, expansions, np.zeros(shape[0]), statistics, statistics.sum_ratio
        )
        return self._update_terms(
            state, np.zeros(shape, np.float32), 1, point, hyperparameters
        ), point

    def update(
        self, state: AdaptationState, results: Sequence[IntervalResult], step: AdaptationStep
    ) -> AdaptationState:
        """From each chain's last interval."""
        screened = step.screened_chain
        features = [self.problem.fill_features(item.state.latent_features) for item in results]
        samples = [
            (item.state.sample, current) for item, current in zip(results, features, strict=True)
        ]
        earlier = [
            (sample, current)
            for result, current in zip(results, features, strict=True)
            for sweep, sample in sorted(result.samples.items())
            if sweep in EARLIER_SWEEPS and sweep < len(result.trace) - 1
        ]
        is_poor = state.tunings["acceptance_rate"] < POOR_ACCEPTANCE_RATE
        expansions, statistics, point = self._measure(
            samples, state.expansions, step.weight, screened or 0, earlier, is_poor
        )
        pairs = zip(state.dispersion_statistics, statistics, strict=True)
        statistics = DispersionStatistics(*(old + step.weight * (new - old) for old, new in pairs))
        tunings = state.tunings.copy()
        if step.estimates_dispersion:
            tunings["dispersion"] = self._estimate_dispersion(statistics, state.max_dispersion)
        if step.tunes_step_size:
            accepted = np.mean([result.acceptance_rate for result in results], 0)
            factor = np.exp(min(6 * step.weight, 3) * (accepted - TARGET_ACCEPTANCE_RATE))
            tunings["step_size"] = (tunings["step_size"] * factor).clip(MIN_STEP_SIZE, 1)
            tunings["acceptance_rate"] += step.weight * (accepted - tunings["acceptance_rate"])
        estimates = TermEstimates.average([result.estimates for result in results])
        baseline = compute_baseline(ProposalParameters(*state[:4], self.problem.gaussian_quadratic))
        probability = add_corrections(baseline, estimates.indices, estimates.term)
        state = state._replace(
            tunings=tunings,
            typical_norm=_update_typical_norms(state.typical_norm, probability, estimates, step),
            expansions=expansions,
            dispersion_statistics=statistics,
        )
        hyperparameters = results[screened or 0].state.hyperparameters
        return self._update_terms(
            state, probability, step.weight, None if screened is None else point, hyperparameters
        )

    def _measure(
        self,
        samples: Sequence[FeatureSample],
        expansions: Sequence[Expansion | None],
        weight: float,
        screened: int,
        earlier_samples: Sequence[FeatureSample] = (),
        needs_earlier: np.ndarray | None = None,
    ) -> tuple[list[Expansion], DispersionStatistics, ScreeningPoint]:
        """Pool the expansions at `samples` with the old ones, and make one a screening point."""
        problem, nodes = self.problem, self.problem.nodes
        statistics, scores = np.ones((4, len(nodes))), np.empty_like(problem.data.statistics)

        def measure_batch(index: int) -> Expansion:
            batch = self.batches[index]
            is_extended = needs_earlier is not None and needs_earlier[batch.indices].any()
            new, measured, score = batch.measure(
                [*samples, *(earlier_samples if is_extended else ())]
            )
            statistics[:, batch.indices], scores[batch.statistic_rows] = measured, score[screened]
            return batch.pool(expansions[index], new, weight)

        pooled = list(self.map_tasks(measure_batch, range(len(self.batches))))
        is_gaussian = nodes["is_gaussian"]
        statistics[0, is_gaussian] = problem.data.bases[nodes["basis_start"][is_gaussian]] ** 2
        if len(fixed := np.flatnonzero(is_gaussian & self.has_fixed_dispersion)):
            squares = np.mean([self._sum_squared_residuals(fixed, *item) for item in samples], 0)
            weight_sum = nodes["weight_sum"][fixed] + 1e-12
            statistics[1:, fixed] = *[squares / weight_sum] * 2, np.sqrt(2 / weight_sum)
        return pooled, DispersionStatistics(*statistics), ScreeningPoint(*samples[screened], scores)

    def _sum_squared_residuals(
        self, indices: np.ndarray, sample: Sample, features: np.ndarray
    ) -> np.ndarray:
        """For Gaussians of fixed variance. A quadratic's change is step times mean gradient."""
        problem = self.problem
        gradients = sum(
            self.screener.compute_gaussian_gradient(indices, item, features)
            for item in (sample, problem.make_empty_sample())
        )
        nodes, inverse_std = problem.nodes[indices], np.exp(-problem.data.parameters[indices, 0])
        squares, linear = problem.gaussian_quadratic.by_parameter[indices][:, [0, -1], 0].T
        null_squares = inverse_std * (inverse_std * squares - 2 * linear)
        null_squares += (
            nodes["weight_sum"] * problem.data.constants[nodes["first_response"], 0] ** 2
        )
        coefficients = self.screener.get_coefficients(indices, sample)[..., 0]
        return null_squares - np.vecdot(coefficients, gradients)

    def _estimate_dispersion(
        self, statistics: DispersionStatistics, max_dispersion: np.ndarray
    ) -> np.ndarray:
        """A null predictor's score varies as the residuals do, whatever the family implies.

        So where they vary more, dividing the log-likelihood by `sum_ratio` restores its meaning. A
        few rows of huge variance can dominate that ratio, so Pearson's must agree.
        """
        # Tempering makes the samples noisier, which raises the ratio, so it needs a bound.
        ratio = np.minimum(statistics.sum_ratio, max_dispersion)
        threshold = 1 + OVERDISPERSION_THRESHOLD * statistics.standard_error
        is_overdispersed = np.minimum(ratio, statistics.pearson) > threshold
        return np.where(self.has_fixed_dispersion & is_overdispersed, ratio, 1.0)

    def _update_terms(
        self,
        state: AdaptationState,
        probability: ByTerm,
        weight: float,
        point: ScreeningPoint | None,
        hyperparameters: np.ndarray,
    ) -> AdaptationState:
        """Pool `probability`, which is overwritten, with the old; screen at `point`, if given."""
        problem, tunings = self.problem, state.tunings.copy()
        point = None if problem.constants.negligible else point
        screened = state.screened_probability.copy() if point else state.screened_probability
        included_count = state.included_count.copy()

        def update_group(indices: np.ndarray) -> None:
            new = np.maximum(probability[indices], problem.log_odds[indices] > FORCED_LOG_ODDS / 2)
            spans, old = self._get_spans(indices), state.probability[indices]
            included_count[indices] += weight * (new @ spans - included_count[indices])
            new = (old + weight * (new - old)).clip(0, 1)
            if point:
                variance = state.dispersion_statistics.variance[indices]
                latest, swap = self.screener.screen_terms(
                    indices, point, variance, tunings["dispersion"][indices], hyperparameters
                )
                old = screened[indices]
                pooled = np.where(np.isnan(latest), old, old + max(weight, 0.4) * (latest - old))
                new, screened[indices] = (
                    np.fmax(np.maximum(new, swap), np.maximum(latest, pooled)),
                    pooled,
                )
            probability[indices] = new
            self._size_working_sets(indices, new, included_count[indices], tunings)

        list(self.map_tasks(update_group, self.groups))
        return state._replace(
            tunings=tunings,
            probability=probability,
            screened_probability=screened,
            included_count=included_count,
        )

    def _get_spans(self, indices: np.ndarray) -> Float[np.ndarray, " terms"]:
        """Return each term's coefficients in one part of these nodes."""
        node = self.problem.nodes[indices[0]]
        part_width = node["width"] // node["part_count"]
        return (self.problem.design_terms["width"] * part_width).astype(np.float32)

    def _size_working_sets(
        self,
        indices: np.ndarray,
        probability: ByTerm,
        included_count: np.ndarray,
        tunings: np.ndarray,
    ) -> None:
        is_possible, spans = (
            self.problem.log_odds[indices] > -FORCED_LOG_ODDS / 2,
            self._get_spans(indices),
        )
        fraction = np.minimum(MAX_INCLUDED / np.maximum(included_count, 1), 1)
        exploration = (EXPLORATION_SIZE / (is_possible @ spans)).astype(np.float32)[:, None]
        oversampling = np.full_like(exploration, OVERSAMPLING_FACTOR)
        for attempt in range(5):
            selection = compute_selection_probability(oversampling, exploration, probability)
            size = selection * is_possible @ spans * fraction
            if size.max() <= MAX_ACTIVE or attempt == 4:
                break
            oversampling /= (size / MAX_ACTIVE).clip(1)[:, None] ** 1.5
        tunings["active_fraction"][indices], tunings["expected_size"][indices] = fraction, size
        tunings["oversampling"][indices] = oversampling[:, 0]
        tunings["exploration"][indices] = exploration[:, 0]


def _update_typical_norms(
    old: ByTerm, probability: ByTerm, estimates: TermEstimates, step: AdaptationStep
) -> ByTerm:
    indices, positions = np.unique(estimates.indices, return_inverse=True)
    is_seen = probability.take(indices) > MIN_NORM_PROBABILITY
    indices, norms = indices[is_seen], np.bincount(positions, estimates.norm)[is_seen]
    norms = (norms / probability.take(indices)).clip(max=np.finfo(old.dtype).max)
    previous, new = old.take(indices), old.copy()
    weight = 0.25 if step.tunes_step_size else 1.0
    new.put(indices, np.where(previous > 0, previous + weight * (norms - previous), norms))
    return new
