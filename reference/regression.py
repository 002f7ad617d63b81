"""One node's conditional likelihood (section 4), as a concave function of a flat vector θ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reference.base import Family
from reference.continuous import Gaussian
from reference.discrete import Categorical, Ordinal


@dataclass(frozen=True)
class Column:
    """A column of data and its features, z = basis (B(x) - centre)."""

    family: Family
    x: np.ndarray
    basis: np.ndarray
    centre: np.ndarray

    @classmethod
    def from_values(cls, family: Family, x: np.ndarray, standardise: bool) -> Column:
        statistic, basis = family.compute_statistic(x), family.contrasts
        if standardise:
            variance = max((basis @ statistic).var(1).sum(), (family.step / 4) ** 2)
            basis = basis / np.sqrt(variance / family.width)
        return cls(family, x, basis, statistic.mean(1))

    @property
    def features(self) -> np.ndarray:
        return self.basis @ (self.family.compute_statistic(self.x) - self.centre[:, None])

    @property
    def loading(self) -> np.ndarray:
        """Carries this node's own regression, Σ W z, into η. A Gaussian's unit is its σ."""
        return np.eye(1) if isinstance(self.family, Gaussian) else self.basis.T


class Regression:
    """log P(x | θ) = Σ_i η_i · B_i - D(η_i) + constant, with η_i = offset_i + design_i θ.

    θ holds `free` unpenalised numbers, then a flattened block W of shape (width, features) for
    each predictor. `groups` gives the predictor of each entry, counted from 1, or 0 if it is free.
    """

    def __init__(
        self,
        family: Family,
        x: np.ndarray,
        loading: np.ndarray,
        predictors: Sequence[np.ndarray],
        offset: np.ndarray | float = 0.0,
    ) -> None:
        self.family, self.rows, self.free = family, len(x), family.width
        self.statistic = family.compute_statistic(x)
        self.counts = np.ones(self.rows)
        """What each row's term is multiplied by."""
        self.offset = np.broadcast_to(offset, self.rows)
        blocks = [np.einsum("ea,bi->eiab", loading, z) for z in predictors]
        blocks = [block.reshape(family.width, self.rows, -1) for block in blocks]
        intercepts = np.eye(family.width)[:, None].repeat(self.rows, 1)
        self.design = np.concatenate([intercepts, *blocks], axis=2)
        self.groups = np.repeat(
            np.arange(len(blocks) + 1), [b.shape[2] for b in [intercepts, *blocks]]
        )
        self.start = np.zeros(len(self.groups))
        self.start[: self.free] = family.initialize_parameters(x) - self.offset.mean()

    def compute_natural_parameter(self, theta: np.ndarray) -> np.ndarray:
        """Shape (width, rows), after any leading axes of θ: (width, ..., rows)."""
        return np.stack([theta @ design.T for design in self.design]) + self.offset

    def compute_log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        """For one θ, or for each row of a matrix of them."""
        linear = theta @ np.einsum("ei,eik->k", self.counts * self.statistic, self.design)
        return (
            linear
            - self.family.compute_cumulant(self.compute_natural_parameter(theta)) @ self.counts
        )

    def compute_score(self, theta: np.ndarray) -> np.ndarray:
        residual = self.statistic - self.family.compute_mean(self.compute_natural_parameter(theta))
        return np.einsum("ei,eik->k", self.counts * residual, self.design)

    def compute_information(self, theta: np.ndarray) -> np.ndarray:
        """Minus the Hessian of the log-likelihood."""
        weighted = np.einsum(
            "efi,fik->eik",
            self.counts * self.family.compute_covariance(self.compute_natural_parameter(theta)),
            self.design,
        )
        return np.tensordot(self.design, weighted, ((0, 1), (0, 1)))

    def compute_log_flat_prior(self, theta: np.ndarray) -> np.ndarray:
        """The improper prior of the free entries."""
        return np.zeros(theta.shape[:-1])


class FreeVarianceRegression(Regression):
    """A Gaussian node whose σ is fitted too. θ starts with the intercept and τ = 1 / σ.

    A row adds log τ - (η - τ x)² / 2, which is concave, and which is the ordinary likelihood of a
    zero when -x is one more predictor.
    """

    def __init__(self, x: np.ndarray, predictors: Sequence[np.ndarray]) -> None:
        centred = x - x.mean()
        super().__init__(Gaussian(), np.zeros(len(x)), np.eye(1), [-centred[None], *predictors])
        self.free, self.groups = 2, (self.groups - 1).clip(0)
        self.start[1] = 1 / x.std()

    def compute_log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return super().compute_log_likelihood(theta) + self.counts.sum() * np.log(
                theta[..., 1].clip(0)
            )

    def compute_score(self, theta: np.ndarray) -> np.ndarray:
        score = super().compute_score(theta)
        score[1] += self.counts.sum() / theta[1]
        return score

    def compute_information(self, theta: np.ndarray) -> np.ndarray:
        information = super().compute_information(theta)
        information[1, 1] += self.counts.sum() / theta[1] ** 2
        return information

    def compute_log_flat_prior(self, theta: np.ndarray) -> np.ndarray:
        """Flat in log σ is 1 / τ."""
        return -np.log(np.abs(theta[..., 1]))


def build_regression(
    node: Column, predictors: Sequence[np.ndarray], log_exposure: np.ndarray | None = None
) -> Regression:
    """The regression of a node on blocks of features, each of shape (features, rows)."""
    family = node.family
    if isinstance(family, Gaussian) and family.deviation is None:
        return FreeVarianceRegression(node.x, predictors)
    if isinstance(family, Ordinal) and family.base is None:
        # Free base weights make it a categorical node whose level k has k times the slope.
        loading = family.values[1:, None] * node.loading
        return Regression(Categorical(family.levels), node.x, loading, predictors)
    offset = log_exposure if family.takes_exposure and log_exposure is not None else 0.0
    return Regression(family, node.x, node.loading, predictors, offset)
