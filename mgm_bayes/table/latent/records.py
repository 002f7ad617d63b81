"""What a table keeps of its compositions and hidden factors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mgm_bayes.support.saved_keys import export_fields, import_fields
from mgm_bayes.table.latent.abundance import AbundanceModel
from mgm_bayes.table.latent.units import CompositionUnits

UNITS_KEYS = {"logs": "logs", "added": "added", "step": "step", "limit": "limit"}


@dataclass(frozen=True)
class Composition:
    nodes: tuple[int, ...]
    """The positions of its parts in `Table.nodes`."""
    units: CompositionUnits
    abundances: AbundanceModel

    def compute_log_abundances(
        self, cells: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's log abundance and reliability, and each row's `scale` for `written`."""
        counts, unit = self.units.to_counts(cells)
        log_size_factor = self.abundances.estimate_log_size_factors(counts)
        unit = np.where(np.isnan(counts).all(1), np.nan, unit)
        return *self.abundances.compute_posterior(counts, log_size_factor), np.array(
            [log_size_factor, unit]
        )

    def decode_log_abundances(self, logs: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """One part's log abundances as the table would have them: counts, shares or log-ratios."""
        return self.units.to_values(np.exp(logs + scale[0]), scale[1])

    def to_record(self) -> dict[str, Any]:
        return {
            "nodes": list(self.nodes),
            "notation": export_fields(self.units, UNITS_KEYS),
            "abundances": [self.abundances.mean.tolist(), self.abundances.variance.tolist()],
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Composition:
        abundances = AbundanceModel(*np.array(record["abundances"]))
        units = CompositionUnits(**import_fields(record["notation"], UNITS_KEYS))
        return cls(tuple(record["nodes"]), units, abundances)


@dataclass(frozen=True)
class Factors:
    loadings: np.ndarray
    """(nodes, factors), in each node's standard deviations. NaN for unordered levels."""
    scores: np.ndarray
    """(rows, factors): posterior means. The covariates that stand for the factors are a draw."""
