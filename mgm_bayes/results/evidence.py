"""Bayes factors, verdicts, and selection by false discovery rate."""

import numpy as np
import pandas as pd

from mgm_bayes.results.draws import validate_fraction

THRESHOLD = 10.0
VERDICTS = ("inconclusive", "present", "absent")
MIN_WEIGHT = 0.1
"""The size of edge that is worth finding, unless the user names another."""
MIN_BAYES_FACTOR = 1e-4
"""The smallest Bayes factor that is reported."""
ROUNDING_ERROR = 1e-6
"""The absolute error of a probability that was accumulated in single precision."""


def compute_bayes_factors(
    probability: np.ndarray, mcse: np.ndarray, prior: np.ndarray, sweeps: int
) -> np.ndarray:
    """Posterior over prior odds; 1 where the prior is certain, since data cannot move it.

    A small probability is a mean of conditional ones, and is resolved down to its own Monte Carlo
    error. A large one rests on visits to the empty state, of which a run of N sweeps cannot see
    fewer than about one in N. Neither limit carries a probability past its prior.

    Under a prior near 1, the upper limit can be below `THRESHOLD` for any data. The lower bound is
    then raised as far as `probability - mcse` supports, up to `THRESHOLD`.
    """
    undecided = (prior > 0) & (prior < 1)
    prior = np.where(undecided, prior, 0.5)

    def divide_odds(posterior: np.ndarray) -> np.ndarray:
        return posterior / (1 - posterior) * ((1 - prior) / prior)

    upper_limit = np.maximum(1 - 1 / (sweeps + 2), prior)
    factors = divide_odds(np.clip(probability, np.minimum(mcse, prior), upper_limit))
    lower_bound = divide_odds(probability - mcse - ROUNDING_ERROR).clip(MIN_BAYES_FACTOR, THRESHOLD)
    return np.where(undecided, np.maximum(factors, lower_bound), 1.0)


def classify_evidence(
    bayes_factor: np.ndarray, probability: np.ndarray, negligible: np.ndarray
) -> pd.Categorical:
    """Only a selected edge can be "present", and only an unselected one "absent".

    In a sparse graph, chance alone gives many improbable pairs a Bayes factor of `THRESHOLD`. With
    many rows, an edge can be both probable and `negligible`.
    """
    selected = probability > 0.5
    present = selected & (bayes_factor >= THRESHOLD)
    codes = present + np.int8(2) * (negligible & ~selected)
    return pd.Categorical.from_codes(codes, pd.Index(VERDICTS))


def count_discoveries(descending: np.ndarray, fdr: float) -> int:
    """How many of these probabilities together have an expected false proportion within `fdr`."""
    validate_fraction("fdr", fdr, 0.05)
    false_proportion = np.cumsum(1 - descending) / np.arange(1, len(descending) + 1)
    return int(np.count_nonzero(false_proportion <= fdr))
