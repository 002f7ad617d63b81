"""What a row does not record, by the textbook route: covariances and brute-force integrals."""

import numpy as np

FLAT = 1e7  # the variance that stands in for a flat prior


def compute_latent_conditional(
    covariance: np.ndarray, directions: np.ndarray, loadings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For row = sparse part + directions @ offsets + loadings @ factors: the regression of the
    offsets and factors on the row, and the covariance that is left."""
    effects = np.hstack([directions, loadings])
    prior = np.diag([FLAT] * directions.shape[1] + [1.0] * loadings.shape[1])
    joint = prior @ effects.T
    regression = np.linalg.solve(covariance + effects @ joint, joint.T).T
    # Joseph's form, since the plain difference of two huge matrices would be all rounding.
    missed = np.eye(len(prior)) - regression @ effects
    return regression, missed @ prior @ missed.T + regression @ covariance @ regression.T


def compute_log_abundance_moments(
    count: float, level: float, mean: float, variance: float
) -> tuple[float, float]:
    """The mean and variance of a normal x, given a Poisson count of mean exp(x + level)."""
    x = np.linspace(-25, 25, 200_001)
    log_density = count * x - np.exp(x + level) - (x - mean) ** 2 / (2 * variance)
    density = np.exp(log_density - log_density.max())
    centre = np.average(x, weights=density)
    return float(centre), float(np.average((x - centre) ** 2, weights=density))
