"""Closeness and betweenness in draws of the graph. An edge's length is 1 / |weight|."""

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse import csgraph

MIN_DRAWS = 39
"""The range of this many draws is a 95% interval."""
PATH_BUDGET = 2_000_000
"""Shortest paths found in all, unless that leaves fewer than `MIN_DRAWS`."""
ORIGINS = 512
"""With more nodes, each draw follows the paths from a fresh sample of this many."""


def compute_path_measures(
    graphs: sparse.csr_array, nodes: int, directed: bool
) -> Float[np.ndarray, "2 draws nodes"]:
    """Closeness and betweenness, for evenly spaced rows of `draws.draw_symmetrized_graphs`."""
    total, origins = graphs.shape[0], min(nodes, ORIGINS)
    count = min(max(PATH_BUDGET // (nodes * origins), MIN_DRAWS), total)
    rng, measures = np.random.default_rng(0), np.empty((2, count, nodes))
    for draw in range(count):
        row = draw * total // count
        edges = slice(*graphs.indptr[row : row + 2])
        ends = np.divmod(graphs.indices[edges].astype(np.int32), np.int32(nodes))
        lengths = sparse.csr_array((1 / np.abs(graphs.data[edges]), ends), shape=(nodes, nodes))
        # Paths are followed backwards, so that closeness is how readily a node reaches the rest.
        lengths = lengths.T if directed else lengths + lengths.T
        selected = rng.permutation(nodes)[:origins]
        distance, parent = csgraph.dijkstra(lengths, indices=selected, return_predecessors=True)
        distance[np.arange(origins), selected] = np.inf
        measures[0, draw] = (1 / distance).sum(0) / (nodes - 1)
        measures[1, draw] = _count_descendants(parent).sum(0) / (1 if directed else 2)
    return measures * (nodes / origins)


def _count_descendants(parent: np.ndarray) -> np.ndarray:
    """In each row's tree of shortest paths, how many nodes lie beyond each one but the root.

    Weights are continuous, so no two paths tie. Each round doubles the generations counted.
    """
    size, nodes = parent.size, parent.shape[1]
    reached = parent >= 0
    ancestor = np.where(reached, parent + np.arange(0, size, nodes)[:, None], size)
    ancestor, subtree_size = np.append(ancestor, size), np.ones(size + 1)
    while (ancestor < size).any():
        subtree_size += np.bincount(ancestor, subtree_size, size + 1)
        ancestor = ancestor[ancestor]
    return (subtree_size[:-1].reshape(parent.shape) - 1) * reached
