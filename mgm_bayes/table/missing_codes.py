"""Detect numeric missing-value codes, such as 99 on a scale of 1 to 5, from the distribution."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from mgm_bayes.support.labels import pluralize
from mgm_bayes.table.parsed_column import MAX_DISCRETE_LEVELS, MIN_CELL_COUNT, ParsedColumn
from mgm_bayes.table.privacy import count_subjects, format_sorted_names

_CONVENTIONAL_CODE = re.compile(r"-[1-9]|[789]|-?(9+[6-9]|99+\.9+|88+|77+|66+)")
MIN_POINT_MASS_COUNT = 3
"""An outlying value in this many rows is a point mass, and not part of the tail."""
DOMINANT_FRACTION = 0.4
"""A large value in this fraction of the rows may be a bound or a separate category."""


@dataclass(frozen=True)
class CodeCandidate:
    """Conventional codes at one end of a column, separated from its other values by a gap."""

    codes: tuple[float, ...]
    is_frequent: bool
    is_outlying: bool
    is_dominant: bool


def detect_numeric_codes(columns: Sequence[ParsedColumn]) -> dict[Hashable, tuple[float, ...]]:
    """Return each column's codes: values far outside its range, or separated in several columns.

    If outlying maxima are common in the table, as in counts of taxa, a single 99 is not a code.
    """
    numeric_columns = [
        column for column in columns if column.labels is None and len(column.distinct_values) > 2
    ]
    candidates = {
        column.name: [*_find_candidates(column, 1), *_find_candidates(column, -1)]
        for column in numeric_columns
    }
    column_counts = Counter(
        code
        for column_candidates in candidates.values()
        for code in {code for candidate in column_candidates for code in candidate.codes}
    )
    outlying_column_count = sum(_has_outlying_maximum(column) for column in numeric_columns)

    @cache
    def count_columns_with(code: float) -> int:
        return sum(code in column.distinct_values for column in numeric_columns)

    def is_code(candidate: CodeCandidate) -> bool:
        column_count = max(column_counts[code] for code in candidate.codes)
        # The tail of a count sometimes has a gap below 9, but more often has none.
        total_count = count_columns_with(candidate.codes[0])
        is_recurrent = column_count > 1 and 2 * column_count >= total_count
        is_outlying = candidate.is_outlying and not candidate.is_dominant
        is_unlike_tails = candidate.is_frequent or column_count >= outlying_column_count
        return (is_outlying or is_recurrent) and is_unlike_tails

    codes_by_name = {}
    for name, column_candidates in candidates.items():
        accepted = filter(is_code, column_candidates)
        if codes := {code for candidate in accepted for code in candidate.codes}:
            codes_by_name[name] = tuple(sorted(codes))
    return codes_by_name


def _find_candidates(column: ParsedColumn, side: int) -> Iterator[CodeCandidate]:
    """Yield each separated run of codes at the maximum (`side` 1) or the minimum (`side` -1)."""
    values, counts = column.distinct_values[::-side], column.counts[::-side]
    # Codes at the other end, such as -99 beside 99, are not part of the scale.
    end = len(values)
    while (
        end > 2
        and -side * values[end - 1] > MAX_DISCRETE_LEVELS
        and _is_conventional(values[end - 1])
    ):
        end -= 1
    for size in range(1, len(values) - 1):
        if side * values[size - 1] < 0 or not _is_conventional(values[size - 1]):
            return
        other_values, other_counts = values[size:end][::-side], counts[size:end][::-side]
        candidate = _evaluate_candidate(values[:size], counts[:size], other_values, other_counts)
        if candidate:
            yield candidate


def _evaluate_candidate(
    codes: np.ndarray, counts: np.ndarray, other_values: np.ndarray, other_counts: np.ndarray
) -> CodeCandidate | None:
    """Return a candidate if `codes` (outermost first) are separated from sorted `other_values`."""
    if len(other_values) < 2:
        return None
    low, high, nearest = float(other_values[0]), float(other_values[-1]), float(codes[-1])
    span, gap = high - low, max(nearest - high, low - nearest)
    is_frequent = counts.max() >= MIN_POINT_MASS_COUNT
    count_at_high = other_counts[-1]
    is_bounded = low == 1 or count_at_high > other_counts.sum() / 25
    is_scale = span < MAX_DISCRETE_LEVELS and not (other_values % 1).any() and is_bounded
    if nearest < 0 <= low:
        # Zero is a bound too. But -1 may mirror the scale, or extend it after a random gap.
        min_count = MIN_POINT_MASS_COUNT if is_scale and high <= 7 else 2 * MIN_CELL_COUNT
        is_conclusive = counts.max() >= min_count
        if nearest > -7 and (low < 1 or high <= -codes[codes > -7].min() or not is_conclusive):
            return None
        is_separated, is_outlying = True, is_frequent or is_scale or gap > span
    elif abs(nearest) < 10:
        is_consecutive = is_scale and low in (0, 1) and len(other_values) == span + 1
        is_complete_scale = is_consecutive and count_at_high > other_counts.max() / 10
        has_enough_rows = is_frequent or count_at_high >= MIN_CELL_COUNT
        is_separated = is_complete_scale and gap > 1 and 9 in codes and has_enough_rows
        is_outlying = is_frequent and 9 - high >= span
    else:
        # A top-coded column has a point mass too, but with no gap below it.
        is_coarse_grid = (
            len(other_values) <= MAX_DISCRETE_LEVELS <= span
        )  # such as prices of 19, 29, 49 and 99
        is_separated = gap > 2 * span or (gap * min(counts.max(), 8) > span and not is_coarse_grid)
        is_isolated = gap > 5 * span and abs(nearest) > 100 and low != 0
        is_outlying = gap > 2 * span and (is_frequent or is_scale or is_isolated)
    fraction = counts.sum() / (counts.sum() + other_counts.sum())
    is_dominant = bool(nearest > high and not is_scale and fraction >= DOMINANT_FRACTION)
    return (
        CodeCandidate(tuple(codes.tolist()), bool(is_frequent), bool(is_outlying), is_dominant)
        if is_separated
        else None
    )


def _is_conventional(value: float) -> bool:
    return bool(_CONVENTIONAL_CODE.fullmatch(f"{value:.15g}"))


def _has_outlying_maximum(column: ParsedColumn) -> bool:
    minimum, second_largest, maximum = column.distinct_values[[0, -2, -1]].tolist()
    return maximum - second_largest > second_largest - minimum and not _is_conventional(maximum)


def describe_dominant_codes(columns: Sequence[ParsedColumn]) -> list[str]:
    """Name the columns that keep a conventional code because so many of their rows have it."""
    names = [
        column.name
        for column in columns
        if column.labels is None
        and len(column.distinct_values) > 2
        and any(
            candidate.is_outlying and candidate.is_dominant
            for candidate in _find_candidates(column, 1)
        )
    ]
    note = (
        f"The largest value of {format_sorted_names(names)} looks like a code for 'no answer', but "
        f"is in over {DOMINANT_FRACTION:.0%} of the rows, so it stays. "
        "If it is a code, list it in `missing`."
    )
    return [note] if names else []


def build_code_notes(before: Sequence[ParsedColumn], after: Sequence[ParsedColumn]) -> list[str]:
    """Return a note on masked codes, given the same columns `before` and `after` masking."""
    names, quoted_codes, masked_count = [], set(), 0
    for column, masked in zip(before, after, strict=True):
        is_masked = np.isnan(masked.values) & ~np.isnan(column.values)
        if is_masked.any():
            names.append(column.name)
            masked_count += int(is_masked.sum())
            is_shareable = np.isin(column.distinct_values, column.values[is_masked]) & (
                count_subjects(column) >= MIN_CELL_COUNT
            )
            levels = [column.levels[index] for index in np.flatnonzero(is_shareable)]
            quoted_codes |= {
                f"{level:.15g}" if column.labels is None else repr(level) for level in levels
            }
    if not names:
        return []
    codes = f" ({', '.join(sorted(quoted_codes))})" if quoted_codes else ""
    return [
        f"Codes for 'no answer'{codes} are taken as missing in {format_sorted_names(names, 12)}: "
        f"{pluralize(masked_count, 'cell')}. If they are real values, say so with `missing`."
    ]
