"""The prior log odds of each edge: an offset, plus a learned coefficient of the pair's covariate.

The covariate is a factor. It has one level under the default prior, and one for each pair of
families with rates by family. A pair of fixed probability has no level, only an offset.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.families import family
from mgm_bayes.regression.priors import Laplace, Prior, SpikeSlab
from mgm_bayes.table.columns import Table

FORCED_LOG_ODDS = 1e30
"""Of probability 1. It is finite so that it can be multiplied by zero."""
FIXED = -1
"""The level of a pair whose log odds have no learned coefficient."""


@dataclass(frozen=True)
class EdgePrior:
    """log odds[a, b] = offset[a, b] + coefficients[level[a, b]], or the offset alone if `FIXED`."""

    offset: Float[np.ndarray, "nodes nodes"]
    level: Int[np.ndarray, "nodes nodes"]

    @classmethod
    def from_prior(cls, prior: Prior, table: Table) -> Self:
        shape = (len(table.nodes),) * 2
        edges = cls(np.zeros(shape, np.float32, order="F"), np.zeros(shape, np.int8, order="F"))
        if (probability := get_common_probability(prior)) is not None:
            edges._fix_probability(np.s_[:, :], probability)
        if isinstance(prior, SpikeSlab):
            if isinstance(prior.inclusion, Mapping | str):
                edges._group_by_family(table, prior.inclusion)
            edges._fix_edges(table, prior.edges or {})
        return edges

    @property
    def coefficient_count(self) -> int:
        return int(self.level.max()) + 1

    @property
    def is_forbidden(self) -> Bool[np.ndarray, "nodes nodes"]:
        """Whether two different nodes have an edge probability of zero."""
        is_forbidden = self.offset <= -FORCED_LOG_ODDS
        np.fill_diagonal(is_forbidden, False)
        return is_forbidden

    def _fix_probability(self, index: tuple | np.ndarray, probability: float) -> None:
        self.offset[index], self.level[index] = to_log_odds(probability), FIXED

    def _group_by_family(self, table: Table, inclusion: Mapping | str) -> None:
        names = np.array([node.family.name for node in table.nodes])
        codes = np.unique(names, return_inverse=True)[1].astype(np.int16)
        larger, smaller = np.maximum.outer(codes, codes), np.minimum.outer(codes, codes)
        self.level[:] = larger * (larger + 1) // 2 + smaller
        for pair, probability in inclusion.items() if isinstance(inclusion, Mapping) else ():
            is_match = np.outer(*(_match_family(names, name) for name in pair))
            self._fix_probability(is_match | is_match.T, probability)

    def _fix_edges(self, table: Table, edges: Mapping[tuple[Hashable, Hashable], float]) -> None:
        indices = {node.name: index for index, node in enumerate(table.nodes)}
        for (a, b), probability in edges.items():
            _validate_edge(table, a, b)
            if a in indices and b in indices:
                pair = [indices[a], indices[b]]
                self._fix_probability((pair, pair[::-1]), probability)


def to_log_odds(probability: float) -> float:
    return float(np.clip(special.logit(probability), -FORCED_LOG_ODDS, FORCED_LOG_ODDS))


def get_common_probability(prior: Prior) -> float | None:
    """Return the inclusion probability that `prior` fixes for all terms, if it does."""
    if isinstance(prior, Laplace):
        return 1.0
    return None if isinstance(prior.inclusion, Mapping | str | None) else float(prior.inclusion)


def _match_family(names: np.ndarray, name: str) -> np.ndarray:
    if not (is_match := names == family(name).name).any():
        fitted = ", ".join(sorted(set(names)))
        raise InputError(
            f"The prior sets a rate for {name!r}, which no column has. The families are: "
            f"{fitted}. Declare it in `families`, or drop that rate."
        )
    return is_match


def _validate_edge(table: Table, a: Hashable, b: Hashable) -> None:
    if a == b:
        raise InputError(f"The prior joins {a!r} to itself; an edge needs two columns.")
    for name in (a, b):
        if name not in table.names:
            remedy = suggest_name(name, table.names)
            raise InputError(f"The prior names {name!r}, which is not a node. {remedy}")
