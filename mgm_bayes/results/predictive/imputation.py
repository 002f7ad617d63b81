"""Imputation of the predictors that a row lacks.

The missing features are drawn, once per posterior draw, from a Gaussian approximation given the
row's observed ones. The column being predicted is excluded, so it cannot leak into its own
prediction. Only the features most relevant to it are imputed; the others stay at their mean.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from mgm_bayes.regression.design import Design

MAX_IMPUTED_PREDICTORS = 10
FEATURE_COUNT = 14
"""The size of the approximation: those predictors, and the features most correlated with them."""
FEATURE_COUNT_WITH_FACTORS = 32
"""A latent factor is always missing, and many columns each carry some information about it."""
MAX_COVARIANCE_ROWS = 5_000


class GaussianImputer:
    def __init__(self, design: Design, missing: np.ndarray) -> None:
        """`missing` is (features, rows)."""
        self.design, self.missing = design, missing
        stride = -(-len(design.table.values) // MAX_COVARIANCE_ROWS)
        fitted = design.compute_features(fill_value=np.nan)[:, ::stride]
        self.observed_counts = (~np.isnan(fitted)).sum(1).clip(1)
        # The products of these rows are second moments, each taken over the observed values.
        self.scaled = np.nan_to_num(fitted) / np.sqrt(self.observed_counts)[:, None]

    def build_predictor(
        self, node: int, coefficients: sparse.csr_array, features: np.ndarray
    ) -> Callable[[slice], np.ndarray]:
        """Return a function of a row slice: what imputation adds to `coefficients @ features`."""
        selected = self._select_features(node, coefficients)
        covariance, dense = self._estimate_covariance(selected), coefficients[:, selected].toarray()
        prior_draws = self._draw_unconditional(node, covariance, len(dense))
        products = (dense[:, :, None] * prior_draws[:, None, :]).reshape(len(dense), -1)
        return partial(
            _impute_linear_predictor,
            self.missing[selected].T,
            features[selected].T,
            covariance,
            dense,
            products,
        )

    def _select_features(self, node: int, coefficients: sparse.csr_array) -> np.ndarray:
        allowed = np.flatnonzero(self.design.mask.allowed[self.design.feature_terms, node])
        magnitude = abs(coefficients).mean(0)[allowed]
        strongest = np.argsort(-magnitude)[:MAX_IMPUTED_PREDICTORS]
        moments = self.scaled @ self.scaled[allowed[strongest]].T
        relevance = np.abs(moments[allowed]) @ magnitude[strongest]
        relevance[strongest] = np.inf
        has_factors = any(column.is_factor for column in self.design.table.covariates)
        count = FEATURE_COUNT_WITH_FACTORS if has_factors else FEATURE_COUNT
        return allowed[np.argsort(-relevance)[:count]]

    def _estimate_covariance(self, selected: np.ndarray) -> np.ndarray:
        """Shrink towards the diagonal, as few rows or collinear columns would make it singular."""
        moments = self.scaled[selected] @ self.scaled[selected].T
        shrinkage = len(selected) / (len(selected) + self.observed_counts[selected].mean())
        return (1 - shrinkage) * moments + shrinkage * np.diag(moments.diagonal() + 1e-9)

    def _draw_unconditional(self, node: int, covariance: np.ndarray, length: int) -> np.ndarray:
        """Draw once per posterior draw, in antithetic pairs; repeat for each response of `node`."""
        width = self.design.widths[node]
        count = length // width
        half = np.random.default_rng(node).standard_normal((-(-count // 2), len(covariance)))
        noise = np.stack([half, -half], axis=1).reshape(-1, len(covariance))[:count]
        return np.tile(noise @ np.linalg.cholesky(covariance).T, (width, 1))


def _impute_linear_predictor(
    missing: np.ndarray,
    features: np.ndarray,
    covariance: np.ndarray,
    coefficients: np.ndarray,
    products: np.ndarray,
    rows: slice,
) -> np.ndarray:
    """Apply Matheron's rule: an unconditional draw, plus the regression on the row's residual."""
    missing, identity = missing[rows], np.eye(len(covariance))
    linear = np.zeros((len(coefficients), len(missing)))
    if not (incomplete := missing.any(1)).any():
        return linear
    codes = missing[incomplete] @ 2 ** np.arange(len(covariance))
    _, first_rows, pattern = np.unique(codes, return_index=True, return_inverse=True)
    missing, features = missing[incomplete][first_rows], features[rows][incomplete]
    observed = ~missing[:, :, None] & ~missing[:, None, :]
    inverse = np.linalg.inv(np.where(observed, covariance, identity)) * observed
    regression = missing[:, :, None] * (covariance @ inverse)
    residual = missing[:, :, None] * identity - regression
    linear[:, incomplete] = coefficients @ np.einsum("rij,rj->ir", regression[pattern], features)
    linear[:, incomplete] += (products @ residual.reshape(len(missing), -1).T)[:, pattern]
    return linear
