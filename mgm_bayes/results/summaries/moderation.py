"""The network at given values of the moderators, and how groups differ."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.results import draws, evidence
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.summaries import structure
from mgm_bayes.results.summaries.interactions import (
    compute_overall_bayes_factor,
    tabulate_interactions,
)
from mgm_bayes.support.labels import pluralize

MODERATE = 3.0


def compute_conditional_weights(
    fit: PosteriorNetwork, values: Mapping[Hashable, Any]
) -> pd.DataFrame:
    _list_moderators(fit)
    fixed = {}
    for name, value in values.items():
        node = _resolve_moderator(fit, name)
        fixed[node] = _encode_value(fit, node, value)
    return _condition_on_moderators(fit, fixed).edge_weight


def compute_group_weights(
    fit: PosteriorNetwork, moderator: Hashable | None
) -> dict[Hashable, pd.DataFrame]:
    node = _resolve_moderator(fit, moderator)
    if (column := fit.table.nodes[node]).levels is None:
        raise InputError(
            f"The moderator {column.name!r} is {column.family}, so it has no groups. "
            "Give a value to `at()`, or fit it as categorical."
        )
    others = np.delete(np.arange(len(fit.labels)), fit.positions[node])
    return {
        level: _condition_on_moderators(fit, {node: value}).edge_weight.iloc[others, others]
        for level, value in _encode_groups(fit, node).items()
    }


class GroupComparison:
    """How the edges among the other columns differ between the levels of one moderator."""

    def __init__(
        self,
        fit: PosteriorNetwork,
        moderator: Hashable | None = None,
        values: Sequence[Any] | None = None,
        interval: float = 0.95,
    ) -> None:
        draws.compute_tail_probabilities(interval)
        self._fit, self._node, self.interval = fit, _resolve_moderator(fit, moderator), interval
        self.moderator = fit.table.nodes[self._node].name
        self._given = None
        if values is not None:
            listed = values if pd.api.types.is_list_like(values) else []
            self._given = {value: _encode_value(fit, self._node, value) for value in listed}
            if len(self._given) < 2:
                raise InputError(f"values is {values!r}; list two or more of {self.moderator!r}.")

    @cached_property
    def bayes_factor(self) -> float:
        """For "some edge differs" against "none does"."""
        return compute_overall_bayes_factor(self._fit, self._node)

    @property
    def differs(self) -> bool:
        """The overall test: a factor of 3, or one above 1 with a term that is itself present."""
        pointed_to = (self.terms["evidence"] == "present").any()
        return bool(self.bayes_factor >= MODERATE or (self.bayes_factor > 1 and pointed_to))

    @property
    def evidence(self) -> str:
        """At a factor of ten either way: "present", "absent" or "inconclusive"."""
        if self.bayes_factor >= evidence.THRESHOLD:
            return "present"
        return "absent" if self.bayes_factor <= 1 / evidence.THRESHOLD else "inconclusive"

    @cached_property
    def terms(self) -> pd.DataFrame:
        """This moderator's rows of `interactions()`."""
        table = tabulate_interactions(self._fit, self.interval)
        position = self._fit.positions[self._node]
        current = [table[role].cat.codes == position for role in ("moderator", "source", "target")]
        return table[np.any(current, 0)].reset_index(drop=True)

    @cached_property
    def weights(self) -> pd.DataFrame:
        """Each pair's weight in each group, with its interval."""
        return pd.concat(
            [
                self._tabulate_pairs({"group": group}, network.node_weight, network.edge_draws)
                for group, network in self._networks.items()
            ],
            ignore_index=True,
        )

    @cached_property
    def weight_differences(self) -> pd.DataFrame:
        """Each pair's weight in `group` less that in `against`, the largest first."""
        table = pd.concat(
            self._tabulate_pairs(names, a.node_weight - b.node_weight, a.edge_draws - b.edge_draws)
            for names, a, b in self._list_contrasts()
        ).rename(columns={"weight": "difference"})
        return table.sort_values("difference", key=abs, ascending=False, ignore_index=True)

    @cached_property
    def strength(self) -> pd.DataFrame:
        """Each group's overall strength: the sum of its absolute weights."""
        rows = []
        for group, network in self._networks.items():
            samples = self._sum_weights(abs(network.edge_draws))
            rows.append(
                (group, samples.mean(), *structure.compute_interval_bounds(samples, self.interval))
            )
        return pd.DataFrame(rows, columns=["group", "strength", "lower", "upper"])

    @cached_property
    def strength_differences(self) -> pd.DataFrame:
        """Overall strength in `group` less that in `against`; `probability` that it is above 0."""
        rows = []
        for names, a, b in self._list_contrasts():
            samples = self._sum_weights(abs(a.edge_draws) - abs(b.edge_draws))
            lower, upper = structure.compute_interval_bounds(samples, self.interval)
            result = {"difference": samples.mean(), "lower": lower, "upper": upper}
            rows.append(
                names
                | result
                | {"probability": (samples > 0).mean(), "tied": (samples == 0).mean()}
            )
        return pd.DataFrame(rows)

    def verdict(self) -> str:
        """The overall test in a sentence that names no level."""
        counts = self.terms["evidence"].value_counts()
        terms = (
            f"of {pluralize(len(self.terms), 'three-way term')}, {counts['present']:,} present, "
            f"{counts['absent']:,} absent and {counts['inconclusive']:,} inconclusive"
        )
        if np.isnan(self.bayes_factor):
            return f"This prior gives no overall test for {self.moderator!r}; {terms}."
        if self.differs:
            claim = "Some edges differ" + (", on modest evidence," * (self.evidence != "present"))
        elif self.bayes_factor <= 1 / MODERATE:
            claim = "No edge appears to differ"
        else:
            claim = "It is undecided whether any edge differs"
        factor = "over 100" if self.bayes_factor > 100 else f"{float(f'{self.bayes_factor:.2g}'):g}"
        return (
            f"{claim} with {self.moderator!r} (Bayes factor for any difference {factor}; {terms})."
        )

    def __repr__(self) -> str:
        table = self.strength_differences.round(2).to_string(index=False, max_rows=20)
        return f"{self.verdict()}\nDifference in overall strength:\n{table}"

    @cached_property
    def _networks(self) -> dict[Hashable, PosteriorNetwork]:
        groups = self._given or _encode_groups(self._fit, self._node)
        return {
            group: _condition_on_moderators(self._fit, {self._node: x})
            for group, x in groups.items()
        }

    def _list_contrasts(
        self,
    ) -> Iterator[tuple[dict[str, Any], PosteriorNetwork, PosteriorNetwork]]:
        for (against, b), (group, a) in combinations(self._networks.items(), 2):
            yield {"group": group, "against": against}, a, b

    @cached_property
    def _others(self) -> np.ndarray:
        """(nodes, nodes): the pairs that leave the moderator out."""
        other = np.arange(self._fit.design.node_count) != self._node
        return np.outer(other, other)

    def _sum_weights(self, ends: sparse.csr_array) -> np.ndarray:
        return draws.draw_symmetrized_graphs(ends) @ self._others.ravel()

    def _tabulate_pairs(
        self, names: dict[str, Any], mean: np.ndarray, ends: sparse.csr_array
    ) -> pd.DataFrame:
        fit = self._fit
        first, second = np.nonzero(fit.select_unique_pairs(fit.reindex_to_labels(self._others)))
        columns, bounds = draws.compute_column_quantiles(ends, self.interval)
        matrices = mean, *(draws.build_pair_matrix(fit.design, columns, bound) for bound in bounds)
        common = fit.build_pair_columns(first, second)
        table = {name: common[name] for name in ("source", "target")}
        table |= {name: pd.Series([label] * len(first)) for name, label in names.items()}
        for name, matrix in zip(("weight", "lower", "upper"), matrices, strict=True):
            table[name] = fit.select_pairs(matrix, (first, second))
        return pd.DataFrame(table)


def _list_moderators(fit: PosteriorNetwork) -> list[Hashable]:
    if not fit.table.moderators:
        raise InputError("This fit has no moderator. Fit again with moderators=[...].")
    return [fit.table.nodes[node].name for node in fit.table.moderators]


def _resolve_moderator(fit: PosteriorNetwork, name: Hashable | None) -> int:
    names = _list_moderators(fit)
    if name is None and len(names) == 1:
        return fit.table.moderators[0]
    if name not in names:
        raise InputError(f"The moderator is {name!r}; it must be one of {names}.")
    return fit.get_node_index(name)


def _encode_groups(fit: PosteriorNetwork, node: int) -> dict[Hashable, float]:
    """Each level and its encoding; for a number, its quartiles."""
    column = fit.table.nodes[node]
    if column.levels is not None:
        return dict(zip(column.levels, np.asarray(column.family.values), strict=True))
    quartiles = np.nanquantile(fit.table.values[:, node], [0.25, 0.75], method="nearest")
    if quartiles[0] == quartiles[1]:
        raise InputError(f"The quartiles of {column.name!r} are equal. Give `values` to compare.")
    return {float(f"{column.decode(x):.6g}"): x for x in quartiles}


def _encode_value(fit: PosteriorNetwork, node: int, value: Any) -> float:
    """One of the user's values or labels."""
    column = fit.table.nodes[node]
    if isinstance(value, Hashable) and value in (levels := column.levels or ()):
        return np.asarray(column.family.values)[levels.index(value)]
    try:
        x = column.encode(pd.Series([value]))[0] if pd.api.types.is_scalar(value) else np.nan
    except InputError:
        x = np.nan
    if not np.isfinite(x):
        remedy = (
            suggest_name(value, column.levels) if column.levels else "Give one number in its range."
        )
        raise InputError(f"The moderator {column.name!r} cannot be {value!r}. {remedy}")
    return x


def _condition_on_moderators(
    fit: PosteriorNetwork, values: Mapping[int, float]
) -> PosteriorNetwork:
    """The fit with these moderators at encoded values, and any other at its centre.

    A product with a held moderator is one more line in its other factor.
    """
    design, posterior = fit.design, fit.posterior
    fixed = np.zeros(design.response_count)
    for node, value in values.items():
        fixed[design.get_feature_slice(node)] = design.standardizers[node].compute_features(
            np.array([value])
        )[:, 0]
    products, first, second = design.product_factors
    cells = np.r_[second, first], np.r_[products, products]
    onto_lines = sparse.csr_array(
        (fixed[np.r_[first, second]], cells), shape=(design.feature_count,) * 2
    )
    onto_lines.eliminate_zeros()
    by_cell = sparse.kron(onto_lines.T, sparse.eye_array(design.response_count), "csr")
    moved = replace(
        posterior,
        mean=posterior.mean + onto_lines @ posterior.mean,
        draws=posterior.draws + posterior.draws @ by_cell,
    )
    network = PosteriorNetwork(design, fit.prior, moved)
    network.node_signed = fit.node_signed
    return network
