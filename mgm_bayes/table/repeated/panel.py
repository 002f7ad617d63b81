"""A table of repeated measures: its rows have occasions, and its columns are states or traits."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.families import family
from mgm_bayes.table import inference
from mgm_bayes.table.columns import Column, Table
from mgm_bayes.table.parsed_column import ParsedColumn
from mgm_bayes.table.repeated.occasions import PanelIndex, read_subjects, read_times
from mgm_bayes.table.roles import PanelSpec

TREND = "the trend along the time"


@dataclass(frozen=True, kw_only=True)
class Panel(Table):
    panel_spec: PanelSpec
    panel_index: PanelIndex
    subjects: tuple[Hashable, ...]
    """Their names, in the order of `panel_index.subject_index`. Rows without a name come after."""
    fixed_nodes: tuple[int, ...] = ()
    """The moderators that nothing predicts: a trait, or the time."""

    @classmethod
    def from_table(
        cls,
        table: Table,
        panel_spec: PanelSpec,
        panel_index: PanelIndex,
        subjects: tuple[Hashable, ...],
    ) -> Panel:
        base = {field.name: getattr(table, field.name) for field in fields(table)}
        return cls(**base, panel_spec=panel_spec, panel_index=panel_index, subjects=subjects)

    def select_rows(self, rows: np.ndarray) -> Panel:
        panel_index = self.panel_index.select_rows(rows)
        return replace(super().select_rows(rows), panel_index=panel_index)  # type: ignore[call-arg, return-value]


def count_varying_nodes(panel: Panel) -> int:
    """Count the nodes that vary within some subject."""
    values = pd.DataFrame(panel.values[:, : len(panel.nodes)])
    by_subject = values.groupby(panel.panel_index.subject_index)
    return int((by_subject.max() > by_subject.min()).any().sum())


def build_panel_index(
    keys: Mapping[Hashable, pd.Series], row_labels: pd.Index, spec: PanelSpec
) -> tuple[PanelIndex, list[Hashable]]:
    """Return the index and the subjects' names, from `keys`, the columns that `spec` names."""
    subject_index = np.zeros(len(row_labels), int)
    subjects: list[Hashable] = []
    if spec.subject is not None:
        subject_index, subjects = read_subjects(keys[spec.subject])
    times = read_times([keys[name] for name in spec.time], len(row_labels))
    panel_index = PanelIndex.from_times(subject_index, times)
    validate_unique_occasions(panel_index, keys, row_labels, spec)
    if spec.time and not (panel_index.find_earlier_rows(spec.lags) >= 0).any():
        raise InputError(
            f"No row comes {spec.lags} step(s) after another in {list(spec.time)}, so there is "
            "no past to use. Check `time`, `subject` and `lags`."
        )
    return panel_index, subjects


def validate_unique_occasions(
    panel_index: PanelIndex,
    keys: Mapping[Hashable, pd.Series],
    row_labels: pd.Index,
    spec: PanelSpec,
) -> None:
    """Raise `InputError` if two rows have the same subject and time."""
    if not len(rows := panel_index.find_duplicate_rows()):
        return
    occasions = np.column_stack([panel_index.subject_index, panel_index.times])[rows]
    first, second = row_labels[rows[(occasions == occasions[0]).all(1)][:2]].tolist()
    values = " and ".join(f"{name!r} {series.iloc[rows[0]]}" for name, series in keys.items())
    remedy = "name the `subject`" if spec.subject is None else "give `time` as a day and a beep"
    raise InputError(
        f"Rows {first!r} and {second!r} both have {values}. Remove one of them, or {remedy}."
    )


def is_time_derived(panel: Panel, column: Column) -> bool:
    return column.name in (*panel.panel_spec.time, *map(_format_trend_name, panel.panel_spec.time))


def encode_time_column(panel: Panel, column: Column, panel_index: PanelIndex) -> np.ndarray:
    """The encoded cells of such a column. An unknown time is at its mean."""
    times = panel.panel_spec.time
    index = [*times, *map(_format_trend_name, times)].index(column.name)
    return np.nan_to_num(
        column.encode_numbers(np.hstack([panel_index.times, panel_index.elapsed_time])[:, index])
    )


def _format_trend_name(time: Hashable) -> str:
    return f"trend in {time}"


def add_time_columns(panel: Panel, time_moderators: Sequence[Hashable]) -> Panel:
    """A trend in each part of the time as a covariate, and a moderating part as a node."""
    panel_index, node_count, rows = (
        panel.panel_index,
        len(panel.nodes),
        pd.RangeIndex(len(panel.values)),
    )

    def build_columns(name: Hashable, x: np.ndarray, reason: str) -> list[Column]:
        cells = ParsedColumn(name, rows, x)
        return (
            [inference.build_linear_column(cells, family("gaussian"), reason)]
            if len(cells.distinct_values) > 1
            else []
        )

    moderators, trends = [], []
    for name, times, elapsed in zip(
        panel.panel_spec.time, panel_index.times.T, panel_index.elapsed_time.T, strict=True
    ):
        trends += build_columns(_format_trend_name(name), elapsed, TREND)
        moderators += (
            build_columns(name, times, "the time, which moderates")
            if name in time_moderators
            else []
        )
    added = [
        [encode_time_column(panel, column, panel_index) for column in part]
        for part in (moderators, trends)
    ]
    base_values = panel.values.T
    return replace(
        panel,
        nodes=(*panel.nodes, *moderators),
        covariates=(*panel.covariates, *trends),
        values=np.array(
            [*base_values[:node_count], *added[0], *base_values[node_count:], *added[1]]
        ).T,
        names=(*panel.names, *(column.name for column in moderators)),
        moderators=(*panel.moderators, *range(node_count, node_count + len(moderators))),
        fixed_nodes=tuple(range(node_count, node_count + len(moderators))),
        skip_patterns=tuple(
            replace(
                pattern, column=pattern.column + len(moderators) * (pattern.column >= node_count)
            )
            for pattern in panel.skip_patterns
        ),
    )
