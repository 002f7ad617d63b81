"""A sparse plus low-rank Gaussian graphical model, used only to draw the latent variables.

    row = sparse part + directions @ offsets + loadings @ factors

The sparse part has a precision matrix with few edges. An offset has a flat prior, so the model
sees only ratios within a composition. Factors are standard normal. EM fits all three in turn, so
that the loadings do not absorb the edges, nor the edges the loadings.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

MAX_ITERATIONS = 60
MAX_GROWTH_ITERATIONS = 30
"""After this many iterations edges may only leave, so that the search cannot cycle."""
MAX_STEPWISE_COLUMNS = 16
"""A stepwise search adds `MAX_GROWTH_ITERATIONS` / 2 edges at most: too few for more columns."""
DEVIANCE_TOLERANCE = 0.05
"""A change in deviance that ends the iterations."""
MAX_DENSE_COLUMNS = 100
"""Up to this size, a dense product is faster than building a sparse matrix."""
RIDGE = 1e-4
"""Added to each unit variance, so that near-copies leave the precision finite."""
RANK_GRID = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20)
"""The numbers of factors that are tried."""
LOADING_PENALTY = 1.25
"""In edges. At one, a factor would tie with a recorded column that is joined to all the rest."""


@dataclass(frozen=True)
class LatentGaussianModel:
    precision: np.ndarray
    directions: np.ndarray
    """(columns, compositions): how far each offset moves each column."""
    loadings: np.ndarray
    """(columns, factors)."""

    @property
    def factor_count(self) -> int:
        return self.loadings.shape[1]

    @property
    def edge_count(self) -> int:
        return (int(np.count_nonzero(self.precision)) - len(self.precision)) // 2

    @property
    def effects(self) -> np.ndarray:
        """Of the latent values on the columns: the offsets, then the factors."""
        return np.hstack([self.directions, self.loadings])

    @cached_property
    def posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """A row's latent values have the mean `gain @ row`, and this covariance."""
        weighted_effects = self.effects.T @ self.precision
        prior = np.repeat([0.0, 1.0], [self.directions.shape[1], self.factor_count])
        covariance = np.linalg.inv(weighted_effects @ self.effects + np.diag(prior))
        return covariance @ weighted_effects, covariance

    def compute_marginal_precision(self) -> np.ndarray:
        """Of a row, with its latent values integrated out."""
        return self.precision - self.precision @ self.effects @ self.posterior[0]

    def compute_deviance(self, moments: np.ndarray) -> float:
        """Per row, up to a constant that depends only on the directions."""
        log_determinant = (
            np.linalg.slogdet(self.precision)[1] + np.linalg.slogdet(self.posterior[1])[1]
        )
        return float((self.compute_marginal_precision() * moments).sum() - log_determinant)

    def compute_bic(self, moments: np.ndarray, row_count: float) -> float:
        parameter_count = self.edge_count + LOADING_PENALTY * self.loadings.size
        return row_count * self.compute_deviance(moments) + np.log(row_count) * parameter_count

    def compute_sparse_moments(self, moments: np.ndarray) -> np.ndarray:
        """The expected second moments of the sparse part: the E step."""
        (gain, covariance), effects = self.posterior, self.effects
        cross = gain @ moments
        shared = effects @ (cross - (cross @ gain.T + covariance) @ effects.T / 2)
        return moments - shared - shared.T


def get_max_factor_count(column_count: int) -> int:
    """With more, factors could stand in for any sparse graph."""
    return min(column_count // 4, RANK_GRID[-1])


def select_model(
    moments: np.ndarray,
    row_count: float,
    directions: np.ndarray,
    max_factor_count: int,
    fitted_models: dict[int, LatentGaussianModel] | None = None,
) -> LatentGaussianModel:
    """Return the model with the lowest BIC. Two ranks in a row without a gain end the search.

    `fitted_models` holds models that the caller has fitted already, by their factor count.
    """
    fitted_models = fitted_models or {}
    best = fitted_models.get(0) or fit_model(moments, row_count, directions, 0)
    min_bic, failure_count = best.compute_bic(moments, row_count), 0
    for rank in RANK_GRID:
        if rank > max_factor_count or failure_count == 2:
            break
        model = fitted_models.get(rank) or fit_model(moments, row_count, directions, rank)
        failure_count += 1
        if (bic := model.compute_bic(moments, row_count)) < min_bic:
            best, min_bic, failure_count = model, bic, 0
    return best


def fit_model(
    moments: np.ndarray, row_count: float, directions: np.ndarray, factor_count: int
) -> LatentGaussianModel:
    """`moments` is the covariance of `row_count` rows, with a diagonal near one.

    With few columns, edges that enter together can compensate for wrong loadings or offsets, which
    is a local optimum. A stepwise search is then run too, and the lower BIC decides.
    """
    model = _search_graph(moments, row_count, directions, factor_count, stepwise=False)
    if len(moments) > MAX_STEPWISE_COLUMNS or not (model.effects.size and model.edge_count):
        return model
    candidates = model, _search_graph(moments, row_count, directions, factor_count, stepwise=True)
    return min(candidates, key=lambda candidate: candidate.compute_bic(moments, row_count))


def _search_graph(
    moments: np.ndarray, row_count: float, directions: np.ndarray, factor_count: int, stepwise: bool
) -> LatentGaussianModel:
    """Add one edge per column and iteration, or if `stepwise`, one per two iterations."""
    column_count = len(moments)
    moments = moments + RIDGE * np.eye(column_count)
    model = LatentGaussianModel(
        np.diag(1 / moments.diagonal()), directions, np.empty((column_count, 0))
    )
    span = np.empty((column_count, 0))
    if factor_count:
        span = linalg.eigh(
            moments, subset_by_index=(column_count - factor_count, column_count - 1)
        )[1]
    graph, fitted, previous_deviance = (
        np.zeros((column_count, column_count), bool),
        np.eye(column_count),
        np.inf,
    )
    for step in range(MAX_ITERATIONS):
        span, loadings = _update_loadings(model, moments, span)
        model = LatentGaussianModel(model.precision, directions, loadings)
        expected = model.compute_sparse_moments(moments)
        previous = graph
        # The first iterations find the unique variances, without which all pairs look dependent.
        if step >= 3 or not model.effects.size:
            allow_additions = step < MAX_GROWTH_ITERATIONS and not (stepwise and step % 2 == 0)
            graph = _update_graph(
                graph, model.precision, expected, row_count, allow_additions, stepwise
            )
        precision, fitted = _estimate_precision(graph, expected, fitted)
        model = LatentGaussianModel(precision, directions, loadings)
        if (
            step > 3
            and (graph == previous).all()
            and (allow_additions or step >= MAX_GROWTH_ITERATIONS)
        ):
            deviance = row_count * model.compute_deviance(moments)
            if abs(previous_deviance - deviance) < DEVIANCE_TOLERANCE:
                break
            previous_deviance = deviance
    return model


def _update_loadings(
    model: LatentGaussianModel, moments: np.ndarray, span: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The best loadings for the model's precision are eigenvectors. Move `span` towards them."""
    if not span.size:
        return span, span
    metric = LatentGaussianModel(
        model.precision, model.directions, span[:, :0]
    ).compute_marginal_precision()
    for _ in range(2):
        span = np.linalg.qr(moments @ (metric @ span))[0]
    weighted_span = metric @ span
    eigenvalues, eigenvectors = linalg.eigh(
        weighted_span.T @ moments @ weighted_span, span.T @ weighted_span
    )
    span = span @ eigenvectors[:, ::-1]
    return span, span * np.sqrt(np.maximum(eigenvalues[::-1] - 1, 1e-3))


def _update_graph(
    graph: np.ndarray,
    precision: np.ndarray,
    moments: np.ndarray,
    row_count: float,
    allow_additions: bool,
    stepwise: bool,
) -> np.ndarray:
    """Drop the weak edges, and add each column's strongest missing one.

    A Newton step from the fitted precision estimates every partial correlation, present or not.
    """
    operator = sparse.csr_array(precision) if len(graph) > MAX_DENSE_COLUMNS else precision
    scale = np.sqrt(precision.diagonal())
    step = (precision - operator @ (operator @ moments).T) * ~graph
    strength = row_count * ((precision + step) / np.outer(scale, scale)) ** 2
    np.fill_diagonal(strength, 0)
    threshold = np.log(row_count) + np.log(len(graph))
    updated = graph & (strength > 0.8 * threshold)
    # The cap keeps each regression well short of the rows.
    has_capacity = graph.sum(1) < min(row_count / 8, 40)
    if allow_additions:
        candidate_strength = strength * (~graph & has_capacity & has_capacity[:, None])
        best = (
            np.full(len(graph), candidate_strength.max()) if stepwise else candidate_strength.max(1)
        )
        updated |= (
            (candidate_strength > threshold)
            & (candidate_strength >= 0.7 * np.maximum.outer(best, best))
            & ((candidate_strength == best) | (candidate_strength == best[:, None]))
        )
    return updated | updated.T


def _estimate_precision(
    graph: np.ndarray, moments: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The most likely precision with only these edges, and its inverse.

    This is algorithm 17.1 of Hastie, Tibshirani and Friedman, The Elements of Statistical Learning.
    """
    # The previous solution is a warm start; the moments themselves are a positive definite start.
    warm_start = np.where(graph | np.eye(len(graph), dtype=bool), moments, start)
    fitted = warm_start if _is_positive_definite(warm_start) else moments.copy()
    precision = np.zeros_like(moments)
    for _ in range(MAX_ITERATIONS):
        previous = fitted.copy()
        _regress_columns(graph, moments, fitted, precision)
        if np.abs(fitted - previous).max() < 0.01 and _is_positive_definite(
            precision + precision.T
        ):
            break
    return (precision + precision.T) / 2, fitted


def _regress_columns(
    graph: np.ndarray, moments: np.ndarray, fitted: np.ndarray, precision: np.ndarray
) -> None:
    """Regress each column on its neighbours, updating `fitted` and `precision` in place."""
    for column, is_neighbour in enumerate(graph):
        neighbours, variance = is_neighbour.nonzero()[0], moments[column, column]
        slopes = covariances = moments[column].take(neighbours)
        neighbour_rows = fitted.take(neighbours, 0)
        if len(neighbours):
            slopes = linalg.lapack.dgesv(neighbour_rows.take(neighbours, 1), covariances)[2]
        residual_precision = 1 / (variance - slopes.dot(covariances))
        precision[column].put(neighbours, -residual_precision * slopes)
        fitted[column] = fitted[:, column] = slopes.dot(neighbour_rows)
        fitted[column, column], precision[column, column] = variance, residual_precision


def _is_positive_definite(matrix: np.ndarray) -> bool:
    return linalg.lapack.dpotrf(matrix)[1] == 0
