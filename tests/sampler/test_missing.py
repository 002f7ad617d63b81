"""Imputation, where the separate conditionals agree with a joint whose posterior is known."""

import numpy as np
import pytest

import mgm_bayes as mgm

ROWS = 250
APART = ~np.eye(3, dtype=bool)


def simulate_dropout(rng):
    """Three Gaussians. High values of the first hide the others, as do low ones of the second."""
    x = rng.normal(size=(ROWS, 3)) @ np.linalg.cholesky(0.5 + np.eye(3) / 2).T
    x[rng.normal(x[:, 0]) > 1, 1:] = np.nan
    x[rng.normal(x[:, 1]) < -1.2, 2] = np.nan
    return x


def draw_joint_slopes(x, rng, draws=20_000):
    """Posterior draws of [response, predictor] in the joint Gaussian, under a flat prior.

    With nested gaps, the likelihood is a product of each column's regression on the earlier ones.
    """
    root = np.zeros((draws, 3, 3))
    for column in range(3):
        seen = x[~np.isnan(x[:, column]), : column + 1]
        seen = seen - seen.mean(0)
        earlier, y = seen[:, :-1], seen[:, -1]
        inverse = np.linalg.inv(earlier.T @ earlier)
        best = inverse @ earlier.T @ y
        squares = np.sum((y - earlier @ best) ** 2)
        deviation = np.sqrt(squares / rng.chisquare(len(y) - column - 1, (draws, 1)))
        noise = rng.normal(size=(draws, column)) @ np.linalg.cholesky(inverse).T
        root[:, column, : column + 1] = np.c_[-best / deviation - noise, 1 / deviation]
    precision = root.swapaxes(1, 2) @ root
    return -precision / np.diagonal(precision, axis1=1, axis2=2)[..., None]


def test_chained_equations_give_the_joint_posterior():
    rng = np.random.default_rng(0)
    flat = mgm.SpikeSlab(inclusion=1, scale=100)
    # Every probability is 1 at once, so the run is as long as its chains are many.
    fit = mgm.fit(simulate_dropout(rng), "gaussian", prior=flat, curves=False, chains=32)
    design, posterior = fit.design, fit.posterior
    weights = posterior.draws.toarray().reshape(-1, design.feature_count, 3)[:, :3].swapaxes(1, 2)
    basis = np.array([coding.basis.item() for coding in design.standardizers])
    found = (weights * np.outer(basis, basis) * np.exp(posterior.parameters[:, :, :1]))[:, APART]
    expected = draw_joint_slopes(fit.table.values, rng)[:, APART]
    # Some 700 effective draws put the errors of these at 0.003 and 2.7%.
    np.testing.assert_allclose(found.mean(0), expected.mean(0), atol=0.02)
    np.testing.assert_allclose(found.std(0), expected.std(0), rtol=0.1)
    complete = fit.table.values[~np.isnan(fit.table.values).any(1)]
    naive = draw_joint_slopes(complete, rng)[:, APART]
    assert naive.mean(0) != pytest.approx(expected.mean(0), abs=0.04), "dropping rows would do"


def test_columns_that_share_no_row_do_not_hold_up_the_fit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 3)) + rng.normal(size=(ROWS, 1))
    x[: ROWS // 2, 1] = x[ROWS // 2 :, 2] = np.nan
    fit = mgm.fit(x, "gaussian", curves=False, max_sweeps=600)
    assert fit.converged
    assert fit.edge_probability.loc[0, [1, 2]].min() > 0.95
    assert fit.edge_probability.loc[1, 2] == 0
    assert fit.edges().evidence.iloc[-1] == "inconclusive"
