"""Quadrature: over a Beta distribution, and over R^d for integrands near a normal density.

The latter stretches the unit cube with the quantile function of Tukey's lambda distribution. Its
tails are polynomial, and a log-concave posterior's are at most exponential, so the stretched
integrand is bounded and vanishes on the cube's faces. It is then periodic, which suits a lattice.
"""

from functools import cache

import numpy as np

TAIL = 0.2  # minus Tukey's lambda: the density falls as |z|^-6
SPREAD = 0.6  # a little wider than the standard normal


def transform_unit_cube(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The image of each row of `u`, and the log of the Jacobian there."""
    low, high = u**-TAIL, (1 - u) ** -TAIL
    return SPREAD * (high - low) / TAIL, np.log(SPREAD * (low / u + high / (1 - u))).sum(-1)


def make_lattice_rule(
    dimension: int, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A randomly shifted lattice of prime `size`. It is unbiased, so repeats give its error."""
    u = (_make_lattice(dimension, size) + rng.random(dimension)) % 1
    points, log_jacobian = transform_unit_cube(u)
    return points, log_jacobian - np.log(size)


@cache
def _make_lattice(dimension: int, size: int) -> np.ndarray:
    """The points k g / size mod 1. Each entry of g is the best of a sample, given the earlier."""
    k = np.arange(size)
    if dimension == 1:
        return k[:, None] / size
    earlier = _make_lattice(dimension - 1, size)
    candidates = np.outer(np.random.default_rng(dimension).integers(1, size, 48), k) % size / size
    # The mean of this product is the worst squared error over smooth periodic functions, plus 1.
    errors = _compute_kernel(candidates) @ _compute_kernel(earlier).prod(1)
    return np.column_stack([earlier, candidates[errors.argmin()]])


def _compute_kernel(u: np.ndarray) -> np.ndarray:
    return 1 + 3 * (u * (u - 1) + 1 / 6)


def make_beta_rule(a: float, b: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss's points and weights for Beta(a, b), exact for polynomials of degree below 2 size."""
    k = np.arange(1, 2 * size)
    # The canonical moments of the distribution give a bidiagonal root of its Jacobi matrix.
    canonical = np.where(k % 2, a + k // 2, k // 2) / (a + b + k - 1)
    entries = np.sqrt(canonical * np.r_[1, 1 - canonical[:-1]])
    root = np.diag(entries[::2]) + np.diag(entries[1::2], -1)
    points, vectors = np.linalg.eigh(root @ root.T)
    return points, vectors[0] ** 2
