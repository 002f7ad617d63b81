"""Slice-sampling updates of the learned part of the prior. They end each sweep."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from mgm_bayes.regression.hyperprior import FIXED, MAX_SHAPE, SPLINE_FRACTION_SHAPES, Hyperprior
from mgm_bayes.regression.slab import compute_laplace_scale, compute_log_kernel
from mgm_bayes.sampler.kernel.acceptance import represents_edge
from mgm_bayes.sampler.kernel.mixture import compute_norm
from mgm_bayes.sampler.kernel.records import (
    FIRST_RATE,
    SLAB_SCALE,
    SLAB_SHAPE,
    SPLINE_FRACTION,
    UNPAIRED,
)
from mgm_bayes.support.jit import make_jitable, njit_inlined, njit_internal

REFLECTION_PROBABILITY = 0.9
"""How often a rate is reflected across its slice, and not drawn from it."""
BISECTION_COUNT = 24
MAX_LOG_ODDS = 27.0

EDGE_COUNT, PAIRED_COUNT, SPLINE_COUNT, BLOCK_SIZE, BLOCK_NORM, SINGLE_COUNT, RATE_COUNTS = range(7)
"""Indices in the vector of sufficient statistics. An edge counts once in each of its regressions.

PAIRED_COUNT is the edges that could have a spline term. BLOCK_SIZE and BLOCK_NORM sum over the
terms of several coefficients under the shared slab; the others are counted in SINGLE_COUNT, and
their norms follow the count of each rate."""

make_jitable(compute_log_kernel)


class HyperpriorConstants(NamedTuple):
    trial_counts: Float[np.ndarray, " rates"]
    rate_alpha: float
    rate_beta: float
    max_rate_log_odds: float
    min_log_scale: float
    max_log_scale: float
    """Equal to `min_log_scale` if the slab is fixed."""
    negligible: float

    @classmethod
    def from_hyperprior(cls, prior: Hyperprior) -> HyperpriorConstants:
        scale_range = (prior.fixed_scale,) * 2 if prior.fixed_scale else prior.scale_range
        values = *prior.rate_shapes, special.logit(prior.max_rate), *np.log(scale_range)
        return cls(prior.trial_counts.astype(float), *map(float, (*values, prior.negligible)))


def pack_hyperparameters(
    scale: Any, shape: Any, spline_fraction: Any, rate_log_odds: np.ndarray
) -> np.ndarray:
    return np.array([scale, shape, spline_fraction, *rate_log_odds, 0.0], float)


def initialize_hyperparameters(prior: Hyperprior, rng: np.random.Generator | None) -> np.ndarray:
    """Disperse them around a few linear neighbours a node; with no `rng`, take the centre."""
    size = len(prior.trial_counts) + 2
    uniform = np.full(size, 0.5) if rng is None else rng.random(size)
    log_odds = np.log(3 / prior.design.node_count) + 2.5 * uniform[2:] - 1.5
    scale = prior.fixed_scale or np.clip(0.22 * np.exp(0.6 * uniform[0] - 0.3), *prior.scale_range)
    # Large coefficients lower the shape at once, but it is slow to rise.
    shape = 0.0 if prior.fixed_scale or rng is None else MAX_SHAPE * (0.5 + 0.4 * uniform[1])
    return pack_hyperparameters(
        scale, shape, 0.05, log_odds.clip(max=special.logit(prior.max_rate))
    )


@njit_inlined
def count_included_terms(
    terms: Any, coefficients: np.ndarray, constants: HyperpriorConstants, counts: np.ndarray
) -> None:
    """Add one node's included terms to the sufficient statistics `counts`."""
    for position in range(1, len(terms)):
        term = terms[position]
        norm = compute_norm(term, coefficients)
        if norm > constants.negligible and represents_edge(term, terms, coefficients):
            counts[EDGE_COUNT] += term.is_edge
            counts[PAIRED_COUNT] += term.pair != UNPAIRED
            if term.rate != FIXED:
                counts[RATE_COUNTS + term.rate] += 1
        if norm > 0:
            counts[SPLINE_COUNT] += term.is_spline and term.is_edge
            if term.has_shared_slab and term.size > 1:
                counts[BLOCK_SIZE] += term.size
                counts[BLOCK_NORM] += norm / term.laplace_scale
            elif term.has_shared_slab:
                counts[RATE_COUNTS + len(constants.trial_counts) + int(counts[SINGLE_COUNT])] = norm
                counts[SINGLE_COUNT] += 1


@njit_internal
def update_hyperparameters(
    hyperparameters: np.ndarray, counts: np.ndarray, constants: HyperpriorConstants, rng: Any
) -> None:
    """The rates and the spline fraction have truncated beta conditionals."""
    for rate in range(len(constants.trial_counts)):
        included = counts[RATE_COUNTS + rate]
        hyperparameters[FIRST_RATE + rate] = _overrelax_log_odds(
            hyperparameters[FIRST_RATE + rate],
            constants.rate_alpha + included,
            constants.rate_beta + constants.trial_counts[rate] - included,
            constants.max_rate_log_odds,
            rng,
        )
    log_odds = _overrelax_log_odds(
        -math.log(1 / hyperparameters[SPLINE_FRACTION] - 1),
        SPLINE_FRACTION_SHAPES[0] + counts[SPLINE_COUNT],
        SPLINE_FRACTION_SHAPES[1] + counts[PAIRED_COUNT] - counts[SPLINE_COUNT],
        MAX_LOG_ODDS / 2,
        rng,
    )
    hyperparameters[SPLINE_FRACTION] = 1 / (1 + math.exp(-log_odds))
    if constants.min_log_scale < constants.max_log_scale:
        _update_slab(hyperparameters, counts, constants, rng)


@njit_internal
def _compute_beta_log_density(log_odds: float, alpha: float, beta: float) -> float:
    return alpha * log_odds - (alpha + beta) * math.log1p(math.exp(log_odds))


@njit_internal
def _overrelax_log_odds(
    current: float, alpha: float, beta: float, maximum: float, rng: Any
) -> float:
    """Update the log odds of a truncated beta variable by overrelaxed slice sampling (Neal, 2003).

    The density is log-concave, so bisection finds the ends of the slice. The rates and the edges
    follow each other slowly, and reflection halves the sweeps that they need.
    """
    current = min(max(current, -MAX_LOG_ODDS), maximum)
    level = _compute_beta_log_density(current, alpha, beta) + math.log(1 - rng.random())
    lower = upper = current
    for side in range(2):
        inside, outside = current, maximum if side else -MAX_LOG_ODDS
        for _ in range(BISECTION_COUNT):
            middle = (inside + outside) / 2
            if _compute_beta_log_density(middle, alpha, beta) >= level:
                inside = middle
            else:
                outside = middle
        lower, upper = min(lower, inside), max(upper, inside)
    if rng.random() < REFLECTION_PROBABILITY:
        return lower + upper - current
    return lower + (upper - lower) * rng.random()


@njit_internal
def _compute_slab_log_density(
    log_scale: float, shape: float, counts: np.ndarray, first_single: int
) -> float:
    laplace_scale = compute_laplace_scale(math.exp(log_scale), shape, 1.0)
    total = -counts[BLOCK_SIZE] * log_scale - counts[BLOCK_NORM] * math.exp(-log_scale)
    for index in range(first_single, first_single + int(counts[SINGLE_COUNT])):
        total += compute_log_kernel(counts[index] / laplace_scale, shape)
    return total - counts[SINGLE_COUNT] * math.log(laplace_scale)


@njit_inlined
def _update_slab(
    hyperparameters: np.ndarray, counts: np.ndarray, constants: HyperpriorConstants, rng: Any
) -> None:
    """Slice-sample the log scale and then the shape, on both of which the prior is uniform."""
    first_single = RATE_COUNTS + len(constants.trial_counts)
    log_scale, shape = math.log(hyperparameters[SLAB_SCALE]), hyperparameters[SLAB_SHAPE]
    log_scale = min(max(log_scale, constants.min_log_scale), constants.max_log_scale)
    shape = min(max(shape, 0.0), MAX_SHAPE)
    density = _compute_slab_log_density(log_scale, shape, counts, first_single)
    for is_shape in range(2):
        current, width = log_scale, 6 / math.sqrt(1 + counts[SINGLE_COUNT])
        minimum, maximum = constants.min_log_scale, constants.max_log_scale
        if is_shape:
            current, width, minimum, maximum = shape, width * MAX_SHAPE, 0.0, MAX_SHAPE
        level, lower = density + math.log(1 - rng.random()), current - width * rng.random()
        lower, upper = max(lower, minimum), min(lower + width, maximum)
        while True:
            value = lower + (upper - lower) * rng.random()
            log_scale, shape = (log_scale, value) if is_shape else (value, shape)
            density = _compute_slab_log_density(log_scale, shape, counts, first_single)
            if not density < level or upper - lower < 1e-12:
                break
            lower, upper = (value, upper) if value < current else (lower, value)
    hyperparameters[SLAB_SCALE], hyperparameters[SLAB_SHAPE] = math.exp(log_scale), shape
