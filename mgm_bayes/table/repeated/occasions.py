"""The panel index: each row's subject and time, and its previous rows."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import sparse

from mgm_bayes.errors import InputError
from mgm_bayes.table.parsed_column import parse_column, parse_labels
from mgm_bayes.table.reading.missing_values import is_missing

MIN_SUBJECTS = 5
"""For a network between subjects."""
DISCONNECTED_STEPS = 10_000
"""The gap, in steps, across a night or beside a row without a time: nothing carries over it."""


@dataclass(frozen=True)
class PanelIndex:
    subject_index: Int[np.ndarray, " rows"]
    """Each row's subject, numbered from zero."""
    times: Float[np.ndarray, "rows columns"]
    """No column, a time, or a day and a beep. Dates count in days."""
    step: float = 1.0
    """The usual distance between occasions, in the last of those columns."""
    schedule: tuple[float, ...] = ()
    """If all subjects keep to one uneven schedule, its times. Each is a step from the last."""

    @classmethod
    def from_times(cls, subject_index: np.ndarray, times: np.ndarray) -> PanelIndex:
        if not times.shape[1]:
            return cls(subject_index, times)
        distances = cls(subject_index, times)._distances
        if not len(distances := distances[distances > 0]):
            return cls(subject_index, times)
        sizes, counts = np.unique(np.float32(distances), return_counts=True)
        common_distances = sizes[counts >= max(0.1 * len(distances), 2)]
        step = float(common_distances[0] if len(common_distances) else np.median(distances))
        time_points, use_counts = np.unique(
            times[np.isfinite(times[:, -1]), -1], return_counts=True
        )
        is_shared = (
            subject_index.max() > 0
            and times.shape[1] == 1
            and (use_counts > subject_index.max() / 2).all()
        )
        is_uneven = np.mean(distances < 1.5 * step) <= 0.5
        return cls(
            subject_index,
            times,
            step,
            tuple(time_points.tolist()) if is_shared and is_uneven else (),
        )

    def select_rows(self, rows: np.ndarray) -> PanelIndex:
        return replace(self, subject_index=self.subject_index[rows], times=self.times[rows])

    @property
    def has_time(self) -> bool:
        return self.times.shape[1] > 0

    @cached_property
    def subject_count(self) -> int:
        return int(self.subject_index.max()) + 1

    @cached_property
    def order(self) -> Int[np.ndarray, " rows"]:
        """The rows by subject, and then by time."""
        return np.lexsort((*self.times.T[::-1], self.subject_index))

    @cached_property
    def _distances(self) -> np.ndarray:
        """In `order`, from the row before; NaN if that is another subject's, or another day's."""
        keys = np.column_stack([self.subject_index, self.times])[self.order]
        if self.schedule:
            ranks = np.arange(len(self.schedule)) * self.step
            keys[:, -1] = np.interp(keys[:, -1], self.schedule, ranks, np.nan, np.nan)
        steps = np.diff(keys, axis=0, prepend=np.nan)
        return np.where((steps[:, :-1] == 0).all(1), steps[:, -1], np.nan)

    @cached_property
    def position(self) -> Int[np.ndarray, " rows"]:
        """Each row's position on one axis of steps, on which subjects and days lie far apart."""
        step_counts = (
            np.round(self._distances / self.step)
            if self.has_time
            else np.full(len(self.subject_index), DISCONNECTED_STEPS)
        )
        position = np.empty(len(self.subject_index), np.int64)
        position[self.order] = (
            np.nan_to_num(step_counts, nan=DISCONNECTED_STEPS).clip(1, DISCONNECTED_STEPS).cumsum()
        )
        return position

    def find_earlier_rows(self, lag: int) -> Int[np.ndarray, " rows"]:
        """The row that is `lag` steps before each, or -1."""
        return pd.Index(self.position).get_indexer(self.position - lag)

    def find_duplicate_rows(self) -> Int[np.ndarray, " rows"]:
        """The rows that share their subject and time with another."""
        keys = pd.DataFrame(np.column_stack([self.subject_index, self.times]))
        return np.flatnonzero(
            keys.duplicated(keep=False) & keys.notna().all(axis=1) & self.has_time
        )

    @cached_property
    def elapsed_time(self) -> Float[np.ndarray, "rows columns"]:
        """What trends follow: the time since the subject's first, and the beep."""
        elapsed = self.times.copy()
        if self.has_time:
            elapsed[:, 0] -= (
                pd.Series(elapsed[:, 0]).groupby(self.subject_index).transform("min").to_numpy()
            )
        return elapsed

    def sum_by_subject(
        self, z: Float[np.ndarray, "series rows"]
    ) -> Float[np.ndarray, "series subjects"]:
        return np.nan_to_num(z) @ self._membership

    @cached_property
    def _membership(self) -> sparse.csr_array:
        rows = np.arange(len(self.subject_index))
        return sparse.csr_array((np.ones(len(rows)), (rows, self.subject_index)))

    def compute_subject_means(
        self, z: Float[np.ndarray, "series rows"]
    ) -> Float[np.ndarray, "series rows"]:
        """For each row, the mean of its subject's observed cells; zero if there are none."""
        return (self.sum_by_subject(z) / self.sum_by_subject(1.0 * ~np.isnan(z)).clip(1))[
            :, self.subject_index
        ]

    def compute_trend(
        self, z: Float[np.ndarray, "series rows"], at: PanelIndex | None = None
    ) -> Float[np.ndarray, "series rows"]:
        """A polynomial in each time column that all subjects share, fitted within subjects.

        It is given for these rows, or `at` others. Past the fitted times it stops bending.
        """
        elapsed, powers = np.vstack([self.elapsed_time, (at or self).elapsed_time]), []
        for fitted_times, times in zip(self.elapsed_time.T, elapsed.T, strict=True):
            for power in range(1, min(len(np.unique(fitted_times[np.isfinite(fitted_times)])), 4)):
                within = (
                    times
                    if power == 1
                    else times.clip(np.nanmin(fitted_times), np.nanmax(fitted_times))
                )
                powers.append(
                    np.nan_to_num((within - np.nanmean(fitted_times)) / np.nanstd(fitted_times))
                    ** power
                )
        row_count = len(self.subject_index)
        if not powers:
            return np.zeros((len(z), len(elapsed) - row_count))
        trends = np.array(powers)
        trends -= trends[:, :row_count].mean(1, keepdims=True)
        centered = trends[:, :row_count] - self.compute_subject_means(trends[:, :row_count])
        slopes = np.linalg.lstsq(centered.T, np.nan_to_num(z - self.compute_subject_means(z)).T)[0]
        return (slopes / np.mean(~np.isnan(z), 1).clip(1e-9)).T @ trends[:, row_count:]


def read_subjects(series: pd.Series) -> tuple[np.ndarray, list[Hashable]]:
    """Each row's subject, and their names in sorted order. A row without one is a subject alone."""
    cells = parse_labels(series)
    labels = list(cells.labels or ())
    missing_indices = [index for index, x in enumerate(labels) if is_missing(x)]
    # A marker such as "n/a" turns a column of integers into text.
    if missing_indices and sum(map(_is_integer_text, labels)) + len(missing_indices) == len(labels):
        labels = [int(str(x)) if _is_integer_text(x) else x for x in labels]
    retained = sorted(
        set(range(len(labels))) - set(missing_indices),
        key=lambda index: _get_sort_key(labels[index]),
    )
    subject_index = cells.select_labels(retained).values
    unknown = np.isnan(subject_index)
    subject_index[unknown] = len(retained) + np.arange(unknown.sum())
    return subject_index.astype(int), [labels[index] for index in retained]


def _is_integer_text(label: Hashable) -> bool:
    return isinstance(label, str) and re.fullmatch(r"0|-?[1-9]\d{0,17}", label) is not None


def _get_sort_key(label: Hashable) -> tuple:
    return (0, label) if isinstance(label, int | float) else (1, str(label))


def read_times(columns: Sequence[pd.Series], row_count: int) -> Float[np.ndarray, "rows columns"]:
    return np.array([_read_time(series) for series in columns]).reshape(-1, row_count).T


def _read_time(series: pd.Series) -> np.ndarray:
    cells = parse_column(series)
    if cells.labels is None:
        return cells.values
    if cells.has_dates:
        return cells.recode_labels(_parse_days(series.name, cells.labels))
    if cells.is_ordered:
        return cells.values
    parts = pd.Series(cells.labels).astype(str).str.extract(r"^(\D*)(\d+)(\D*)$")  # as in "wave 3"
    if parts.notna().all(axis=None) and parts[0].nunique() == parts[2].nunique() == 1:
        return cells.recode_labels(parts[1].to_numpy(float))
    raise cells.build_error(
        ~np.isnan(cells.values),
        "which has no place in time. Give `time` as numbers, dates or an ordered categorical type.",
    )


def _parse_days(name: Hashable, labels: Sequence[Hashable]) -> np.ndarray:
    """Text is read day first or month first, whichever is valid and more evenly spaced."""
    text = pd.Series([str(label).strip() for label in labels])
    parses = [pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)]
    if parses[0].isna().any():
        parses = [
            pd.to_datetime(text, format="mixed", dayfirst=first, errors="coerce", utc=True)
            for first in (False, True)
        ]
        fields = text.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)
        parses = [
            parsed
            for parsed, month in zip(parses, fields, strict=True)
            if not (fields[month] > 12).any()
        ]
    epoch, one_day = np.datetime64("1970-01-01", "us"), np.timedelta64(1, "D")
    candidates = [
        (reading.dt.tz_localize(None).to_numpy("datetime64[us]") - epoch) / one_day
        for reading in parses
        if reading.notna().all()
    ]
    if (days := _select_date_format(candidates)) is None:
        raise InputError(
            f"Column {name!r} holds dates, such as {text[0]!r}, that cannot be read in one sure "
            "way. Write them as 2024-01-31."
        )
    return days


def _select_date_format(candidates: list[np.ndarray]) -> np.ndarray | None:
    """Of the month-first and day-first readings in days, the one with a regular interval.

    If both have one, they give the same sequence of steps, and the shorter interval is chosen.
    """
    if not candidates or np.array_equal(candidates[0], candidates[-1]):
        return next(iter(candidates), None)
    regular = []
    for days in candidates:
        intervals = np.diff(np.unique(np.floor(days)))
        if len(intervals) > 1:
            regularity = np.mean(np.abs(intervals / np.median(intervals) - 1) < 0.15)
            regular += [(regularity, -np.ptp(days), days)] * bool(regularity > 0.5)
    return max(regular, key=lambda entry: entry[:2])[2] if regular else None
