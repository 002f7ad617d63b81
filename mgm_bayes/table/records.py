"""A `Table` as plain JSON and a few arrays, and back."""

import datetime
from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.families import family
from mgm_bayes.support.saved_keys import export_fields
from mgm_bayes.table.columns import Column, IndicatorSource, SkipPattern, Table
from mgm_bayes.table.latent.records import Composition, Factors
from mgm_bayes.table.row_index import deserialize_index, serialize_index

# Each map goes from a saved key, which never changes, to a field name, which may.
ROW_ARRAY_KEYS = {
    "values": "values",
    "log_exposure": "log_exposure",
    "row_weights": "row_weights",
    "shares": "composition_values",
}
FAMILY_OPTION_KEYS = {
    "deviation": "deviation",
    "levels": "levels",
    "base": "base",
    "order": "order",
    "trials": "trials",
    "truncation": "truncation",
    "size": "size",
    "shape": "shape",
}

# Label types that JSON lacks, each with how to write and read it. Subclasses come first.
_TYPES: dict[str, tuple[type, Any, Any]] = {
    "float": (float, repr, float),
    "timestamp": (datetime.datetime, lambda x: x.isoformat(), pd.Timestamp),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "duration": (datetime.timedelta, lambda x: pd.Timedelta(x).isoformat(), pd.Timedelta),
    "period": (pd.Period, lambda x: [str(x), x.freqstr], lambda x: pd.Period(*x)),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "tuple": (tuple, lambda x: [*map(write_label, x)], lambda x: tuple(map(read_label, x))),
    "interval": (
        pd.Interval,
        lambda x: [write_label(x.left), write_label(x.right), x.closed],
        lambda x: pd.Interval(*map(read_label, x)),
    ),
}


def write_label(label: Hashable) -> Any:
    """A column name or level as JSON. One of an unknown type is kept as its text."""
    if isinstance(label, np.generic):
        label = label.item()
    if label is None or isinstance(label, str | int):
        return label
    for tag, (label_type, write, _) in _TYPES.items():
        if isinstance(label, label_type):
            return {tag: write(label)}
    return str(label)


def read_label(record: Any) -> Hashable:
    if not isinstance(record, dict):
        return record
    [(tag, content)] = record.items()
    return _TYPES[tag][2](content)


def to_record(table: Table) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    meta = {
        "nodes": [_write_column(column) for column in table.nodes],
        "covariates": [_write_column(column) for column in table.covariates],
        "moderators": list(table.moderators),
        "exposure": write_label(table.exposure),
        "exposure_centre": table.exposure_centre,
        "names": [write_label(name) for name in table.names],
        "left_out": [[write_label(name), reason] for name, reason in table.dropped_columns.items()],
        "notes": list(table.notes),
        "gates": [
            [pattern.column, list(pattern.skip_values), list(pattern.nodes)]
            for pattern in table.skip_patterns
        ],
        "transposed": table.transposed,
        "weights": write_label(table.weights),
        "effective_rows": None if table.row_weights is None else float(table.row_weights.sum()),
        "compositions": [composition.to_record() for composition in table.compositions],
        "loadings": None if table.factors is None else table.factors.loadings.tolist(),
        "indicator_sources": [*map(_write_indicator_source, table.indicator_sources)],
    }
    arrays = {key: x for key, x in export_fields(table, ROW_ARRAY_KEYS).items() if x is not None}
    if table.index is not None:
        arrays["index"] = serialize_index(table.index)
    if transforms := [
        column.quantile_transform
        for column in table.columns
        if column.quantile_transform is not None
    ]:
        arrays["curves"] = np.hstack(transforms)
    if table.factors is not None and table.factors.loadings.size:
        arrays["scores"] = table.factors.scores
    return meta, arrays


def from_record(meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Table:
    records = [*meta["nodes"], *meta["covariates"]]
    knot_offsets = np.cumsum([record["knots"] for record in records])
    transforms = np.split(arrays.get("curves", np.empty((2, 0))), knot_offsets, axis=1)[:-1]
    columns = tuple(map(_read_column, records, transforms, strict=True))
    # A result saved without its rows lacks the weights and the scores.
    factors = None
    if (loadings := meta.get("loadings")) is not None:
        count = len(loadings[0])
        scores = arrays.get("scores", np.empty((len(arrays["values"]), count)))
        factors = Factors(np.array(loadings, float), scores)
    return Table(
        nodes=columns[: len(meta["nodes"])],
        values=arrays["values"],
        covariates=columns[len(meta["nodes"]) :],
        moderators=tuple(meta["moderators"]),
        exposure=read_label(meta["exposure"]),
        log_exposure=arrays.get("log_exposure"),
        names=tuple(map(read_label, meta["names"])),
        dropped_columns={read_label(name): reason for name, reason in meta["left_out"]},
        notes=tuple(meta["notes"]),
        exposure_centre=meta["exposure_centre"],
        # Format 1 has none of the keys below, nor a column's "missing" and "factor".
        skip_patterns=tuple(
            SkipPattern(index, tuple(x), tuple(nodes)) for index, x, nodes in meta.get("gates", ())
        ),
        transposed=meta.get("transposed", False),
        weights=read_label(meta.get("weights")),
        row_weights=arrays.get("row_weights"),
        compositions=tuple(map(Composition.from_record, meta.get("compositions", ()))),
        composition_values=arrays.get("shares"),
        factors=factors,
        index=deserialize_index(arrays["index"]) if "index" in arrays else None,
        indicator_sources=tuple(map(_read_indicator_source, meta.get("indicator_sources", ()))),
    )


def _write_indicator_source(source: IndicatorSource) -> dict[str, Any]:
    return {
        "name": write_label(source.name),
        "options": list(source.options),
        "separator": source.separator,
        "missing": [*map(write_label, source.missing)],
        "has_rare_options": source.has_rare_options,
    }


def _read_indicator_source(record: Mapping[str, Any]) -> IndicatorSource:
    return IndicatorSource(
        name=read_label(record["name"]),
        options=tuple(record["options"]),
        separator=record["separator"],
        missing=tuple(map(read_label, record["missing"])),
        has_rare_options=record["has_rare_options"],
    )


def _write_column(column: Column) -> dict[str, Any]:
    saved_keys = {field: key for key, field in FAMILY_OPTION_KEYS.items()}
    return {
        "name": write_label(column.name),
        "family": column.family.name,
        "options": {saved_keys.get(field, field): x for field, x in column.family.options.items()},
        "reason": column.reason,
        "levels": None if column.levels is None else [*map(write_label, column.levels)],
        "cuts": None if column.cuts is None else list(column.cuts),
        "binned": column.is_binned,
        "shift": column.shift,
        "scale": column.scale,
        "knots": 0 if column.quantile_transform is None else column.quantile_transform.shape[1],
        "per_exposure": column.per_exposure,
        "exposure_power": column.exposure_power,
        "missing": [*map(write_label, column.missing)],
        "factor": column.is_factor,
        "private_levels": list(column.private_levels),
    }


def _read_column(record: Mapping[str, Any], quantile_transform: np.ndarray) -> Column:
    options = {FAMILY_OPTION_KEYS.get(key, key): x for key, x in record["options"].items()}
    return Column(
        name=read_label(record["name"]),
        family=family(record["family"], **options),
        reason=record["reason"],
        levels=None if record["levels"] is None else tuple(map(read_label, record["levels"])),
        cuts=None if record["cuts"] is None else tuple(record["cuts"]),
        is_binned=record["binned"],
        shift=record["shift"],
        scale=record["scale"],
        quantile_transform=quantile_transform if record["knots"] else None,
        per_exposure=record["per_exposure"],
        exposure_power=record["exposure_power"],
        missing=tuple(map(read_label, record.get("missing", ()))),
        is_factor=record.get("factor", False),
        private_levels=tuple(record.get("private_levels", ())),
    )
