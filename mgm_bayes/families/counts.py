"""Families on all the whole numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mgm_bayes.families.base import Distribution, Family, is_count
from mgm_bayes.support.arrays import Array, get_namespace, get_special_functions


class PoissonDistribution(Distribution):
    @staticmethod
    def compute_log_base(x: Array, parameters: Array) -> Array:
        return -get_special_functions(x).gammaln(x + 1)

    @staticmethod
    def compute_cumulant(eta: Array, parameters: Array) -> Array:
        return get_namespace(eta).exp(eta[0])

    @staticmethod
    def compute_mean(eta: Array, parameters: Array) -> Array:
        return get_namespace(eta).exp(eta)

    @staticmethod
    def multiply_covariance(eta: Array, parameters: Array, direction: Array) -> Array:
        return get_namespace(eta).exp(eta) * direction

    @staticmethod
    def sample(rng: Any, eta: Array, parameters: Array) -> Array:
        return rng.poisson(get_namespace(eta).exp(eta[0]))


@dataclass(frozen=True, repr=False)
class Poisson(Family):
    name = "poisson"
    distribution = PoissonDistribution
    support = "whole numbers from 0"
    step = 1.0
    has_log_rate = True

    def contains(self, x: np.ndarray) -> np.ndarray:
        return is_count(x)

    def estimate_natural_parameter(self, x: np.ndarray) -> np.ndarray:
        return np.log([x.mean()])


class NegativeBinomialDistribution(Distribution):
    """Parameters: the size. The natural parameter is negative."""

    is_bounded = True

    @staticmethod
    def compute_log_base(x: Array, parameters: Array) -> Array:
        gammaln = get_special_functions(x, parameters).gammaln
        return gammaln(x + parameters[0]) - gammaln(parameters[0]) - gammaln(x + 1)

    @staticmethod
    def compute_cumulant(eta: Array, parameters: Array) -> Array:
        xp = get_namespace(eta)
        return -parameters[0] * xp.log(-xp.expm1(eta[0]))

    @staticmethod
    def compute_mean(eta: Array, parameters: Array) -> Array:
        return parameters[:1] / get_namespace(eta).expm1(-eta)

    @staticmethod
    def multiply_covariance(eta: Array, parameters: Array, direction: Array) -> Array:
        mean = NegativeBinomialDistribution.compute_mean(eta, parameters)
        return mean * (1 + mean / parameters[:1]) * direction

    @staticmethod
    def sample(rng: Any, eta: Array, parameters: Array) -> Array:
        return rng.poisson(rng.gamma(parameters[0], 1 / get_namespace(eta).expm1(-eta[0])))


@dataclass(frozen=True, repr=False)
class NegativeBinomial(Family):
    """The variance is mean + mean² / size."""

    size: float | None = None

    name = "negative_binomial"
    distribution = NegativeBinomialDistribution
    support = "whole numbers from 0"
    step = 1.0

    def __post_init__(self) -> None:
        self._validate_option("size")

    @property
    def parameters(self) -> np.ndarray:
        return np.array([self._require_option("size")])

    def contains(self, x: np.ndarray) -> np.ndarray:
        return is_count(x)

    def estimate_options(self, x: np.ndarray) -> Self:
        # Matching the variance is what keeps null edges at their nominal rate.
        excess = max(x.var() - x.mean(), x.mean() / 100)
        return self._with_default_option("size", x.mean() ** 2 / excess)

    def estimate_natural_parameter(self, x: np.ndarray) -> np.ndarray:
        return -np.log1p(self.parameters / x.mean())
