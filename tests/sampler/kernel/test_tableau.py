"""The scan's lazily summed tableau, against dense algebra."""

import numba
import numpy as np
import pytest

from mgm_bayes.sampler.kernel import tableau
from mgm_bayes.sampler.kernel.tableau import IS_INCLUDED, MEAN, PRIOR_MEAN, PRIOR_PRECISION

SIZE, PART_COUNT, FLIP_COUNT, GROUP_SIZE = 19, 2, 40, 11
STRIDE = 2 * tableau.TILE_SIZE


@numba.njit
def apply_flips(table, flips, before, after, rng):
    tableau.rebuild_tableau(table, before, 1.0, rng)
    for index in flips:
        tableau.apply_pivot(table, index, 1 - 2 * table.state[IS_INCLUDED, index], rng)
    tableau.write_coefficients(table, before)
    log_bayes_factor = tableau.compute_log_bayes_factor(table, len(table.flipped))
    moments = table.moments.copy()
    tableau.rebuild_tableau(table, before, 0.0, rng)
    tableau.write_coefficients(table, after)
    return log_bayes_factor, moments


def solve_dense(table, is_included):
    """Return the log marginal likelihood, and the posterior mean."""
    indices = np.flatnonzero(is_included)
    precision, prior_mean = table.state[PRIOR_PRECISION, indices], table.state[PRIOR_MEAN, indices]
    hessian = table.quadratic[:, indices][:, :, indices] + np.diag(precision)
    linear = table.quadratic[:, SIZE, indices] + precision * prior_mean
    mean = np.linalg.solve(hessian, linear[..., None])[..., 0]
    prior = PART_COUNT * (np.log(precision) - precision * prior_mean**2).sum()
    return ((mean * linear).sum() - np.linalg.slogdet(hessian)[1].sum() + prior) / 2, mean


@pytest.mark.parametrize("seed", range(5))
def test_any_series_of_pivots_gives_the_dense_posterior(seed):
    rng = np.random.default_rng(seed)
    x, state = rng.normal(size=(PART_COUNT, SIZE, 30)), np.zeros((tableau.STATE_SIZE, STRIDE))
    state[IS_INCLUDED, :SIZE], state[PRIOR_MEAN] = rng.random(SIZE) < 0.5, rng.normal(size=STRIDE)
    state[PRIOR_PRECISION], flips = (
        10 ** rng.uniform(-2, 4, STRIDE),
        rng.integers(SIZE, size=FLIP_COUNT),
    )
    is_included = (state[IS_INCLUDED, :SIZE] + np.bincount(flips, minlength=SIZE)) % 2 == 1
    quadratic, capacity = np.zeros((PART_COUNT, SIZE + 1, STRIDE)), SIZE + FLIP_COUNT
    quadratic[:, :SIZE, :SIZE] = x @ x.swapaxes(1, 2)
    quadratic[:, SIZE, :SIZE] = rng.normal(size=(PART_COUNT, SIZE))
    table = tableau.SweepTableau(
        quadratic=quadratic,
        pivot_count=np.zeros(1, int),
        pivot_rows=np.zeros((PART_COUNT, capacity, STRIDE + 8)),
        moments=np.zeros((PART_COUNT, 3, STRIDE)),
        state=state,
        submatrix=np.zeros((GROUP_SIZE + tableau.RUN_SIZE,) * 2),
        multipliers=np.zeros(capacity),
        flipped=np.argsort(is_included[:GROUP_SIZE], kind="stable"),
    )
    before, after = np.zeros((2, PART_COUNT, SIZE))
    log_bayes_factor, moments = apply_flips(table, flips, before, after, rng)
    log_marginal, expected = solve_dense(table, is_included)
    np.testing.assert_allclose(moments[:, MEAN, :SIZE][:, is_included], expected, atol=1e-8)
    flipped_log_marginal = solve_dense(table, is_included ^ (np.arange(SIZE) < GROUP_SIZE))[0]
    assert log_bayes_factor == pytest.approx(flipped_log_marginal - log_marginal)
    assert ((before != 0) == is_included).all()
    np.testing.assert_allclose(after, before, atol=1e-10)  # a full tableau is rebuilt in mid-scan
