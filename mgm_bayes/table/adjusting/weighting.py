"""Sampling weights, as each row's multiplier of the log-likelihood.

They are scaled to sum to the number of rows that the design is worth. That is Kish's effective
size if the weights have nothing to do with the columns. Where the heavy rows are also the extreme
ones, the sandwich variance of a weighted correlation is larger than Kish's, and the size is cut to
that of the pair of columns that suffers most.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.table.columns import Table
from mgm_bayes.table.parsed_column import parse_numbers

MIN_EFFECTIVE_ROWS = 3


def read_weights(series: pd.Series) -> np.ndarray:
    """With a mean of one."""
    cells = parse_numbers(series)
    if (is_invalid := ~(cells.values >= 0)).any():
        problem = "but a weight must be zero or more in every row. Correct or remove that row."
        raise cells.build_error(is_invalid, problem)
    weights = cells.values / (cells.values.max() or 1)
    if weights.sum() ** 2 <= (MIN_EFFECTIVE_ROWS - 1e-9) * (weights**2).sum():
        raise InputError(
            f"The weights in {series.name!r} rest on fewer than {MIN_EFFECTIVE_ROWS} rows. Check "
            "that it is the column of weights, or trim the largest."
        )
    return weights / weights.mean()


def apply_weights(table: Table, name: Hashable, weights: np.ndarray) -> Table:
    """`weights` has a mean of one."""
    kish = float((weights**2).mean())
    threshold = np.sqrt(2 * np.log(len(table.nodes))) + 1
    excess = [
        _compute_design_effect_ratio(x, column.family.width > 1, weights, threshold)
        for column, x in zip(table.nodes, table.values.T, strict=False)
    ]
    # No row can count for less than it would if all were weighed against the heaviest.
    weights = weights / min(kish * np.sort(excess)[-2:].prod(), weights.max())
    return replace(table, weights=name, row_weights=weights)


def _compute_design_effect_ratio(
    x: np.ndarray, unordered: bool, weights: np.ndarray, threshold: float
) -> float:
    """A column's design effect over Kish's; one, unless it is larger than chance would make it."""
    is_observed = ~np.isnan(x) & (weights > 0)
    x, weights = x[is_observed], weights[is_observed]
    if len(x) == 0 or np.ptp(x) == 0:
        return 1.0
    if unordered:
        level = np.unique(x, return_inverse=True)[1]
        squares = weights.sum() / np.bincount(level, weights)[level] - 1
    else:
        squares = (x - np.average(x, weights=weights)) ** 2
    squares /= np.average(squares, weights=weights)
    influence = weights * (weights / np.average(weights, weights=weights) - 1) / weights.sum()
    excess = float(influence @ squares)
    return 1 + excess if excess > threshold * squares.std() * np.linalg.norm(influence) else 1.0
