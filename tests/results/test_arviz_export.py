"""The draws that ArviZ gets are aligned, and few enough to plot."""

import arviz
import numpy as np
import pytest

import mgm_bayes as mgm
from tests.synthetic_fits import make_synthetic_fit


def test_traces_and_weights_come_from_the_same_sweeps():
    table = np.random.default_rng(0).normal(size=(20, 4))
    prior = mgm.SpikeSlab(inclusion=0.5, scale=0.2)
    fit = mgm.fit(table, "gaussian", prior=prior, curves=False, tolerance=1e-9, max_sweeps=240)
    posterior = fit.to_arviz().posterior
    assert posterior.sizes["edge"] == 6 and posterior.sizes["draw"] < 240
    included = posterior["end_weight"].to_numpy() != 0
    np.testing.assert_array_equal(included.sum((2, 3)) / 2, posterior["edges"])


def test_the_default_export_can_be_plotted():
    fit = make_synthetic_fit([f"x{k}" for k in range(60)])
    default, explicit = fit.to_arviz().posterior, fit.to_arviz(max_edges=5000).posterior
    assert explicit.sizes["edge"] > 40 and "weight" in explicit.data_vars
    for name in ("weight", "end_weight", "edge"):
        np.testing.assert_array_equal(default[name], explicit[name])
    subset = default["weight_subset"]
    np.testing.assert_array_equal(default["weight"].sel(edge=subset["subset_edge"].values), subset)
    plots = arviz.plot_trace(fit.to_arviz(), backend="none").viz["plot"]
    assert sum(panels.size for panels in plots.values()) == 40
    with pytest.raises(mgm.InputError, match="max_edges is 0"):
        fit.to_arviz(max_edges=0)
