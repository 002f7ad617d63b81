"""Equivalence tests: the largest edge weight that the likelihood supports, under any prior.

Each predictor is added to each regression, beside the terms that the posterior selects there. One
Newton step gives its estimate and standard error, and so the largest weight whose likelihood is
within a factor of ten of the maximum.
"""

import numpy as np
from jaxtyping import Float

from mgm_bayes.regression import weights
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.posterior import Posterior
from mgm_bayes.regression.ridge import solve_ridge
from mgm_bayes.regression.weights import Estimate
from mgm_bayes.results.draws import split_rows
from mgm_bayes.results.score_test import compute_max_noncentrality, compute_score

ODDS_RATIO = 3.0
MAX_FREE_COEFFICIENTS = 60
"""How many of a regression's largest coefficients the Newton step adjusts."""
UNBOUNDED = 1e6


def compute_min_effect_size(design: Design, variance: np.ndarray, min_weight: float) -> np.ndarray:
    """Return each pair's smallest weight of interest.

    Between rare events a small weight is a large odds ratio, so for two binary columns the result
    is at most the weight that corresponds to `ODDS_RATIO`.
    """
    std = np.full(design.node_count, np.inf)
    for node, standardizer in enumerate(design.standardizers[: design.node_count]):
        family = standardizer.family
        if family.is_labelled and len(values := np.asarray(family.values)) == 2:
            std[node] = np.sqrt(variance[node]) / np.ptp(standardizer.compute_features(values))
    return np.minimum(min_weight, np.log(ODDS_RATIO) * np.outer(std, std))


def compute_weight_bounds(
    design: Design, posterior: Posterior, estimate: Estimate
) -> Float[np.ndarray, "nodes nodes"]:
    """Return, for each pair, the upper end of the support interval of its linear weight."""
    features, size = design.compute_features().astype(np.float32), design.starts[design.node_count]
    score, variance = _compute_row_derivatives(design, estimate, features, posterior.dispersion)
    gradient = features @ score.T
    information = np.square(features[:size]) @ variance.T
    coefficients = estimate.coefficients[:size, :size].astype(float)
    inclusion_counts = np.bincount(posterior.draws.indices, minlength=posterior.draws.shape[1])
    selected = inclusion_counts.reshape(design.feature_count, -1) > posterior.draws.shape[0] / 2
    for response in range(size):
        magnitude = np.abs(estimate.coefficients[:, response]) * selected[:, response]
        magnitude[design.intercept_feature] = np.inf
        free = np.argsort(-magnitude)[: min(np.count_nonzero(magnitude), MAX_FREE_COEFFICIENTS)]
        step, information[:, response] = _compute_newton_step(
            features, variance[response], gradient[:, response], information[:, response], free
        )
        coefficients[:, response] += step

    block_sizes = np.outer(*[design.widths[: design.node_count]] * 2)
    statistic = weights.sum_blocks(design, coefficients**2 * information)
    precision = weights.sum_blocks(design, information) / block_sizes
    bounds = np.sqrt(compute_max_noncentrality(statistic, block_sizes) / precision)
    as_predictor, as_response = weights.compute_weight_scales(
        design, estimate.parameters, estimate.variance
    )
    bounds *= np.outer(as_predictor[: design.node_count], as_response[: design.node_count])
    bounds = np.nan_to_num(bounds, nan=UNBOUNDED, posinf=UNBOUNDED)
    return design.pairs.symmetrize_estimates(bounds).astype(np.float32)


def _compute_newton_step(
    features: np.ndarray,
    variance: np.ndarray,
    gradient: np.ndarray,
    information: np.ndarray,
    free: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each linear feature's step and information, adjusted for the `free` features."""
    size, weighted = len(information), features[free] * variance
    cross = (features[:size] @ weighted.T).astype(float)
    # A unit prior precision keeps it invertible when the predictors outnumber the rows.
    inverse = solve_ridge(features[free] @ weighted.T)
    projected = cross @ inverse
    adjusted = (information - (projected * cross).sum(1)).clip(1e-6)
    step = (gradient[:size] - projected @ gradient[free]) / adjusted
    is_linear = free < size
    step[free[is_linear]] = (inverse @ gradient[free])[is_linear]
    adjusted[free[is_linear]] = (1 / inverse.diagonal()[is_linear] - 1).clip(1e-6)
    return step, adjusted


@np.errstate(all="ignore")
def _compute_row_derivatives(
    design: Design, estimate: Estimate, features: np.ndarray, dispersion: np.ndarray
) -> Float[np.ndarray, "2 responses rows"]:
    """Return each response's score and variance at `estimate`; zero where it is missing."""
    table, size = design.table, design.starts[design.node_count]
    linear = estimate.coefficients[:, :size].T.astype(np.float32) @ features
    derivatives = np.zeros((2, *linear.shape), np.float32)
    for node, standardizer in enumerate(design.standardizers[: design.node_count]):
        family, responses = standardizer.family, design.get_feature_slice(node)
        distribution, basis = family.distribution, standardizer.basis
        parameters = estimate.parameters[node, : len(family.parameters), None].astype(float)
        natural = design.compute_natural_parameter(node, linear[responses], table.log_exposure)
        for rows in split_rows(len(table.values), len(parameters)):
            x, eta = table.values[rows, node], natural[:, rows].astype(float)
            score = basis @ compute_score(distribution, x, eta, parameters)
            variance = [distribution.compute_variance(eta, parameters, v[:, None]) for v in basis]
            both = np.stack([score, np.stack(variance)]) / dispersion[node]
            is_valid = np.isfinite(both).all(0) & ~np.isnan(x)
            derivatives[:, responses, rows] = np.where(is_valid, both, 0)
    if design.row_weights is not None:
        derivatives *= design.row_weights.astype(np.float32)
    return derivatives
