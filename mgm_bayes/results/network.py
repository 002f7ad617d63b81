"""A result over ordered or unordered pairs of columns, as labelled matrices and tables."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.families import Family
from mgm_bayes.joint import margins
from mgm_bayes.joint.model import Model
from mgm_bayes.joint.normalizability import ModelVerdict
from mgm_bayes.regression import weights
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.weights import Estimate
from mgm_bayes.results.joint import build_joint_model
from mgm_bayes.support.labels import pluralize

Pairs = tuple[np.ndarray, np.ndarray]
"""The sources' and the targets' positions in `Network.labels`."""


class Network(ABC):
    """A fitted graph. Arrays named `node_*` are (nodes, nodes), in the order of the design;
    DataFrames are in the user's order, and include the columns that were left out."""

    kind: ClassVar[str]
    """The public name of the class, under which a saved file finds it again."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.table = design.table
        self.other_networks: dict[str, Any] = {}
        """For repeated measures: the fit's further networks, by name."""

    @property
    def directed(self) -> bool:
        """Whether any edge is directed."""
        return self.design.pairs.has_directed_edges

    @property
    @abstractmethod
    def estimate(self) -> Estimate:
        """The point that the weights and `model` come from."""

    @property
    @abstractmethod
    def node_support(self) -> np.ndarray:
        """How strongly the data support each edge, from 0 to 1."""

    @property
    @abstractmethod
    def node_selected(self) -> np.ndarray:
        """Which edges are in the graph."""

    @property
    @abstractmethod
    def support_label(self) -> str:
        """What `support` is, in a few words."""

    @abstractmethod
    def describe_estimation(self) -> list[str]:
        """Sentences on how this result was estimated, for `summary` and `methods`."""

    @abstractmethod
    def get_run_warnings(self) -> list[str]:
        """What went wrong in estimating it."""

    @property
    @abstractmethod
    def converged(self) -> bool:
        """Whether the estimator reached its tolerance."""

    @property
    def coefficient_draws(self) -> tuple[sparse.csr_array, np.ndarray]:
        """As `draws` and `parameters` of a `Posterior`. By default, `estimate` is the one draw."""
        estimate = self.estimate
        return sparse.csr_array(estimate.coefficients.reshape(1, -1)), estimate.parameters[None]

    @property
    def node_curved(self) -> np.ndarray:
        """The probability that a pair has a spline term."""
        return np.zeros(self.node_support.shape)

    @cached_property
    def node_signed(self) -> np.ndarray:
        """Whether a pair's weight has a sign. If not, it is a size."""
        return weights.has_sign(self.design)

    @property
    def networks(self) -> dict[str, Self]:
        """This one as "within", and the `others`."""
        return {"within": self, **self.other_networks}

    @cached_property
    def versions(self) -> dict[str, str]:
        """The software that made this result. A saved file keeps them."""
        from importlib.metadata import version

        return {name: version(name) for name in ("mgm-bayes", "jax", "numba", "numpy", "numpyro")}

    @cached_property
    def node_weight(self) -> np.ndarray:
        return np.where(
            self.node_selected, weights.compute_edge_weights(self.design, self.estimate), 0.0
        )

    @cached_property
    def labels(self) -> pd.Index:
        return pd.Index(self.table.names, tupleize_cols=False)

    @cached_property
    def positions(self) -> np.ndarray:
        """Where each node is among `labels`."""
        position = {name: index for index, name in enumerate(self.table.names)}
        return np.array([position[node.name] for node in self.table.nodes])

    def get_node_index(self, name: Hashable) -> int:
        """The design's index of a column."""
        names = [node.name for node in self.table.nodes]
        if name in self.table.dropped_columns:
            raise InputError(f"Column {name!r} was left out: {self.table.dropped_columns[name]}")
        if name not in names:
            raise InputError(f"There is no node {name!r}. {suggest_name(name, names)}")
        return names.index(name)

    def reindex_to_labels(self, matrix: np.ndarray) -> np.ndarray:
        """A (nodes, nodes) array in the order of `labels`, with zeros for columns left out."""
        if np.array_equal(self.positions, np.arange(len(self.labels))):
            return matrix
        wide = np.zeros((len(self.labels),) * 2, matrix.dtype)
        wide[np.ix_(self.positions, self.positions)] = matrix
        return wide

    def select_pairs(self, matrix: np.ndarray, pairs: Pairs) -> np.ndarray:
        """The entries of a (nodes, nodes) array at some pairs."""
        return self.reindex_to_labels(matrix)[pairs].astype(float, copy=False)

    def select_unique_pairs(self, chosen: np.ndarray) -> np.ndarray:
        """A square mask of pairs, without the mirror images of unordered ones."""
        return chosen if self.design.pairs.is_lagged else np.triu(chosen, 1)

    def label_matrix(self, matrix: np.ndarray) -> pd.DataFrame:
        """A (nodes, nodes) array as a DataFrame of its own, which the user may change."""
        return pd.DataFrame(self.reindex_to_labels(matrix), self.labels, self.labels, copy=True)

    @property
    def families(self) -> dict[Hashable, Family]:
        """The family of each node."""
        return {node.name: node.family for node in self.table.nodes}

    @property
    def edge_weight(self) -> pd.DataFrame:
        """Unit-free weights: partial correlations between Gaussian columns, and their analogue
        elsewhere. An edge whose sign is undefined has a norm, which is never negative."""
        return self.label_matrix(self.node_weight)

    @property
    def support(self) -> pd.DataFrame:
        return self.label_matrix(self.node_support)

    @property
    def selected(self) -> pd.DataFrame:
        return self.label_matrix(self.node_selected)

    def rank_pairs(self, least: float = 0.0) -> Pairs:
        """Positions in `labels` of the pairs with at least this support: the best first."""
        support = self.reindex_to_labels(self.node_support)
        first, second = (
            i.astype(np.int32) for i in np.nonzero(self.select_unique_pairs(support >= least))
        )
        size = np.abs(self.reindex_to_labels(self.node_weight)[first, second])
        order = np.lexsort((-size, -support[first, second]))
        return first[order], second[order]

    def build_pair_columns(self, first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
        """The columns that every edge table has, for pairs of positions in `labels`."""
        weight = self.reindex_to_labels(self.node_weight)[first, second]
        signed = ~self.reindex_to_labels(~self.node_signed)[first, second]
        return {
            "source": pd.Categorical.from_codes(first, self.labels),
            "target": pd.Categorical.from_codes(second, self.labels),
            "weight": weight,
            "sign": weights.classify_signs(weight, signed),
            "selected": self.reindex_to_labels(self.node_selected)[first, second],
        }

    def edges(self) -> pd.DataFrame:
        """One row per pair of columns, the best supported first."""
        return pd.DataFrame(self.build_pair_columns(*self.rank_pairs()), copy=False)

    @cached_property
    def model(self) -> Model:
        """The selected edges as a joint model, calibrated to the margins of the table.

        It has linear terms only, and warns if that omits a spline term.
        """
        if self.directed:
            raise InputError("A directed network is no joint model. Use that of the fit itself.")
        if curved := int(self.select_unique_pairs(self.node_curved > 0.5).sum()):
            warnings.warn(
                f"A Model has linear terms only, so it omits the spline terms of "
                f"{pluralize(curved, 'edge')}. For a model that is fitted so, pass curves=False.",
                stacklevel=3,
            )
        if self.marginal_moments is None or not self.joint_verdict:
            return self._linear_model
        declared = [node.family for node in self.table.nodes]
        return margins.match_moments(self._linear_model, declared, self.marginal_moments)

    @cached_property
    def marginal_moments(self) -> np.ndarray | None:
        """The moments that `model` matches. None if release 0.2 saved the fit without rows."""
        return margins.compute_moments(self.table) if self.table.has_rows else None

    @cached_property
    def _linear_model(self) -> Model:
        return build_joint_model(self.design, self.estimate, self.node_selected)

    @cached_property
    def joint_verdict(self) -> ModelVerdict:
        """`model.check_normalizable()`, worked out once."""
        return self._linear_model.check_normalizable()
