"""The solver's inputs, padded to a few shapes so that compiled programs are reused."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from mgm_bayes.lasso.losses import Batch
from mgm_bayes.regression.batching import get_padded_width, pad_parameters, pad_standardizers
from mgm_bayes.regression.design import Design
from mgm_bayes.support.jax_cache import round_up_dimension


def pad_array(array: np.ndarray, shape: Sequence[int], fill: float = 0.0) -> np.ndarray:
    padded = np.full(shape, fill, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


class RowData:
    """The rows that one fit needs, from every copy of the table, and their features."""

    def __init__(
        self,
        design: Design,
        copies: Float[np.ndarray, "copies rows columns"],
        train: Int[np.ndarray, " trained"] | None,
        test: Int[np.ndarray, " tested"] | None,
        precision: type[np.floating],
    ) -> None:
        table, self.precision = design.table, precision
        train = np.arange(len(table.values)) if train is None else train
        used = train if test is None else np.union1d(train, test)
        source_rows = np.tile(used, len(copies))
        features = design.compute_features(copies[:, used].reshape(len(source_rows), -1))
        size = round_up_dimension(len(features), 32)
        # Padding costs less than compiling while the features are few.
        self.padded = (
            round_up_dimension(len(source_rows), 256)
            if size <= 128
            else -(-len(source_rows) // 64) * 64
        )
        self.features = pad_array(features.astype(precision), [size, self.padded])
        is_real = np.arange(self.padded) < len(source_rows)
        source_rows = np.resize(source_rows, self.padded)
        self.values = table.values[source_rows].T
        self.observed = ~np.isnan(self.values)
        self.log_exposure = None if table.log_exposure is None else table.log_exposure[source_rows]
        self.row_weights = table.effective_weights[source_rows]
        self.train = is_real & np.isin(source_rows, train)
        self.test = None if test is None else is_real & np.isin(source_rows, test)

    def compute_weights(
        self, columns: Int[np.ndarray, " nodes"], is_selected: np.ndarray
    ) -> np.ndarray:
        """Return row weights that sum to 1 over the selected rows where a column is observed."""
        weights = (self.observed[columns] & is_selected) * self.row_weights
        return (weights / weights.sum(1, keepdims=True).clip(1e-30)).astype(self.precision)

    @cached_property
    def gram(self) -> Float[np.ndarray, "features features"] | None:
        """The mean cross-products of the features, unless two passes over the rows cost less."""
        if len(self.features) > 2 * self.padded:
            return None
        proportions = self.row_weights[self.train] / self.row_weights[self.train].sum().clip(1e-30)
        features = self.features[:, self.train] * np.sqrt(proportions).astype(self.precision)
        return features @ features.T


def build_batch(design: Design, rows: RowData, columns: Int[np.ndarray, " nodes"]) -> Batch:
    families = [design.standardizers[column].family for column in columns]
    distribution, width = families[0].distribution, get_padded_width(families[0])
    length = max(width, *(len(family.parameters) for family in families))
    has_exposure = rows.log_exposure is not None
    values = rows.values[columns]
    offset = np.zeros((len(columns), width, rows.padded if has_exposure else 1))
    basis = pad_standardizers([design.standardizers[column] for column in columns], width)[1]
    parameters = pad_parameters(families, length)
    parameter_scale = np.zeros(
        (
            len(columns),
            length if families[0].has_free_parameters and not distribution.is_quadratic else 0,
        )
    )
    for node, (column, family) in enumerate(zip(columns, families, strict=True)):
        observed = design.table.values[:, column]
        observed = observed[~np.isnan(observed)]
        values[node, ~rows.observed[column]] = observed[0]
        offset[node, : family.width] = design.get_offset(column, rows.log_exposure)
        entries = slice(len(family.parameters))
        if parameter_scale.shape[1]:
            # Learned base weights start at the levels' proportions, which also set their curvature.
            proportions = (observed[:, None] == family.values).sum(0).clip(0.5) / len(observed)
            parameters[node, entries], parameter_scale[node, entries] = (
                np.log(proportions),
                proportions**-0.5,
            )
    batch = (
        values,
        rows.compute_weights(columns, rows.train),
        offset,
        np.moveaxis(basis, 2, 0),
        parameters,
        parameter_scale,
    )
    return Batch(*(leaf.astype(rows.precision) for leaf in batch))
