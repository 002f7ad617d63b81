"""A layer for each level of a moderator, with that group's own weights and intervals."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.output.plots.layers import GroupEstimates, Layer
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.summaries.moderation import GroupComparison
from mgm_bayes.support.labels import escape_control_characters
from mgm_bayes.table.privacy import get_shareable_levels


def build_group_layers(
    fit: PosteriorNetwork, moderator: Hashable | None, private: bool = False
) -> list[Layer]:
    """A layer for each level of `moderator`. With `private`, rare levels are not named.

    A pair is selected in every group if its edge or its three-way term is. If the term is selected,
    the pair is omitted from each group whose 95% interval includes zero.
    """
    comparison = GroupComparison(fit, moderator)
    node = fit.get_node_index(comparison.moderator)
    column = fit.table.nodes[node]
    if column.levels is None:
        raise InputError(
            f"The moderator {column.name!r} is {column.family}, so it has no groups. "
            "Give a value to `at()`, or fit it as categorical."
        )
    level_names = get_shareable_levels(fit.table, node) if private else column.levels
    labels = dict(zip(column.levels, map(escape_control_characters, level_names), strict=True))
    term_probability = _get_term_probability(fit, node)
    pooled_support = np.maximum(fit.node_support, term_probability)
    pooled_support[node] = pooled_support[:, node] = 0
    directions = _describe_directions(fit, comparison, term_probability > 0.5, labels)
    layers = []
    for level, label in labels.items():
        rows = comparison.weights[comparison.weights["group"] == level]
        first, second = _get_node_indices(fit, rows)
        matrices = np.zeros((3, *term_probability.shape))
        values = rows[["weight", "lower", "upper"]].to_numpy().T
        matrices[:, first, second] = matrices[:, second, first] = values
        weight, lower, upper = matrices
        omitted = (term_probability > 0.5) & (lower <= 0) & (upper >= 0)
        layers.append(
            replace(
                Layer.from_network(fit, f"{escape_control_characters(column.name)}: {label}"),
                weight=weight,
                support=pooled_support * ~omitted,
                selected=(pooled_support > 0.5) & ~omitted,
                moderator=node,
                group=GroupEstimates(lower, upper, term_probability, directions[level]),
            )
        )
    return layers


def _get_term_probability(fit: PosteriorNetwork, moderator: int) -> np.ndarray:
    """(nodes, nodes): the probability of each pair's three-way term with `moderator`."""
    triples = fit.posterior.triples.astype(int).reshape(-1, 3)
    has_moderator = (triples == moderator).any(1)
    first, second = triples[has_moderator][triples[has_moderator] != moderator].reshape(-1, 2).T
    probability = np.zeros(fit.node_support.shape)
    probability[first, second] = fit.posterior.triple_probability[has_moderator]
    return np.maximum(probability, probability.T)


def _get_node_indices(fit: PosteriorNetwork, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The design's indices of the `source` and `target` columns."""
    positions = pd.Index(fit.positions)
    first, second = (positions.get_indexer(rows[name].cat.codes) for name in ("source", "target"))
    return first, second


def _describe_directions(
    fit: PosteriorNetwork,
    comparison: GroupComparison,
    differs: np.ndarray,
    labels: dict[Hashable, str],
) -> dict[Hashable, dict[frozenset[int], str]]:
    """By level and pair that `differs`: the groups from which its difference excludes zero."""
    phrases: dict[Hashable, dict[frozenset[int], list[str]]] = {level: {} for level in labels}
    if differs.any():
        rows = comparison.weight_differences
        rows = rows[
            differs[_get_node_indices(fit, rows)] & ((rows["lower"] > 0) | (rows["upper"] < 0))
        ]
        for row, *nodes in zip(rows.to_dict("records"), *_get_node_indices(fit, rows), strict=True):
            higher, lower = (row["group"], row["against"])[:: 1 if row["lower"] > 0 else -1]
            pair = frozenset(nodes)
            phrases[higher].setdefault(pair, []).append(f"higher than in {labels[lower]}")
            phrases[lower].setdefault(pair, []).append(f"lower than in {labels[higher]}")
    return {
        level: {pair: "; ".join(sorted(parts)) for pair, parts in by_pair.items()}
        for level, by_pair in phrases.items()
    }
