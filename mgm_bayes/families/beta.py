"""Proportions. The statistic is (log x, log(1 - x))."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mgm_bayes.families.base import Distribution, Family
from mgm_bayes.support.arrays import Array, get_namespace, get_special_functions


class BetaDistribution(Distribution):
    """The two shapes are eta + 1."""

    is_bounded = True

    @staticmethod
    def compute_statistics(x: Array, parameters: Array) -> tuple[Array, ...]:
        xp = get_namespace(x)
        return xp.log(x), xp.log1p(-x)

    @staticmethod
    def compute_cumulant(eta: Array, parameters: Array) -> Array:
        a, b, special = eta[0] + 1, eta[1] + 1, get_special_functions(eta)
        log_beta = special.gammaln(a) + special.gammaln(b) - special.gammaln(a + b)
        return get_namespace(eta).where((a > 0) & (b > 0), log_beta, np.inf)

    @staticmethod
    def compute_mean(eta: Array, parameters: Array) -> Array:
        shapes, special = eta + 1, get_special_functions(eta)
        return special.digamma(shapes) - special.digamma(shapes.sum(0, keepdims=True))

    @staticmethod
    def multiply_covariance(eta: Array, parameters: Array, direction: Array) -> Array:
        shapes, special = eta + 1, get_special_functions(eta)
        shared = special.polygamma(1, shapes.sum(0, keepdims=True))
        return special.polygamma(1, shapes) * direction - shared * direction.sum(0, keepdims=True)

    @staticmethod
    def sample(rng: Any, eta: Array, parameters: Array) -> Array:
        return rng.beta(eta[0] + 1, eta[1] + 1)


@dataclass(frozen=True, repr=False)
class Beta(Family):
    name = "beta"
    distribution = BetaDistribution
    support = "numbers strictly between 0 and 1"

    @property
    def width(self) -> int:
        return 2

    def contains(self, x: np.ndarray) -> np.ndarray:
        return (x > 0) & (x < 1)

    def estimate_natural_parameter(self, x: np.ndarray) -> np.ndarray:
        mean = x.mean()
        return np.array([mean, 1 - mean]) * (mean * (1 - mean) / x.var() - 1) - 1
