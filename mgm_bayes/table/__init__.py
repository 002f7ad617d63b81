"""From the user's input to encoded columns: read, profile, resolve roles, choose families."""

from mgm_bayes.table.columns import Column, Table
from mgm_bayes.table.new_rows import encode_rows, replace_rows
from mgm_bayes.table.privacy import get_shareable_levels
from mgm_bayes.table.skip_patterns import find_skipped_values

__all__ = [
    "Column",
    "Table",
    "encode_rows",
    "find_skipped_values",
    "get_shareable_levels",
    "replace_rows",
]
