"""The approximate probability of every excluded term, from its score and its information."""

import math
from typing import Any

import numpy as np

from mgm_bayes.sampler.kernel import mixture
from mgm_bayes.sampler.kernel.records import PAIR_EXCLUDED, PAIR_INCLUDED, UNPAIRED
from mgm_bayes.support import simd
from mgm_bayes.support.intrinsics import to_index
from mgm_bayes.support.jit import njit_in_place

QUADRATURE = np.array([[-1.15, -0.32, 0.32, 1.15] * 2, [1] * 4 + [-1] * 4], np.float32)
"""The slab's variance at the midpoints of a standard normal's quartiles, with each of its signs."""
POINT_COUNT = QUADRATURE.shape[1]


@njit_in_place
def approximate_inclusion(
    score: np.ndarray,
    information: np.ndarray,
    design_terms: Any,
    is_in_graph: np.ndarray,
    is_included: np.ndarray,
    log_odds: np.ndarray,
    laplace_scale: np.ndarray,
    has_shared_slab: np.ndarray,
    hyperparameters: np.ndarray,
    probability: np.ndarray,
) -> None:
    """Fill `probability`, which like the arrays from `is_included` on is (nodes, terms).

    `score` is (nodes, features, responses), and `information` is (nodes, features). The slabs may
    have one row for all nodes.
    """
    prior, width = mixture.make_prior_parameters(hyperparameters), score.shape[2]
    zero = simd.zeros(np.float32, POINT_COUNT)
    quantiles, signs = simd.load(QUADRATURE, (0, 0), zero), simd.load(QUADRATURE, (1, 0), zero)
    for node in range(len(score)):
        row = node if len(laplace_scale) > 1 else 0
        for index in range(len(design_terms)):
            term, pair, total = design_terms[index], to_index(UNPAIRED), 0.0
            first, size = term.first_feature, np.int32(term.width * width)
            scale, shift = mixture.get_slab(
                laplace_scale[row, index], has_shared_slab[row, index], size, prior
            )
            for feature in range(first, first + term.width):
                total += width * information[node, feature]
            if term.paired_term >= 0 and is_in_graph[node]:
                pair = PAIR_INCLUDED if is_included[node, term.paired_term] else PAIR_EXCLUDED
            degrees = mixture.choose_degrees_of_freedom(size, scale, total)
            prior_log_odds = mixture.get_conditional_log_odds(
                pair, term.is_spline, log_odds[node, index], prior
            )
            # The Wilson-Hilferty approximation to the quantiles of a χ² variable.
            root = 1 - 2 / (9 * degrees) + quantiles * math.sqrt(2 / (9 * degrees))
            variance = degrees * root * root * root
            precision = 1 / (variance * (scale * scale))
            exponent = prior_log_odds - precision * (shift * shift / 2)
            if degrees != size + 1:
                exponent += mixture.compute_pseudo_prior_correction(size, degrees, 2.0)
                exponent += (size + 1 - degrees) / 2 * simd.log(variance / 2)
            for feature in range(first, first + term.width):
                inverse = 1 / (information[node, feature] + precision)
                exponent += width / 2 * simd.log(precision * inverse)
                for response in range(width):
                    slope = score[node, feature, response] + signs * precision * shift
                    exponent += 0.5 * slope * slope * inverse
            odds = simd.sum_elements(simd.exp(exponent) * (1 / POINT_COUNT))
            probability[node, index] = odds / (1 + odds)
