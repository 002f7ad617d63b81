"""The single-precision vector functions, against NumPy in double precision."""

import numba
import numpy as np
import pytest

from mgm_bayes.support import simd

POSITIVE = np.geomspace(1e-30, 1e30, 4096)
CASES = {
    "exp": np.linspace(-87, 88, 4096),
    "log": np.append(POSITIVE, np.linspace(0.5, 2, 4096)),
    "log1p": POSITIVE,
    "expm1": -POSITIVE,
}


def apply_to_vectors(function, x):
    @numba.njit
    def fill(x, result):
        for start in range(0, len(x), 16):
            simd.store(result, start, function(simd.load(x, start, simd.zeros(np.float32, 16))))

    fill(x, result := np.empty_like(x))
    return result


@pytest.mark.parametrize("name", CASES)
def test_the_relative_error_is_a_few_roundings(name):
    x = CASES[name].astype(np.float32)
    expected = getattr(np, name)(x.astype(float))
    np.testing.assert_allclose(apply_to_vectors(getattr(simd, name), x), expected, rtol=5e-7)


def test_the_log_of_a_value_outside_its_domain_is_nan():
    assert np.isnan(apply_to_vectors(simd.log, np.float32([0, -1, -1e-30, np.nan] * 4))).all()
