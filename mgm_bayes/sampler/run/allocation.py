"""What to do next: stop, or go on for a *round* of intervals, with more scans for some nodes.

Given the hyperparameters and the latent values, nodes are independent. So a slow one may have many
scans in a sweep. The decision never reads a clock, so a seed fixes the result.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from mgm_bayes.sampler.adaptation import AdaptationState
from mgm_bayes.sampler.problem import Problem
from mgm_bayes.sampler.run.accumulator import CHECK_INTERVAL, MIN_BATCH_COUNT, PosteriorAccumulator
from mgm_bayes.sampler.run.aggregation import EdgeAggregator
from mgm_bayes.sampler.run.convergence import compute_sample_size_ratio
from mgm_bayes.sampler.run.cost_model import CostModel
from mgm_bayes.sampler.run.settings import RunSettings

ROUND_LENGTH = 4
"""The intervals for which an allocation holds. With fewer, one interval could outweigh all the
others, and leave too few batches to estimate an error from."""
SAFETY_FACTOR = 2.0
"""Errors are themselves uncertain, and one more round costs a sweep of every node."""
MAX_INITIAL_SCANS = 12
SCAN_VARIANCE = 1.5
"""Of a pair's estimate from one scan that is always accepted, over that of an indicator."""


class ScanAllocation(NamedTuple):
    scan_counts: Int[np.ndarray, " nodes"]
    initial_counts: Int[np.ndarray, " nodes"]
    completed: Float[np.ndarray, " nodes"]
    """The sum of `scan_counts` over the intervals so far."""
    cost: float
    """Of the sweeps so far, in the seconds of `CostModel`."""
    is_converged: bool

    @classmethod
    def from_counts(cls, scan_counts: Int[np.ndarray, " nodes"]) -> ScanAllocation:
        return cls(scan_counts, scan_counts, np.zeros(len(scan_counts)), 0.0, False)

    def advance(
        self,
        aggregator: EdgeAggregator,
        accumulator: PosteriorAccumulator,
        settings: RunSettings,
        cost_model: CostModel,
    ) -> ScanAllocation:
        """Account for one more interval of every chain."""
        sweep_count = settings.chain_count * CHECK_INTERVAL
        cost = self.cost + sweep_count * cost_model.estimate_seconds(self.scan_counts)
        new = self._replace(completed=self.completed + self.scan_counts, cost=cost)
        is_new_round = accumulator.interval_count % ROUND_LENGTH == 0
        may_stop = accumulator.max_error <= settings.target_error
        if not (accumulator.is_between_batches and (is_new_round or may_stop)):
            return new
        ratio = compute_sample_size_ratio(aggregator, accumulator, settings.target_error)
        if may_stop and ratio.max() <= 1:
            return new._replace(is_converged=True)
        if not is_new_round:
            return new
        # Before the shortest run is over the errors are rougher, and the chains go on in any case.
        factor = 0.7 if accumulator.interval_count < MIN_BATCH_COUNT else SAFETY_FACTOR
        remaining = (ratio[: len(new.completed)] * factor - 1) * new.completed
        requested = remaining / max(ROUND_LENGTH, accumulator.interval_count // 3)
        # What most nodes lack is more updates of the hyperparameters, which scans do not give.
        requested /= max(float(np.median(requested / self.initial_counts)), 1)
        return new._replace(scan_counts=cost_model.limit_scans(requested, self.initial_counts))

    def is_finished(self, accumulator: PosteriorAccumulator, settings: RunSettings) -> bool:
        is_spent = self.cost >= settings.max_cost and accumulator.interval_count >= MIN_BATCH_COUNT
        return self.is_converged or settings.is_budget_spent(accumulator) or is_spent

    def describe_outcome(
        self, aggregator: EdgeAggregator, accumulator: PosteriorAccumulator, settings: RunSettings
    ) -> dict[str, Any]:
        """Return saved keys: any unconverged columns, worst first, and the sample size ratio."""
        if self.is_converged:
            return {"converged": True}
        ratio = compute_sample_size_ratio(aggregator, accumulator, settings.target_error)
        columns = np.argsort(-ratio, kind="stable")[: (ratio > 1).sum()]
        max_ratio = max(float(ratio.max()), MIN_BATCH_COUNT / accumulator.interval_count)
        return {"converged": False, "unsettled": columns.tolist(), "shortfall": max_ratio}


def choose_initial_scan_counts(
    problem: Problem, adaptation: AdaptationState, settings: RunSettings
) -> Int[np.ndarray, " nodes"]:
    """About what the shortest run needs, from a node's most uncertain term and its acceptance."""
    sweep_count = settings.chain_count * MIN_BATCH_COUNT * CHECK_INTERVAL
    variance = (adaptation.probability * (1 - adaptation.probability)).max(1)
    inefficiency = (2 / adaptation.tunings["acceptance_rate"].clip(0.3) - 1) ** 2
    required = SCAN_VARIANCE * variance * inefficiency / (settings.target_error**2 * sweep_count)
    return np.ceil(required * problem.nodes["is_in_graph"]).clip(1, MAX_INITIAL_SCANS).astype(int)
