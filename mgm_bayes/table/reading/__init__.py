"""Convert any supported container or file to a pandas frame with unique column names."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes import limits
from mgm_bayes.errors import InputError
from mgm_bayes.table.reading import arrow
from mgm_bayes.table.reading.files import read_file


def is_path(table: Any) -> bool:
    return isinstance(table, str | os.PathLike)


def read_table(
    table: Any, options: Mapping[str, Any] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Read a table without modifying the caller's object.

    Parameters
    ----------
    table
        A data frame, a 2-D array, a mapping of columns, or the path of a local file.
    options
        Keyword arguments for the file format's reader.

    Returns
    -------
    tuple
        The frame, and notes on how a file was interpreted.
    """
    notes: list[str] = []
    if options is not None and not isinstance(options, Mapping):
        raise InputError('`read_options` must be a mapping, such as {"sep": ";"}.')
    if is_path(table):
        frame = read_file(Path(table).expanduser(), dict(options or {}), notes)
    elif options:
        raise InputError(
            "`read_options` applies to files only. Leave it out for a table in memory."
        )
    else:
        frame = _to_frame(table)
    limits.validate_shape(*frame.shape)
    if len(duplicates := frame.columns[frame.columns.duplicated()].tolist()):
        raise InputError(f"Two columns are named {duplicates[0]!r}. Rename or remove one of them.")
    return arrow.normalize_categories(frame), notes


def _to_frame(table: Any) -> pd.DataFrame:
    if hasattr(table, "collect_schema"):
        table = table.lazy().collect()
        int128_names = [
            name for name, dtype in table.schema.items() if str(dtype).endswith("Int128")
        ]
        table = table.cast(dict.fromkeys(int128_names, float))  # Arrow has no such type
    if len(shape := getattr(table, "shape", ())) == 2:
        limits.validate_shape(*shape)
    if isinstance(table, pd.DataFrame):
        return table
    if len(shape) == 2 and hasattr(table, "to_pandas"):
        return arrow.to_pandas(table)
    try:
        if isinstance(table, Mapping | list | tuple):
            return pd.DataFrame(table)
        if np.ndim(table) == 2 or getattr(getattr(table, "dtype", None), "names", None):
            return pd.DataFrame(table if isinstance(table, np.ndarray) else np.asarray(table))
        description = f"a {type(table).__name__} of {np.ndim(table)} dimensions"
    except (TypeError, ValueError) as error:
        description = f"a {type(table).__name__} that is not one ({error})"
    raise InputError(
        f"A table must be a data frame, a 2-D array or a file's path, not {description}."
    )
