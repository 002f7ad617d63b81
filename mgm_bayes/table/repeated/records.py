"""What a `Panel` adds to a table's record."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mgm_bayes.table import records
from mgm_bayes.table.columns import Table
from mgm_bayes.table.records import read_label, write_label
from mgm_bayes.table.repeated.occasions import PanelIndex
from mgm_bayes.table.repeated.panel import Panel
from mgm_bayes.table.roles import PanelSpec


def to_record(table: Table, rows: bool = True) -> tuple[dict[str, Any], dict[str, Any]]:
    """Of any table. Without `rows`, it names no subject and has no time."""
    meta, arrays = records.to_record(table)
    if not isinstance(table, Panel):
        return meta, arrays
    panel_spec = table.panel_spec
    meta["study"] = {
        "subject": write_label(panel_spec.subject),
        "time": [*map(write_label, panel_spec.time)],
        "lags": panel_spec.lags,
        "found": list(panel_spec.detected_roles),
        "subjects": panel_spec.subject_count,
        "missing": [
            [write_label(x), [*map(write_label, codes)]] for x, codes in panel_spec.missing.items()
        ],
        "fixed": list(table.fixed_nodes),
    }
    if rows:
        panel_index = table.panel_index
        meta["occasions"] = {
            "step": panel_index.step,
            "schedule": list(panel_index.schedule),
            "names": [*map(write_label, table.subjects)],
        }
        arrays |= {"who": panel_index.subject_index, "times": panel_index.times}
    return meta, arrays


def from_record(meta: Mapping[str, Any], arrays: Mapping[str, Any]) -> Table:
    table = records.from_record(meta, arrays)
    if not (panel_record := meta.get("study")):
        return table
    time = tuple(map(read_label, panel_record["time"]))
    panel_spec = PanelSpec(
        subject=read_label(panel_record["subject"]),
        time=time,
        lags=panel_record["lags"],
        detected_roles=tuple(panel_record["found"]),
        subject_count=panel_record["subjects"],
        missing={
            read_label(name): tuple(map(read_label, codes))
            for name, codes in panel_record.get("missing", ())
        },
    )
    panel_index: Any = None  # for a result that was saved without its rows
    names: tuple = ()
    if index_record := meta.get("occasions"):
        panel_index = PanelIndex(
            arrays["who"], arrays["times"], index_record["step"], tuple(index_record["schedule"])
        )
        names = tuple(map(read_label, index_record["names"]))
    panel = Panel.from_table(table, panel_spec, panel_index, names)
    return replace(panel, fixed_nodes=tuple(panel_record["fixed"]))
