"""The families on whole numbers."""

import math
from dataclasses import dataclass

import numpy as np

from reference.base import Family
from reference.special import compute_log_gamma, compute_log_sum_exp, softmax


class Finite(Family):
    """A finite support, so that everything is a sum over `values`."""

    step = 1.0

    @property
    def values(self) -> np.ndarray:
        return np.array([0.0, 1.0])

    def compute_log_base(self, x: np.ndarray) -> np.ndarray:
        return np.zeros(np.shape(x))

    def _compute_logits(self, eta: np.ndarray) -> np.ndarray:
        logits = np.tensordot(self.compute_statistic(self.values).T, eta, 1)
        return logits + self.compute_log_base(self.values).reshape(-1, *[1] * (eta.ndim - 1))

    def compute_cumulant(self, eta: np.ndarray) -> np.ndarray:
        return compute_log_sum_exp(self._compute_logits(eta))

    def compute_mean(self, eta: np.ndarray) -> np.ndarray:
        return np.tensordot(
            self.compute_statistic(self.values), softmax(self._compute_logits(eta)), 1
        )

    def compute_covariance(self, eta: np.ndarray) -> np.ndarray:
        table = self.compute_statistic(self.values).reshape(self.width, -1, *[1] * (eta.ndim - 1))
        centred = table - self.compute_mean(eta)[:, None]
        return np.einsum(
            "k...,ak...,bk...->ab...", softmax(self._compute_logits(eta)), centred, centred
        )

    def draw(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        logits = self._compute_logits(eta)
        return self.values[(logits + rng.gumbel(size=logits.shape)).argmax(0)]

    def make_grid(self, reach: float) -> tuple[np.ndarray, np.ndarray]:
        return self.values, np.ones(len(self.values))


@dataclass(frozen=True)
class Bernoulli(Finite):
    """0 or 1."""


@dataclass(frozen=True)
class Ising(Finite):
    """-1 or 1."""

    step = 2.0

    @property
    def values(self) -> np.ndarray:
        return np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Binomial(Finite):
    trials: int

    @property
    def values(self) -> np.ndarray:
        return np.arange(self.trials + 1.0)

    def compute_log_base(self, x: np.ndarray) -> np.ndarray:
        return (
            compute_log_gamma(self.trials + 1)
            - compute_log_gamma(x + 1)
            - compute_log_gamma(self.trials - x + 1)
        )


@dataclass(frozen=True)
class TruncatedPoisson(Finite):
    """The paper's TPGM: Poisson weights on 0 to `truncation` inclusive, renormalised."""

    truncation: int

    takes_exposure = True

    @property
    def values(self) -> np.ndarray:
        return np.arange(self.truncation + 1.0)

    def compute_log_base(self, x: np.ndarray) -> np.ndarray:
        return -compute_log_gamma(x + 1)


@dataclass(frozen=True)
class Ordinal(Finite):
    """Scores 0, 1, 2, ... Log base weights that are not given are free in a fit, else equal."""

    levels: int
    base: tuple[float, ...] | None = None

    @property
    def values(self) -> np.ndarray:
        return np.arange(float(self.levels))

    def compute_log_base(self, x: np.ndarray) -> np.ndarray:
        return np.array(self.base or [0.0] * self.levels)[x.astype(int)]


@dataclass(frozen=True)
class Categorical(Finite):
    """Levels coded 0, 1, 2, ... The statistic marks each level but the first."""

    levels: int

    step = math.sqrt(2)

    @property
    def width(self) -> int:
        return self.levels - 1

    @property
    def values(self) -> np.ndarray:
        return np.arange(float(self.levels))

    @property
    def contrasts(self) -> np.ndarray:
        """Helmert's orthonormal contrasts, under which any two levels are √2 apart."""
        k, level = np.arange(1, self.levels)[:, None], np.arange(self.levels)
        helmert = (k * (level == k) - 1.0 * (level < k)) / np.sqrt(k * (k + 1))
        return helmert[:, 1:] - helmert[:, :1]

    def compute_statistic(self, x: np.ndarray) -> np.ndarray:
        return np.equal.outer(self.values[1:], x).astype(float)


class Count(Family):
    """All of 0, 1, 2, ..."""

    step = 1.0

    def make_grid(self, reach: float) -> tuple[np.ndarray, np.ndarray]:
        values = np.arange(math.floor(reach) + 1.0)
        return values, np.ones(len(values))


@dataclass(frozen=True)
class Poisson(Count):
    takes_exposure = True

    def compute_log_base(self, x: np.ndarray) -> np.ndarray:
        return -compute_log_gamma(x + 1)

    def compute_cumulant(self, eta: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(eta[0])

    def compute_mean(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(eta)

    def compute_covariance(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(eta)[None]

    def draw(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        return np.asarray(rng.poisson(np.exp(eta[0])), float)

    def initialize_parameters(self, x: np.ndarray) -> np.ndarray:
        return np.log([x.mean()])


@dataclass(frozen=True)
class NegativeBinomial(Count):
    """Failures before the `size`-th success. η < 0 is the log probability of a failure."""

    size: float

    def compute_log_base(self, x: np.ndarray) -> np.ndarray:
        return (
            compute_log_gamma(x + self.size)
            - compute_log_gamma(self.size)
            - compute_log_gamma(x + 1)
        )

    def compute_cumulant(self, eta: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.where(eta[0] < 0, -self.size * np.log(-np.expm1(eta[0])), np.inf)

    def compute_mean(self, eta: np.ndarray) -> np.ndarray:
        return self.size / np.expm1(-eta)

    def compute_covariance(self, eta: np.ndarray) -> np.ndarray:
        return (self.compute_mean(eta) + self.compute_mean(eta) ** 2 / self.size)[None]

    def draw(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        return np.asarray(rng.negative_binomial(self.size, -np.expm1(eta[0])), float)

    def initialize_parameters(self, x: np.ndarray) -> np.ndarray:
        return np.log([x.mean() / (x.mean() + self.size)])
