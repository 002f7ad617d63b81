"""Each distribution's passes over the rows, compiled from its formulas in `families/`.

A log-likelihood kernel takes `linear`, which is (statistics, rows from `start`) and holds what the
coefficients add to the natural parameters. It omits terms that are free of those. A sampling kernel
replaces natural parameters, as (statistics, values), by the statistics of draws.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types

from mgm_bayes.families import Distribution, Family
from mgm_bayes.families.categorical import MultinomialDistribution
from mgm_bayes.families.finite import MAX_LOG_COEFFICIENT, MAX_POLYNOMIAL_LEVELS, FiniteDistribution
from mgm_bayes.sampler.kernel.signatures import (
    DOUBLE_ROWS,
    DOUBLES,
    GENERATOR,
    SINGLE_ROWS,
    SINGLES,
)
from mgm_bayes.support import simd
from mgm_bayes.support.intrinsics import get_kernel_address, to_index
from mgm_bayes.support.jit import make_jitable, njit_cached, njit_indirect, njit_internal

VECTOR_SIZE = 16
MAX_CUMULANT = 1e17
"""Beyond this, a count would overflow."""

type RowChunk = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, int]
"""`linear`, a node's statistics, weights, offsets and constants, `start`, and the row count."""

_CHUNK = types.Tuple(
    (SINGLE_ROWS, SINGLE_ROWS, SINGLES, SINGLES, DOUBLE_ROWS, types.int64, types.int64)
)


@njit_internal
def _load_component(chunk: RowChunk, index: int, row: int, like: simd.Vector) -> tuple[Any, Any]:
    """Return one natural parameter, and its contribution to the log-likelihood."""
    linear, statistics, _, offsets, constants, start, _ = chunk
    change = simd.load(linear, (index, row), like)
    eta = constants[index, 0] + simd.load(offsets, start + row, like) + change
    return eta, change * (constants[index, 1] + simd.load(statistics, (index, start + row), like))


@njit_internal
def _apply_weights(chunk: RowChunk, row: int, values: simd.Vector) -> simd.Vector:
    """A row of zero weight may lie outside the domain, where its value is NaN."""
    weights = simd.load(chunk[2], chunk[5] + row, values)
    return simd.where(weights > 0.0, weights * values, 0.0)


def _make_closed_form_likelihood(
    distribution: type[Distribution], width: int, dtype: type
) -> Callable:
    compute_cumulant, last = make_jitable(distribution.compute_cumulant), width - 1

    def sum_log_likelihood(chunk: RowChunk, parameters: np.ndarray, scratch: np.ndarray) -> float:
        total = simd.zeros(dtype, VECTOR_SIZE)
        for row in range(0, chunk[6], VECTOR_SIZE):
            first, value = _load_component(chunk, to_index(0), row, total)
            second = first
            if last:
                second, second_value = _load_component(chunk, to_index(last), row, total)
                value += second_value
            value -= compute_cumulant((first, second), parameters)
            total += _apply_weights(chunk, row, value)
        return simd.sum_elements(total)

    return sum_log_likelihood


def _make_polynomial_likelihood(dtype: type) -> Callable:
    """The vector form of `FiniteDistribution`'s cumulant, by Horner's rule."""

    def sum_log_likelihood(chunk: RowChunk, parameters: np.ndarray, scratch: np.ndarray) -> float:
        top, zero = len(parameters) - 1, simd.zeros(dtype, VECTOR_SIZE)
        tilt, shift, total = (parameters[top] - parameters[0]) / top, parameters[0], zero
        for level in range(top + 1):
            shift = max(shift, parameters[level] - level * tilt - MAX_LOG_COEFFICIENT)
        for level in range(top + 1):
            scratch[level] = math.exp(parameters[level] - level * tilt - shift)
        for row in range(0, chunk[6], VECTOR_SIZE):
            eta, value = _load_component(chunk, to_index(0), row, zero)
            eta += tilt
            is_positive, polynomial = eta > 0.0, zero
            ratio = simd.exp(simd.where(is_positive, -eta, eta))
            for level in range(top + 1):
                coefficient = simd.where(is_positive, zero + scratch[level], scratch[top - level])
                polynomial = polynomial * ratio + coefficient
            value -= shift + simd.where(is_positive, top * eta, 0.0) + simd.log(polynomial)
            total += _apply_weights(chunk, row, value)
        return simd.sum_elements(total)

    return sum_log_likelihood


def _make_softmax_likelihood(is_multinomial: bool, dtype: type) -> Callable:
    """The vector form of a log-sum-exp over the levels' logits."""

    def sum_log_likelihood(chunk: RowChunk, parameters: np.ndarray, scratch: np.ndarray) -> float:
        total = zero = simd.zeros(dtype, VECTOR_SIZE)
        for row in range(0, chunk[6], VECTOR_SIZE):
            value, largest = zero, zero if is_multinomial else zero + parameters[0]
            for level in range(len(parameters)):
                eta, change = _load_component(chunk, level if is_multinomial else 0, row, zero)
                value = value + change if is_multinomial else change
                logit = parameters[level] + (eta if is_multinomial else level * eta)
                largest = simd.where(logit > largest, logit, largest)
                simd.store(scratch, level * VECTOR_SIZE, logit)
            normalizer = simd.exp(-largest) if is_multinomial else zero
            for level in range(len(parameters)):
                normalizer += simd.exp(simd.load(scratch, level * VECTOR_SIZE, zero) - largest)
            total += _apply_weights(chunk, row, value - largest - simd.log(normalizer))
        return simd.sum_elements(total)

    return sum_log_likelihood


def _make_closed_form_sampler(distribution: type[Distribution], width: int) -> Callable:
    compute_cumulant, sample = (
        make_jitable(distribution.compute_cumulant),
        make_jitable(distribution.sample, allocates=True),
    )
    compute_statistics = make_jitable(distribution.compute_statistics)

    def draw_statistics(
        values: np.ndarray, parameters: np.ndarray, minimum: float, maximum: float, rng: Any
    ) -> float:
        for index in range(values.shape[1]):
            eta = values[0, index], values[width - 1, index]
            if not abs(compute_cumulant(eta, parameters)) < MAX_CUMULANT:
                values[0, index] = math.nan
                continue
            x = min(max(float(sample(rng, eta, parameters)), minimum), maximum)
            statistics = compute_statistics(x, parameters)
            values[0, index], values[width - 1, index] = statistics[0], statistics[width - 1]
        return 0.0

    return draw_statistics


def _make_level_sampler(is_multinomial: bool) -> Callable:
    def draw_statistics(
        values: np.ndarray, parameters: np.ndarray, minimum: float, maximum: float, rng: Any
    ) -> float:
        """The level with the largest logit plus Gumbel noise is a draw."""
        for index in range(values.shape[1]):
            selected, largest = 0.0, -math.inf
            for level in range(len(parameters) + is_multinomial):
                if not is_multinomial:
                    logit = parameters[level] + level * values[0, index]
                else:
                    logit = parameters[level - 1] + values[level - 1, index] if level else 0.0
                logit -= math.log(rng.standard_exponential())
                if logit > largest:
                    selected, largest = float(level), logit
            selected = min(max(selected, minimum), maximum)
            for component in range(len(values)):
                values[component, index] = selected == component + 1 if is_multinomial else selected
        return 0.0

    return draw_statistics


type KernelSpec = tuple[Callable, tuple]
"""A function that makes a kernel, and its arguments."""


class KernelTable:
    """A kernel for each of some nodes. It holds no address, so any process can use it."""

    def __init__(self, specs: Sequence[KernelSpec | None]) -> None:
        self.specs = list(dict.fromkeys(specs))
        self.indices = np.array([self.specs.index(spec) for spec in specs])

    def load_addresses(self) -> np.ndarray:
        return np.array([_load_kernel(*spec) if spec else 0 for spec in self.specs])[self.indices]


@cache
def _load_kernel(make_kernel: Callable, options: tuple) -> int:
    kernel = make_kernel(*options)
    if make_kernel in (_make_closed_form_sampler, _make_level_sampler):
        signature = DOUBLE_ROWS, DOUBLES, types.float64, types.float64, GENERATOR
        return get_kernel_address(njit_cached(kernel), *signature)  # the Poisson sampler allocates
    return get_kernel_address(njit_indirect(kernel), _CHUNK, DOUBLES, DOUBLES)


def choose_likelihood_kernel(family: Family, dtype: type) -> KernelSpec | None:
    """The kernel computes in `dtype`. A Gaussian needs none."""
    distribution = family.distribution
    if distribution is FiniteDistribution and len(family.parameters) <= MAX_POLYNOMIAL_LEVELS:
        return _make_polynomial_likelihood, (dtype,)
    if distribution in (FiniteDistribution, MultinomialDistribution):
        return _make_softmax_likelihood, (distribution is MultinomialDistribution, dtype)
    options = distribution, family.width, dtype
    return None if distribution.is_quadratic else (_make_closed_form_likelihood, options)


def choose_sampling_kernel(family: Family) -> KernelSpec:
    """The kernel draws NaN where the natural parameter is improper."""
    if family.distribution in (FiniteDistribution, MultinomialDistribution):
        return _make_level_sampler, (family.distribution is MultinomialDistribution,)
    return _make_closed_form_sampler, (family.distribution, family.width)
