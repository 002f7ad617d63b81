"""The proposal: a Gibbs scan over a node's working set, with the coefficients integrated out.

It is reversible for the posterior under the quadratic log-likelihood, and never reads the rows. So
its acceptance probability depends only on the error of the quadratic at its two ends.
`docs/sampler.md` has the argument.
"""

import math
from typing import Any

import numpy as np

from mgm_bayes.sampler.kernel import mixture
from mgm_bayes.sampler.kernel.records import (
    EDGE_INCLUDED,
    FIRST_RATE,
    PAIR_EXCLUDED,
    PAIR_INCLUDED,
    SELECTED,
    SWAP_CANDIDATE_COUNT,
    TERM_INCLUDED,
    PriorParameters,
    Workspace,
)
from mgm_bayes.sampler.kernel.tableau import (
    DIAGONAL,
    IS_INCLUDED,
    MEAN,
    PRIOR_MEAN,
    PRIOR_PRECISION,
    RUN_SIZE,
    STATE_SIZE,
    SweepTableau,
    apply_pivot,
    compute_log_bayes_factor,
    rebuild_tableau,
    write_coefficients,
)
from mgm_bayes.support.intrinsics import get_view, to_index
from mgm_bayes.support.jit import make_jitable, njit_indirect, njit_inlined, njit_internal

JOINT_FLIP_PROBABILITY = 0.25
"""The probability of trying two terms that are both included, or both excluded."""
MAX_GROUP_SIZE = 4
"""Two terms, and the paired term of each."""


@make_jitable
def compute_workspace_sizes(part_count: Any, stride: Any, max_span: Any) -> tuple:
    """Return a tableau's largest group, its capacity in pivots, and the doubles that it needs."""
    group = MAX_GROUP_SIZE * max_span
    capacity, side = 2 * (stride + group), group + RUN_SIZE
    by_part = capacity * (stride + 8) + 3 * stride
    return group, capacity, part_count * by_part + STATE_SIZE * stride + side * side + capacity


@njit_inlined
def _make_tableau(quadratic: np.ndarray, terms: Any, workspace: Workspace) -> SweepTableau:
    part_count, stride, max_span = len(quadratic), quadratic.shape[2], 1
    for position in range(len(terms)):
        max_span = max(max_span, terms[position].span)
    group, capacity, _ = compute_workspace_sizes(part_count, stride, max_span)
    doubles = workspace.doubles
    moments_start, side = STATE_SIZE * stride, group + RUN_SIZE
    rows_start = moments_start + part_count * 3 * stride
    submatrix_start = rows_start + part_count * capacity * (stride + 8)
    return SweepTableau(
        quadratic,
        get_view(workspace.integers, MAX_GROUP_SIZE, 1),
        get_view(doubles, rows_start, (part_count, capacity, stride + 8)),
        get_view(doubles, moments_start, (part_count, 3, stride)),
        get_view(doubles, 0, (STATE_SIZE, stride)),
        get_view(doubles, submatrix_start, (side, side)),
        get_view(doubles, submatrix_start + side * side, capacity),
        get_view(workspace.integers, MAX_GROUP_SIZE + 1, group),
    )


@njit_indirect
def propose_scan(
    quadratic: np.ndarray,
    terms: Any,
    current: np.ndarray,
    step_size: float,
    hyperparameters: np.ndarray,
    proposal: np.ndarray,
    control_variates: np.ndarray,
    workspace: Workspace,
    rng: Any,
) -> float:
    """Scan from `current` into `proposal`, and return the change in the quadratic.

    Each term is tried in a group and then each alone, or all of that in reverse. `step_size` is the
    fraction of the terms that is visited, and of the coefficients' variance that is renewed. A
    control variate is a term's indicator less its conditional probability, which has mean zero.
    """
    tableau, normals = _make_tableau(quadratic, terms, workspace), workspace.normals
    prior, group = mixture.make_prior_parameters(hyperparameters), workspace.integers
    rate_log_odds = get_view(hyperparameters, FIRST_RATE, len(hyperparameters) - FIRST_RATE)
    for part in range(len(current)):
        for index in range(current.shape[1]):
            proposal[part, index] = current[part, index]
    _draw_components(tableau, terms, normals, current, prior, control_variates, rng)
    count, is_reversed = len(terms), rng.random() < 0.5
    max_pivot_count = tableau.pivot_rows.shape[1] - len(tableau.flipped)
    for step in range(2 * count):
        if step == 0 or tableau.pivot_count[0] > max_pivot_count:
            if step:
                write_coefficients(tableau, proposal)
            rebuild_tableau(tableau, proposal, 0.0 if step else step_size, rng)
        order = 2 * count - 1 - step if is_reversed else step
        is_alone = order >= count
        position = order - count if is_alone else order
        term, normal = terms[position], normals[position]
        if term.role != SELECTED or (step_size < 1 and rng.random() > step_size):
            continue
        group[0], group_size, control_variate = position, to_index(1), 0.0
        if is_alone and term.size == 1:
            log_odds = _get_log_odds(terms, normals, position, rate_log_odds, prior)
            control_variate, group_size, sign = _draw_single(tableau, term, normal, log_odds, rng)
            group[1] = position
        else:
            sign = normal.sign
            if not is_alone:
                group_size = _choose_group(terms, normals, group, rng)
            if group_size:
                was_included = normal.is_included
                probability = _compute_flip_probability(
                    tableau, terms, normals, group, group_size, rate_log_odds, prior
                )
                is_flipped = 1.0 if rng.random() < probability else 0.0
                if probability >= 0:  # not NaN
                    control_variate = (is_flipped - probability) * (-1.0 if was_included else 1.0)
                group_size = group_size if is_flipped else 0
        for member in range(group_size + 1):
            if not normal.is_included:  # a sign may change only while its term is excluded
                normal.sign, tableau.state[PRIOR_MEAN, term.start] = sign, sign * normal.shift
            if member < group_size:
                _flip_term(tableau, terms[group[member]], normals[group[member]], rng)
        if is_alone:
            control_variates[position, TERM_INCLUDED] = control_variate
            if _get_pair_state(term, normals) != PAIR_INCLUDED:
                control_variates[position, EDGE_INCLUDED] = control_variate
    write_coefficients(tableau, proposal)
    return _compute_change(quadratic, current, proposal)


@njit_inlined
def _draw_components(
    tableau: SweepTableau,
    terms: Any,
    normals: Any,
    coefficients: np.ndarray,
    prior: PriorParameters,
    control_variates: np.ndarray,
    rng: Any,
) -> None:
    for position in range(len(terms)):
        term, normal = terms[position], normals[position]
        control_variates[position, TERM_INCLUDED] = control_variates[position, EDGE_INCLUDED] = 0
        mixture.draw_component(term, coefficients, prior, normal, rng)
        for index in range(term.start, term.start + term.span):
            tableau.state[IS_INCLUDED, index] = normal.is_included
            tableau.state[PRIOR_PRECISION, index] = normal.precision
            tableau.state[PRIOR_MEAN, index] = normal.sign * normal.shift


@njit_inlined
def _choose_group(terms: Any, normals: Any, group: np.ndarray, rng: Any) -> int:
    """Add a swap candidate to the group's one term, and perhaps the paired term of each.

    Returns the group's size, or zero if the flip is not worth trying. Every test gives the same
    answer after the flip, which keeps the proposal symmetric.
    """
    term, size = terms[group[0]], to_index(2)
    group[1] = term.swap_candidates[int(rng.random() * SWAP_CANDIDATE_COUNT)]
    if group[1] < 0:
        return 0
    if group[1] == term.pair:
        return size
    is_same_state = normals[group[0]].is_included == normals[group[1]].is_included
    if is_same_state and rng.random() > JOINT_FLIP_PROBABILITY:
        return 0
    for member in range(2):
        term = terms[group[member]]
        # About how often the paired term is included when this one is.
        if term.pair >= 0 and rng.random() < min(
            0.1 + terms[term.pair].probability / term.probability, 0.8
        ):
            if normals[term.pair].is_included != normals[group[member]].is_included:
                return 0
            group[size], size = term.pair, size + 1
    return size


@njit_internal
def _get_pair_state(term: Any, normals: Any) -> int:
    if term.pair < 0:
        return term.pair
    return PAIR_INCLUDED if normals[term.pair].is_included else PAIR_EXCLUDED


@njit_internal
def _get_log_odds(
    terms: Any, normals: Any, position: int, rate_log_odds: np.ndarray, prior: PriorParameters
) -> float:
    term = terms[position]
    log_odds = mixture.get_conditional_log_odds(
        _get_pair_state(term, normals),
        term.is_spline,
        rate_log_odds[term.rate] + term.log_odds,
        prior,
    )
    return log_odds + term.selection_log_odds + normals[position].log_odds


@njit_inlined
def _draw_single(
    tableau: SweepTableau, term: Any, normal: Any, log_odds: float, rng: Any
) -> tuple[float, int, float]:
    """Draw a one-coefficient term's state: excluded, or included with either sign.

    Returns the control variate, the number of flips that reach that state, and the sign.
    """
    diagonal, score = tableau.moments[0, DIAGONAL, term.start], tableau.moments[0, MEAN, term.start]
    precision = -1 / diagonal if normal.is_included else max(diagonal, 0.0) + normal.precision
    prior_score = normal.precision * normal.shift
    if normal.is_included:
        score = score * precision - normal.sign * prior_score
    sign_log_odds = score * prior_score / precision
    opposite_odds = math.exp(-2 * abs(sign_log_odds))
    fit = (score * score + prior_score * prior_score) / precision - prior_score * normal.shift
    occam = 2 * math.sqrt(precision / normal.precision) / (1 + opposite_odds)
    probability = 1 / (1 + math.exp(-log_odds - fit / 2 - abs(sign_log_odds)) * occam)
    is_included = rng.random() < probability
    agrees = rng.random() * (1 + (opposite_odds if is_included else 1.0)) < 1
    sign = 1.0 if agrees == (sign_log_odds > 0) else -1.0
    flip_count = to_index(is_included != normal.is_included)
    if is_included and normal.is_included and sign != normal.sign and prior_score:
        flip_count = 2
    return (1.0 if is_included else 0.0) - probability, flip_count, sign


@njit_inlined
def _compute_flip_probability(
    tableau: SweepTableau,
    terms: Any,
    normals: Any,
    group: np.ndarray,
    group_size: int,
    rate_log_odds: np.ndarray,
    prior: PriorParameters,
) -> float:
    """By the Gibbs rule for one term, and by the Metropolis rule for several."""
    size, log_ratio = to_index(0), 0.0
    for step in range(2 * group_size):  # the excluded terms, and then the included ones
        position = group[step - group_size if step >= group_size else step]
        term, normal = terms[position], normals[position]
        if (tableau.state[IS_INCLUDED, term.start] > 0) == (step >= group_size):
            log_odds = _get_log_odds(terms, normals, position, rate_log_odds, prior)
            log_ratio += -log_odds if normal.is_included else log_odds
            # The odds of its paired term depend on it, so it is marked as flipped until the end.
            normal.is_included = not normal.is_included
            for index in range(term.start, term.start + term.span):
                tableau.flipped[size], size = index, size + 1
    for member in range(group_size):
        normals[group[member]].is_included = not normals[group[member]].is_included
    ratio = math.exp(log_ratio + compute_log_bayes_factor(tableau, size))
    return 1 / (1 + 1 / ratio) if group_size == 1 else 1.0 if ratio > 1 else ratio


@njit_inlined
def _flip_term(tableau: SweepTableau, term: Any, normal: Any, rng: Any) -> None:
    normal.is_included = not normal.is_included
    for index in range(term.start, term.start + term.span):
        apply_pivot(tableau, to_index(index), 1.0 if normal.is_included else -1.0, rng)


@njit_inlined
def _compute_change(quadratic: np.ndarray, old: np.ndarray, new: np.ndarray) -> float:
    size, change = quadratic.shape[1] - 1, 0.0
    for part in range(len(old)):
        for i in range(size):
            if new[part, i] != old[part, i]:
                slope = 2 * quadratic[part, size, i]
                for j in range(size):
                    slope -= quadratic[part, i, j] * (new[part, j] + old[part, j])
                change += (new[part, i] - old[part, i]) * slope / 2
    return change
