"""The predictor mask: which terms each column's regression may use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool
from numpy.typing import ArrayLike

from mgm_bayes.regression.pairs import Pairs
from mgm_bayes.regression.terms import Kind, Term


@dataclass(frozen=True, eq=False)
class PredictorMask:
    """`allowed[term, column]`, with the restrictions that narrow it. Each returns a new mask."""

    terms: Sequence[Term]
    node_count: int
    allowed: Bool[np.ndarray, "terms columns"]

    @classmethod
    def from_pairs(cls, pairs: Pairs, terms: Sequence[Term], column_count: int) -> Self:
        """Allow a term in a node's regression if `pairs` allows every node that it is made from.

        A covariate is regressed only to impute it, and gets no splines or products.
        """
        node_count, nodes = pairs.node_count, np.arange(pairs.node_count)
        allowed = np.ones((len(terms), column_count), bool)
        for row, term in zip(allowed, terms, strict=True):
            row[list(term.columns)] = False
            row[:node_count] = pairs.has_regression
            if term.kind in (Kind.PRODUCT, Kind.SPLINE):
                row[node_count:] = False
            for column in term.columns:
                if column < node_count and term.kind != Kind.LAG:
                    row[:node_count] &= pairs.has_estimate(column, nodes)
        return cls(terms, node_count, allowed)

    def restrict_terms(self, terms: Sequence[int] | np.ndarray, columns: ArrayLike) -> Self:
        """Keep `terms` only where `columns` is true."""
        allowed = self.allowed.copy()
        allowed[terms] &= np.asarray(columns)
        return replace(self, allowed=allowed)

    def forbid_pairs(self, is_forbidden: Bool[np.ndarray, "nodes nodes"]) -> Self:
        """Remove the edges of these pairs, and the products that would make them dependent."""
        if not is_forbidden.any():
            return self
        allowed = self.allowed.copy()
        for row, term in zip(allowed[:, : self.node_count], self.terms, strict=True):
            if term.kind == Kind.PRODUCT:
                a, b = term.columns
                row &= ~(is_forbidden[a] | is_forbidden[b] | is_forbidden[a, b])
            elif term.kind in (Kind.NEIGHBOUR, Kind.SPLINE) and term.columns[0] < self.node_count:
                row &= ~is_forbidden[term.columns[0]]
        return replace(self, allowed=allowed)
