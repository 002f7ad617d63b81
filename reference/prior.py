"""The spike-and-slab prior, piece by piece."""

import math

import numpy as np

from reference.special import compute_log_gamma

COVARIATE_SCALE, SPLINE_SCALE, PRODUCT_SCALE = 1.0, 0.2, 0.15
MAX_SHAPE = 5.0
SPLINE_FRACTION_SHAPES = 1.0, 4.0
"""The beta prior of the fraction of edges that have a spline term."""
COVARIATE_SPLINE_PROBABILITY = 0.25


def compute_slab_log_density(
    norm: np.ndarray, d: int, scale: np.ndarray, shape: np.ndarray
) -> np.ndarray:
    """Of a block W of d coefficients. The arguments broadcast.

    For d > 1 it is proportional to exp(-‖W‖ / b), with b = scale d^-¾. One coefficient is
    b (±shape + a standard Laplace variable), with the b that makes its mean size `scale`.
    """
    if d == 1:
        b = scale / (shape + np.exp(-shape))
        return np.logaddexp(-np.abs(norm / b - shape), -(norm / b + shape)) - np.log(4 * b)
    b = scale * d**-0.75
    log_sphere = math.log(2) + d / 2 * math.log(math.pi) - compute_log_gamma(d / 2)
    return -norm / b - log_sphere - compute_log_gamma(d) - d * np.log(b)


def compute_form_probability(
    has_linear: bool, has_spline: bool, edge: np.ndarray, spline_fraction: np.ndarray
) -> np.ndarray:
    """Return the probability that a neighbour has exactly these terms."""
    if not has_spline:
        return edge * (1 - spline_fraction) if has_linear else 1 - edge
    return edge * spline_fraction * (0.85 if has_linear else 0.15)


def compute_or_rule_weight(spline_norm: np.ndarray) -> np.ndarray:
    """Return the weight of the OR rule against the mean, given the norm of a spline term."""
    return np.interp(spline_norm, [0.15, 0.3], [0, 1])


def compute_spline_basis(z: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The natural cubic splines on these knots, less their linear part, made orthonormal.

    The basis is that of Hastie, Tibshirani and Friedman (2009, eq. 5.4). Any other is a rotation
    of it, which the slab does not notice.
    """
    cubes = (z - knots[:, None]).clip(0) ** 3
    d = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    q, _ = np.linalg.qr(np.vstack([np.ones_like(z), z, d[:-1] - d[-1]]).T)
    return q[:, 2:].T * np.sqrt(len(z))


def compute_max_rate(rows: int, nodes: int) -> float:
    """One half; or less, to expect at most 8 neighbours, or one for every 6 log(nodes) rows."""
    neighbours = max(8, rows / 6 / np.log(nodes))
    return float(min(0.5, neighbours / (nodes - 1)))
