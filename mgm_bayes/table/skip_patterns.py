"""Structurally missing values: skipped after a filter question, or in disjoint blocks."""

from collections.abc import Iterable, Iterator

import numpy as np

from mgm_bayes.table.columns import SkipPattern, Table
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.parsed_column import MAX_DISCRETE_LEVELS, MIN_CELL_COUNT
from mgm_bayes.table.privacy import format_sorted_names, get_shareable_levels, truncate_notes

FALSE_POSITIVE_RATE = 1e-3
"""The probability of detecting a skip pattern where values are missing completely at random."""


def find_skipped_values(table: Table, values: np.ndarray) -> np.ndarray:
    """For encoded rows, which cells never apply. The result is rows by nodes."""
    is_skipped = np.zeros((len(values), len(table.nodes)), bool)
    for pattern in table.skip_patterns:
        is_skipped[:, pattern.nodes] |= np.isin(values[:, [pattern.column]], pattern.skip_values)
    return is_skipped


def find_skip_patterns(table: Table) -> tuple[SkipPattern, ...]:
    """The answers after which other columns are always empty."""
    return _find_patterns(table, np.isnan(table.values[:, : len(table.nodes)]))


def describe_missing_patterns(table: Table) -> list[str]:
    """Report skip patterns, zero-filled skip patterns, and columns that share no row."""
    findings: list[str] = [
        _describe_pattern("skip_pattern", table, pattern, pattern.nodes)
        for pattern in table.skip_patterns
    ]
    nodes = table.values[:, : len(table.nodes)]
    skipped_nodes = {node for pattern in table.skip_patterns for node in pattern.nodes}
    is_above_minimum = nodes > np.nanmin(nodes, axis=0)
    for pattern in _find_patterns(table, ~is_above_minimum):
        filled = [node for node in pattern.nodes if node not in skipped_nodes]
        if is_above_minimum[:, filled].sum(1).max() > 1:  # else they may be one question's dummies
            findings.append(_describe_pattern("filled_skip_pattern", table, pattern, filled))
    return [
        *truncate_notes(findings, "gates"),
        *truncate_notes(list(_detect_disjoint_columns(table)), "such groups"),
    ]


def _find_patterns(table: Table, is_blank: np.ndarray) -> tuple[SkipPattern, ...]:
    """For each node, the column that accounts for most of its `is_blank` cells, if any does."""
    targets = np.flatnonzero(is_blank.sum(0) >= MIN_CELL_COUNT)
    if not len(targets):
        return ()
    log_threshold = np.log(
        MAX_DISCRETE_LEVELS * len(table.columns) * len(targets) / FALSE_POSITIVE_RATE
    )
    log_inverse_rate = -np.log(is_blank.mean(0)[targets])
    bits = np.packbits(np.ascontiguousarray(is_blank[:, targets]), axis=1)
    bits = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64)
    best: dict[int, tuple] = {}
    for index, column in enumerate(table.columns):
        if column.levels is None or len(column.levels) > MAX_DISCRETE_LEVELS:
            continue
        x = table.values[:, index]
        rows = np.flatnonzero(~np.isnan(x))
        rows = rows[np.argsort(x[rows].astype(np.int8), kind="stable")]
        levels, starts, counts = np.unique(x[rows], return_index=True, return_counts=True)
        is_always_blank = np.bitwise_and.reduceat(bits[rows], starts).view(np.uint8)
        is_always_blank = np.unpackbits(is_always_blank, axis=1, count=len(targets)).view(bool)
        is_always_blank &= (counts >= MIN_CELL_COUNT)[:, None] & (targets != index)
        for target in np.flatnonzero(
            (is_always_blank & (log_inverse_rate > log_threshold / counts[:, None])).any(0)
        ):
            node = int(targets[target])
            is_skipped = is_always_blank[:, target] & (
                counts * -np.log(is_blank[rows, node].mean()) > log_threshold
            )
            rank = (-counts[is_skipped].sum(), len(levels), str(column.name))
            if is_skipped.any() and (node not in best or rank < best[node][0]):
                best[node] = rank, (index, tuple(levels[is_skipped].tolist()))
    groups: dict[tuple, list[int]] = {}
    for node, (_, key) in sorted(best.items()):
        groups.setdefault(key, []).append(node)
    return tuple(
        SkipPattern(index, is_skipped, tuple(nodes))
        for (index, is_skipped), nodes in groups.items()
    )


def _detect_disjoint_columns(table: Table) -> Iterator[str]:
    is_observed = ~np.isnan(table.values[:, : len(table.nodes)])
    rows = is_observed.sum(0)
    sparse = np.flatnonzero(rows + rows.min() <= len(is_observed))
    indicators = is_observed[:, sparse].astype(np.float32)
    groups: dict[tuple, list[int]] = {}
    for node, is_disjoint in zip(sparse.tolist(), indicators.T @ indicators == 0, strict=True):
        groups.setdefault(tuple(sparse[is_disjoint].tolist()), []).append(node)
    pairs = {
        tuple(sorted([_format_node_names(table, nodes), _format_node_names(table, others)]))
        for others, nodes in groups.items()
        if others
    }
    for first, second in sorted(pairs):
        yield Finding("disjoint_columns", first=first, second=second)


def _describe_pattern(
    kind: str, table: Table, pattern: SkipPattern, nodes: Iterable[int]
) -> Finding:
    column = table.columns[pattern.column]
    is_skipped = np.flatnonzero(np.isin(np.asarray(column.family.values), pattern.skip_values))
    levels = get_shareable_levels(table, pattern.column)
    condition = (
        f"Where {column.name!r} is {' or '.join(repr(levels[index]) for index in is_skipped)}"
    )
    return Finding(kind, condition=condition, names=_format_node_names(table, nodes))


def _format_node_names(table: Table, nodes: Iterable[int]) -> str:
    return format_sorted_names(table.nodes[node].name for node in nodes)
