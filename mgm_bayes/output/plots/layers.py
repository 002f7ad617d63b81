"""The sets of edges that a result can be drawn as: its networks, or a moderator's groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mgm_bayes.output import panel_text
from mgm_bayes.results.equivalence import compute_min_effect_size
from mgm_bayes.results.evidence import MIN_WEIGHT
from mgm_bayes.results.network import Network
from mgm_bayes.support.labels import pluralize


class GroupEstimates(NamedTuple):
    """The estimates of one level of a moderator, besides its weights."""

    lower: np.ndarray
    upper: np.ndarray
    term_probability: np.ndarray
    """The probability that each pair's weight changes with the moderator."""
    directions: dict[frozenset[int], str]
    """By pair of nodes: text such as "higher than in control"."""


@dataclass(frozen=True, eq=False)
class Layer:
    """The edges of one panel. The matrices are (nodes, nodes), as in `network`."""

    network: Network
    title: str
    weight: np.ndarray
    support: np.ndarray
    selected: np.ndarray
    moderator: int | None = None
    """For one group's edges: the node that is held fixed, and not drawn."""
    group: GroupEstimates | None = None

    @classmethod
    def from_network(cls, network: Network, title: str = "") -> Self:
        return cls(network, title, network.node_weight, network.node_support, network.node_selected)

    @property
    def graded(self) -> bool:
        """Whether the support says more than which edges are selected."""
        return not np.array_equal(self.support, self.selected)

    @property
    def lag(self) -> int:
        """The number of occasions that an arrow spans; 0 within an occasion."""
        return self.network.design.lag

    @cached_property
    def rare(self) -> np.ndarray:
        """The pairs of rare events with a large odds ratio, which a weight understates."""
        min_effect_size = compute_min_effect_size(
            self.network.design, self.network.estimate.variance, MIN_WEIGHT
        )
        return (min_effect_size < MIN_WEIGHT) & (abs(self.weight) >= min_effect_size)

    @cached_property
    def size(self) -> np.ndarray:
        """The absolute weight at which each edge is drawn."""
        return np.maximum(abs(self.weight), MIN_WEIGHT * self.rare)

    def select_pairs(self, threshold: float | None, min_weight: float = 0.0) -> np.ndarray:
        """The selected pairs, or those with support of `threshold`, if they reach `min_weight`."""
        is_supported = (
            self.selected if threshold is None else self.support >= max(threshold, 1e-300)
        )
        return is_supported & ((abs(self.weight) >= min_weight) | self.rare)


def describe_arrows(lag: int | None) -> dict[str, str]:
    """The legend's text for an "arrow" and a "loop". `lag` is None for panels of several lags."""
    delay = "later by the panel's lag" if lag is None else f"{pluralize(lag, 'occasion')} later"
    return {"arrow": f"predicts another column, {delay}", "loop": f"predicts itself, {delay}"}


def build_network_layers(result: Network) -> list[Layer]:
    """A layer for each network of a fit to repeated measures; otherwise a single layer."""
    if not result.other_networks:
        return [Layer.from_network(result)]
    layers = []
    for name, network in result.networks.items():
        layer, title = (
            Layer.from_network(network),
            panel_text.get_network_title(name, result).capitalize(),
        )
        layers.append(replace(layer, title=title + f" (lag {layer.lag})" * bool(layer.lag)))
    return layers
