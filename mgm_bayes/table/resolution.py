"""Resolve the user's `ModelOptions` into a `ModelSpec`, detecting the undeclared roles."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.support.labels import format_name_list
from mgm_bayes.table.adjusting.compositions import resolve_compositions
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.indicators import expand_indicators
from mgm_bayes.table.lineages import drop_ancestors
from mgm_bayes.table.new_rows import read_exposure
from mgm_bayes.table.profile import TableProfile
from mgm_bayes.table.repeated import detection
from mgm_bayes.table.repeated.occasions import read_subjects
from mgm_bayes.table.roles import ColumnResolver, ModelOptions, ModelSpec, PanelSpec, assign_roles


def resolve_panel_spec(
    profile: TableProfile, options: ModelOptions, allow_panel: bool, findings: list[str]
) -> PanelSpec:
    """Return the subject and the time. A column with a declared family is never detected as one."""
    names, subject = profile.names, options.subject
    covariates, moderators, ignored = (
        names.find_all(getattr(options, role), f"`{role}`")
        for role in ("covariates", "moderators", "ignore")
    )
    times = _resolve_time(names, options.time)
    if subject is not None and subject is not False:
        subject = names.find(subject, "`subject`")
        if subject in (*times, *moderators):
            raise InputError(f"Column {subject!r} is the `subject`, so it can have no other role.")
    families = options.families
    declared = families.keys() if isinstance(families, Mapping | pd.Series) else ()
    reserved = {*map(str, (*declared, *times, options.exposure, options.weights))}
    used = [name for name in names.all if name not in ignored]
    unreserved = [name for name in used if str(name) not in reserved]

    detected_roles = []
    if subject is None:
        candidates = [name for name in unreserved if name not in moderators]
        subject, rejections = detection.find_subject(profile, candidates, used)
        if subject is None and not options.hidden:
            nodes = [name for name in candidates if name not in covariates]
            subject = detection.find_panel_unit(profile, nodes, used)
        findings += rejections if subject is None else []
        detected_roles += ["subject"] * (subject is not None)
    is_subject_undetected, subject = subject is None, None if subject is False else subject
    if options.time is None:
        subject_index = np.zeros(len(profile.index), int)
        if subject is not None:
            subject_index = read_subjects(profile.mask_series(subject))[0]
        used, unreserved = ([x for x in group if x != subject] for group in (used, unreserved))
        times = detection.find_time(profile, unreserved, used, subject_index)
        # With one other column that varies, the time is its only possible neighbour.
        others = [name for name in used if name not in times]
        if times and subject is not None:
            times = times if detection.has_varying_pair(profile, others, subject_index) else ()
        detected_roles += ["time"] * bool(times)
        if is_subject_undetected and not times and detection.has_serial_dependence(profile, used):
            findings.append(Finding("serial_dependence"))

    missing = {name: profile.missing[name] for name in (subject, *times) if name in profile.missing}
    panel_spec = PanelSpec(subject, times, options.lags, tuple(detected_roles), missing=missing)
    if allow_panel:
        _validate_panel_spec(panel_spec, options)
    elif panel_spec.columns:
        findings.append(Finding("panel_in_lasso", names=format_name_list(panel_spec.columns)))
    return panel_spec


def _resolve_time(names: ColumnResolver, time: Any) -> tuple[Hashable, ...]:
    if time is None or time is False:
        return ()
    is_scalar = isinstance(time, str) or not isinstance(time, Iterable)
    requested = [time] if is_scalar or (isinstance(time, tuple) and time in names.all) else time
    times = tuple(names.find(name, "`time`") for name in requested)
    if not 1 <= len(set(times)) == len(times) <= 2:
        raise InputError(f"`time` is {time!r}. Give one column, or a day and a beep.")
    return times


def _validate_panel_spec(panel_spec: PanelSpec, options: ModelOptions) -> None:
    if options.lags > 1 and not panel_spec.time:
        raise InputError(
            f"lags is {options.lags}, but there is no time to lag along. Name it in `time`."
        )
    if panel_spec.subject is not None and options.hidden:
        raise InputError(
            "`hidden` takes rows as independent, so it cannot tell a hidden cause from the "
            f"subjects in {panel_spec.subject!r}. Drop it, or give `subject=False`."
        )


def resolve_model_spec(
    profile: TableProfile,
    options: ModelOptions,
    panel_spec: PanelSpec,
    allow_panel: bool,
    findings: list[str],
) -> tuple[ModelSpec, TableProfile]:
    """Return every role, and the profile in which multi-select columns are indicators."""
    names = profile.names
    spec = assign_roles(names, options, panel_spec if allow_panel else PanelSpec(), profile.missing)
    spec = drop_ancestors(profile.series, spec, findings)
    subject_index = _index_subjects(profile, panel_spec.subject)
    series, spec, sources = expand_indicators(profile.series, spec, findings, subject_index)
    profile = profile.replace_series(series, spec.missing)
    cells = {x: profile.parse_cells(x, spec.declared.get(x)) for x in spec.nodes + spec.covariates}
    exposure = None if spec.exposure is None else read_exposure(profile.mask_series(spec.exposure))
    compositions = resolve_compositions(options.composition, names, spec, cells, exposure, findings)
    spec = replace(
        spec,
        compositions=tuple(compositions),
        detects_compositions=options.composition is None,
        indicator_sources=sources,
        subject_index=subject_index,
    )
    return spec, profile


def _index_subjects(profile: TableProfile, subject: Hashable | None) -> np.ndarray | None:
    """Return each row's subject for the privacy rule, under which unlabelled rows count as one."""
    if subject is None:
        return None
    subject_index, labels = read_subjects(profile.mask_series(subject))
    return subject_index.clip(max=len(labels))
