"""The parsed columns of a frame, which role detection and encoding share."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.families import Family
from mgm_bayes.table.declarations import parse_declared_column
from mgm_bayes.table.parsed_column import ParsedColumn, mask_codes, parse_column
from mgm_bayes.table.roles import ColumnResolver, MissingCodes, parse_missing_codes


@dataclass(frozen=True)
class TableProfile:
    """Parses each column on first use, with the user's missing-value codes masked."""

    series: Mapping[Hashable, pd.Series]
    index: pd.Index
    missing: MissingCodes
    _inferred_cells: dict[Hashable, ParsedColumn] = field(default_factory=dict)
    _declared_cells: dict[Hashable, ParsedColumn] = field(default_factory=dict)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, missing: Any) -> TableProfile:
        series = dict(frame.items())
        return cls(series, frame.index, parse_missing_codes(missing, ColumnResolver(list(series))))

    @cached_property
    def names(self) -> ColumnResolver:
        return ColumnResolver(list(self.series))

    def replace_series(
        self, series: Mapping[Hashable, pd.Series], missing: MissingCodes
    ) -> TableProfile:
        """Return a profile of `series` that reuses the parsed columns that are unchanged."""
        unchanged = {
            name: cells
            for name, cells in self._inferred_cells.items()
            if series.get(name) is self.series[name]
        }
        return TableProfile(series, self.index, missing, unchanged)

    def mask_series(self, name: Hashable) -> pd.Series:
        """Return the column `name`, in which the user's codes are missing."""
        return mask_label_codes(self.series[name], self.missing.get(name, ()))

    def parse_cells(self, name: Hashable, family: Family | None = None) -> ParsedColumn:
        """Return the column `name` as `family`, its one declared family if any, reads it."""
        cache = self._inferred_cells if family is None else self._declared_cells
        if name not in cache:
            series = mask_codes(self.series[name], self.missing.get(name, ()))
            cache[name] = (
                parse_column(series) if family is None else parse_declared_column(series, family)
            )
        return cache[name]

    def parse_valid_columns(self, names: list[Hashable]) -> list[ParsedColumn]:
        """Parse the columns `names`, skipping the invalid ones, which encoding reports."""
        columns = []
        for name in names:
            with suppress(InputError):
                columns.append(self.parse_cells(name))
        return columns


def mask_label_codes(series: pd.Series, codes: tuple[Hashable, ...]) -> pd.Series:
    """Like `mask_codes`, but integers stay integers, as subject labels must."""
    masked = mask_codes(series, codes)
    if series.dtype.kind in "iu" and masked.count() < series.count():
        return series.convert_dtypes().mask(masked.isna())
    return masked
