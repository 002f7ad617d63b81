"""Draw a composition's offsets, and hidden factors, for rows that depend on each other.

A draw's noise must be shared by a subject's rows, and carry over time, as the columns' own is.
Otherwise it would cancel in a subject's mean and join every pair of parts between subjects.
"""

from bisect import bisect_left
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.latent import draws
from mgm_bayes.table.repeated.occasions import MIN_SUBJECTS, PanelIndex

AR_COEFFICIENT_GRID = np.linspace(-0.5, 0.95, 146)


def draw_panel_latent_values(
    panel_index: PanelIndex,
    columns: np.ndarray,
    covariates: np.ndarray,
    directions: np.ndarray,
    factors: int | range,
    weights: np.ndarray,
) -> draws.LatentDraw:
    """As `draws.draw`: once for the rows' departures from their subjects, and once for those."""
    detrended = columns - panel_index.compute_trend(columns.T).T
    centered = _center_by_subject(panel_index, detrended)
    ar_coefficient = _estimate_ar_coefficient(panel_index, centered[:, _is_varying(centered)])
    samples = _draw_for_varying_columns(
        centered,
        _center_by_subject(panel_index, covariates),
        directions,
        factors,
        weights * (1 - ar_coefficient**2) / (1 + ar_coefficient**2),
        partial(_filter_noise, panel_index, ar_coefficient),
    )
    if panel_index.subject_count < MIN_SUBJECTS or not directions.size:
        return samples
    means, covariate_means, mean_weights = (
        pd.DataFrame(part).groupby(panel_index.subject_index).mean().to_numpy()
        for part in (detrended, covariates, weights)
    )
    subject_draw = _draw_for_varying_columns(
        means, covariate_means, directions, 0, mean_weights[:, 0]
    )
    return replace(
        samples, offsets=samples.offsets + subject_draw.offsets[panel_index.subject_index]
    )


def _is_varying(columns: np.ndarray) -> np.ndarray:
    return np.nanstd(columns, 0) > 1e-9


def _draw_for_varying_columns(
    columns: np.ndarray,
    covariates: np.ndarray,
    directions: np.ndarray,
    factors: int | range,
    *arguments: Any,
) -> draws.LatentDraw:
    """Call `draws.draw` on the varying columns. A composition with none gets offsets of zero."""
    varying, offsets = _is_varying(columns), np.zeros((len(columns), directions.shape[1]))
    active, loadings = directions[varying].any(0), np.zeros((len(varying), 0))
    if not (active.any() or (factors and varying.any())):
        return draws.LatentDraw(offsets, offsets[:, :0], offsets[:, :0], loadings)
    samples = draws.draw_latent_values(
        columns[:, varying], covariates, directions[np.ix_(varying, active)], factors, *arguments
    )
    loadings = np.zeros((len(varying), samples.factors.shape[1]))
    offsets[:, active], loadings[varying] = samples.offsets, samples.loadings
    return replace(samples, offsets=offsets, loadings=loadings)


def _center_by_subject(panel_index: PanelIndex, x: np.ndarray) -> np.ndarray:
    return x - panel_index.compute_subject_means(x.T).T


def _filter_noise(
    panel_index: PanelIndex, ar_coefficient: float, white_noise: np.ndarray
) -> np.ndarray:
    """A stationary autoregression, centred within each subject."""
    noise, order = white_noise.copy(), panel_index.order
    correlations = ar_coefficient ** np.diff(panel_index.position[order])
    for previous_row, row, correlation in (
        zip(order, order[1:], correlations, strict=False) if ar_coefficient else ()
    ):
        noise[row] = (
            correlation * noise[previous_row] + np.sqrt(1 - correlation**2) * white_noise[row]
        )
    return _center_by_subject(panel_index, noise)


def _estimate_ar_coefficient(panel_index: PanelIndex, centered: np.ndarray) -> float:
    """That which gives centred noise the typical column's correlation with its last value."""
    previous_rows = panel_index.find_earlier_rows(1)
    has_previous = previous_rows >= 0
    if not (has_previous.any() and centered.size):
        return 0.0

    def compute_autocorrelation(x: np.ndarray) -> float:
        x = np.nan_to_num(x)
        return float(
            np.median((x[has_previous] * x[previous_rows[has_previous]]).mean(0) / (x**2).mean(0))
        )

    white_noise, target = np.empty((len(previous_rows), 16)), compute_autocorrelation(centered)
    white_noise[panel_index.order] = np.random.default_rng(0).standard_normal(white_noise.shape)
    grid_index = bisect_left(
        AR_COEFFICIENT_GRID,
        target,
        key=lambda rho: compute_autocorrelation(_filter_noise(panel_index, rho, white_noise)),
    )
    return float(AR_COEFFICIENT_GRID[min(grid_index, len(AR_COEFFICIENT_GRID) - 1)])
