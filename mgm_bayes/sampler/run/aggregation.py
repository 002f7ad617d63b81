"""Pairs and triples of nodes, each estimated from every regression that holds it."""

import numpy as np
from jaxtyping import Float

from mgm_bayes.regression import symmetrization
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.terms import Kind

type ByRegression = Float[np.ndarray, "terms columns"]


class EdgeAggregator:
    """Packs the probabilities of terms into one vector: the pairs, and then the triples."""

    def __init__(self, design: Design) -> None:
        self.design, self.node_count = design, design.node_count
        self.is_packed = design.pairs.listed_mask
        self.pair_count = int(self.is_packed.sum())
        moderators = design.table.moderators
        entries = [
            (term, node, *sorted((*columns, node), key=lambda n: (n not in moderators, n)))
            for term in design.find_terms(Kind.PRODUCT).tolist()
            for columns in [design.terms[term].columns]
            for node in np.flatnonzero(design.mask.allowed[term]).tolist()
        ]
        table = np.array(entries, int).reshape(-1, 5)
        self.product_entries = table[:, 0], table[:, 1]
        self.triples, self.triple_index = np.unique(table[:, 2:], axis=0, return_inverse=True)
        splines = [pair for pair in design.spline_terms.items() if pair[0] < self.node_count]
        self.spline_nodes, self.spline_terms = np.array(splines, int).reshape(-1, 2).T

    def _select_splines(self, by_regression: ByRegression) -> Float[np.ndarray, "nodes nodes"]:
        """Put each spline term's row at the index of its node."""
        square = np.zeros((self.node_count, self.node_count), np.float32)
        square[self.spline_nodes] = by_regression[self.spline_terms, : self.node_count]
        return square

    def pack(self, probability: ByRegression, or_rule_weight: ByRegression | None) -> np.ndarray:
        square = symmetrization.symmetrize_probability(
            self.design.pairs,
            probability[: self.node_count, : self.node_count],
            None if or_rule_weight is None else self._select_splines(or_rule_weight),
        )
        totals = np.bincount(self.triple_index, probability[self.product_entries])
        triples = totals / np.bincount(self.triple_index)
        return np.concatenate([square[self.is_packed], triples], dtype=np.float32)

    def compute_batch_weight(self, scan_counts: np.ndarray) -> np.ndarray:
        """For each pair and triple, the geometric mean of its regressions' scan counts."""
        if (scan_counts == 1).all():
            return np.ones((), np.float32)
        roots = np.sqrt(scan_counts[: self.node_count], dtype=np.float32)
        square = np.where(self.design.pairs.two_estimate_mask, roots[:, None], roots) * roots
        triples = roots[self.triples[:, 1:]].prod(1)
        return np.concatenate([square[self.is_packed], triples], dtype=np.float32)

    def unpack(self, packed: np.ndarray, dtype: type = float) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrix of pairs, and the triples."""
        square: np.ndarray = np.zeros((self.node_count, self.node_count), dtype)
        square[self.is_packed] = packed[: self.pair_count]
        if not self.design.pairs.is_lagged:  # in place, as a wide table has no room for a copy
            square.T[self.is_packed] = packed[: self.pair_count]
        return square, packed[self.pair_count :].astype(float)

    def compute_spline_probability(
        self, edge_probability: np.ndarray, nodewise: ByRegression
    ) -> np.ndarray:
        if not self.design.spline_terms:
            return np.zeros(edge_probability.shape)
        splines = self._select_splines(nodewise)
        edges = nodewise[: self.node_count, : self.node_count]
        return symmetrization.compute_spline_probability(
            self.design.pairs, edge_probability, edges, splines
        )
