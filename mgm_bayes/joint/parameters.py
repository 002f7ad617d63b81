"""The families, intercepts and weights of a joint model, checked as they come in."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import sparse

from mgm_bayes.errors import InputError
from mgm_bayes.families import Family, family
from mgm_bayes.table.columns import Column


class Parameters:
    """`Model` says what each means."""

    def __init__(
        self,
        families: Iterable[str | Family] | Mapping[Any, str | Family],
        intercepts: Any,
        weights: Any,
        names: Iterable[Hashable] | None = None,
        *,
        columns: Sequence[Column] | None = None,
    ) -> None:
        if isinstance(families, Mapping | pd.Series):
            names = families.keys() if names is None else names
            families = [spec for _, spec in families.items()]
        self.families = _parse_families(families)
        self.columns = None if columns is None else tuple(columns)
        if names is None and self.columns is not None:
            names = [column.name for column in self.columns]
        self.names = _parse_names(names, len(self.families))
        widths = [spec.width for spec in self.families]
        self.starts = np.concatenate([[0], np.cumsum(widths)])
        """Node r has statistics starts[r] to starts[r + 1]."""
        self.statistic_nodes = np.repeat(np.arange(len(widths)), widths)
        """The node of each statistic."""
        self.intercepts = self._parse_intercepts(intercepts)
        self.weights = self._parse_weights(weights)
        self.intercepts.flags.writeable = self.weights.flags.writeable = False

    def __repr__(self) -> str:
        kinds = pd.Series([spec.name for spec in self.families]).value_counts(sort=False)
        nodes = ", ".join(f"{count} {name}" for name, count in kinds.items())
        edges = self.graph.nnz // 2
        return f"Model({nodes}; {edges} edge{'s' * (edges != 1)})"

    def get_statistic_slice(self, node: int) -> slice:
        """Return the statistics of the node with this index."""
        return slice(int(self.starts[node]), int(self.starts[node + 1]))

    @cached_property
    def sparse_weights(self) -> sparse.csr_array:
        return sparse.csr_array(self.weights)

    @cached_property
    def graph(self) -> sparse.csr_array:
        """Nodes by nodes: whether any weight between the two is non-zero."""
        entries = self.sparse_weights.tocoo()
        nodes = self.statistic_nodes[entries.row], self.statistic_nodes[entries.col]
        return sparse.csr_array((entries.data != 0, nodes), shape=(len(self.names),) * 2)

    def _format_node(self, statistic: int) -> str:
        return repr(self.names[self.statistic_nodes[statistic]])

    def _build_shape_error(self, name: str, shape: tuple[int, ...], axes: int) -> InputError:
        size = len(self.statistic_nodes)
        blocks = " (a categorical node has levels - 1, and a beta node 2)"
        return InputError(
            f"The {name} have shape {shape}; they need shape {(size,) * axes}, for this model's "
            f"{size} statistics{blocks * (size > len(self.names))}."
        )

    def _parse_intercepts(self, argument: Any) -> Float[np.ndarray, " statistics"]:
        if isinstance(argument, list | tuple) and len(argument) == len(self.names) < len(
            self.statistic_nodes
        ):
            parts = [_parse_numbers("intercepts", part).ravel() for part in argument]
            if [len(part) for part in parts] == np.diff(self.starts).tolist():
                argument = np.concatenate(parts)
        intercepts = np.atleast_1d(_parse_numbers("intercepts", argument))
        if intercepts.shape != self.statistic_nodes.shape:
            raise self._build_shape_error("intercepts", intercepts.shape, 1)
        for r in np.flatnonzero(~np.isfinite(intercepts)).tolist():
            raise InputError(
                f"The intercept of node {self._format_node(r)} is {intercepts[r]}; "
                "it must be finite."
            )
        return intercepts.copy()

    def _parse_weights(self, argument: Any) -> Float[np.ndarray, "statistics statistics"]:
        weights = _parse_numbers(
            "weights", argument.toarray() if sparse.issparse(argument) else argument
        )
        if weights.shape != self.statistic_nodes.shape * 2:
            raise self._build_shape_error("weights", weights.shape, 2)
        rows, columns = np.nonzero(weights)
        forward, backward = weights[rows, columns], weights[columns, rows]
        for is_invalid, remedy in (
            (~np.isfinite(forward), "it must be finite"),
            (
                self.statistic_nodes[rows] == self.statistic_nodes[columns],
                "the diagonal must be zero",
            ),
            (
                ~np.isclose(forward, backward, rtol=1e-9, atol=0),
                "it is {} the other way round, and the weights must be symmetric",
            ),
        ):
            for index in np.flatnonzero(is_invalid):
                raise InputError(
                    f"The weight from node {self._format_node(rows[index])} to node "
                    f"{self._format_node(columns[index])} is {forward[index]}; "
                    f"{remedy.format(backward[index])}."
                )
        symmetric = np.zeros(weights.shape)
        symmetric[rows, columns] = np.where(rows < columns, forward, backward)
        return symmetric


def _parse_families(argument: Iterable[str | Family]) -> tuple[Family, ...]:
    if isinstance(argument, str) or not isinstance(argument, Iterable):
        raise InputError(f"The families are {argument!r}; give a list with one for each node.")
    families = tuple(map(family, argument))
    if not families:
        raise InputError("A model needs at least one node, but the list of families is empty.")
    for spec in set(families):
        _ = spec.parameters  # raises if an option is missing, as there are no data to supply it
    return families


def _parse_names(argument: Iterable[Hashable] | None, nodes: int) -> tuple[Hashable, ...]:
    names = tuple(range(nodes) if argument is None else argument)
    if len(names) != nodes:
        raise InputError(f"There are {len(names)} names for {nodes} families; give one for each.")
    index = pd.Index(names, tupleize_cols=False)
    for name in index[index.duplicated()]:
        raise InputError(f"Two nodes are named {name!r}; give each its own name.")
    return names


def _parse_numbers(name: str, argument: Any) -> np.ndarray:
    try:
        if not np.iscomplexobj(argument):
            return np.asarray(argument, dtype=float)
    except TypeError, ValueError:
        pass
    raise InputError(f"The {name} must be real numbers, in an array or in lists of equal length.")
