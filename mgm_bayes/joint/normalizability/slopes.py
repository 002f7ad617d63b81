"""Exponential tails: whether any values of the neighbours make one stop falling.

Where a statistic B runs to infinity with t = |B|, such a tail has mass t^(order - 1) exp(slope t).
The *maximum slope* is the largest that the neighbours can produce.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import xlogy

from mgm_bayes.joint.normalizability.pairs import load_derivations
from mgm_bayes.joint.normalizability.verdicts import InfiniteMassCause
from mgm_bayes.joint.parameters import Parameters

ROUNDING = 16 * np.finfo(float).eps
MAX_FLAT_TAILS = 12
"""Past this many flat tails in one connected model, their subsets are too many to try."""


class Tail(NamedTuple):
    node: int
    statistic: int
    sign: int
    rate: float
    """The tail falls while sign * (natural parameter) is below this."""
    order: float


def get_family_profile(model: Parameters, node: int) -> dict[str, Any]:
    """What was derived about a node's family."""
    return load_derivations()["families"][model.families[node].name]


def find_exponential_tails(model: Parameters) -> list[Tail]:
    return [
        Tail(
            node,
            model.starts[node] + tail["statistic"],
            tail["sign"],
            tail["rate"],
            _resolve_number(model, node, tail["order"]),
        )
        for node in range(len(model.names))
        for tail in get_family_profile(model, node)["exponential_tails"]
    ]


def compute_max_slopes(model: Parameters, tails: list[Tail]) -> Float[np.ndarray, " tails"]:
    """Zero where within rounding of it. Edges of an invalid sign are reported elsewhere."""
    signs = np.array([tail.sign for tail in tails])
    rates = np.array([tail.rate for tail in tails])
    statistics = np.array([tail.statistic for tail in tails], int)
    slopes = signs * model.intercepts[statistics] - rates
    scale = np.abs(model.intercepts[statistics]) + np.abs(rates)
    tail_weights = model.sparse_weights[:, statistics]
    for node in np.unique(model.statistic_nodes[np.diff(tail_weights.indptr) > 0]):
        weights = model.weights[model.get_statistic_slice(node)][:, statistics] * signs
        touched = weights.any(0)
        maximum = _compute_max_contribution(model, node, weights[:, touched])
        slopes[touched] += maximum
        scale[touched] += np.abs(maximum)
    return np.where(np.isfinite(slopes) & (np.abs(slopes) <= ROUNDING * scale), 0, slopes)


def _compute_max_contribution(
    model: Parameters, node: int, weights: Float[np.ndarray, "width tails"]
) -> Float[np.ndarray, " tails"]:
    """For each column of `weights`, the supremum of pull . B(x) over the node's values."""
    family = model.families[node]
    if family.values is not None:
        # A linear statistic peaks at an end, and a binomial may have a million values.
        values = family.values if family.width > 1 else family.values[[0, -1]]
        return (np.asarray(family.compute_statistic(values)).T @ weights).max(0)
    if get_family_profile(model, node)["log_shares"]:
        weights = weights.clip(0)
        return xlogy(weights, weights / weights.sum(0).clip(np.finfo(float).tiny)).sum(0)
    return np.zeros(
        weights.shape[1]
    )  # with the allowed sign, the statistic's edge at zero is worst


def find_flat_tail_problems(
    model: Parameters, flat: list[Tail], size: int
) -> Iterator[InfiniteMassCause]:
    """Judge the tails of worst slope zero in one connected part, of `size` nodes.

    Tails that can diverge together have mass t^(sum of orders - 1), and confine each neighbour
    into a corner of mass t^-contact. The total is finite iff the contacts outweigh the orders.
    """
    nodes = tuple(dict.fromkeys(tail.node for tail in flat))
    near = {other for node in nodes for other in _get_neighbours(model, node)}
    has_no_beta = not any(
        get_family_profile(model, node)["log_shares"] for node in near.union(nodes)
    )
    enumerable = has_no_beta and len(flat) <= MAX_FLAT_TAILS
    is_decided = enumerable or len(nodes) == 1 or size == 2
    for count in range(1, len(flat) + 1 if enumerable else 2):
        for group in combinations(flat, count):
            if count > 1 and not _can_diverge_together(model, group):
                continue
            constrained = {
                other: tail for tail in group for other in _get_neighbours(model, tail.node)
            }
            contact = sum(
                _compute_contact_order(model, other, tail) for other, tail in constrained.items()
            )
            is_decided &= not np.isnan(contact)
            if sum(tail.order for tail in group) >= contact * (1 - ROUNDING):
                yield _describe_flat_tails(model, [tail.node for tail in group], decisive=True)
                return
    if not is_decided:
        yield _describe_flat_tails(model, list(nodes), decisive=False)


def _describe_flat_tails(model: Parameters, nodes: list[int], decisive: bool) -> InfiniteMassCause:
    outcome = "no neighbours hold it back enough" if decisive else "no rule here covers the case"
    return InfiniteMassCause(
        f"The natural parameter of {format_nodes(model, nodes)} can reach the very edge of its "
        f"range, where the tail is flat, and {outcome}. Move the intercept inside the range.",
        tuple(model.names[node] for node in nodes),
        decisive=decisive,
    )


def _can_diverge_together(model: Parameters, group: tuple[Tail, ...]) -> bool:
    """Whether no edge joins the tails, and one setting of the finite nodes is worst for all."""
    statistics = [tail.statistic for tail in group]
    if model.weights[np.ix_(statistics, statistics)].any():
        return False
    for node in {other for tail in group for other in _get_neighbours(model, tail.node)}:
        weights = model.weights[model.get_statistic_slice(node), statistics] * [
            tail.sign for tail in group
        ]
        apart = _compute_max_contribution(model, node, weights).sum()
        together = _compute_max_contribution(model, node, weights.sum(1, keepdims=True))[0]
        if together < apart - ROUNDING * np.abs(weights).sum():
            return False
    return True


def _compute_contact_order(model: Parameters, node: int, tail: Tail) -> float:
    """The power of ε in the mass of the node's values within ε of its worst; NaN if unknown."""
    if not get_family_profile(model, node)["log_shares"]:
        is_coupled = model.weights[model.get_statistic_slice(node), tail.statistic].any()
        return (
            _resolve_number(model, node, get_family_profile(model, node)["contact"])
            if is_coupled
            else 0.0
        )
    is_zero = model.weights[model.get_statistic_slice(node), tail.statistic] == 0
    if not is_zero.any():
        return 0.5  # a smooth peak inside the support
    if is_zero.all():
        return 0.0
    if len(_get_neighbours(model, node)) > 1:
        return np.nan
    # The peak is where the zero-weight statistic diverges, so the contact is that tail's own decay.
    (tail_record,) = (
        t for t in get_family_profile(model, node)["exponential_tails"] if is_zero[t["statistic"]]
    )
    return (
        tail_record["rate"]
        - tail_record["sign"] * model.intercepts[model.starts[node] + tail_record["statistic"]]
    )


def _get_neighbours(model: Parameters, node: int) -> np.ndarray:
    return model.graph.indices[model.graph.indptr[node] : model.graph.indptr[node + 1]]


def _resolve_number(model: Parameters, node: int, value: float | str) -> float:
    """A derived quantity is a number, or the name of the option that it equals."""
    return model.families[node].options[value] if isinstance(value, str) else value


def format_nodes(model: Parameters, nodes: list[int], max_count: int = 8) -> str:
    names = ", ".join(repr(model.names[node]) for node in nodes[:max_count])
    rest = f" and {len(nodes) - max_count:,} more" if len(nodes) > max_count else ""
    return f"node{'s' * (len(nodes) > 1)} {names}{rest}"
