"""Parse locale-formatted numbers: decimal commas, thousands separators, currency and percent."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.table.reading import option_lists
from mgm_bayes.table.reading.missing_values import MissingKind, is_missing

MAX_TEXT_LABELS = 5
MAX_SAMPLE_ROWS = 20_000
"""The number of rows that distinguish lists of option codes from decimal commas."""
_GROUP_MARKS = " \u00a0\u202f'’"


def _compile_number_pattern(decimal: str, groups: str) -> re.Pattern[str]:
    integer_part = rf"[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|\d+"
    fraction = rf"(?:[{decimal}]\d+)?(?:[eE][-+]?\d+)?"
    return re.compile(rf"([-+−]?)([$€£¥]?) ?({integer_part})({fraction})\s?([%$€£¥]?)")


_PATTERNS = {
    ".": _compile_number_pattern(".", _GROUP_MARKS + ","),
    ",": _compile_number_pattern(",", _GROUP_MARKS + "."),
    None: _compile_number_pattern(".", _GROUP_MARKS),
}
_DURATION = re.compile(r"-?\d+ days \+?\d\d:\d\d:\d\d(\.\d+)?")  # as pandas writes them


def detect_decimal_mark(
    head_rows: list[list[str]],
    rows: Iterable[Sequence[Any]],
    options: Mapping[str, Any],
    notes: list[str],
) -> tuple[str | None, list[int]]:
    """Return the decimal mark, if unambiguous cells show one, and the code-list column indices.

    A code list, such as "1,3" for a multi-select question, is no number. `head_rows` holds the
    first rows, and `rows` iterates over all of them.
    """
    if options.get("decimal"):
        return options["decimal"], []
    votes = _count_comma_votes(head_rows, ())
    code_list_indices = _find_code_lists(head_rows, rows) if votes > 0 else []
    if code_list_indices:
        votes = _count_comma_votes(head_rows, code_list_indices)
    if votes >= 2:
        notes.append('Commas in numbers were read as decimal marks, so that "1,5" is 1.5.')
        return ",", code_list_indices
    return "." if votes < 0 else None, code_list_indices


def _count_comma_votes(head_rows: list[list[str]], excluded_indices: Collection[int]) -> int:
    return sum(
        bool(_PATTERNS[","].fullmatch(cell)) - bool(_PATTERNS["."].fullmatch(cell))
        for row in head_rows
        for index, cell in enumerate(row[:200])
        if ("," in cell or "." in cell) and index not in excluded_indices
    )


def _find_code_lists(head_rows: list[list[str]], rows: Iterable[Sequence[Any]]) -> list[int]:
    counts: dict[int, Counter[str]] = {
        index: Counter() for index in range(max(map(len, head_rows)))
    }
    for row in islice(rows, MAX_SAMPLE_ROWS):
        for index in [index for index in counts if index < len(row)]:
            if option_lists.CODE_LIST.fullmatch(text := str(row[index]).strip()):
                counts[index][text] += 1
            elif "," in text and _PATTERNS[","].fullmatch(text):
                del counts[index]
        if not counts:
            break
    return [index for index, labels in counts.items() if option_lists.detect_separator(labels)]


def is_code_list(series: pd.Series) -> bool:
    """Return whether the text `series` holds lists of option codes."""
    counts = series.dropna().astype(str).value_counts().to_dict()
    codes = {
        text: count for text, count in counts.items() if option_lists.CODE_LIST.fullmatch(text)
    }
    has_decimals = any(
        "," in text and _PATTERNS[","].fullmatch(text) for text in counts.keys() - codes.keys()
    )
    return not has_decimals and option_lists.detect_separator(codes) is not None


def parse_formatted_numbers(series: pd.Series, decimal: str | None) -> pd.Series:
    """Convert `series` to numbers if nearly all its labels are formatted numbers of one unit.

    A few other labels, such as "*" or "<0,5", remain text, for `missing` or an error to handle.
    """
    codes, labels = pd.factorize(series)
    numbers: list[float | str] = []
    units = set()
    text_count = 0
    for label in labels:
        if isinstance(label, int | float) and not isinstance(label, bool):
            numbers.append(label)
            units.add("")
        elif isinstance(label, timedelta) or _DURATION.fullmatch(str(label)):
            numbers.append(pd.Timedelta(label).total_seconds())
            units.add("seconds")
        elif is_missing(label, MissingKind.ANY_MARKER):
            numbers.append(label)
        elif match := _PATTERNS.get(decimal, _PATTERNS[None]).fullmatch(str(label)):
            sign, prefix, integer_part, fraction, suffix = match.groups()
            literal = (
                sign.replace("−", "-")
                + re.sub(r"\D", "", integer_part)
                + fraction.replace(",", ".")
            )
            numbers.append(float(literal))
            units.add(prefix + suffix)
        elif (text_count := text_count + 1) > MAX_TEXT_LABELS:
            return series
        else:
            numbers.append(label)
    is_plain = not any(re.search(r"\d[, ]\d|[%$€£¥]", str(label)) for label in labels)
    if len(units) > 1 or (text_count and (is_plain or 4 * text_count > len(labels))):
        return series
    return pd.Series(np.array([*numbers, np.nan], object)[codes], series.index).infer_objects()
