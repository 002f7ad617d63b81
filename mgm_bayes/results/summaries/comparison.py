"""Which of two edges, or of two nodes, is the stronger."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.results import draws
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.summaries import structure

EDGE_MEASURES = ("strength", "weight")


def compare_elements(
    fit: PosteriorNetwork, first: Any, second: Any, measure: str, interval: float, groups: Any
) -> pd.Series:
    draws.compute_tail_probabilities(interval)
    a, b = _resolve_nodes(fit, first), _resolve_nodes(fit, second)
    if len(a) != len(b):
        raise InputError(
            f"Cannot compare {first!r} with {second!r}. Give two columns, or two pairs of columns."
        )
    if a == b:
        raise InputError(f"{first!r} is compared with itself. Give two different ones.")
    if len(a) == 2:
        samples = _draw_edge_measure(fit, [a, b], measure)
    else:
        samples = _draw_node_measure(fit, measure, groups)[:, a + b]
    difference = samples[:, 0] - samples[:, 1]
    lower, upper = structure.compute_interval_bounds(difference, interval)
    return pd.Series(
        {"probability": (difference > 0).mean(), "tied": (difference == 0).mean()}
        | {"difference": difference.mean(), "lower": lower, "upper": upper}
        | {"first": samples[:, 0].mean(), "second": samples[:, 1].mean()},
        name=measure,
    )


def _resolve_nodes(fit: PosteriorNetwork, element: Any) -> list[int]:
    """One node, or an edge's two. A tuple that is a column's name is that column."""
    if isinstance(element, Hashable) and (
        not isinstance(element, tuple) or element in fit.table.names
    ):
        return [fit.get_node_index(element)]
    ends = (
        [fit.get_node_index(name) for name in element] if isinstance(element, tuple | list) else []
    )
    if len(ends) != 2 or (ends[0] == ends[1] and not fit.design.pairs.is_lagged):
        raise InputError(f"{element!r} is no edge. Give two different columns, as in ('a', 'b').")
    return [int(node) for node in fit.design.pairs.orient_pair(*ends)]


def _draw_edge_measure(fit: PosteriorNetwork, edges: list[list[int]], measure: str) -> np.ndarray:
    if measure not in EDGE_MEASURES:
        raise InputError(
            f"Edges have no measure {measure!r}. {suggest_name(measure, EDGE_MEASURES)}"
        )
    ends = fit.edge_draws[:, [a * fit.design.node_count + b for a, b in edges]].toarray()
    first, second = np.transpose(ends.reshape(2, -1, 2), (2, 0, 1))
    # Each end of one edge beside each end of the other, within the same draw.
    samples = np.stack(np.broadcast_arrays(first[:, None], second), -1).reshape(-1, 2)
    return np.abs(samples) if measure == "strength" else samples


def _draw_node_measure(fit: PosteriorNetwork, measure: str, groups: Any) -> np.ndarray:
    graphs = structure.draw_graphs(fit)
    if measure in structure.PATH_MEASURES:
        return structure.measure_paths_by_node(fit, graphs)[measure]
    measures = structure.sum_edges_by_node(fit, graphs, groups)
    if measure not in measures:
        remedy = suggest_name(measure, [*measures, *structure.PATH_MEASURES])
        if groups is None and str(measure).startswith("bridge"):
            remedy = "The bridge measures need `groups`."
        raise InputError(f"Nodes have no measure {measure!r}. {remedy}")
    return measures[measure]
