"""Encode new rows as a fitted table's own were."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.table import orientation
from mgm_bayes.table.columns import Column, Table
from mgm_bayes.table.indicators import add_indicators
from mgm_bayes.table.latent.records import Composition
from mgm_bayes.table.parsed_column import ParsedColumn, mask_codes, parse_numbers
from mgm_bayes.table.reading import is_path, read_table
from mgm_bayes.table.roles import ColumnResolver
from mgm_bayes.table.row_index import renumber_file_index


def encode_rows(
    table: Table, rows: Any, read_options: Mapping[str, Any] | None = None
) -> tuple[np.ndarray, np.ndarray | None, pd.Index]:
    """New rows as the table's `values` and `log_exposure`, with their index."""
    new_table, index = replace_rows(table, rows, read_options)
    return remove_latent_draws(new_table).values, new_table.log_exposure, index


def replace_rows(
    table: Table, rows: Any, read_options: Mapping[str, Any] | None = None
) -> tuple[Table, pd.Index]:
    """The table with these rows in place of its own, and their index.

    The values of compositions and factors are left for `remove_latent_draws`.
    """
    frame = _read_new_frame(table, rows, read_options)
    series = add_indicators(dict(frame.items()), table)
    names = ColumnResolver(list(series))

    def get_series(name: Hashable) -> pd.Series:
        return series[names.find(name, "the fit but missing from the new rows")]

    log_exposure = None
    if table.exposure is not None:
        log_exposure = np.log(read_exposure(get_series(table.exposure)).values)
        log_exposure -= table.exposure_centre
    values, parts = np.full((len(frame), len(table.columns)), np.nan), set(table.parts)
    for index, column in enumerate(table.columns):
        if log_exposure is not None and column.exposure_power:
            values[:, index] = column.encode_exposure(log_exposure)
        elif not column.is_factor and index not in parts:
            values[:, index] = column.encode(get_series(column.name), log_exposure)
    for composition in table.compositions:
        for index in composition.nodes:
            column = table.nodes[index]
            values[:, index] = _read_part(column, get_series(column.name), composition.units.logs)
    new_table = replace(
        table,
        values=values,
        log_exposure=log_exposure,
        composition_values=values[:, table.parts] if parts else None,
        row_weights=None,
        factors=None,
        index=None,
    )
    return new_table, renumber_file_index(frame.index) if is_path(rows) else frame.index


def remove_latent_draws(table: Table) -> Table:
    """Without the draws that completed the rows, each of which was made from all of its cells."""
    if not table.compositions and not any(column.is_factor for column in table.covariates):
        return table
    values = table.values.copy()
    values[:, [column.is_factor for column in table.columns]] = np.nan
    for composition in table.compositions:
        values[:, composition.nodes] = compute_part_values(table, composition)[0]
    return replace(table, values=values)


def compute_part_values(
    table: Table, composition: Composition, unseen: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A composition's values and its rows' scale, with the node `unseen` taken as missing."""
    assert table.composition_values is not None
    first = table.parts.index(composition.nodes[0])
    cells = table.composition_values[:, first : first + len(composition.nodes)]
    logs, _, scale = composition.compute_log_abundances(
        np.where(np.array(composition.nodes) == unseen, np.nan, cells)
    )
    shift, std = np.array(
        [(table.nodes[j].shift, table.nodes[j].scale) for j in composition.nodes]
    ).T
    return (logs - shift) / std, scale


def read_exposure(series: pd.Series) -> ParsedColumn:
    cells = parse_numbers(series)
    if (is_invalid := ~(cells.values > 0)).any():
        problem = "but an exposure must be above zero in every row. Correct or remove that row."
        raise cells.build_error(is_invalid, problem)
    return cells


def _read_part(column: Column, series: pd.Series, logs: bool) -> np.ndarray:
    cells = parse_numbers(mask_codes(series, column.missing))
    if not logs and (is_invalid := cells.values < 0).any():
        raise cells.build_error(
            is_invalid, "but the fit had counts or shares. Give those, not log-ratios."
        )
    return cells.values


def _read_new_frame(
    table: Table, rows: Any, read_options: Mapping[str, Any] | None
) -> pd.DataFrame:
    frame, _ = read_table(rows, read_options)
    if table.transposed and _is_transposed(frame, table):
        frame = orientation.transpose_frame(frame, [])
    if isinstance(rows, np.ndarray | list) and frame.shape[1] == len(table.names):
        is_unnamed = isinstance(frame.columns, pd.RangeIndex)
        if is_unnamed and table.exposure is None and all(c.is_factor for c in table.covariates):
            frame.columns = pd.Index(table.names, tupleize_cols=False)
    return frame


def _is_transposed(frame: pd.DataFrame, table: Table) -> bool:
    """Whether new rows come as the transposed table did. They may also come the usual way."""
    if isinstance(frame.columns, pd.RangeIndex) and len(frame) == len(table.names):
        return True
    return not {str(column.name) for column in table.nodes} <= set(map(str, frame.columns))
