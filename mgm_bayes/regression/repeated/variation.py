"""How subjects differ in their slopes, from least squares on the features."""

from functools import cached_property

import numpy as np
from jaxtyping import Float

from mgm_bayes.regression.ridge import solve_ridge
from mgm_bayes.table.repeated.occasions import PanelIndex

MIN_SUBJECTS = 3


class RandomSlopes:
    """Matrices are predictors by responses. A missing feature is 0; a missing response NaN."""

    def __init__(
        self,
        features: Float[np.ndarray, "features rows"],
        responses: Float[np.ndarray, "responses rows"],
        allowed: np.ndarray,
        panel_index: PanelIndex,
        is_centred: bool,
    ) -> None:
        """The slopes are those of the first features, one for each response."""
        self.panel_index, self.is_centred, self.predictors = (
            panel_index,
            is_centred,
            features[: len(responses)],
        )
        self.is_observed, self.allowed = ~np.isnan(responses), allowed[: len(responses)]
        gram, responses = features @ features.T, np.nan_to_num(responses)
        self.residuals = np.empty_like(responses)
        for index, (y, is_used) in enumerate(zip(responses, allowed.T, strict=True)):
            unobserved = features[np.ix_(is_used, ~self.is_observed[index])]
            observed_gram = gram[np.ix_(is_used, is_used)] - unobserved @ unobserved.T
            fitted = solve_ridge(observed_gram, (features @ y)[is_used]) @ features[is_used]
            self.residuals[index] = (y - fitted) * self.is_observed[index]
        self.variance = (self.residuals**2).sum(1) / self.is_observed.sum(1).clip(1) + 1e-9
        """Of each response's residuals."""
        self.information = self.predictors**2 @ self.is_observed.T + 1e-9

    @cached_property
    def inflation(self) -> np.ndarray:
        """The variance of a pooled slope over subjects, over what independent rows would give it.

        The pairs' estimates are shrunk towards their mean, according to their sampling variance.
        """
        squares = [
            (self.panel_index.sum_by_subject(self.predictors * e) ** 2).sum(1)
            for e in self.residuals
        ]
        sizes = self.panel_index.sum_by_subject(self.is_observed.mean(0, keepdims=True))
        effective_count = sizes.sum() ** 2 / (sizes**2).sum()
        if effective_count < MIN_SUBJECTS - 0.5 or not self.allowed.any():
            return np.ones(self.information.shape)
        # Centring leaves a subject's rows one degree of freedom short.
        df_fraction = 1 - self.is_centred * (sizes > 0).sum() / sizes.sum()
        estimates = (
            np.transpose(squares) / (self.information * self.variance) * max(df_fraction, 0.5)
        )
        estimates *= effective_count / (effective_count - 1)
        mean, variance = estimates[self.allowed].mean(), estimates[self.allowed].var()
        reliability = max(0, 1 - 2 * mean**2 / effective_count / (variance + 1e-12))
        return (mean + reliability * (estimates - mean)).clip(1)

    def estimate_deviations(self) -> Float[np.ndarray, "subjects predictors responses"]:
        """Each subject's slopes less the pooled ones, shrunk by how much subjects differ."""
        information = self.panel_index.sum_by_subject(self.predictors**2)
        prior = (
            (self.inflation - 1)
            * self.allowed
            * (information.sum(1) / ((information**2).sum(1) + 1e-9))[:, None]
        )
        estimates = np.zeros((self.panel_index.subject_count, *prior.shape))
        bounds = np.cumsum(np.bincount(self.panel_index.subject_index))[:-1]
        for subject, rows in enumerate(np.split(self.panel_index.order, bounds)):
            x = self.predictors[:, rows]
            gram = prior.T[:, :, None] * (x @ x.T)
            cross_products = prior * (x @ self.residuals[:, rows].T)
            estimates[subject] = solve_ridge(gram, cross_products.T[..., None])[..., 0].T
        return estimates
