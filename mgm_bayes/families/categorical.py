"""Unordered levels. The statistic marks each level but the first."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mgm_bayes import limits
from mgm_bayes.families.base import Distribution, Family, is_count, make_level_indices
from mgm_bayes.families.finite import LOG_ZERO, compute_level_probabilities, draw_level
from mgm_bayes.support.arrays import Array, get_namespace, get_special_functions


class MultinomialDistribution(Distribution):
    """Parameters: a zero for each level after the first."""

    padding = LOG_ZERO

    @staticmethod
    def compute_logits(eta: Array, parameters: Array) -> Array:
        xp = get_namespace(eta)
        return xp.concatenate([xp.zeros_like(eta[:1]), eta + parameters])

    @staticmethod
    def compute_statistic(x: Array, parameters: Array) -> Array:
        return (make_level_indices(len(parameters), x) + 1 == x[None]).astype(x.dtype)

    @staticmethod
    def compute_cumulant(eta: Array, parameters: Array) -> Array:
        return get_special_functions(eta).logsumexp(
            MultinomialDistribution.compute_logits(eta, parameters), axis=0
        )

    @staticmethod
    def compute_mean(eta: Array, parameters: Array) -> Array:
        return compute_level_probabilities(MultinomialDistribution.compute_logits(eta, parameters))[
            1:
        ]

    @staticmethod
    def multiply_covariance(eta: Array, parameters: Array, direction: Array) -> Array:
        probability = MultinomialDistribution.compute_mean(eta, parameters)
        return probability * (direction - (probability * direction).sum(0, keepdims=True))

    @staticmethod
    def sample(rng: Any, eta: Array, parameters: Array) -> Array:
        return draw_level(rng, MultinomialDistribution.compute_logits(eta, parameters))


@dataclass(frozen=True, repr=False)
class Categorical(Family):
    levels: int | None = None

    name = "categorical"
    distribution = MultinomialDistribution
    support = "unordered levels"
    step = 2**0.5
    is_labelled = True

    def __post_init__(self) -> None:
        self._validate_option("levels", minimum=1, maximum=limits.MAX_LEVELS, is_integer=True)

    @property
    def width(self) -> int:
        return self._require_option("levels") - 1

    @property
    def values(self) -> np.ndarray:
        return np.arange(self.width + 1.0)

    @property
    def parameters(self) -> np.ndarray:
        return np.zeros(self.width)

    @property
    def contrasts(self) -> np.ndarray:
        # The square root of I + J puts all levels at the same distance from each other.
        return np.eye(self.width) + ((self.width + 1) ** 0.5 - 1) / self.width

    def contains(self, x: np.ndarray) -> np.ndarray:
        return is_count(x) & (x < (self.levels or np.inf))

    def estimate_options(self, x: np.ndarray) -> Self:
        return self._with_default_option("levels", int(x.max()) + 1)

    def estimate_natural_parameter(self, x: np.ndarray) -> np.ndarray:
        observed = np.bincount(x.astype(int), minlength=self.width + 1).clip(0.5)
        return np.log(observed[1:] / observed[0])
