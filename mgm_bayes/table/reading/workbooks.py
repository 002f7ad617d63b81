"""Read one sheet of a workbook, with merged cells filled in."""

import inspect
import re
import zipfile
from datetime import date, datetime, time
from functools import reduce
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from pandas.io.parsers import TextParser
from python_calamine import SheetTypeEnum, SheetVisibleEnum, load_workbook

from mgm_bayes import limits
from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.table.reading import layout, number_format

MAX_BLANK_ROWS = 1000
"""After this many blank rows, a row of one or two cells is outside the table."""
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Rows = list[list[Any]]
MergedRanges = list[tuple[tuple[int, int], tuple[int, int]]]


def read_workbook(path: Path, options: dict[str, Any], notes: list[str]) -> pd.DataFrame:
    """Parse a sheet's rows with pandas. `pd.read_excel` would allocate every blank row."""
    inspect.signature(pd.read_excel).bind(path, **options)
    options.pop("engine", None)
    if isinstance(options.get("usecols"), str):
        options["usecols"] = _parse_column_letters(options["usecols"])
    rows, merged_ranges = _choose_sheet(path, options.pop("sheet_name", None), notes)
    head_rows = [[str(cell).strip() for cell in row] for row in rows[: layout.HEAD_ROW_COUNT]]
    header_index = layout.find_header_index(head_rows, options, notes)
    skipped_rows = layout.find_skipped_rows(head_rows, header_index, options, notes)
    first_data_index = 0 if options.keys() & layout.HEADER_OPTIONS else header_index + 1
    _fill_merged_cells(rows, merged_ranges, first_data_index)
    # The object dtype keeps text unparsed until the number format is known.
    defaults = {"header": 0, "skiprows": skipped_rows, "dtype": object, "skip_blank_lines": False}
    defaults |= {"keep_default_na": False, "na_values": [""]}
    frame = TextParser(rows, **defaults | options).read(options.get("nrows"))
    decimal, code_list_indices = number_format.detect_decimal_mark(head_rows, rows, options, notes)
    return layout.clean_frame(
        frame, head_rows, len(skipped_rows), decimal, bool(code_list_indices), options, notes
    )


def _parse_column_letters(letters: str) -> list[int]:
    """Return the column indices of a specification such as "A:C,F"."""
    spans = [list(map(_parse_column_number, span.split(":"))) for span in letters.split(",")]
    return [index for span in spans for index in range(span[0] - 1, span[-1])]


def _parse_column_number(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + ord(letter) - 64, letters.strip().upper(), 0)


def _choose_sheet(
    path: Path, requested_sheet: str | int | None, notes: list[str]
) -> tuple[Rows, MergedRanges]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
        limits.validate_size(byte_count, limits.MAX_WORKBOOK_BYTES, "bytes once unpacked")
    with load_workbook(path) as workbook:
        sheets = [
            sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
        ]
        names = [sheet.name for sheet in sheets]
        if requested_sheet is None:
            visible = (sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
            candidate_names = [sheet.name for sheet in visible] or names
        elif isinstance(requested_sheet, str) and requested_sheet in names:
            candidate_names = [requested_sheet]
        elif requested_sheet in range(len(names)):
            candidate_names = [names[int(requested_sheet)]]
        else:
            suggestion = suggest_name(requested_sheet, names)
            raise InputError(f"The workbook has no sheet {requested_sheet!r}. {suggestion}")
        candidates = (_read_sheet(workbook, name, path) for name in candidate_names)
        name, rows, merged_ranges, outlying_rows = max(
            candidates, key=lambda sheet: sum(map(_count_filled_cells, sheet[1]))
        )
    if requested_sheet is None and len(names) > 1:
        notes.append(
            f"Of the workbook's {len(names)} sheets, the largest visible one was read: {name!r}. "
            'For another, give `read_options` {"sheet_name": ...}.'
        )
    if outlying_rows:
        notes.append(
            f"Stray cells far below the table are unused, first in row {outlying_rows[0]}."
        )
    return rows, _read_ods_merged_ranges(path, name) if merged_ranges is None else merged_ranges


def _read_sheet(
    workbook: Any, name: str, path: Path
) -> tuple[str, Rows, MergedRanges | None, list[int]]:
    is_ods = path.suffix.lower() == ".ods"
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
    rows: Rows = []
    outlying_rows, blank_count, width = [], 0, 0
    # calamine yields rows from the first, but omits the leading blank columns.
    margin = [""] * (sheet.start or (0, 0))[1]
    for row_number, row in enumerate(sheet.iter_rows() if sheet.start else (), start=1):
        if (filled_count := _count_filled_cells(row)) == 0:
            blank_count += 1
        elif blank_count >= MAX_BLANK_ROWS and filled_count <= 2:
            outlying_rows.append(row_number)
        else:
            while row[-1] == "":
                row.pop()
            rows += [[]] * min(blank_count, MAX_BLANK_ROWS)
            rows.append(margin + list(map(_normalize_cell, row)))
            blank_count, width = 0, max(width, len(rows[-1]))
            limits.validate_shape(len(rows) - layout.HEAD_ROW_COUNT, width)
    rows = [row + [""] * (width - len(row)) for row in rows]
    return name, rows, None if is_ods else sheet.merged_cell_ranges, outlying_rows


def _count_filled_cells(row: list[Any]) -> int:
    return len(row) - row.count("")


def _normalize_cell(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    return datetime.combine(cell, time()) if type(cell) is date else cell


def _fill_merged_cells(rows: Rows, merged_ranges: MergedRanges, first_data_index: int) -> None:
    """Copy each merged range's value to all its cells, except in titles and footnotes."""
    for (top, left), (bottom, right) in merged_ranges:
        if (
            first_data_index <= top < len(rows)
            and left < len(rows[0])
            and _count_filled_cells(rows[top]) > 1
        ):
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])


def _read_ods_merged_ranges(path: Path, name: str) -> MergedRanges:
    """Parse the merged ranges of an OpenDocument sheet, which calamine does not list."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    if not re.search(rb"number-(rows|columns)-spanned", content):
        return []
    sheets = ElementTree.fromstring(content).iter(f"{_ODS}table")
    sheet = next(sheet for sheet in sheets if sheet.get(f"{_ODS}name") == name)
    merged_ranges, top = [], 0
    for row in sheet.iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            row_span, column_span, repeat_count = (
                int(cell.get(f"{_ODS}number-{attribute}", 1))
                for attribute in ("rows-spanned", "columns-spanned", "columns-repeated")
            )
            if row_span * column_span > 1:
                merged_ranges.append(((top, left), (top + row_span - 1, left + column_span - 1)))
            left += repeat_count
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))
    return merged_ranges
