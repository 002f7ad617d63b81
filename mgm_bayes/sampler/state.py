"""The state of one chain between blocks of sweeps."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int


class SparseCoefficients(NamedTuple):
    """The nonzero coefficients, grouped by node."""

    indices: Int[np.ndarray, " entries"]
    """Flat indices into a (responses, features) matrix."""
    values: Float[np.ndarray, " entries"]

    @classmethod
    def from_dense(cls, matrix: Float[np.ndarray, "responses features"]) -> SparseCoefficients:
        indices = np.flatnonzero(matrix)
        return cls(indices, matrix.take(indices).astype(float))

    def to_dense(
        self, response_rows: Int[np.ndarray, " responses"], feature_count: int
    ) -> Float[np.ndarray, "rows features"]:
        """Put each response in its row of a new matrix. A response with the row -1 is skipped."""
        matrix = np.zeros((response_rows.max() + 1, feature_count))
        responses, features = np.divmod(self.indices, feature_count)
        is_kept = (rows := response_rows[responses]) >= 0
        matrix[rows[is_kept], features[is_kept]] = self.values[is_kept]
        return matrix


class Sample(NamedTuple):
    """The value of every regression's parameters."""

    coefficients: SparseCoefficients
    free_parameters: Float[np.ndarray, "nodes free"]
    """A Gaussian's inverse standard deviation, or an ordinal's log base weights."""


class ChainState(NamedTuple):
    sample: Sample
    hyperparameters: Float[np.ndarray, " hyperparameters"]
    latent_features: Float[np.ndarray, " latent"]
    """The features at `Problem.latent_indices`, which the observation models redraw."""
    expansion_points: Float[np.ndarray, " nodes"]
    """A running mean of each Gaussian's inverse standard deviation."""
