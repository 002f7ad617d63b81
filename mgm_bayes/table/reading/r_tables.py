"""Read one data frame or matrix from an R file. The file's other objects are never converted."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import convert, dataframe_constructor

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.table.reading import r_objects
from mgm_bayes.table.reading.value_labels import apply_value_labels

_SECONDS_PER_UNIT = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_OTHER_TABLE_REMEDY = 'For another table, give `read_options` {"object": ...}.'


def read_r_file(path: Path, options: dict[str, Any], notes: list[str]) -> pd.DataFrame:
    requested_name = options.pop("object", None)
    apply_labels = options.pop("apply_value_formats", True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of classes read as the class they extend
        parsed = r_objects.parse_file(path)
        encoding = options.get("default_encoding") or parsed.extra.encoding or "utf-8"
        tables = dict(r_objects.find_tables(parsed.object, encoding))
        if not tables:
            raise InputError(f"{path.name} holds no data frame or numeric matrix. Save one in it.")
        name = requested_name
        if name is None:
            name = max(tables, key=lambda key: (not tables[key].in_model, tables[key].cell_count))
        elif name not in tables:
            raise InputError(
                f"{path.name} has no table {name!r}. {suggest_name(name, list(tables))}"
            )
        selected = replace(parsed, object=r_objects.extract_data(tables[name].r_object))
        try:
            frame = convert(selected, constructor_dict=_CONVERTERS, **options)
        except InputError as error:
            if len(tables) == 1:
                raise
            raise InputError(f"In table {name!r}: {error} {_OTHER_TABLE_REMEDY}") from None
    if requested_name is None and len(tables) > 1:
        notes.append(
            f"Of the file's {len(tables)} tables, the largest was read: {name!r}. "
            + _OTHER_TABLE_REMEDY
        )
    if not isinstance(frame, pd.DataFrame):
        frame = frame.to_pandas() if hasattr(frame, "to_pandas") else pd.DataFrame(frame)
    labels = frame.attrs.pop("labels", {})
    return apply_value_labels(frame, labels if apply_labels else {}, {}, notes)


def _convert_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
    if (names := pd.Index(attributes["names"].tolist())).has_duplicates:
        raise InputError(f"Two columns are named {names[names.duplicated()][0]!r}. Rename one.")
    labels = {
        name: column.attrs["labels"]
        for name, column in columns.items()
        if isinstance(column, pd.Series) and "labels" in column.attrs
    }
    vectors = {name: _flatten_vector(column) for name, column in columns.items()}
    if unreadable := [name for name, vector in vectors.items() if vector is None]:
        raise InputError(
            f"Column {str(unreadable[0])!r} is of an R type that cannot be read. In R, convert it "
            "with `as.vector` or remove it."
        )
    if nested := [name for name, vector in vectors.items() if getattr(vector, "ndim", 1) > 1]:
        raise InputError(f"Column {str(nested[0])!r} holds a table. Split it into columns in R.")
    frame = dataframe_constructor(vectors, attributes)
    frame.attrs["labels"] = labels
    return frame


def _flatten_vector(column: Any) -> Any:
    """Drop a vector's element names, and the second dimension that R's `scale` adds."""
    if type(column) is pd.Series and column.dtype.kind == "O":
        return column.astype("string").array
    column = column.to_numpy() if hasattr(column, "dims") or type(column) is pd.Series else column
    return column[:, 0] if getattr(column, "shape", ())[1:] == (1,) else column


def _convert_numbers(vector: Any) -> np.ndarray:
    numbers = np.ma.filled(np.ma.asarray(_flatten_vector(vector)).astype(float), np.nan)
    return np.where(np.isnan(numbers), np.nan, numbers)  # arithmetic on R's own NA warns


def _convert_labelled(vector: Any, attributes: Mapping[str, Any]) -> pd.Series:
    """Convert a column that R's haven package read from SPSS, Stata or SAS."""
    is_numeric = vector.dtype.kind in "if"

    def mask_missing_codes(codes: pd.Series) -> pd.Series:
        if is_numeric:
            codes = codes.mask(codes.between(*attributes.get("na_range", (np.inf, -np.inf))))
        return codes.mask(codes.isin(attributes.get("na_values", [])))

    codes = mask_missing_codes(pd.Series(_convert_numbers(vector) if is_numeric else vector))
    if hasattr(labels := attributes.get("labels", ()), "dims") or isinstance(labels, dict):
        codes_by_label = pd.Series(labels) if isinstance(labels, dict) else labels.to_series()
        valid_codes = mask_missing_codes(codes_by_label).dropna()
        codes.attrs["labels"] = {code: str(label) for label, code in valid_codes.items()}
    return codes


def _convert_factor(codes: Any, attributes: Mapping[str, Any]) -> pd.Categorical:
    """Convert a factor. The NA level that `addNA` creates is a missing value."""
    levels = pd.Index(attributes["levels"].tolist())
    values = levels.array.take(np.ma.filled(_flatten_vector(codes), 0) - 1, allow_fill=True)
    return pd.Categorical(values, levels.dropna().unique(), "ordered" in attributes["class"])


def _convert_integer64(vector: Any, attributes: Mapping[str, Any]) -> np.ndarray:
    """Decode a bit64 vector, which stores 64-bit integers in the bits of doubles."""
    integers = np.asarray(vector, float).view(np.int64)
    return np.where(integers == np.iinfo(np.int64).min, np.nan, integers)


_CONVERTERS: dict[Any, Any] = {
    "data.frame": _convert_frame,
    "factor": _convert_factor,
    "ordered": _convert_factor,
    "haven_labelled": _convert_labelled,
    "integer64": _convert_integer64,
    "Date": lambda days, _: pd.to_datetime(_convert_numbers(days), unit="D", errors="coerce"),
    "POSIXct": lambda seconds, _: pd.to_datetime(
        _convert_numbers(seconds), unit="s", errors="coerce"
    ),
    "difftime": lambda durations, attributes: (
        _convert_numbers(durations) * _SECONDS_PER_UNIT[attributes["units"][0]]
    ),
}
