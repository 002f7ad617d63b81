"""The lasso's solutions at every penalty."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import sparse

from mgm_bayes.lasso.settings import LassoSettings
from mgm_bayes.lasso.solution import Solution
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.weights import Estimate, compute_edge_weights, compute_scale_ratio


@dataclass(frozen=True, repr=False, eq=False)
class Path:
    design: Design
    settings: LassoSettings
    penalties: Float[np.ndarray, " penalties"]
    """From the largest to the smallest."""
    solution: Solution
    criteria: dict[str, np.ndarray] = field(default_factory=dict)
    """What the penalty was chosen by."""
    selection_frequencies: sparse.csr_array | None = None
    """Under StARS, shaped like `graphs`: the fraction of subsamples that selected an edge."""
    unconverged_counts: Int[np.ndarray, " penalties"] | None = None
    """The regressions on subsamples or folds that did not converge."""

    def __len__(self) -> int:
        return len(self.penalties)

    def __repr__(self) -> str:
        return self.table.to_string()

    @cached_property
    def graphs(self) -> sparse.csr_array:
        return self.solution.compute_graphs(self.design, self.settings.rule)

    @property
    def unconverged(self) -> Int[np.ndarray, " penalties"]:
        """The number of regressions that did not reach their tolerance."""
        counts = self.solution.count_unconverged(self.settings.tolerance)
        return counts if self.unconverged_counts is None else counts + self.unconverged_counts

    @property
    def table(self) -> pd.DataFrame:
        """One row per penalty: its edges, its selection criteria, and its worst KKT residual."""
        return pd.DataFrame(
            {
                "penalty": self.penalties,
                "edges": self.graphs.sum(1).astype(int),
                **self.criteria,
                "residual": self.solution.residual.max(1),
                "converged": self.unconverged == 0,
            }
        )

    @property
    def weights(self) -> pd.DataFrame:
        """Edge weights: a row for each pair that is ever selected, a column for each penalty."""
        pairs = np.unique(self.graphs.indices)
        columns = [
            compute_edge_weights(self.design, self.estimate(index)).ravel()[pairs]
            for index in range(len(self))
        ]
        return self._label_pairs(pairs, np.array(columns) * self.graphs[:, pairs].toarray())

    @property
    def frequency(self) -> pd.DataFrame | None:
        """Under StARS, the selection frequencies, laid out like `weights`."""
        if self.selection_frequencies is None:
            return None
        pairs = np.unique(self.selection_frequencies.indices)
        return self._label_pairs(pairs, self.selection_frequencies[:, pairs].toarray())

    def _label_pairs(self, pairs: np.ndarray, values: np.ndarray) -> pd.DataFrame:
        names = pd.Index([node.name for node in self.design.table.nodes], tupleize_cols=False)
        labels = [names[end] for end in np.divmod(pairs, self.design.node_count)]
        index = pd.MultiIndex.from_arrays(labels, names=["source", "target"])
        return pd.DataFrame(values.T, index, pd.Index(self.penalties, name="penalty"))

    def estimate(self, index: int) -> Estimate:
        design, solution = self.design, self.solution
        coefficients = solution.coefficients[[index]].toarray().astype(float)
        coefficients = coefficients.reshape(-1, design.response_count)
        parameters, variance = solution.parameters[index].copy(), solution.variance[index]
        # Covariates have no regression.
        for column in range(design.node_count, design.column_count):
            initial = design.standardizers[column].family.parameters
            parameters[column, : len(initial)] = initial
        # A Gaussian node was solved at its initial sigma. Replace that, and keep its mean.
        ratios = compute_scale_ratio(design, parameters)
        for column in np.flatnonzero(ratios != 1).tolist():
            standardizer, responses = design.standardizers[column], design.get_feature_slice(column)
            coefficients[:, responses] /= ratios[column]
            shift = np.linalg.solve(standardizer.basis.T, standardizer.natural) * (
                1 / ratios[column] - 1
            )
            coefficients[design.intercept_feature, responses] += shift
        return Estimate(coefficients, parameters, variance)
