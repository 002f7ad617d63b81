"""The marginal likelihood of one regression, with every one of its blocks under the slab."""

from collections.abc import Sequence

import numpy as np

from reference import prior
from reference.cubature import make_lattice_rule
from reference.regression import Regression
from reference.solver import minimise
from reference.special import compute_log_sum_exp, softmax

SIZES = (251, 1021, 4093, 16381, 65521)  # primes
REPEATS = 8
CHUNK_SIZE = 16_384  # keeps the arrays of points × rows within the processor's cache


class Evidence:
    """∫ likelihood × prior dθ and E θ, for all of the slab's alternatives at once.

    `log_mass` has shape (REPEATS, alternatives), and `mean` one more axis for θ, as
    `compute_or_rule_weight` has for the blocks. Each repeat is an
    independent estimate. The free entries' flat prior has the same constant in every pattern.
    """

    def __init__(
        self,
        regression: Regression,
        slabs: Sequence[tuple[np.ndarray, np.ndarray]],
        alternatives: int,
        rng: np.random.Generator,
    ):
        """`slabs` has each block's scales and shapes: one of each, or one for each alternative."""
        self.regression, self.slabs, self.alternatives = regression, slabs, alternatives
        self.rng = rng
        self.members = 1.0 * (regression.groups[:, None] == 1 + np.arange(len(slabs)))
        self.widths = self.members.sum(0).astype(int)
        self.dimension = len(regression.groups)
        self._centre_at_mode()
        for _ in range(3):
            self._match_moments()
        self.sizes = list(SIZES)
        self.refine()

    def refine(self) -> None:
        """Estimate afresh, on the next larger lattice."""
        size = self.sizes.pop(0)
        rules = [make_lattice_rule(self.dimension, size, self.rng) for _ in range(REPEATS)]
        estimates = [self.integrate(*rule) for rule in rules]
        self.log_mass, self.mean, self.or_rule_weight = (
            np.array(part) for part in zip(*estimates, strict=True)
        )

    def integrate(
        self, points: np.ndarray, log_weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        theta, log_terms = self._evaluate_integrand(points, log_weights)
        weights, norms = softmax(log_terms).T, np.sqrt(theta**2 @ self.members)
        return (
            compute_log_sum_exp(log_terms),
            weights @ theta,
            weights @ prior.compute_or_rule_weight(norms),
        )

    def _evaluate_integrand(
        self, points: np.ndarray, log_weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """θ at each point, and the log of the point's share of each integral."""
        theta = self.centre + points @ self.root.T
        chunks = np.array_split(theta, 1 + len(theta) * self.regression.rows // CHUNK_SIZE)
        common = np.concatenate([self.regression.compute_log_likelihood(chunk) for chunk in chunks])
        common += self.regression.compute_log_flat_prior(theta)
        common += log_weights + np.log(self.root.diagonal()).sum()
        log_terms = common[:, None] + np.zeros(self.alternatives)
        norms = np.sqrt(theta**2 @ self.members).T
        for norm, d, slab in zip(norms, self.widths, self.slabs, strict=True):
            log_terms += prior.compute_slab_log_density(norm[:, None], d, *slab)
        return theta, log_terms

    def _centre_at_mode(self) -> None:
        """A first guess at where the mass is. It affects the error, never the expectation."""
        b = np.exp([np.log(scales).mean() for scales, _ in self.slabs]) * self.widths**-0.75
        self.centre, _ = minimise(self.regression, np.r_[0, 1 / (self.regression.rows * b)], 1e-5)
        # The slab's variance at zero is (d + 1) b², and its pull weakens with distance.
        variances = b * ((self.widths + 1) * b + np.sqrt(self.centre**2 @ self.members))
        precision = self.regression.compute_information(self.centre) + np.diag(
            self.members @ (1 / variances)
        )
        self.root = np.linalg.cholesky(np.linalg.inv(precision))

    def _match_moments(self) -> None:
        """Move the rule to the mean and covariance of the posterior, over all the scales."""
        theta, log_terms = self._evaluate_integrand(
            *make_lattice_rule(self.dimension, SIZES[1], self.rng)
        )
        weights = softmax(log_terms).mean(1)
        self.centre = weights @ theta
        covariance = (theta - self.centre).T * weights @ (theta - self.centre)
        # When few points carry the weight, their covariance is too small to be trusted alone.
        reliability = 1 / (1 + self.dimension * weights @ weights)
        self.root = np.linalg.cholesky(
            reliability * covariance + (1 - reliability) * self.root @ self.root.T
        )
