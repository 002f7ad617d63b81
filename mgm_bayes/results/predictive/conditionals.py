"""Each node's conditional distribution on given rows, for a set of posterior draws."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from mgm_bayes.families import Distribution, Family
from mgm_bayes.results.draws import split_rows
from mgm_bayes.results.network import Network
from mgm_bayes.results.predictive.imputation import GaussianImputer

BOUNDARY_FRACTION = 0.9
"""An improper natural parameter is moved to this fraction of the way to its domain's boundary."""
BISECTION_STEPS = 30
MAX_POISSON_RATE = 1e18


class Conditionals:
    """Uses `draw_count` evenly spaced draws, repeating some if the fit has fewer."""

    def __init__(
        self,
        fit: Network,
        values: np.ndarray,
        log_exposure: np.ndarray | None,
        draw_count: int,
        features: np.ndarray | None = None,
    ) -> None:
        """`features`, with NaN for missing values, default to those of `values`."""
        self.design, self.values, self.log_exposure = fit.design, values, log_exposure
        self.draw_count = draw_count
        coefficients, parameters = fit.coefficient_draws
        draw_indices = np.arange(draw_count) * coefficients.shape[0] // draw_count
        self.parameters = parameters[draw_indices]
        entries = coefficients[draw_indices].tocoo()
        feature, response = np.divmod(entries.col, self.design.response_count)
        row = response.astype(np.int64) * draw_count + entries.row
        self.coefficients = sparse.csr_array(
            (entries.data.astype(float), (row, feature)),
            shape=(self.design.response_count * draw_count, self.design.feature_count),
        )
        if features is None:
            features = self.design.compute_features(values, fill_value=np.nan)
        self.features, missing = np.nan_to_num(features), np.isnan(features)
        self.imputer = GaussianImputer(self.design, missing) if missing.any() else None

    def get_family(self, node: int) -> Family:
        return self.design.standardizers[node].family

    @np.errstate(all="ignore")  # a new row may overflow, or lie outside a bounded domain
    def map_rows(
        self, node: int, function: Callable[..., np.ndarray], cell_size: int = 1
    ) -> np.ndarray:
        """Call `function(distribution, eta, parameters, x)` on chunks of rows, and concatenate.

        `eta` is (width, draws, rows), `parameters` (length, draws, 1) and `x` (rows,). The result
        has the rows last. `cell_size` is how many values `function` holds per draw and row.
        """
        standardizer, responses = (
            self.design.standardizers[node],
            self.design.get_feature_slice(node),
        )
        family, parameters = standardizer.family, self._get_parameters(node)
        distribution, draw_count = family.distribution, self.draw_count
        coefficients = self.coefficients[responses.start * draw_count : responses.stop * draw_count]
        used = np.unique(coefficients.indices)
        compact = coefficients[:, used]
        impute = self.imputer and self.imputer.build_predictor(node, coefficients, self.features)
        row_size = draw_count * max(cell_size, family.width, len(parameters))
        chunks = []
        for rows in split_rows(len(self.values), row_size):
            linear = compact @ self.features[used, rows]
            if impute:
                linear += impute(rows)
            exposure = None if self.log_exposure is None else self.log_exposure[rows]
            eta = self.design.compute_natural_parameter(
                node, linear.reshape(family.width, draw_count, -1), exposure
            )
            if distribution.is_bounded:
                _project_into_domain(distribution, eta, parameters, standardizer.natural)
            chunks.append(function(distribution, eta, parameters, self.values[rows, node]))
        return np.concatenate(chunks, axis=-1)

    def _get_parameters(self, node: int) -> np.ndarray:
        family = self.get_family(node)
        if family.has_free_parameters:
            return self.parameters[:, node, : len(family.parameters)].T[..., None].astype(float)
        return np.tile(family.parameters[:, None, None].astype(float), (1, self.draw_count, 1))


def _project_into_domain(
    distribution: type[Distribution], eta: np.ndarray, parameters: np.ndarray, natural: np.ndarray
) -> None:
    """Move improper values of `eta`, in place, towards `natural`, which is always proper.

    A fit is proper on its own rows, but a new row may lie outside their range.
    """
    draw, row = np.nonzero(~np.isfinite(distribution.compute_cumulant(eta, parameters)))
    if not len(draw):
        return
    anchor, parameters = natural[:, None], parameters[:, draw, 0]
    offset, fraction = eta[:, draw, row] - anchor, np.zeros(len(draw))
    for step in 0.5 ** np.arange(1, BISECTION_STEPS + 1):
        cumulant = distribution.compute_cumulant(anchor + (fraction + step) * offset, parameters)
        fraction += step * np.isfinite(cumulant)
    eta[:, draw, row] = anchor + BOUNDARY_FRACTION * fraction * offset


class _SaturatingGenerator(np.random.Generator):
    """Caps the Poisson rate, which an outlying row can push past what NumPy accepts."""

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return super().poisson(np.fmin(lam, MAX_POISSON_RATE), size)


def build_simulator(node: int, repeats: int = 1) -> Callable[..., np.ndarray]:
    """Return a `map_rows` function that draws (repeats * draws, rows) values, seeded by node."""
    rng, tile = _SaturatingGenerator(np.random.PCG64(node)), partial(np.tile, reps=(1, repeats, 1))
    return lambda distribution, eta, parameters, x: distribution.sample(
        rng, tile(eta), tile(parameters)
    ).astype(float)
