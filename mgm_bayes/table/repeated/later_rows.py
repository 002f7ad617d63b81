"""New rows of a `Panel`, set among the fitted ones that give them a past and a level."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from mgm_bayes.table.columns import ROW_ARRAYS
from mgm_bayes.table.new_rows import remove_latent_draws, replace_rows
from mgm_bayes.table.profile import mask_label_codes
from mgm_bayes.table.reading import is_path, read_table
from mgm_bayes.table.repeated.occasions import PanelIndex, read_subjects, read_times
from mgm_bayes.table.repeated.panel import (
    Panel,
    encode_time_column,
    is_time_derived,
    validate_unique_occasions,
)


def append_rows(panel: Panel, rows: Any) -> tuple[Panel, pd.Index]:
    """The panel with these rows at its end, and their index.

    A new row takes the place of a fitted one with its subject and time. Without the time, a row has
    no past. Without the subject, the rows are one new subject's if their times differ, and
    otherwise each is a subject alone.
    """
    frame, _ = read_table(rows)
    panel_spec, fitted_index = panel.panel_spec, panel.panel_index
    keys = {
        x: mask_label_codes(frame[x], panel_spec.missing.get(x, ()))
        for x in panel_spec.columns
        if x in frame
    }
    times = np.full((len(frame), len(panel_spec.time)), np.nan)
    if all(name in keys for name in panel_spec.time):
        times = read_times([keys[name] for name in panel_spec.time], len(frame))
    new_index = PanelIndex(_index_new_subjects(panel, keys.get(panel_spec.subject), times), times)
    validate_unique_occasions(new_index, keys, frame.index, panel_spec)
    combined = replace(
        fitted_index,
        subject_index=np.r_[fitted_index.subject_index, new_index.subject_index],
        times=np.vstack([fitted_index.times, times]),
    )
    replaced = combined.find_duplicate_rows()
    retained = np.setdiff1d(np.arange(len(fitted_index.subject_index)), replaced)
    used = np.r_[retained, len(fitted_index.subject_index) : len(combined.subject_index)]
    combined = combined.select_rows(used)

    time_columns = {
        position: column
        for position, column in enumerate(panel.columns)
        if is_time_derived(panel, column)
    }
    placeholders = frame.copy()
    for column in time_columns.values():
        placeholders[column.name] = 0.0
    fitted = remove_latent_draws(panel)
    appended, index = replace_rows(replace(panel, transposed=False), placeholders)
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(fitted, name)[retained], getattr(appended, name)])
        for name in ROW_ARRAYS
        if getattr(appended, name) is not None
    }
    for position, column in time_columns.items():
        arrays["values"][:, position] = encode_time_column(panel, column, combined)
    joined = replace(cast(Panel, appended), panel_index=combined, **arrays)
    return joined, pd.RangeIndex(len(frame)) if is_path(rows) else index


def _index_new_subjects(panel: Panel, subjects: pd.Series | None, times: np.ndarray) -> np.ndarray:
    subject_count, zeros = panel.panel_index.subject_count, np.zeros(len(times), int)
    if panel.panel_spec.subject is None:
        return zeros
    if subjects is None:
        has_duplicates = len(PanelIndex(zeros, times).find_duplicate_rows()) > 0
        is_one_subject = times.size and np.isfinite(times).all() and not has_duplicates
        return subject_count + (zeros if is_one_subject else np.arange(len(times)))
    subject_index, labels = read_subjects(subjects)
    index_by_name = {str(name): index for index, name in enumerate(panel.subjects)}
    index_by_name |= {name: index for index, name in enumerate(panel.subjects)}  # type: ignore[misc]
    subject_indices = subject_count + np.arange(subject_index.max(initial=0) + 1)
    subject_indices[: len(labels)] = [
        index_by_name.get(label, index_by_name.get(str(label), new_index))  # type: ignore[call-overload]
        for label, new_index in zip(labels, subject_indices, strict=False)
    ]
    return subject_indices[subject_index]
