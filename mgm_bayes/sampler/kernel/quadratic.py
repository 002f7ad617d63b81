"""The quadratic approximation to each node's log-likelihood, on its working set.

It is a sum over rows of `QuadraticCoefficients`. For a Gaussian node, in the coefficients and the
inverse standard deviation g, the log density is -|g x - eta|² / 2 + (rows - 1) log g. All but the
last term is exactly quadratic, and the complete rows enter through their Gram matrix.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from mgm_bayes.sampler.kernel.likelihood import (
    fill_linear_predictor,
    get_coefficient,
    get_jacobian_power,
)
from mgm_bayes.sampler.kernel.records import CHUNK_ROW_COUNT, RowData, WorkingSets, Workspace
from mgm_bayes.sampler.kernel.swaps import choose_swap_candidates
from mgm_bayes.sampler.kernel.working_set import get_node_views
from mgm_bayes.support import simd
from mgm_bayes.support.intrinsics import get_view
from mgm_bayes.support.jit import njit_in_place, njit_inlined

TILE_ROWS, TILE_COLUMNS = 4, 2
"""So many products are accumulated at once, in registers."""


class QuadraticCoefficients(NamedTuple):
    """A row's log-likelihood as a quadratic in its linear predictor l and free parameters t.

    That is l' slope - l' curvature l / 2 - t' coupling l. Terms in t alone are summed over rows.
    """

    by_row: Float[np.ndarray, " entries"]
    """From a node's `expansion_start`, as rows of a matrix: the slope of each response, its
    curvature with each response of its part, and the coupling of each free parameter."""
    by_parameter: Float[np.ndarray, "nodes free+1 free"]
    """The Hessian in t, and then the linear term."""


@njit_in_place
def add_row_products(
    node_indices: np.ndarray,
    nodes: Any,
    features: np.ndarray,
    by_row: np.ndarray,
    working_sets: WorkingSets,
    buffer: np.ndarray,
    workspace: Workspace,
) -> None:
    """Write the rows' part of each quadratic's lower triangle, in the dtype of `buffer`."""
    zero = simd.zero_register(buffer)
    for index in range(len(node_indices)):
        node, layout = nodes[node_indices[index]], working_sets.layouts[node_indices[index]]
        _, slots, coefficients, quadratic = get_node_views(node, layout, working_sets)
        width, free_count, slot_count = node.width, node.free_count, layout.active_feature_count
        part_width, size = width // node.part_count, layout.active_size
        first_coupling = width + width * part_width
        rows = get_view(by_row, node.expansion_start, (first_coupling + free_count, node.row_count))
        # The right factors are the features and the frozen predictor. The left ones are the
        # features times a curvature, the slope, and the couplings.
        height = (slot_count + 1 + free_count + TILE_ROWS) & -TILE_ROWS
        left = get_view(buffer, 0, (height, CHUNK_ROW_COUNT))
        right = get_view(buffer, height * CHUNK_ROW_COUNT, (height, CHUNK_ROW_COUNT))
        products = get_view(workspace.doubles, 0, (height, height))
        frozen = get_view(workspace.singles, 0, (width, CHUNK_ROW_COUNT))
        frozen_slots = get_view(slots, slot_count, len(slots) - slot_count)
        slopes = get_view(workspace.singles, width * CHUNK_ROW_COUNT, (len(frozen_slots), width))
        for slot in range(len(frozen_slots)):
            for response in range(width):
                slopes[slot, response] = get_coefficient(
                    node, coefficients, slot_count + slot, response
                )
        for response in range(width):
            part, a = response // part_width, response % part_width
            for b in range(a + 1):
                left_count = slot_count + (1 + free_count if a == b else 0)
                for entry in range(height * height):
                    workspace.doubles[entry] = 0
                for start in range(0, node.row_count, CHUNK_ROW_COUNT):
                    row_count = min(CHUNK_ROW_COUNT, node.row_count - start)
                    fill_linear_predictor(features, frozen_slots, slopes, start, row_count, frozen)
                    first_curvature = width + response * part_width
                    for row in range(0, row_count, len(zero)):
                        slope = simd.load(rows, (response, start + row), zero)
                        for other in range(part_width):
                            curvature = simd.load(
                                rows, (first_curvature + other, start + row), zero
                            )
                            offset = simd.load(frozen, (part * part_width + other, row), zero)
                            slope -= curvature * offset
                        simd.store(left, (slot_count, row), slope)
                        simd.store(right, (slot_count, row), simd.load(frozen, (0, row), zero))
                        for free in range(free_count):
                            coupling = simd.load(rows, (first_coupling + free, start + row), zero)
                            simd.store(left, (slot_count + 1 + free, row), coupling)
                    for slot in range(slot_count):
                        for row in range(0, row_count, len(zero)):
                            values = simd.load(features, (slots[slot], start + row), zero)
                            curvature = simd.load(rows, (first_curvature + b, start + row), zero)
                            simd.store(right, (slot, row), values)
                            simd.store(left, (slot, row), values * curvature)
                    _multiply_lower(left, right, left_count, slot_count + 1, row_count, products)
                for i in range(slot_count):
                    first = free_count + i * part_width
                    for j in range(i + 1):
                        second = free_count + j * part_width
                        quadratic[part, first + a, second + b] = products[i, j]
                        quadratic[part, first + b, second + a] = products[i, j]
                    if a == b:
                        quadratic[part, size, first + a] = products[slot_count, i]
                for free in range(free_count):
                    quadratic[0, size, free] = -products[slot_count + 1 + free, slot_count]
                    for j in range(slot_count):
                        quadratic[0, free_count + j, free] = products[slot_count + 1 + free, j]


@njit_inlined
def _multiply_lower(
    left: np.ndarray,
    right: np.ndarray,
    left_count: int,
    right_count: int,
    length: int,
    products: np.ndarray,
) -> None:
    """Add the lower triangle of left @ right.T to `products`. Other entries become arbitrary."""
    zero = simd.zero_register(left)
    for i in range(0, left_count, TILE_ROWS):
        for j in range(0, min(i + TILE_ROWS, right_count), TILE_COLUMNS):
            s00 = s10 = s20 = s30 = s01 = s11 = s21 = s31 = zero
            for k in range(0, length, len(zero)):
                r0, r1 = simd.load(right, (j, k), zero), simd.load(right, (j + 1, k), zero)
                l0, l1 = simd.load(left, (i, k), zero), simd.load(left, (i + 1, k), zero)
                l2, l3 = simd.load(left, (i + 2, k), zero), simd.load(left, (i + 3, k), zero)
                s00, s10, s20, s30 = s00 + l0 * r0, s10 + l1 * r0, s20 + l2 * r0, s30 + l3 * r0
                s01, s11, s21, s31 = s01 + l0 * r1, s11 + l1 * r1, s21 + l2 * r1, s31 + l3 * r1
            products[i, j] += simd.sum_elements(s00)
            products[i + 1, j] += simd.sum_elements(s10)
            products[i + 2, j] += simd.sum_elements(s20)
            products[i + 3, j] += simd.sum_elements(s30)
            products[i, j + 1] += simd.sum_elements(s01)
            products[i + 1, j + 1] += simd.sum_elements(s11)
            products[i + 2, j + 1] += simd.sum_elements(s21)
            products[i + 3, j + 1] += simd.sum_elements(s31)


@njit_in_place
def complete_quadratics(
    nodes: Any,
    tunings: Any,
    data: RowData,
    gram: np.ndarray,
    cross_products: np.ndarray,
    intercept_feature: int,
    by_parameter: np.ndarray,
    expansion_points: np.ndarray,
    working_sets: WorkingSets,
    workspace: Workspace,
    rng: Any,
) -> None:
    """Add the Gram matrix and the free parameters, symmetrise, and choose the swap candidates."""
    for node_index in range(len(nodes)):
        node, layout = nodes[node_index], working_sets.layouts[node_index]
        terms, slots, coefficients, quadratic = get_node_views(node, layout, working_sets)
        size, free_count = layout.active_size, node.free_count
        for j in range(free_count):
            quadratic[0, size, j] += by_parameter[node_index, -1, j]
            for i in range(free_count):
                quadratic[0, i, j] = by_parameter[node_index, i, j]
        if node.is_gaussian and free_count:
            power, point = get_jacobian_power(node), expansion_points[node_index]
            quadratic[0, 0, 0] += power / (point * point)
            quadratic[0, size, 0] += 2 * power / point
        if node.is_gaussian and len(gram):
            basis, row = data.bases[node.basis_start], node.cross_product_row
            natural = data.constants[node.first_response, 0]
            inverse_std = np.exp(-data.parameters[node_index, 0])
            for i in range(free_count, layout.size):
                feature = slots[i - free_count]
                cross_product = basis * cross_products[row, feature]
                if i >= size:
                    if free_count:
                        quadratic[0, size, 0] += cross_product * coefficients[0, i]
                    continue
                if free_count:
                    quadratic[0, i, 0] -= cross_product
                else:
                    quadratic[0, size, i] += cross_product * inverse_std
                for j in range(free_count, i + 1):
                    quadratic[0, i, j] += basis * basis * gram[feature, slots[j - free_count]]
                offset = natural * gram[feature, intercept_feature]
                for j in range(size, layout.size):
                    offset += basis * coefficients[0, j] * gram[feature, slots[j - free_count]]
                quadratic[0, size, i] -= basis * offset
        temperature = 1 / tunings[node_index].dispersion
        for part in range(node.part_count):
            for i in range(size):
                quadratic[part, size, i] *= temperature
                for j in range(i + 1):
                    entry = quadratic[part, i, j] * temperature
                    quadratic[part, i, j] = quadratic[part, j, i] = entry
        active_terms = get_view(terms, 0, layout.active_term_count)
        choose_swap_candidates(quadratic, active_terms, workspace.doubles, rng)
