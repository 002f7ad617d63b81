"""Notice a composition that the user did not name."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from scipy.linalg import null_space

from mgm_bayes.table.collinearity import MIN_RESIDUAL_ROWS
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.parsed_column import MAX_DISCRETE_LEVELS, MIN_CELL_COUNT, ParsedColumn
from mgm_bayes.table.privacy import format_sorted_names

MIN_DETECTED_PARTS = 5
MAX_SAMPLED_ROWS = 1000
MAX_RUN_START = 300
"""In a wider table, a run of parts must start this early, not counting other compositions."""
TOTAL_TOLERANCE = 0.04
"""How much a total may vary, beside what independent parts would give."""
ROUNDED_TOTAL_TOLERANCE = 0.2
"""The same, where rounding accounts for it."""
MIN_READ_COUNT_COLUMNS = 10
MAX_DOUBLETONS = 7
"""If more counts of 2 are expected, the probability of observing none is below 0.001."""


def find_compositions(
    columns: Sequence[ParsedColumn], exposure: ParsedColumn | None
) -> list[tuple[Hashable, ...]]:
    """The sets of columns that sum to a constant or the exposure, save dummies and rankings."""
    columns = [
        cells for cells in columns if cells.labels is None and len(cells.distinct_values) > 1
    ]
    columns = drop_indicators(columns)
    if len(columns) < MIN_DETECTED_PARTS:
        return []
    missing_counts = np.sum([np.isnan(cells.values) for cells in columns], 0)
    rows = np.flatnonzero(missing_counts <= np.quantile(missing_counts, 0.25))
    rows = np.random.default_rng(0).permutation(rows)[:MAX_SAMPLED_ROWS]
    block = np.array([cells.values[rows] for cells in columns]).T
    # A column with missing values even in the fullest rows cannot be shown to be part of a sum.
    unassigned = np.flatnonzero((np.abs(block) < 1e100).mean(0) > 0.97).tolist()
    block = np.where(np.abs(block) < 1e100, block, 0)
    if len({row.tobytes() for row in block}) < MIN_RESIDUAL_ROWS:
        return []
    compositions = []
    for x in [block] if exposure is None else [block, block / exposure.values[rows, None]]:
        for parts in _find_constant_sums(x, unassigned):
            is_composition = len(parts) >= MIN_DETECTED_PARTS and not _is_coding(block[:, parts])
            if is_composition and not _has_overlapping_sums(x[:, parts]):
                compositions.append(parts)
    return [tuple(columns[index].name for index in parts) for parts in sorted(compositions)]


def drop_indicators(columns: Sequence[ParsedColumn]) -> list[ParsedColumn]:
    """The numeric `columns` that may be parts: not those that code yes and no as two integers.

    A rare taxon has only the counts 0 and 1 too. It stays if Poisson counts would seldom reach 2,
    and the table has other low counts; or if it is present in under `MIN_CELL_COUNT` rows.
    """
    integers = [cells for cells in columns if len(cells.distinct_values) > 1 and cells.is_integer]
    binary = [
        c
        for c in integers
        if len(c.distinct_values) == 2 and c.distinct_values[0] + 1 == c.distinct_values[1]
    ]
    rare = [
        cells
        for cells in binary
        if cells.distinct_values[0] == 0
        and cells.counts[1] ** 2 / (2 * cells.counts.sum()) < MAX_DOUBLETONS
    ]
    low_count_total = sum(
        c.distinct_values[0] == 0 and 1 < c.distinct_values[-1] <= MAX_DISCRETE_LEVELS
        for c in integers
    )
    taxa = [c for c in rare if 4 * low_count_total >= len(rare) or c.counts[1] < MIN_CELL_COUNT]
    indicators = {cells.name for cells in binary} - {cells.name for cells in taxa}
    return [cells for cells in columns if cells.name not in indicators]


def detect_read_counts(columns: Sequence[ParsedColumn]) -> list[str]:
    """Name counts that look like reads. Only the user knows whether their total matters."""
    counts = [
        c
        for c in columns
        if len(c.distinct_values) > MAX_DISCRETE_LEVELS
        and c.is_integer
        and c.distinct_values[0] >= 0
    ]
    # Reads are skewed, unlike the scores of a questionnaire, which also rise together.
    counts = [c for c in counts if (c.observed / c.distinct_values[-1]).mean() < 0.2]
    if len(counts) < MIN_READ_COUNT_COLUMNS:
        return []
    x = np.nan_to_num([c.values[:: len(c.values) // MAX_SAMPLED_ROWS + 1] for c in counts]).clip(
        max=1e100
    )
    part_values, remainders = np.log1p(x), np.log1p(x.sum(0) - x)
    part_values, remainders = (
        part_values - part_values.mean(1, keepdims=True),
        remainders - remainders.mean(1, keepdims=True),
    )
    null_std = np.sqrt((part_values**2).mean(1) * (remainders**2).sum(1))
    is_increasing = np.mean((part_values * remainders).sum(1) > null_std) > 0.6
    if not is_increasing and x.sum(0).var() >= x.var(1).sum() / 2:
        return []
    pattern = "rise with their row's total" if is_increasing else "have a nearly fixed total"
    names = format_sorted_names((c.name for c in counts), 3)
    return [Finding("read_counts", names=names, pattern=pattern)]


def _find_constant_sums(x: np.ndarray, unassigned: list[int]) -> Iterator[list[int]]:
    """Each is taken out of `unassigned`. In a wide table, parts must stand side by side."""
    scales = _compute_robust_scale(x)
    while len(unassigned) >= MIN_DETECTED_PARTS:
        orders = [np.array(unassigned)]
        if len(unassigned) + MIN_RESIDUAL_ROWS < len(x):
            orders.append(orders[0][_sort_by_null_weights(x[:, unassigned])])
        tolerance = 1e-11 * np.abs(x[0, unassigned]).sum()
        runs = [
            (error, order[run])
            for order in orders
            for error, run in _find_constant_runs(x[:, order], scales[order], tolerance)
        ]
        if not runs:
            return
        # Two constant sums make a third, which is no steadier than they are, and longer.
        min_error = min(error for error, _ in runs)
        parts = sorted(
            min((run for error, run in runs if error <= 1.001 * min_error), key=len).tolist()
        )
        unassigned[:] = sorted(set(unassigned) - set(parts))
        yield parts


def _sort_by_null_weights(x: np.ndarray) -> np.ndarray:
    """The parts of a constant sum have equal weights in the directions of least variance."""
    covariance = np.cov(x.T)
    variances = covariance.diagonal() + 1e-100
    start = variances * np.random.default_rng(0).uniform(1, 2, len(variances))
    return np.argsort(np.linalg.solve(covariance + np.diag(1e-9 * variances), start))


def _find_constant_runs(
    x: np.ndarray, scales: np.ndarray, tolerance: float
) -> Iterator[tuple[float, slice]]:
    """Runs of columns whose sum is constant up to rounding, each with how much it varies."""
    sums = np.pad(x, ((0, 0), (1, 0))).cumsum(1)
    sample_differences, squares = np.diff(sums[:8], axis=0), np.append(0, scales**2).cumsum()
    for start in range(min(x.shape[1] - 1, MAX_RUN_START)):
        # A few rows rule out nearly every run.
        deviations = np.sort(
            np.abs(sample_differences[:, start + 2 :] - sample_differences[:, [start]]), axis=0
        )[-3]
        independent = np.sqrt(squares[start + 2 :] - squares[start])
        stops = start + 2 + np.flatnonzero(deviations < ROUNDED_TOTAL_TOLERANCE * independent)
        if not len(stops):
            continue
        errors = _compute_robust_scale(sums[:, stops] - sums[:, [start]]).clip(tolerance)
        stop = int(stops[np.argmax(errors <= 1.001 * errors.min())])
        part_values, size = (
            np.sort(scales[start:stop])[-MIN_DETECTED_PARTS:],
            np.linalg.norm(scales[start:stop]),
        )
        step = np.diff(np.unique(x[:50, start:stop])).min(initial=size)
        allowed = np.clip(
            step * np.sqrt(stop - start), TOTAL_TOLERANCE * size, ROUNDED_TOTAL_TOLERANCE * size
        )
        # Two large columns that cancel do not make parts of their small neighbours.
        if errors.min() < min(allowed, part_values[0] / 2):
            yield errors.min(), slice(start, stop)


def _compute_robust_scale(x: np.ndarray) -> np.ndarray:
    """Twice each column's deviation, with a few typos and empty samples drawn in."""
    deviations = np.abs(x - np.median(x, 0))
    return 2 * np.sqrt(
        (np.minimum(deviations, 2 * np.quantile(deviations, 0.95, axis=0)) ** 2).mean(0)
    )


def _has_overlapping_sums(x: np.ndarray) -> bool:
    """Whether most columns of `x` are in a second exact sum, and so divide no single total."""
    if len(x) < x.shape[1] + MIN_RESIDUAL_ROWS:
        return False
    x = x[:, [len(np.unique(column)) > MAX_DISCRETE_LEVELS for column in x.T]]
    if x.shape[1] < 2:
        return False
    contrasts = null_space(np.ones((1, x.shape[1])))
    constant_contrasts = contrasts @ null_space((x - x.mean(0)) @ contrasts, rcond=1e-7)
    return bool((np.abs(constant_contrasts) > 1e-4).any(1).mean() > 0.5)


def _is_coding(x: np.ndarray) -> bool:
    """Dummies and rankings hold the same values in every row, unless ranks are tied."""
    ordered, parts = np.sort(x, axis=1), x.shape[1]
    has_equal_rows = (ordered == np.median(ordered, 0)).all(1).mean() > 0.9
    return bool(has_equal_rows or (x.min() >= 1 and np.median(x.sum(1)) == parts * (parts + 1) / 2))
