"""The basis of a spline term: what a natural cubic spline adds to a linear term."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import linalg

LARGE_SAMPLE_SIZE = 1_000
"""From this many rows, the basis has five functions in place of three."""
KNOT_QUANTILES = np.linspace(0.025, 0.975, 39)
"""Knots are among these, so that no basis function depends on a rare level or an outlier."""
CHUNK_SIZE = 16_384
"""Rows whose powers fit in the processor's cache."""


class Spline(NamedTuple):
    """basis(z) = coefficients @ (1, z, |z - knot|³ for each knot).

    On the fitted rows the basis functions have unit variance, and are uncorrelated with each other
    and with z. So the linear term's weight means the same with them as without.
    """

    knots: Float[np.ndarray, " knots"]
    coefficients: Float[np.ndarray, "functions knots+2"]

    @classmethod
    def from_values(cls, z: Float[np.ndarray, " rows"]) -> Spline | None:
        """Return the spline for the observed `z`, or None if it has too few frequent values."""
        if len(z) < 10:
            return None
        candidates = np.unique(np.sort(z)[np.around(KNOT_QUANTILES * (len(z) - 1)).astype(int)])
        size = min(3 if len(z) < LARGE_SAMPLE_SIZE else 5, len(candidates) - 2, len(z) // 10)
        if size < 1:
            return None
        knots = candidates[np.linspace(0, len(candidates) - 1, size + 2).round().astype(int)]
        # These combinations of the cubes are linear beyond the outer knots.
        natural = np.pad(linalg.null_space(np.vander(knots, 2).T).T, [(0, 0), (2, 0)])
        # The R of a QR factorization has all the cross-products, at full precision.
        powers = _compute_powers(z, knots)
        factor = np.triu(linalg.lapack.dgeqrf(powers.T, overwrite_a=True)[0][: len(powers)])
        natural[:, :2] = -np.linalg.lstsq(factor[:, :2], factor @ natural.T)[0].T
        _, stds, axes = np.linalg.svd(factor @ natural.T / np.sqrt(len(z)), full_matrices=False)
        # Knots that differ only by rounding span fewer directions.
        is_kept = stds > 1e-5 * max(stds[0], 1)
        return cls(knots, axes[is_kept] / stds[is_kept, None] @ natural) if is_kept.any() else None

    def __call__(self, z: Float[np.ndarray, " rows"]) -> Float[np.ndarray, "functions rows"]:
        basis = np.empty((len(self.coefficients), len(z)))
        for start in range(0, len(z), CHUNK_SIZE):
            rows = slice(start, start + CHUNK_SIZE)
            np.matmul(self.coefficients, _compute_powers(z[rows], self.knots), out=basis[:, rows])
        return basis


def _compute_powers(z: np.ndarray, knots: np.ndarray) -> np.ndarray:
    powers = np.empty((len(knots) + 2, len(z)))
    powers[0], powers[1] = 1, z
    for cube, knot in zip(powers[2:], knots, strict=True):
        np.abs(np.subtract(z, knot, out=cube), out=cube)
        cube *= cube * cube
    return powers
