"""Choose a node's next coefficients from a *window*, and add the outcome to its running sums.

A window is a path of scans in which the current coefficients have a uniformly random position. Each
point is weighted by its true likelihood over its quadratic one. The choice is Metropolized Gibbs
sampling (Liu, 1996), which for a window of one scan is the Metropolis-Hastings rule.
"""

import math
from typing import Any

import numpy as np

from mgm_bayes.regression.symmetrization import compute_or_rule_weight
from mgm_bayes.sampler.kernel.mixture import compute_norm
from mgm_bayes.sampler.kernel.records import (
    EDGE_INCLUDED,
    NORM_SUM,
    OR_RULE_WEIGHT,
    PAIR_INCLUDED,
    TERM_INCLUDED,
)
from mgm_bayes.support.intrinsics import get_view
from mgm_bayes.support.jit import make_jitable, njit_inlined, njit_internal

make_jitable(compute_or_rule_weight)


@njit_inlined
def accept_or_reject(
    terms: Any,
    points: np.ndarray,
    log_ratios: np.ndarray,
    control_variates: np.ndarray,
    acceptance_rate: float,
    negligible: float,
    sums: np.ndarray,
    uniform: float,
) -> int:
    """Return the index of the chosen point. The last of `points` is the current one.

    `sums` gains the expected indicators less their control variates, once for each scan. If every
    proposal is accepted, that leaves conditional probabilities, which are far less noisy.
    Otherwise the control variates are weighted by the usual `acceptance_rate`.
    """
    scan_count, max_log_ratio, total = len(log_ratios), 0.0, 0.0
    for scan in range(scan_count):
        max_log_ratio = max(max_log_ratio, log_ratios[scan])
    for scan in range(scan_count):
        total += math.exp(log_ratios[scan] - max_log_ratio)
    control_weight = 0.0 if negligible else 1 - (1 - acceptance_rate) / scan_count
    current_weight, remaining, selected = math.exp(-max_log_ratio), 1.0, scan_count
    for scan in range(scan_count + 1):
        probability = remaining
        if scan < scan_count:
            weight = math.exp(log_ratios[scan] - max_log_ratio)
            probability = weight / (total + max(current_weight - weight, 0.0))
            remaining -= probability
            if selected == scan_count and uniform > remaining:
                selected = scan
            for position in range(control_variates.shape[1]):
                for kind in range(OR_RULE_WEIGHT):
                    sums[position, kind] -= control_weight * control_variates[scan, position, kind]
        shape = points.shape[1], points.shape[2]
        point = get_view(points, scan * shape[0] * shape[1], shape)
        _add_indicators(terms, point, negligible, scan_count * probability, sums)
    return selected


@njit_inlined
def _add_indicators(
    terms: Any, coefficients: np.ndarray, negligible: float, weight: float, sums: np.ndarray
) -> None:
    for position in range(len(terms)):
        term = terms[position]
        norm = compute_norm(term, coefficients)
        if norm > negligible:
            sums[position, TERM_INCLUDED] += weight
            sums[position, NORM_SUM] += weight * norm
            if term.is_spline:
                sums[position, OR_RULE_WEIGHT] += weight * compute_or_rule_weight(norm)
            if represents_edge(term, terms, coefficients):
                sums[position, EDGE_INCLUDED] += weight


@njit_internal
def represents_edge(term: Any, terms: Any, coefficients: np.ndarray) -> bool:
    """An included edge is counted once: at its linear term if that is included."""
    if not term.is_spline:
        return True
    if term.pair < 0:
        return term.pair != PAIR_INCLUDED
    return compute_norm(terms[term.pair], coefficients) == 0
