"""Where the precision I - W of the Gaussian nodes fails to be positive definite."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components


def find_indefinite_blocks(
    weights: sparse.csr_array, statistics: np.ndarray, margin: float
) -> list[np.ndarray]:
    """The connected sets `among` the statistics where I - W has an eigenvalue up to `margin`."""
    within = weights[statistics][:, statistics]
    _, component = connected_components(within, directed=False)
    # Diagonal dominance clears most blocks without a factorisation.
    suspects = np.unique(component[abs(within).sum(1) >= 1 - margin])
    blocks = [statistics[component == suspect] for suspect in suspects]
    return [block for block in blocks if _compute_cholesky(weights, block, margin)[1]]


def shrink_indefinite_block(
    weights: sparse.csr_array, block: np.ndarray, margin: float
) -> np.ndarray:
    """A part of an indefinite block that is indefinite by itself, its worst member first."""
    while True:
        factor, size = _compute_cholesky(weights, block, margin)
        if not size:  # on the very edge, another order can round the other way
            return block
        # The direction in which the density does not fall shows which members matter.
        column = weights[block[: size - 1]][:, block[[size - 1]]].toarray()[:, 0]
        direction = linalg.cho_solve((factor[: size - 1, : size - 1], False), column)
        ranked = block[np.argsort(-np.abs(np.append(direction, 1)), kind="stable")]
        if (
            size > 0.9 * len(block)
            and not 0 < _compute_cholesky(weights, ranked, margin)[1] <= 0.9 * size
        ):
            return ranked
        block = ranked


def _compute_cholesky(
    weights: sparse.csr_array, block: np.ndarray, margin: float
) -> tuple[np.ndarray, int]:
    """The Cholesky factor, and the size of the first leading minor that is not positive, or 0."""
    precision = (-weights[block][:, block]).toarray(order="F")
    np.fill_diagonal(precision, 1 - margin)
    return linalg.lapack.dpotrf(precision, overwrite_a=True)
