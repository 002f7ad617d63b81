"""The quadratic approximation to each row's log-likelihood, averaged over past samples.

Its slope is the mean slope. Its curvature is the mean curvature, but no more than explains how the
slope has varied. Where an event is rare, a row's log-likelihood is flat far out on one side, and
its mean curvature would trap a chain in that tail.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from mgm_bayes.families.finite import FiniteDistribution
from mgm_bayes.sampler.kernel.likelihood import add_linear_predictors
from mgm_bayes.sampler.kernel.quadratic import QuadraticCoefficients
from mgm_bayes.sampler.problem import Problem, get_row_coefficients, has_fixed_dispersion
from mgm_bayes.sampler.state import Sample

MAX_BATCH_CELLS = 1 << 16
"""Of a batch's nodes times rows and levels, so that its temporary arrays stay in the cache."""
MAX_SQUARED_RESIDUAL = 30.0
"""Over its variance, in Pearson's mean, so that one row cannot dominate that mean."""

type ByPair = Float[np.ndarray, "nodes responses part_width rows"]
"""For each response with each response of its part."""
type FeatureSample = tuple[Sample, Float[np.ndarray, "features rows"]]


class Expansion(NamedTuple):
    """Means over samples of the derivatives, and of the points at which they were taken."""

    score: Float[np.ndarray, "nodes responses rows"]
    curvature: ByPair
    parameter_score: Float[np.ndarray, "nodes free"]
    parameter_curvature: Float[np.ndarray, "nodes free free"]
    coupling: Float[np.ndarray, "nodes free rows"]
    linear: Float[np.ndarray, "nodes responses rows"]
    free_parameters: Float[np.ndarray, "nodes free"]
    linear_covariance: ByPair
    score_decrease: Float[np.ndarray, "nodes rows"]
    """Minus the covariance of `linear` and `score`. This and the last are zero with free
    parameters, which move the score too."""

    def pool(self, other: Expansion, weight: float) -> Expansion:
        if weight == 1:
            return other
        mean = Expansion(*(a + weight * (b - a) for a, b in zip(self, other, strict=True)))
        if self.free_parameters.size:
            return mean
        change, factor = other.linear - self.linear, weight * (1 - weight)
        covariance = factor * change[:, :, None] * _pair_responses(change, self.curvature)
        decrease = factor * (change * (self.score - other.score)).sum(1)
        return mean._replace(
            linear_covariance=mean.linear_covariance + covariance,
            score_decrease=mean.score_decrease + decrease,
        )

    def compute_secant_curvature(self) -> ByPair:
        expected = np.einsum("nrpi,nrpi->ni", self.curvature, self.linear_covariance)
        fraction = (np.maximum(self.score_decrease, 0) + 1e-12) / (np.maximum(expected, 0) + 1e-12)
        return self.curvature * np.minimum(fraction, 1)[:, None, None]


def _pair_responses(values: np.ndarray, like: ByPair) -> np.ndarray:
    """From (..., responses, rows) to the responses of each one's part."""
    return values[..., None, :] if like.shape[2] == 1 else values[..., None, :, :]


class DispersionStatistics(NamedTuple):
    """How each node's residuals vary, relative to the variance that its family implies."""

    variance: Float[np.ndarray, " nodes"]
    """The implied variance, as a mean over the rows and responses."""
    sum_ratio: Float[np.ndarray, " nodes"]
    pearson: Float[np.ndarray, " nodes"]
    """The ratio of the sums over the rows, and the mean of the ratios."""
    standard_error: Float[np.ndarray, " nodes"]
    """Of `pearson`."""


class NodeBatch:
    """Non-Gaussian nodes whose arrays have one shape, so that NumPy evaluates them together."""

    def __init__(self, problem: Problem, indices: Int[np.ndarray, " nodes"]) -> None:
        self.problem, self.indices, nodes = problem, indices, problem.nodes[indices]
        standardizers, data = [problem.standardizers[index] for index in indices], problem.data
        self.distribution: Any
        self.distribution, self.dtype = (
            standardizers[0].family.distribution,
            problem.dtypes[indices[0]],
        )
        self.width, self.part_count = int(nodes["width"][0]), int(nodes["part_count"][0])
        self.has_base_weights = self.distribution is FiniteDistribution
        self.nodes, self.free_count = nodes, int(nodes["free_count"].max())
        self.response_rows = problem.map_responses(indices)
        self.bases = np.array([standardizer.basis for standardizer in standardizers], self.dtype)
        self.natural = np.array(
            [standardizer.natural for standardizer in standardizers], self.dtype
        )[..., None]
        self.centre = np.array([standardizer.centre for standardizer in standardizers], self.dtype)[
            ..., None
        ]
        self.statistic_rows = nodes["statistic_row"][:, None] + np.arange(self.width)
        self.free_indices = data.free_indices[indices, : self.free_count]
        self.may_be_overdispersed = any(has_fixed_dispersion(item.family) for item in standardizers)

    def _compute_linear(self, samples: Sequence[FeatureSample]) -> np.ndarray:
        """Return (samples, nodes, responses, rows)."""
        row_count = self.problem.data.features.shape[1]
        linear = np.zeros((len(samples), len(self.indices) * self.width, row_count), np.float32)
        for (sample, features), target in zip(samples, linear, strict=True):
            add_linear_predictors(*sample.coefficients, self.response_rows, features, target)
        return linear.reshape(len(samples), -1, self.width, row_count).astype(
            self.dtype, copy=False
        )

    def _rotate(self, bases: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return vectors * bases if self.width == 1 else bases @ vectors

    def _compute_eta(self, linear: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return (statistics, samples, nodes, rows). Rows of no weight are kept in the domain."""
        eta = self._rotate(self.bases.swapaxes(1, 2), linear)
        if self.distribution.is_bounded:
            eta = eta * (weights > 0)[:, None]
        if self.nodes["offset_row"].any():
            eta = eta + self.problem.data.offsets[self.nodes["offset_row"], None]
        return np.moveaxis(eta + self.natural, 2, 0)

    def _compute_curvature(self, eta: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Return (samples, nodes, responses, part_width, rows), at unit weight."""
        by_response = []
        for response in range(self.width):
            direction = self.bases[:, response].T[:, None, :, None]
            product = np.moveaxis(
                self.distribution.multiply_covariance(eta, parameters, direction), 0, 2
            )
            others = self.bases if self.part_count == 1 else self.bases[:, response, None]
            by_response.append(self._rotate(others, product))
        return np.stack(by_response, 2)

    def _get_parameters(self, free_parameters: np.ndarray) -> np.ndarray:
        """From (samples, all nodes, free) to (parameters, samples, nodes, 1)."""
        length = self.nodes["parameter_count"].max()
        parameters = self.problem.to_parameters(free_parameters)[:, self.indices, :length]
        return np.moveaxis(parameters, 2, 0)[..., None].astype(self.dtype)

    @np.errstate(all="ignore")
    def measure(
        self, samples: Sequence[FeatureSample]
    ) -> tuple[Expansion, DispersionStatistics, np.ndarray]:
        """Average the derivatives over `samples`. Also return the score at each sample."""
        data = self.problem.data
        weights, linear = data.weights[self.nodes["weight_row"]], self._compute_linear(samples)
        free = np.stack([sample.free_parameters for sample, _ in samples])
        eta, parameters = self._compute_eta(linear, weights), self._get_parameters(free)
        free = free[:, self.indices, : self.free_count].mean(0)
        if self.has_base_weights:
            probability, mean, distance = self.distribution.compute_moments(eta, parameters)
            covariance = probability * distance
            curvature = ((covariance * distance).sum(0) * self.bases[..., 0] ** 2)[:, :, None, None]
            by_parameter = self._differentiate_base_weights(probability, covariance, weights)
        else:
            mean, curvature = (
                self.distribution.compute_mean(eta, parameters),
                self._compute_curvature(eta, parameters),
            )
            by_parameter = free, free[..., None], linear[0, :, :0]
        residual = data.statistics[self.statistic_rows] + self.centre - np.moveaxis(mean, 0, 2)
        unit_score = self._rotate(self.bases, residual)
        score = unit_score * weights[:, None]
        mean_curvature = curvature.mean(0) * weights[:, None, None]
        mean_linear, mean_score = linear.mean(0), score.mean(0)
        linear_covariance, decrease = np.zeros_like(mean_curvature), np.zeros_like(weights)
        if len(samples) > 1 and not self.free_count:
            deviation = linear - mean_linear
            products = deviation[:, :, :, None] * _pair_responses(deviation, mean_curvature)
            linear_covariance = products.mean(0)
            decrease = (deviation * (mean_score - score)).sum(2).mean(0)
        expansion = Expansion(
            mean_score,
            mean_curvature,
            *by_parameter,
            mean_linear,
            free,
            linear_covariance,
            decrease,
        )
        return expansion, self._measure_dispersion(unit_score, curvature, weights), score

    def _differentiate_base_weights(
        self, probability: np.ndarray, covariance: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first two are (levels, samples, nodes, rows). Return three fields of `Expansion`."""
        is_free, nodes = self.free_indices >= 0, np.arange(len(self.indices))[:, None]
        free = probability[self.free_indices, :, nodes]  # (nodes, free, samples, rows)
        weighted = free * (weights / probability.shape[1])[:, None, None]
        shape = *free.shape[:2], free.shape[2] * free.shape[3]
        expected = weighted.reshape(shape).sum(2, dtype=float)
        products = weighted.reshape(shape) @ free.reshape(shape).swapaxes(1, 2)
        information = expected[..., None] * np.eye(self.free_count) - products
        observed = self.problem.data.level_weights[self.indices, : self.free_count]
        coupling = covariance.mean(1)[self.free_indices, nodes] * (weights[:, None] * self.bases)
        return (
            (observed - expected) * is_free,
            information * is_free[..., None] * is_free[:, None],
            coupling * is_free[..., None],
        )

    def _measure_dispersion(
        self, score: np.ndarray, curvature: np.ndarray, weights: np.ndarray
    ) -> DispersionStatistics:
        """`score` and `curvature` are at unit weight, with samples first."""
        weights = weights / (self.nodes["weight_sum"][:, None] + 1e-12).astype(weights.dtype)
        by_row = curvature.sum((2, 3)) if self.part_count > 1 else np.trace(curvature, 0, 2, 3)
        variance, ones = np.vecdot(by_row, weights), np.ones(len(weights))
        if not self.may_be_overdispersed:
            return DispersionStatistics(variance.mean(0) / self.width, ones, ones, ones)
        squares = np.square(score).sum(2)
        ratios = np.minimum(squares / (by_row + 1e-12), MAX_SQUARED_RESIDUAL)
        pearson = np.vecdot(ratios, weights)
        relative_variance = np.vecdot(ratios**2, weights) / (pearson**2 + 1e-12) - 1
        error = np.sqrt(relative_variance.clip(2) / (self.nodes["weight_sum"] + 1e-12))
        sum_ratio = np.vecdot(squares, weights) / (variance + 1e-12)
        statistics = variance / self.width, sum_ratio, pearson, error
        return DispersionStatistics(*(item.mean(0) for item in statistics))

    def pool(self, old: Expansion | None, new: Expansion, weight: float) -> Expansion:
        pooled = new if old is None else old.pool(new, weight)
        if not self.distribution.is_bounded:
            return pooled
        # Near the bound the curvature has no finite mean, so it is taken at the mean instead.
        weights = self.problem.data.weights[self.nodes["weight_row"]]
        parameters = self._get_parameters(self.problem.make_empty_sample().free_parameters[None])
        eta = self._compute_eta(pooled.linear[None], weights)
        curvature = self._compute_curvature(eta, parameters)[0] * weights[:, None, None]
        return pooled._replace(curvature=curvature, linear_covariance=np.zeros_like(curvature))

    def write_quadratic(self, expansion: Expansion, quadratic: QuadraticCoefficients) -> None:
        """Move the expansion's origin to zero, and write it as these nodes' coefficients."""
        curvature, coupling = expansion.compute_secant_curvature(), expansion.coupling
        slope = expansion.score + (curvature * _pair_responses(expansion.linear, curvature)).sum(2)
        if count := self.free_count:
            point, information = expansion.free_parameters[..., None], expansion.parameter_curvature
            slope += point.swapaxes(1, 2).astype(slope.dtype) @ coupling
            shift = information @ point + coupling @ expansion.linear.swapaxes(1, 2)
            by_parameter = quadratic.by_parameter
            by_parameter[self.indices, :count, :count] = information
            by_parameter[self.indices, -1, :count] = expansion.parameter_score + shift[..., 0]
        curvature = curvature.reshape(len(slope), -1, slope.shape[2])
        for node, rows in zip(self.nodes, np.hstack([slope, curvature, coupling]), strict=True):
            target = get_row_coefficients(quadratic.by_row, node)
            target[:] = rows[: len(target)]


def make_batches(problem: Problem) -> Iterator[NodeBatch]:
    groups = defaultdict(list)
    for index, (node, standardizer) in enumerate(
        zip(problem.nodes, problem.standardizers, strict=True)
    ):
        family = standardizer.family
        if not node["is_gaussian"]:
            size_class = (int(node["parameter_count"]) // 8).bit_length()
            groups[
                family.distribution,
                family.width,
                family.has_free_parameters,
                size_class,
                problem.dtypes[index],
            ].append(index)
    for indices in groups.values():
        nodes = problem.nodes[indices]
        cells = nodes["row_count"][0] * max(nodes["parameter_count"].max(), nodes["width"][0] ** 2)
        size = max(MAX_BATCH_CELLS // cells, 1)
        for start in range(0, len(indices), size):
            yield NodeBatch(problem, np.array(indices[start : start + size]))
