"""Find columns that say nothing new. Given its copy, a column is independent of everything else.

The rule: a column is left out if it recodes another, is a formula of one, or is a weighted sum of
others to within rounding (see `collinearity`). Repeated rows, shared zeros, a common trend and
groups of experimental units are no evidence of that, so they leave both in.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import gammaln

from mgm_bayes.table import grouping
from mgm_bayes.table.collinearity import (
    MAX_SAMPLED_ROWS,
    MIN_RESIDUAL_ROWS,
    find_linear_dependencies,
    find_rounding_step,
)
from mgm_bayes.table.columns import Table
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.name_patterns import UNIT_NAME
from mgm_bayes.table.parsed_column import MAX_DISCRETE_LEVELS, ParsedColumn
from mgm_bayes.table.privacy import format_sorted_names, truncate_notes

Relation = Literal["copy", "coarser", "grouped", "determined"]
"""A column that groups the units of another, or is merely determined by it, stays with a note."""

FALSE_POSITIVE_RATE = 1e-4
"""The probability of dropping a column from a table of independent columns."""
MIN_NEAR_COPY_CORRELATION = 0.95
"""The correlation above which two columns are named as near-copies."""
MIN_MONOTONE_VALUES = 100
"""Fewer values that rise together may be two series whose rows were shuffled."""


def find_redundant_columns(
    columns: Sequence[ParsedColumn],
    exposure: ParsedColumn | None,
    required: Collection[Hashable],
    declared: Collection[Hashable],
) -> tuple[dict[Hashable, str], list[str]]:
    """The columns to leave out, with reasons, and notes on those that stay despite a relation.

    Those in `required` always stay. Which of two copies stays does not depend on their order.
    """
    if not columns:
        return {}, []
    columns = sorted(
        columns,
        key=lambda c: (
            (c.name not in required, c.name not in declared),
            (-len(c.observed), -len(c.distinct_values), len(str(c.name)), str(c.name)),
        ),
    )
    rows = _find_unique_rows(columns)
    dropped: dict[Hashable, str] = {}
    findings: dict[Hashable, tuple[Hashable, str]] = {}
    factors: dict[Hashable, list[ParsedColumn]] = {}
    # The exposure may be the sum of the counts, so it is no part of the search for totals.
    sources = columns if exposure is None else [exposure, *columns]
    for source, target, relation in _find_functional_dependencies(sources, rows, dropped):
        if target is exposure:
            continue
        coarser = relation == "coarser" and target.name not in declared
        if target.name not in required and (relation == "copy" or coarser):
            dropped[target.name] = f"a function of {source.name!r}, which stands for both"
        elif relation == "grouped":
            factors.setdefault(source.name, []).append(target)
            note = Finding("grouped_column", name=target.name, source=source.name)
            findings.setdefault(target.name, (source.name, note))
        elif relation != "copy" or source.name in required:
            note = Finding("determined_column", name=target.name, source=source.name)
            findings.setdefault(target.name, (source.name, note))
    for source in columns:
        source_factors = [c for c in factors.get(source.name, ()) if c.name not in dropped]
        is_free = source.name not in required and source.name not in declared
        dummies = [c for c in source_factors if _is_dummy(c, source)]
        if 2 * len(dummies) > len(source.distinct_values) and source.name not in dropped:
            free_names = {c.name for c in dummies} - {*required, *declared}
            dropped |= dict.fromkeys(free_names, f"a dummy of {source.name!r}")
        elif is_free and source.name not in dropped and _is_crossing(source, source_factors):
            dropped[source.name] = (
                f"a combination of {format_sorted_names(c.name for c in source_factors)}"
            )
    numeric = [c for c in columns if c.name not in dropped and (c.is_ordered or len(c.counts) == 2)]
    scores, near_dependencies = find_linear_dependencies(numeric, rows, required, declared)
    dropped |= scores
    related = [
        note
        for name, (source_name, note) in findings.items()
        if name not in dropped and source_name not in dropped
    ]
    return dropped, truncate_notes([*related, *near_dependencies], "columns that others determine")


def _is_dummy(target: ParsedColumn, source: ParsedColumn) -> bool:
    """Whether `target`, a function of `source`, is the indicator of one of its levels."""
    if len(target.distinct_values) != 2:
        return False
    rarer_rows = target.values == target.distinct_values[target.counts.argmin()]
    return len(np.unique(source.values[rarer_rows])) == 1


def _is_crossing(source: ParsedColumn, factors: Sequence[ParsedColumn]) -> bool:
    """Whether the levels of `source` are the combinations of `factors`, as in a factorial."""
    factors = [cells for cells in factors if len(cells.observed) == len(source.observed)]
    if len(factors) < 2:
        return False
    combination_index = grouping.index_combinations(*(cells.values for cells in factors))
    return len(np.unique(combination_index[~np.isnan(source.values)])) == len(
        source.distinct_values
    )


def detect_near_copies(table: Table) -> list[str]:
    """Name the nodes that are almost one. They stay, since each may be a measurement of its own."""
    values = table.values[:, : len(table.nodes)]
    sample = values[:: len(values) // MAX_SAMPLED_ROWS + 1]
    is_observed = (~np.isnan(sample)).astype(np.float32)
    z = np.nan_to_num(sample - np.nansum(sample, 0) / np.maximum(is_observed.sum(0), 1))
    z = (z / np.maximum(np.linalg.norm(z, axis=0), 1e-300)).astype(np.float32)
    groups: dict[int, set[int]] = {}
    for start in range(0, z.shape[1], 1000):
        block, later = slice(start, start + 1000), slice(start, None)
        lengths = np.ones(1, np.float32)
        if not is_observed.all():
            lengths = (z[:, block].T ** 2 @ is_observed[:, later]) * (
                is_observed[:, block].T @ z[:, later] ** 2
            )
        is_correlated = np.triu((z[:, block].T @ z[:, later]) ** 2 > 0.8 * lengths, 1)
        for a, b in (np.argwhere(is_correlated) + start).tolist():
            are_separate = a not in groups or groups[a] is not groups.get(b)
            if are_separate and _are_near_copies(
                values[:, a], values[:, b], _compute_log_threshold(z.shape[1])
            ):
                group = groups.get(a, {a}) | groups.get(b, {b})
                groups |= dict.fromkeys(group, group)
    name_lists = {format_sorted_names(table.nodes[j].name for j in x) for x in groups.values()}
    findings = [
        Finding("near_copies", names=x, threshold=MIN_NEAR_COPY_CORRELATION) for x in name_lists
    ]
    return truncate_notes(list(findings), "sets of near-copies")


def _are_near_copies(x: np.ndarray, y: np.ndarray, log_threshold: float) -> bool:
    is_complete = ~np.isnan(x + y)
    x, y = x[is_complete], y[is_complete]
    if (
        min(len(x), _count_non_modal_values(x) * 2, _count_non_modal_values(y) * 2)
        < MIN_RESIDUAL_ROWS
    ):
        return False
    r = min(abs(np.corrcoef(x, y)[0, 1]), 1 - 1e-12)
    return bool(r > MIN_NEAR_COPY_CORRELATION and -len(x) / 2 * np.log1p(-r * r) > log_threshold)


def _compute_log_threshold(columns: int) -> float:
    """Return minus the log of the Bonferroni significance level for one pair."""
    return float(np.log(columns**2 / FALSE_POSITIVE_RATE))


def _find_unique_rows(columns: Sequence[ParsedColumn]) -> np.ndarray:
    """One of each set of equal rows, unless there are so few combinations that rows must repeat."""
    size = len(columns[0].values)
    if any(len(cells.distinct_values) == size for cells in columns):
        return np.arange(size)
    if sum(np.log(len(cells.distinct_values)) for cells in columns) < np.log(10 * size):
        return np.arange(size)
    keys = np.zeros(size, np.uint64)
    for cells in columns:
        keys = keys * np.uint64(1_000_003) + pd.util.hash_array(cells.values)
    return np.flatnonzero(~pd.Index(keys).duplicated())


def _has_code_values(cells: ParsedColumn) -> bool:
    """Whether the values are labels, or fill most of an even grid, as 1, 2, 3, 5 do."""
    if cells.labels is not None:
        return True
    steps = np.diff(cells.distinct_values / np.abs(cells.distinct_values).max())
    if steps.sum() > 1.5 * len(steps) * steps.min() or not (
        cells.is_integer or len(steps) <= 2 * MAX_DISCRETE_LEVELS
    ):
        return False
    return bool(np.abs((steps / steps.min() + 0.5) % 1 - 0.5).max() < 1e-6)


def _find_functional_dependencies(
    columns: Sequence[ParsedColumn], rows: np.ndarray, dropped: Collection[Hashable]
) -> Iterator[tuple[ParsedColumn, ParsedColumn, Relation]]:
    """Each source, a column that follows from it, and how."""
    log_threshold = _compute_log_threshold(len(columns))
    if gammaln(len(rows) + 1) < log_threshold:
        return
    # Rounding keeps ties and order, so single precision loses no candidate.
    values = np.array([c.values[rows].clip(-1e38, 1e38) for c in columns], np.float32).T.copy()
    codes = [_has_code_values(cells) for cells in columns]
    # Without missing values, whatever a sample of the rows excludes, all the rows exclude too.
    is_sampled = len(rows) > 2 * MAX_SAMPLED_ROWS and not np.isnan(values).any()
    for index, source in enumerate(columns):
        if source.name in dropped:
            continue
        if is_sampled:
            sample = source.values[rows[:MAX_SAMPLED_ROWS]], values[:MAX_SAMPLED_ROWS]
            if len(_find_candidate_targets(*sample, monotone=not codes[index])) < 2:
                continue
        for other in _find_candidate_targets(
            source.values[rows], values, monotone=not codes[index]
        ):
            target = columns[other]
            if other == index or target.name in dropped:
                continue
            relation = _classify_relation(
                source, target, rows, (codes[index], codes[other]), log_threshold
            )
            if relation and (relation != "copy" or index < other):
                yield source, target, relation


def _classify_relation(
    source: ParsedColumn,
    target: ParsedColumn,
    rows: np.ndarray,
    codes: tuple[bool, bool],
    log_threshold: float,
) -> Relation | None:
    """How the target follows from the source, if it does beyond what chance would give."""
    is_complete = ~np.isnan(source.values) & ~np.isnan(target.values)
    x, y = source.values[rows[is_complete[rows]]], target.values[rows[is_complete[rows]]]
    levels, first, level = np.unique(x, return_index=True, return_inverse=True)
    image = y[first]
    if len(levels) < 2 or (image[level] != y).any():
        return None
    size = len(np.unique(image))
    ordered = source.is_ordered and (target.is_ordered or size == 2)
    monotone = ordered and ((image[1:] >= image[:-1]).all() or (image[1:] <= image[:-1]).all())
    is_formula = monotone and (_is_formula(levels, image) or _is_formula(image, levels))
    is_transform = is_formula or (monotone and not _is_possible_series(source, target))
    is_unlikely = monotone and _compute_log_permutations(image) > log_threshold
    if not (is_transform and is_unlikely):
        # Only rows can now be the evidence, and shared zeros are none.
        repeats = _count_non_modal_values(x) - (len(levels) - 2)
        if (
            repeats < MIN_RESIDUAL_ROWS
            or _compute_log_permutations(y) - len(levels) * np.log(size) < log_threshold
        ):
            return None
        # A measurement may be one per group, and any two such determine each other.
        is_scale = monotone and len(levels) > 4 and levels[0] <= 1 and (np.diff(levels) == 1).all()
        is_lookup = is_transform and (len(levels) > 8 or is_scale)
        if not (all(codes) or (size == len(levels) and (is_formula or is_lookup))):
            return None if source.is_ordered and not is_unlikely else "determined"
    if size == len(levels):
        return "copy" if 2 * is_complete.sum() > len(target.observed) else "determined"
    if is_complete.sum() < len(target.observed):
        return "determined"
    # Among many units, one may be alone in having a trait.
    is_dummy = (
        size == 2 and _count_non_modal_values(image) == 1 and len(levels) <= MAX_DISCRETE_LEVELS
    )
    if not (is_dummy or (is_formula and size > MAX_DISCRETE_LEVELS)) and _is_possible_unit(source):
        return "grouped"
    # Classes that a measurement separates may be real ones, as may the traits of many subjects.
    separated = source.labels is None and size <= MAX_DISCRETE_LEVELS < len(levels)
    traits = (
        len(levels) > MAX_DISCRETE_LEVELS
        and not monotone
        and (target.is_ordered or source.labels is None)
    )
    return "determined" if separated or traits else "coarser"


def _is_possible_unit(source: ParsedColumn) -> bool:
    """Whether the levels of `source` may be animals or plots, among which treatments are shared."""
    if not source.is_ordered or UNIT_NAME.fullmatch(str(source.name)):
        return True
    return (
        source.counts.max() > 1 and _has_code_values(source) and grouping.is_balanced(source.counts)
    )


def _is_possible_series(source: ParsedColumn, target: ParsedColumn) -> bool:
    """Whether the two may rise together merely because both follow the time."""
    if grouping.is_calendar_year(source) or grouping.is_calendar_year(target):
        return True
    steps = np.diff(np.searchsorted(source.distinct_values, source.observed))
    is_sorted = len(source.distinct_values) > 8 and np.mean(np.abs(steps[steps != 0]) == 1) > 0.8
    is_short = 8 < len(source.distinct_values) < MIN_MONOTONE_VALUES
    return bool(is_sorted or (is_short and grouping.is_balanced(source.counts)))


def _is_formula(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether `y` is linear, logarithmic, exponential or a power in `x`, up to rounding."""
    if max(np.abs(x).max(), np.abs(y).max()) > 1e100:
        x, y = x / (np.abs(x).max() or 1), y / (np.abs(y).max() or 1)
    step, distinct = find_rounding_step(y), np.unique(y)
    # Consecutive years are within their own rounding of any steady trend.
    is_rounded = len(distinct) < 0.8 * len(np.unique(x)) or 10 * step < np.median(np.diff(distinct))
    tolerance = 1e-5 * np.minimum(np.abs(y).max(), 10 * np.ptp(y))
    tolerance += step * (is_rounded and len(distinct) > 4)
    with np.errstate(all="ignore"):
        for predictor in (x, np.log(x), np.log1p(x), np.sqrt(x), x * x, np.log(x / (1 - x))):
            if not np.isfinite(std := predictor.std()) or not std:
                continue
            z = (predictor - predictor.mean()) / std
            predictions = [y.mean() + z * (z @ y) / len(z)]
            if y.min() > 0:
                design = np.column_stack([np.ones(len(z)), z])
                weights = y / y.max()
                slopes = np.linalg.lstsq(design * weights[:, None], np.log(y) * weights)[0]
                predictions.append(np.exp(design @ slopes))
            if any(np.abs(prediction - y).max() <= tolerance for prediction in predictions):
                return True
    return False


def _count_non_modal_values(x: np.ndarray) -> int:
    return len(x) - int(np.unique(x, return_counts=True)[1].max(initial=0))


def _compute_log_permutations(x: np.ndarray) -> float:
    """The log of the number of orders in which these values can stand."""
    return float(gammaln(len(x) + 1) - gammaln(np.unique(x, return_counts=True)[1] + 1).sum())


def _find_candidate_targets(x: np.ndarray, values: np.ndarray, monotone: bool) -> np.ndarray:
    """The columns that no pair of neighbours in the order of x rules out. Most fail at once."""
    order = np.argsort(x)[: (~np.isnan(x)).sum()]
    x = x[order]
    is_tied = x[1:] == x[:-1]
    # A function repeats wherever its source does. A tie at the median, often of zeros, says least.
    pairs = np.argsort(x[1:] == x[len(x) // 2], kind="stable")
    candidates = np.arange(values.shape[1])
    min_steps, max_steps = np.full((2, len(candidates)), np.nan, np.float32)
    start, size = 0, 12
    while start < len(pairs) and len(candidates) > 1:
        batch = pairs[start : start + size]
        start, size = start + size, min(3 * size, 4096)
        if 16 * len(candidates) > values.shape[1]:  # whole rows are quicker to fetch
            steps = values[order[batch + 1]] - values[order[batch]]
            steps = steps if len(candidates) == values.shape[1] else steps.take(candidates, axis=1)
        else:
            steps = (
                values[order[batch + 1, None], candidates] - values[order[batch, None], candidates]
            )
        min_steps = np.fmin(min_steps, np.fmin.reduce(steps))
        max_steps = np.fmax(max_steps, np.fmax.reduce(steps))
        is_excluded = (np.abs(steps[is_tied[batch]]) > 0).any(0) | (
            monotone & (min_steps < 0) & (max_steps > 0)
        )
        retained = np.flatnonzero(~is_excluded)
        candidates, min_steps, max_steps = (
            candidates[retained],
            min_steps[retained],
            max_steps[retained],
        )
    return candidates[~np.isnan(min_steps)]  # the others share no rows with x
