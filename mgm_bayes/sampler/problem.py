"""A design and its prior, as the constant arrays that the kernel reads."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int

from mgm_bayes.families import Family
from mgm_bayes.regression.batching import pad_parameters
from mgm_bayes.regression.design import Design, Standardizer
from mgm_bayes.regression.hyperprior import SHARED, Hyperprior
from mgm_bayes.regression.slab import UNIT
from mgm_bayes.regression.terms import Kind
from mgm_bayes.sampler.kernel.distributions import KernelTable, choose_likelihood_kernel
from mgm_bayes.sampler.kernel.hyperparameters import HyperpriorConstants
from mgm_bayes.sampler.kernel.quadratic import QuadraticCoefficients
from mgm_bayes.sampler.kernel.records import (
    DESIGN_TERM,
    NODE,
    ROW_ALIGNMENT,
    RowData,
    WorkingSets,
    Workspace,
)
from mgm_bayes.sampler.missing import MissingValues
from mgm_bayes.sampler.state import Sample, SparseCoefficients

MAX_JOINT_WIDTH, MAX_JOINT_SIZE = 8, 100
"""A node with more responses, or a term with more coefficients, has a part for each response."""
MAX_GRAM_FEATURES = 6_000
"""With more features, cross-products are computed from the rows when they are needed."""
GRAM_CHUNK_ROW_COUNT = 4096
MAX_ROUNDING_ERROR = 0.003
"""Of a log-likelihood in single precision."""


class ObservationModel(Protocol):
    """Latent values behind the recorded ones. The features made from them are state of the chain.

    They must lie in the rows that the Gram matrix leaves out.
    """

    feature_indices: Int[np.ndarray, " latent"]
    """The flat indices of `RowData.features` that `update` rewrites."""
    update_interval: int
    """The sweeps between updates, at most."""

    def update(
        self,
        nodes: np.ndarray,
        data: RowData,
        working_sets: WorkingSets,
        workspace: Workspace,
        rng: np.random.Generator,
    ) -> None:
        """Redraw the latent values given the coefficients, and rewrite `data.features`."""


class Problem(NamedTuple):
    """All that a chain needs of the data and the prior. It is what a Dask worker receives."""

    columns: Int[np.ndarray, " nodes"]
    standardizers: list[Standardizer]
    nodes: np.ndarray
    dtypes: list[type]
    """The precision of each node's likelihood."""
    likelihood_kernels: KernelTable
    data: RowData
    """With missing values at their centres. If every node is Gaussian, the rows that `gram` covers
    are left out."""
    cell_count: int
    """The features times the table's rows."""
    streamed_count: int
    """How many rows, from the first, `gram` leaves out."""
    gram: Float[np.ndarray, "features features"]
    """The weighted cross-products of the complete rows; empty if no node uses them."""
    cross_products: Float[np.ndarray, "gaussians features"]
    """Each Gaussian response's, on the same rows."""
    gaussian_quadratic: QuadraticCoefficients
    """Zero for the other nodes."""
    design_terms: np.ndarray
    feature_terms: Int[np.ndarray, " features"]
    intercept_feature: int
    rate: Int[np.ndarray, "nodes terms"]
    log_odds: Float[np.ndarray, "nodes terms"]
    scale: Float[np.ndarray, "nodes_or_1 terms"]
    """As in `Hyperprior`."""
    constants: HyperpriorConstants
    observation_models: list[ObservationModel]

    @property
    def feature_count(self) -> int:
        return len(self.feature_terms)

    @property
    def latent_indices(self) -> Int[np.ndarray, " latent"]:
        indices = [model.feature_indices for model in self.observation_models]
        return np.concatenate([np.zeros(0, int), *indices])

    def fill_features(self, latent_features: np.ndarray) -> Float[np.ndarray, "features rows"]:
        """Return the features with one chain's latent values: a copy, if there are any."""
        if not len(latent_features):
            return self.data.features
        features = self.data.features.copy()
        features.put(self.latent_indices, latent_features)
        return features

    def get_laplace_scales(
        self, nodes: np.ndarray, terms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each slab's Laplace scale, at unit scale if it is shared, and whether it is."""
        scale = self.scale[nodes if len(self.scale) > 1 else 0 * nodes, terms]
        size = self.design_terms["width"][terms] * self.nodes["width"][nodes]
        unit = UNIT.compute_laplace_scale(np.arange(1.0, size.max() + 1))[size - 1]
        return np.where(scale == SHARED, 1, scale) * unit, scale == SHARED

    def map_responses(self, nodes: np.ndarray) -> Int[np.ndarray, " responses"]:
        """Number the responses of `nodes`, which have one width, from zero. The others get -1."""
        first, width = self.nodes["first_response"][nodes], self.nodes["width"][nodes[0]]
        rows = np.full(len(self.data.constants), -1)
        rows[(first[:, None] + np.arange(width)).ravel()] = np.arange(len(nodes) * width)
        return rows

    def to_parameters(self, free_parameters: np.ndarray) -> np.ndarray:
        """From (..., nodes, free) to the distributions' parameters, (..., nodes, parameters)."""
        node, position = np.nonzero(self.data.free_indices >= 0)
        values = free_parameters[..., node, position]
        is_gaussian = self.nodes["is_gaussian"][node]
        values[..., is_gaussian] = -np.log(values[..., is_gaussian])
        parameters = np.tile(self.data.parameters, (*free_parameters.shape[:-2], 1, 1))
        parameters[..., node, self.data.free_indices[node, position]] = values
        return parameters

    def to_free_parameters(self, parameters: Float[np.ndarray, "nodes parameters"]) -> np.ndarray:
        """The inverse of `to_parameters`."""
        values = np.take_along_axis(parameters, self.data.free_indices, 1).astype(float)
        values[self.nodes["is_gaussian"]] = np.exp(-values[self.nodes["is_gaussian"]])
        return values * (self.data.free_indices >= 0)

    def make_empty_sample(self) -> Sample:
        coefficients = SparseCoefficients(np.zeros(0, int), np.zeros(0))
        return Sample(coefficients, self.to_free_parameters(self.data.parameters))


def has_fixed_dispersion(family: Family) -> bool:
    """A learned standard deviation, or a free weight for each level, fits any variance."""
    is_binary = family.values is not None and len(family.values) == 2
    return not (family.has_free_parameters or family.is_labelled or is_binary)


def get_row_coefficients(by_row: np.ndarray, node: np.void) -> Float[np.ndarray, "kinds rows"]:
    """View one node's part of `QuadraticCoefficients.by_row`."""
    shape, start = (_count_row_coefficients(node), node["row_count"]), node["expansion_start"]
    return by_row[start : start + shape[0] * shape[1]].reshape(shape)


def _count_row_coefficients(nodes: np.ndarray | np.void) -> np.ndarray:
    return nodes["width"] * (1 + nodes["width"] // nodes["part_count"]) + nodes["free_count"]


def build_problem(prior: Hyperprior) -> Problem:
    design = prior.design
    is_missing = np.isnan(design.table.values)
    columns = np.flatnonzero(
        is_missing.any(0) | (np.arange(design.column_count) < design.node_count)
    )
    standardizers = [design.standardizers[column] for column in columns]
    is_gaussian = np.array(
        [standardizer.family.distribution.is_quadratic for standardizer in standardizers]
    )
    is_incomplete = is_missing.any(1)
    is_streamed = is_incomplete | (design.feature_count > MAX_GRAM_FEATURES) | ~is_gaussian.any()
    order = np.argsort(~is_incomplete, kind="stable")
    streamed_rows, gram_rows = np.split(order, [np.count_nonzero(is_streamed)])
    rows = streamed_rows if is_gaussian.all() else order

    nodes = _describe_nodes(design, columns, is_missing)
    features = design.compute_features()
    data = _make_row_data(design, nodes, columns, features, rows)
    nodes["free_count"] = (data.free_indices >= 0).sum(1)
    nodes["row_count"] = np.where(is_gaussian, _pad(len(streamed_rows)), _pad(len(rows)))
    sizes = _count_row_coefficients(nodes) * nodes["row_count"]
    nodes["expansion_start"] = sizes.cumsum() - sizes
    gram, cross_products = _compute_gram(design, columns[is_gaussian], features, gram_rows)
    scale = prior.scale.T[columns] if prior.scale.strides[1] else prior.scale.T[:1].copy()
    needs_imputation = is_incomplete.any() and not design.pairs.is_lagged
    dtypes = [_choose_dtype(standardizer, len(order)) for standardizer in standardizers]
    return Problem(
        columns=columns,
        standardizers=standardizers,
        nodes=nodes,
        dtypes=dtypes,
        likelihood_kernels=KernelTable(
            [
                choose_likelihood_kernel(item.family, dtype)
                for item, dtype in zip(standardizers, dtypes, strict=True)
            ]
        ),
        data=data,
        cell_count=features.size,
        streamed_count=len(streamed_rows),
        gram=gram,
        cross_products=cross_products,
        gaussian_quadratic=_make_gaussian_quadratic(design, nodes, columns, data, streamed_rows),
        design_terms=_describe_terms(prior),
        feature_terms=design.feature_terms,
        intercept_feature=design.intercept_feature,
        rate=_select_columns(prior.rate, columns),
        log_odds=_select_columns(prior.log_odds, columns),
        scale=scale,
        constants=HyperpriorConstants.from_hyperprior(prior),
        observation_models=[MissingValues(design, columns, rows, _pad(len(rows)))]
        if needs_imputation
        else [],
    )


def _pad(row_count: int) -> int:
    return -(-row_count // ROW_ALIGNMENT) * ROW_ALIGNMENT


def _select_columns(by_column: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Transpose to (nodes, terms), without a copy if the layout allows."""
    is_prefix = columns[-1] == len(columns) - 1
    return np.ascontiguousarray(by_column.T[: len(columns)] if is_prefix else by_column.T[columns])


def _choose_dtype(standardizer: Standardizer, row_count: int) -> type:
    magnitude = np.abs(standardizer.natural * standardizer.centre).max()
    error = magnitude * row_count**0.5 * np.finfo(np.float32).eps
    return np.float32 if error < MAX_ROUNDING_ERROR else np.float64


def _describe_terms(prior: Hyperprior) -> np.ndarray:
    design = prior.design
    terms = np.zeros(len(design.terms), DESIGN_TERM)
    terms["first_feature"], terms["width"] = design.starts[:-1], design.widths
    terms["paired_term"], terms["is_edge"] = prior.paired_terms, design.term_nodes >= 0
    terms["is_spline"] = design.kinds == Kind.SPLINE
    terms["is_intercept"] = design.kinds == Kind.INTERCEPT
    return terms


def _describe_nodes(design: Design, columns: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    nodes = np.zeros(len(columns), NODE)
    families = [design.standardizers[column].family for column in columns]
    nodes["width"] = width = design.widths[columns]
    is_joint = (width <= MAX_JOINT_WIDTH) & (width * design.widths.max() <= MAX_JOINT_SIZE)
    nodes["part_count"] = np.where(is_joint, 1, width)
    nodes["first_response"], nodes["is_in_graph"] = (
        design.starts[columns],
        columns < design.node_count,
    )
    nodes["parameter_count"] = [len(family.parameters) for family in families]
    nodes["is_gaussian"] = is_gaussian = np.array(
        [family.distribution.is_quadratic for family in families]
    )
    nodes["statistic_row"] = (width * ~is_gaussian).cumsum() - width * ~is_gaussian
    nodes["cross_product_row"] = is_gaussian.cumsum() - 1
    nodes["basis_start"] = (width**2).cumsum() - width**2
    is_incomplete, weights = is_missing.any(0)[columns], design.effective_weights
    nodes["weight_row"], nodes["weight_sum"] = is_incomplete.cumsum() * is_incomplete, weights.sum()
    nodes["weight_sum"][is_incomplete] = weights @ ~is_missing[:, columns[is_incomplete]]
    nodes["offset_row"] = design.row_effects.takes_exposure[columns]
    return nodes


def _make_row_data(
    design: Design, nodes: np.ndarray, columns: np.ndarray, features: np.ndarray, rows: np.ndarray
) -> RowData:
    count, standardizers = len(rows), [design.standardizers[column] for column in columns]
    selection = slice(count) if (rows == np.arange(count)).all() else rows
    statistic_count = nodes["width"][~nodes["is_gaussian"]].sum()
    padded, statistics, weights, offsets = (
        np.zeros((height, _pad(count)), np.float32)
        for height in (design.feature_count, statistic_count, nodes["weight_row"].max() + 1, 2)
    )
    for target, source in zip(padded, features, strict=True):
        target[:count] = source[selection]
    weights[:, :count] = design.effective_weights[selection]
    if design.row_effects.log_exposure is not None:
        offsets[1, :count] = design.row_effects.log_exposure[selection]
    parameters = pad_parameters([standardizer.family for standardizer in standardizers])
    free_indices, level_weights = [], []
    for node, column, standardizer, start in zip(
        nodes, columns, standardizers, parameters, strict=True
    ):
        x, node_weights = (
            design.table.values[selection, column],
            weights[node["weight_row"], :count],
        )
        is_observed = ~np.isnan(x)
        node_weights *= is_observed
        initial, free = standardizer.family.initialize_parameters(
            x[is_observed], node_weights[is_observed]
        )
        start[: len(initial)] = initial
        free_indices.append(free)
        level_weights.append([node_weights.sum(where=x == level, dtype=float) for level in free])
        if not node["is_gaussian"]:
            centred = standardizer.family.compute_statistic(x) - standardizer.centre[:, None]
            first = node["statistic_row"]
            np.copyto(statistics[first : first + len(centred), :count], centred, where=is_observed)
    constants = [
        np.column_stack([standardizer.natural, standardizer.centre])
        for standardizer in design.standardizers
    ]
    return RowData(
        features=padded,
        statistics=statistics,
        weights=weights,
        offsets=offsets,
        constants=np.concatenate(constants, dtype=float),
        bases=np.concatenate([standardizer.basis.ravel() for standardizer in standardizers]),
        parameters=parameters,
        free_indices=_stack_ragged(free_indices, -1),
        level_weights=_stack_ragged(level_weights, 0.0),
    )


def _stack_ragged(rows: Sequence[Sequence | np.ndarray], padding: float) -> np.ndarray:
    table = np.full((len(rows), max(1, *map(len, rows))), padding)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return table


def compute_weighted_gram(features: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    scaled = features if weights is None else features * np.sqrt(weights)
    return scaled @ scaled.T


def _compute_gram(
    design: Design, gaussian_columns: np.ndarray, features: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    gram = cross_products = np.zeros((0, 0))
    for start in range(0, len(rows), GRAM_CHUNK_ROW_COUNT):
        chunk = rows[start : start + GRAM_CHUNK_ROW_COUNT]
        selection = slice(chunk[0], chunk[-1] + 1) if np.ptp(chunk) < len(chunk) else chunk
        weights = None if design.row_weights is None else design.row_weights[selection]
        block, x = features[:, selection], design.table.values[selection][:, gaussian_columns].T
        products = compute_weighted_gram(block, weights)
        response_products = (x if weights is None else x * weights) @ block.T
        gram = np.add(gram, products, out=gram) if start else products
        cross_products = cross_products + response_products if start else response_products
    return gram, cross_products


def _make_gaussian_quadratic(
    design: Design, nodes: np.ndarray, columns: np.ndarray, data: RowData, rows: np.ndarray
) -> QuadraticCoefficients:
    """Expand -w (g x - natural - basis l)² / 2 in the linear predictor l, and in a free g."""
    by_row = np.zeros((_count_row_coefficients(nodes) * nodes["row_count"]).sum(), np.float32)
    free_count, all_weights = data.free_indices.shape[1], design.effective_weights
    by_parameter = np.zeros((len(nodes), free_count + 1, free_count))
    for index in np.flatnonzero(nodes["is_gaussian"]):
        node, standardizer = nodes[index], design.standardizers[columns[index]]
        x, basis = np.nan_to_num(design.table.values[:, columns[index]]), standardizer.basis.item()
        natural, weighted = standardizer.natural.item(), all_weights * x
        by_parameter[index, [0, -1], 0] = weighted @ x, natural * weighted.sum()
        slope, curvature, *coupling = get_row_coefficients(by_row, node)[:, : len(rows)]
        scaled_weights = basis * data.weights[node["weight_row"], : len(rows)].astype(float)
        curvature[:], fixed_statistic = basis * scaled_weights, 0.0
        if coupling:
            coupling[0][:] = -scaled_weights * x[rows]
        else:
            fixed_statistic = standardizer.family.compute_statistic(x[rows])[0]
        slope[:] = scaled_weights * (fixed_statistic - natural)
    return QuadraticCoefficients(by_row, by_parameter)
