"""Each subject's random intercept of each feature, under a Gaussian working model.

A feature is its subject's intercept plus an autoregression. The model only supplies predictors, and
the values of the network between subjects; every edge comes from a regression in the node's family.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import linalg

from mgm_bayes.regression.ridge import solve_ridge
from mgm_bayes.table.repeated.occasions import PanelIndex

Series = Float[np.ndarray, "features rows"]
"""NaN where a value is missing."""
VARIANCE_RATIOS = np.geomspace(1e-3, 1e3, 43)
"""The ratio of the between- to the within-subject variance is one of these."""
MAX_CORRELATED_LAG = 30
"""The lag from which values count as uncorrelated in a subject's mean."""


class RandomIntercepts(NamedTuple):
    ar_coefficients: Float[np.ndarray, " features"]
    centre: Float[np.ndarray, " features"]
    """The mean of the intercepts."""
    between: Float[np.ndarray, "features features"]
    """Their covariance."""
    noise: Float[np.ndarray, "features features"]
    """The error covariance of a subject's estimated intercepts, at `mean_information`."""
    mean_information: Float[np.ndarray, " features"]
    """A subject's mean information on each, in independent values."""

    @classmethod
    def fit(cls, z: Series, panel_index: PanelIndex) -> RandomIntercepts:
        """Fit with a diagonal transition matrix, and then with the cross-lags that this shows."""
        ar_coefficients, variance = np.transpose([_fit_autoregression(x, panel_index) for x in z])
        levels = cls._from_transition(z, panel_index, np.diag(ar_coefficients), variance)
        for _ in range(2 * panel_index.has_time):
            levels = cls._from_transition(
                z, panel_index, levels._estimate_transition(z, panel_index), variance
            )
        return levels

    def _estimate_transition(
        self, z: Series, panel_index: PanelIndex
    ) -> Float[np.ndarray, "features features"]:
        """Return [later, earlier]: the AR coefficients, and the significant cross-lags."""
        has_past, expected = (
            panel_index.find_earlier_rows(1) >= 0,
            self.predict_intercepts(z, panel_index),
        )
        past = np.nan_to_num(z[:, panel_index.find_earlier_rows(1)] - expected)[:, has_past]
        residuals = np.nan_to_num(
            (z - expected)[:, has_past] - self.ar_coefficients[:, None] * past
        )
        inverse = solve_ridge(past @ past.T)
        transition = residuals @ past.T @ inverse
        variance = np.outer((residuals**2).sum(1) / max(has_past.sum(), 1), inverse.diagonal())
        z_scores = np.abs(transition) / np.sqrt(variance + 1e-12)
        # A false lag would confirm itself, so it must exceed the expected maximum under the null.
        threshold = np.sqrt(2 * np.log(max(z_scores.size, 25)))
        # Until a lag is adjusted for, it induces a weaker one in the opposite direction.
        transition *= (z_scores > threshold) & (
            (z_scores >= z_scores.T) | (z_scores > 2 * threshold)
        )
        np.fill_diagonal(transition, 0)
        while np.abs(np.linalg.eigvals(transition + np.diag(self.ar_coefficients))).max() > 0.99:
            transition *= 0.9
        return transition + np.diag(self.ar_coefficients)

    @classmethod
    def _from_transition(
        cls, z: Series, panel_index: PanelIndex, transition: np.ndarray, variance: np.ndarray
    ) -> RandomIntercepts:
        ar_coefficients = transition.diagonal()
        information, weighted = map(
            panel_index.sum_by_subject, _compute_row_information(z, panel_index, ar_coefficients)
        )
        mean_information, estimates = (
            information.mean(1).clip(1e-6),
            weighted / information.clip(1e-9),
        )
        std = np.sqrt(variance / mean_information)
        noise = _compute_error_correlation(z, panel_index, transition) * np.outer(std, std)
        relative_information = (information / mean_information[:, None]).mean(0)
        subject_weights = relative_information / (relative_information + 0.5)
        centre = estimates @ subject_weights / subject_weights.sum()
        centred = (estimates - centre[:, None]) * (information > 0)
        total = (
            (centred * subject_weights)
            @ centred.T
            / max(subject_weights.sum() - subject_weights.mean(), 1e-9)
        )
        eigenvalues, eigenvectors = linalg.eigh(total, noise)
        eigenvalues = (
            eigenvalues - np.average(1 / relative_information.clip(1e-9), weights=subject_weights)
        ).clip(0.01)
        return cls(
            ar_coefficients,
            centre,
            (noise @ eigenvectors * eigenvalues) @ (noise @ eigenvectors).T,
            noise,
            mean_information,
        )

    def estimate_intercepts(
        self, z: Series, panel_index: PanelIndex
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each subject's unshrunk intercepts, NaN if unobserved, and their information."""
        information, weighted = map(
            panel_index.sum_by_subject,
            _compute_row_information(z, panel_index, self.ar_coefficients),
        )
        estimates = weighted / np.where(information > 0, information, np.nan)
        return estimates, (information / self.mean_information[:, None]).mean(0)

    def predict_intercepts(self, z: Series, panel_index: PanelIndex) -> Series:
        """For each row, its subject's partly pooled intercepts, given earlier rows alone.

        Their error is then uncorrelated with the past, so a lag's coefficient has none of the bias
        that centring on a short series' mean gives it. Without a time, all other rows are used.
        """
        by_row = np.stack(_compute_row_information(z, panel_index, self.ar_coefficients))
        if panel_index.has_time:
            order = panel_index.order
            cumulative = by_row[..., order].cumsum(-1) - by_row[..., order]
            subject_index = panel_index.subject_index[order]
            accumulated = np.empty_like(by_row)
            accumulated[..., order] = (
                cumulative - cumulative[..., np.searchsorted(subject_index, subject_index)]
            )
        else:
            accumulated = (
                np.stack([panel_index.sum_by_subject(part) for part in by_row])[
                    ..., panel_index.subject_index
                ]
                - by_row
            )
        information, weighted = accumulated
        estimates = (weighted - information * self.centre[:, None]) / information.clip(1e-6)
        relative_information = (information / self.mean_information[:, None]).mean(0)
        eigenvalues, eigenvectors = linalg.eigh(self.between, self.noise)
        shrinkage = 1 - 1 / (1 + np.outer(eigenvalues, relative_information))
        return self.centre[:, None] + self.noise @ eigenvectors @ (
            shrinkage * (eigenvectors.T @ estimates)
        )


def _pair_consecutive_values(x: np.ndarray, panel_index: PanelIndex) -> tuple[np.ndarray, ...]:
    """Return the observed rows in order, their values, the previous values, and the time steps."""
    rows = panel_index.order[~np.isnan(x[panel_index.order])]
    steps = np.diff(panel_index.position[rows], prepend=-(2**40))
    return rows, x[rows], np.roll(x[rows], 1), steps.clip(max=1000)


def _compute_row_information(
    z: Series, panel_index: PanelIndex, ar_coefficients: np.ndarray
) -> tuple[Series, Series]:
    """Return each value's information on its intercept, and that times its estimate."""
    information, weighted = np.zeros((2, *z.shape))
    for index, (x, rho) in enumerate(zip(z, ar_coefficients, strict=True)):
        rows, current, previous, steps = _pair_consecutive_values(x, panel_index)
        correlation = rho**steps
        information[index, rows], weighted[index, rows] = (
            (1 - correlation) / (1 + correlation),
            (current - correlation * previous) / (1 + correlation),
        )
    return information, weighted


def _fit_autoregression(x: np.ndarray, panel_index: PanelIndex) -> tuple[float, float]:
    """Return the maximum-likelihood AR coefficient and within-subject variance, by grid search."""
    rows, current, previous, steps = _pair_consecutive_values(x - np.nanmean(x), panel_index)
    subject_index, (distinct, step_index) = (
        panel_index.subject_index[rows],
        np.unique(steps, return_inverse=True),
    )

    def compute_profile_deviance(rho: float) -> tuple[float, float]:
        correlation = (rho**distinct)[step_index]
        innovation, innovation_variance = current - correlation * previous, 1 - correlation**2
        information = np.bincount(subject_index, (1 - correlation) / (1 + correlation))
        weighted = np.bincount(subject_index, innovation / (1 + correlation))
        determinants = 1 + np.outer(VARIANCE_RATIOS, information)
        residual_sum = (innovation**2 / innovation_variance).sum() - VARIANCE_RATIOS * (
            weighted**2 / determinants
        ).sum(1)
        variance = (residual_sum / len(rows)).clip(1e-9)
        deviance = (
            len(rows) * np.log(variance)
            + np.log(determinants).sum(1)
            + np.log(innovation_variance).sum()
        )
        return deviance.min(), variance[deviance.argmin()]

    rho = 0.0
    if panel_index.has_time:
        rho = min(np.arange(-0.8, 0.95, 0.1), key=compute_profile_deviance)
        rho = min(rho + np.arange(-0.06, 0.07, 0.015), key=compute_profile_deviance)
    return rho, compute_profile_deviance(rho)[1]


def _compute_error_correlation(
    z: Series, panel_index: PanelIndex, transition: np.ndarray
) -> np.ndarray:
    """Return that of the errors of a subject's means, which the within-subject networks cause."""
    previous_rows = panel_index.find_earlier_rows(1)
    innovations = z - transition @ np.nan_to_num(z[:, previous_rows])
    innovations[:, previous_rows < 0] = np.nan
    innovations = np.nan_to_num(innovations - panel_index.compute_subject_means(innovations))
    if (
        np.count_nonzero(innovations.any(0)) < len(previous_rows) / 4
    ):  # too few rows have a previous row
        innovations, transition = (
            np.nan_to_num(z - panel_index.compute_subject_means(z)),
            0 * transition,
        )
    covariance = innovations @ innovations.T / len(previous_rows) + 1e-6 * np.eye(len(z))
    total = lagged = linalg.solve_discrete_lyapunov(transition, covariance)
    for lag in range(1, MAX_CORRELATED_LAG * transition.any()):
        lagged = transition @ lagged
        total = total + np.mean(panel_index.find_earlier_rows(lag) >= 0) * (lagged + lagged.T)
    std = np.sqrt(total.diagonal().clip(1e-6))
    eigenvalues, eigenvectors = np.linalg.eigh(total / np.outer(std, std))
    return (eigenvectors * eigenvalues.clip(0.02)) @ eigenvectors.T
