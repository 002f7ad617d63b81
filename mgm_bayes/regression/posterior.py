"""What a sampler hands to the results: running means, and thinned sparse draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Posterior:
    """Indices are those of the `Design`. Draws are ordered by chain, then by time."""

    probability: np.ndarray
    """(nodes, nodes), from each edge's regressions, by `symmetrize_probability`."""
    mcse: np.ndarray
    """(nodes, nodes): the Monte Carlo standard error of `probability`."""
    prior_probability: np.ndarray
    """(nodes, nodes): the prior probability of each edge, for its Bayes factor."""
    curved: np.ndarray
    """(nodes, nodes): the probability of an edge with a spline term."""
    triples: np.ndarray
    """(three-way terms, 3): node indices, a moderator first, each unordered triple once."""
    triple_probability: np.ndarray
    """The mean over the regressions that hold the triple. A lone moderator's own does not."""
    triple_mcse: np.ndarray
    mean: np.ndarray
    """(features, responses): the posterior mean of the coefficient matrix, over all sweeps."""
    variance: np.ndarray
    """(columns,): the conditional variance of a column's responses, averaged over rows, its
    responses and the posterior. A Gaussian column's statistic is x / sigma, so it has 1."""
    dispersion: np.ndarray
    """(columns,): what each log-likelihood was divided by; 1 unless the column is overdispersed."""
    draws: sparse.csr_array
    """(chains * draws, features * responses): each row is a flattened coefficient matrix."""
    parameters: np.ndarray
    """(chains * draws, columns, longest): each distribution's parameters, padded at the end."""
    traces: dict[str, np.ndarray]
    """Scalar summaries by name, each (chains, sweeps after warm-up), such as the edge count."""
    run: dict[str, Any]
    """Plain JSON values: chains, warmup, sweeps (per chain, after warm-up), tolerance,
    converged, sampler, seed, seconds, acceptance, the `prior` in words, and `meaning`, which says
    what `probability` is the probability of."""
