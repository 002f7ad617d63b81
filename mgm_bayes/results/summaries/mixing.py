"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021), as in ArviZ.

Importing ArviZ takes longer than a small fit, and makes Matplotlib import JAX.
"""

import numpy as np
import pandas as pd
from scipy import special

MIN_DRAWS = 4


def compute_mixing_statistics(draws: np.ndarray) -> tuple[float, float, float, float]:
    """Return the mean's MCSE, the bulk ESS, the tail ESS and R-hat of (chains, draws) values."""
    if draws.shape[1] < MIN_DRAWS:
        return np.nan, np.nan, np.nan, np.nan
    halves = _split_chains(draws)
    bulk, folded = _normalize_ranks(halves), _normalize_ranks(abs(halves - np.median(halves)))
    mcse = draws.std(ddof=1) / np.sqrt(_estimate_ess(halves))
    tail_ess = min(_estimate_ess(1.0 * (halves <= q)) for q in np.quantile(draws, [0.05, 0.95]))
    r_hat = max(_compute_r_hat(bulk), _compute_r_hat(folded)) if len(draws) > 1 else np.nan
    return mcse, _estimate_ess(bulk), tail_ess, r_hat


def _split_chains(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    return np.vstack([draws[:, :half], draws[:, -half:]])


def _normalize_ranks(draws: np.ndarray) -> np.ndarray:
    ranks = pd.Series(draws.ravel()).rank().to_numpy().reshape(draws.shape)
    return special.ndtri((ranks - 3 / 8) / (draws.size + 1 / 4))


def _compute_r_hat(draws: np.ndarray) -> float:
    length = draws.shape[1]
    return np.sqrt(draws.mean(1).var(ddof=1) / draws.var(1, ddof=1).mean() + 1 - 1 / length)


def _estimate_ess(draws: np.ndarray) -> float:
    """Sum the autocorrelations over Geyer's initial monotone sequence."""
    if not np.ptp(draws):
        return draws.size
    length = draws.shape[1]
    spectrum = np.fft.rfft(draws - draws.mean(1, keepdims=True), 2 * length)
    autocovariance = np.fft.irfft(abs(spectrum) ** 2)[:, :length].mean(0) / length
    within, total = draws.var(1, ddof=1).mean(), autocovariance[0] + draws.mean(1).var(ddof=1)
    correlation = np.r_[1, 1 - (within - autocovariance[1:]) / total]
    pair_sums = correlation[: 2 * max((length - 1) // 2, 1)].reshape(-1, 2).sum(1)
    last = np.append(pair_sums[:-1] <= 0, True).argmax()
    remainder = correlation[2 * last] if pair_sums[last] >= 0 else max(correlation[2 * last], 0)
    autocorrelation_time = 2 * np.minimum.accumulate(pair_sums[:last]).sum() - 1 + remainder
    return draws.size / max(autocorrelation_time, 1 / np.log10(draws.size))
