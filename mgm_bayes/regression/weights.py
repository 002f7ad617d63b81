"""From the coefficients of the regressions to edge weights on one scale.

Node r's regression on t and t's regression on r estimate the same interaction theta between their
statistics. The weight is theta * s_r * s_t, with s the conditional standard deviation of a
statistic, which is the partial correlation when both are Gaussian. Where a statistic is a vector,
the weight is the Frobenius norm of the block, in coordinates in which no level is special.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from mgm_bayes.families import Family
from mgm_bayes.regression.design import Design

SIGNS = ("none", "positive", "negative", "undefined")


@dataclass(frozen=True)
class Estimate:
    """One value of every parameter: a posterior mean, or a lasso solution."""

    coefficients: Float[np.ndarray, "features responses"]
    """The design's W."""
    parameters: Float[np.ndarray, "columns longest"]
    """Each distribution's parameters, padded at the end."""
    variance: Float[np.ndarray, " columns"]
    """The mean conditional variance of a column's responses."""


def get_fitted_families(design: Design, parameters: np.ndarray) -> list[Family]:
    """Each column's family, with its learned parameters fixed at the given values."""
    return [
        standardizer.family.with_parameters(column_parameters)
        if standardizer.family.has_free_parameters
        else standardizer.family
        for standardizer, column_parameters in zip(design.standardizers, parameters, strict=True)
    ]


def compute_scale_ratio(
    design: Design, parameters: Float[np.ndarray, "*draws columns longest"]
) -> Float[np.ndarray, "*draws columns"]:
    """A column's features over its responses.

    Features are made once, at the starting parameters, while responses follow the learned ones.
    """
    ratios = [
        standardizer.family.distribution.compute_inverse_scale(standardizer.family.parameters)
        / standardizer.family.distribution.compute_inverse_scale(column_parameters)
        for standardizer, column_parameters in zip(
            design.standardizers, np.moveaxis(parameters, (-2, -1), (0, 1)), strict=True
        )
    ]
    return np.stack(ratios, axis=-1)


def compute_weight_scales(
    design: Design, parameters: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By column: what a coefficient is multiplied by for its predictor, and for its response."""
    std = np.sqrt(variance)
    return compute_scale_ratio(design, parameters) * std, std


def compute_edge_blocks(
    design: Design, coefficients: np.ndarray, as_predictor: np.ndarray, as_response: np.ndarray
) -> Float[np.ndarray, "responses responses"]:
    """Return the nodes' linear terms, scaled by column and averaged within each pair."""
    size = design.starts[design.node_count]
    column = design.feature_terms[:size]
    nodewise = coefficients[:size, :size] * as_predictor[column, None]
    nodewise *= as_response[column]
    return design.pairs.symmetrize_estimates(nodewise, column)


def has_sign(design: Design) -> Bool[np.ndarray, "nodes nodes"]:
    """Whether both statistics are scalar."""
    scalar = design.widths[: design.node_count] == 1
    return np.outer(scalar, scalar)


def classify_signs(weight: np.ndarray, signed: np.ndarray) -> pd.Categorical:
    codes = np.where(signed, (weight > 0) + np.int8(2) * (weight < 0), SIGNS.index("undefined"))
    return pd.Categorical.from_codes(codes, pd.Index(SIGNS))


def sum_blocks(design: Design, by_response: np.ndarray) -> Float[np.ndarray, "nodes nodes"]:
    """The sum over each pair of nodes' block of a (responses, responses) matrix."""
    starts, size = design.starts[: design.node_count], design.starts[design.node_count]
    if size == design.node_count:
        return by_response[:size, :size]
    return np.add.reduceat(np.add.reduceat(by_response[:size, :size], starts, 0), starts, 1)


def compute_edge_weights(design: Design, estimate: Estimate) -> Float[np.ndarray, "nodes nodes"]:
    """Return those of the linear terms: signed between scalar statistics, and a norm otherwise."""
    scales = compute_weight_scales(design, estimate.parameters, estimate.variance)
    blocks = compute_edge_blocks(design, estimate.coefficients, *scales)
    if len(blocks) == design.node_count:
        return blocks
    # The order of the sums must not break symmetry.
    squares = design.pairs.symmetrize_estimates(sum_blocks(design, blocks**2))
    starts = design.starts[: design.node_count]
    return np.where(has_sign(design), blocks[np.ix_(starts, starts)], np.sqrt(squares))
