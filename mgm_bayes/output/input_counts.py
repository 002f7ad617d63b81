"""Counts of the user's own table, which exclude the columns that the model derives."""

from collections.abc import Hashable

import numpy as np

from mgm_bayes.results.network import Network
from mgm_bayes.support.labels import pluralize
from mgm_bayes.table.columns import Column, Table
from mgm_bayes.table.repeated.panel import Panel, is_time_derived


def collect_nodes(result: Network) -> dict[Hashable, Column]:
    """The nodes of all networks of `result`, each as the first network that has it encodes it."""
    nodes: dict[Hashable, Column] = {}
    for network in result.networks.values():
        for column in network.table.nodes:
            nodes.setdefault(column.name, column)
    return nodes


def list_user_covariates(table: Table) -> list[Column]:
    """The covariates that are not derived from the exposure, the time or a hidden factor."""
    return [
        column
        for column in table.covariates
        if not (column.exposure_power or column.is_factor)
        and not (isinstance(table, Panel) and is_time_derived(table, column))
    ]


def describe_missing_values(result: Network) -> list[str]:
    """Sentences on the missing values of the nodes and user covariates of `result.table`."""
    table = result.table
    covariates = {column.name for column in list_user_covariates(table)}
    time_names = table.panel_spec.time if isinstance(table, Panel) else ()
    indices = [
        index
        for index, column in enumerate(table.columns)
        if column.name in covariates or (index < len(table.nodes) and column.name not in time_names)
    ]
    row_count, missing_counts = table.row_count, table.summary.missing_counts[indices]
    if not missing_counts.any():
        return []
    most_incomplete = table.columns[indices[missing_counts.argmax()]].name
    scope = "fitted within subjects" if "between" in result.other_networks else "fitted"
    sentences = [
        f"In the {pluralize(len(indices), 'column')} {scope}, {missing_counts.sum():,} of "
        f"{row_count * len(indices):,} cells were missing, most of all in {most_incomplete!r} "
        f"({missing_counts.max() / row_count:.1%} of it)."
    ]
    if table.has_rows:
        fixed = table.fixed_nodes if isinstance(table, Panel) else ()
        responses = np.delete(table.values[:, : len(table.nodes)], fixed, 1)
        if empty_row_count := int(np.isnan(responses).all(1).sum()):
            sentences.append(
                f"{pluralize(empty_row_count, 'row')} had no observed variable, which left "
                f"{row_count - empty_row_count:,} with data."
            )
    return [*sentences, "Partly observed rows were kept."]
