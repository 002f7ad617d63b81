"""The penalised pseudo-likelihood: node by node (eq. 9), or with shared symmetric weights.

A pair's block of d weights costs λ d^power times its Frobenius norm, which for one weight is
eq. 9's λ |θ|. The norm is taken between the columns' features: their statistics (in orthonormal
contrasts, if categorical), divided by their spreads if `standardise` is set.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from reference.base import Family
from reference.families import family
from reference.regression import Column, FreeVarianceRegression, Regression, build_regression
from reference.solver import minimise


@dataclass(frozen=True)
class Solution:
    """Matrices run over the concatenated statistics, and node r's regression is in its rows."""

    intercepts: list[np.ndarray]
    """For an ordinal node with free base weights, the log weights of levels 1, 2, ..."""

    weights: np.ndarray
    """In natural units: η_r = intercepts[r] + Σ_t weights[r, t] B_t(x_t)."""

    coefficients: np.ndarray
    """The same weights between features, as they are penalised."""

    norms: np.ndarray
    """Shape (p, p): the Frobenius norm of each block of coefficients."""

    deviations: dict[int, float]
    """The fitted σ of each Gaussian node that had none. As a predictor, its B is still x."""

    kkt_residual: float


def make_penalty_by_family(
    families: Sequence[str | Family], within: float, between: float
) -> np.ndarray:
    """Eq. 9's two penalties as a matrix: one for pairs of the same family, one for the others."""
    kinds = [type(family(item)) for item in families]
    return np.where([[a is b for b in kinds] for a in kinds], within, between)


def fit_nodewise(
    families: Sequence[str | Family],
    data: ArrayLike,
    penalty: ArrayLike,
    *,
    standardise: bool = False,
    power: float = 0.5,
    log_exposure: np.ndarray | None = None,
) -> Solution:
    """Eq. 9 for every node. `penalty` is a number, or a matrix with node r's in row r."""
    nodes = _NodewiseRegressions(families, data, penalty, standardise, power, log_exposure)
    solved = [
        minimise(regression, np.r_[0, np.delete(nodes.strengths[r], r)])
        for r, regression in enumerate(nodes.regressions)
    ]
    return nodes.build_solution([theta for theta, _ in solved], max(kkt for _, kkt in solved))


def fit_shared(
    families: Sequence[str | Family],
    data: ArrayLike,
    penalty: ArrayLike,
    *,
    standardise: bool = False,
    power: float = 0.5,
    log_exposure: np.ndarray | None = None,
) -> Solution:
    """The sum of the nodes' losses, with one block for each pair, penalised once."""
    nodes = _NodewiseRegressions(families, data, penalty, standardise, power, log_exposure)
    if any(isinstance(regression, FreeVarianceRegression) for regression in nodes.regressions):
        raise ValueError("Shared weights need the deviation of every Gaussian node.")
    product = _ProductLikelihood(nodes.columns, nodes.regressions)
    upper = nodes.strengths[np.triu_indices(len(families), 1)]
    theta, kkt = minimise(product, np.r_[0, upper])
    return nodes.build_solution([current @ theta for current in product.maps], kkt)


class _NodewiseRegressions:
    """Each column's regression on all the others."""

    def __init__(
        self,
        families: Sequence[str | Family],
        data: ArrayLike,
        penalty: ArrayLike,
        standardise: bool,
        power: float,
        log_exposure: np.ndarray | None,
    ) -> None:
        self.columns = [
            Column.from_values(family(item), x, standardise)
            for item, x in zip(families, np.asarray(data, float).T, strict=True)
        ]
        features = [column.features for column in self.columns]
        self.regressions = [
            build_regression(column, features[:r] + features[r + 1 :], log_exposure)
            for r, column in enumerate(self.columns)
        ]
        widths = [column.family.width for column in self.columns]
        self.strengths = np.asarray(penalty, float) * np.outer(widths, widths) ** power

    def build_solution(self, thetas: list[np.ndarray], kkt_residual: float) -> Solution:
        blocks, weights, intercepts, deviations = [], [], [], {}
        centre = np.concatenate([column.centre for column in self.columns])
        for r, (node, regression) in enumerate(zip(self.columns, self.regressions, strict=True)):
            theta, width = thetas[r], node.family.width
            row = [theta[regression.groups == g].reshape(width, -1) for g in range(1, len(thetas))]
            row.insert(r, np.zeros((width, width)))
            blocks.append(row)
            natural = [node.loading @ w @ t.basis for w, t in zip(row, self.columns, strict=True)]
            weights.append(np.hstack(natural))
            # The features were centred, which moved the intercept.
            shift, free = weights[r] @ centre, theta[: regression.free]
            if isinstance(regression, FreeVarianceRegression):
                deviations[r], free = 1 / free[1], free[:1] + free[1] * node.centre
            elif regression.free > width:  # an ordinal node's level k has k times the slope
                shift = shift * np.arange(1, regression.free + 1)
            intercepts.append(free - shift)
        norms = np.array([[np.linalg.norm(block) for block in row] for row in blocks])
        return Solution(
            intercepts, np.vstack(weights), np.block(blocks), norms, deviations, kkt_residual
        )


class _ProductLikelihood:
    """The product of the nodes' likelihoods. Node r's own parameters are maps[r] @ θ."""

    def __init__(self, columns: list[Column], regressions: list[Regression]) -> None:
        self.regressions, self.rows = regressions, regressions[0].rows
        pairs = list(combinations(range(len(columns)), 2))
        sizes = [regression.free for regression in regressions]
        sizes += [columns[r].family.width * columns[t].family.width for r, t in pairs]
        self.groups = np.repeat([0] * len(columns) + list(range(1, len(pairs) + 1)), sizes)
        picks = np.split(np.eye(sum(sizes)), np.cumsum(sizes)[:-1])
        maps = [[pick] for pick in picks[: len(columns)]]
        for (r, t), pick in zip(pairs, picks[len(columns) :], strict=True):
            block = pick.reshape(columns[r].family.width, columns[t].family.width, -1)
            maps[r].append(_to_node_units(columns[r], block))
            maps[t].append(_to_node_units(columns[t], block.swapaxes(0, 1)))
        self.maps = [np.vstack(parts) for parts in maps]
        self.start = np.sum([current.T @ node.start for current, node in self._nodes], axis=0)

    @property
    def _nodes(self) -> list[tuple[np.ndarray, Regression]]:
        return list(zip(self.maps, self.regressions, strict=True))

    def compute_log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        return np.sum(
            [node.compute_log_likelihood(current @ theta) for current, node in self._nodes], axis=0
        )

    def compute_score(self, theta: np.ndarray) -> np.ndarray:
        return np.sum(
            [current.T @ node.compute_score(current @ theta) for current, node in self._nodes],
            axis=0,
        )

    def compute_information(self, theta: np.ndarray) -> np.ndarray:
        parts = [
            current.T @ node.compute_information(current @ theta) @ current
            for current, node in self._nodes
        ]
        return np.sum(parts, axis=0)


def _to_node_units(node: Column, block: np.ndarray) -> np.ndarray:
    """A block between features, in the units of the node's own regression, flattened."""
    rescale = np.linalg.solve(node.loading, node.basis.T)
    return np.tensordot(rescale, block, 1).reshape(-1, block.shape[-1])
