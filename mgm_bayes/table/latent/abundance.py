"""From a composition's counts to log abundances, each still off by its row's unknown total.

A count is Poisson with log mean `abundance + log size factor`, and each log abundance is normal.
A cell becomes its posterior mean, given its own count and its size factor. That is the log of a
large count; and for zeros it averages to the same value at every depth, which a pseudo-count does
not. No cell borrows from its neighbours, so no edge is written into the data.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import wrightomega

EM_ITERATIONS = 12
CHUNK_CELLS = 20_000
MAX_VARIANCE = 25.0
"""The largest variance of a log abundance."""
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


@dataclass(frozen=True)
class AbundanceModel:
    """The normal distribution of each part's log abundance."""

    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def from_counts(cls, counts: np.ndarray) -> AbundanceModel:
        """`counts` is (rows, parts), with NaN where missing."""
        counts = counts[~np.isnan(counts).all(1)]
        logs = np.log(counts + 0.5)
        log_size_factor = np.nanmean(logs - np.nanmean(logs, 0), 1)
        logs -= log_size_factor[:, None]
        # Without a floor, a part with no more than Poisson noise would lose all of its variation.
        floor = np.minimum(0.5 / np.nanmean(counts, 0), 0.5)
        model = cls(np.nanmean(logs, 0), np.nanvar(logs, 0) + floor)
        for _ in range(EM_ITERATIONS):
            cells, reliability = model.compute_posterior(counts, log_size_factor)
            errors, mean_reliability = cells - model.mean, np.nanmean(reliability, 0)
            update, posterior_variance = model._compute_newton_step(cells, reliability)
            errors -= reliability * update[:, None]
            variance = (
                np.nanmean(errors**2 + reliability**2 * posterior_variance[:, None], 0)
                / mean_reliability
            )
            shift = (np.nanmean(errors, 0) / mean_reliability).clip(-1, 1)
            model, log_size_factor = (
                cls(model.mean + shift, variance.clip(floor, MAX_VARIANCE)),
                log_size_factor + update,
            )
        return model

    def estimate_log_size_factors(self, counts: np.ndarray) -> np.ndarray:
        """Each row's most likely log size factor, were the parts independent."""
        is_observed = ~np.isnan(counts)
        initial = np.where(
            is_observed, np.log(counts + 0.5) - np.logaddexp(self.mean, np.log(0.5)), 0
        )
        log_size_factor = initial.sum(1) / is_observed.sum(1).clip(1)
        for _ in range(3):
            log_size_factor += self._compute_newton_step(
                *self.compute_posterior(counts, log_size_factor)
            )[0]
        return log_size_factor

    def compute_posterior(
        self, counts: np.ndarray, log_size_factor: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's posterior mean, and its reliability: minus its slope in the log factor."""
        cells, reliability = np.empty((2, *counts.shape))
        step = max(CHUNK_CELLS // counts.shape[1], 1)
        for start in range(0, len(counts), step):
            rows = slice(start, start + step)
            cells[rows], variance = self._integrate_moments(
                counts[rows], log_size_factor[rows, None]
            )
            reliability[rows] = (1 - variance / self.variance).clip(1e-6)
        return cells, reliability

    def _integrate_moments(
        self, counts: np.ndarray, log_size_factor: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """By Gauss-Hermite quadrature around the mode, which has a closed form."""
        log_variance = np.log(self.variance)
        omega = wrightomega(log_variance + log_size_factor + self.mean + self.variance * counts)
        mode, rate = np.log(omega) - log_variance - log_size_factor, omega / self.variance
        offsets = np.sqrt(self.variance / (1 + omega)) * _POINTS[:, None, None]
        # The log density, less its quadratic expansion at the mode.
        mass = (
            np.exp(-rate * (np.expm1(offsets) - offsets - offsets**2 / 2)) * _WEIGHTS[:, None, None]
        )
        mass *= offsets / mass.sum(0)
        mean = mass.sum(0)
        return mode + mean, (mass * offsets).sum(0) - mean**2

    def _compute_newton_step(
        self, cells: np.ndarray, reliability: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Newton's step for each log size factor, and the variance that is left."""
        posterior_variance = 1 / np.nansum(reliability / self.variance, 1).clip(1e-9)
        return (np.nansum((cells - self.mean) / self.variance, 1) * posterior_variance).clip(
            -2, 2
        ), posterior_variance
