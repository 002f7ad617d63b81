"""Score statistics, and the likelihood support interval that equivalence tests derive from them.

The square root of a noncentral chi-squared statistic is close to normal with unit variance. So for
a term of k coefficients, the statistic bounds the noncentrality: the squared effect size in
standard errors.
"""

import numpy as np
from jaxtyping import Float

from mgm_bayes.families import Distribution
from mgm_bayes.results.evidence import THRESHOLD

SUPPORT_HALF_WIDTH = np.sqrt(2 * np.log(THRESHOLD))
"""In standard errors: the distance at which the likelihood falls by a factor of `THRESHOLD`."""


def compute_score(
    distribution: type[Distribution], x: np.ndarray, eta: np.ndarray, parameters: np.ndarray
) -> Float[np.ndarray, "width ..."]:
    """Return the gradient of each value's log-likelihood with respect to `eta`."""
    statistic = distribution.compute_statistic(x, parameters)
    return np.asarray(statistic - distribution.compute_mean(eta, parameters))


def compute_max_noncentrality(statistic: np.ndarray, coefficient_count: np.ndarray) -> np.ndarray:
    """Return the upper end of the support interval for a chi-squared `statistic`."""
    offset = coefficient_count - 1
    return (np.sqrt(np.maximum(statistic, offset)) + SUPPORT_HALF_WIDTH) ** 2 - offset


def compute_critical_root(noncentrality: np.ndarray, coefficient_count: np.ndarray) -> np.ndarray:
    """Return the root of the statistic whose support interval ends at `noncentrality`."""
    return np.sqrt(noncentrality + coefficient_count - 1) - SUPPORT_HALF_WIDTH
