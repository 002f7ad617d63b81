"""Encode the profiled columns as a `Table`: screen them, choose their families, map the values."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.table import (
    declarations,
    inference,
    likert,
    missing_codes,
    privacy,
    screening,
    skip_patterns,
)
from mgm_bayes.table.adjusting import weighting
from mgm_bayes.table.adjusting.compositions import (
    ParsedComposition,
    attach_compositions,
    parse_composition,
)
from mgm_bayes.table.adjusting.detection import detect_read_counts
from mgm_bayes.table.columns import Column, Table
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.new_rows import read_exposure
from mgm_bayes.table.parsed_column import ParsedColumn, mask_codes
from mgm_bayes.table.profile import TableProfile
from mgm_bayes.table.redundancy import detect_near_copies, find_redundant_columns
from mgm_bayes.table.repeated.panel import Panel, build_panel_index
from mgm_bayes.table.roles import ModelSpec


def encode_table(
    profile: TableProfile, spec: ModelSpec, findings: list[str]
) -> tuple[Table, list[np.ndarray]]:
    """Encode the columns that `spec` names.

    Parameters
    ----------
    profile : TableProfile
    spec : ModelSpec
    findings : list of str
        The earlier steps' findings. This step appends its own.

    Returns
    -------
    table : Table
        A `Panel` if `spec` has a subject or a time. It has no latent variables or time trends yet.
    reliabilities : list of ndarray
        For each composition, the fraction of each part's variance that is not counting noise.
    """
    panel_index = None
    subjects: list[Hashable] = []
    if spec.panel.columns:
        keys = {name: profile.mask_series(name) for name in spec.panel.columns}
        panel_index, subjects = build_panel_index(keys, profile.index, spec.panel)
    parsed = {
        name: _attach_subjects(
            profile.parse_cells(name, spec.declared.get(name)), profile, spec.subject_index
        )
        for name in spec.nodes + spec.covariates
    }
    exposure = None if spec.exposure is None else read_exposure(profile.mask_series(spec.exposure))
    dropped: dict[Hashable, str] = {}
    compositions = [parse_composition(x, parsed, dropped, findings) for x in spec.compositions]
    part_names = {name for group in spec.compositions for name in group}
    columns = [cells for name, cells in parsed.items() if name not in part_names]
    columns = _screen_columns(
        _interpret_columns(columns, profile, spec), exposure, spec, dropped, findings
    )
    findings += _describe_columns(columns, parsed, spec)

    weights = None
    if spec.weights is not None:
        weights = weighting.read_weights(profile.mask_series(spec.weights))
        columns = [replace(cells, weights=weights) for cells in columns]
    table = _build_table(columns, compositions, exposure, spec, findings)
    table = replace(table, skip_patterns=skip_patterns.find_skip_patterns(table))
    findings += detect_near_copies(table) + skip_patterns.describe_missing_patterns(table)
    table = replace(
        attach_compositions(table, compositions),
        dropped_columns={name: dropped[name] for name in spec.nodes if name in dropped},
        notes=tuple(findings),
        indicator_sources=spec.indicator_sources,
        index=profile.index,
    )
    if weights is not None:
        table = weighting.apply_weights(table, spec.weights, weights)
    if panel_index is not None:
        panel_spec = replace(spec.panel, subject_count=panel_index.subject_count)
        table = Panel.from_table(table, panel_spec, panel_index, tuple(subjects))
    return table, [composition.reliability for composition in compositions]


def _attach_subjects(
    cells: ParsedColumn, profile: TableProfile, subject_index: np.ndarray | None
) -> ParsedColumn:
    """Set `subject_index`, and redact from the notes the markers that too few subjects share."""
    if subject_index is None:
        return cells
    notes = privacy.redact_notes(cells.notes, profile.series[cells.name], subject_index)
    return replace(cells, notes=notes, subject_index=subject_index)


def _interpret_columns(
    columns: list[ParsedColumn], profile: TableProfile, spec: ModelSpec
) -> list[ParsedColumn]:
    """Mask the missing-value codes that the user did not declare, and order the labels."""
    detected_codes = missing_codes.detect_numeric_codes(
        [x for x in columns if x.name not in spec.missing]
    )
    interpreted = []
    for cells in columns:
        name, subject_index = cells.name, cells.subject_index
        family = spec.declared.get(name)
        # A covariate adjusts for more with an effect for each label, whatever the label means.
        keeps_labels = family is None and name in spec.covariates
        codes = spec.missing.get(name, detected_codes.get(name))
        if codes is None:
            codes = () if keeps_labels else declarations.find_missing_labels(cells, family)
        series = mask_codes(profile.series[name], codes)
        if codes and name not in spec.missing:
            cells = declarations.parse_declared_column(series, family)
            cells = _attach_subjects(cells, profile, subject_index)
        if family is not None:
            cells = declarations.conform_to_family(series, cells, family)
            cells = replace(cells, subject_index=subject_index)
        elif not keeps_labels:
            cells = likert.order_by_scale(cells)
        interpreted.append(replace(cells, missing_codes=codes) if codes else cells)
    return interpreted


def _screen_columns(
    columns: list[ParsedColumn],
    exposure: ParsedColumn | None,
    spec: ModelSpec,
    dropped: dict[Hashable, str],
    findings: list[str],
) -> list[ParsedColumn]:
    """Return the usable columns, and add the others to `dropped`.

    An unusable covariate or moderator is reported, and never dropped silently.
    """
    for name in dropped.keys() & set(spec.moderators):
        raise InputError(f"Column {name!r} cannot be in `moderators`, as it is {dropped[name]}.")
    required, unpoolable = {*spec.covariates, *spec.moderators}, {}
    for cells in columns:
        name, reason = cells.name, screening.detect_constant_column(cells)
        if reason and name in spec.covariates:
            findings.append(Finding("constant_covariate", name=name, reason=reason))
        elif name in required:
            is_trusted = cells.labels is None or name in spec.declared
            if problem := reason or (None if is_trusted else screening.detect_non_variable(cells)):
                role = "covariates" if name in spec.covariates else "moderators"
                raise InputError(f"Column {name!r} cannot be in `{role}` as it stands ({problem}).")
        elif name not in spec.declared:
            reason = reason or screening.detect_non_variable(cells, columns)
            reason = reason or screening.detect_subject_alias(cells)
            if not reason and (problem := screening.detect_unpoolable_levels(cells)):
                unpoolable[name] = problem
        if reason:
            dropped[name] = reason
    # Such a column is a real variable, so it stays if there is no network without it.
    if len(set(spec.nodes) - dropped.keys() - unpoolable.keys()) >= 2:
        dropped |= unpoolable
    columns = [cells for cells in columns if cells.name not in dropped]
    redundant, relations = find_redundant_columns(columns, exposure, required, spec.declared)
    dropped |= redundant
    findings += relations
    _validate_node_count(spec, dropped)
    poolable = set(spec.nodes) - spec.declared.keys() - required - unpoolable.keys()
    return [
        screening.pool_rare_levels(cells) if cells.name in poolable else cells
        for cells in columns
        if cells.name not in dropped
    ]


def _validate_node_count(spec: ModelSpec, dropped: dict[Hashable, str]) -> None:
    usable = [name for name in spec.nodes if name not in dropped]
    if len(usable) >= 2:
        return
    remainder = f"only {usable[0]!r}" if usable else "none"
    reasons = [f" {name!r} is left out ({reason})." for name, reason in dropped.items()]
    raise InputError(
        f"A network needs at least two usable columns, and this table has {remainder}."
        f"{''.join(reasons[:4])} Add columns that vary."
    )


def _describe_columns(
    columns: list[ParsedColumn], parsed: dict[Hashable, ParsedColumn], spec: ModelSpec
) -> list[str]:
    """Return findings on how the `parsed` columns were interpreted as `columns`."""
    findings = [note for cells in columns for note in cells.notes]
    findings += missing_codes.build_code_notes([parsed[cells.name] for cells in columns], columns)
    findings += missing_codes.describe_dominant_codes(
        [cells for cells in columns if cells.name not in spec.missing]
    )
    findings += likert.build_order_notes(columns, {*spec.declared, *spec.covariates})
    if spec.detects_compositions:
        findings += detect_read_counts([x for x in columns if x.name not in spec.covariates])
    return findings


def _build_table(
    usable: list[ParsedColumn],
    compositions: list[ParsedComposition],
    exposure: ParsedColumn | None,
    spec: ModelSpec,
    findings: list[str],
) -> Table:
    """Choose each column's family, and encode its values."""
    centre = 0.0 if exposure is None else float(np.median(np.log(exposure.values)))
    log_exposure = None if exposure is None else np.log(exposure.values) - centre
    encoded: dict[Hashable, tuple[Column, np.ndarray]] = {}
    for composition in compositions:
        encoded |= composition.encode_parts(spec.missing)
    node_cells = [cells for cells in usable if cells.name not in spec.covariates]
    node_cells += [ParsedColumn(name, pd.RangeIndex(len(x)), x) for name, (_, x) in encoded.items()]
    for cells in usable:
        column = _build_column(cells, node_cells, spec, log_exposure, findings)
        x = _encode_values(cells, column, log_exposure)
        private_levels = privacy.find_private_levels(column, x, cells.subject_index)
        encoded[cells.name] = replace(column, private_levels=private_levels), x
    ordered = [encoded[name] for name in spec.nodes + spec.covariates if name in encoded]
    columns, values = [pair[0] for pair in ordered], [pair[1] for pair in ordered]
    if log_exposure is not None:
        for column in inference.build_exposure_covariates(spec.exposure, log_exposure, columns):
            columns.append(column)
            values.append(column.encode_exposure(log_exposure))
    nodes = [name for name in spec.nodes if name in encoded]
    return Table(
        nodes=tuple(columns[: len(nodes)]),
        values=np.array(values).T,
        covariates=tuple(columns[len(nodes) :]),
        moderators=tuple(nodes.index(name) for name in spec.moderators),
        exposure=spec.exposure,
        log_exposure=log_exposure,
        names=spec.nodes,
        exposure_centre=centre,
    )


def _build_column(
    cells: ParsedColumn,
    node_cells: list[ParsedColumn],
    spec: ModelSpec,
    log_exposure: np.ndarray | None,
    findings: list[str],
) -> Column:
    if cells.name in spec.declared:
        column = declarations.build_declared_column(cells, spec.declared[cells.name])
        if finding := declarations.detect_family_mismatch(cells, column, log_exposure):
            findings.append(finding)
    elif cells.name in spec.covariates:
        column = inference.infer_covariate(cells, node_cells)
    else:
        column = inference.infer_node(cells, log_exposure)
    findings += screening.describe_levels(cells, column)
    return replace(column, missing=cells.missing_codes)


def _encode_values(
    cells: ParsedColumn, column: Column, log_exposure: np.ndarray | None
) -> np.ndarray:
    if column.levels is None or column.cuts is not None:
        return column.encode_numbers(cells.values, log_exposure)
    support = dict(zip(column.levels, np.asarray(column.family.values), strict=True))
    level_values = np.array([*(support[level] for level in cells.levels), np.nan])
    # NaN sorts last, so a missing value selects the last entry.
    return level_values[np.searchsorted(cells.distinct_values, cells.values)]
