"""What a sweep costs, estimated from the sizes of the regressions alone."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from mgm_bayes.sampler.adaptation import AdaptationState
from mgm_bayes.sampler.problem import Problem

MAX_SCANS = 512
MAX_COST_RATIO, MAX_COST_RATIO_IMPUTING = 3, 1.2
"""Of a later sweep, over a sweep at the initial scan counts."""
HIGH_LATENT_FRACTION = 0.15
"""With this fraction of the features latent, the error comes from them, and scans do not help."""


class CostModel(NamedTuple):
    """Approximate processor seconds of one chain."""

    sweep_seconds: float
    """Whatever the scan counts."""
    scan_seconds: Float[np.ndarray, " nodes"]
    latent_fraction: float = 0.0

    @classmethod
    def from_adaptation(
        cls, problem: Problem, adaptation: AdaptationState, block_length: int, latent_interval: int
    ) -> CostModel:
        nodes, tunings = problem.nodes, adaptation.tunings
        size, included = (
            tunings["expected_size"],
            adaptation.included_count * tunings["active_fraction"],
        )
        pivots = nodes["part_count"] * (size * tunings["step_size"] + included) * included**2
        part_width = nodes["width"] // nodes["part_count"]
        per_row = ~nodes["is_gaussian"] * nodes["width"] * (1.5 + included / part_width / 12)
        scan = 1500 + 130 * size + pivots / 2.5 + nodes["row_count"] * per_row
        quadratic = 4 * size**2 + nodes["row_count"] * nodes["part_count"] * size * (
            size / 30 + 0.5
        )
        latent_count = sum(len(model.feature_indices) for model in problem.observation_models)
        per_block = 1_000_000 + 30 * problem.log_odds.size
        per_quadratic = 100_000 + quadratic.sum() + 50 * latent_count
        sweep = 20_000 + per_block / block_length + per_quadratic / latent_interval
        return cls(1e-9 * sweep, 1e-9 * scan, latent_count / max(problem.cell_count, 1))

    def estimate_seconds(self, scan_counts: np.ndarray) -> float:
        return float(self.sweep_seconds + self.scan_seconds @ scan_counts)

    def limit_scans(
        self, requested: Float[np.ndarray, " nodes"], initial_counts: np.ndarray
    ) -> Int[np.ndarray, " nodes"]:
        """Scale the `requested` scan counts down, in proportion, until they are affordable."""
        ratios = MAX_COST_RATIO, MAX_COST_RATIO_IMPUTING
        max_ratio = np.interp(self.latent_fraction, [0, HIGH_LATENT_FRACTION], ratios)
        while True:
            counts = np.ceil(requested).clip(1, MAX_SCANS).astype(int)
            if not self.estimate_seconds(counts) > max_ratio * self.estimate_seconds(
                initial_counts
            ):
                return counts
            requested = requested / 1.3
