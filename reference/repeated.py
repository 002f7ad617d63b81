"""Repeated measures: the terms that subjects and lags add, and one node's exact posterior."""

from collections.abc import Sequence
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from reference.evidence import Evidence
from reference.regression import Column, build_regression
from reference.special import compute_log_sum_exp, softmax

LEVEL_SCALE, LAG_SCALE, INERTIA_SCALE = 1.0, 0.2, 0.5


class Candidate(NamedTuple):
    features: np.ndarray
    scale: float
    """Of its Laplace slab."""
    probability: float = 1.0
    """Its prior probability."""


def compute_subject_mean(z: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """For each row of z, of shape (features, rows)."""
    same = subject[:, None] == subject
    return z @ same / same.sum(0)


def get_lagged_values(
    z: np.ndarray, subject: np.ndarray, time: np.ndarray, lag: int = 1
) -> np.ndarray:
    """The same subject's z, `lag` units of time before; zero where there is no such row."""
    return z @ ((subject[:, None] == subject) & (time[:, None] == time - lag))


def predict_intercept(
    x: np.ndarray, time: np.ndarray, inertia: float, between: float, within: float
) -> np.ndarray:
    """For one subject's x = level + autoregression, the level's mean given the earlier values.

    The level has mean zero and variance `between`, and the autoregression variance `within`.
    """
    covariance = between + within * inertia ** np.abs(time[:, None] - time)
    return np.array(
        [
            between * np.linalg.solve(covariance[np.ix_(observed, observed)], x[observed]).sum()
            for observed in time[:, None] > time
        ]
    )


def compute_inclusion_probabilities(
    node: Column, candidates: Sequence[Candidate], counts: np.ndarray
) -> np.ndarray:
    """Each candidate's posterior probability, when each row's log-likelihood `counts` so much."""
    rng = np.random.default_rng(0)
    patterns = np.array(
        list(product(*([True] if c.probability == 1 else [False, True] for c in candidates)))
    )
    probability, log_joint = np.array([candidate.probability for candidate in candidates]), []
    for pattern in patterns:
        selected = list(compress(candidates, pattern))
        regression = build_regression(node, [candidate.features for candidate in selected])
        regression.counts = counts
        slabs = [(np.array([candidate.scale]), np.zeros(1)) for candidate in selected]
        evidence = Evidence(regression, slabs, 1, rng)
        evidence.refine()
        log_prior = np.log(np.where(pattern, probability, 1 - probability)).sum()
        log_joint.append(log_prior + compute_log_sum_exp(evidence.log_mass)[0])
    return softmax(np.array(log_joint)) @ patterns
