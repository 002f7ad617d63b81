"""The Gaussian family, with statistic x / deviation as in the paper."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mgm_bayes.families.base import Distribution, Family
from mgm_bayes.support.arrays import Array, get_namespace


class NormalDistribution(Distribution):
    """Parameters: the log of the conditional standard deviation."""

    is_quadratic = True

    @staticmethod
    def compute_inverse_scale(parameters: Array) -> Array:
        return get_namespace(parameters).exp(-parameters[0])

    @staticmethod
    def compute_statistics(x: Array, parameters: Array) -> tuple[Array, ...]:
        return (x * get_namespace(parameters).exp(-parameters[0]),)

    @staticmethod
    def compute_log_base(x: Array, parameters: Array) -> Array:
        return (
            -(
                (x * NormalDistribution.compute_inverse_scale(parameters)) ** 2
                + math.log(2 * math.pi)
            )
            / 2
            - parameters[0]
        )

    @staticmethod
    def compute_cumulant(eta: Array, parameters: Array) -> Array:
        return eta[0] ** 2 / 2

    @staticmethod
    def compute_mean(eta: Array, parameters: Array) -> Array:
        return eta

    @staticmethod
    def multiply_covariance(eta: Array, parameters: Array, direction: Array) -> Array:
        return get_namespace(eta).ones_like(eta) * direction

    # Completing the square first avoids cancellation when the variance is small.
    @classmethod
    def compute_log_kernel(cls, statistic: Array, eta: Array, parameters: Array) -> Array:
        return -((statistic[0] - eta[0]) ** 2) / 2

    @classmethod
    def compute_log_density(cls, x: Array, eta: Array, parameters: Array) -> Array:
        return cls.compute_log_base(x - eta[0] / cls.compute_inverse_scale(parameters), parameters)

    @staticmethod
    def sample(rng: Any, eta: Array, parameters: Array) -> Array:
        return rng.normal(eta[0], 1.0) * get_namespace(parameters).exp(parameters[0])

    @staticmethod
    def refit_parameters(x: Array, eta: Array, parameters: Array, weight: Array) -> Array:
        xp, weight_sum = get_namespace(eta), weight.sum(-1, keepdims=True)
        residual = x - eta[0] / NormalDistribution.compute_inverse_scale(parameters)
        mode = xp.log((weight * residual**2).sum(-1, keepdims=True) / weight_sum) / 2
        return xp.concatenate([mode[None], xp.zeros_like(parameters[1:])])


@dataclass(frozen=True, repr=False)
class Gaussian(Family):
    """`deviation` is the conditional one: learned in a fit, and 1 in a model, unless given."""

    deviation: float | None = None

    name = "gaussian"
    distribution = NormalDistribution
    support = "finite numbers"

    def __post_init__(self) -> None:
        self._validate_option("deviation")

    @property
    def parameters(self) -> np.ndarray:
        return np.log([self.deviation or 1.0])

    @property
    def has_free_parameters(self) -> bool:
        return self.deviation is None

    def with_parameters(self, parameters: np.ndarray) -> Self:
        return replace(self, deviation=float(np.exp(parameters[0])))

    def contains(self, x: np.ndarray) -> np.ndarray:
        return np.isfinite(x)

    def choose_units(self, x: np.ndarray) -> tuple[float, float]:
        # Dividing first keeps the squares of very large or small numbers in range.
        largest = np.abs(x).max()
        return float(x.mean()), float(
            (x / largest).std() * largest
        ) if self.has_free_parameters else 1.0

    def estimate_natural_parameter(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.compute_statistic(x)).mean(-1)
