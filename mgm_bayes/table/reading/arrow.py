"""Read Parquet, Arrow and Polars tables, with a category order independent of the row order."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from mgm_bayes import limits
from mgm_bayes.support.labels import format_name_list
from mgm_bayes.table.reading import tokens


def read_parquet(path: Path, options: dict[str, Any], notes: list[str]) -> pd.DataFrame:
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    limits.validate_shape(metadata.num_rows, len(options.get("columns") or metadata.schema))
    stored = pd.read_parquet(path, **options)
    stored_types = stored.dtypes
    frame = _restore_category_orders(stored, parquet.read_schema(path))
    if sorted_columns := [
        name
        for (name, dtype), stored_type in zip(frame.dtypes.items(), stored_types, strict=True)
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered and stored_type.kind in "iufb"
    ]:
        notes.append(
            f"Parquet does not store the order of numeric categories, so those of "
            f"{format_name_list(sorted_columns, 5)} are taken in ascending order. For another "
            "order, declare the column ordinal and give its `order`, or save the categories as "
            "text."
        )
    return frame


def to_pandas(table: Any) -> pd.DataFrame:
    return _restore_category_orders(table.to_pandas(), getattr(table, "schema", None))


def normalize_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Give each unordered categorical column the order that its labels would get as text."""
    frame = frame.copy(deep=False)
    for index, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
            import pyarrow

            values = pyarrow.array(frame.iloc[:, index]).to_pandas().array
            frame.isetitem(index, values if values.ordered else _sort_categories(values))
        elif _is_unordered(dtype) and dtype.categories.is_monotonic_increasing:
            frame.isetitem(index, _sort_categories(frame.iloc[:, index].array))
    return frame


def _restore_category_orders(frame: pd.DataFrame, schema: Any) -> pd.DataFrame:
    """Restore the categories of a saved pandas frame. Arrow lists others by first occurrence."""
    pandas_metadata = json.loads((getattr(schema, "metadata", None) or {}).get(b"pandas", "{}"))
    is_ordered_by_name = {
        column["name"]: column["metadata"]["ordered"]
        for column in pandas_metadata.get("columns", ())
        if column["pandas_type"] == "categorical"
    }
    for index, (name, dtype) in enumerate(frame.dtypes.items()):
        if str(name) in is_ordered_by_name:  # Parquet itself keeps only categories of text
            frame.isetitem(
                index, pd.Categorical(frame.iloc[:, index], ordered=is_ordered_by_name[str(name)])
            )
        elif _is_unordered(dtype):
            frame.isetitem(index, _sort_categories(frame.iloc[:, index].array))
    return frame


def _is_unordered(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered


def _sort_categories(values: pd.Categorical) -> pd.Categorical:
    values = values.remove_unused_categories()
    order = tokens.argsort_labels(values.categories.tolist())
    return values.reorder_categories(values.categories[order])
