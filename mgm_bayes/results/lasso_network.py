"""The lasso's graph at one penalty."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from mgm_bayes.lasso.path import Path
from mgm_bayes.lasso.selection import choose_subsample_size
from mgm_bayes.regression.weights import Estimate
from mgm_bayes.results.network import Network


class LassoNetwork(Network):
    """The weights of unselected pairs are exactly zero."""

    kind = "LassoFit"

    def __init__(self, path: Path, position: int, chosen: bool = True) -> None:
        super().__init__(path.design)
        self.path, self.position = path, position
        self.chosen = chosen
        """Whether the selection method picked this position on the path."""

    @property
    def penalty(self) -> float:
        return float(self.path.penalties[self.position])

    @property
    def converged(self) -> bool:
        """Whether every regression did, at every penalty and on every subsample or fold."""
        return not self.path.unconverged.any()

    @cached_property
    def estimate(self) -> Estimate:
        return self.path.estimate(self.position)

    @cached_property
    def node_selected(self) -> np.ndarray:
        return self._to_symmetric_matrix(self.path.graphs) > 0

    @cached_property
    def node_support(self) -> np.ndarray:
        return self._to_symmetric_matrix(
            self.path.graphs
            if self.path.selection_frequencies is None
            else self.path.selection_frequencies
        )

    @property
    def support_label(self) -> str:
        return "selected" if self.path.selection_frequencies is None else "selection frequency"

    def _to_symmetric_matrix(self, by_penalty: sparse.csr_array) -> np.ndarray:
        upper = by_penalty[[self.position]].toarray().reshape(self.design.node_count, -1)
        return upper + upper.T

    def edges(self) -> pd.DataFrame:
        """One row per pair of columns; under StARS, with its selection `frequency`."""
        first, second = self.rank_pairs()
        columns = self.build_pair_columns(first, second)
        if self.path.selection_frequencies is not None:
            columns["frequency"] = self.reindex_to_labels(self.node_support)[first, second]
        return pd.DataFrame(columns, copy=False)

    def get_run_warnings(self) -> list[str]:
        if self.converged:
            return []
        short = self.path.unconverged
        return [
            f"The lasso did not converge: {short.sum():,} regressions stopped short of their "
            f"tolerance, at penalties of {self.path.penalties[short > 0][0]:.3g} and less. "
            "Raise max_iterations, or use larger penalties."
        ]

    def describe_estimation(self) -> list[str]:
        settings = self.path.settings
        ends = "both of its regressions" if settings.rule == "and" else "either regression"
        sentences = [
            f"Each node was regressed on the others by the lasso, at a penalty of "
            f"{self.penalty:.3g} on standardised coefficients, and an edge was kept if {ends} "
            f"selected it (the {settings.rule.upper()} rule)."
        ]
        sentences += [
            f"The penalty between {first} and {second} nodes was multiplied by {ratio:g}."
            for first, second, ratio in settings.ratios
        ]
        if self.chosen and settings.method != "given":
            sentences.append(f"The penalty was chosen by {self._describe_selection()}.")
        if self.table.summary.missing_counts.any():
            sentences.append(
                "Missing predictors were multiply imputed by predictive mean matching."
            )
        return sentences

    def _describe_selection(self) -> str:
        settings, rows = self.path.settings, self.table.row_count
        if settings.method == "ebic":
            return f"the extended BIC (gamma {settings.gamma:g})"
        if settings.method == "cv":
            return f"{min(settings.folds, rows)}-fold cross-validation (seed {settings.seed})"
        reached = self.path.criteria["instability"][self.position]
        stars = (
            f"StARS ({settings.subsamples} subsamples of {choose_subsample_size(rows):,} rows, "
            f"seed {settings.seed}, instability {reached:.2g}, bound {settings.instability:g})"
        )
        if settings.chance is None:
            return stars
        return (
            f"{stars}, allowing chance to explain at most {settings.chance:.0%} of the edges, and "
            f"waiving the bound where it would give fewer than {settings.chance:g} edges"
        )
