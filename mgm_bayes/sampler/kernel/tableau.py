"""The posterior of a node's coefficients under a quadratic log-likelihood and normal priors.

That posterior is normal. It is held as the tableau of the sweep operator (Goodnight, 1979), from
which any term's Bayes factor follows with all the other coefficients integrated out:

    entry   both excluded   one included              both included
    (i, j)  information     regression coefficient    minus the covariance

A coefficient enters or leaves by a *pivot*, which subtracts one outer product from the tableau.
Only the diagonal is kept up to date. Other entries are summed from past pivot rows on demand.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from mgm_bayes.support import simd
from mgm_bayes.support.intrinsics import get_view, to_index
from mgm_bayes.support.jit import njit_inlined, njit_internal

IS_INCLUDED, IS_UNPIVOTED, PRIOR_PRECISION, PRIOR_MEAN, LAST_PIVOT = range(5)
"""The rows of `SweepTableau.state`. A coefficient that was a pivot no longer reads the Hessian,
nor the pivot rows before its own."""
STATE_SIZE = 5
DIAGONAL, MEAN, RESIDUAL = range(3)
"""The rows of `SweepTableau.moments`. An excluded coefficient's MEAN is its score, and RESIDUAL is
a coefficient less its mean."""
TILE_SIZE = 16
"""Tableau rows are padded to a multiple of this."""
RUN_SIZE = 4
"""A submatrix is computed in square tiles of this many consecutive coefficients."""


class SweepTableau(NamedTuple):
    """The log-likelihood is linear . w - w' hessian w / 2, summed over independent parts."""

    quadratic: Float[np.ndarray, "parts size+1 stride"]
    """The Hessian, and then the linear term."""
    pivot_count: Int[np.ndarray, " 1"]
    pivot_rows: Float[np.ndarray, "parts capacity stride+8"]
    """The entry after a row's `stride` entries is the factor of its outer product."""
    moments: Float[np.ndarray, "parts 3 stride"]
    state: Float[np.ndarray, "5 stride"]
    submatrix: Float[np.ndarray, "group+4 group+4"]
    multipliers: Float[np.ndarray, " capacity"]
    flipped: Int[np.ndarray, " group"]
    """The coefficients that `compute_log_bayes_factor` is asked about."""


@njit_inlined
def rebuild_tableau(
    tableau: SweepTableau, coefficients: np.ndarray, step_size: float, rng: Any
) -> None:
    """Start again from `state` and `coefficients`, of whose variance `step_size` is renewed."""
    quadratic, moments = tableau.quadratic, tableau.moments
    size = quadratic.shape[1] - 1
    tableau.pivot_count[0] = 0
    for index in range(quadratic.shape[2]):
        tableau.state[IS_UNPIVOTED, index], tableau.state[LAST_PIVOT, index] = index < size, 0.0
        for part in range(len(quadratic)):
            moments[part, DIAGONAL, index] = quadratic[part, min(index, size), index]
            moments[part, MEAN, index] = quadratic[part, size, index]
            moments[part, RESIDUAL, index] = 0
    for index in range(size):
        if tableau.state[IS_INCLUDED, index]:
            apply_pivot(tableau, index, 1.0, rng)
    retained, renewed = math.sqrt(1 - step_size), math.sqrt(step_size)
    for part in range(len(quadratic)):
        for index in range(size):
            old = coefficients[part, index] - moments[part, MEAN, index]
            moments[part, RESIDUAL, index] = (
                retained * old + renewed * moments[part, RESIDUAL, index]
            )


@njit_inlined
def write_coefficients(tableau: SweepTableau, coefficients: np.ndarray) -> None:
    for part in range(len(coefficients)):
        for index in range(tableau.quadratic.shape[1] - 1):
            value = tableau.moments[part, MEAN, index] + tableau.moments[part, RESIDUAL, index]
            coefficients[part, index] = value if tableau.state[IS_INCLUDED, index] else 0.0


@njit_internal
def apply_pivot(tableau: SweepTableau, index: int, direction: float, rng: Any) -> None:
    """Include (`direction` 1) and draw a coefficient, or exclude it (-1). The others adjust."""
    state, moments, rows = tableau.state, tableau.moments, tableau.pivot_rows
    count, stride, multipliers = tableau.pivot_count[0], state.shape[1], tableau.multipliers
    first = int(state[LAST_PIVOT, index])
    odd_count = (count - first) & 1
    precision, zero = state[PRIOR_PRECISION, index], simd.zeros(np.float64, TILE_SIZE)
    prior_score = precision * state[PRIOR_MEAN, index]
    for part in range(len(rows)):
        score = moments[part, MEAN, index]
        if direction > 0:
            factor = 1 / (max(moments[part, DIAGONAL, index], 0.0) + precision)
            score, residual = score + prior_score, rng.standard_normal() * math.sqrt(factor)
        else:
            factor = 1 / moments[part, DIAGONAL, index]
            residual = moments[part, RESIDUAL, index] * factor
        for past in range(first, count):
            multipliers[past] = rows[part, past, stride] * rows[part, past, index]
            rows[part, past, index] = 0
        for start in range(0, stride, TILE_SIZE):
            row, other_half = simd.load(tableau.quadratic, (part, index, start), zero), zero
            row *= simd.load(state, (IS_UNPIVOTED, start), zero) * state[IS_UNPIVOTED, index]
            if odd_count:
                row -= multipliers[first] * simd.load(rows, (part, first, start), zero)
            for past in range(first + odd_count, count, 2):  # two sums hide their latency
                row -= multipliers[past] * simd.load(rows, (part, past, start), zero)
                next_row = simd.load(rows, (part, past + 1, start), zero)
                other_half += multipliers[past + 1] * next_row
            row -= other_half
            simd.store(rows, (part, count, start), row)
            diagonal, mean = (part, DIAGONAL, start), (part, MEAN, start)
            simd.store(moments, diagonal, simd.load(moments, diagonal, zero) - factor * row * row)
            simd.store(moments, mean, simd.load(moments, mean, zero) - factor * score * row)
            residuals = simd.load(moments, (part, RESIDUAL, start), zero)
            simd.store(moments, (part, RESIDUAL, start), residuals - residual * row)
        is_leaving = (1 - direction) / 2
        rows[part, count, index], rows[part, count, stride] = -direction, factor
        moments[part, DIAGONAL, index] = -factor - precision * is_leaving
        moments[part, MEAN, index] = direction * factor * score - prior_score * is_leaving
        moments[part, RESIDUAL, index] = residual
    state[IS_INCLUDED, index], state[IS_UNPIVOTED, index] = direction > 0, 0.0
    state[LAST_PIVOT, index], tableau.pivot_count[0] = count, count + 1


@njit_internal
def compute_log_bayes_factor(tableau: SweepTableau, size: int) -> float:
    """For flipping the first `size` of `flipped`, in which the excluded ones come first."""
    submatrix, state, total = tableau.submatrix, tableau.state, 0.0
    for part in range(len(tableau.quadratic)):
        _fill_submatrix(tableau, part, size)
        determinant = 1.0
        for i in range(size):
            pivot, index = submatrix[i, i], tableau.flipped[i]
            precision, sign = state[PRIOR_PRECISION, index], 1 - 2 * state[IS_INCLUDED, index]
            determinant *= abs(pivot / precision if sign > 0 else pivot * precision)
            prior_mean, score = state[PRIOR_MEAN, index], submatrix[i, size]
            total += score * score / pivot - sign * precision * prior_mean * prior_mean
            if i == size - 1 or not 1e-100 < determinant < 1e100:
                total, determinant = total - math.log(determinant), 1.0
            for j in range(i + 1, size):
                factor = submatrix[i, j] / pivot
                for k in range(j, size + 1):
                    submatrix[j, k] -= factor * submatrix[i, k]
    return total / 2


@njit_inlined
def _fill_submatrix(tableau: SweepTableau, part: int, size: int) -> None:
    """Fill the upper triangle for `flipped`, and one more column with their scores or means."""
    submatrix, state, flipped = tableau.submatrix, tableau.state, tableau.flipped
    i = to_index(0)
    while i < size - 1:
        row_count, first_pivot = _measure_run(tableau, i, size)
        j = i if row_count > 1 else i + 1
        while j < size:
            column_count, other_first_pivot = _measure_run(tableau, j, size)
            _fill_tile(tableau, part, i, j, max(first_pivot, other_first_pivot))
            j += column_count
        i += row_count
    for i in range(size):
        index = flipped[i]
        diagonal, score = tableau.moments[part, DIAGONAL, index], tableau.moments[part, MEAN, index]
        if not state[IS_INCLUDED, index]:
            diagonal = max(diagonal, 0.0) + state[PRIOR_PRECISION, index]
            score += state[PRIOR_PRECISION, index] * state[PRIOR_MEAN, index]
        submatrix[i, i], submatrix[i, size] = diagonal, score


@njit_internal
def _measure_run(tableau: SweepTableau, start: int, size: int) -> tuple[int, int]:
    """Count the consecutive coefficients from `flipped[start]`, and find their first pivot row."""
    first, count = tableau.flipped[start], 1
    first_pivot = tableau.state[LAST_PIVOT, first]
    while count < min(RUN_SIZE, size - start) and tableau.flipped[start + count] == first + count:
        first_pivot, count = min(first_pivot, tableau.state[LAST_PIVOT, first + count]), count + 1
    return count, int(first_pivot)


@njit_inlined
def _fill_tile(tableau: SweepTableau, part: int, i: int, j: int, first_pivot: int) -> None:
    """Entries past the end of a run are arbitrary, and a later tile overwrites them."""
    rows, state, zero = tableau.pivot_rows, tableau.state, simd.zeros(np.float64, RUN_SIZE)
    row, column = tableau.flipped[i], tableau.flipped[j]
    a = b = c = d = zero
    for past in range(first_pivot, tableau.pivot_count[0]):
        left = get_view(rows, (part * rows.shape[1] + past) * rows.shape[2] + row, 4)
        right = (
            simd.load(rows, (part, past, column), zero)
            * rows[part, past, np.uint64(state.shape[1])]
        )
        a, b, c, d = (
            a - left[0] * right,
            b - left[1] * right,
            c - left[2] * right,
            d - left[3] * right,
        )
    is_unpivoted, size = (
        simd.load(state, (IS_UNPIVOTED, column), zero),
        tableau.quadratic.shape[1] - 1,
    )
    for offset in range(RUN_SIZE):
        index = min(row + offset, size - 1)
        hessian = simd.load(tableau.quadratic, (part, index, column), zero) * is_unpivoted
        simd.store(tableau.submatrix, (i + offset, j), a + hessian * state[IS_UNPIVOTED, index])
        a, b, c = b, c, d
