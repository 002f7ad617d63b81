"""One column's part in the regression of another, beside what that regression leaves unexplained.

Both are on the scale on which the model adds its terms, so a linear effect is a line. A
partial residual is the fitted part plus one Newton step: the score over the information. One row
of a discrete column says little, so rows are also pooled in bins.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from mgm_bayes.families import Distribution
from mgm_bayes.results import draws, shapes
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.predictive.conditionals import Conditionals
from mgm_bayes.results.score_test import compute_score

GRID, BINS, ROWS_PER_BIN, MAX_ROWS, DRAWS = 100, 20, 30, 20_000, 16
UNSEEN = 0.4
"""An end does not see a curve if it moves by less than this share of what the other does."""


class Points(NamedTuple):
    x: Float[np.ndarray, " points"]
    """The predictor, encoded."""
    y: Float[np.ndarray, "lines points"]


class PartialEffect(NamedTuple):
    scale: str
    """What y measures."""
    lines: list[object]
    """A name for each line; a categorical response has one for each level."""
    fitted: Points
    band: Float[np.ndarray, "2 lines points"]
    rows: Points | None = None
    bins: Points | None = None


def is_curve_reversed(fit: PosteriorNetwork, predictor: int, response: int) -> bool:
    """Whether a pair's curve shows only the other way round, as a U does."""
    if fit.design.pairs.is_lagged or fit.node_curved[predictor, response] <= 0.5:
        return False
    design = fit.design

    def compute_effect_norm(source: int, target: int) -> float:
        current = design.term_nodes[design.feature_terms] == source
        return float(np.linalg.norm(fit.posterior.mean[current, design.get_feature_slice(target)]))

    return compute_effect_norm(predictor, response) < UNSEEN * compute_effect_norm(
        response, predictor
    )


def compute_partial_effect(
    fit: PosteriorNetwork, predictor: int, response: int, interval: float
) -> PartialEffect:
    design = fit.design
    standardizer, tails = (
        design.standardizers[predictor],
        draws.compute_tail_probabilities(interval),
    )
    scale, lines, reading = _choose_scale(fit, response)
    if fit.table.nodes[predictor].levels is not None:
        grid = np.asarray(standardizer.family.values)
    else:
        values = fit.table.values[:, predictor]
        observed = values[~np.isnan(values)]
        grid = np.quantile(observed, np.linspace(0, 1, GRID), method="nearest")
        grid = np.union1d(grid, np.linspace(grid[0], grid[-1], GRID))

    index, features = shapes.compute_effect_features(
        design, predictor, standardizer.compute_features(grid)
    )
    cells = index * design.response_count + np.r_[design.get_feature_slice(response)][:, None]
    samples = fit.posterior.draws[:, cells.ravel()].toarray().reshape(-1, *cells.shape)
    samples = reading @ design.standardizers[response].basis.T @ samples
    fitted, band = (
        Points(grid, samples.mean(0) @ features),
        np.quantile(samples @ features, tails, 0),
    )
    if not fit.table.has_rows or fit.design.pairs.is_lagged:
        return PartialEffect(scale, lines, fitted, band)

    x, score, information = _compute_residuals(fit, predictor, response)
    part = (
        samples.mean(0)
        @ shapes.compute_effect_features(design, predictor, standardizer.compute_features(x))[1]
    )
    rows = None
    if design.standardizers[response].family.distribution.is_quadratic:
        rows = Points(x, part + reading @ score)
    bins = _bin_residuals(x, part, score, information, reading, standardizer.family.is_labelled)
    return PartialEffect(scale, lines, fitted, band, rows, bins)


def _choose_scale(fit: PosteriorNetwork, node: int) -> tuple[str, list[object], np.ndarray]:
    """The scale in words, the lines' names, and the map to them from the natural parameter."""
    column, one = fit.table.nodes[node], np.ones((1, 1))
    family, levels = column.family, column.levels
    if family.distribution.is_quadratic:
        deviation = one / family.distribution.compute_inverse_scale(fit.estimate.parameters[node])
        if column.quantile_transform is not None:
            return "normal score", [None], deviation
        return "mean", [None], deviation * column.scale
    if levels is not None and family.width > 1:
        statistic = np.asarray(family.compute_statistic(np.asarray(family.values))).T
        return "log odds against the average level", list(levels), statistic - statistic.mean(0)
    if levels is not None:
        higher = repr(levels[1]) if len(levels) == 2 else "the next level up"
        return f"log odds of {higher}", [None], one * np.diff(np.asarray(family.values))[0]
    if family.has_log_rate or family.values is not None:
        return "log rate" if family.has_log_rate else "log odds", [None], one
    names: list[object] = [f"statistic {k + 1}" for k in range(family.width)]
    return "natural parameter", names, np.eye(family.width)


def _compute_residuals(
    fit: PosteriorNetwork, predictor: int, response: int
) -> tuple[np.ndarray, ...]:
    """For rows with both columns: the predictor, the score and the information, rows last."""
    table, width = fit.table, fit.design.widths[response]
    rows = np.flatnonzero(~np.isnan(table.values[:, [predictor, response]]).any(1))
    if not len(rows):
        return np.empty(0), np.empty((width, 0)), np.empty((width, width, 0))
    if len(rows) > MAX_ROWS:
        rows = np.random.default_rng(0).choice(rows, MAX_ROWS, replace=False)
    exposure = None if table.log_exposure is None else table.log_exposure[rows]
    features = fit.design.compute_features(fill_value=np.nan)[:, rows]
    conditionals = Conditionals(fit, table.values[rows], exposure, DRAWS, features)
    result = conditionals.map_rows(response, _average_derivatives, width**2)
    return table.values[rows, predictor], result[0], result[1:]


def _average_derivatives(
    distribution: type[Distribution], eta: np.ndarray, parameters: np.ndarray, x: np.ndarray
) -> Float[np.ndarray, "1+width width rows"]:
    """Return the score, then the rows of the information matrix, averaged over the draws."""
    units = np.eye(len(eta))[..., None, None]
    information = [distribution.multiply_covariance(eta, parameters, unit) for unit in units]
    return np.stack([compute_score(distribution, x[None], eta, parameters), *information]).mean(2)


def _bin_residuals(
    x: np.ndarray,
    part: np.ndarray,
    score: np.ndarray,
    information: np.ndarray,
    reading: np.ndarray,
    by_level: bool,
) -> Points | None:
    if not len(x):
        return None
    count = int(np.clip(len(x) // ROWS_PER_BIN, 3, BINS))
    rank = x if by_level else np.searchsorted(np.sort(x), x) * count // len(x)
    result = []
    for current in (rank == item for item in np.unique(rank)):
        # A little ridge keeps a bin in which a rare level never occurs on the page.
        total = information[..., current].sum(-1) + 0.25 * np.eye(len(score))
        step = np.linalg.solve(total, score[:, current].sum(-1))
        result.append([x[current].mean(), *(part[:, current].mean(1) + reading @ step)])
    return Points(np.array(result)[:, 0], np.array(result)[:, 1:].T)
