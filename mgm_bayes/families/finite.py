"""Families on finitely many evenly spaced values, which differ only in their base weights."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from mgm_bayes import limits
from mgm_bayes.errors import InputError
from mgm_bayes.families.base import Distribution, Family, is_count, make_level_indices
from mgm_bayes.support.arrays import Array, get_namespace, get_special_functions

LOG_ZERO = -1e30  # a log weight; finite, so that its derivatives are too
EMPTY_LEVEL_COUNT = 0.01
"""The rows that a level is taken to have if it has none."""


MAX_POLYNOMIAL_LEVELS = 16
"""Up to this many levels, a cumulant is evaluated as a polynomial in exp(eta)."""
MAX_LOG_COEFFICIENT = 60.0
"""Keeps that polynomial's coefficients within the range of a float32."""


class BinomialDistribution(Distribution):
    """Base weights whose sum has a closed form. Parameters: trials, lowest value, spacing."""

    @staticmethod
    def compute_log_base(x: Array, parameters: Array) -> Array:
        trials, lowest, spacing = parameters[:3]
        k, gammaln = (x - lowest) / spacing, get_special_functions(x, parameters).gammaln
        return gammaln(trials + 1) - gammaln(k + 1) - gammaln(trials - k + 1)

    @staticmethod
    def compute_cumulant(eta: Array, parameters: Array) -> Array:
        xp, log_odds = get_namespace(eta), parameters[2] * eta[0]
        tail = xp.log1p(xp.exp(xp.where(log_odds > 0, -log_odds, log_odds)))
        return parameters[0] * (xp.where(log_odds > 0, log_odds, 0) + tail) + parameters[1] * eta[0]

    @staticmethod
    def compute_mean(eta: Array, parameters: Array) -> Array:
        trials, lowest, spacing = parameters[:3]
        return (trials * spacing * _compute_sigmoid(spacing * eta[0]) + lowest)[None]

    @staticmethod
    def multiply_covariance(eta: Array, parameters: Array, direction: Array) -> Array:
        trials, _, spacing = parameters[:3]
        tail = _compute_sigmoid(-abs(spacing * eta[0]))
        return (trials * spacing**2 * tail * (1 - tail))[None] * direction

    @staticmethod
    def sample(rng: Any, eta: Array, parameters: Array) -> Array:
        xp, spacing = get_namespace(eta), parameters[2]
        probability = 1 / (1 + xp.exp(-spacing * eta[0]))
        return parameters[1] + spacing * rng.binomial(xp.int32(parameters[0]), probability)


def _compute_sigmoid(x: Array) -> Array:
    if (xp := get_namespace(x)) is not np:
        return get_special_functions(x).expit(x)
    return 1 / (1 + xp.exp(-xp.maximum(x, -80)))  # several times as fast as SciPy's


class FiniteDistribution(Distribution):
    """Parameters: the log base weight of each of 0, 1, 2, ..."""

    padding = LOG_ZERO

    @staticmethod
    def compute_logits(eta: Array, parameters: Array) -> Array:
        return parameters + make_level_indices(len(parameters), eta[0]) * eta

    @staticmethod
    def compute_log_base(x: Array, parameters: Array) -> Array:
        xp = get_namespace(x, parameters)
        level = xp.nan_to_num(x).clip(0, len(parameters) - 1).astype(xp.int32)[None]
        return xp.take_along_axis(xp.asarray(parameters), level, 0)[0]

    @staticmethod
    def compute_cumulant(eta: Array, parameters: Array) -> Array:
        if len(parameters) <= MAX_POLYNOMIAL_LEVELS:
            return _evaluate_polynomial(eta[0], parameters)[0]
        return get_special_functions(eta).logsumexp(
            FiniteDistribution.compute_logits(eta, parameters), axis=0
        )

    @staticmethod
    def compute_mean(eta: Array, parameters: Array) -> Array:
        if len(parameters) <= MAX_POLYNOMIAL_LEVELS and get_namespace(eta) is not np:
            return _evaluate_polynomial(eta[0], parameters)[1][None]  # fuses into one pass
        return FiniteDistribution.compute_moments(eta, parameters)[1]

    @staticmethod
    def compute_moments(eta: Array, parameters: Array) -> tuple[Array, Array, Array]:
        """Return each level's probability, the mean, and each level's distance from the mean."""
        probability = compute_level_probabilities(
            FiniteDistribution.compute_logits(eta, parameters)
        )
        levels = make_level_indices(len(parameters), eta[0])
        mean = (probability * levels).sum(0, keepdims=True)
        return probability, mean, levels - mean

    @staticmethod
    def multiply_covariance(eta: Array, parameters: Array, direction: Array) -> Array:
        probability, _, distance = FiniteDistribution.compute_moments(eta, parameters)
        return (probability * distance**2).sum(0, keepdims=True) * direction

    @staticmethod
    def sample(rng: Any, eta: Array, parameters: Array) -> Array:
        return draw_level(rng, FiniteDistribution.compute_logits(eta, parameters))


def _evaluate_polynomial(eta: Array, base: Array) -> tuple[Array, Array]:
    """Return log sum exp(base_k + k eta) and its derivative, by Horner's rule.

    That takes one exponential in place of one for each level. The base is tilted so that its two
    ends are equal, and the sum starts from the end that eta favours, so every power is at most one
    and the constant term cannot vanish.
    """
    xp = get_namespace(eta, base)
    base = xp.asarray(base)
    level = xp.arange(len(base)).reshape(-1, *[1] * (base.ndim - 1))
    top = (base > LOG_ZERO / 2).sum(0) - 1
    tilt = (xp.take_along_axis(base, top[None], 0)[0] - base[0]) / xp.maximum(top, 1)
    tilted = base - level * tilt[None]
    shift = xp.maximum(tilted[0], tilted.max(0) - MAX_LOG_COEFFICIENT)
    ascending = xp.exp(tilted - shift[None])
    mirrored = top[None] - level
    descending = xp.take_along_axis(ascending, xp.maximum(mirrored, 0), 0) * (mirrored >= 0)
    eta = eta + tilt
    ratio, total, moment = xp.exp(xp.where(eta > 0, -eta, eta)), *[xp.zeros_like(eta)] * 2
    for up, down in zip(ascending[::-1], descending[::-1], strict=True):
        moment, total = (moment + total) * ratio, total * ratio + xp.where(eta > 0, down, up)
    log_total = shift + xp.where(eta > 0, top * eta, 0) + xp.log(total)
    return log_total, xp.where(eta > 0, top - moment / total, moment / total)


def compute_level_probabilities(logits: Array) -> Array:
    """Compute the softmax along the first axis."""
    weights = get_namespace(logits).exp(logits - logits.max(0, keepdims=True))
    return weights * (1 / weights.sum(0, keepdims=True))


def draw_level(rng: Any, logits: Array) -> Array:
    """Invert the distribution function along the first axis, with one uniform per draw."""
    xp = get_namespace(logits)
    cumulative = xp.cumsum(xp.exp(logits - logits.max(0, keepdims=True)), axis=0)
    threshold = rng.uniform(0.0, cumulative[-1])
    return (cumulative[:-1] <= threshold[None]).sum(0).astype(logits.dtype)


@dataclass(frozen=True, repr=False)
class BinomialFamily(Family):
    """The families of `BinomialDistribution`."""

    distribution = BinomialDistribution
    step = 1.0

    @property
    def values(self) -> np.ndarray:
        trials, lowest, spacing = self.parameters
        return lowest + spacing * np.arange(trials + 1)

    def contains(self, x: np.ndarray) -> np.ndarray:
        return np.isin(x, self.values)

    def estimate_natural_parameter(self, x: np.ndarray) -> np.ndarray:
        trials, lowest, spacing = self.parameters
        return special.logit([(x.mean() - lowest) / (spacing * trials)]) / spacing


@dataclass(frozen=True, repr=False)
class Bernoulli(BinomialFamily):
    name = "bernoulli"
    support = "two values, coded 0 and 1"
    is_labelled = True

    @property
    def parameters(self) -> np.ndarray:
        return np.array([1.0, 0.0, 1.0])


@dataclass(frozen=True, repr=False)
class Ising(BinomialFamily):
    name = "ising"
    support = "two values, coded -1 and 1"
    is_labelled = True
    step = 2.0

    @property
    def parameters(self) -> np.ndarray:
        return np.array([1.0, -1.0, 2.0])


@dataclass(frozen=True, repr=False)
class Binomial(BinomialFamily):
    trials: int | None = None

    name = "binomial"
    support = "whole numbers from 0 to its number of trials"

    def __post_init__(self) -> None:
        self._validate_option("trials", maximum=limits.MAX_TRIALS, is_integer=True)

    @property
    def parameters(self) -> np.ndarray:
        return np.array([self._require_option("trials"), 0.0, 1.0])

    def contains(self, x: np.ndarray) -> np.ndarray:
        return is_count(x) & (x <= (self.trials or np.inf))

    def estimate_options(self, x: np.ndarray) -> Self:
        return self._with_default_option("trials", int(x.max()))


@dataclass(frozen=True, repr=False)
class TruncatedPoisson(Family):
    """The Poisson weights on 0 to `truncation` inclusive, renormalised."""

    truncation: int | None = None

    name = "truncated_poisson"
    distribution = FiniteDistribution
    support = "whole numbers from 0 to its truncation"
    step = 1.0
    has_log_rate = True

    def __post_init__(self) -> None:
        self._validate_option("truncation", maximum=limits.MAX_TRUNCATION, is_integer=True)

    @property
    def values(self) -> np.ndarray:
        return np.arange(self._require_option("truncation") + 1.0)

    @property
    def parameters(self) -> np.ndarray:
        return -special.gammaln(self.values + 1)

    def contains(self, x: np.ndarray) -> np.ndarray:
        return is_count(x) & (x <= (self.truncation or np.inf))

    def estimate_options(self, x: np.ndarray) -> Self:
        return self._with_default_option("truncation", int(x.max()))

    def estimate_natural_parameter(self, x: np.ndarray) -> np.ndarray:
        values, base, target = self.values, self.parameters, x.mean()
        eta = np.log(target)
        # Truncation only lowers the mean, so Newton's method climbs from the Poisson answer.
        for _ in range(50):
            probability = special.softmax(base + eta * values)
            mean = probability @ values
            eta += (move := np.clip((target - mean) / (probability @ (values - mean) ** 2), -1, 1))
            if abs(move) < 1e-9:
                break
        return np.array([eta])


@dataclass(frozen=True, repr=False)
class Ordinal(Family):
    """Ordered levels scored 0, 1, 2, ..., with a free log base weight for each.

    The base weights are learned in a fit, and equal in a model, unless `base` gives them.
    `order` lists a column's labels from lowest to highest, or writes them as "low<mid<high".
    """

    levels: int | None = None
    base: tuple[float, ...] | None = None
    order: tuple[Hashable, ...] | None = None

    name = "ordinal"
    distribution = FiniteDistribution
    support = "ordered levels"
    identified = slice(1, -1)
    step = 1.0
    is_labelled = True

    def __post_init__(self) -> None:
        if self.order is not None:
            order = _parse_order(self.order)
            if self.levels not in (None, len(order)):
                raise InputError(f"The order of ordinal needs {self.levels} labels, one per level.")
            object.__setattr__(self, "order", order)
            object.__setattr__(self, "levels", len(order))
        if self.base is not None:
            object.__setattr__(self, "base", tuple(map(float, self.base)))
            if self.levels not in (None, len(self.base)) or not np.isfinite(self.base).all():
                raise InputError("The base of ordinal needs one finite log weight per level.")
            object.__setattr__(self, "levels", len(self.base))
        self._validate_option("levels", minimum=1, maximum=limits.MAX_LEVELS, is_integer=True)

    @property
    def values(self) -> np.ndarray:
        return np.arange(float(self._require_option("levels")))

    @property
    def parameters(self) -> np.ndarray:
        return np.zeros_like(self.values) if self.base is None else np.array(self.base)

    @property
    def has_free_parameters(self) -> bool:
        return self.base is None

    def with_parameters(self, parameters: np.ndarray) -> Self:
        return replace(self, base=tuple(parameters[: self.levels]))

    def contains(self, x: np.ndarray) -> np.ndarray:
        return is_count(x) & (x < (self.levels or np.inf))

    def estimate_options(self, x: np.ndarray) -> Self:
        return self._with_default_option("levels", int(x.max()) + 1)

    def estimate_natural_parameter(self, x: np.ndarray) -> np.ndarray:
        return np.zeros(1)

    def initialize_parameters(
        self, x: np.ndarray, weight: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The two commonest levels stay, as the intercept and a constant stand for them."""
        if not self.has_free_parameters:
            return super().initialize_parameters(x, weight)
        observed = np.bincount(x.astype(int), weight, len(self.values))
        ranked = np.argsort(-observed, kind="stable")[: np.count_nonzero(observed)]
        return np.log(
            np.where(observed > 0, observed, EMPTY_LEVEL_COUNT) / max(observed.max(), 1)
        ), ranked[2:]


def _parse_order(order: object) -> tuple[Hashable, ...]:
    given = [label.strip() for label in order.split("<")] if isinstance(order, str) else order
    labels = []
    if isinstance(given, Iterable) and not isinstance(given, set | frozenset):
        labels = [x.item() if isinstance(x, np.generic) else x for x in given]
    usable = all(isinstance(label, Hashable) and label not in ("", None) for label in labels)
    if not usable or len(set(labels)) < max(len(labels), 2):
        raise InputError(
            f"The order of ordinal is {order!r:.80}; it must list two or more different labels, "
            'as ["low", "high"] or "low<high".'
        )
    return tuple(labels)
