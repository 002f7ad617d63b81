"""The probabilities of an edge and of its spline, from the nodewise regressions that estimate it.

Two regressions count equally, with one exception. Where y is U-shaped in x, the mean of x is the
same at every y, so the regression of x finds nothing however many rows it has. The mean therefore
gives way to the OR rule when one regression has a large spline term. Small ones get no such weight,
as they are often a proxy for an interaction.
"""

import numpy as np

from mgm_bayes.regression.pairs import Pairs

SMALL_SPLINE_NORM, LARGE_SPLINE_NORM = 0.15, 0.3


def compute_or_rule_weight(spline_norm: np.ndarray) -> np.ndarray:
    """Return the weight of the OR rule against the mean, from 0 to 1."""
    weight = (spline_norm - SMALL_SPLINE_NORM) / (LARGE_SPLINE_NORM - SMALL_SPLINE_NORM)
    return np.minimum(np.maximum(weight, 0), 1)


def symmetrize_probability(
    pairs: Pairs, inclusion: np.ndarray, or_rule_weight: np.ndarray | None
) -> np.ndarray:
    """Return each edge's probability, from nodewise posterior means."""
    if or_rule_weight is not None:
        inclusion = inclusion + or_rule_weight * pairs.two_estimate_mask * (1 - inclusion.T)
    return pairs.symmetrize_estimates(inclusion)


def compute_spline_probability(
    pairs: Pairs, edge_probability: np.ndarray, inclusion: np.ndarray, spline_inclusion: np.ndarray
) -> np.ndarray:
    """Return the probability that each edge has a spline term, in either of its regressions."""
    if pairs.is_lagged:
        return np.minimum(spline_inclusion, edge_probability)
    fraction = _compute_union(spline_inclusion) / (_compute_union(inclusion) + 1e-30)
    return edge_probability * fraction.clip(max=1)


def _compute_union(probability: np.ndarray) -> np.ndarray:
    probability = probability.clip(0, 1).astype(float)
    return probability + probability.T - probability * probability.T
