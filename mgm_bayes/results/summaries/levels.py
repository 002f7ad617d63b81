"""An edge's block of coefficients, read level by level."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.regression import weights
from mgm_bayes.results import draws
from mgm_bayes.results.posterior_network import PosteriorNetwork


def compute_level_weights(
    fit: PosteriorNetwork, a: Hashable, b: Hashable, interval: float
) -> pd.DataFrame:
    levels, source, target = (
        draws.compute_tail_probabilities(interval),
        fit.get_node_index(a),
        fit.get_node_index(b),
    )
    if source == target and not fit.design.pairs.is_lagged:
        raise InputError(f"Column {a!r} is given twice; an edge needs two different columns.")
    (source_labels, left), (target_labels, right) = (
        _get_level_contrasts(fit, source),
        _get_level_contrasts(fit, target),
    )
    mean, samples = _get_coefficient_block(fit, source, target)
    if fit.design.pairs.has_two_estimates(source, target):
        reverse_mean, reverse_drawn = _get_coefficient_block(fit, target, source)
        mean = (mean + reverse_mean.T) / 2
        samples = np.concatenate([samples, reverse_drawn.swapaxes(1, 2)])
    lower, upper = np.quantile(left @ samples @ right.T, levels, axis=0)
    return pd.DataFrame(
        {
            "source_level": pd.Series([x for x in source_labels for _ in right], dtype=object),
            "target_level": pd.Series(target_labels * len(left), dtype=object),
            "weight": (left @ mean @ right.T).ravel(),
            "lower": lower.ravel(),
            "upper": upper.ravel(),
        }
    )


def _get_coefficient_block(
    fit: PosteriorNetwork, predictor: int, response: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the draws of one regression's block, between the two columns' responses."""
    design, posterior = fit.design, fit.posterior
    rows, columns = design.get_feature_slice(predictor), design.get_feature_slice(response)
    cells = np.r_[rows][:, None] * design.response_count + np.r_[columns]
    samples = posterior.draws[:, cells.ravel()].toarray().reshape(-1, *cells.shape)
    return (
        posterior.mean[rows, columns]
        * weights.compute_scale_ratio(design, fit.estimate.parameters)[predictor],
        samples
        * weights.compute_scale_ratio(design, posterior.parameters)[:, predictor, None, None],
    )


def _get_level_contrasts(fit: PosteriorNetwork, node: int) -> tuple[list[Hashable], np.ndarray]:
    """Labels, and for each the direction in the node's responses that it stands for."""
    column, standardizer = fit.table.nodes[node], fit.design.standardizers[node]
    if column.family.width == 1:
        return [None], np.sqrt(fit.posterior.variance[node]).reshape(1, 1)
    if column.levels is None or column.family.values is None:
        return [f"statistic {k + 1}" for k in range(column.family.width)], standardizer.basis.T
    features = standardizer.compute_features(column.family.values).T
    return list(column.levels), features - features.mean(0)
