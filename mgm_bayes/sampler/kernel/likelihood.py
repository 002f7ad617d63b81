"""A node's true log-likelihood, at coefficients that are mostly zero."""

import math
from typing import Any

import numpy as np

from mgm_bayes.sampler.kernel.records import CHUNK_ROW_COUNT, ROW_ALIGNMENT, RowData, Workspace
from mgm_bayes.support import simd
from mgm_bayes.support.intrinsics import call_kernel, get_view, to_index
from mgm_bayes.support.jit import njit_in_place, njit_indirect, njit_inlined, njit_internal


@njit_internal
def get_coefficient(node: Any, coefficients: np.ndarray, slot: int, response: int) -> float:
    """Return the coefficient of the node's feature number `slot`, for one response."""
    if node.part_count > 1:
        return coefficients[response, slot]
    return coefficients[0, node.free_count + slot * node.width + response]


@njit_internal
def collect_slopes(
    node: Any,
    bases: np.ndarray,
    features: np.ndarray,
    coefficients: np.ndarray,
    workspace: Workspace,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the included features, and their slopes on the natural parameters."""
    width, count = node.width, 0
    basis = get_view(bases, node.basis_start, (width, width))
    slopes = get_view(workspace.singles, width * CHUNK_ROW_COUNT, (len(features), width))
    for slot in range(len(features)):
        if get_coefficient(node, coefficients, slot, to_index(0)) != 0:
            for statistic in range(width):
                slope = 0.0
                for response in range(width):
                    coefficient = get_coefficient(node, coefficients, slot, response)
                    slope += coefficient * basis[response, statistic]
                slopes[count, statistic] = slope
            workspace.integers[count], count = features[slot], count + 1
    return get_view(workspace.integers, 0, count), slopes


@njit_internal
def fill_linear_predictor(
    features: np.ndarray,
    included: np.ndarray,
    slopes: np.ndarray,
    start: int,
    row_count: int,
    linear: np.ndarray,
) -> None:
    """Set linear[:, :row_count] = slopes.T @ features[included, start : start + row_count]."""
    for row in range(0, row_count, ROW_ALIGNMENT):
        for response in range(slopes.shape[1]):
            total = simd.zeros(np.float32, ROW_ALIGNMENT)
            for index in range(len(included)):
                values = simd.load(features, (included[index], start + row), total)
                total += slopes[index, response] * values
            simd.store(linear, (response, row), total)


@njit_inlined
def collect_parameters(
    node_index: int, node: Any, data: RowData, coefficients: np.ndarray, workspace: Workspace
) -> np.ndarray:
    """Return the distribution's parameters, with the free ones taken from `coefficients`."""
    parameters = get_view(workspace.doubles, 0, node.parameter_count)
    for index in range(node.parameter_count):
        parameters[index] = data.parameters[node_index, index]
    for index in range(node.free_count):
        value = -math.log(coefficients[0, index]) if node.is_gaussian else coefficients[0, index]
        parameters[data.free_indices[node_index, index]] = value
    return parameters


@njit_indirect
def compute_log_likelihood(
    node_index: int,
    nodes: Any,
    address: int,
    data: RowData,
    features: np.ndarray,
    coefficients: np.ndarray,
    workspace: Workspace,
) -> float:
    """For a non-Gaussian node, up to a constant. It is not finite outside the domain."""
    node, total, padded_count = nodes[node_index], 0.0, data.features.shape[1]
    included, slopes = collect_slopes(node, data.bases, features, coefficients, workspace)
    parameters = collect_parameters(node_index, node, data, coefficients, workspace)
    for index in range(node.free_count):
        total += coefficients[0, index] * data.level_weights[node_index, index]
    scratch = get_view(workspace.doubles, len(parameters), len(workspace.doubles) - len(parameters))
    linear = get_view(workspace.singles, 0, (node.width, CHUNK_ROW_COUNT))
    for start in range(0, padded_count, CHUNK_ROW_COUNT):
        row_count = min(CHUNK_ROW_COUNT, padded_count - start)
        fill_linear_predictor(data.features, included, slopes, start, row_count, linear)
        chunk = (
            linear,
            get_view(
                data.statistics, node.statistic_row * padded_count, (node.width, padded_count)
            ),
            get_view(data.weights, node.weight_row * padded_count, padded_count),
            get_view(data.offsets, node.offset_row * padded_count, padded_count),
            get_view(data.constants, 2 * node.first_response, (node.width, 2)),
            start,
            row_count,
        )
        total += call_kernel(address, (chunk, parameters, scratch))
    return total


@njit_internal
def get_jacobian_power(node: Any) -> float:
    """A Gaussian's density has this power of g = 1 / σ, under the flat prior on log g."""
    return max(node.weight_sum - 1, 1.0)


@njit_internal
def compute_gaussian_remainder(node: Any, inverse_std: float, expansion_point: float) -> float:
    """Return the log-likelihood less its quadratic, in which only log g is approximated."""
    if not node.free_count:
        return 0.0
    ratio = max(inverse_std / expansion_point, 1e-300)
    return get_jacobian_power(node) * (math.log(ratio) + ratio * (ratio / 2 - 2))


@njit_in_place
def add_linear_predictors(
    indices: np.ndarray,
    values: np.ndarray,
    response_rows: np.ndarray,
    features: np.ndarray,
    linear: np.ndarray,
) -> None:
    """Add `SparseCoefficients` times the features to each response's row of `linear`, unless -1."""
    for entry in range(len(indices)):
        target, feature = (
            response_rows[indices[entry] // len(features)],
            indices[entry] % len(features),
        )
        if target >= 0:
            zero = simd.zeros(np.float32, ROW_ALIGNMENT)
            for row in range(0, linear.shape[1], ROW_ALIGNMENT):
                change = values[entry] * simd.load(features, (feature, row), zero)
                simd.store(linear, (target, row), simd.load(linear, (target, row), zero) + change)
