"""Input size limits, which are checked before memory is allocated."""

from mgm_bayes.errors import InputError

MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000
MAX_ROW_CHARACTERS = 5_000_000
MAX_TEXT_BYTES = 8_000_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
"""Both byte limits apply after decompression."""
MAX_LEVELS = 128
MAX_TRUNCATION = 255
MAX_TRIALS = 1_000_000
MAX_COEFFICIENTS = 120_000_000
"""Predictors times responses, with a categorical column counted once per level."""


def validate_shape(row_count: int, column_count: int) -> None:
    """Raise `InputError` if the column count or the cell count exceeds its limit."""
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"The table has {column_count:,} columns; the limit is {MAX_COLUMNS:,}. Keep fewer, "
            "and check that rows are observations and columns are variables."
        )
    if row_count * column_count > MAX_CELLS:
        raise InputError(
            f"The table has at least {row_count * column_count:,} cells; the limit is "
            f"{MAX_CELLS:,}. Use a sample of its rows, or fewer columns."
        )


def validate_size(size: int, limit: int, unit: str) -> None:
    """Raise `InputError` if the `size` of a file, or of a part of it, exceeds `limit`."""
    if size > limit:
        raise InputError(
            f"The file has more than {limit:,} {unit}, which is the limit. Check that it is a "
            "table, and keep fewer rows or shorter cells."
        )
