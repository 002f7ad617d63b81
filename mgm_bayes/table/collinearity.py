"""Find columns that are weighted sums of others, up to rounding, outliers and missing values.

No share of variance tells a rounded score from a close measurement. The size of its errors does:
they are no larger than rounding to its last digit would make them.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np

from mgm_bayes.table.findings import Finding
from mgm_bayes.table.grouping import is_balanced
from mgm_bayes.table.parsed_column import MAX_DISCRETE_LEVELS, ParsedColumn
from mgm_bayes.table.privacy import format_sorted_names

MIN_RESIDUAL_ROWS = 10
"""How many rows must bear a relation out, beyond those that could have been made to fit it."""
MAX_OUTLIER_FRACTION = 0.02
"""The fraction of rows that may break a sum."""
MAX_SAMPLED_ROWS = 5000
"""No more rows than this are needed to see a close relation."""


def find_linear_dependencies(
    columns: Sequence[ParsedColumn],
    row_indices: np.ndarray,
    required: Collection[Hashable],
    declared: Collection[Hashable],
) -> tuple[dict[Hashable, str], list[str]]:
    """One column of each sum, with its reason, and notes on columns that are nearly sums."""
    columns = [
        _select_rows(cells, row_indices)
        for cells in columns[: max(len(row_indices) - MIN_RESIDUAL_ROWS, 0)]
    ]
    columns = [cells for cells in columns if len(cells.distinct_values) > 1]
    if len(columns) < 2:
        return {}, []
    z = np.array([_standardize_column(cells) for cells in columns])
    correlation = z @ z.T
    precision = np.linalg.inv(correlation + 1e-9 * np.eye(len(z)))
    residual_dof = len(row_indices) - len(z)
    is_untested = np.ones(len(z), bool)
    has_missing = np.array([len(cells.observed) < len(row_indices) for cells in columns])
    dropped, near_dependencies = {}, {}
    # The diagonal is 1 / (1 - R²). It is largest for a total, which varies more than its parts.
    while (inflation := precision.diagonal() * is_untested).max() > 2 * len(
        row_indices
    ) / residual_dof:
        index = int(np.flatnonzero(inflation > 0.9999 * inflation.max())[-1])
        is_untested[index] = False
        partial = (
            precision[index] ** 2 / precision[index, index] / np.maximum(precision.diagonal(), 1)
        )
        parts = np.flatnonzero((partial > 4 / (residual_dof + 4)) & (np.arange(len(z)) != index))
        submatrix = correlation[np.ix_(parts, parts)] + 1e-9 * np.eye(len(parts))
        weights = np.linalg.solve(submatrix, correlation[index, parts])
        # Missing values, outliers and coarse rounding attenuate the correlations.
        is_attenuated = (
            len(columns[index].distinct_values) <= MAX_DISCRETE_LEVELS
            or len(row_indices) < 200
            or has_missing[[index, *parts]].any()
        )
        if (explained := weights @ correlation[index, parts]) < (0.5 if is_attenuated else 0.8):
            continue
        if terms := _find_summands(columns[index], [columns[j] for j in parts]):
            if (score := _select_dropped_column(columns[index], terms, required, declared)) is None:
                continue
            others = format_sorted_names(
                cells.name for cells in (columns[index], *terms) if cells is not score
            )
            dropped[score.name] = f"a linear function of {others}, up to rounding"
            dropped_index = next(j for j, cells in enumerate(columns) if cells is score)
            precision -= np.outer(
                precision[dropped_index],
                precision[dropped_index] / precision[dropped_index, dropped_index],
            )
            precision[dropped_index] = precision[:, dropped_index] = 0
            is_untested[index] = index != dropped_index
        elif explained > 0.98 and residual_dof > 3 * len(parts):
            main = parts[abs(weights) > 0.05]
            if len(main) and abs(correlation[index, main]).max() < 0.95 and is_untested[main].all():
                near_dependencies[columns[index].name] = [columns[j].name for j in main]
    return dropped, [
        Finding("near_formula", names=format_sorted_names([name, *parts], 8))
        for name, parts in near_dependencies.items()
        if not dropped.keys() & {name, *parts}
    ]


def _select_rows(cells: ParsedColumn, row_indices: np.ndarray) -> ParsedColumn:
    return (
        cells
        if len(row_indices) == len(cells.values)
        else replace(cells, values=cells.values[row_indices])
    )


def _standardize_column(cells: ParsedColumn) -> np.ndarray:
    """Return the values at unit norm, winsorized and with missing values set to the mean."""
    unit, trim_count = (
        np.abs(cells.distinct_values).max(),
        max(MAX_OUTLIER_FRACTION * len(cells.observed), 1),
    )
    quantile_indices = np.searchsorted(
        cells.counts.cumsum(), [trim_count + 1, len(cells.observed) - trim_count]
    )
    low, high = (
        cells.distinct_values[quantile_indices.clip(max=len(cells.distinct_values) - 1)] / unit
    )
    x = cells.values / unit
    if high > low:
        x = ((x - low) / (high - low)).clip(-0.1, 1.1)
    x = np.nan_to_num(x - np.nanmean(x))
    return x / np.linalg.norm(x)


def _find_summands(target: ParsedColumn, parts: list[ParsedColumn]) -> list[ParsedColumn]:
    """Those of `parts` of which the target is a weighted sum; none if it is no such sum."""
    while parts:
        block = np.array([cells.values for cells in (target, *parts)]).T
        block = block[~np.isnan(block).any(1)]
        block = block[:: len(block) // MAX_SAMPLED_ROWS + 1]
        if len(block) < len(parts) + MIN_RESIDUAL_ROWS or np.abs(block).max() > 1e100:
            return []
        row_count = len(block)
        block, weights, errors = _fit_trimmed_regression(block)
        sizes = np.abs(weights) * block[:, 1:].std(0)
        noise = np.sqrt((errors**2).sum() / (len(block) - len(parts) - 1))
        if noise > find_rounding_step(block[:, 0]) + 0.1 * block[:, 0].std():
            return []
        is_significant = sizes > max(4 * noise / np.sqrt(len(block)), 1e-6 * block[:, 0].std())
        if is_significant.all():
            outlier_count = row_count - len(block)
            return parts if _is_sum(block, weights, errors, noise, outlier_count) else []
        parts = [
            cells for cells, is_retained in zip(parts, is_significant, strict=True) if is_retained
        ]
    return []


def _fit_trimmed_regression(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regress the first column on the others: the rows that fit, the weights and the errors."""
    x = block - np.median(block, 0)
    scale = np.abs(x).mean(0) + 1e-100
    x = np.column_stack([x / scale, np.ones(len(x))])
    outlier_count = int(MAX_OUTLIER_FRACTION * len(x) + 0.5)
    # An outlier has high leverage, so the first fit excludes the most extreme rows.
    inliers = np.argsort(np.abs(x).max(1))[: len(x) - outlier_count]
    for _ in range(2):
        weights = np.linalg.lstsq(x[inliers, 1:], x[inliers, 0], rcond=1e-10)[0]
        errors = x[:, 0] - x[:, 1:] @ weights
        limit = max(np.sort(np.abs(errors))[-outlier_count - 1] * 1.5, 1e-9)
        inliers = np.flatnonzero(np.abs(errors) <= limit)
    return block[inliers], weights[:-1] * scale[0] / scale[1:], errors[inliers] * scale[0]


def _is_sum(
    block: np.ndarray, weights: np.ndarray, errors: np.ndarray, noise: float, outlier_count: int
) -> bool:
    y, parts = block[:, 0], block[:, 1:]
    values, counts = np.unique(y, return_counts=True)
    if len(values) < 2:
        return False
    tolerance = 1e-3 * np.median(np.abs(values - np.median(y)))
    # Values per group and shared zeros give few different rows, which some weights always fit.
    pattern_counts = np.unique(parts, axis=0, return_counts=True)[1]
    if len(pattern_counts) < len(weights) + MIN_RESIDUAL_ROWS:
        has_equal_weights = len(weights) > 1 and np.allclose(np.abs(weights), np.abs(weights[0]))
        informative_rows = len(y) - pattern_counts.max() - outlier_count
        return bool(
            has_equal_weights
            and noise < tolerance
            and informative_rows >= MIN_RESIDUAL_ROWS + len(weights)
        )
    # The score may have been computed before its parts were rounded. Whole parts are exact.
    part_steps = np.array([find_rounding_step(part) % 1 for part in parts.T])
    steps = np.array([find_rounding_step(y), *(abs(weights) * part_steps)])
    # Smooth series interpolate each other closely, but not to single precision.
    precision = 1e-5 * (np.abs(parts) @ np.abs(weights) + np.median(np.abs(y)))
    is_precise = (np.abs(errors) > precision + steps.sum()).mean() <= MAX_OUTLIER_FRACTION
    main_weights = weights[np.abs(weights) * parts.std(0) > 0.01 * y.std()]
    if noise < tolerance and (is_precise or np.allclose(np.abs(main_weights), 1, 0.01)):
        return True
    # A year or a block number is within its own step of any combination of steady trends.
    is_counter = is_balanced(counts) or max(abs(np.corrcoef(y, x)[0, 1]) for x in parts.T) > 0.95
    if is_counter and (np.diff(values) == 1).mean() > 0.9:
        return False
    # One other reading is a near-copy; and beside a score, an item is a sum within its own step.
    largest = (np.abs(weights) * parts.std(0)).max()
    if len(weights) < 2 or len(values) < 4 or max(largest / 1.05, 2 * noise) > y.std():
        return False
    if y.std() < 2 * steps[0] and len(y) < 10 * MIN_RESIDUAL_ROWS:
        return False  # in few rows, one coarse item can be that close to the mean of its fellows
    margin = np.sqrt((len(weights) + 1) / len(y))
    # Rounding errs most where half the values fall midway, as means of four items do.
    is_small = noise < (1 + 2 / np.sqrt(len(y))) * np.linalg.norm(steps) / np.sqrt(8)
    return bool(
        is_small and (np.abs(errors) > (0.5 + margin) * steps.sum()).mean() <= MAX_OUTLIER_FRACTION
    )


def find_rounding_step(x: np.ndarray) -> float:
    """The place of the last decimal, or zero if the numbers are not rounded."""
    for decimals in range(7):
        if np.allclose(x, x.round(decimals), 1e-7, 1e-12):
            return 10.0**-decimals
    return 0.0


def _select_dropped_column(
    total: ParsedColumn,
    terms: list[ParsedColumn],
    required: Collection[Hashable],
    declared: Collection[Hashable],
) -> ParsedColumn | None:
    """Which column of a sum goes: the total, or the difference of two positive columns."""
    signed = [cells for cells in (total, *terms) if cells.distinct_values[0] < 0]
    order = [*signed[: len(signed) == 1 and len(terms) == 2], total, *reversed(terms)]
    droppable = [cells for cells in order if cells.name not in required]
    return min(droppable, key=lambda cells: cells.name in declared, default=None)
