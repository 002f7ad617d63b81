"""The designs of a `Panel`: the network within an occasion, and the one across each lag."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from mgm_bayes.regression.design import Design, Standardizer
from mgm_bayes.regression.mask import PredictorMask
from mgm_bayes.regression.repeated.levels import RandomIntercepts, Series
from mgm_bayes.regression.repeated.variation import RandomSlopes
from mgm_bayes.regression.row_effects import RowEffects
from mgm_bayes.regression.splines import Spline
from mgm_bayes.regression.terms import Kind, Lag, Level, Product, Sources, Term
from mgm_bayes.regression.weights import sum_blocks
from mgm_bayes.table.repeated.panel import Panel, is_time_derived

MIN_INFLATION_RATIO = 1.15
"""A slope has a term for its variation if that is this many times the common one."""
TERMS_VERSION = 2
"""Version 1 lacks the covariates' lags and the variation terms of trait moderators, and its level
of a count is not per unit of exposure."""


class RandomSlopeCorrection(NamedTuple):
    """The slopes of the subjects at hand do not average to the population's, so rows count less."""

    common: float
    """How much that inflates a typical slope's variance. The rows' weights are divided by it."""
    scales: Float[np.ndarray, "nodes nodes"]
    """Where a slope varies more, a second copy of its linear term is always included, under a
    slab of this scale, which absorbs the excess variance. Otherwise zero."""


class PanelDesign(Design):
    """Within an occasion if `lag` is zero; otherwise a node's linear term is its value at that lag.

    A node is regressed on its subject's intercept, and on the other columns centred on theirs.
    Within an occasion the intercept is the subject's mean, which removes it exactly and costs one
    degree of freedom. Across a lag it is partly pooled and uses earlier rows only. So it is in a
    `forecast`, which takes the trend and the pooling from that fitted design.
    """

    table: Panel

    def __init__(
        self,
        table: Panel,
        splines: Mapping[int, Spline] | None = None,
        standardizers: Sequence[Standardizer] | None = None,
        lag: int = 0,
        variation: RandomSlopeCorrection | None = None,
        forecast: PanelDesign | None = None,
        terms_version: int = TERMS_VERSION,
    ) -> None:
        """`terms_version` identifies the list of terms, which saved coefficients must match."""
        self.terms_version = terms_version
        self.lag, self.forecast = lag, forecast
        self.variation = variation or RandomSlopeCorrection(1.0, np.zeros((len(table.nodes),) * 2))
        self.has_subjects = table.panel_spec.subject is not None
        super().__init__(table, splines, standardizers)

    @classmethod
    def from_panel(cls, table: Panel, lag: int = 0) -> PanelDesign:
        base = cls(table, lag=lag)
        if not base.has_subjects:
            return base
        design = cls(table, None, base.standardizers, lag, base._estimate_variation())
        design.row_sources = base.row_sources
        return design

    def with_table(self, table: Panel, splines: Mapping[int, Spline]) -> PanelDesign:  # type: ignore[override]
        design = PanelDesign(
            table, splines, self.standardizers, self.lag, self.variation, None, self.terms_version
        )
        if table is self.table and "row_sources" in vars(self):
            design.row_sources = self.row_sources
        return design

    def refit_on(self, table: Panel) -> PanelDesign:  # type: ignore[override]
        return self.from_panel(table, self.lag)

    def compute_predictive_features(self, table: Panel, rows: np.ndarray | slice) -> np.ndarray:  # type: ignore[override]
        design = PanelDesign(
            table,
            self.splines,
            self.standardizers,
            self.lag,
            self.variation,
            self,
            self.terms_version,
        )
        return design.compute_features(fill_value=np.nan)[:, rows]

    def compute_features(
        self, values: np.ndarray | None = None, fill_value: float = 0.0
    ) -> np.ndarray:
        """Center products within subjects, as their factors are.

        The intercept absorbs a product's subject mean, which would otherwise attenuate its slope.
        """
        features, products = super().compute_features(values, np.nan), self.product_factors[0]
        if self.has_subjects and not self.forecast:
            features[products] -= self.table.panel_index.compute_subject_means(features[products])
        np.copyto(features, fill_value, where=np.isnan(features))
        return features

    def make_terms(self) -> tuple[Term, ...]:
        table, widths = self.table, [node.family.width for node in self.table.nodes]
        states = [node for node in range(self.node_count) if node not in table.fixed_nodes]
        lags = [
            lag
            for lag in range(1, table.panel_spec.lags + 1)
            if table.panel_spec.time and lag != self.lag
        ]
        varying = np.flatnonzero(self.variation.scales.any(1)).tolist()
        return (
            *super().make_terms(),
            *(
                Level(Kind.LEVEL, (node,), widths[node], False)
                for node in states
                if self.has_subjects
            ),
            *(Lag(Kind.LAG, (node,), widths[node], True, lag) for lag in lags for node in states),
            *(Term(Kind.VARIATION, (node,), widths[node], False) for node in varying),
            *(self._make_adjustment_terms(varying) if self.terms_version >= 2 else ()),
        )

    def _make_adjustment_terms(self, varying: Sequence[int]) -> Iterator[Term]:
        table, widths = self.table, [column.family.width for column in self.table.columns]
        # A node's past contains its covariates' past, and would otherwise be a proxy for it.
        for lag in range(1, table.panel_spec.lags + 1) if table.panel_spec.time else ():
            for index, covariate in enumerate(table.covariates, self.node_count):
                if not is_time_derived(table, covariate):
                    yield Lag(Kind.LAG, (index,), widths[index], True, lag)
        # Where slopes vary between subjects, so does their mean between the levels of a trait.
        for trait, node in product(table.fixed_nodes, varying):
            if not is_time_derived(table, table.nodes[trait]):
                yield Product(Kind.VARIATION, (trait, node), widths[trait] * widths[node], False)

    def _build_mask(self) -> PredictorMask:
        mask, columns = super()._build_mask(), np.arange(self.column_count)
        for row, term in zip(mask.allowed, self.terms, strict=True):
            if term.kind == Kind.LEVEL:
                row[:] = columns == term.columns[0]
            elif term.kind == Kind.VARIATION:
                is_varying = self.variation.scales[term.columns[-1]] > 0
                row[:] = np.pad(is_varying, (0, self.column_count - self.node_count))
        # A node that is constant within subjects has no edges, and only an intercept.
        is_fixed = np.isin(columns, self.table.fixed_nodes)
        mask = mask.restrict_terms(np.isin(self.term_nodes, self.table.fixed_nodes), np.False_)
        return mask.restrict_terms(self.kinds != Kind.INTERCEPT, ~is_fixed)

    def get_fixed_scales(self) -> dict[int, np.ndarray]:
        return {
            term: self.variation.scales[self.terms[term].columns[-1]]
            for term in self.find_terms(Kind.VARIATION).tolist()
        }

    @cached_property
    def row_weights(self) -> np.ndarray | None:
        panel_index, weights = self.table.panel_index, self.table.row_weights
        if self.lag:
            past = panel_index.find_earlier_rows(self.lag)
            counts = 1.0 * (past >= 0) * self._has_response[past]
        elif self.has_subjects:
            counts = 1 - 1 / panel_index.sum_by_subject(self._has_response[None])[
                0, panel_index.subject_index
            ].clip(1)
        else:
            return weights
        counts /= self.variation.common
        return counts if weights is None else counts * weights

    @cached_property
    def _has_response(self) -> np.ndarray:
        values = np.delete(self.table.values[:, : self.node_count], self.table.fixed_nodes, 1)
        return 1.0 * ~np.isnan(values).all(1)

    @cached_property
    def _raw_features(self) -> Series:
        return np.vstack(super().compute_sources(self.table.values).linear)

    @cached_property
    def detrended(self) -> Series:
        """The nodes' own features."""
        return self._raw_features[: self.starts[self.node_count]] - self._trend

    @cached_property
    def _trend(self) -> Series:
        size, fitted = self.starts[self.node_count], self.forecast or self
        return fitted.table.panel_index.compute_trend(
            fitted._raw_features[:size], self.table.panel_index
        )

    @cached_property
    def levels(self) -> RandomIntercepts:
        if self.forecast:
            return self.forecast.levels
        return RandomIntercepts.fit(self.detrended, self.table.panel_index)

    @cached_property
    def _baselines(self) -> Series:
        return self._estimate_baselines(self._raw_features)

    @cached_property
    def _rate_baselines(self) -> Series:
        """Per unit of exposure for a count with an offset, which would otherwise enter twice."""
        if self.table.log_exposure is None or self.terms_version < 2:
            return self._baselines
        features, exposure = self._raw_features.copy(), np.exp(self.table.log_exposure)
        for node, standardizer in enumerate(self.standardizers[: self.node_count]):
            if standardizer.family.has_log_rate:
                features[self.get_feature_slice(node)] = standardizer.compute_features(
                    self.table.values[:, node] / exposure
                )
        return self._estimate_baselines(features)

    def _estimate_baselines(self, features: Series) -> Series:
        panel_index, size = self.table.panel_index, self.starts[self.node_count]
        baselines = np.zeros_like(self._raw_features)
        if self.has_subjects and not self.lag:
            baselines = panel_index.compute_subject_means(features)
        if self.has_subjects and (self.lag or self.forecast):
            baselines[:size] = self.levels.predict_intercepts(
                features[:size] - self._trend, panel_index
            )
        baselines[np.isin(self.feature_terms[: self.response_count], self.table.fixed_nodes)] = 0
        return baselines

    @cached_property
    def row_effects(self) -> RowEffects:
        return replace(self.make_row_effects(self.table.log_exposure), baselines=self._baselines)

    @cached_property
    def row_sources(self) -> Sources:
        size, panel_index = self.starts[self.node_count], self.table.panel_index
        series = (
            np.vstack([self.detrended, self._raw_features[size:]])
            if self.lag
            else self._raw_features
        )
        past = {}
        for lag in range(1, self.table.panel_spec.lags + 1) if panel_index.has_time else ():
            rows = panel_index.find_earlier_rows(lag)
            # An unknown past is at its expectation. Nothing imputes it, so it is not NaN.
            known = np.where(rows >= 0, series[:, rows], np.nan)
            past[lag] = np.nan_to_num(known - self._baselines)
        linear = self._raw_features - self._baselines
        if self.lag:
            linear[:size] = past[self.lag][:size]
        bounds = self.starts[1 : self.column_count]
        return Sources(
            np.split(linear, bounds),
            [self._to_link_scale(node) for node in range(self.node_count)],
            {lag: np.split(features, bounds) for lag, features in past.items()},
        )

    def compute_sources(self, values: np.ndarray) -> Sources:
        assert values is self.table.values, "other rows need a design of their own"
        return self.row_sources

    def _to_link_scale(self, node: int) -> Float[np.ndarray, "width rows"]:
        """Return a subject's intercept, as a natural parameter if the dispersion is fixed."""
        standardizer, level = (
            self.standardizers[node],
            self._rate_baselines[self.get_feature_slice(node)],
        )
        family, x = standardizer.family, self.table.values[:, node]
        if (
            not self.has_subjects
            or family.has_free_parameters
            or family.width > 1
            or not np.array_equal(family.compute_statistic(np.ones(1)), [[1]])
        ):
            return level
        grid = standardizer.centre + 0.95 * (
            np.linspace(np.nanmin(x), np.nanmax(x), 64) - standardizer.centre
        )
        natural = [
            family.estimate_natural_parameter(mean[None])[0] - standardizer.natural[0]
            for mean in grid
        ]
        means = standardizer.centre + 0.95 * level / standardizer.basis
        return np.interp(means, grid, natural) / standardizer.basis if np.ptp(natural) else level

    def fit_random_slopes(self) -> RandomSlopes:
        size, counts = self.starts[self.node_count], self.row_weights
        responses = self._raw_features[:size] - self._baselines[:size]
        responses[:, counts == 0] = np.nan
        is_linear = ~np.isin(self.kinds, [Kind.SPLINE, Kind.VARIATION])[self.feature_terms]
        allowed = self.mask.allowed[
            np.ix_(self.feature_terms[is_linear], self.feature_terms[:size])
        ]
        features = self.compute_features()[is_linear] * (counts != 0)
        return RandomSlopes(features, responses, allowed, self.table.panel_index, not self.lag)

    def _estimate_variation(self) -> RandomSlopeCorrection:
        slopes, widths = self.fit_random_slopes(), self.widths[: self.node_count]
        size = np.outer(widths, widths)
        # A Gaussian response is in units of its residuals, and the others in those of their column.
        is_gaussian = np.repeat(
            [node.family.distribution.is_quadratic for node in self.table.nodes], widths
        )
        sampling_variance = 1 / (slopes.information * np.where(is_gaussian, 1, slopes.variance))
        common = float(np.median(slopes.inflation[slopes.allowed]))
        is_inflated = sum_blocks(self, slopes.inflation) / size > MIN_INFLATION_RATIO * common
        variance = sum_blocks(self, (slopes.inflation - common).clip(0) * sampling_variance) / size
        scale = np.sqrt(variance / (size + 1)) * size**0.75
        is_varying = is_inflated & self.mask.allowed[: self.node_count, : self.node_count]
        return RandomSlopeCorrection(common, scale.clip(max=1) * is_varying)
