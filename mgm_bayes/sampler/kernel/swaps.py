"""Choose the terms that are proposed to flip together: those that are similar and uncertain."""

import math
from typing import Any

import numpy as np

from mgm_bayes.sampler.kernel.records import SELECTED, SWAP_CANDIDATE_COUNT
from mgm_bayes.support.intrinsics import get_view, to_index
from mgm_bayes.support.jit import njit_inlined

PAIR_SIMILARITY = 0.2
"""The similarity given to a linear term and its spline term, which are uncorrelated."""
MIN_TOTAL_WEIGHT = 0.05
"""A term whose candidates weigh less than this in total is sometimes given none."""


@njit_inlined
def choose_swap_candidates(
    quadratic: np.ndarray, terms: Any, doubles: np.ndarray, rng: Any
) -> None:
    """Set each term's `information` and `swap_candidates`, independently of the coefficients."""
    size, count = quadratic.shape[1] - 1, len(terms)
    inverse_diagonal, squared_correlations = (
        get_view(doubles, 0, size),
        get_view(doubles, size, size),
    )
    uncertainty = get_view(doubles, 2 * size, count)
    cumulative_weights = get_view(doubles, 2 * size + count, count)
    for index in range(size):
        inverse_diagonal[index] = 1 / (quadratic[0, index, index] + 1e-15)
    for position in range(count):
        term = terms[position]
        variance = term.probability * (1 - term.probability) if term.role == SELECTED else 0.0
        uncertainty[position] = 2 * math.sqrt(variance)
    for position in range(count):
        term, total = terms[position], 0.0
        term.information = 0.0
        for other in range(size):
            squared_correlations[other] = 0
        for index in range(term.start, term.start + term.span):
            for part in range(len(quadratic)):
                term.information += quadratic[part, index, index]
            scale = inverse_diagonal[index]
            for other in range(size):
                entry = quadratic[0, index, other]
                squared_correlations[other] += entry * entry * scale * inverse_diagonal[other]
        for candidate in range(count):
            if candidate != position:
                similarity = PAIR_SIMILARITY if candidate == term.pair else 0.0
                index = to_index(terms[candidate].start)
                while index < terms[candidate].start + terms[candidate].span:
                    similarity, index = similarity + squared_correlations[index], index + 1
                total += similarity * similarity * uncertainty[position] * uncertainty[candidate]
            cumulative_weights[candidate] = total
        for choice in range(SWAP_CANDIDATE_COUNT):
            threshold, candidate = rng.random() * max(total, MIN_TOTAL_WEIGHT), to_index(-1)
            if threshold < total:
                candidate = 0
                while cumulative_weights[candidate] <= threshold:
                    candidate += 1
            term.swap_candidates[choice] = candidate
