"""Draw each row's offsets and factors from the latent Gaussian model's posterior.

Posterior means would not do: they are weighted sums of the columns, and adjusting for such a sum
joins its terms. A draw has the right joint distribution. Its noise is made uncorrelated with the
columns, so that the correlations are exactly the expected ones and owe nothing to the seed.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mgm_bayes.latent import gaussian_model

IMPUTATION_COUNT = 3
"""How many times the model is fitted, where missing cells must be drawn from the fit before."""
GIBBS_SWEEP_COUNT = 5


@dataclass(frozen=True)
class LatentDraw:
    offsets: np.ndarray
    """(rows, compositions)."""
    factors: np.ndarray
    """(rows, factors): a draw, for adjusting."""
    scores: np.ndarray
    """(rows, factors): the posterior means, for reading."""
    loadings: np.ndarray
    """(columns, factors), in each column's standard deviations."""


def draw_latent_values(
    columns: np.ndarray,
    covariates: np.ndarray,
    directions: np.ndarray,
    factors: int | range,
    weights: np.ndarray,
    noise_filter: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> LatentDraw:
    """`factors` is their number, or the range to choose from. Only `columns` may have NaN.

    `noise_filter` gives white noise the dependence that the rows have on each other.
    """
    # The noise goes to the rows in an order of their own, so shuffling them changes nothing.
    order = np.lexsort([weights, *covariates.T, *np.nan_to_num(columns).round(4).T[:50]])
    columns, weights, rng = columns[order], weights[order], np.random.default_rng(0)
    predictors = np.column_stack([np.ones(len(order)), covariates[order]])
    is_missing, filled = np.isnan(columns), _standardize_columns(columns)
    directions = directions / np.nanstd(columns, 0)[:, None]
    row_count = _count_effective_rows(is_missing, predictors, weights)
    for is_last in [False] * (IMPUTATION_COUNT - 1) * int(is_missing.any()) + [True]:
        residuals = _compute_residuals(filled, predictors, weights)
        moments = _compute_moments(residuals, weights)
        if isinstance(factors, range):
            model = gaussian_model.select_model(moments, row_count, directions, factors[-1])
        else:
            model = gaussian_model.fit_model(moments, row_count, directions, factors)
        if is_missing.any():
            redrawn = _impute_missing_values(
                residuals, is_missing, model.compute_marginal_precision(), rng
            )
            filled, residuals = filled + redrawn - residuals, redrawn if is_last else residuals
    gain, covariance = model.posterior
    means = residuals @ gain.T
    inverse_order, offset_count = np.argsort(order), directions.shape[1]
    noise = noise_filter(rng.standard_normal(means.shape)[inverse_order])[order]
    noise = _orthogonalize_noise(noise, np.hstack([predictors, means]), residuals, weights)
    samples = means + noise @ np.linalg.cholesky(covariance).T
    # A factor is known only up to its sign.
    loadings = model.loadings
    signs = np.where((loadings**3).sum(0) < 0, -1, 1)
    return LatentDraw(
        samples[inverse_order, :offset_count],
        samples[inverse_order, offset_count:] * signs,
        means[inverse_order, offset_count:] * signs,
        loadings * signs,
    )


def estimate_moments(
    columns: np.ndarray, covariates: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return, with mean imputation: the covariance and the effective row count."""
    predictors = np.column_stack([np.ones(len(columns)), covariates])
    residuals = _compute_residuals(_standardize_columns(columns), predictors, weights)
    return _compute_moments(residuals, weights), _count_effective_rows(
        np.isnan(columns), predictors, weights
    )


def _standardize_columns(columns: np.ndarray) -> np.ndarray:
    return np.nan_to_num((columns - np.nanmean(columns, 0)) / np.nanstd(columns, 0))


def _compute_moments(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (x.T * weights) @ x / weights.sum()


def _count_effective_rows(
    is_missing: np.ndarray, predictors: np.ndarray, weights: np.ndarray
) -> float:
    return max(float(weights @ (~is_missing).mean(1)) - predictors.shape[1], 3)


def _compute_residuals(x: np.ndarray, predictors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    root = np.sqrt(weights)[:, None]
    return x - predictors @ np.linalg.lstsq(predictors * root, x * root, rcond=1e-8)[0]


def _impute_missing_values(
    x: np.ndarray, is_missing: np.ndarray, precision: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Gibbs sweeps over the missing cells."""
    x = x.copy()
    for column in np.tile(np.flatnonzero(is_missing.any(0)), GIBBS_SWEEP_COUNT):
        rows, diagonal = is_missing[:, column], precision[column, column]
        noise = rng.standard_normal(rows.sum()) / np.sqrt(diagonal)
        x[rows, column] += noise - x[rows] @ precision[column] / diagonal
    return x


def _orthogonalize_noise(
    noise: np.ndarray, predictors: np.ndarray, columns: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Made uncorrelated with `predictors` and, as far as the rows leave room, the columns."""
    latent_count = noise.shape[1]
    free_dimensions = int(0.8 * np.count_nonzero(weights)) - predictors.shape[1] - latent_count
    if free_dimensions < 0 or not latent_count:
        return noise
    if free_dimensions < columns.shape[1]:
        columns = np.linalg.svd(columns, full_matrices=False)[0][:, :free_dimensions]
    noise = _compute_residuals(noise, np.hstack([predictors, columns]), weights)
    root = np.linalg.cholesky(_compute_moments(noise, weights))
    return np.linalg.solve(root, noise.T).T
