"""Summaries of whole graphs: each node's centrality, and the number of edges."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import sparse

from mgm_bayes.results import draws
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.summaries import paths
from mgm_bayes.results.summaries.groups import resolve_groups

PATH_MEASURES = ("closeness", "betweenness")
NodeDraws = dict[str, Float[np.ndarray, "draws nodes"]]


def estimate_centrality(fit: PosteriorNetwork, interval: float, groups: Any = None) -> pd.DataFrame:
    draws.compute_tail_probabilities(interval)
    graphs = draw_graphs(fit)
    measures = sum_edges_by_node(fit, graphs, groups) | measure_paths_by_node(fit, graphs)
    table: dict[str, np.ndarray] = {}
    for name, samples in measures.items():
        lower, upper = compute_interval_bounds(samples, interval)
        table |= {name: samples.mean(0), f"{name}_lower": lower, f"{name}_upper": upper}
    # The probabilities come from every sweep, so they give the mean degree more precisely.
    support = fit.select_unique_pairs(~np.eye(fit.design.node_count, dtype=bool)) * fit.node_support
    table["degree"] = support.sum(0) + support.sum(1)
    frame = pd.DataFrame(table, index=fit.positions)
    return frame.reindex(range(len(fit.labels)), fill_value=0.0).set_axis(fit.labels)


def estimate_edge_count(fit: PosteriorNetwork, interval: float) -> pd.Series:
    lower, upper = compute_interval_bounds(np.diff(draw_graphs(fit).indptr), interval)
    mean = fit.node_support.sum(where=fit.design.pairs.listed_mask)
    return pd.Series({"mean": mean, "lower": lower, "upper": upper}, name="edges")


def compute_interval_bounds(drawn: np.ndarray, interval: float) -> np.ndarray:
    """A central interval along the first axis. Its ends are draws, so counts stay whole."""
    return np.quantile(
        drawn, draws.compute_tail_probabilities(interval), axis=0, method="inverted_cdf"
    )


def draw_graphs(fit: PosteriorNetwork) -> sparse.csr_array:
    """Draws of the weights of the edges that count as present."""
    ends = fit.edge_draws
    if fit.negligible:
        ends = ends * (
            abs(draws.collect_nodewise_draws(fit.design, fit.posterior, scaled=False))
            > fit.negligible
        )
    graphs = draws.draw_symmetrized_graphs(ends)
    graphs.eliminate_zeros()
    return graphs


def sum_edges_by_node(
    fit: PosteriorNetwork, graphs: sparse.csr_array, groups: Any = None
) -> NodeDraws:
    """The measures that are sums over a node's edges. Its edge to itself is in none of them."""
    entries, nodes = graphs.tocoo(), fit.design.node_count
    source, target = np.divmod(entries.col, nodes)
    size = np.abs(entries.data) * (source != target)
    # An edge with no sign neither raises nor lowers its neighbour on the whole.
    influence = entries.data * (source != target) * fit.node_signed[source, target]

    def sum_edges(values: np.ndarray, *ends: np.ndarray) -> np.ndarray:
        cells = (entries.row * nodes + end for end in ends or (source, target))
        sums = [np.bincount(cell, values, graphs.shape[0] * nodes) for cell in cells]
        return np.sum(sums, 0, float).reshape(-1, nodes)

    measures = {"degree": sum_edges(size > 0), "strength": sum_edges(size)}
    measures["expected_influence"] = sum_edges(influence)
    if fit.directed:
        for way, end in (("in", target), ("out", source)):
            measures[f"{way}_strength"] = sum_edges(size, end)
            measures[f"{way}_influence"] = sum_edges(influence, end)
    if groups is not None:
        group = pd.factorize(resolve_groups(fit, groups).reindex(fit.labels))[0][fit.positions]
        across = (group[source] != group[target]) & (group[source] >= 0) & (group[target] >= 0)
        measures["bridge_strength"] = sum_edges(size * across)
        measures["bridge_influence"] = sum_edges(influence * across)
    return measures


def measure_paths_by_node(fit: PosteriorNetwork, graphs: sparse.csr_array) -> NodeDraws:
    measures = paths.compute_path_measures(
        graphs, fit.design.node_count, fit.design.pairs.is_lagged
    )
    return dict(zip(PATH_MEASURES, measures, strict=True))
