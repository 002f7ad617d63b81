"""Counts, shares and log-ratios as one thing: how many units of each part a row holds.

A zero says much in a deep row and little in a shallow one, so the depth is recovered where the
table has lost it. Shares and log-ratios of counts still lie on a grid, whose step is one count.
"""

from dataclasses import dataclass

import numpy as np

MAX_GRID_MULTIPLE = 24
"""The most counts by which a row's two closest parts may differ, for its grid to be found."""
GRID_TOLERANCE = 0.02
MIN_ZEROS_FOR_SINGLETON = 3
"""A row with this many zeros probably has a part that was seen just once."""
DEFAULT_UNIT_FRACTION = 1e-6
"""The share that is one unit, for measurements that have no grid and no zeros."""


@dataclass(frozen=True)
class CompositionUnits:
    """How a composition is written."""

    logs: bool
    added: float
    """The count that was added to every part, as is usual before taking logs."""
    step: float
    """One unit, if it is the same in every row; otherwise zero."""
    limit: float
    """The largest share that can be one unit, in a row that has no grid and few zeros."""

    @classmethod
    def from_values(cls, cells: np.ndarray) -> CompositionUnits:
        """`cells` has a row for each row and a column for each part; NaN where missing."""
        logs = bool((cells < 0).any())
        amounts = _to_amounts(cells, logs)
        amounts = amounts[(amounts > 0).any(1)]
        minima, steps = _compute_positive_minima(amounts), _find_grid_steps(amounts)
        has_grid, has_zeros = np.isfinite(steps).mean() > 0.5, (amounts == 0).any()
        added = step = 0.0
        if not has_zeros and has_grid:
            min_multiples = np.round(minima / steps, 2)
            values, counts = np.unique(
                min_multiples[np.isfinite(min_multiples)], return_counts=True
            )
            floor = values[counts.argmax()]
            added = floor if floor <= 1 and (logs or floor < 1) else np.nanmedian(min_multiples % 1)
        elif not has_zeros and _has_tied_minima(minima, amounts):
            added = 1.0
        if not logs and not added:
            common = [1.0, np.nanmin(steps)] if has_grid else [1.0]
            common = [x for x in common if x / 2 < minima.min() and np.nanmax(amounts) < x * 1e12]
            step = next((x for x in common if _is_on_grid(amounts.reshape(1, -1) / x, 1e-6)[0]), 0)
        limit = (
            np.quantile(minima / np.nansum(amounts, 1), 0.02)
            if has_zeros or added
            else DEFAULT_UNIT_FRACTION
        )
        return cls(logs, float(added), float(step), float(limit))

    def to_counts(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells in units, and each row's unit. A row that holds nothing is missing."""
        amounts = _to_amounts(cells, self.logs)
        amounts = np.where((amounts > 0).any(1, keepdims=True), amounts, np.nan)
        if self.step:
            return amounts / self.step, np.full(len(cells), self.step)
        minima, unit = _compute_positive_minima(amounts), _find_grid_steps(amounts)
        absent = amounts == (minima[:, None] if self.added else 0)
        single = minima / (self.added or 1)
        limited = np.minimum(single, self.limit * np.nansum(amounts, 1))
        unit = np.where(
            np.isnan(unit),
            np.where(absent.sum(1) >= MIN_ZEROS_FOR_SINGLETON, single, limited),
            unit,
        )
        counts = np.maximum(amounts / unit[:, None] - self.added, 0).round(6)
        return counts, unit * (np.exp(_compute_row_maxima(cells)[:, 0]) if self.logs else 1)

    def to_values(self, counts: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """Back as the table has them."""
        amounts = (counts + self.added) * unit
        return np.log(amounts) if self.logs else amounts


def _to_amounts(cells: np.ndarray, logs: bool) -> np.ndarray:
    return np.exp(np.maximum(cells - _compute_row_maxima(cells), -200)) if logs else cells


def _compute_row_maxima(cells: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(cells, axis=1, keepdims=True)


def _compute_positive_minima(amounts: np.ndarray) -> np.ndarray:
    return np.fmin.reduce(np.where(amounts > 0, amounts, np.nan), axis=1)


def _has_tied_minima(minima: np.ndarray, amounts: np.ndarray) -> bool:
    """Whether the rows' least values were zeros. Answers on a scale tie as much in the middle."""
    middle = np.nanquantile(amounts, 0.5, axis=1, method="lower")
    low, central = ((amounts == x[:, None]).sum(1).mean() for x in (minima, middle))
    return bool(low >= max(MIN_ZEROS_FOR_SINGLETON, central))


def _find_grid_steps(amounts: np.ndarray) -> np.ndarray:
    """The largest step of which all of a row's differences are multiples; NaN if there is none."""
    ordered = np.sort(amounts, axis=1)
    differences = np.diff(ordered, axis=1)
    differences = np.where(differences > 1e-9 * ordered[:, 1:], differences, np.nan)
    min_difference, steps = np.fmin.reduce(differences, axis=1), np.full(len(amounts), np.nan)
    # Few gaps would fit some grid by chance, unless they fit it very closely.
    tolerance = np.where(np.isfinite(differences).sum(1) > 5, GRID_TOLERANCE, 1e-6)
    for multiple in range(1, MAX_GRID_MULTIPLE + 1):
        rows = np.flatnonzero(np.isnan(steps))
        matched = rows[
            _is_on_grid(
                differences[rows] * multiple / min_difference[rows, None], tolerance[rows, None]
            )
        ]
        steps[matched] = min_difference[matched] / multiple
    return steps


def _is_on_grid(multiples: np.ndarray, tolerance: float | np.ndarray) -> np.ndarray:
    return ~(np.abs(multiples - multiples.round()) > tolerance).any(1)
