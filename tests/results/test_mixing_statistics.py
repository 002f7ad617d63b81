"""The convergence diagnostics equal ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal

from mgm_bayes.results.summaries.mixing import compute_mixing_statistics


@pytest.mark.parametrize("shape", [(4, 200), (2, 21), (1, 100), (4, 6)])
@pytest.mark.parametrize("autocorrelation", [-0.5, 0, 0.95])
@pytest.mark.parametrize("floor", [-np.inf, 0])
def test_the_statistics_equal_those_of_arviz(shape, autocorrelation, floor):
    noise = np.random.default_rng(0).normal(size=shape)
    draws = signal.lfilter([1], [1, -autocorrelation], noise).clip(floor)
    expected = [
        array_stats.mcse(draws, method="mean"),
        array_stats.ess(draws, method="bulk"),
        array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
        array_stats.rhat(draws) if shape[0] > 1 else np.nan,
    ]
    np.testing.assert_allclose(compute_mixing_statistics(draws), expected, rtol=1e-6)
