"""A `Panel` divided among its networks: the states within subjects, and the traits between them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.repeated.between import build_between_table
from mgm_bayes.regression.repeated.designs import PanelDesign
from mgm_bayes.table.columns import Table
from mgm_bayes.table.repeated.occasions import MIN_SUBJECTS
from mgm_bayes.table.repeated.panel import Panel

TRAIT = "constant within each subject; its edges are between subjects"
NO_BETWEEN_VARIANCE = "no measurable variance between subjects"


def build_designs(panel: Panel) -> dict[str, Design]:
    """Under "within", and as far as they exist "lagged", "lagged 2", ... and "between"."""
    by_subject = pd.DataFrame(panel.values).groupby(panel.panel_index.subject_index)
    is_trait = (by_subject.nunique() <= 1).all().to_numpy() & (panel.panel_spec.subject is not None)
    for composition in panel.compositions:
        is_trait[list(composition.nodes)] = is_trait[list(composition.nodes)].all()
    is_moderator = np.isin(np.arange(len(panel.columns)), panel.moderators)
    states = np.flatnonzero(~is_trait)
    if len(np.setdiff1d(states[states < len(panel.nodes)], panel.fixed_nodes)) < 2:
        raise InputError(
            f"Fewer than two columns vary within {panel.panel_spec.subject!r}, so there is no "
            "network within subjects. Keep one row for each, and give `subject=False`."
        )
    between: dict[str, Design] = {}
    if panel.panel_index.subject_count >= MIN_SUBJECTS:
        table = _select_columns(*build_between_table(panel, is_trait), NO_BETWEEN_VARIANCE)
        if len(table.nodes) >= 2:
            between["between"] = Design(_drop_time_columns(table, panel))
        else:
            note = "Fewer than two columns vary between subjects, so there is no `fit.between`."
            panel = replace(panel, notes=(*panel.notes, note))
    fixed = sorted({*panel.fixed_nodes, *np.flatnonzero(is_trait & is_moderator).tolist()})
    within = _select_columns(panel, np.flatnonzero(~is_trait | is_moderator).tolist(), TRAIT)
    retained = [node.name for node in within.nodes]
    within = replace(
        within, fixed_nodes=tuple(retained.index(panel.nodes[index].name) for index in fixed)
    )
    designs: dict[str, Design] = {"within": PanelDesign.from_panel(within)}
    if panel.panel_spec.time:
        lagged_panel = _select_columns(panel, np.setdiff1d(states, fixed).tolist(), TRAIT)
        lagged_panel = _drop_time_columns(
            replace(lagged_panel, moderators=(), fixed_nodes=(), notes=()), panel
        )
        for lag in range(1, panel.panel_spec.lags + 1):
            designs["lagged" if lag == 1 else f"lagged {lag}"] = PanelDesign.from_panel(
                lagged_panel, lag
            )
    return designs | between


def _select_columns[SomeTable: Table](
    table: SomeTable, selected: Sequence[int], reason: str
) -> SomeTable:
    """Return `table` with the `selected` columns. The other nodes are dropped for `reason`."""
    new_index, nodes = {old: new for new, old in enumerate(selected)}, len(table.nodes)
    patterns = [
        replace(
            pattern,
            column=new_index[pattern.column],
            nodes=tuple(new_index[index] for index in pattern.nodes if index in new_index),
        )
        for pattern in table.skip_patterns
        if pattern.column in new_index
    ]
    is_kept = np.isin(table.parts, selected)
    dropped = [node.name for index, node in enumerate(table.nodes) if index not in new_index]
    return replace(
        table,
        nodes=tuple(table.columns[index] for index in selected if index < nodes),
        covariates=tuple(table.columns[index] for index in selected if index >= nodes),
        values=table.values[:, selected],
        moderators=tuple(new_index[index] for index in table.moderators if index in new_index),
        dropped_columns=table.dropped_columns | dict.fromkeys(dropped, reason),
        skip_patterns=tuple(patterns),
        compositions=tuple(
            replace(composition, nodes=tuple(new_index[index] for index in composition.nodes))
            for composition in table.compositions
            if set(composition.nodes) <= new_index.keys()
        ),
        composition_values=None
        if table.composition_values is None or not is_kept.any()
        else table.composition_values[:, is_kept],
    )


def _drop_time_columns[SomeTable: Table](table: SomeTable, panel: Panel) -> SomeTable:
    names = tuple(name for name in table.names if name not in panel.panel_spec.time)
    dropped = {name: reason for name, reason in table.dropped_columns.items() if name in names}
    return replace(table, names=names, dropped_columns=dropped)
