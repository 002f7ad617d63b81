"""Screen all excluded terms at once, to find those that belong in a working set.

It uses the true gradient, and a Hessian proportional to the features' Gram matrix, with the
included terms refitted.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from mgm_bayes.regression.hyperprior import FORCED_LOG_ODDS
from mgm_bayes.sampler.block import ByTerm
from mgm_bayes.sampler.kernel.approximation import approximate_inclusion
from mgm_bayes.sampler.kernel.likelihood import add_linear_predictors
from mgm_bayes.sampler.kernel.records import FIRST_RATE
from mgm_bayes.sampler.problem import (
    MAX_GRAM_FEATURES,
    Problem,
    compute_weighted_gram,
    get_row_coefficients,
)
from mgm_bayes.sampler.state import Sample

MAX_GROUP_SIZE = 64
MAX_REFITTED = 128
RIDGE = 16.0
"""The precision that stands in for an included term's slab."""
COEFFICIENT_PENALTY = 1.5
"""Roughly what one more coefficient subtracts from a log Bayes factor."""

type Gradient = Float[np.ndarray, "nodes features responses"]


class ScreeningPoint(NamedTuple):
    sample: Sample
    features: Float[np.ndarray, "features rows"]
    scores: Float[np.ndarray, "statistics rows"]
    """The weighted score of each non-Gaussian response, laid out as `RowData.statistics`."""


class Screener:
    def __init__(self, problem: Problem) -> None:
        self.problem, terms = problem, problem.design_terms
        features, weights = problem.data.features, problem.data.weights[0]
        self.gram: np.ndarray | None = None
        """Of all rows, with missing values at their centres."""
        if len(problem.gram):
            count = problem.nodes["row_count"].min()
            streamed = weights[:count] * (np.arange(count) < problem.streamed_count)
            products = compute_weighted_gram(features[:, :count], streamed) if count else None
            self.gram = problem.gram if products is None else problem.gram + products
        elif problem.feature_count <= MAX_GRAM_FEATURES:
            self.gram = compute_weighted_gram(features.astype(float), weights)
        self.square_sums = (
            features**2 @ weights if self.gram is None else self.gram.diagonal().copy()
        )
        is_paired_spline = terms["is_spline"] & (terms["paired_term"] >= 0)
        self.linear_terms = np.where(is_paired_spline, terms["paired_term"], np.arange(len(terms)))
        """For a paired spline term, its linear term; for any other term, itself."""

    def iterate_groups(self) -> Iterator[Int[np.ndarray, " nodes"]]:
        """Yield the nodes in groups of one width."""
        groups = defaultdict(list)
        for index, width in enumerate(self.problem.nodes["width"].tolist()):
            groups[width].append(index)
        for width, indices in groups.items():
            size = max(MAX_GROUP_SIZE // width, 1)
            for start in range(0, len(indices), size):
                yield np.array(indices[start : start + size])

    def _get_gram_rows(self, features: np.ndarray) -> np.ndarray:
        if self.gram is not None:
            return self.gram[features]
        data, (distinct, positions) = self.problem.data, np.unique(features, return_inverse=True)
        return ((data.features[distinct] * data.weights[0]) @ data.features.T).astype(float)[
            positions
        ]

    def get_coefficients(self, indices: np.ndarray, sample: Sample) -> Gradient:
        problem = self.problem
        dense = sample.coefficients.to_dense(problem.map_responses(indices), problem.feature_count)
        return dense.reshape(len(indices), -1, problem.feature_count).swapaxes(1, 2)

    def compute_gradient(self, indices: np.ndarray, point: ScreeningPoint) -> Gradient:
        """Of the log-likelihood, in the coefficients of a group of nodes."""
        nodes = self.problem.nodes[indices]
        is_gaussian, width = nodes["is_gaussian"], nodes["width"][0]
        gradient = np.empty((len(indices), width, self.problem.feature_count))
        if not is_gaussian.all():
            rows = nodes["statistic_row"][~is_gaussian, None] + np.arange(width)
            flat = point.scores[rows.ravel()] @ point.features.T
            gradient[~is_gaussian] = flat.reshape(*rows.shape, -1)
        if is_gaussian.any():
            gradient[is_gaussian, 0] = self.compute_gaussian_gradient(
                indices[is_gaussian], point.sample, point.features
            )
        return gradient.swapaxes(1, 2)

    def compute_gaussian_gradient(
        self, indices: np.ndarray, sample: Sample, features: np.ndarray
    ) -> Float[np.ndarray, "nodes features"]:
        problem, nodes = self.problem, self.problem.nodes[indices]
        gradient, inverse_std = (
            np.zeros((len(nodes), len(features))),
            sample.free_parameters[indices, :1],
        )
        if row_count := nodes["row_count"][0]:
            scores = np.zeros((len(nodes), row_count), np.float32)
            response_rows = problem.map_responses(indices)
            add_linear_predictors(*sample.coefficients, response_rows, features, scores)
            for node, score, free in zip(nodes, scores, inverse_std, strict=True):
                rows = get_row_coefficients(problem.gaussian_quadratic.by_row, node)
                score[:] = rows[0] - rows[1] * score - (free * rows[2] if len(rows) > 2 else 0)
            gradient += scores @ features[:, :row_count].T
        if len(problem.gram):
            bases = problem.data.bases[nodes["basis_start"], None]
            slopes = self.get_coefficients(indices, sample)[..., 0] * bases
            slopes[:, problem.intercept_feature] += problem.data.constants[
                nodes["first_response"], 0
            ]
            fixed = np.exp(-problem.data.parameters[indices, :1])
            inverse_std = np.where(nodes["free_count"][:, None], inverse_std, fixed)
            used = np.flatnonzero(slopes.any(0))
            observed = inverse_std * problem.cross_products[nodes["cross_product_row"]]
            gradient += bases * (observed - slopes[:, used] @ problem.gram[used])
        return gradient

    def screen_terms(
        self,
        indices: np.ndarray,
        point: ScreeningPoint,
        variance: Float[np.ndarray, " nodes"],
        dispersion: Float[np.ndarray, " nodes"],
        hyperparameters: np.ndarray,
    ) -> tuple[ByTerm, ByTerm]:
        """Return each term's probability (NaN if included), and that of replacing another."""
        problem, intercept = self.problem, self.problem.intercept_feature
        nodes, terms = problem.nodes[indices], problem.design_terms
        coefficients = self.get_coefficients(indices, point.sample)
        observed_fraction = nodes["weight_sum"] / (self.square_sums[intercept] + 1e-12)
        curvature = (variance * observed_fraction / dispersion + 1e-12)[:, None, None]
        score = self.compute_gradient(indices, point) / dispersion[:, None, None]

        sizes = np.abs(coefficients).sum(2)
        is_included = sizes[:, terms["first_feature"]] > 0
        sizes[:, intercept] = np.inf
        used = np.flatnonzero(sizes.any(0))
        count = min(np.count_nonzero(sizes[:, used], 1).max(), MAX_REFITTED)
        refitted, rows = (
            used[np.argpartition(-sizes[:, used], count - 1, 1)[:, :count]],
            np.arange(len(nodes))[:, None],
        )
        is_real, ridge = sizes[rows, refitted] > 0, RIDGE * (refitted != intercept)
        products = self._get_gram_rows(refitted)
        is_real_pair = is_real[:, None] & is_real[..., None]
        precision = np.take_along_axis(products, refitted[:, None], 2) * is_real_pair
        precision[:, range(count), range(count)] += (ridge + 1e-6) / curvature[:, 0]
        covariance = np.linalg.inv(precision) * is_real_pair
        projections = covariance @ products
        refitted_score = score[rows, refitted] - ridge[..., None] * coefficients[rows, refitted]
        score = np.ascontiguousarray(score - projections.swapaxes(1, 2) @ refitted_score)
        explained = np.einsum("nkf,nkf->nf", projections, products)
        residual_squares = np.maximum(self.square_sums - explained, 1e-6)

        fixed_log_odds = problem.log_odds[indices]
        is_required, is_possible = (
            fixed_log_odds > FORCED_LOG_ODDS / 2,
            fixed_log_odds > -FORCED_LOG_ODDS / 2,
        )
        rate_log_odds = hyperparameters[FIRST_RATE:][problem.rate[indices]]
        probability = np.empty(is_included.shape, np.float32)
        approximate_inclusion(
            score,
            residual_squares * curvature[:, 0],
            terms,
            np.ascontiguousarray(nodes["is_in_graph"]),
            is_included,
            np.where(is_required, 0, fixed_log_odds) + rate_log_odds,
            *problem.get_laplace_scales(indices[: len(problem.scale), None], np.arange(len(terms))),
            hyperparameters,
            probability,
        )
        probability[is_included | is_required], probability[~is_possible] = np.nan, 0

        mean = coefficients[rows, refitted] + covariance @ refitted_score / curvature
        edges = self.linear_terms[problem.feature_terms[refitted]]
        edges[~is_real | (refitted == intercept)] = -1
        root = np.sqrt(curvature)
        # Only a term that the included ones largely explain can replace one of them.
        is_candidate = np.zeros(len(terms), bool)
        is_candidate[
            self.linear_terms[problem.feature_terms[(2 * explained > residual_squares).any(0)]]
        ] = True
        is_candidate = is_candidate[self.linear_terms]
        features = is_candidate[problem.feature_terms]
        swap_probability = np.zeros_like(probability)
        swap_probability[:, is_candidate] = self._compute_swap_probability(
            np.flatnonzero(is_candidate),
            edges,
            covariance,
            projections[..., features],
            residual_squares[:, features],
            mean * root,
            score[:, features] / root,
        )
        return probability, swap_probability * is_possible

    def _compute_swap_probability(
        self,
        candidates: Int[np.ndarray, " terms"],
        edges: Int[np.ndarray, "nodes refitted"],
        covariance: Float[np.ndarray, "nodes refitted refitted"],
        projections: Float[np.ndarray, "nodes refitted features"],
        residual_squares: Float[np.ndarray, "nodes features"],
        mean: Float[np.ndarray, "nodes refitted responses"],
        score: Gradient,
    ) -> ByTerm:
        """For each candidate to replace the included edge that it resembles most.

        The curvature is one. A linear term may bring its spline term, as the two can be probable
        where neither is alone.
        """
        terms, rows = self.problem.design_terms[candidates], np.arange(len(edges))[:, None]
        starts, penalty = (
            terms["width"].cumsum() - terms["width"],
            COEFFICIENT_PENALTY * mean.shape[2],
        )
        linear_terms = candidates.searchsorted(self.linear_terms[candidates])
        paired_terms = candidates.searchsorted(terms["paired_term"])
        if not len(candidates):
            return np.zeros((len(edges), 0))
        is_same_edge = (edges[:, :, None] == edges[:, None]) & (edges >= 0)[..., None]
        within_edge = np.where(is_same_edge, covariance, np.eye(edges.shape[1]))
        whitening = np.linalg.inv(np.linalg.cholesky(within_edge)) * (edges >= 0)[..., None]
        overlaps, whitened = projections.swapaxes(1, 2) @ whitening.swapaxes(1, 2), whitening @ mean
        target = np.abs(overlaps).argmax(2)[:, starts[linear_terms]]
        overlaps *= is_same_edge[rows, target.repeat(terms["width"], 1)]
        freed = np.einsum("nfk,nfk->nf", overlaps, overlaps)
        squares = ((score + overlaps @ whitened) ** 2).sum(2) / (residual_squares + freed)
        log_gain = np.add.reduceat(squares / 2 - penalty, starts, 1)
        log_loss = is_same_edge @ ((whitened**2).sum(2, keepdims=True) / 2 - penalty)
        log_gain += log_gain[:, paired_terms].clip(0) * (terms["paired_term"] >= 0)
        is_similar = np.logical_or.reduceat(2 * freed > residual_squares, starts, 1)
        is_similar |= is_similar[:, linear_terms]
        return (special.expit(log_gain - log_loss[rows, target, 0]) * is_similar).astype(np.float32)
