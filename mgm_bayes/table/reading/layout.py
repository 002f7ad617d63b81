"""Locate the table in a sheet or text file, skipping titles, blank rows and a row of totals."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.support.labels import format_name_list, normalize_unicode
from mgm_bayes.table.reading import missing_values, number_format, tokens

HEAD_ROW_COUNT = 50
"""The number of leading rows from which the header and the number format are detected."""
HEADER_OPTIONS = {"header", "names", "skiprows", "comment"}
"""Read options that specify where the table starts, and so disable header detection."""
_QUESTION_ROW_PAIRS = {
    ("StartDate", "Start Date"),
    ("ResponseId", "Response ID"),
    ("V1", "ResponseID"),
}
"""Pairs of a column name and the cell below it that identify Qualtrics's row of questions."""
_PLACEHOLDERS = ("Response", "Open-Ended Response")
"""The cells of SurveyMonkey's second header under a question without sub-questions."""
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def find_header_index(
    head_rows: list[list[str]], options: Mapping[str, Any], notes: list[str]
) -> int:
    """Return the header's row index. Titles fill one or two cells, and a header most of a row."""
    if options.keys() & HEADER_OPTIONS:
        return 0
    filled_counts = [sum(map(bool, row)) for row in head_rows]
    if (width := max(filled_counts, default=0)) == 0:
        raise InputError("The file's first rows are blank. Put the column names in its first row.")
    min_name_count = width if width <= 2 else min(width - 1, 3)  # an index may have no name
    header_index = next(row for row, count in enumerate(filled_counts) if count >= min_name_count)
    if any(filled_counts[:header_index]):
        notes.append(
            f"The column names were read from row {header_index + 1}; the rows above are unused."
        )
    _validate_header([cell for cell in head_rows[header_index] if cell], notes)
    return header_index


def find_skipped_rows(
    head_rows: list[list[str]], header_index: int, options: Mapping[str, Any], notes: list[str]
) -> list[int]:
    """Return the indices of the rows above the header, and of column descriptions below it."""
    if options.keys() & HEADER_OPTIONS:
        return []
    next_rows = [
        index for index in range(header_index + 1, len(head_rows)) if any(head_rows[index])
    ][:2]
    import_id_rows = [
        index
        for index in next_rows
        if any(re.match(r"\{.ImportId.:", cell) for cell in head_rows[index])
    ]
    question_rows = [
        index
        for index in next_rows[:1]
        if _QUESTION_ROW_PAIRS & set(zip(head_rows[header_index], head_rows[index], strict=False))
    ]
    if next_rows and _is_subquestion_row(head_rows[header_index], head_rows[next_rows[0]]):
        last_index = next_rows[0]
        notes.append(f"Row {last_index + 1} is a second header, which names the sub-questions.")
    elif (last_index := max([header_index, *import_id_rows, *question_rows])) > header_index:
        notes.append(
            f"The descriptions under the column names, to row {last_index + 1}, are unused."
        )
    return [index for index in range(last_index + 1) if index != header_index]


def _is_subquestion_row(header: list[str], row: list[str]) -> bool:
    """Return whether `row` is SurveyMonkey's second header, which has no respondent ID."""
    if not (header and row) or row[0] or not np.isnan(tokens.to_numbers(row[:3])).all():
        return False
    has_respondent_id = re.fullmatch(r"(?i)respondent.?id", header[0]) is not None
    has_subquestions = any(cell and not name for name, cell in zip(header, row, strict=False))
    has_placeholders = any(cell in _PLACEHOLDERS for cell in row)
    return has_respondent_id + has_subquestions + has_placeholders >= 2


def _build_subquestion_names(header_rows: list[list[str]]) -> dict[str, str]:
    """Map pandas's column names to "question: sub-question", if the last row names those."""
    rows = [row for row in header_rows if any(row)][-2:]
    if len(rows) < 2 or not _is_subquestion_row(*rows):
        return {}
    names, question = {}, ""
    for index, (name, subquestion) in enumerate(zip(*rows, strict=False)):
        question = name or question
        if subquestion and subquestion not in _PLACEHOLDERS:
            names[name or f"Unnamed: {index}"] = f"{question}: {subquestion}"
    return names


def _validate_header(names: list[str], notes: list[str]) -> None:
    numbers = tokens.to_numbers(names)
    if np.isnan(numbers).any():
        return
    remedy = '`read_options` {"header": null} (None in Python)'
    is_increasing = len(numbers) > 5 and (np.diff(numbers) > 0).all()  # such as wavelengths
    if not is_increasing and ((numbers % 1).any() or len(set(numbers)) < len(numbers)):
        raise InputError(
            f"The file's first row holds numbers ({', '.join(names[:3])}, ...), not names. Add a "
            f'header, or give {remedy} if it has none, or {{"header": 0}} if those are the names.'
        )
    notes.append(f"The first row's numbers were read as names. If they are data, give {remedy}.")


def clean_frame(
    frame: pd.DataFrame,
    head_rows: list[list[str]],
    skipped_count: int,
    decimal: str | None,
    has_code_lists: bool,
    options: Mapping[str, Any],
    notes: list[str],
) -> pd.DataFrame:
    """Return the data rows, indexed by their row numbers in the file, with text numbers parsed."""
    _validate_unique_names(frame.columns, {cell for row in head_rows for cell in row}, options)
    if options.get("header", 0) is not None and frame.columns.nlevels == 1:
        frame.columns = [str(name).strip() for name in frame.columns]
    if not options.keys() & HEADER_OPTIONS:
        frame = frame.rename(columns=_build_subquestion_names(head_rows[: skipped_count + 1]))
    if "index_col" not in options:
        frame.index = pd.RangeIndex(len(frame)) + _compute_first_row_number(skipped_count, options)
    text_indices = [
        index
        for index, dtype in enumerate(frame.dtypes)
        if dtype.kind == "O" and dtype != "category"
    ]
    for index in text_indices:
        frame.isetitem(index, _strip_whitespace(frame.iloc[:, index]))
    if (end := _find_footer_start(frame, notes)) < len(frame):
        frame = frame.iloc[:end].copy()
    for index in text_indices:
        if not (has_code_lists and number_format.is_code_list(frame.iloc[:, index])):
            frame.isetitem(
                index, number_format.parse_formatted_numbers(frame.iloc[:, index], decimal)
            )
    if tagged_names := [
        frame.columns[index]
        for index in text_indices
        if frame.iloc[:, index].isin(missing_values.TAGGED_MARKERS).any()
    ]:
        names = format_name_list(tagged_names, 5)
        notes.append(f"In {names}, Stata's codes .a to .z are taken as missing.")
    return _drop_blank_rows_and_columns(frame, notes)


def _compute_first_row_number(detected_skip_count: int, options: Mapping[str, Any]) -> int:
    skipped = options.get("skiprows", detected_skip_count)
    header = options.get("header", None if "names" in options else 0)
    skip_count = skipped if isinstance(skipped, int) else np.size(skipped)
    return int(skip_count + 1 + (header + 1 if isinstance(header, int) else 0))


def _validate_unique_names(
    names: pd.Index, source_cells: set[str], options: Mapping[str, Any]
) -> None:
    """Raise if pandas has renamed a duplicate column, as it renames a second "x" to "x.1"."""
    parsed_names = set(map(str, names))
    for name in sorted(parsed_names - source_cells - set(map(str, options.get("names", ())))):
        stem, _, suffix = name.rpartition(".")
        if suffix.isdigit() and stem in parsed_names:
            raise InputError(
                f"Two columns are named {stem!r}. Rename one of them; if the header has two rows, "
                'give `read_options` {"skiprows": 1}.'
            )


def _strip_whitespace(series: pd.Series) -> pd.Series:
    codes, labels = pd.factorize(series)
    stripped = [
        (normalize_unicode(label).replace("\u00a0", " ").strip() or None)
        if isinstance(label, str)
        else label
        for label in labels.tolist()
    ]
    return pd.Series(np.array([*stripped, None], object)[codes], series.index, object)


def _drop_blank_rows_and_columns(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    is_filled = frame.notna().to_numpy()
    keep_columns = is_filled.any(0) | ~frame.columns.map(str).str.fullmatch(r"Unnamed: \d+")
    is_text = (frame.dtypes == "object").to_numpy()
    dash_counts = frame.loc[:, is_text].eq("-").to_numpy().sum(1)
    keep_rows = is_filled.sum(1) > dash_counts
    if len(blank_indices := np.flatnonzero(~keep_rows & (keep_rows.cumsum() < keep_rows.sum()))):
        notes.append(
            f"Rows without any value are unused: {len(blank_indices):,}, "
            f"first row {frame.index[blank_indices[0]]}."
        )
    return frame if keep_rows.all() and keep_columns.all() else frame.loc[keep_rows, keep_columns]


def _find_footer_start(frame: pd.DataFrame, notes: list[str]) -> int:
    """Return the index of the first row of totals or footnotes, or else `len(frame)`."""
    is_filled = frame.notna().to_numpy()
    row_indices = np.flatnonzero(is_filled.any(1))
    end = len(row_indices)
    if end > 5 and frame.shape[1] > 3:
        first_column = frame.iloc[:, first_index := int(is_filled.any(0).argmax())]
        has_one_cell = ~is_filled[:, first_index + 1 :].any(1) & (first_column.dtype == "object")
        while (
            end > 5
            and has_one_cell[row_indices[end - 1]]
            and _is_footnote(first_column, row_indices[end - 1])
        ):
            end -= 1
    if end > 5 and _has_summary_row(frame, row_indices[:end]):
        end -= 1
    if end == len(row_indices):
        return len(frame)
    notes.append(f"From row {frame.index[row_indices[end]]} on, totals or footnotes are unused.")
    return int(row_indices[end])


def _is_footnote(column: pd.Series, row_index: int) -> bool:
    cell = column.iloc[row_index]
    return not tokens.is_number_like(cell) and int((column == cell).sum()) == 1


def _has_summary_row(frame: pd.DataFrame, row_indices: np.ndarray) -> bool:
    last_row = frame.iloc[row_indices[-1]]
    first_index = int(last_row.notna().to_numpy().argmax())
    if _SUMMARY.fullmatch(str(last_row.iloc[first_index])):
        return _is_footnote(frame.iloc[:, first_index], row_indices[-1])
    numbers = frame.iloc[row_indices, :20].infer_objects().select_dtypes("number").to_numpy(float)
    body, total = numbers[:-1], numbers[-1]
    is_sum = np.isclose(np.nansum(body, 0), total, 1e-4, 0) & ((np.abs(body) > 0).sum(0) > 3)
    return bool(is_sum.sum() >= 2 and 2 * is_sum.sum() > (~np.isnan(total)).sum())
