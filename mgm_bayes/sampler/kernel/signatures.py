"""Numba's types for the arguments of kernels that are called through their address."""

import numpy as np
from numba import from_dtype, typeof, types

from mgm_bayes.sampler.kernel.records import NODE, NORMAL, TERM, RowData, Workspace

SINGLES, DOUBLES, INTEGERS = types.float32[::1], types.float64[::1], types.int64[::1]
SINGLE_ROWS, DOUBLE_ROWS = types.float32[:, ::1], types.float64[:, ::1]
NODES, TERMS = from_dtype(NODE)[::1], from_dtype(TERM)[::1]
GENERATOR = typeof(np.random.default_rng(0))
WORKSPACE = types.NamedTuple([DOUBLES, SINGLES, INTEGERS, from_dtype(NORMAL)[::1]], Workspace)
ROW_DATA = types.NamedTuple(
    [*[SINGLE_ROWS] * 4, DOUBLE_ROWS, DOUBLES, DOUBLE_ROWS, types.int64[:, ::1], DOUBLE_ROWS],
    RowData,
)
