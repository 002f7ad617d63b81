"""The table of the between-subject network: one row for each subject."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from mgm_bayes.families import family
from mgm_bayes.regression.design import Standardizer
from mgm_bayes.regression.repeated.levels import RandomIntercepts, Series
from mgm_bayes.regression.ridge import solve_ridge
from mgm_bayes.regression.splines import Spline
from mgm_bayes.table.columns import Column, Table
from mgm_bayes.table.repeated.occasions import PanelIndex
from mgm_bayes.table.repeated.panel import Panel, is_time_derived

SIGNIFICANCE_LEVEL = 0.01
"""Of each one-sided F test of a column's between-subject variance."""
MIN_VARIANCE = 1e-6
"""Smaller variances of a standardised column are rounding error."""


def build_between_table(panel: Panel, is_trait: np.ndarray) -> tuple[Table, list[int]]:
    """Return the subject-level table, and the indices of its columns that vary between subjects.

    A trait keeps its value. A time-varying node becomes its estimated random intercept, a
    time-varying covariate its subject mean, and an unordered column its mode.
    """
    panel_index, node_count, columns = panel.panel_index, len(panel.nodes), list(panel.columns)
    by_subject = pd.DataFrame(panel.values).groupby(panel_index.subject_index)
    values = np.where(is_trait, by_subject.first(), by_subject.mean())
    states = [
        index
        for index, column in enumerate(columns)
        if not is_trait[index] and not is_time_derived(panel, column)
    ]
    residuals = _adjust_states(panel, states)
    included = is_trait.copy()
    ordered_nodes: list[int] = []
    for index, series in residuals.items():
        column = columns[index]
        if _is_unordered(column):
            # A mode cannot be corrected for within-subject noise, so it needs a true variance.
            included[index] = _test_variance(series, panel_index)[1] > 1 - SIGNIFICANCE_LEVEL
            values[:, index] = _compute_modes(column, panel.values[:, index], panel_index)
            columns[index] = replace(column, reason="each subject's commonest level")
            continue
        included[index], gaussian = True, family("gaussian")
        if index < node_count:
            ordered_nodes.append(index)
            columns[index] = Column(column.name, gaussian, "the subjects' own levels")
        else:
            reason = "each subject's mean"
            columns[index] = replace(column, family=gaussian, reason=reason, levels=None, cuts=None)
    included &= np.nanmin(values, 0) < np.nanmax(values, 0)
    if ordered_nodes:
        predictors = np.setdiff1d(np.flatnonzero(included), ordered_nodes)[::-1]  # covariates first
        series = np.vstack([residuals[index] for index in ordered_nodes])
        values[:, ordered_nodes] = _estimate_intercepts(
            series, panel_index, values[:, predictors]
        ).T
    weights = _average_rows(panel.row_weights, panel_index)
    unnamed_count = panel_index.subject_count - len(panel.subjects)
    table = Table(
        tuple(columns[:node_count]),
        values,
        tuple(columns[node_count:]),
        exposure=panel.exposure,
        log_exposure=_average_rows(panel.log_exposure, panel_index),
        exposure_centre=panel.exposure_centre,
        names=panel.names,
        dropped_columns=panel.dropped_columns,
        # Unnamed subjects come last, and are labelled NaN.
        index=pd.Index([*panel.subjects, *[np.nan] * unnamed_count], tupleize_cols=False),
        # Scaled to sum to Kish's effective number of subjects.
        row_weights=None if weights is None else weights * weights.sum() / (weights**2).sum(),
    )
    return table, np.flatnonzero(included).tolist()


def _is_unordered(column: Column) -> bool:
    return column.family.is_labelled and column.family.width > 1


def _average_rows(x: np.ndarray | None, panel_index: PanelIndex) -> np.ndarray | None:
    return (
        None
        if x is None
        else np.bincount(panel_index.subject_index, x) / np.bincount(panel_index.subject_index)
    )


def _compute_modes(column: Column, x: np.ndarray, panel_index: PanelIndex) -> np.ndarray:
    counts = panel_index.sum_by_subject(1.0 * (x == np.asarray(column.family.values)[:, None]))
    return np.where(counts.any(0), counts.argmax(0), np.nan)


def _standardize_column(panel: Panel, index: int) -> Series:
    """Return one series, or one per contrast of an unordered column. A count becomes a rate."""
    column, x = panel.columns[index], panel.values[:, index]
    if column.family.has_log_rate and index < len(panel.nodes) and panel.log_exposure is not None:
        x = x / np.exp(panel.log_exposure)
    elif column.family.width == 1 or _is_unordered(column):
        return Standardizer.from_values(column.family, x[~np.isnan(x)]).compute_features(x)
    return (x[None] - np.nanmean(x)) / max(np.nanstd(x), MIN_VARIANCE)


def _adjust_states(panel: Panel, states: list[int]) -> dict[int, Series]:
    """Return each state that is not balanced, with the trend and the adjustment set regressed out.

    A column is balanced if its subject means vary significantly less than its rows imply, as a
    wave or a crossover arm does. Balanced columns and covariates form the adjustment set of the
    nodes. An outcome that a balanced column dominates has a low F ratio too, so the columns with
    the lowest ratio enter first and the others are tested again.
    """
    panel_index = panel.panel_index
    features = {index: _standardize_column(panel, index) for index in states}
    detrended = {
        index: series - panel_index.compute_trend(series) for index, series in features.items()
    }
    covariates = {index for index in states if index >= len(panel.nodes)}
    balanced: set[int] = set()
    while True:
        residuals = {index: detrended[index] for index in states if index not in balanced}
        if adjustment_set := sorted(covariates | balanced):
            basis = np.vstack([_expand_basis(features[index]) for index in adjustment_set])
            basis -= panel_index.compute_trend(basis)
            basis = np.where(np.isnan(basis), panel_index.compute_subject_means(basis), basis)
            for index in residuals.keys() - covariates:
                residuals[index] = np.array(
                    [_regress_out(y, basis, panel_index) for y in detrended[index]]
                )
        if not (detected := _find_most_balanced(residuals, panel_index)):
            return residuals
        balanced |= detected


def _find_most_balanced(residuals: Mapping[int, Series], panel_index: PanelIndex) -> set[int]:
    tests = {index: _test_variance(series, panel_index) for index, series in residuals.items()}
    ratios = {index: ratio for index, (ratio, cdf) in tests.items() if cdf < SIGNIFICANCE_LEVEL}
    limit = 2 * min(ratios.values(), default=0) + MIN_VARIANCE
    return {index for index, ratio in ratios.items() if ratio <= limit}


def _test_variance(series: Series, panel_index: PanelIndex) -> tuple[float, float]:
    """Return the one-way ANOVA F ratio of the subjects, and its cumulative null probability."""
    observed, means = ~np.isnan(series), panel_index.compute_subject_means(series)
    group_count = np.count_nonzero(panel_index.sum_by_subject(1.0 * observed))
    between_df = max(group_count - len(series), 1)
    within_df = max(observed.sum() - group_count, 1)
    between = ((means - np.nanmean(series, 1, keepdims=True))[observed] ** 2).sum() / between_df
    within = np.nansum((series - means) ** 2) / within_df
    ratio = between / max(within, MIN_VARIANCE)
    return ratio, special.fdtr(between_df, within_df, ratio)


def _expand_basis(series: Series) -> Series:
    """Append the spline basis of a scalar series with more than two values."""
    observed = series[0, ~np.isnan(series[0])]
    if (
        len(series) == 1
        and len(np.unique(observed)) > 2
        and (spline := Spline.from_values(observed))
    ):
        return np.vstack([series, np.where(np.isnan(series), np.nan, spline(series[0]))])
    return series


def _regress_out(y: np.ndarray, basis: Series, panel_index: PanelIndex) -> np.ndarray:
    """Return the residuals of `y` on `basis`, which has no missing values.

    Deviations from the subject means use the within-subject slopes. The means use slopes pooled
    over both levels, since a predictor that barely varies within subjects has noisy within slopes.
    """
    observed = ~np.isnan(y)
    joint = np.where(observed, np.vstack([basis, y]), np.nan)
    joint -= np.nanmean(joint, 1, keepdims=True)
    means = panel_index.compute_subject_means(joint)
    deviations = joint - means
    subject_rows = np.flatnonzero(observed)[np.unique(panel_index.subject_index[observed], True)[1]]
    within_gram = deviations[:, observed] @ deviations[:, observed].T
    pooled_gram = within_gram + means[:, subject_rows] @ means[:, subject_rows].T
    within_residuals, between_residuals = (
        part[-1] - solve_ridge(gram[:-1, :-1], gram[:-1, -1], MIN_VARIANCE) @ part[:-1]
        for part, gram in ((deviations, within_gram), (means, pooled_gram))
    )
    return within_residuals + between_residuals


def _estimate_intercepts(
    series: Series, panel_index: PanelIndex, predictors: np.ndarray
) -> np.ndarray:
    """Return standardised intercepts, transformed so that their errors' covariance is removed.

    The errors of a subject's means are correlated as its rows are, so raw means would carry the
    within-subject network into the between-subject one. The errors' variances remain.
    `predictors` has one row per subject, and the part that it explains is not transformed.
    """
    levels = RandomIntercepts.fit(series, panel_index)
    estimates, information = levels.estimate_intercepts(series, panel_index)
    error_scale, subject_count = 1 / information.clip(1e-9), len(information)
    std = np.sqrt(
        levels.between.diagonal()[:, None] + np.outer(levels.noise.diagonal(), error_scale)
    )
    z = (estimates - np.nanmean(estimates, 1, keepdims=True)) / std
    observed, z = ~np.isnan(z), np.nan_to_num(z)
    error_covariance = levels.noise * ((observed / std * error_scale) @ (observed / std).T)
    error_covariance /= subject_count
    # An error cannot vary more than the estimate that contains it.
    shrinkage = np.sqrt(((z**2).mean(1) / error_covariance.diagonal()).clip(max=1))
    error_covariance *= np.outer(shrinkage, shrinkage)
    np.fill_diagonal(error_covariance, 0)
    centered = np.nan_to_num(predictors - np.nanmean(predictors, 0))[:, : subject_count // 4]
    explained = (centered @ np.linalg.lstsq(centered, z.T)[0]).T if centered.size else 0
    residuals = z - explained
    covariance = residuals @ residuals.T / subject_count + 0.02 * np.eye(len(z))
    transform = _raise_matrix(covariance - error_covariance, 0.5) @ _raise_matrix(covariance, -0.5)
    z = explained + transform @ residuals
    return np.where(observed, z / z.std(1, keepdims=True).clip(1e-9), np.nan)


def _raise_matrix(matrix: np.ndarray, exponent: float) -> np.ndarray:
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return (eigenvectors * eigenvalues.clip(0.02) ** exponent) @ eigenvectors.T
