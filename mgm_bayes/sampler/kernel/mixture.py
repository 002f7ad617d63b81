"""A term's prior: its odds, and its slab as a mixture of normals, of which one is drawn for a scan.

With d coefficients and Laplace scale b, exp(-|w| / b) is the mixture of N(0, v I) over
v ~ b² χ²(d + 1). The slab is that, shifted by a random sign. Given v and the sign, it is normal.
"""

import math
from typing import Any

import numpy as np

from mgm_bayes.regression.hyperprior import compute_form_probabilities
from mgm_bayes.regression.slab import compute_laplace_scale
from mgm_bayes.sampler.kernel.records import (
    ALWAYS,
    FLAT,
    PAIR_INCLUDED,
    SLAB_SCALE,
    SLAB_SHAPE,
    SPLINE_FRACTION,
    UNPAIRED,
    PriorParameters,
)
from mgm_bayes.support import simd  # noqa: F401  (lets the slab's formulas compile)
from mgm_bayes.support.jit import make_jitable, njit_inlined, njit_internal

MIN_VARIANCE = 1e-12
LARGE_NORM = 2.0
"""In Laplace scales beyond the shift. A larger term could not enter at an ordinary variance."""

make_jitable(compute_laplace_scale)
make_jitable(compute_form_probabilities)


@njit_internal
def make_prior_parameters(hyperparameters: np.ndarray) -> PriorParameters:
    linear_only, both, spline_only = compute_form_probabilities(hyperparameters[SPLINE_FRACTION])
    scale, shape = hyperparameters[SLAB_SCALE], hyperparameters[SLAB_SHAPE]
    laplace_scale = compute_laplace_scale(scale, shape, 1.0)
    return PriorParameters(
        math.log(linear_only),
        math.log(both),
        math.log(spline_only),
        scale,
        laplace_scale,
        shape * laplace_scale,
    )


@njit_internal
def get_slab(
    laplace_scale: float, is_shared: bool, size: int, prior: PriorParameters
) -> tuple[float, float]:
    """Return a term's Laplace scale and its shift."""
    if is_shared and size == 1:
        return prior.laplace_scale, prior.shift
    return laplace_scale * prior.scale if is_shared else laplace_scale, 0.0


@njit_internal
def get_conditional_log_odds(
    pair: int, is_spline: bool, edge_log_odds: float, prior: PriorParameters
) -> float:
    """Return the prior log odds of a linear term given its spline term, or the reverse."""
    if pair == UNPAIRED:
        return edge_log_odds
    if pair == PAIR_INCLUDED:
        return prior.log_both - (prior.log_linear_only if is_spline else prior.log_spline_only)
    return edge_log_odds + (prior.log_spline_only if is_spline else prior.log_linear_only)


@njit_internal
def choose_degrees_of_freedom(size: int, laplace_scale: float, information: float) -> float:
    """Choose the χ² pseudo-prior of an excluded term's variance.

    Any distribution is valid if the odds are corrected for it (Carlin and Chib, 1995). Under the
    prior, a large block would seldom get the small variance at which a marginal edge can enter. So
    it gets fewer degrees, to suit a norm of two standard errors for each coefficient.
    """
    if size == 1:
        return 2.0
    marginal_norm = 2 * size / math.sqrt(information + 1e-6)
    return 1.0 + min(max(marginal_norm / laplace_scale, 1.0), float(size))


@njit_internal
def compute_pseudo_prior_correction(size: int, degrees: float, variance: float) -> float:
    """Return what that choice adds to the log odds. `variance` is in squared Laplace scales."""
    if degrees == size + 1:
        return 0.0
    log_ratio = math.lgamma(degrees / 2) - math.lgamma((size + 1) / 2)
    return log_ratio + (size + 1 - degrees) / 2 * math.log(variance / 2)


@njit_internal
def compute_norm(term: Any, coefficients: np.ndarray) -> float:
    if term.size == 1:
        return abs(coefficients[0, term.start])
    total = 0.0
    for part in range(len(coefficients)):
        for index in range(term.start, term.start + term.span):
            total += coefficients[part, index] * coefficients[part, index]
    return math.sqrt(total)


@njit_inlined
def draw_component(
    term: Any, coefficients: np.ndarray, prior: PriorParameters, normal: Any, rng: Any
) -> None:
    """Draw the sign and the variance of `normal`, given the coefficients."""
    if term.role == FLAT:
        normal.is_included, normal.sign, normal.shift = True, 1.0, 0.0
        normal.precision = 1 / (term.laplace_scale * term.laplace_scale)
        return
    scale, shift = get_slab(term.laplace_scale, term.has_shared_slab, term.size, prior)
    distance, first = compute_norm(term, coefficients), coefficients[0, term.start]
    normal.is_included, normal.shift, normal.sign = distance > 0 or term.role == ALWAYS, shift, 1.0
    if shift > 0:
        negative_odds = math.exp(-2 * min(max(first, -shift), shift) / scale) if first else 1.0
        normal.sign = 1.0 if rng.random() * (1 + negative_odds) < 1 else -1.0
        distance = abs(first - normal.sign * shift)
    degrees = choose_degrees_of_freedom(term.size, scale, term.information)
    if term.typical_norm > shift + LARGE_NORM * scale:
        degrees = max(degrees, 1 + (term.typical_norm - shift) / scale)
    if normal.is_included:
        # The reciprocal of an inverse Gaussian variable (Michael, Schucany and Haas, 1976), in a
        # form that is stable as the distance goes to zero.
        z, middle = rng.standard_normal(), distance / scale
        variance = middle + z * z / 2 + abs(z) * math.sqrt(middle + z * z / 4)
        if rng.random() * (variance + middle) >= variance:
            variance = middle * middle / variance
    else:
        variance = 2 * rng.standard_gamma(degrees / 2)
    variance = max(variance, MIN_VARIANCE)
    normal.precision = 1 / (variance * scale * scale)
    normal.log_odds = compute_pseudo_prior_correction(term.size, degrees, variance)
