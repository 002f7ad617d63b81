"""Columns that are not variables, and levels that deserve a second look."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mgm_bayes import limits
from mgm_bayes.support.labels import pluralize
from mgm_bayes.table import grouping
from mgm_bayes.table.columns import POOLED_LEVEL, Column
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.name_patterns import COUNTER_NAME, ID_NAME, QUANTITY_NAME, UNIT_NAME
from mgm_bayes.table.parsed_column import MAX_DISCRETE_LEVELS, MIN_CELL_COUNT, ParsedColumn

MIN_ROWS_PER_LEVEL = 4
"""Below this median, the levels of an unordered column are too many for its rows."""
ROWS_PER_KEPT_LEVEL = 30
"""A pooled column keeps one level for this many rows, since each has a regression of its own."""
_DECLARATION_REMEDY = "declare its family to keep it"


def detect_constant_column(cells: ParsedColumn) -> str | None:
    """Why no family could use this column."""
    if len(cells.distinct_values) == 0:
        return "empty"
    return "constant" if len(cells.distinct_values) == 1 else None


def detect_non_variable(cells: ParsedColumn, columns: Sequence[ParsedColumn] = ()) -> str | None:
    """Why an undeclared column names or dates its rows. `columns` are those of its table."""
    level_count, row_count = len(cells.distinct_values), len(cells.observed)
    if cells.has_dates:
        return "dates or times: convert them to numbers to keep them"
    if level_count <= 2 or (cells.labels is not None and cells.is_ordered):
        return None
    has_id_name = ID_NAME.fullmatch(str(cells.name)) and (
        level_count == row_count or level_count > MAX_DISCRETE_LEVELS
    )
    if cells.labels is None:
        if is_consecutive(cells) and _is_row_number(cells, columns):
            return f"an identifier: consecutive numbers, each used once; {_DECLARATION_REMEDY}"
        if has_id_name and cells.is_integer:
            return f"an identifier, by its name and its whole numbers; {_DECLARATION_REMEDY}"
        return None
    is_mostly_unique = level_count > (0.5 if level_count > limits.MAX_LEVELS else 0.75) * row_count
    is_mostly_rare = 2 * cells.counts[cells.counts < MIN_CELL_COUNT].sum() > row_count
    if (
        is_mostly_unique
        or (level_count > MAX_DISCRETE_LEVELS and np.median(cells.counts) == 1 and is_mostly_rare)
    ) and _has_long_labels(cells):
        return f"free text: {level_count:,} different entries in {row_count:,} rows"
    if is_mostly_unique or has_id_name:
        return (
            f"an identifier: {level_count:,} different labels in {row_count:,} rows; "
            f"{_DECLARATION_REMEDY}"
        )
    return None


def detect_subject_alias(cells: ParsedColumn) -> str | None:
    """Why a column is a second identifier: it has one label or code for each subject."""
    if (
        cells.subject_index is None
        or (level_count := len(cells.distinct_values)) <= MAX_DISCRETE_LEVELS
    ):
        return None
    is_code = (
        cells.is_integer
        and cells.distinct_values[-1] < cells.distinct_values[0] + 1.2 * level_count
    )
    if cells.is_ordered and not is_code:
        return None
    subject_index = cells.subject_index[~np.isnan(cells.values)]
    pair_count = grouping.index_combinations(subject_index, cells.observed).max() + 1
    is_bijection = pair_count <= 1.02 * min(level_count, len(np.unique(subject_index)))
    return f"another identifier of the subjects; {_DECLARATION_REMEDY}" if is_bijection else None


def is_consecutive(cells: ParsedColumn) -> bool:
    """Whether `cells` are consecutive integers, each used once, with 5% of exceptions."""
    if not cells.is_integer or (level_count := len(cells.distinct_values)) <= MAX_DISCRETE_LEVELS:
        return False
    span = float(cells.distinct_values[-1]) - float(cells.distinct_values[0]) + 1
    return level_count >= 0.95 * max(len(cells.observed), span)


def _has_counter_name(cells: ParsedColumn) -> bool:
    patterns = ID_NAME, UNIT_NAME, COUNTER_NAME
    return any(pattern.fullmatch(str(cells.name)) for pattern in patterns)


def _is_row_number(cells: ParsedColumn, columns: Sequence[ParsedColumn]) -> bool:
    """Ages, years and ranks are consecutive too, but other columns vary with them."""
    if _has_counter_name(cells):
        return True
    if QUANTITY_NAME.fullmatch(str(cells.name)) or grouping.is_calendar_year(cells):
        return False
    has_round_start = cells.distinct_values[0] % 100 <= 1 + 0.05 * len(cells.distinct_values)
    other_columns = [column for column in columns if column is not cells]
    # A table has one row number, so a second ordering of its rows marks both as ranks.
    if any(
        abs(pd.Series(cells.values).corr(pd.Series(column.values), min_periods=MAX_DISCRETE_LEVELS))
        < 0.9
        for column in other_columns
        if is_consecutive(column) and not _has_counter_name(column)
    ):
        return False
    return bool(has_round_start and not grouping.has_trend(cells, other_columns))


def has_sparse_levels(cells: ParsedColumn) -> bool:
    """Whether the column is unordered, and most of its levels have too few rows to estimate."""
    if cells.labels is None or cells.is_ordered or np.median(cells.counts) >= MIN_ROWS_PER_LEVEL:
        return False
    is_poolable = (cells.counts < MIN_CELL_COUNT).sum() > 2 and cells.counts.max() >= MIN_CELL_COUNT
    return len(cells.counts) > MAX_DISCRETE_LEVELS or bool(is_poolable)


def detect_unpoolable_levels(cells: ParsedColumn) -> str | None:
    """Why `pool_rare_levels` would leave nothing of the column."""
    if not has_sparse_levels(cells) or cells.counts.max() >= MIN_CELL_COUNT:
        return None
    return (
        f"too many levels for its rows: {len(cells.counts):,} in {len(cells.observed):,}; name it "
        f"as `subject` if they label repeated rows, or {_DECLARATION_REMEDY}"
    )


def pool_rare_levels(cells: ParsedColumn) -> ParsedColumn:
    """If most levels are rare, merge all but the commonest into `POOLED_LEVEL`."""
    if not has_sparse_levels(cells):
        return cells
    max_level_count = np.clip(len(cells.observed) // ROWS_PER_KEPT_LEVEL, 2, limits.MAX_LEVELS - 1)
    # Levels that tie at the cut are all pooled, so that the result is independent of their order.
    cut_count = np.sort(np.append(cells.counts, [0] * max_level_count))[-max_level_count - 1]
    min_count = max(min(cut_count + 1, cells.counts.max()), MIN_CELL_COUNT)
    is_common = (cells.counts >= min_count) & [label != POOLED_LEVEL for label in cells.levels]
    labels: list[Hashable] = [cells.levels[index] for index in np.flatnonzero(is_common)]
    pooled_count = int((~is_common).sum())
    finding = Finding(
        "pooled_levels",
        name=cells.name,
        count=pooled_count,
        min_count=min_count,
        level=POOLED_LEVEL,
    )
    return replace(
        cells,
        values=cells.recode_labels(np.where(is_common, is_common.cumsum() - 1, len(labels))),
        labels=(*labels, POOLED_LEVEL),
        notes=(*cells.notes, finding),
    )


def _has_long_labels(cells: ParsedColumn) -> bool:
    return bool(np.mean([len(str(label).split()) for label in cells.levels]) >= 3)


def describe_levels(cells: ParsedColumn, column: Column) -> list[str]:
    """Count levels that are rare, or that look like two spellings of one."""
    # The thin tail of a count has no coefficient of its own, so it is not worth a note.
    if column.levels is None or (column.cuts is not None and len(cells.distinct_values) > 5):
        return []
    findings: list[str] = []
    name, total = cells.name, len(cells.counts)
    rare = cells.counts[(cells.counts < MIN_CELL_COUNT) & (4 * cells.counts <= len(cells.observed))]
    if len(rare):
        row_count = pluralize(int(rare.sum()), "row")
        findings.append(
            Finding("rare_levels", name=name, count=len(rare), total=total, rows=row_count)
        )
    if count := total - len({str(level).strip().casefold() for level in cells.levels}):
        findings.append(Finding("similar_levels", name=name, count=count, total=total))
    return findings
