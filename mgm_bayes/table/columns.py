"""A table after its families are chosen: all that the estimators know of the user's data."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from mgm_bayes.errors import suggest_name
from mgm_bayes.families import Family
from mgm_bayes.table.latent.records import Composition, Factors
from mgm_bayes.table.parsed_column import (
    ParsedColumn,
    mask_codes,
    match_labels,
    parse_labels,
    parse_numbers,
)
from mgm_bayes.table.reading.missing_values import MissingKind, is_missing
from mgm_bayes.table.summary import TableSummary

ROW_ARRAYS = ("values", "log_exposure", "row_weights", "composition_values")
"""The fields of a `Table` that have an entry for each row."""
POOLED_LEVEL = "(other)"
"""The level that replaces a column's rare labels, and receives any that the fit has not seen."""

LINEAR_EXPOSURE = -1
"""The `exposure_power` of the covariate that is linear in the exposure, not a power of its log."""


def transform_exposure(log_exposure: np.ndarray, power: int) -> np.ndarray:
    """Return the raw values of the covariate whose `exposure_power` is `power`."""
    if power == LINEAR_EXPOSURE:
        # The log is a covariate too. Subtracting it keeps their span and avoids collinearity.
        return np.expm1(log_exposure) - log_exposure
    return log_exposure**power


@dataclass(frozen=True)
class Column:
    """One of the user's columns, and how its cells map to values of its family."""

    name: Hashable
    family: Family
    reason: str = "declared"
    levels: tuple[Hashable, ...] | None = None
    """For a labelled family: the user's label for each of `family.values`."""
    cuts: tuple[float, ...] | None = None
    """For levels that are numbers in order: the boundaries between them."""
    is_binned: bool = False
    """Whether a level stands for a range of numbers, of which it is the median."""
    shift: float = 0.0
    scale: float = 1.0
    """A number x is encoded as (x - shift) / scale, unless there is a curve."""
    quantile_transform: np.ndarray | None = field(default=None, compare=False, repr=False)
    """Shape (2, knots): numbers and their encodings, joined by lines and flat past the ends."""
    per_exposure: bool = False
    """Whether the numbers are first divided by their row's relative exposure."""
    exposure_power: int = 0
    """For a covariate made from the exposure: the power of its log, or `LINEAR_EXPOSURE`."""
    missing: tuple[Hashable, ...] = ()
    """The codes for "no answer", found or given."""
    is_factor: bool = False
    """Whether this is a covariate that stands for a hidden factor, which no new row has."""
    private_levels: tuple[int, ...] = ()
    """Indices into `levels` of those that fewer than five subjects share."""

    def encode(self, cells: pd.Series, log_exposure: np.ndarray | None = None) -> np.ndarray:
        """The family's value for each cell; NaN where it is missing."""
        cells = mask_codes(pd.Series(cells).rename(self.name), self.missing)
        if self.levels is not None and self.cuts is None:
            return self._encode_labels(cells)
        numbers = parse_numbers(cells)
        values = self.encode_numbers(numbers.values, log_exposure)
        validate_support(self.family, numbers, values)
        self._validate_range(numbers)
        return values

    def encode_exposure(self, log_exposure: np.ndarray) -> np.ndarray:
        """The values of a covariate that is made from the exposure."""
        return self.encode_numbers(transform_exposure(log_exposure, self.exposure_power))

    def encode_numbers(self, x: np.ndarray, log_exposure: np.ndarray | None = None) -> np.ndarray:
        """`encode` for a column of numbers that have been read and checked."""
        if self.per_exposure and log_exposure is not None:
            x = x / np.exp(log_exposure)
        if self.cuts is not None:
            return np.where(np.isnan(x), np.nan, np.searchsorted(self.cuts, x))
        if self.quantile_transform is not None:
            return np.interp(x, self.quantile_transform[0], self.quantile_transform[1])
        return (x - self.shift) / self.scale

    def decode(self, values: np.ndarray, log_exposure: np.ndarray | None = None) -> np.ndarray:
        """Values of any shape, back on the user's scale or as the user's labels.

        `log_exposure` is as in `Table` and broadcasts against `values`. Without it, the result
        is for a row of median exposure.
        """
        values = np.asarray(values, dtype=float)
        if self.levels is not None:
            return self._decode_labels(values)
        if self.quantile_transform is not None:
            x = np.interp(values, self.quantile_transform[1], self.quantile_transform[0])
        else:
            x = values * self.scale + self.shift
        return x * np.exp(log_exposure) if self.per_exposure and log_exposure is not None else x

    def _validate_range(self, cells: ParsedColumn) -> None:
        """A new count just past the seen ones takes the nearest level; a code like 99 does not."""
        if self.levels is None or self.is_binned:
            return
        minimum, *_, maximum = np.array(self.levels, float)
        with np.errstate(over="ignore"):
            is_out_of_range = (
                np.abs(cells.values - cells.values.clip(minimum, maximum)) > maximum - minimum
            )
        if is_out_of_range.any():
            level_range = f"{minimum:g} to {maximum:g}"
            raise cells.build_error(
                is_out_of_range,
                f"far from the levels seen ({level_range}). Correct or empty the cell.",
            )

    def _encode_labels(self, series: pd.Series) -> np.ndarray:
        cells = index_labels(series, self.levels or (), "a level that the fit has not seen")
        return cells.recode_labels(np.asarray(self.family.values))

    def _decode_labels(self, values: np.ndarray) -> np.ndarray:
        support = np.asarray(self.family.values)
        nearest = np.searchsorted((support[1:] + support[:-1]) / 2, values)
        levels = pd.Series(self.levels)
        is_numeric = pd.api.types.is_numeric_dtype(levels)
        labels = levels.to_numpy(dtype=None if is_numeric else object)[nearest]
        if not (missing := np.isnan(values)).any():
            return labels
        return np.where(missing, np.array(np.nan if levels.dtype.kind in "if" else None), labels)


def index_labels(series: pd.Series, levels: tuple[Hashable, ...], problem: str) -> ParsedColumn:
    """The cells as positions in `levels`, or an error at the first label that is none of them."""
    cells = parse_labels(series)
    labels = cells.labels or ()
    positions = match_labels(labels, levels)
    for code in np.flatnonzero(np.isnan(positions)):
        if is_missing(labels[code], MissingKind.ANY_MARKER | MissingKind.PHRASE):
            continue
        if POOLED_LEVEL not in levels:
            raise cells.build_error(
                cells.values == code, f"{problem}. {suggest_name(labels[code], levels)}"
            )
        positions[code] = levels.index(POOLED_LEVEL)
    return ParsedColumn(cells.name, cells.row_labels, cells.recode_labels(positions), levels)


def validate_support(family: Family, cells: ParsedColumn, values: np.ndarray) -> None:
    """Name the first cell whose encoded value the family cannot take."""
    outside = ~np.isnan(values) & ~family.contains(values)
    if not outside.any():
        return
    remedy = "Correct the cell, or leave the column undeclared."
    if family.step and (values[outside] % 1).any():
        remedy = (
            "If these are rates or normalised counts, give the raw counts and name their "
            "denominator as `exposure`; otherwise leave the column undeclared."
        )
    raise cells.build_error(outside, f"but {family} takes {family.support}. {remedy}")


@dataclass(frozen=True)
class SkipPattern:
    """A column after some of whose answers other columns do not apply."""

    column: int
    """Its position in `Table.columns`."""
    skip_values: tuple[float, ...]
    """Those answers, encoded."""
    nodes: tuple[int, ...]


@dataclass(frozen=True)
class IndicatorSource:
    """A multi-select or checkbox column, which is fitted as one 0/1 indicator per option."""

    name: Hashable
    options: tuple[str, ...]
    separator: str | None = None
    """The regular expression between a cell's options. None for a checkbox."""
    missing: tuple[Hashable, ...] = ()
    """The user's missing-value codes. With "", an empty cell is missing instead of unselected."""
    has_rare_options: bool = False
    """Whether some options were too rare for an indicator, so that unknown ones are no error."""

    @property
    def indicator_names(self) -> tuple[Hashable, ...]:
        if self.separator is None:
            return (self.name,)
        return tuple(f"{self.name}: {option}" for option in self.options)


@dataclass(frozen=True)
class Table:
    nodes: tuple[Column, ...]
    values: np.ndarray
    """Rows by (nodes, then covariates), in each family's support; NaN where missing."""
    covariates: tuple[Column, ...] = ()
    """The user's, then those made from the exposure, then the hidden factors."""
    moderators: tuple[int, ...] = ()
    """Positions in `nodes`."""
    exposure: Hashable | None = None
    log_exposure: np.ndarray | None = None
    """Per row, less a constant: the offset for the nodes whose family has `counts`."""
    names: tuple[Hashable, ...] = ()
    """The nodes and the columns left out, in the user's order: the labels of every matrix."""
    dropped_columns: dict[Hashable, str] = field(default_factory=dict)
    """Why each column that is not a node has no edges."""
    notes: tuple[str, ...] = ()
    exposure_centre: float = 0.0
    """The constant taken from `log_exposure`: the median of the logs."""
    skip_patterns: tuple[SkipPattern, ...] = ()
    transposed: bool = False
    """Whether the user's table had its variables in rows."""
    weights: Hashable | None = None
    """The name of the column of sampling weights."""
    row_weights: np.ndarray | None = None
    """Each row's multiplier of the log-likelihood. They sum to the effective number of rows."""
    compositions: tuple[Composition, ...] = ()
    composition_values: np.ndarray | None = None
    """Rows by `parts`: the cells as the user wrote them. `values` has their log abundances."""
    factors: Factors | None = None
    """None unless hidden factors were sought."""
    indicator_sources: tuple[IndicatorSource, ...] = ()
    index: pd.Index | None = field(default=None, compare=False, repr=False)
    """The user's row labels; None if the rows are only numbered."""
    has_rows: ClassVar[bool] = True
    """False for the table of a result that was saved with `rows=False`."""

    @property
    def row_count(self) -> int:
        return len(self.values)

    @cached_property
    def summary(self) -> TableSummary:
        levels = [np.asarray(x.family.values if x.levels else ()) for x in self.columns]
        return TableSummary.from_arrays(self.values, levels, self.row_weights, self.log_exposure)

    @property
    def row_labels(self) -> pd.Index:
        return pd.RangeIndex(len(self.values)) if self.index is None else self.index

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.nodes + self.covariates

    @property
    def parts(self) -> list[int]:
        """The nodes that belong to compositions, one composition after another."""
        return [node for composition in self.compositions for node in composition.nodes]

    @property
    def effective_weights(self) -> np.ndarray:
        """How much each row counts."""
        return np.ones(len(self.values)) if self.row_weights is None else self.row_weights

    def select_rows(self, rows: np.ndarray) -> Table:
        """The same columns, on some of the rows."""
        arrays = {name: getattr(self, name) for name in ROW_ARRAYS}
        selected = {name: array[rows] for name, array in arrays.items() if array is not None}
        if self.factors is not None:
            selected["factors"] = replace(self.factors, scores=self.factors.scores[rows])
        if self.index is not None:
            selected["index"] = self.index[rows]
        return replace(self, **selected)
