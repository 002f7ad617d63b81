"""The predictors that every node is regressed on.

Each column's statistic is centred, rotated to its principal axes and divided by one number. That
gives the node's *responses*, and the features that its terms are made from. Node r has

    eta_r = natural_r + row effects + basis_r' (W[:, responses of r]' features),

so that the coefficient matrix W, of shape (features, responses), is unit-free on both sides.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from mgm_bayes import limits
from mgm_bayes.errors import InputError
from mgm_bayes.families import Family
from mgm_bayes.regression.mask import PredictorMask
from mgm_bayes.regression.pairs import Pairs
from mgm_bayes.regression.row_effects import RowEffects
from mgm_bayes.regression.splines import Spline
from mgm_bayes.regression.terms import Intercept, Kind, Product, Sources, SplineTerm, Term
from mgm_bayes.table.columns import Table

MAX_SPLINE_COEFFICIENTS = 10_000_000
"""Splines are omitted where they would take a model past this, at about 1,300 to 1,600 columns."""


@dataclass(frozen=True)
class Standardizer:
    """features = basis @ (statistic - centre), at the family's starting parameters."""

    family: Family
    centre: Float[np.ndarray, " width"]
    basis: Float[np.ndarray, "width width"]
    natural: Float[np.ndarray, " width"]
    """The natural parameter when every coefficient is zero."""

    @classmethod
    def from_values(cls, family: Family, x: np.ndarray) -> Standardizer:
        statistic = np.asarray(family.compute_statistic(x))
        covariance = np.atleast_2d(np.cov(family.contrasts @ statistic, bias=True))
        variances, axes = np.linalg.eigh(covariance)
        axes = axes * np.where(axes[0] < 0, -1, 1)
        # Without a floor, a rare event's unit would be so small that the prior allowed any odds.
        std = np.sqrt(max(variances.sum(), (family.step / 4) ** 2) / family.width)
        basis = axes.T @ family.contrasts / std
        return cls(family, statistic.mean(1), basis, family.estimate_natural_parameter(x))

    def compute_features(self, x: Float[np.ndarray, " rows"]) -> Float[np.ndarray, "width rows"]:
        """Return the features of `x`, with NaN for a missing value."""
        with np.errstate(invalid="ignore"):
            features = np.asarray(self.family.compute_statistic(x)) - self.centre[:, None]
        if len(features) == 1:  # a matrix product is several times slower
            features *= self.basis
        else:
            features = self.basis @ features
        np.copyto(features, np.nan, where=np.isnan(x))
        return features


class Design:
    """A table as terms and their features.

    Term c is the linear term of column c, and its features have the indices of that column's
    responses. The other terms follow, and `kinds` says what they are.
    """

    lag = 0
    """How many occasions earlier than the responses the nodes' linear terms are."""

    def __init__(
        self,
        table: Table,
        splines: Mapping[int, Spline] | None = None,
        standardizers: Sequence[Standardizer] | None = None,
    ) -> None:
        """`splines` gives some columns a spline term. `codings` default to those of the table."""
        self.table, self.splines = table, dict(splines or {})
        self.node_count, self.column_count = len(table.nodes), len(table.columns)
        self.pairs = Pairs(self.node_count, is_lagged=self.lag > 0)
        self.terms = self.make_terms()
        self.widths = np.array([term.width for term in self.terms])
        self.starts = np.concatenate([[0], np.cumsum(self.widths)])
        """Term t has features starts[t] to starts[t + 1]."""
        self.response_count = int(self.starts[self.column_count])
        """Covariates have responses too, since those with missing values are imputed."""
        self._validate_size()
        self.standardizers = list(
            standardizers
            or (
                Standardizer.from_values(column.family, x[~np.isnan(x)])
                for column, x in zip(table.columns, _transpose_values(table.values), strict=True)
            )
        )

    def make_terms(self) -> tuple[Term, ...]:
        """Saved coefficients are in this order, so a new kind of term goes last."""
        table, splines = self.table, self.splines
        nodes, widths = self.node_count, [column.family.width for column in table.columns]
        linear_terms = [
            Term(
                Kind.NEIGHBOUR if column < nodes else Kind.COVARIATE,
                (column,),
                width,
                column < nodes,
            )
            for column, width in enumerate(widths)
        ]
        products = [
            Product(Kind.PRODUCT, (moderator, other), widths[moderator] * widths[other], True)
            for moderator in table.moderators
            for other in range(nodes)
            if other not in table.moderators or other > moderator
        ]
        spline_terms = [
            SplineTerm(Kind.SPLINE, (column,), len(spline.coefficients), True, spline)
            for column, spline in splines.items()
        ]
        return *linear_terms, Intercept(Kind.INTERCEPT, (), 1, False), *products, *spline_terms

    def with_table(self, table: Table, splines: Mapping[int, Spline]) -> Design:
        """Return a design in the same coordinates, for a table that is encoded alike."""
        return Design(table, splines, self.standardizers)

    def refit_on(self, table: Table) -> Design:
        """Return the same kind of design, without splines, standardized on other rows."""
        return Design(table)

    @cached_property
    def row_weights(self) -> Float[np.ndarray, " rows"] | None:
        """The weight of each row; None if all are 1."""
        return self.table.row_weights

    @property
    def effective_weights(self) -> Float[np.ndarray, " rows"]:
        """`row_weights`, or ones if the rows are unweighted."""
        return np.ones(self.table.row_count) if self.row_weights is None else self.row_weights

    def get_fixed_scales(self) -> dict[int, np.ndarray]:
        """Return, for terms whose slab scale the design sets, that scale in each regression."""
        return {}

    def _validate_size(self) -> None:
        for size, limit, unit in (
            (self.feature_count * self.response_count, limits.MAX_COEFFICIENTS, "coefficients"),
            (self.feature_count * self.table.row_count, limits.MAX_CELLS, "predictor cells"),
        ):
            if size > limit:
                raise InputError(
                    f"Counting levels and moderators, this model has {size:,} {unit}; the limit "
                    f"is {limit:,}. Merge levels, or use fewer columns or moderators."
                )

    def with_splines(self) -> Design | None:
        """Return it with a spline for each scalar column of 3 or more values; None if too large."""
        if self.feature_count * self.response_count > MAX_SPLINE_COEFFICIENTS:
            return None
        splines, values = {}, self.table.values
        low, high = np.nanmin(values, 0), np.nanmax(values, 0)
        has_interior = ((values > low) & (values < high)).any(0)
        for index, (z, *others) in enumerate(self.compute_sources(values).linear):
            if others or not has_interior[index] or self.table.columns[index].exposure_power:
                continue
            if spline := Spline.from_values(z[~np.isnan(z)]):
                splines[index] = spline
        size = self.feature_count + sum(len(spline.coefficients) for spline in splines.values())
        is_within_limits = size * self.response_count <= MAX_SPLINE_COEFFICIENTS
        is_within_limits &= size * self.table.row_count <= limits.MAX_CELLS
        return self.with_table(self.table, splines) if is_within_limits else None

    @property
    def feature_count(self) -> int:
        return int(self.starts[-1])

    def get_feature_slice(self, term: int) -> slice:
        """Return a term's features; for a linear term, also its column's responses."""
        return slice(int(self.starts[term]), int(self.starts[term + 1]))

    @cached_property
    def feature_terms(self) -> Int[np.ndarray, " features"]:
        """The term of each feature, and so the column of each response."""
        return np.repeat(np.arange(len(self.terms)), self.widths)

    @cached_property
    def kinds(self) -> np.ndarray:
        """The `Kind` of each term, to compare all at once."""
        return np.array([term.kind for term in self.terms])

    def find_terms(self, kind: Kind) -> Int[np.ndarray, " terms"]:
        return np.flatnonzero(self.kinds == kind)

    @cached_property
    def intercept_feature(self) -> int:
        """The intercept's feature."""
        return int(self.starts[self.find_terms(Kind.INTERCEPT).item()])

    @cached_property
    def spline_terms(self) -> dict[int, int]:
        """The index of the spline term, for each column that has one."""
        return {self.terms[term].columns[0]: int(term) for term in self.find_terms(Kind.SPLINE)}

    @cached_property
    def term_nodes(self) -> Int[np.ndarray, " terms"]:
        """The node whose edges a term carries, as its linear or spline term; otherwise -1."""
        term_nodes = np.full(len(self.terms), -1)
        term_nodes[: self.node_count] = range(self.node_count)
        for column, term in self.spline_terms.items():
            term_nodes[term] = term_nodes[column]
        return term_nodes

    @cached_property
    def product_factors(self) -> Int[np.ndarray, "3 products"]:
        """Each feature of a product term, and the two features that it multiplies."""
        index = np.arange(self.feature_count)
        triples = [np.empty((3, 0), int)]
        for term in self.find_terms(Kind.PRODUCT).tolist():
            parts = (index[self.get_feature_slice(column)] for column in self.terms[term].columns)
            pairs = np.reshape(np.meshgrid(*parts, indexing="ij"), (2, -1))
            triples.append(np.vstack([index[self.get_feature_slice(term)], pairs]))
        return np.hstack(triples)

    @cached_property
    def mask(self) -> PredictorMask:
        """Which terms each column's regression may use."""
        return self._build_mask()

    def _build_mask(self) -> PredictorMask:
        mask = PredictorMask.from_pairs(self.pairs, self.terms, self.column_count)
        if exposures := [k for k, column in enumerate(self.table.columns) if column.exposure_power]:
            is_offset_only = np.isin(np.arange(self.column_count), self._find_offset_only_nodes())
            mask = mask.restrict_terms(exposures, ~is_offset_only)
        if self.lag:
            return mask
        # Between columns that share no row, an edge could only be fitted to its own imputations.
        is_observed = ~np.isnan(self.table.values[:, : self.node_count])
        if is_observed.all(1).any():
            return mask
        return mask.forbid_pairs(is_observed.T.astype(np.float32) @ is_observed == 0)

    def _find_offset_only_nodes(self) -> list[int]:
        """The nodes whose offset is their whole adjustment for the exposure.

        Events shorten the time at risk, so a free coefficient on it biases the rate ratios. It is
        needed only among three or more count nodes: they are raw counts as predictors, so one
        would stand in for the exposure of another. A count of at most 1 never has it.
        """
        counts = [
            node for node, column in enumerate(self.table.nodes) if column.family.has_log_rate
        ]
        if len(counts) < 3:
            return counts
        return [node for node in counts if np.nanmax(self.table.values[:, node]) <= 1]

    def compute_features(
        self, values: Float[np.ndarray, "rows columns"] | None = None, fill_value: float = 0.0
    ) -> Float[np.ndarray, "features rows"]:
        """Return the features of the table's values, or of new rows encoded like them.

        A feature made from a missing value is `fill_value`: by default its centre.
        """
        values = self.table.values if values is None else values
        sources = self.compute_sources(values)
        features = np.empty((self.feature_count, len(values)))
        for index, term in enumerate(self.terms):
            block = term.compute_features(sources)
            if not np.isnan(fill_value) and np.isnan(block.sum()):
                block = np.where(np.isnan(block), fill_value, block)
            features[self.get_feature_slice(index)] = block
        return features

    def compute_predictive_features(self, table: Table, rows: np.ndarray | slice) -> np.ndarray:
        """Return features, NaN if missing, that do not depend on the response in the same row."""
        return self.compute_features(table.values[rows], fill_value=np.nan)

    def compute_sources(self, values: Float[np.ndarray, "rows columns"]) -> Sources:
        columns = _transpose_values(values)
        return Sources(
            [
                standardizer.compute_features(x)
                for standardizer, x in zip(self.standardizers, columns, strict=True)
            ]
        )

    @cached_property
    def row_effects(self) -> RowEffects:
        """Those of the fitted rows."""
        return self.make_row_effects(self.table.log_exposure)

    def make_row_effects(self, log_exposure: np.ndarray | None) -> RowEffects:
        """Return the row effects of rows with this exposure."""
        return RowEffects(self.starts[: self.column_count + 1], self._takes_exposure, log_exposure)

    @cached_property
    def _takes_exposure(self) -> Bool[np.ndarray, " columns"]:
        is_rate = np.array([column.family.has_log_rate for column in self.table.columns])
        return is_rate & (np.arange(self.column_count) < self.node_count)

    def get_offset(self, column: int, log_exposure: np.ndarray | None) -> np.ndarray:
        """Return the natural parameter at zero coefficients: shape (width, rows), or (width, 1)."""
        offset = self.make_row_effects(log_exposure).get_offset(column)
        return self.standardizers[column].natural[:, None] + offset

    def compute_natural_parameter(
        self,
        column: int,
        linear: Float[np.ndarray, "width *draws rows"],
        log_exposure: np.ndarray | None,
    ) -> Float[np.ndarray, "width *draws rows"]:
        """Return a column's natural parameter, from its coefficients times the features."""
        offset = np.expand_dims(
            self.get_offset(column, log_exposure), tuple(range(1, linear.ndim - 1))
        )
        return np.tensordot(self.standardizers[column].basis, linear, (0, 0)) + offset


def _transpose_values(values: np.ndarray) -> Float[np.ndarray, "columns rows"]:
    """Return contiguous columns. Copying by chunks of rows keeps the source in the cache."""
    if values.T.flags.c_contiguous:
        return values.T
    columns = np.empty(values.shape[::-1], values.dtype)
    for start in range(0, len(values), 256):
        columns[:, start : start + 256] = values[start : start + 256].T
    return columns
