"""Posterior draws of the edge weights, kept sparse."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mgm_bayes.errors import InputError
from mgm_bayes.regression import symmetrization, weights
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.posterior import Posterior
from mgm_bayes.regression.terms import Kind

DENSE_CELLS = 4_000_000
"""How many sparse cells are made dense at a time."""
CHUNK_CELLS, MIN_CHUNK_ROWS = 2**17, 128
"""Elementwise arithmetic runs on chunks of this many values, which fit the processor's cache."""


class Entries(NamedTuple):
    """Each coefficient that is not zero in some draw."""

    draw: np.ndarray
    term: np.ndarray
    response: np.ndarray
    """The column that is predicted."""
    value: np.ndarray

    @classmethod
    def from_coefficients(cls, design: Design, coefficients: sparse.csr_array) -> Entries:
        stored = coefficients.tocoo()
        feature, response = np.divmod(stored.col, design.response_count)
        owner = design.feature_terms
        return cls(stored.row, owner[feature], owner[response], stored.data.astype(float))

    def select_entries(self, keep: np.ndarray) -> Entries:
        return Entries(*(part[keep] for part in self))


def split_rows(row_count: int, row_size: int) -> list[slice]:
    """Split rows of `row_size` values each into cache-sized chunks. There is at least one."""
    step = max(CHUNK_CELLS // row_size, MIN_CHUNK_ROWS)
    return [slice(start, start + step) for start in range(0, max(row_count, 1), step)]


def validate_fraction(name: str, value: object, example: float) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not (isinstance(value, float | np.floating) and 0 < value < 1):
        raise InputError(f"{name} is {value!r}; give a number between 0 and 1, such as {example}.")


def compute_tail_probabilities(interval: float) -> np.ndarray:
    """The two quantiles that bound a central interval."""
    validate_fraction("interval", interval, 0.9)
    return np.array([1 - interval, 1 + interval]) / 2


def collect_nodewise_draws(
    design: Design, posterior: Posterior, kind: Kind = Kind.NEIGHBOUR, scaled: bool = True
) -> sparse.csr_array:
    """The nodes' lines, or their curves' norms: as weights, or else on the prior's scale.

    The shape is (2 * draws, nodes²), with the pair a < b in column a * nodes + b. The first half
    of the rows comes from the regressions of a, and the second from those of b, so a column is a
    sample from the equal mixture of the edge's two ends. A directed edge from a to b has that
    column whichever is the larger, and its one end in both halves.
    """
    count, nodes = posterior.draws.shape[0], design.node_count
    requested = (design.term_nodes >= 0) & ((design.kinds == Kind.SPLINE) == (kind == Kind.SPLINE))
    result = Entries.from_coefficients(design, posterior.draws)
    draw, term, response, value = result.select_entries(
        requested[result.term] & (result.response < nodes)
    )
    source = design.term_nodes[term]
    if scaled:
        as_predictor, as_response = weights.compute_weight_scales(
            design, posterior.parameters, posterior.variance
        )
        value = value * as_predictor[draw, source] * as_response[response]
    signed = weights.has_sign(design).ravel() & (kind != Kind.SPLINE)
    if design.pairs.is_lagged:
        one_end = accumulate_entries(value, draw, source * nodes + response, count, signed)
        return sparse.vstack([one_end, one_end], "csr")
    pair = np.minimum(source, response) * nodes + np.maximum(source, response)
    return accumulate_entries(value, draw + count * (response > source), pair, 2 * count, signed)


def add_spline_draws(
    design: Design,
    posterior: Posterior,
    lines: sparse.csr_array,
    slopes: np.ndarray,
    signed: np.ndarray,
) -> sparse.csr_array:
    """Draws of whole links: a line and its curve, which are uncorrelated, add in squares.

    The sign is the line's, or that of the pair's entry in `slopes` where a draw has no line. An end
    that abstains takes the draw of the opposite one.
    """
    curves = collect_nodewise_draws(design, posterior, Kind.SPLINE)
    sizes = (lines.power(2) + curves.power(2)).sqrt()
    falling, lineless = sizes * (lines < 0), sizes - sizes * (lines != 0)
    falling += lineless * (slopes < 0)
    links = (sizes - 2 * falling * signed.ravel()).tocsr()
    alone = collect_nodewise_draws(design, posterior, Kind.SPLINE, scaled=False)
    alone.data = 1.0 * (
        np.random.default_rng(0).random(alone.nnz)
        < symmetrization.compute_or_rule_weight(alone.data)
    )
    lent = (links * alone)[np.roll(np.arange(links.shape[0]), links.shape[0] // 2)]
    links += lent - lent * (links != 0)
    links.eliminate_zeros()
    return links


def accumulate_entries(
    value: np.ndarray, row: np.ndarray, column: np.ndarray, rows: int, signed: np.ndarray
) -> sparse.csr_array:
    """A sparse matrix of values. Where a column is not `signed`, a cell is its values' norm."""
    cells = np.where(signed[column], value, value**2)
    matrix = sparse.csr_array((cells, (row, column)), shape=(rows, len(signed)))
    matrix.eliminate_zeros()
    np.sqrt(matrix.data, out=matrix.data, where=~signed[matrix.indices])
    return matrix


def compute_column_quantiles(
    draws: sparse.csr_array, interval: float
) -> tuple[np.ndarray, np.ndarray]:
    """The columns whose central interval may not be [0, 0], and their bounds, (2, columns)."""
    levels = compute_tail_probabilities(interval)
    columns, filled = np.unique(draws.indices, return_counts=True)
    columns = columns[filled >= np.floor(levels[0] * (draws.shape[0] - 1))]
    retained = draws[:, columns].T.tocsr()
    step = max(DENSE_CELLS // draws.shape[0], 1)
    bounds = [
        np.quantile(np.sort(retained[start : start + step].toarray()), levels, axis=1)
        for start in range(0, len(columns), step)
    ]
    return columns, np.hstack([np.empty((2, 0)), *bounds])


def build_pair_matrix(
    design: Design, columns: np.ndarray | slice, values: np.ndarray
) -> np.ndarray:
    """A (nodes, nodes) matrix from values at some columns of `collect_nodewise_draws`."""
    matrix = np.zeros((design.node_count, design.node_count))
    matrix.ravel()[columns] = values
    return design.pairs.mirror_listed(matrix)


def draw_symmetrized_graphs(both_ends: sparse.csr_array) -> sparse.csr_array:
    """Shape (draws, nodes²): whole graphs, each edge taking one of its ends by a fair coin."""
    count = both_ends.shape[0] // 2
    first, second = both_ends[:count], both_ends[count:]
    heads = abs(first) + abs(second)
    heads.data = np.random.default_rng(0).integers(2, size=heads.nnz).astype(float)
    return first * heads + (second - second * heads)
