"""Parse one column of any dtype into numbers or coded labels."""

import datetime
import json
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api import types

from mgm_bayes.errors import InputError
from mgm_bayes.support.labels import normalize_unicode, pluralize
from mgm_bayes.table.reading import ranges, tokens
from mgm_bayes.table.reading.missing_values import MissingKind, find_missing, is_missing

MAX_DISCRETE_LEVELS = 12
"""Numbers with at most this many distinct values are levels."""
MIN_CELL_COUNT = 5
"""A value in fewer rows is uninformative and may identify a person, so no note quotes it."""


_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*(z|utc|[-+]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|(19|20)\d\d-(0\d|1[012])"
    rf"|(\d\d?\.?[- ])?{_MONTH}[- ](\d\d?,? )?\d{{2,4}}"
)
_DATE = re.compile(rf"([a-z]+day, )?({_DAY})([t, ]+{_CLOCK})?|{_CLOCK}", re.IGNORECASE)
_LIMIT = re.compile(r"(?P<sign>[<≤>≥])=? ?(?P<limit>.+)")
_NON_DETECT = re.compile(
    r"(?i)b?l?lo[dq]|b[dq]l|blq|below .*(limit|detection|lo[dq]).*|(not |non.?|un)detect(ed|able)?"
)
_TIME_TYPES = (datetime.date, datetime.time, np.datetime64, pd.Period)


@dataclass(frozen=True)
class ParsedColumn:
    """A column's values as floats, with the labels that they index if it is not numeric."""

    name: Hashable
    row_labels: pd.Index
    values: np.ndarray
    """The numbers, or indices into `labels`; NaN where missing."""
    labels: tuple[Hashable, ...] | None = None
    is_ordered: bool = True
    notes: tuple[str, ...] = ()
    missing_codes: tuple[Hashable, ...] = ()
    """The missing-value codes that were masked."""
    weights: np.ndarray | None = None
    """The rows' sampling weights."""
    subject_index: np.ndarray | None = None
    """Each row's subject, if rows are repeated measures."""

    @cached_property
    def observed(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]

    @cached_property
    def _value_counts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.observed, return_counts=True)

    @property
    def distinct_values(self) -> np.ndarray:
        return self._value_counts[0]

    @property
    def counts(self) -> np.ndarray:
        """The row count of each distinct value."""
        return self._value_counts[1]

    @cached_property
    def proportions(self) -> np.ndarray:
        """The weighted proportion of each distinct value."""
        totals = self.counts
        if self.weights is not None:
            # A value with zero weight must still have its own rank.
            weights = self.weights[~np.isnan(self.values)].clip(1e-3)
            totals = np.bincount(np.searchsorted(self.distinct_values, self.observed), weights)
        return totals / totals.sum()

    @property
    def is_integer(self) -> bool:
        return self.labels is None and bool(
            (self.distinct_values == np.floor(self.distinct_values)).all()
        )

    @property
    def has_dates(self) -> bool:
        return bool(self.labels) and _has_mostly_dates(self.labels or ())

    @property
    def levels(self) -> tuple[Hashable, ...]:
        """The distinct values as they appear in the input."""
        if self.labels is not None:
            return self.labels
        return tuple(map(int if self.is_integer else float, self.distinct_values))

    def recode_labels(self, per_label: np.ndarray) -> np.ndarray:
        """Replace each label by its entry in `per_label`."""
        return np.append(per_label, np.nan)[np.nan_to_num(self.values, nan=-1).astype(int)]

    def select_labels(self, indices: Sequence[int]) -> ParsedColumn:
        """Keep the labels at `indices`, in that order. The others become missing."""
        labels = self.labels or ()
        codes = np.full(len(labels), np.nan)
        codes[list(indices)] = np.arange(len(indices))
        retained = tuple(labels[index] for index in indices)
        return replace(self, values=self.recode_labels(codes), labels=retained)

    def format_levels(self, indices: Sequence[int]) -> str:
        """Format the levels at `indices` for a note. Rare ones appear only as a cell count."""
        counts = {repr(self.levels[index]): int(self.counts[index]) for index in indices}
        descriptions = sorted(label for label, count in counts.items() if count >= MIN_CELL_COUNT)
        if rare_count := sum(count for count in counts.values() if count < MIN_CELL_COUNT):
            descriptions.append(f"a marker in {pluralize(rare_count, 'cell')}")
        return " and ".join(descriptions)

    def build_error(self, is_invalid: np.ndarray, problem: str) -> InputError:
        """Return an error that names the first value for which `is_invalid` is true."""
        index = int(is_invalid.argmax())
        value = self.values[index]
        if np.isnan(value):
            description = "nothing"
        else:
            description = (
                f"{value:.15g}" if self.labels is None else f"{self.labels[int(value)]!r:.60}"
            )
        row = self.row_labels[index : index + 1].tolist()[0]
        return InputError(f"Column {self.name!r} holds {description} in row {row!r}, {problem}")


def parse_column(series: pd.Series, labelled: bool = False) -> ParsedColumn:
    """Parse `series` as numbers if it is numeric, else as labels.

    If `labelled` is true, a mixture of numbers and text is parsed as labels instead of raising.
    """
    if _has_numeric_dtype(series):
        return parse_numbers(series)
    column = parse_labels(series)
    if isinstance(series.dtype, pd.CategoricalDtype) or types.is_bool_dtype(series.dtype):
        return column
    labels = column.labels or ()
    if not column.has_dates:
        is_filled = ~find_missing(labels, MissingKind.ANY_MARKER)
        is_number = ~np.isnan(tokens.to_numbers(labels))
        if not labelled and is_number.sum() > 1:
            is_filled &= ~_find_no_answers(labels, is_number)
        if _is_numeric_column(column, is_filled, is_number, labelled):
            return _convert_labels_to_numbers(column)
    column = _mask_markers(column)
    return column.select_labels(tokens.argsort_labels(column.labels or ()))


def parse_numbers(series: pd.Series) -> ParsedColumn:
    """Parse `series` as numbers. Raise at the first value that is neither numeric nor missing."""
    if types.is_timedelta64_dtype(series.dtype):
        series = series.dt.total_seconds()
    if not (_has_numeric_dtype(series) or types.is_bool_dtype(series.dtype)):
        return _convert_labels_to_numbers(parse_labels(series))
    return _validate_finite(
        ParsedColumn(series.name, series.index, series.to_numpy(float, na_value=np.nan))
    )


def parse_labels(series: pd.Series) -> ParsedColumn:
    """Parse each distinct value as a label. A categorical dtype keeps its category order."""
    is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    is_boolean = types.is_bool_dtype(series.dtype)
    try:
        codes, uniques = pd.factorize(series, sort=is_categorical or is_boolean)
    except TypeError, NotImplementedError:
        raise InputError(
            f"Column {series.name!r} holds lists or other nested values. Give it one value per "
            "cell, or add it to `ignore`."
        ) from None
    labels = tuple(
        label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
        for label in uniques.tolist()
    )
    ordered = is_boolean or (is_categorical and bool(series.dtype.ordered))
    index_by_label: dict[Hashable, int] = {}
    indices = [
        index_by_label.setdefault(normalize_unicode(label), len(index_by_label)) for label in labels
    ]
    labels = tuple(index_by_label)
    column = ParsedColumn(
        series.name, series.index, np.array([*indices, np.nan])[codes], labels, ordered
    )
    if is_categorical and not ordered and len(labels) == 2 and tokens.is_negative(labels[1]):
        return column.select_labels([1, 0])
    return column


def match_labels(labels: Sequence[Hashable], known: Sequence[Hashable]) -> np.ndarray:
    """Return each label's index in `known`, or NaN.

    Text files have no types, so 1 or True also matches its text. Case and surrounding whitespace
    matter only where they distinguish two labels of `known`.
    """

    def build_match_keys(values: Sequence[Hashable]) -> list[Sequence[Hashable]]:
        texts = [str(normalize_unicode(value)) for value in values]
        numbers = tokens.to_numbers(values).tolist()
        return [values, texts, numbers, [text.strip().casefold() for text in texts]]

    indices = np.full(len(labels), np.nan)
    for label_keys, known_keys in zip(
        build_match_keys(labels), build_match_keys(known), strict=True
    ):
        index_by_key = {key: index for index, key in enumerate(known_keys)}
        indices = np.where(
            np.isnan(indices), [index_by_key.get(key, np.nan) for key in label_keys], indices
        )
    return indices


def mask_codes(series: pd.Series, codes: Sequence[Hashable]) -> pd.Series:
    """Return `series` with `codes` masked, whether they are stored as numbers or as text."""
    if not codes:
        return series
    if series.dtype.kind in "iuf":
        values, numbers = series.to_numpy(float, na_value=np.nan), tokens.to_numbers(codes)
        return series.mask(np.isin(values, [*numbers, *numbers.astype(np.float32)]))
    column = parse_labels(series)
    return series.mask(~np.isnan(column.recode_labels(match_labels(column.labels or (), codes))))


def _has_numeric_dtype(series: pd.Series) -> bool:
    return series.dtype.kind in "iufm"


def _has_mostly_dates(labels: Sequence[Hashable]) -> bool:
    sample = labels[:: len(labels) // 200 + 1]
    is_date = [
        isinstance(label, _TIME_TYPES) or _DATE.fullmatch(str(label).strip()) is not None
        for label in sample
    ]
    return 2 * sum(is_date) > len(sample)


def _is_numeric_column(
    column: ParsedColumn, is_filled: np.ndarray, is_number: np.ndarray, labelled: bool
) -> bool:
    labels = column.labels or ()
    if any(isinstance(label, bool) for label in labels):
        return False
    if is_number.any() and is_number[is_filled].all():
        return True
    may_be_ranges = not is_number.any() and is_filled.sum() <= 12  # such as "<5", "5-9", ">9"
    if labelled or may_be_ranges or is_filled.sum() <= 2:
        return False
    present = [label for label, is_present in zip(labels, is_filled, strict=True) if is_present]
    if ranges.rank_ranges(present) is not None:
        return False
    is_numeric = is_number | [tokens.is_number_like(label) for label in labels]
    if is_number.sum() > 2:
        is_numeric |= [_describe_censoring(label) is not None for label in labels]
    has_numeric_majority = 2 * column.counts[is_numeric].sum() > column.counts[is_filled].sum()
    return bool(has_numeric_majority or is_numeric.sum() > 0.75 * is_filled.sum())


def _convert_labels_to_numbers(column: ParsedColumn) -> ParsedColumn:
    labels = column.labels or ()
    numbers = tokens.to_numbers(labels)
    is_no_answer = _find_no_answers(labels, ~np.isnan(numbers))
    is_marker = find_missing(labels, MissingKind.ANY_MARKER)
    invalid_indices = np.flatnonzero(np.isnan(numbers) & ~is_no_answer & ~is_marker).tolist()
    if invalid_indices:
        remedy = _build_remedy(column, invalid_indices)
        raise column.build_error(
            column.values == invalid_indices[0], f"which is not a number. {remedy}"
        )
    notes: tuple[str, ...] = ()
    if zero_indices := np.flatnonzero(find_missing(labels, MissingKind.POSSIBLE_ZERO)).tolist():
        marker = column.format_levels(zero_indices)
        notes = (f"In {column.name!r}, {marker} is taken as missing. If it means zero, write 0.",)
    if is_no_answer.any():
        marker = column.format_levels(np.flatnonzero(is_no_answer).tolist())
        notes += (f"In {column.name!r}, {marker} means no answer and is taken as missing.",)
    return _validate_finite(
        ParsedColumn(column.name, column.row_labels, column.recode_labels(numbers), notes=notes)
    )


def _find_no_answers(labels: Sequence[Hashable], is_number: np.ndarray) -> np.ndarray:
    """Return which of `labels` are no-answer phrases, other than markers such as "NA"."""
    is_phrase = ~is_number & ~find_missing(labels, MissingKind.ANY_MARKER)
    candidates = [labels[index] for index in np.flatnonzero(is_phrase).tolist()]
    is_phrase[is_phrase.copy()] = find_missing(candidates, MissingKind.ANY_PHRASE)
    return is_phrase


def _build_remedy(column: ParsedColumn, invalid_indices: Sequence[int]) -> str:
    """Return the remedy for the first of the labels that are not numbers."""
    index = invalid_indices[0]
    text = str(column.levels[index]).strip()
    if censoring := _describe_censoring(text):
        return censoring
    if re.fullmatch(r"[-+]?\d[\d.]*,[\d,.]+", text):
        return (
            "Its comma may mark decimals or thousands: correct the cell, or for a file give "
            '`read_options` such as {"decimal": ","} or {"thousands": ","}. If it lists the '
            "options of a multi-select question, declare the column bernoulli."
        )
    code = json.dumps(text if len(text) <= 60 else "...", ensure_ascii=False)
    remedy = (
        f"If it marks a missing value, give `missing=[{code}]`, with any other such codes. "
        "Otherwise correct the cell, declare the column categorical, or add it to `ignore`."
    )
    if re.search(r"\d", text):
        remedy = f"If it is a quantity, write it as a plain number, such as -1.5. {remedy}"
    if re.fullmatch(r"(?i)n[./]?d\.?", text):
        remedy = f'If it means "not detected", write half the detection limit. {remedy}'
    if list(invalid_indices) == [column.values[0]] and column.counts[index] == 1:
        remedy += " If the row holds units or a second header, remove it."
    return remedy


def _describe_censoring(label: Hashable) -> str | None:
    """Return the remedy for a censored value such as "<0.5" or "<LOD", or None for other text."""
    text = str(label).strip()
    reason = "Do not empty such cells: they are not missing at random, which gives false edges."
    match = _LIMIT.fullmatch(text)
    if match and match["sign"] in ">≥":
        return f"It is above a limit: write a number just above that limit. {reason}"
    if not (match or _NON_DETECT.fullmatch(text)):
        return None
    # A comma before three digits may separate thousands, so no value is computed for it.
    limit = tokens.to_numbers([re.sub(r",(?!\d{3}$)", ".", match["limit"]) if match else ""])[0]
    if limit <= 0:
        return f"It is below a limit: write a number just below that limit. {reason}"
    caveat = "If a tenth or more are censored, edges among the column's neighbours may be false."
    value = "" if np.isnan(limit) else f", {limit / 2:g}"
    return f"It is below a detection limit: write half the limit{value}. {reason} {caveat}"


def _validate_finite(column: ParsedColumn) -> ParsedColumn:
    if (is_infinite := np.isinf(column.values)).any():
        raise column.build_error(is_infinite, "which is not finite. Correct the cell, or empty it.")
    return column


def _mask_markers(column: ParsedColumn) -> ParsedColumn:
    """Mask missing-value markers, with a note. Among two-letter codes, "NA" stays a level."""
    labels = column.labels or ()
    markers = [label for label in labels if is_missing(label)]
    other_labels = [str(label) for label in labels if label not in markers]
    are_codes = len(other_labels) > 1 and all(
        label.isalpha() and label.isupper() for label in other_labels
    )
    notes = []
    if (
        "NA" in markers
        and are_codes
        and any(len(label) == 2 and label != "NO" for label in other_labels)
    ):
        markers.remove("NA")
        notes.append(
            f"In {column.name!r}, {column.format_levels([labels.index('NA')])} is taken as a "
            "level, like the other codes. If it means missing, empty those cells."
        )
    if other_labels and (
        marker_indices := [labels.index(label) for label in markers if str(label).strip()]
    ):
        notes.append(
            f"In {column.name!r}, {column.format_levels(marker_indices)} is taken as missing. "
            "If it is a level, rename it or give the column a categorical type."
        )
    kept_indices = [index for index, label in enumerate(labels) if label not in markers]
    return replace(column.select_labels(kept_indices), notes=tuple(notes))
