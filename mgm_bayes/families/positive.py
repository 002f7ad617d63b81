"""Families on the positive numbers."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mgm_bayes.families.base import Distribution, Family
from mgm_bayes.support.arrays import Array, get_namespace, get_special_functions


class GammaDistribution(Distribution):
    """Parameters: the shape. The natural parameter is minus the rate."""

    is_bounded = True

    @staticmethod
    def compute_log_base(x: Array, parameters: Array) -> Array:
        special = get_special_functions(x, parameters)
        return special.xlogy(parameters[0] - 1, x) - special.gammaln(parameters[0])

    @staticmethod
    def compute_cumulant(eta: Array, parameters: Array) -> Array:
        return -parameters[0] * get_namespace(eta).log(-eta[0])

    @staticmethod
    def compute_mean(eta: Array, parameters: Array) -> Array:
        return -parameters[:1] / eta

    @staticmethod
    def multiply_covariance(eta: Array, parameters: Array, direction: Array) -> Array:
        return parameters[:1] / eta**2 * direction

    @staticmethod
    def sample(rng: Any, eta: Array, parameters: Array) -> Array:
        return rng.gamma(parameters[0], -1 / eta[0])


@dataclass(frozen=True, repr=False)
class GammaFamily(Family):
    """The families of `GammaDistribution`."""

    distribution = GammaDistribution

    def choose_units(self, x: np.ndarray) -> tuple[float, float]:
        # Whole millions, so that ordinary columns keep their own units.
        return 0.0, 1e6 ** round(np.log10(x.mean()) / 6)

    def estimate_natural_parameter(self, x: np.ndarray) -> np.ndarray:
        return -self.parameters / x.mean()


@dataclass(frozen=True, repr=False)
class Exponential(GammaFamily):
    name = "exponential"
    support = "numbers from 0"

    @property
    def parameters(self) -> np.ndarray:
        return np.ones(1)

    def contains(self, x: np.ndarray) -> np.ndarray:
        return np.isfinite(x) & (x >= 0)


@dataclass(frozen=True, repr=False)
class Gamma(GammaFamily):
    shape: float | None = None

    name = "gamma"
    support = "numbers above 0"

    def __post_init__(self) -> None:
        self._validate_option("shape")

    @property
    def parameters(self) -> np.ndarray:
        return np.array([self._require_option("shape")])

    def contains(self, x: np.ndarray) -> np.ndarray:
        return np.isfinite(x) & (x > 0)

    def estimate_options(self, x: np.ndarray) -> Self:
        # Matching the variance is what keeps null edges at their nominal rate.
        return self._with_default_option("shape", 1 / (x / x.mean()).var())


class ChiSquaredDistribution(Distribution):
    """The statistic is log x, and the degrees of freedom are 2 (eta + 1)."""

    is_bounded = True

    @staticmethod
    def compute_statistics(x: Array, parameters: Array) -> tuple[Array, ...]:
        return (get_namespace(x).log(x),)

    @staticmethod
    def compute_log_base(x: Array, parameters: Array) -> Array:
        return -x / 2

    @staticmethod
    def compute_cumulant(eta: Array, parameters: Array) -> Array:
        shape = eta[0] + 1
        log_normalizer = get_special_functions(eta).gammaln(shape) + shape * math.log(2)
        return get_namespace(eta).where(shape > 0, log_normalizer, np.inf)

    @staticmethod
    def compute_mean(eta: Array, parameters: Array) -> Array:
        return get_special_functions(eta).digamma(eta + 1) + math.log(2)

    @staticmethod
    def multiply_covariance(eta: Array, parameters: Array, direction: Array) -> Array:
        return get_special_functions(eta).polygamma(1, eta + 1) * direction

    @staticmethod
    def sample(rng: Any, eta: Array, parameters: Array) -> Array:
        return rng.gamma(eta[0] + 1, 2.0)


@dataclass(frozen=True, repr=False)
class ChiSquared(Family):
    name = "chi_squared"
    distribution = ChiSquaredDistribution
    support = "numbers above 0"

    def contains(self, x: np.ndarray) -> np.ndarray:
        return np.isfinite(x) & (x > 0)

    def estimate_natural_parameter(self, x: np.ndarray) -> np.ndarray:
        return np.array([x.mean() / 2 - 1])
