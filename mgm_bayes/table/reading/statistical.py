"""Read the data files of SPSS, Stata and SAS, with their value labels and missing codes."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from mgm_bayes import limits
from mgm_bayes.support.labels import format_name_list
from mgm_bayes.table.reading.time_formats import convert_time_columns, find_time_format
from mgm_bayes.table.reading.value_labels import apply_value_labels

_READER_NAMES = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_readstat(path: Path, options: dict[str, Any], notes: list[str]) -> pd.DataFrame:
    """Read a file with pyreadstat, which masks the codes that the file declares missing."""
    reader = getattr(pyreadstat, _READER_NAMES[path.suffix.lower()])
    apply_labels = options.pop("apply_value_formats", True)
    catalog = options.pop("catalog_file", None)
    metadata_options = {"user_missing": True} if reader is pyreadstat.read_sav else {}
    metadata_options |= {"metadataonly": True, "disable_datetime_conversion": True}
    _, metadata = reader(str(path), **options | metadata_options)
    missing_ranges = {} if options.get("user_missing") else metadata.missing_ranges
    limits.validate_shape(
        options.get("row_limit") or metadata.number_rows or 0, metadata.number_columns
    )
    # Some formats store no row count. One row past the limit is enough to reject the file.
    max_row_count = limits.MAX_CELLS // max(metadata.number_columns, 1) + 1
    # pyreadstat knows few date formats and wraps durations, so it converts only on request.
    has_extra_formats = any(key.startswith("extra_") and options[key] for key in options)
    defaults = {"row_limit": max_row_count, "disable_datetime_conversion": not has_extra_formats}
    frame, metadata = reader(str(path), **defaults | options)
    limits.validate_shape(*frame.shape)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    labels = dict(metadata.variable_value_labels)
    if catalog:
        formats = _read_catalog(catalog, options.get("encoding"))
        labels = {
            name: formats[format_name]
            for name, format_name in metadata.variable_to_label.items()
            if format_name in formats
        }
    for name in missing_ranges.keys() & labels.keys():
        for code_range in missing_ranges[name]:
            labels[name] = {
                code: label
                for code, label in labels[name].items()
                if not code_range["lo"] <= code <= code_range["hi"]
            }
    if missing_ranges:
        names = format_name_list(missing_ranges, 5)
        notes.append(f"In {names}, the codes declared missing are taken so.")
    labels = labels if apply_labels else {}
    frame = frame.infer_objects()
    time_formats = {
        name: time_format
        for name, display_format in metadata.original_variable_types.items()
        if not options.get("disable_datetime_conversion")
        and pd.api.types.infer_dtype(frame[name]).startswith(("floating", "integer", "mixed"))
        and (time_format := find_time_format(display_format or "", path.suffix.lower()))
    }
    frame = apply_value_labels(frame, labels, metadata.variable_measure, notes, time_formats)
    return convert_time_columns(frame, time_formats, notes)


def _read_catalog(path: Any, encoding: str | None) -> dict[str, dict[Any, str]]:
    """Return a SAS catalog's labels by format. One in UTF-8 may declare another encoding."""
    if encoding is None:
        with suppress(pyreadstat.ReadstatError, UnicodeError):
            return _read_catalog(path, "UTF-8")
    return pyreadstat.read_sas7bcat(str(path), encoding=encoding)[1].value_labels
