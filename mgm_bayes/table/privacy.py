"""What may be said of a table where its rows are not shown: in notes, reports and saved results."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from mgm_bayes.table.columns import Column, Table
from mgm_bayes.table.name_patterns import PERSONAL_NAME
from mgm_bayes.table.parsed_column import (
    MAX_DISCRETE_LEVELS,
    MIN_CELL_COUNT,
    ParsedColumn,
    parse_labels,
)


def count_subjects(cells: ParsedColumn) -> np.ndarray:
    """How many subjects have each of `cells.distinct_values`. Without subjects, each row is one."""
    if cells.subject_index is None:
        return cells.counts
    return pd.Series(cells.subject_index).groupby(cells.values).nunique().to_numpy()


def find_private_levels(
    column: Column, values: np.ndarray, subject_index: np.ndarray | None
) -> tuple[int, ...]:
    """Indices of the levels of `values` that fewer than `MIN_CELL_COUNT` subjects share."""
    if column.levels is None or subject_index is None:
        return ()
    subject_counts = np.array(
        [len(np.unique(subject_index[values == x])) for x in np.asarray(column.family.values)]
    )
    return tuple(np.flatnonzero(subject_counts < MIN_CELL_COUNT).tolist())


def redact_notes(
    findings: tuple[str, ...], series: pd.Series, subject_index: np.ndarray
) -> tuple[str, ...]:
    """The `findings` on `series`, without labels that under `MIN_CELL_COUNT` subjects share."""
    if not findings:
        return findings
    labels = replace(parse_labels(series), subject_index=subject_index)
    for index in np.flatnonzero(
        (count_subjects(labels) < MIN_CELL_COUNT) & (labels.counts >= MIN_CELL_COUNT)
    ):
        if isinstance(label := labels.levels[index], str):
            findings = tuple(note.replace(repr(label), "a marker") for note in findings)
    return findings


def get_shareable_levels(table: Table, column_index: int) -> tuple[Hashable, ...]:
    """The levels of `table.columns[column_index]`, with a placeholder for each that is private.

    A level is private if under five rows or subjects share it, or if it is a bin's median. All are
    private where they may be people: many labels of a few rows each, or a heading such as "name".
    """
    column = table.columns[column_index]
    if column.levels is None:
        return ()
    counts = table.summary.level_counts[column_index]
    is_shareable = counts >= MIN_CELL_COUNT
    private_levels = column.private_levels
    if not private_levels and table.has_rows and hasattr(table, "panel_index"):
        # A panel that release 0.2 saved has its subjects, but no `private_levels`.
        values = table.values[:, column_index]
        private_levels = find_private_levels(column, values, table.panel_index.subject_index)
    is_shareable[list(private_levels)] = False
    if column.is_binned:
        is_shareable &= counts == counts.max()
    has_many_small_levels = (
        column.cuts is None
        and len(counts) > MAX_DISCRETE_LEVELS
        and np.median(counts) < 4 * MIN_CELL_COUNT
    )
    if has_many_small_levels or (len(counts) > 2 and PERSONAL_NAME.fullmatch(str(column.name))):
        is_shareable[:] = False
    return tuple(
        x if is_shareable[index] else f"(level {index + 1})"
        for index, x in enumerate(column.levels)
    )


def format_sorted_names(names: Iterable[Hashable], most: int = 6) -> str:
    """The first few names, in an order that does not depend on the table's."""
    is_shareable = sorted(map(repr, names), key=lambda name: (len(name), name))
    more = f" and {len(is_shareable) - most:,} more" if len(is_shareable) > most else ""
    return ", ".join(is_shareable[:most]) + more


def truncate_notes(findings: list[str], what: str, most: int = 8) -> list[str]:
    """Notes of one kind, cut short so that a wide table's summary can still be read."""
    more = [f"There are {len(findings) - most:,} more {what}."] if len(findings) > most else []
    return sorted(findings)[:most] + more
