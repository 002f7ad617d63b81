"""Draw each node's working set: the random subset of terms that it updates in a block of sweeps.

An included term is selected, and an excluded one with a probability that grows with its posterior
probability. A selected term's odds are divided by that, which leaves the posterior invariant. So a
scan is cheap however wide the table is. A node with very many included terms freezes some of them.
"""

from typing import Any

import numpy as np

from mgm_bayes.regression.hyperprior import FORCED_LOG_ODDS
from mgm_bayes.sampler.kernel.records import (
    PAIR_EXCLUDED,
    PAIR_INCLUDED,
    UNPAIRED,
    WorkingSets,
)
from mgm_bayes.sampler.kernel.tableau import TILE_SIZE
from mgm_bayes.support.intrinsics import get_view
from mgm_bayes.support.jit import make_jitable, njit_in_place, njit_internal


@make_jitable
def compute_selection_probability(oversampling: Any, exploration: Any, probability: Any) -> Any:
    """For an excluded term, as a fraction of its node's `active_fraction`."""
    return np.minimum(oversampling * probability + exploration, 1.0)


@njit_internal
def get_node_views(
    node: Any, layout: Any, working_sets: WorkingSets
) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
    """Return one node's terms, features, coefficients and quadratic."""
    quadratic_shape = node.part_count, layout.active_size + 1, layout.stride
    return (
        get_view(working_sets.terms, layout.term_start, layout.term_count),
        get_view(working_sets.features, layout.feature_start, layout.feature_count),
        get_view(
            working_sets.coefficients, layout.coefficient_start, (node.part_count, layout.size)
        ),
        get_view(working_sets.quadratics, layout.quadratic_start, quadratic_shape),
    )


@njit_in_place
def select_terms(
    nodes: Any,
    tunings: Any,
    design_terms: Any,
    feature_terms: np.ndarray,
    log_odds: np.ndarray,
    probability: np.ndarray,
    state_indices: np.ndarray,
    is_included: np.ndarray,
    frozen: np.ndarray,
    layouts: Any,
    selected: np.ndarray,
    rng: Any,
) -> None:
    """Fill `layouts`, and `selected` with each entry's design term.

    `state_indices` is as in `SparseCoefficients`. `is_included` and `frozen` are scratch arrays
    with an element for each design term, and the first must start as false.
    """
    total_features, cursor = len(feature_terms), 0
    for node_index in range(len(nodes)):
        node, tuning, layout = nodes[node_index], tunings[node_index], layouts[node_index]
        end = (node.first_response + node.width) * total_features
        while cursor < len(state_indices) and state_indices[cursor] < end:
            is_included[feature_terms[state_indices[cursor] % total_features]] = True
            cursor += 1
        count, frozen_count, feature_count, frozen_feature_count = 1, 0, 0, 0
        selected[layout.term_start] = -1
        for index in range(len(design_terms)):
            is_present = is_included[index] or log_odds[node_index, index] > FORCED_LOG_ODDS / 2
            threshold, is_included[index] = tuning.active_fraction, False
            if not is_present:
                if log_odds[node_index, index] < -FORCED_LOG_ODDS / 2:
                    continue
                threshold *= compute_selection_probability(
                    tuning.oversampling, tuning.exploration, float(probability[node_index, index])
                )
            if threshold >= 1 or design_terms[index].is_intercept or rng.random() < threshold:
                selected[layout.term_start + count], count = index, count + 1
                feature_count += design_terms[index].width
            elif is_present:
                frozen[frozen_count], frozen_count = index, frozen_count + 1
                frozen_feature_count += design_terms[index].width
        for index in range(frozen_count):
            selected[layout.term_start + count + index] = frozen[index]
        part_width, following = node.width // node.part_count, layouts[node_index + 1]
        layout.active_term_count, layout.term_count = count, count + frozen_count
        layout.active_feature_count = feature_count
        layout.feature_count = feature_count + frozen_feature_count
        layout.active_size = node.free_count + feature_count * part_width
        layout.size = node.free_count + layout.feature_count * part_width
        layout.stride = (layout.active_size + TILE_SIZE - 1) & -TILE_SIZE
        following.term_start = layout.term_start + layout.term_count
        following.feature_start = layout.feature_start + layout.feature_count
        following.coefficient_start = layout.coefficient_start + node.part_count * layout.size
        quadratic_size = node.part_count * (layout.active_size + 1) * layout.stride
        following.quadratic_start = layout.quadratic_start + quadratic_size


@njit_in_place
def lay_out_terms(
    nodes: Any,
    design_terms: Any,
    selected: np.ndarray,
    working_sets: WorkingSets,
    positions: np.ndarray,
    total_features: int,
    coefficient_indices: np.ndarray,
) -> None:
    """Fill the features, each term's position and pair, and each coefficient's flat index.

    `positions` is scratch, with a zero for each design term. A free parameter's index is left.
    """
    for node_index in range(len(nodes)):
        node, layout = nodes[node_index], working_sets.layouts[node_index]
        terms, features, _, _ = get_node_views(node, layout, working_sets)
        part_width, slot = node.width // node.part_count, 0
        terms[0].span = terms[0].size = node.free_count
        terms[0].design_index, terms[0].pair, terms[0].node = -1, UNPAIRED, node_index
        for position in range(1, len(terms)):
            term, index = terms[position], selected[layout.term_start + position]
            source, positions[index] = design_terms[index], position
            term.node, term.design_index = node_index, index
            term.start, term.span = node.free_count + slot * part_width, source.width * part_width
            term.size = source.width * node.width
            term.is_spline, term.is_edge = source.is_spline, source.is_edge
            for feature in range(source.first_feature, source.first_feature + source.width):
                for response in range(node.width):
                    start = layout.coefficient_start + response // part_width * layout.size
                    start += node.free_count + slot * part_width + response % part_width
                    first_index = (node.first_response + response) * total_features
                    coefficient_indices[start] = first_index + feature
                features[slot], slot = feature, slot + 1
        for position in range(1, len(terms)):
            term = terms[position]
            term.pair, paired_term = UNPAIRED, design_terms[term.design_index].paired_term
            if paired_term >= 0 and node.is_in_graph:
                term.pair = positions[paired_term] or PAIR_EXCLUDED
                if term.pair >= layout.active_term_count:
                    term.pair = PAIR_INCLUDED
        for position in range(1, len(terms)):
            positions[terms[position].design_index] = 0
