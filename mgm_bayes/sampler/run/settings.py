"""How long a fit runs."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from mgm_bayes.errors import InputError, validate_integer
from mgm_bayes.regression.design import Design
from mgm_bayes.sampler.run.accumulator import CHECK_INTERVAL, PosteriorAccumulator

MAX_COST, MAX_COST_PER_NODE = 160.0, 0.2
"""The default budget, in the processor seconds of `CostModel`; more for very many columns."""
MAX_SWEEPS = 24_000
WIDE_COEFFICIENT_COUNT = 10_000_000
"""Past this many coefficients, two chains are run in place of four, to save memory."""


@dataclass(frozen=True)
class RunSettings:
    seed: int = 0
    chains: int | None = None
    tolerance: float | None = None
    max_sweeps: int | None = None
    max_cost: float = float("inf")
    """The cost at which the run ends, unless `max_sweeps` was given."""

    def __post_init__(self) -> None:
        validate_integer("seed", self.seed, 0, 2**63 - 1)
        if self.chains is not None:
            validate_integer("chains", self.chains, 1, 64)
        if self.max_sweeps is not None:
            validate_integer("max_sweeps", self.max_sweeps, 2 * CHECK_INTERVAL, 10**8)
        if not (
            self.tolerance is None or (isinstance(self.tolerance, Real) and 0 < self.tolerance < 1)
        ):
            raise InputError(f"tolerance is {self.tolerance!r}; it must be between 0 and 1.")

    def fill_defaults(self, design: Design) -> RunSettings:
        """The defaults depend on the design's shape alone, so that a seed fixes the result."""
        is_wide = design.feature_count * design.response_count > WIDE_COEFFICIENT_COUNT
        max_cost = max(MAX_COST, MAX_COST_PER_NODE * design.node_count)
        return replace(
            self,
            chains=self.chains or (2 if is_wide else 4),
            # Few columns are cheap to resolve more finely.
            tolerance=self.tolerance or min(10, design.node_count) / 500,
            max_sweeps=self.max_sweeps or MAX_SWEEPS,
            max_cost=self.max_cost if self.max_sweeps else max_cost,
        )

    @property
    def chain_count(self) -> int:
        assert self.chains, "the defaults are not filled"
        return int(self.chains)

    @property
    def sweep_budget(self) -> int:
        assert self.max_sweeps, "the defaults are not filled"
        return self.max_sweeps // CHECK_INTERVAL * CHECK_INTERVAL

    @property
    def target_error(self) -> float:
        assert self.tolerance, "the defaults are not filled"
        return float(self.tolerance)

    def is_budget_spent(self, accumulator: PosteriorAccumulator) -> bool:
        return accumulator.sweep_count >= self.sweep_budget

    def describe_run(self, accumulator: PosteriorAccumulator) -> dict[str, Any]:
        """Return saved keys of `Posterior.run`."""
        return {
            "seed": int(self.seed),
            "chains": self.chain_count,
            "sweeps": accumulator.sweep_count,
            "tolerance": self.target_error,
            "converged": accumulator.max_error <= self.target_error,
        }
