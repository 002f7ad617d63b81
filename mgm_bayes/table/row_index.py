"""The input's row index, which labels every per-row result."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd

from mgm_bayes.table.columns import Table
from mgm_bayes.table.reading import is_path


def renumber_file_index(index: pd.Index) -> pd.Index:
    """Convert a file's row numbers to an index that starts at 0, as pandas's does."""
    return index - index[0] if index.dtype.kind == "i" and len(index) else index


def renumber_file_rows(table: Table, source: object) -> Table:
    """Return `table`, with `renumber_file_index` applied if its `source` is a path."""
    return replace(table, index=renumber_file_index(table.row_labels)) if is_path(source) else table


def serialize_index(index: pd.Index) -> np.ndarray:
    """Return `index` as Parquet bytes. Labels of mixed or unsupported types are stored as text."""
    from pyarrow import ArrowException

    try:
        # A frame without columns would lose its length.
        content = pd.DataFrame({"__row__": False}, index=index).to_parquet()
    except ArrowException, OverflowError:
        return serialize_index(pd.Index([ascii(label).strip("'") for label in index]))
    return np.frombuffer(content, np.uint8)


def deserialize_index(content: np.ndarray) -> pd.Index:
    return pd.read_parquet(io.BytesIO(content.tobytes())).index
