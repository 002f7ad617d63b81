"""The families on intervals.

Each grid is the trapezoid rule after a change of variable that makes the integrand vanish quickly
at both ends, so that poles at the edge of the support cost no accuracy.
"""

from dataclasses import dataclass, field

import numpy as np

from reference.base import Family
from reference.special import compute_log_gamma, digamma, trigamma


@dataclass(frozen=True)
class Gaussian(Family):
    """B = x / σ and C = -x² / 2σ², so the mean is σ η. A σ not given is free in a fit, else 1."""

    deviation: float | None = None

    @property
    def sigma(self) -> float:
        return self.deviation or 1.0

    def compute_statistic(self, x: np.ndarray) -> np.ndarray:
        return x[None] / self.sigma

    def compute_log_base(self, x: np.ndarray) -> np.ndarray:
        return -((x / self.sigma) ** 2) / 2 - np.log(2 * np.pi * self.sigma**2) / 2

    def compute_cumulant(self, eta: np.ndarray) -> np.ndarray:
        return eta[0] ** 2 / 2

    def compute_mean(self, eta: np.ndarray) -> np.ndarray:
        return eta

    def compute_covariance(self, eta: np.ndarray) -> np.ndarray:
        return np.ones_like(eta)[None]

    def draw(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        return self.sigma * np.asarray(rng.normal(eta[0]))

    def make_grid(self, reach: float) -> tuple[np.ndarray, np.ndarray]:
        spacing = 0.8 * self.sigma
        x = np.arange(-reach, reach, spacing)
        return x, np.full(len(x), spacing)


class Positive(Family):
    def make_grid(self, reach: float) -> tuple[np.ndarray, np.ndarray]:
        spacing = 0.125
        t = np.arange(-4.5, np.log(reach), spacing)
        x = np.exp(t - np.exp(-t))
        return x, spacing * x * (1 + np.exp(-t))


@dataclass(frozen=True)
class Gamma(Positive):
    """η < 0 is minus the rate."""

    shape: float

    def compute_log_base(self, x: np.ndarray) -> np.ndarray:
        return np.log(x ** (self.shape - 1)) - compute_log_gamma(self.shape)

    def compute_cumulant(self, eta: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.where(eta[0] < 0, -self.shape * np.log(-eta[0]), np.inf)

    def compute_mean(self, eta: np.ndarray) -> np.ndarray:
        return -self.shape / eta

    def compute_covariance(self, eta: np.ndarray) -> np.ndarray:
        return (self.shape / eta**2)[None]

    def draw(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        return np.asarray(rng.gamma(self.shape, -1 / eta[0]))

    def initialize_parameters(self, x: np.ndarray) -> np.ndarray:
        return np.array([-self.shape / x.mean()])


@dataclass(frozen=True)
class Exponential(Gamma):
    shape: float = field(default=1.0, init=False)


@dataclass(frozen=True)
class ChiSquared(Positive):
    """B = log x, with 2 (η + 1) degrees of freedom."""

    def compute_statistic(self, x: np.ndarray) -> np.ndarray:
        return np.log(x)[None]

    def compute_log_base(self, x: np.ndarray) -> np.ndarray:
        return -x / 2

    def compute_cumulant(self, eta: np.ndarray) -> np.ndarray:
        half = eta[0] + 1
        with np.errstate(all="ignore"):
            return np.where(half > 0, compute_log_gamma(half) + half * np.log(2), np.inf)

    def compute_mean(self, eta: np.ndarray) -> np.ndarray:
        return digamma(eta + 1) + np.log(2)

    def compute_covariance(self, eta: np.ndarray) -> np.ndarray:
        return trigamma(eta + 1)[None]

    def draw(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        return np.asarray(rng.chisquare(2 * (eta[0] + 1)))

    def initialize_parameters(self, x: np.ndarray) -> np.ndarray:
        return np.array([x.mean() / 2 - 1])


@dataclass(frozen=True)
class Beta(Family):
    """B = (log x, log(1 - x)), and the two shapes are η + 1."""

    @property
    def width(self) -> int:
        return 2

    def compute_statistic(self, x: np.ndarray) -> np.ndarray:
        return np.stack([np.log(x), np.log1p(-x)])

    def compute_log_base(self, x: np.ndarray) -> np.ndarray:
        return np.zeros(np.shape(x))

    def compute_cumulant(self, eta: np.ndarray) -> np.ndarray:
        a, b = eta + 1
        with np.errstate(all="ignore"):
            log_beta = compute_log_gamma(a) + compute_log_gamma(b) - compute_log_gamma(a + b)
        return np.where((a > 0) & (b > 0), log_beta, np.inf)

    def compute_mean(self, eta: np.ndarray) -> np.ndarray:
        return digamma(eta + 1) - digamma(eta.sum(0) + 2)

    def compute_covariance(self, eta: np.ndarray) -> np.ndarray:
        return np.einsum("ab,a...->ab...", np.eye(2), trigamma(eta + 1)) - trigamma(eta.sum(0) + 2)

    def draw(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        return np.asarray(rng.beta(eta[0] + 1, eta[1] + 1))

    def make_grid(self, reach: float) -> tuple[np.ndarray, np.ndarray]:
        spacing = 0.1
        t = spacing * np.arange(-31, 32)  # one step further, and x would round to 1
        x = 1 / (1 + np.exp(-np.pi * np.sinh(t)))
        return x, spacing * np.pi * np.cosh(t) * x * (1 - x)
