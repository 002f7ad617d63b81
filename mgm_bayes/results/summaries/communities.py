"""Sets of columns that are joined more to each other than to the rest.

They maximise modularity, by NetworkX's Louvain method. It sees the sizes of the weights, so
reversing an item's scale changes nothing, and a directed edge counts in both directions.
"""

from numbers import Real

import numpy as np
import pandas as pd
from scipy import sparse

from mgm_bayes.errors import InputError
from mgm_bayes.results.network import Network

RESTARTS, DRAWS = (2, 10), (20, 200)
"""The fewest and the most graphs that are divided. Large ones get the fewest, to save time."""
EDGES_IN_RESTARTS, EDGES_IN_DRAWS = 5_000, 30_000


def detect_communities(network: Network, resolution: float = 1.0) -> pd.Series:
    """Each node's community in the selected graph, numbered from 1 by falling size."""
    sizes = np.where(network.node_selected, abs(network.node_weight), 0)
    order = np.argsort(network.positions)
    membership = partition_graph(sparse.csr_array(sizes[np.ix_(order, order)]), resolution) + 1
    return pd.Series(membership, network.labels[network.positions[order]], name="community")


def compute_coassignment(
    network: Network, graphs: sparse.csr_array, resolution: float = 1.0
) -> pd.DataFrame:
    """For each pair of nodes, the share of (draws, nodes²) `graphs` with both in one community."""
    graphs, nodes = abs(graphs), network.design.node_count
    count = min(
        graphs.shape[0], _count_within_budget(graphs.nnz / graphs.shape[0], EDGES_IN_DRAWS, DRAWS)
    )
    shared = np.zeros((nodes, nodes))
    for draw in np.linspace(0, graphs.shape[0] - 1, count).astype(int):
        graph = graphs[[draw]].reshape(nodes, nodes)
        membership = partition_graph(graph, resolution, seeds=[int(draw)])
        shared += membership[:, None] == membership
    retained = np.sort(network.positions)
    return network.label_matrix(shared / count).iloc[retained, retained]


def partition_graph(
    sizes: sparse.sparray, resolution: float = 1.0, seeds: list[int] | None = None
) -> np.ndarray:
    """The best division found from any of the seeds, numbered from 0 by falling size."""
    import networkx

    if not (isinstance(resolution, Real) and 0 < resolution < np.inf):
        raise InputError(f"resolution is {resolution!r}; give a number above 0, such as 1.")
    edges = sparse.triu(sizes + sizes.T, 1).tocsr()
    edges.eliminate_zeros()
    membership = np.arange(edges.shape[0])
    if not edges.nnz:
        return membership
    graph, method = networkx.from_scipy_sparse_array(edges), networkx.community
    partitions = [
        method.louvain_communities(graph, resolution=resolution, seed=seed)
        for seed in seeds or range(_count_within_budget(edges.nnz, EDGES_IN_RESTARTS, RESTARTS))
    ]
    if len(partitions) > 1:
        partitions.sort(key=lambda parts: -method.modularity(graph, parts, resolution=resolution))
    for number, part in enumerate(sorted(partitions[0], key=lambda part: (-len(part), min(part)))):
        membership[list(part)] = number
    return membership


def _count_within_budget(edges: float, budget: int, bounds: tuple[int, int]) -> int:
    return int(np.clip(budget / max(edges, 1), *bounds))
