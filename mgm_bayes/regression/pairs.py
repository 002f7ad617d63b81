"""Which regressions estimate each pair of nodes, and how their estimates make one edge.

A *nodewise* matrix is indexed [predictor, response]. An *edge* matrix has one value for each edge,
at both [a, b] and [b, a], except across a lag, where those are different edges.
"""

from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from scipy import sparse

type Nodes = int | np.ndarray
"""A node's index, or an array of them. Two such arguments broadcast against each other."""


class Pairs:
    """The pairs of nodes of one network. Each is estimated by two regressions, one, or none.

    Parameters
    ----------
    node_count
        The number of nodes.
    is_lagged
        Whether predictors are earlier values. Then every ordered pair is an edge of its own, with
        one regression, and a node may be joined to itself.
    tiers
        Each node's rank. A node is regressed on those of its own tier and of lower ones.
    has_regression
        Whether each node is a response. By default all are.
    """

    def __init__(
        self,
        node_count: int,
        is_lagged: bool = False,
        tiers: Int[np.ndarray, " nodes"] | None = None,
        has_regression: Bool[np.ndarray, " nodes"] | None = None,
    ) -> None:
        self.node_count, self.is_lagged = node_count, is_lagged
        self.tiers = np.zeros(node_count, int) if tiers is None else tiers
        self.has_regression = np.full(
            node_count, True if has_regression is None else has_regression
        )
        self.has_directed_edges = is_lagged or bool(np.ptp(self.tiers))
        self._is_symmetric = not self.has_directed_edges and bool(self.has_regression.all())
        self._grid = np.ogrid[:node_count, :node_count]

    def has_estimate(self, predictor: Nodes, response: Nodes) -> np.ndarray:
        """Whether the regression of `response` estimates its edge with `predictor`."""
        is_earlier = self.is_lagged | (self.tiers[predictor] <= self.tiers[response])
        is_distinct = self.is_lagged | (predictor != response)
        return self.has_regression[response] & is_earlier & is_distinct

    def has_two_estimates(self, a: Nodes, b: Nodes) -> np.ndarray:
        """Whether [a, b] and [b, a] of a nodewise matrix estimate the same edge."""
        return self.has_estimate(a, b) & self.has_estimate(b, a) & (not self.is_lagged)

    def is_fitted(self, a: Nodes, b: Nodes) -> np.ndarray:
        """Whether any regression estimates the edge."""
        return self.has_estimate(*self.orient_pair(a, b))

    def is_directed(self, a: Nodes, b: Nodes) -> np.ndarray:
        """Whether the edge runs from an earlier node to a later one."""
        return self.is_lagged | (self.tiers[a] != self.tiers[b])

    def is_listed(self, source: Nodes, target: Nodes) -> np.ndarray:
        """Whether this is the one entry of an edge matrix that lists the edge."""
        is_repeat = self.has_two_estimates(source, target) & (source > target)
        return self.has_estimate(source, target) & ~is_repeat

    def orient_pair(self, a: Nodes, b: Nodes) -> tuple[np.ndarray, np.ndarray]:
        """Return the edge's source and target, in the order in which it is listed."""
        is_kept = self.is_lagged | self.is_listed(a, b)
        return np.where(is_kept, a, b), np.where(is_kept, b, a)

    def get_flat_index(self, a: Nodes, b: Nodes) -> np.ndarray:
        """Return the index of the listed entry in a raveled matrix: the column of its draws."""
        source, target = self.orient_pair(a, b)
        return source.astype(np.int64) * self.node_count + target

    def list_estimates(self, a: int, b: int) -> list[tuple[int, int]]:
        """Return the (predictor, response) of each regression that estimates the edge."""
        candidates = [(a, b)] if self.is_lagged else [(a, b), (b, a)]
        return [candidate for candidate in candidates if self.has_estimate(*candidate)]

    @property
    def listed_mask(self) -> Bool[np.ndarray, "nodes nodes"]:
        """`is_listed` for every entry."""
        if self._is_symmetric:
            return ~np.tri(self.node_count, dtype=bool)
        return self.is_listed(*self._grid)

    @cached_property
    def two_estimate_mask(self) -> Bool[np.ndarray, "#nodes #nodes"]:
        """`has_two_estimates` for every entry off the diagonal; of shape (1, 1) if all agree."""
        if self._is_symmetric or self.is_lagged:
            return np.full((1, 1), self._is_symmetric)
        return self.has_two_estimates(*self._grid)

    @cached_property
    def count(self) -> int:
        """The number of possible edges."""
        return int(np.count_nonzero(self.listed_mask))

    def select_listed(self, mask: Bool[np.ndarray, "nodes nodes"]) -> np.ndarray:
        """Clear the entries of an edge matrix that repeat an edge, or are none."""
        return mask & self.listed_mask

    def mirror_listed[M: (np.ndarray, sparse.csr_array)](self, listed: M) -> M:
        """Return the edge matrix, from a matrix that is zero except at listed entries."""
        return listed if self.is_lagged else listed + listed.T

    def symmetrize_estimates(
        self, nodewise: Shaped[np.ndarray, "*draws size size"], nodes: np.ndarray | None = None
    ) -> Float[np.ndarray, "*draws size size"]:
        """Return the edge matrix: for each pair, the mean over the regressions that estimate it.

        Parameters
        ----------
        nodewise
            Indexed [..., predictor, response].
        nodes
            The node of each row and column, if a node has several.
        """
        if self.is_lagged:
            return nodewise
        if self._is_symmetric:
            return (nodewise + nodewise.swapaxes(-1, -2)) / 2
        a, b = self._grid if nodes is None else (nodes[:, None], nodes)
        estimates = np.where(self.has_estimate(a, b), nodewise, 0)
        total = estimates + estimates.swapaxes(-1, -2)
        return np.where(self.has_two_estimates(a, b), total / 2, total)
