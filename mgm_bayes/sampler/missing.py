"""Missing values, as an observation model: each is redrawn from its own column's conditional.

A node's regression skips the rows in which it is missing itself, so only predictors are imputed.
"""

import math
from typing import Any

import numpy as np
from jaxtyping import Int

from mgm_bayes.regression.design import Design
from mgm_bayes.sampler.kernel.distributions import KernelTable, choose_sampling_kernel
from mgm_bayes.sampler.kernel.likelihood import collect_parameters, collect_slopes
from mgm_bayes.sampler.kernel.records import RowData, WorkingSets, Workspace
from mgm_bayes.sampler.kernel.working_set import get_node_views
from mgm_bayes.support.intrinsics import call_kernel, get_view
from mgm_bayes.support.jit import njit_in_place, njit_inlined

IMPUTATION_BUDGET = 0.5
"""The sweeps between imputations, times the largest fraction of a column that is missing."""

MISSING_COLUMN = np.dtype(
    [
        ("node", np.int64),
        ("integer_start", np.int64),  # its rows, and then (3, products) as in `Design.factors`
        ("double_start", np.int64),  # its baselines, knots, and spline coefficients
        ("row_count", np.int64),
        ("product_count", np.int64),
        ("spline_feature", np.int64),
        ("spline_width", np.int64),
        ("knot_count", np.int64),
        # Draws are held in the observed range, because conditionals that have no joint
        # distribution could otherwise feed each other without limit.
        ("minimum", np.float64),
        ("maximum", np.float64),
    ]
)


class MissingValues:
    """Implements `ObservationModel` by chained equations."""

    def __init__(
        self, design: Design, columns: Int[np.ndarray, " nodes"], rows: np.ndarray, stride: int
    ) -> None:
        """`rows` is the table's row at each position of `RowData`, whose length is `stride`."""
        values, records, feature_indices = design.table.values, [], []
        integers: list[np.ndarray] = []
        doubles: list[np.ndarray] = []
        self.families = [design.standardizers[column].family for column in columns]
        for node, column in enumerate(columns.tolist()):
            x = values[rows, column]
            if not len(positions := np.flatnonzero(np.isnan(x))):
                continue
            products = design.product_factors[
                :, (design.feature_terms[design.product_factors[1:]] == column).any(0)
            ]
            knots, spline_coefficients = design.splines.get(column, (np.zeros(0), np.zeros((0, 2))))
            first_spline = design.starts[design.spline_terms.get(column, column)]
            starts = sum(map(len, integers)), sum(map(len, doubles))
            counts = len(positions), products.shape[1], first_spline, len(spline_coefficients)
            limits = np.nanmin(values[:, column]), np.nanmax(values[:, column])
            records.append((node, *starts, *counts, len(knots), *limits))
            integers.append(np.append(positions, products))
            baselines = design.row_effects.get_baseline(column, rows[positions])
            doubles.append(np.concatenate([baselines, knots, spline_coefficients], axis=None))
            splines = first_spline + np.arange(len(spline_coefficients))
            features = np.r_[design.get_feature_slice(column), splines, products[0]]
            feature_indices.append((features[:, None] * stride + positions).ravel())
        self.records = np.array(records, MISSING_COLUMN)
        self.kernels = KernelTable(
            [choose_sampling_kernel(self.families[i]) for i in self.records["node"]]
        )
        self.integers, self.doubles = np.concatenate(integers), np.concatenate(doubles)
        self.feature_indices = np.concatenate(feature_indices)
        max_row_count = self.records["row_count"].max()
        self.update_interval = max(int(IMPUTATION_BUDGET * len(values) / max_row_count), 2)
        self.buffer_size = int(max_row_count * design.widths[columns].max())
        self.incomplete_count = int(np.isnan(values).any(1).sum())
        self.bounded_nodes = [
            node for node, item in enumerate(self.families) if item.distribution.is_bounded
        ]

    def update(
        self,
        nodes: np.ndarray,
        data: RowData,
        working_sets: WorkingSets,
        workspace: Workspace,
        rng: np.random.Generator,
    ) -> None:
        addresses = self.kernels.load_addresses()
        incomplete = data.features[:, : self.incomplete_count]
        previous = incomplete.copy() if self.bounded_nodes else incomplete
        arrays = self.records, self.integers, self.doubles, addresses, np.empty(self.buffer_size)
        _impute_columns(*arrays, nodes, data, working_sets, workspace, rng)
        # A row that the new values take out of some node's domain keeps its previous ones.
        if self.bounded_nodes:
            by_node = [
                self._find_improper(i, nodes, data, working_sets) for i in self.bounded_nodes
            ]
            is_improper = np.any(by_node, 0)
            incomplete[:, is_improper] = previous[:, is_improper]

    def _find_improper(
        self, index: int, nodes: np.ndarray, data: RowData, working_sets: WorkingSets
    ) -> np.ndarray:
        """A bounded family has no free parameter and no offset."""
        node, layout, count = nodes[index], working_sets.layouts[index], self.incomplete_count
        width, first, slot_count = node["width"], node["first_response"], layout["feature_count"]
        coefficients = working_sets.coefficients[layout["coefficient_start"] :][
            : width * slot_count
        ]
        by_response = coefficients.reshape(
            (width, -1), order="C" if node["part_count"] > 1 else "F"
        )
        slots = working_sets.features[layout["feature_start"] :][:slot_count]
        basis = data.bases[node["basis_start"] :][: width**2].reshape(width, width)
        eta = basis.T @ by_response @ data.features[slots, :count]
        with np.errstate(all="ignore"):
            cumulant = self.families[index].compute_cumulant(
                eta + data.constants[first : first + width, :1]
            )
        return ~np.isfinite(cumulant) & (data.weights[node["weight_row"], :count] > 0)


@njit_in_place
def _impute_columns(
    records: Any,
    integers: np.ndarray,
    doubles: np.ndarray,
    addresses: np.ndarray,
    buffer: np.ndarray,
    nodes: Any,
    data: RowData,
    working_sets: WorkingSets,
    workspace: Workspace,
    rng: Any,
) -> None:
    """Redraw the columns one after another, each given the latest values of the others."""
    for index in range(len(records)):
        record = records[index]
        node, rows = nodes[record.node], get_view(integers, record.integer_start, record.row_count)
        _, slots, coefficients, _ = get_node_views(
            node, working_sets.layouts[record.node], working_sets
        )
        included, slopes = collect_slopes(node, data.bases, slots, coefficients, workspace)
        values = get_view(buffer, 0, (node.width, len(rows)))
        for statistic in range(node.width):
            natural = data.constants[node.first_response + statistic, 0]
            for cell in range(len(rows)):
                row = np.uint64(rows[cell])
                eta = natural + data.offsets[node.offset_row, row]
                for term in range(len(included)):
                    eta += slopes[term, statistic] * data.features[np.uint64(included[term]), row]
                values[statistic, cell] = eta
        parameters = collect_parameters(record.node, node, data, coefficients, workspace)
        call_kernel(addresses[index], (values, parameters, record.minimum, record.maximum, rng))
        # Features are made at the initial parameters, by which only a Gaussian's statistic differs.
        rescaling = 1.0
        if node.is_gaussian:
            rescaling = math.exp(parameters[0] - data.parameters[record.node, 0])
        for cell in range(len(rows)):
            if not math.isnan(values[0, cell]):
                _write_features(record, node, cell, values, rescaling, integers, doubles, data)


@njit_inlined
def _write_features(
    record: Any,
    node: Any,
    cell: int,
    statistics: np.ndarray,
    rescaling: float,
    integers: np.ndarray,
    doubles: np.ndarray,
    data: RowData,
) -> None:
    """Write what the design's terms make of one drawn value."""
    row, width, first, z = (
        integers[record.integer_start + cell],
        node.width,
        node.first_response,
        0.0,
    )
    for response in range(width):
        z = -doubles[record.double_start + response * record.row_count + cell]
        for statistic in range(width):
            centred = rescaling * statistics[statistic, cell] - data.constants[first + statistic, 1]
            z += data.bases[node.basis_start + response * width + statistic] * centred
        data.features[first + response, row] = z
    knot_start = record.double_start + width * record.row_count
    for function in range(record.spline_width):
        start = knot_start + record.knot_count + function * (record.knot_count + 2)
        value = doubles[start] + doubles[start + 1] * z
        for knot in range(record.knot_count):
            distance = abs(z - doubles[knot_start + knot])
            value += doubles[start + 2 + knot] * distance * distance * distance
        data.features[record.spline_feature + function, row] = value
    shape = 3, record.product_count
    products = get_view(integers, record.integer_start + record.row_count, shape)
    for index in range(record.product_count):
        value = data.features[products[1, index], row] * data.features[products[2, index], row]
        data.features[products[0, index], row] = value
