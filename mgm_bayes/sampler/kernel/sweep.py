"""Blocks of sweeps. A sweep updates every node's coefficients, and then the hyperparameters."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numba import types

from mgm_bayes.sampler.kernel.acceptance import accept_or_reject
from mgm_bayes.sampler.kernel.hyperparameters import (
    EDGE_COUNT,
    SINGLE_COUNT,
    HyperpriorConstants,
    count_included_terms,
    update_hyperparameters,
)
from mgm_bayes.sampler.kernel.likelihood import compute_gaussian_remainder, compute_log_likelihood
from mgm_bayes.sampler.kernel.records import SUM_COUNT, RowData, WorkingSets, Workspace
from mgm_bayes.sampler.kernel.scan import propose_scan
from mgm_bayes.sampler.kernel.signatures import (
    DOUBLE_ROWS,
    DOUBLES,
    GENERATOR,
    INTEGERS,
    NODES,
    ROW_DATA,
    TERMS,
    WORKSPACE,
)
from mgm_bayes.sampler.kernel.working_set import get_node_views
from mgm_bayes.support.intrinsics import call_kernel, get_kernel_address, get_view
from mgm_bayes.support.jit import njit_in_place, njit_inlined, njit_internal

MAX_WINDOW = 32
"""The scans in a window, at a step size of one. Short steps mean that the quadratic holds only
nearby, so they get short windows."""
MAX_HALVINGS = 8
REJECTED = -1e30

SAMPLE, GREEDY, ASCEND = range(3)
"""The modes of a sweep. GREEDY accepts any proposal that raises the likelihood, and ASCEND halves a
proposal until it gains a fair part of what the quadratic predicts. Neither is a valid sampler."""


class SweepInput(NamedTuple):
    nodes: np.ndarray
    tunings: np.ndarray
    scan_counts: Int[np.ndarray, " nodes"]
    expansion_points: Float[np.ndarray, " nodes"]
    """The inverse standard deviation at which a Gaussian's logarithm is expanded."""
    addresses: Int[np.ndarray, " nodes+2"]
    """Each node's distribution kernel, then `compute_log_likelihood`, then `propose_scan`."""
    mode: int


class SweepOutput(NamedTuple):
    coefficients: Float[np.ndarray, "sweeps coefficients"]
    hyperparameters: Float[np.ndarray, "sweeps hyperparameters"]
    """With the number of included edge terms in place of the final zero."""
    term_sums: Float[np.ndarray, "terms sums"]
    acceptance_sums: Float[np.ndarray, " nodes"]
    """Both are sums over the scans."""


class SweepBuffers(NamedTuple):
    points: np.ndarray
    control_variates: np.ndarray
    window: Float[np.ndarray, "2 scans"]
    """Each proposal's log acceptance ratio and log-likelihood."""
    log_likelihoods: Float[np.ndarray, " nodes"]
    counts: np.ndarray
    """The sufficient statistics of the hyperparameters."""


@cache
def load_scan_address() -> int:
    inputs = types.float64[:, :, ::1], TERMS, DOUBLE_ROWS, types.float64, DOUBLES
    return get_kernel_address(propose_scan, *inputs, DOUBLE_ROWS, DOUBLE_ROWS, WORKSPACE, GENERATOR)


@cache
def load_log_likelihood_address() -> int:
    inputs = types.int64, NODES, types.int64, ROW_DATA, INTEGERS, DOUBLE_ROWS, WORKSPACE
    return get_kernel_address(compute_log_likelihood, *inputs)


@njit_in_place
def run_sweeps(
    given: SweepInput,
    data: RowData,
    constants: HyperpriorConstants,
    working_sets: WorkingSets,
    hyperparameters: np.ndarray,
    output: SweepOutput,
    buffers: SweepBuffers,
    workspace: Workspace,
    rng: Any,
) -> None:
    """Run a sweep for each row of `output`, updating the coefficients and `hyperparameters`."""
    counts = buffers.counts
    for sweep in range(len(output.coefficients)):
        for index in range(SINGLE_COUNT + 1 + len(constants.trial_counts)):
            counts[index] = 0
        for node_index in range(len(given.nodes)):
            node, layout = given.nodes[node_index], working_sets.layouts[node_index]
            views = get_node_views(node, layout, working_sets)
            if sweep == 0:
                buffers.log_likelihoods[node_index] = _evaluate_point(
                    given, node_index, data, views[1], views[2], workspace
                )
            _update_node(
                given, node_index, layout, views, data, hyperparameters, constants.negligible,
                output, buffers, workspace, rng,
            )  # fmt: skip
            if node.is_in_graph:
                count_included_terms(views[0], views[2], constants, counts)
        if given.mode != ASCEND:
            update_hyperparameters(hyperparameters, counts, constants, rng)
        for index in range(len(working_sets.coefficients)):
            output.coefficients[sweep, index] = working_sets.coefficients[index]
        for index in range(len(hyperparameters)):
            output.hyperparameters[sweep, index] = hyperparameters[index]
        output.hyperparameters[sweep, -1] = counts[EDGE_COUNT]


@njit_internal
def _evaluate_point(
    given: SweepInput,
    node_index: int,
    data: RowData,
    features: np.ndarray,
    coefficients: np.ndarray,
    workspace: Workspace,
) -> float:
    """Return the tempered log-likelihood; for a Gaussian, only its excess over the quadratic."""
    node = given.nodes[node_index]
    if node.is_gaussian:
        point = given.expansion_points[node_index]
        return compute_gaussian_remainder(node, coefficients[0, 0], point)
    address = given.addresses[node_index]
    arguments = node_index, given.nodes, address, data, features, coefficients, workspace
    return call_kernel(given.addresses[-2], arguments) / given.tunings[node_index].dispersion


@njit_internal
def _copy_point(source: np.ndarray, target: np.ndarray, fraction: float) -> None:
    """Set `target` to `source` if `fraction` is one, and otherwise move it that far towards it."""
    for part in range(len(source)):
        for index in range(source.shape[1]):
            retained = (1 - fraction) * target[part, index] if fraction < 1 else 0.0
            target[part, index] = retained + fraction * source[part, index]


@njit_internal
def _update_node(
    given: SweepInput,
    node_index: int,
    layout: Any,
    views: tuple,
    data: RowData,
    hyperparameters: np.ndarray,
    negligible: float,
    output: SweepOutput,
    buffers: SweepBuffers,
    workspace: Workspace,
    rng: Any,
) -> None:
    """Give one node its scans, in windows."""
    terms, features, current, quadratic = views
    node, tuning, window = given.nodes[node_index], given.tunings[node_index], buffers.window
    active_count, remaining = layout.active_term_count, given.scan_counts[node_index]
    shape, point_size = (node.part_count, layout.size), node.part_count * layout.size
    while remaining:
        scan_count = min(remaining, max(int(MAX_WINDOW * tuning.step_size), 1))
        remaining, step_size, predicted = remaining - scan_count, tuning.step_size, 0.0
        # Now and then a far smaller step, so that a node in a tail still moves.
        if given.mode != ASCEND and 2 * rng.random() < 1 - tuning.acceptance_rate:
            jitter = rng.random()
            step_size *= jitter * jitter
        # The path runs `reversal` scans one way from the current point, and the rest the other way.
        reversal, start = int(rng.random() * (scan_count + 1)), current
        for scan in range(scan_count):
            if scan == reversal:
                start, predicted = current, 0.0
            proposal = get_view(buffers.points, scan * point_size, shape)
            controls = get_view(
                buffers.control_variates, 2 * scan * active_count, (active_count, 2)
            )
            predicted += call_kernel(
                given.addresses[-1],
                (
                    quadratic, get_view(terms, 0, active_count), start, step_size, hyperparameters,
                    proposal, controls, workspace, rng,
                ),
            )  # fmt: skip
            log_ratio = REJECTED
            for _ in range(MAX_HALVINGS):
                window[1, scan] = _evaluate_point(
                    given, node_index, data, features, proposal, workspace
                )
                gain = window[1, scan] - buffers.log_likelihoods[node_index]
                log_ratio = _compute_log_ratio(node, gain, predicted, given.mode)
                if given.mode != ASCEND or log_ratio > REJECTED:
                    break
                _copy_point(current, proposal, 0.5)
                predicted /= 2
            window[0, scan], start = log_ratio, proposal
        _copy_point(current, get_view(buffers.points, scan_count * point_size, shape), 1.0)
        selected = accept_or_reject(
            terms,
            get_view(buffers.points, 0, (scan_count + 1, node.part_count, layout.size)),
            get_view(window, 0, scan_count),
            get_view(buffers.control_variates, 0, (scan_count, active_count, 2)),
            tuning.acceptance_rate,
            negligible,
            get_view(output.term_sums, SUM_COUNT * layout.term_start, (len(terms), SUM_COUNT)),
            rng.random(),
        )
        output.acceptance_sums[node_index] += scan_count * math.exp(min(window[0, 0], 0.0))
        if selected < scan_count:
            _copy_point(get_view(buffers.points, selected * point_size, shape), current, 1.0)
            buffers.log_likelihoods[node_index] = window[1, selected]


@njit_inlined
def _compute_log_ratio(node: Any, gain: float, predicted: float, mode: int) -> float:
    """From the change in `_evaluate_point`, and the change in the quadratic."""
    if not abs(gain) + abs(predicted) < math.inf:  # `isfinite` does not survive reassociation
        return REJECTED
    if mode == ASCEND:
        min_gain = min(2 * predicted, predicted / 10) - 3
        min_gain = -max(node.weight_sum, 10.0) if node.is_gaussian else min_gain
        return 0.0 if gain > min_gain else REJECTED
    if node.is_gaussian:
        return gain
    return gain - (min(predicted, 0.0) if mode == GREEDY else predicted)
