"""Terms: the groups of features that enter or leave a node's regression together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from mgm_bayes.regression.splines import Spline

Features = Float[np.ndarray, "width rows"]


class Sources(NamedTuple):
    """What terms are made from, with an entry for each column. A missing value is NaN."""

    linear: Sequence[Features]
    levels: Sequence[Features] = ()
    """For repeated measures: the intercept of each row's subject."""
    past: Mapping[int, Sequence[Features]] = {}
    """By lag."""


class Kind(StrEnum):
    NEIGHBOUR = "neighbour"
    COVARIATE = "covariate"
    INTERCEPT = "intercept"
    PRODUCT = "product"
    SPLINE = "curve"
    LEVEL = "level"
    LAG = "lag"
    VARIATION = "variation"


@dataclass(frozen=True, eq=False)
class Term:
    """By default, one column as it is: a linear term, or an effect for each of its levels."""

    kind: Kind
    columns: tuple[int, ...]
    """What it is made from."""
    width: int
    selected: bool
    """Whether the data decide if it is in a regression. If not, it always is."""

    orthogonal = True
    """Whether its features are uncorrelated on complete rows, as the sampler's proposal assumes."""

    def compute_features(self, sources: Sources) -> Features:
        return sources.linear[self.columns[0]]


@dataclass(frozen=True, eq=False)
class Intercept(Term):
    def compute_features(self, sources: Sources) -> Features:
        return np.ones((1, sources.linear[0].shape[1]))


@dataclass(frozen=True, eq=False)
class Product(Term):
    """A moderator times another node. The moderator's features vary slowest."""

    orthogonal = False

    def compute_features(self, sources: Sources) -> Features:
        moderator, other = (sources.linear[column] for column in self.columns)
        return (moderator[:, None] * other).reshape(self.width, moderator.shape[1])


@dataclass(frozen=True, eq=False)
class SplineTerm(Term):
    """The nonlinear part of a column's effect."""

    spline: Spline

    def compute_features(self, sources: Sources) -> Features:
        return np.asarray(self.spline(sources.linear[self.columns[0]][0]))


@dataclass(frozen=True, eq=False)
class Level(Term):
    """A column's intercept in the row's subject. It predicts that column alone."""

    orthogonal = False

    def compute_features(self, sources: Sources) -> Features:
        return sources.levels[self.columns[0]]


@dataclass(frozen=True, eq=False)
class Lag(Term):
    """A column's value `lag` occasions earlier."""

    lag: int

    orthogonal = False

    def compute_features(self, sources: Sources) -> Features:
        return sources.past[self.lag][self.columns[0]]
