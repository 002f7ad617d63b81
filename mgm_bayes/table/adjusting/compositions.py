"""Which columns form compositions, and their cells as log abundances."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.families import family
from mgm_bayes.table import inference, screening
from mgm_bayes.table.adjusting.detection import (
    MIN_DETECTED_PARTS,
    drop_indicators,
    find_compositions,
)
from mgm_bayes.table.columns import Column, Table
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.latent.abundance import AbundanceModel
from mgm_bayes.table.latent.records import Composition
from mgm_bayes.table.latent.units import CompositionUnits
from mgm_bayes.table.parsed_column import MIN_CELL_COUNT, ParsedColumn
from mgm_bayes.table.privacy import format_sorted_names
from mgm_bayes.table.roles import ColumnResolver, ModelSpec

Group = tuple[Hashable, ...]
MIN_PARTS = 3
"""Two parts have one ratio, which cannot say which of them moved."""


@dataclass(frozen=True)
class ParsedComposition:
    """One composition, on its way into a `Table`."""

    names: Group
    composition: Composition
    cells: np.ndarray
    logs: np.ndarray
    reliability: np.ndarray
    """For each part, the share of its variance that is not the noise of counting."""

    def encode_parts(
        self, missing: Mapping[Hashable, tuple[Hashable, ...]]
    ) -> dict[Hashable, tuple[Column, np.ndarray]]:
        """Normal scores would spread out the zeros, which differ only by depth."""
        reason = "part of a composition; fitted as its log abundance"
        encoded = {}
        for name, x in zip(self.names, self.logs.T, strict=True):
            cells = ParsedColumn(name, pd.RangeIndex(len(x)), x)
            column = inference.build_linear_column(cells, family("gaussian"), reason)
            encoded[name] = replace(column, missing=missing.get(name, ())), column.encode_numbers(x)
        return encoded


def attach_compositions(table: Table, compositions: list[ParsedComposition]) -> Table:
    """Record where each composition's parts stand among the nodes."""
    if not compositions:
        return table
    position = {node.name: index for index, node in enumerate(table.nodes)}
    positioned = [
        replace(parts.composition, nodes=tuple(position[name] for name in parts.names))
        for parts in compositions
    ]
    values = np.hstack([parts.cells for parts in compositions])
    return replace(table, compositions=tuple(positioned), composition_values=values)


def resolve_compositions(
    argument: Any,
    names: ColumnResolver,
    spec: ModelSpec,
    cells: Mapping[Hashable, ParsedColumn],
    exposure: ParsedColumn | None,
    findings: list[str],
) -> list[Group]:
    """The columns of each composition, from the argument `composition`."""
    if argument is None:
        undeclared = [cells[name] for name in spec.nodes if name not in spec.declared]
        detected = find_compositions(undeclared, exposure)
        findings += [
            Finding("detected_composition", names=format_sorted_names(group, 3))
            for group in detected
        ]
        return detected
    if isinstance(argument, bool | np.bool_):
        groups = [_select_parts(spec, cells, findings)] if argument else []
    else:
        members = (
            [argument]
            if isinstance(argument, str) or not isinstance(argument, Iterable)
            else [*argument]
        )
        is_nested = all(_is_list(member, names) for member in members)
        groups = [names.find_all(x, "`composition`") for x in (members if is_nested else [members])]
    _validate_compositions(groups, spec, cells)
    return groups


def _select_parts(
    spec: ModelSpec, cells: Mapping[Hashable, ParsedColumn], findings: list[str]
) -> Group:
    """The parts that `composition=True` stands for."""
    numeric = [
        cells[name]
        for name in spec.nodes
        if cells[name].labels is None
        and (name not in spec.declared or spec.declared[name].name != "bernoulli")
        and not screening.is_consecutive(cells[name])
        and not screening.detect_non_variable(cells[name])
    ]
    group = tuple(column.name for column in drop_indicators(numeric))
    if indicators := {column.name for column in numeric} - set(group):
        findings.append(Finding("binary_non_parts", names=format_sorted_names(indicators, 3)))
    return group


def _is_list(member: Any, names: ColumnResolver) -> bool:
    if isinstance(member, tuple) and member in names.all:
        return False
    return isinstance(member, Iterable) and not isinstance(member, str)


def _validate_compositions(
    groups: list[Group], spec: ModelSpec, cells: Mapping[Hashable, ParsedColumn]
) -> None:
    unassigned = set(spec.nodes)
    for group in groups:
        if len(group) < MIN_PARTS:
            raise InputError(
                f"A composition needs at least {MIN_PARTS} numeric columns, and one has "
                f"{format_sorted_names(group) or 'none'}. For two parts, use their ratio as "
                "one column."
            )
        for name in group:
            if name not in unassigned:
                raise InputError(
                    f"Column {name!r} is in `composition` twice, or has another role too. "
                    "Keep it in one."
                )
            unassigned.remove(name)
            if cells[name].labels is not None:
                raise InputError(
                    f"Column {name!r} is in `composition` but holds labels. Give counts, shares "
                    "or log-ratios, or take it out of `composition`."
                )
            if name in spec.declared and spec.declared[name].name != "gaussian":
                raise InputError(
                    f"Column {name!r} is in `composition`, so it is fitted as a log abundance, "
                    f"not as {spec.declared[name].name}. Take it out of `families`."
                )
        _validate_negative_values([cells[name] for name in group])


def _validate_negative_values(parts: list[ParsedColumn]) -> None:
    """Negative numbers mean logs, so a code among counts must not pass for one."""
    negative = next((cells for cells in parts if (cells.distinct_values < 0).any()), None)
    if negative is None:
        return
    x = np.concatenate([cells.observed for cells in parts])
    if all(cells.is_integer for cells in parts) or len(np.unique(x[x < 0])) < 3 or np.ptp(x) > 90:
        problem = (
            "but a composition's counts or shares cannot be negative, and these are not "
            "log-ratios. Correct the cell, or list it in `missing`."
        )
        raise negative.build_error(negative.values < 0, problem)


def parse_composition(
    group: Group,
    cells: Mapping[Hashable, ParsedColumn],
    dropped: dict[Hashable, str],
    findings: list[str],
) -> ParsedComposition:
    """Parts that can say nothing are added to `dropped`."""
    block = np.array([cells[name].values for name in group]).T
    reasons = _find_unusable_parts(block)
    dropped |= {group[index]: reason for index, reason in reasons.items()}
    retained = [index for index in range(len(group)) if index not in reasons]
    if len(retained) < MIN_PARTS:
        raise InputError(
            f"The composition of {format_sorted_names(group, 3)} has only {len(retained)} "
            "parts that "
            f"are common enough to use; it needs {MIN_PARTS}. Merge rare parts, or pass "
            "`composition=False`."
        )
    names, block = tuple(group[index] for index in retained), block[:, retained]
    if len(retained) < 2 * MIN_DETECTED_PARTS:
        findings.append(
            Finding("small_composition", names=format_sorted_names(names, 3), count=len(retained))
        )
    units = CompositionUnits.from_values(block)
    counts = units.to_counts(block)[0]
    if np.nanmax(np.nanstd(counts / np.nansum(counts, 1, keepdims=True), 0)) < 1e-6:
        raise InputError(
            f"The composition of {format_sorted_names(names, 3)} has the same shares in every row, "
            "so it can have no edges. Take these columns out of `composition`."
        )
    composition = Composition((), units, AbundanceModel.from_counts(counts))
    logs, reliability, _ = composition.compute_log_abundances(block)
    return ParsedComposition(names, composition, block, logs, np.nanmean(reliability, 0))


def _find_unusable_parts(block: np.ndarray) -> dict[int, str]:
    if not np.nan_to_num(block).any():
        return dict.fromkeys(range(block.shape[1]), "empty")
    counts = CompositionUnits.from_values(block).to_counts(block)[0]
    presence_counts, row_count = (counts > 0).sum(0), (counts > 0).any(1).sum()
    # Two rarer parts are not expected to meet in one row, so a chance meeting would be an edge.
    min_presence_count = min(max(np.sqrt(row_count), MIN_CELL_COUNT), row_count)
    reasons = {
        int(
            index
        ): f"too rare to say anything: present in {presence_counts[index]:,} of {row_count:,} rows"
        for index in np.flatnonzero(presence_counts < min_presence_count)
    }
    is_total = np.isclose(2 * block, np.nansum(block, 1, keepdims=True), 1e-3, 0).mean(0) > 0.9
    return reasons | {
        int(index): "the total of the other parts" for index in np.flatnonzero(is_total)
    }
