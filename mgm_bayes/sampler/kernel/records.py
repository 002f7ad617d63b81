"""The arrays that the compiled kernel reads and writes.

A *node* here is any column that has a regression: a node of the graph, or a covariate with missing
values. A node's *responses* are the coordinates of its sufficient statistic. Its coefficients form
one or more *parts*, which the proposal treats as independent.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

ROW_ALIGNMENT = 32
"""The rows are padded, at zero weight, to a multiple of this."""
CHUNK_ROW_COUNT = 512
"""Rows are processed in chunks of this many, which fit the processor's cache."""


def _make_dtype(**fields: type | tuple) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


NODE = _make_dtype(
    width=np.int64,  # the number of responses
    part_count=np.int64,  # 1, or `width`
    first_response=np.int64,  # as the design numbers them
    parameter_count=np.int64,  # of its distribution
    free_count=np.int64,  # how many of those are sampled
    statistic_row=np.int64,  # its first row of `RowData.statistics`
    weight_row=np.int64,  # its row of `RowData.weights`
    offset_row=np.int64,  # its row of `RowData.offsets`
    cross_product_row=np.int64,  # for a Gaussian: its row of `Problem.cross_products`
    basis_start=np.int64,  # in `RowData.bases`
    expansion_start=np.int64,  # in `QuadraticCoefficients.by_row`
    row_count=np.int64,  # the rows that its quadratic reads; the Gram matrix has the others
    weight_sum=np.float64,  # over the rows in which it is observed
    is_gaussian=np.bool_,
    is_in_graph=np.bool_,
)

NODE_TUNING = _make_dtype(
    step_size=np.float64,  # the fraction of the terms and of the variance that a scan renews
    acceptance_rate=np.float64,
    dispersion=np.float64,  # divides the log-likelihood; the only field that changes the posterior
    oversampling=np.float64,  # an excluded term's selection probability, over its probability
    exploration=np.float64,  # added to that
    active_fraction=np.float64,  # the probability that an included term is in the working set
    expected_size=np.float64,  # the coefficients in each part of the working set
)

DESIGN_TERM = _make_dtype(
    first_feature=np.int32,
    width=np.int32,
    paired_term=np.int32,  # a node's spline term for its linear term, and the reverse; or -1
    is_spline=np.bool_,
    is_intercept=np.bool_,
    is_edge=np.bool_,  # whether it is a node's linear or spline term
)

FLAT, ALWAYS, SELECTED = range(3)
"""A term's roles: no slab, always included under its slab, or included or excluded."""

UNPAIRED, PAIR_EXCLUDED, PAIR_INCLUDED = -1, -2, -3
"""Stand in for the position of a paired term that is outside the working set."""

SWAP_CANDIDATE_COUNT = 4

TERM = _make_dtype(
    node=np.int32,
    design_index=np.int32,  # -1 for a node's first entry, which holds its free parameters
    start=np.int32,  # its first coefficient, in each of the node's parts
    span=np.int32,  # its coefficients in each part
    size=np.int32,  # its coefficients in all parts
    role=np.int32,
    rate=np.int32,  # as in `Hyperprior`
    pair=np.int32,  # the position of its paired term
    swap_candidates=(np.int32, SWAP_CANDIDATE_COUNT),  # terms that may replace it, or -1
    is_spline=np.bool_,
    is_edge=np.bool_,
    has_shared_slab=np.bool_,
    was_included=np.bool_,  # when the working set was drawn
    log_odds=np.float64,  # added to those of its rate
    selection_probability=np.float64,  # if excluded, as a fraction of `active_fraction`
    selection_log_odds=np.float64,  # minus the log of that; added to its log odds
    laplace_scale=np.float64,  # at unit slab scale if shared; a standard deviation if flat
    typical_norm=np.float64,  # when included; zero if unknown
    probability=np.float64,  # approximate, and never 0 or 1
    information=np.float64,  # summed over its coefficients
)

LAYOUT = _make_dtype(
    term_start=np.int64,
    active_term_count=np.int64,  # the working set; the frozen terms follow it
    term_count=np.int64,
    feature_start=np.int64,
    active_feature_count=np.int64,
    feature_count=np.int64,
    coefficient_start=np.int64,
    active_size=np.int64,  # coefficients in each part
    size=np.int64,
    quadratic_start=np.int64,
    stride=np.int64,  # `active_size`, padded
)
"""Where a node's entries are in the arrays of `WorkingSets`. A last record holds the totals."""

NORMAL = _make_dtype(
    is_included=np.bool_,
    sign=np.float64,
    shift=np.float64,
    precision=np.float64,
    log_odds=np.float64,
)
"""The component of a term's normal mixture that holds for one scan."""

TERM_INCLUDED, EDGE_INCLUDED, OR_RULE_WEIGHT, NORM_SUM = range(4)
"""What is summed for each term. An edge is the sum of its two terms' `EDGE_INCLUDED`."""
SUM_COUNT = 4

SLAB_SCALE, SLAB_SHAPE, SPLINE_FRACTION, FIRST_RATE = range(4)
"""Indices in the hyperparameter vector. The rates are log odds, and a final zero follows them,
which the rate index FIXED finds."""


class RowData(NamedTuple):
    """Rows with a missing value come first."""

    features: Float[np.ndarray, "features rows"]
    statistics: Float[np.ndarray, "responses rows"]
    """Centred, and zero where missing."""
    weights: Float[np.ndarray, "patterns rows"]
    """Zero where the node is missing."""
    offsets: Float[np.ndarray, "2 rows"]
    """Zeros, and the log exposure."""
    constants: Float[np.ndarray, "responses 2"]
    """The natural parameter at zero coefficients, and the centre of the statistic."""
    bases: Float[np.ndarray, " entries"]
    """Each node's (responses, statistics) matrix, flattened."""
    parameters: Float[np.ndarray, "nodes parameters"]
    """At the start."""
    free_indices: Int[np.ndarray, "nodes free"]
    """The parameters that are sampled, and then -1."""
    level_weights: Float[np.ndarray, "nodes free"]
    """If they are base weights: the total weight of the rows at each one's level."""


class WorkingSets(NamedTuple):
    """One chain's terms and coefficients during a block of sweeps, for all nodes.

    A node's coefficients are a (parts, size) matrix: its free parameters, then the responses of
    each of its features. Included terms outside the working set come last, and are frozen.
    """

    layouts: np.ndarray
    terms: np.ndarray
    features: Int[np.ndarray, " features"]
    coefficients: Float[np.ndarray, " coefficients"]
    quadratics: Float[np.ndarray, " entries"]
    """For each node and part, (active_size + 1, stride): the Hessian, then the linear term."""


class Workspace(NamedTuple):
    """Scratch memory, which any kernel may overwrite."""

    doubles: np.ndarray
    singles: np.ndarray
    integers: np.ndarray
    normals: np.ndarray


class PriorParameters(NamedTuple):
    """The hyperparameters, as a scan uses them."""

    log_linear_only: float
    log_both: float
    log_spline_only: float
    """The log prior probabilities of an edge's three forms."""
    scale: float
    laplace_scale: float
    shift: float
    """The last two are those of a single coefficient."""
