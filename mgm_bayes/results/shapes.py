"""The shape of a link: how a column's line and curve together move a neighbour."""

import numpy as np
from jaxtyping import Bool, Float

from mgm_bayes.regression.design import Design
from mgm_bayes.regression.posterior import Posterior

REVERSAL_RATIO = 0.25
"""A partial effect reverses if the smaller of its rise and fall is this fraction of the larger."""
REVERSAL_CONFIDENCE = 0.95
"""The posterior probability of a reversal from which an edge has no sign."""


def compute_effect_features(
    design: Design, column: int, line: Float[np.ndarray, "width points"]
) -> tuple[np.ndarray, Float[np.ndarray, "features points"]]:
    """The indices of a column's line and curve features, and their values along its `line`."""
    index = np.r_[design.get_feature_slice(column)]
    if column not in design.spline_terms:
        return index, line
    spline_basis = design.splines[column](line[0])
    return np.r_[index, design.get_feature_slice(design.spline_terms[column])], np.vstack(
        [line, spline_basis]
    )


def find_reversals(
    design: Design, posterior: Posterior, confidence: float
) -> Bool[np.ndarray, "nodes nodes"]:
    """Which curved pairs both rise and fall, in the regression where the effect varies more.

    The posterior mean says between which knots it rises and between which it falls. A fraction
    `confidence` of the draws that include the edge must reverse over those same intervals.
    """
    curved = posterior.curved > 0.5
    variation, reverses = np.zeros(curved.shape), np.zeros(curved.shape, bool)
    for source, spline in design.splines.items():
        if source >= design.node_count or not len(targets := np.flatnonzero(curved[source])):
            continue
        index, features = compute_effect_features(design, source, np.asarray(spline.knots)[None])
        responses, differences = design.starts[targets], np.diff(features)
        mean_steps = posterior.mean[np.ix_(index, responses)].T @ differences
        cells = responses[:, None] + index * design.response_count
        samples = posterior.draws[:, cells.ravel()].toarray().reshape(-1, *cells.shape)
        reversal_count = _is_reversal(samples @ differences, mean_steps > 0).sum(0)
        confident = reversal_count >= confidence * samples.any(2).sum(0)
        reverses[source, targets] = _is_reversal(mean_steps, mean_steps > 0) & confident
        variation[source, targets] = np.abs(mean_steps).sum(1)
    if design.pairs.is_lagged:
        return reverses
    reverses &= variation >= variation.T
    return reverses | reverses.T


def _is_reversal(steps: np.ndarray, rising: np.ndarray) -> np.ndarray:
    """Whether `steps` rise over the `rising` intervals of the last axis, and fall over the rest."""
    rise, fall = (steps * rising).sum(-1), -(steps * ~rising).sum(-1)
    return np.minimum(rise, fall) > REVERSAL_RATIO * np.maximum(np.maximum(rise, fall), 0)
