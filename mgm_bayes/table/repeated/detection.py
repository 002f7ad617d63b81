"""Find the subject and the time in a table that does not declare them. Nothing here raises."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.table import grouping
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.grouping import MAX_TESTED_COLUMNS
from mgm_bayes.table.name_patterns import (
    BEEP_NAME,
    DAY_NAME,
    ID_NAME,
    OCCASION_NAME,
    SUBJECT_NAME,
    UNIT_NAME,
)
from mgm_bayes.table.parsed_column import MAX_DISCRETE_LEVELS, ParsedColumn
from mgm_bayes.table.profile import TableProfile
from mgm_bayes.table.repeated.occasions import PanelIndex, read_subjects, read_times

MAX_TESTED_ROWS = 20_000
FALSE_POSITIVE_RATE = 0.01
"""The probability of accepting an identifier whose rows are independent."""
MIN_PANEL_UNITS, MIN_PANEL_DENSITY = 15, 0.3
"""Fewer labels may be a treatment's levels, and in a sparser grid pairs are unique by chance."""
NameList = list[Hashable]


def find_subject(
    profile: TableProfile, candidates: NameList, used: NameList
) -> tuple[Hashable | None, list[Finding]]:
    """Return the finest identifier that most rows share, and a finding for each rejected one.

    The values of the columns in `used` may contradict any of `candidates`.
    """
    label_counts, rejections = {}, []
    for name in candidates:
        has_subject_name = SUBJECT_NAME.fullmatch(str(name))
        if not (has_subject_name or ID_NAME.fullmatch(str(name))):
            continue
        with suppress(InputError):
            subject_index, labels = read_subjects(profile.mask_series(name))
            is_labelled = subject_index < len(labels)
            is_integer = not any(isinstance(label, float) and label % 1 for label in labels)
            is_shared = np.mean(np.bincount(subject_index)[subject_index] > 1) > 0.5
            if not (
                is_integer
                and is_shared
                and len(labels) > (2 if has_subject_name else MAX_DISCRETE_LEVELS)
            ):
                continue
            columns = _parse_columns(profile, [x for x in used if x != name])
            if not is_labelled.all():
                columns = [replace(cells, values=cells.values[is_labelled]) for cells in columns]
                subject_index = subject_index[is_labelled]
            if not _has_varying_pair(columns, subject_index):
                continue
            if reason := _find_objection(subject_index, columns):
                rejections.append(Finding("rejected_subject", name=name, reason=reason))
            else:
                label_counts[name] = len(labels)
    return max(label_counts, key=label_counts.__getitem__, default=None), rejections


def find_panel_unit(profile: TableProfile, candidates: NameList, used: NameList) -> Hashable | None:
    """Return the finest label column that crosses a time column once, and has a group effect."""
    time_columns = _parse_columns(profile, [x for x in used if _has_time_name(x)])
    time_columns += _parse_columns(profile, _find_date_columns(profile, used))
    if not time_columns:
        return None
    time_keys = [[cells] for cells in time_columns] + [time_columns] * (len(time_columns) > 1)
    label_counts = {}
    for cells in _parse_columns(profile, candidates):
        has_labels = not cells.is_ordered or (
            cells.is_integer and UNIT_NAME.fullmatch(str(cells.name))
        )
        if not has_labels or len(cells.distinct_values) < MIN_PANEL_UNITS or _is_time_column(cells):
            continue
        unit_index = grouping.index_combinations(cells.values)
        if not any(_has_shared_occasions(unit_index, key, MIN_PANEL_DENSITY) for key in time_keys):
            continue
        columns = _parse_columns(profile, [x for x in used if x != cells.name])
        scores = grouping.compute_rank_scores([x for x in columns if not _is_time_column(x)])
        is_varying = _has_varying_pair(columns, unit_index)
        if is_varying and _has_group_effect(scores, unit_index, None, None):
            label_counts[cells.name] = len(cells.distinct_values)
    return max(label_counts, key=label_counts.__getitem__, default=None)


def _parse_columns(profile: TableProfile, names: NameList) -> list[ParsedColumn]:
    return profile.parse_valid_columns(names[:MAX_TESTED_COLUMNS])


def has_varying_pair(profile: TableProfile, names: NameList, subject_index: np.ndarray) -> bool:
    """Return whether two of the columns `names` vary within subjects."""
    return _has_varying_pair(_parse_columns(profile, names), subject_index)


def _has_varying_pair(columns: list[ParsedColumn], subject_index: np.ndarray) -> bool:
    """Return whether two `columns` each vary within a tenth of the subjects with several rows."""
    threshold, varying_count = 0.1 * (np.bincount(subject_index) > 1).sum(), 0
    for cells in columns:
        level_counts = pd.Series(cells.values).groupby(subject_index).nunique()
        varying_count += (level_counts > 1).sum() > threshold
        if varying_count == 2:
            return True
    return False


def _find_objection(subject_index: np.ndarray, columns: list[ParsedColumn]) -> str | None:
    """Why labels whose rows are scattered through the table are no subjects."""
    row_counts, run_index = np.bincount(subject_index), grouping.index_runs(subject_index)
    if run_index[-1] < 1.05 * len(row_counts):
        return None
    time_columns = [cells for cells in columns if _is_time_column(cells)]
    is_design = grouping.is_balanced(row_counts) or _has_shared_occasions(
        subject_index, time_columns
    )
    if len(row_counts) <= MAX_DISCRETE_LEVELS and not is_design:
        return "its few labels are distributed like the answers to a question"
    scores = grouping.compute_rank_scores(columns)
    # In a table that is sorted by condition, each label's k-th run belongs to the k-th condition.
    pass_index = pd.Series(run_index).groupby(subject_index).rank(method="dense").to_numpy(int)
    strata = pass_index if pass_index.max() <= MAX_DISCRETE_LEVELS else None
    if not _has_group_effect(scores, subject_index, run_index, strata):
        return "rows with the same label are no more alike than others"
    for cells in columns:
        is_factor = 1 < len(cells.distinct_values) <= MAX_DISCRETE_LEVELS and not _is_time_column(
            cells
        )
        if is_factor and _is_nested_in_factor(cells, subject_index, scores):
            return f"its labels seem to restart at each level of {cells.name!r}"
    return None


def _has_time_name(name: Hashable) -> bool:
    return any(pattern.fullmatch(str(name)) for pattern in (DAY_NAME, BEEP_NAME, OCCASION_NAME))


def _is_time_column(cells: ParsedColumn) -> bool:
    return cells.has_dates or _has_time_name(cells.name)


def _has_shared_occasions(
    subject_index: np.ndarray, time_columns: list[ParsedColumn], min_density: float = 0.0
) -> bool:
    """Whether `time_columns` together are unique within subjects, and repeat between them.

    The rows must fill `min_density` of the grid of subjects by occasions.
    """
    if not time_columns:
        return False
    time_index = grouping.index_combinations(*(cells.values for cells in time_columns))
    row_count, occasion_count = len(time_index), time_index.max() + 1
    pair_count = grouping.index_combinations(subject_index, time_index).max() + 1
    density = row_count / (occasion_count * (subject_index.max() + 1))
    is_shared = occasion_count < 0.75 * row_count and density >= min_density
    return bool(pair_count >= 0.98 * row_count and is_shared)


def _has_group_effect(
    scores: list[np.ndarray],
    labels: np.ndarray,
    unit_index: np.ndarray | None,
    stratum_index: np.ndarray | None,
    false_positive_rate: float = FALSE_POSITIVE_RATE,
) -> bool:
    p_values = grouping.compute_group_p_values(scores, labels, unit_index, stratum_index)
    return any(p_value * len(scores) < false_positive_rate for p_value in p_values)


def _is_nested_in_factor(
    factor: ParsedColumn, subject_index: np.ndarray, scores: list[np.ndarray]
) -> bool:
    """Whether rows with one label are alike within a level of `factor`, but not across levels."""
    level_index = grouping.index_combinations(factor.values)
    unit_index = grouping.index_combinations(subject_index, level_index)
    if unit_index.max() < 1.2 * subject_index.max():
        return False
    if _has_group_effect(scores, subject_index, unit_index, level_index):
        return False
    return _has_group_effect(scores, unit_index, None, level_index, 1e-6)


def find_time(
    profile: TableProfile, candidates: NameList, used: NameList, subject_index: np.ndarray
) -> tuple[Hashable, ...]:
    """Return dates, or with subjects an occasion counter, along which rows are autocorrelated."""
    dates, row_count = _find_date_columns(profile, candidates), len(subject_index)
    days, beeps, occasions = (
        [name for name in candidates if pattern.fullmatch(str(name))]
        for pattern in (DAY_NAME, BEEP_NAME, OCCASION_NAME)
    )
    has_subjects = bool(subject_index.any())
    pairs = product(days * has_subjects + dates, beeps)
    counters = (days + beeps + occasions) * has_subjects
    for names in [*pairs, *((name,) for name in counters + dates)]:
        with suppress(InputError):
            times = read_times([profile.mask_series(name) for name in names], row_count)
            panel_index = PanelIndex.from_times(subject_index, times)
            if np.isnan(times).mean() > 0.5 or len(panel_index.find_duplicate_rows()):
                continue
            # Subjects share their occasions, unlike their survival times.
            if len(np.unique(times[:, -1])) > row_count / 2 and names[0] not in dates:
                continue
            ranks = _rank_numeric_columns(profile, [x for x in used if x not in names], row_count)
            if _compute_dependent_fraction(ranks, panel_index, 0.1) > 0.25:
                return names
    return ()


def has_serial_dependence(profile: TableProfile, names: NameList) -> bool:
    """Return whether most of the columns `names` are autocorrelated in the order of the rows."""
    row_count = min(len(profile.index), MAX_TESTED_ROWS)
    ranks = _rank_numeric_columns(profile, names, row_count)
    # Removing a trend lowers the autocorrelation, so most tables need no trend fit.
    if (np.mean(np.diff(ranks) ** 2, 1) >= 2 * 0.85 * ranks.var(1)).all():
        return False
    in_order = PanelIndex(np.zeros(row_count, int), np.arange(float(row_count))[:, None])
    return _compute_dependent_fraction(ranks, in_order, 0.3) > 0.5


def _find_date_columns(profile: TableProfile, names: NameList) -> NameList:
    non_numeric = [name for name in names if profile.series[name].dtype.kind not in "biuf"]
    return [cells.name for cells in profile.parse_valid_columns(non_numeric) if cells.has_dates]


def _rank_numeric_columns(profile: TableProfile, names: NameList, row_count: int) -> np.ndarray:
    """Return the quantile ranks of the first `row_count` rows, as (columns, rows)."""
    columns = (
        cells.values[:row_count]
        for name in names
        for cells in profile.parse_valid_columns([name])
        if cells.labels is None or profile.series[name].dtype.kind == "b"
    )
    values = np.array([*islice(columns, MAX_TESTED_COLUMNS)]).reshape(-1, row_count)
    return pd.DataFrame(values.T).rank(pct=True).to_numpy().T


def _compute_dependent_fraction(
    ranks: np.ndarray, panel_index: PanelIndex, min_autocorrelation: float
) -> float:
    """Return the fraction of the columns in `ranks` with a significant lag-1 autocorrelation.

    Von Neumann's ratio has no bias from centring, however few rows each subject has.
    """
    previous_rows = panel_index.find_earlier_rows(1)
    if not len(ranks) or not len(rows := np.flatnonzero(previous_rows >= 0)):
        return 0.0
    z = ranks - panel_index.compute_trend(ranks)
    residual_squares, total_squares = (
        np.nansum((x - panel_index.compute_subject_means(x)) ** 2, 1) for x in (z, ranks)
    )
    dof = (panel_index.sum_by_subject(1.0 * ~np.isnan(z)) - 1).clip(0).sum(1)
    squared_steps = (z[:, rows] - z[:, previous_rows[rows]]) ** 2
    pair_counts = (~np.isnan(squared_steps)).sum(1)
    # What a trend alone explains is the time under another name, or a sorted measurement.
    is_usable = (residual_squares > 0.1 * total_squares + 1e-9) & (pair_counts > 0)
    step_squares = (np.nansum(squared_steps, 1) * dof)[is_usable]
    autocorrelation = 1 - step_squares / (2 * pair_counts * residual_squares)[is_usable]
    z_scores = autocorrelation * np.sqrt(pair_counts[is_usable])
    is_dependent = (autocorrelation > min_autocorrelation) & (z_scores > 3.5)
    return float(is_dependent.sum() / max(len(is_dependent), 2))
