"""A result without its data: what `rows=False` removes before saving, and what it loads as.

Besides the rows, these reveal single values: the knots of a quantile transform, a rare level and
the cuts next to it, a spline whose knots are quantiles of raw numbers, and the median exposure.
"""

from dataclasses import fields, replace
from enum import Enum
from typing import Any, NoReturn

import numpy as np

from mgm_bayes.errors import InputError
from mgm_bayes.output import records
from mgm_bayes.output.records import Record
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.splines import Spline
from mgm_bayes.results.joint import sum_features
from mgm_bayes.results.network import Network
from mgm_bayes.table.columns import Column, Table
from mgm_bayes.table.latent.records import Factors
from mgm_bayes.table.privacy import get_shareable_levels
from mgm_bayes.table.repeated import records as table_records
from mgm_bayes.table.repeated.panel import Panel
from mgm_bayes.table.summary import TableSummary


def _raise_redacted() -> NoReturn:
    raise InputError(
        "This needs the table's rows, or a recoding that would reveal its cells, and the result "
        "was saved without them (rows=False). Use a result saved with its rows, or fit again."
    )


class _Sentinel(Enum):
    REDACTED = "redacted"


REDACTED: Any = _Sentinel.REDACTED


class _RedactedFields:
    """A mixin for dataclasses: reading a field that is `REDACTED` raises `InputError`."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        return _raise_redacted() if value is REDACTED else value

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class RedactedTable(_RedactedFields, Table):
    """A table that has a `summary` and no rows, until `replace` gives it new ones."""

    @property
    def has_rows(self) -> bool:  # type: ignore[override]
        return isinstance(vars(self)["values"], np.ndarray)

    @property
    def row_count(self) -> int:
        return self.summary.row_count


class RedactedPanel(RedactedTable, Panel):
    pass


class RedactedFactors(_RedactedFields, Factors):
    pass


class RedactedColumn(Column):
    """A column whose `cuts` or `quantile_transform` were not saved."""

    def encode_numbers(self, x: np.ndarray, log_exposure: np.ndarray | None = None) -> NoReturn:
        _raise_redacted()

    def decode(self, values: np.ndarray, log_exposure: np.ndarray | None = None) -> np.ndarray:
        return _raise_redacted() if self.levels is None else super().decode(values, log_exposure)


class RedactedSpline(Spline):
    """A spline of which only the shape was saved."""

    def __call__(self, z: np.ndarray) -> NoReturn:
        _raise_redacted()


def write_groups(result: Network) -> dict[str, Record]:
    """Return the redacted groups `table` and `design`, and the `totals` of the rows."""
    design, table, summary = result.design, result.table, result.table.summary
    columns = [_redact_column(table, index) for index in range(design.column_count)]
    factors = table.factors and Factors(table.factors.loadings, np.empty(0))
    empty_table = _copy_as(
        Panel if isinstance(table, Panel) else Table,
        table,
        **_split_columns(table, columns),
        row_weights=None,
        exposure_centre=0.0,
        factors=factors,
    )
    # None of the table's arrays is kept, so one that is added later cannot leak.
    meta, _ = table_records.to_record(empty_table, rows=False)
    design_meta, design_arrays = records.write_design(
        design.with_table(table, _redact_splines(design))
    )
    counts = {
        "rows": summary.row_count,
        "gaps": summary.missing_counts,
        "levels": [
            [*zip(np.asarray(column.family.values), counts, strict=True)] if len(counts) else []
            for column, counts in zip(columns, summary.level_counts, strict=True)
        ],
        "log_exposure": summary.log_exposure_sum,
    }
    totals = {"features": sum_features(design), "signed": result.node_signed}
    if result.marginal_moments is not None:
        totals["moments"] = result.marginal_moments
    return {
        "table": (meta | {"effective_rows": summary.effective_row_count}, {}),
        "design": (design_meta, design_arrays),
        "totals": (counts, totals),
    }


def read_design(groups: dict[str, Record]) -> Design:
    """Return the design that `write_groups` saved, on a `RedactedTable`."""
    (meta, _), (counts, totals) = groups["table"], groups["totals"]
    summary = TableSummary(
        row_count=counts["rows"],
        missing_counts=np.array(counts["gaps"]),
        level_counts=tuple(np.array([n for _, n in pairs], int) for pairs in counts["levels"]),
        effective_row_count=meta.get("effective_rows"),
        log_exposure_sum=counts["log_exposure"],
        feature_sums=totals["features"],
    )
    table = table_records.from_record(meta, {"values": np.empty((0, len(counts["gaps"])))})
    design = records.read_design(_redact_table(table, summary), *groups["design"])
    return design.with_table(design.table, _redact_splines(design))


def _redact_table(table: Table, summary: TableSummary) -> RedactedTable:
    """Mark the fields that the fitted table had, and that `table` was loaded without."""
    is_redacted = {
        "values": True,
        "log_exposure": summary.log_exposure_sum is not None,
        "exposure_centre": summary.log_exposure_sum is not None,
        "row_weights": summary.effective_row_count is not None,
        "composition_values": bool(table.compositions),
        "panel_index": isinstance(table, Panel),
    }
    changes = {name: REDACTED for name, applies in is_redacted.items() if applies}
    if table.factors is not None:
        loadings = table.factors.loadings
        scores = REDACTED if loadings.size else np.empty((summary.row_count, 0))
        changes["factors"] = RedactedFactors(loadings, scores)
    columns = [
        _copy_as(RedactedColumn, column)
        if column.quantile_transform is not None or column.cuts == ()
        else column
        for column in table.columns
    ]
    table_class = RedactedPanel if isinstance(table, Panel) else RedactedTable
    redacted = _copy_as(table_class, table, **changes, **_split_columns(table, columns))
    vars(redacted)["summary"] = summary  # presets the cached property
    return redacted


def _redact_column(table: Table, index: int) -> Column:
    column = table.columns[index]
    if column.quantile_transform is not None:
        return replace(column, quantile_transform=np.zeros((2, 1)))
    if column.levels is None:
        return column
    levels = get_shareable_levels(table, index)
    has_private_cuts = column.cuts is not None and (column.is_binned or levels != column.levels)
    return replace(column, levels=levels, cuts=() if has_private_cuts else column.cuts)


def _redact_splines(design: Design) -> dict[int, Spline]:
    """Knots among levels or normal scores reveal no value, so those splines are kept."""
    splines = dict(design.splines)
    for index, spline in design.splines.items():
        column = design.table.columns[index]
        if column.levels is None and column.quantile_transform is None:
            splines[index] = RedactedSpline(*map(np.zeros_like, spline))
    return splines


def _split_columns(table: Table, columns: list[Column]) -> dict[str, Any]:
    node_count = len(table.nodes)
    return {"nodes": tuple(columns[:node_count]), "covariates": tuple(columns[node_count:])}


def _copy_as[Target](target_class: type[Target], instance: Any, **changes: Any) -> Target:
    """`dataclasses.replace` with another class. It copies `REDACTED` fields without raising."""
    values = {field.name: vars(instance)[field.name] for field in fields(instance)}
    return target_class(**values | changes)
