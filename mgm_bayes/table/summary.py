"""Counts and sums of a table: all that summaries read, and all that `rows=False` saves of it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class TableSummary:
    row_count: int
    missing_counts: np.ndarray
    """For each of `Table.columns`."""
    level_counts: tuple[np.ndarray, ...]
    """For each of `Table.columns`: the row count of each level. Empty if it has no levels."""
    effective_row_count: float | None
    """The sum of the row weights. None if the rows are unweighted."""
    log_exposure_sum: float | None
    """None if there is no exposure."""
    feature_sums: np.ndarray | None = None
    """The sum of each feature of the design. Only a table without rows has it."""

    @classmethod
    def from_arrays(
        cls,
        values: np.ndarray,
        level_values: list[np.ndarray],
        row_weights: np.ndarray | None,
        log_exposure: np.ndarray | None,
    ) -> TableSummary:
        """`level_values` holds the encoded value of each level, for each column of `values`."""
        level_counts = (
            np.array([np.count_nonzero(column == value) for value in levels], int)
            for column, levels in zip(values.T, level_values, strict=True)
        )
        return cls(
            len(values),
            np.isnan(values).sum(0),
            tuple(level_counts),
            None if row_weights is None else float(row_weights.sum()),
            None if log_exposure is None else float(log_exposure.sum()),
        )
