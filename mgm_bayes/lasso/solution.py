"""The regressions' solutions along a path, kept sparse."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import sparse

from mgm_bayes.regression.design import Design
from mgm_bayes.support.arrays import Array


class Scores(NamedTuple):
    parameters: Float[Array, "nodes penalties length"]
    """The distribution parameters, with the learned ones fitted."""
    variance: Float[Array, "nodes penalties"]
    """The mean conditional variance of the node's responses."""
    loss: Float[Array, "nodes penalties"]
    """The mean negative log-density of the rows tested."""


class BatchResult(NamedTuple):
    """One batch's part of a `Solution`."""

    columns: list[int]
    entries: tuple[np.ndarray, ...]
    residual: Float[np.ndarray, "penalties columns"]
    scores: Scores | None


def extract_entries(
    design: Design,
    columns: list[int],
    solutions: Float[np.ndarray, "penalties columns width unknowns"],
) -> tuple[np.ndarray, ...]:
    """The non-zero coefficients, with their rows and columns in `Solution.coefficients`."""
    solutions = np.ascontiguousarray(solutions[..., : design.feature_count])
    nonzeros = np.flatnonzero(solutions != 0)
    penalty_index, member, response, feature = np.unravel_index(nonzeros, solutions.shape)
    response = response + design.starts[columns][member]
    return solutions.ravel()[nonzeros], penalty_index, feature * design.response_count + response


@dataclass(frozen=True)
class Solution:
    coefficients: sparse.csr_array
    """(penalties, features * responses): each row is a flattened coefficient matrix, with
    quadratic distributions at their starting scale."""
    residual: Float[np.ndarray, "penalties columns"]
    parameters: Float[np.ndarray, "penalties columns longest"]
    """This and the rest are those of `Scores`, and zero unless the rows were scored."""
    variance: Float[np.ndarray, "penalties columns"]
    loss: Float[np.ndarray, "penalties columns"]

    @classmethod
    def from_batches(cls, design: Design, count: int, results: Iterable[BatchResult]) -> Solution:
        parameter_count = max(
            len(standardizer.family.parameters) for standardizer in design.standardizers
        )
        parameters = np.zeros((count, design.column_count, parameter_count))
        residual, variance, loss = np.zeros((3, count, design.column_count))
        nonzeros = []
        for columns, nonzero, batch_residual, scores in results:
            nonzeros.append(nonzero)
            residual[:, columns] = batch_residual
            if scores is not None:
                parameters[:, columns, : scores.parameters.shape[2]] = scores.parameters[
                    ..., :parameter_count
                ]
                variance[:, columns], loss[:, columns] = scores.variance, scores.loss
        value, penalty_index, flat_index = map(np.concatenate, zip(*nonzeros, strict=True))
        shape = count, design.feature_count * design.response_count
        coefficients = sparse.csr_array((value, (penalty_index, flat_index)), shape=shape)
        return cls(coefficients, residual, parameters, variance, loss)

    def compute_graphs(self, design: Design, rule: str) -> sparse.csr_array:
        """(penalties, nodes * nodes): a one at each edge, above the diagonal."""
        nodes, term = design.node_count, design.feature_terms
        penalty_index, flat_index = self.coefficients.nonzero()
        first, second = (term[index] for index in np.divmod(flat_index, design.response_count))
        is_edge = (first < nodes) & (second < nodes)
        penalty_index, first, second = penalty_index[is_edge], first[is_edge], second[is_edge]
        pair = np.minimum(first, second) * nodes + np.maximum(first, second)
        shape = len(self.residual), nodes**2
        forward, backward = (
            sparse.csr_array(
                (is_side[is_side], (penalty_index[is_side], pair[is_side])), shape=shape
            )
            for is_side in (first < second, first > second)
        )
        return (forward.multiply(backward) if rule == "and" else forward + backward).astype(float)

    def count_unconverged(self, tolerance: float) -> np.ndarray:
        """By penalty, the regressions above the tolerance as single precision rounds it."""
        return (self.residual > tolerance * (1 + 1e-6)).sum(1)

    def truncate_path(self, count: int) -> Solution:
        return Solution(*(part[:count] for part in vars(self).values()))
