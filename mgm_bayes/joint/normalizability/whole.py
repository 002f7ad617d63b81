"""The check of a whole model, which pairs alone cannot settle. docs/theory.md has the argument."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components

from mgm_bayes.joint.normalizability import slopes
from mgm_bayes.joint.normalizability.definite import find_indefinite_blocks, shrink_indefinite_block
from mgm_bayes.joint.normalizability.pairs import check_normalizable, load_derivations
from mgm_bayes.joint.normalizability.slopes import ROUNDING, format_nodes, get_family_profile
from mgm_bayes.joint.normalizability.verdicts import InfiniteMassCause, ModelVerdict
from mgm_bayes.joint.parameters import Parameters


def check_model(model: Parameters) -> ModelVerdict:
    known = load_derivations()["families"]
    if unknown := [node for node, family in enumerate(model.families) if family.name not in known]:
        message = f"Nothing has been derived about the family of {format_nodes(model, unknown)}."
        return ModelVerdict(
            (InfiniteMassCause(message, _get_names(model, unknown), decisive=False),)
        )
    _, components = connected_components(model.graph, directed=False)
    gaussian = np.array([known[family.name]["gaussian"] for family in model.families])
    tails = slopes.find_exponential_tails(model)
    max_slopes = slopes.compute_max_slopes(model, tails)
    problems = [
        *_find_edge_problems(model, gaussian, components),
        *_find_gaussian_problems(model, model.starts[:-1][gaussian]),
        *(
            _describe_rising_tail(model, tails[index], max_slopes[index])
            for index in np.flatnonzero(~(max_slopes <= 0))
        ),
    ]
    if not any(problem.decisive for problem in problems):
        flat = defaultdict(list)
        for index in np.flatnonzero(max_slopes == 0):
            flat[components[tails[index].node]].append(tails[index])
        for label, group in flat.items():
            problems += slopes.find_flat_tail_problems(
                model, group, int((components == label).sum())
            )
    return ModelVerdict(tuple(sorted(problems, key=lambda problem: not problem.decisive)))


def _find_edge_problems(
    model: Parameters, gaussian: np.ndarray, components: np.ndarray
) -> Iterator[InfiniteMassCause]:
    """Weights of an invalid sign, and bounded weights that together exceed their bound."""
    entries = model.sparse_weights.tocoo()
    r, t, weight = (
        model.statistic_nodes[entries.row],
        model.statistic_nodes[entries.col],
        entries.data,
    )
    kinds, table = _tabulate_bounds(model)
    limit = table[kinds[entries.row], kinds[entries.col], (weight > 0).astype(int)]
    for index in np.flatnonzero((limit == 0) & (r < t)):
        yield _describe_invalid_sign(model, r[index], t[index], weight[index])
    # Outside the Gaussian block, the heavier tail of an edge must absorb its bounded weights.
    exponent = np.array(
        [get_family_profile(model, node)["growth"] or np.inf for node in range(len(components))]
    )
    is_counted = (limit != 0) & np.isfinite(limit) & ~(gaussian[r] & gaussian[t])
    is_counted &= exponent[r] < exponent[t]
    bound_fraction = np.bincount(
        r[is_counted], weight[is_counted] / limit[is_counted], minlength=len(components)
    )
    for node in np.flatnonzero(bound_fraction >= 1 - ROUNDING).tolist():
        others = t[is_counted & (r == node)].tolist()
        yield from _find_exceeded_bound(
            model, node, others, bound_fraction[node], (components == components[node]).sum() == 2
        )


def _tabulate_bounds(model: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """A code for each statistic, and the least and greatest weight between two codes."""
    keys = [(family.name, j) for family in model.families for j in range(family.width)]
    # A finite family's statistics all have the same, absent, bounds.
    keys = [(name, 0 if load_derivations()["families"][name]["finite"] else j) for name, j in keys]
    codes = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    table = np.array(
        [[check_normalizable(a, b).bounds[j][k] for b, k in codes] for a, j in codes], float
    )
    return np.array([codes[key] for key in keys]), np.where(np.isnan(table), np.inf, table)


def _describe_invalid_sign(model: Parameters, r: int, t: int, weight: float) -> InfiniteMassCause:
    a, b = model.names[r], model.names[t]
    pair = check_normalizable(model.families[r], model.families[t])
    allowed = ("negative" if weight > 0 else "positive") + " or zero" if pair else "zero"
    return InfiniteMassCause(
        f"The edge between {a!r} ({pair.families[0]}) and {b!r} ({pair.families[1]}) has weight "
        f"{weight:.4g}, but must be {allowed}. {pair.remedy}",
        (a, b),
        (a, b),
    )


def _find_exceeded_bound(
    model: Parameters, node: int, others: list[int], bound_fraction: float, is_isolated_pair: bool
) -> Iterator[InfiniteMassCause]:
    decisive = bool(bound_fraction > 1 + ROUNDING or is_isolated_pair)
    if is_isolated_pair and bound_fraction <= 1 + ROUNDING:
        pair = check_normalizable(model.families[node], model.families[others[0]])
        if model.intercepts[model.starts[node]] < pair.critical_intercept:
            return
    names = _get_names(model, [node, *others])
    yield InfiniteMassCause(
        f"The weights from node {names[0]!r} ({model.families[node]}) to "
        f"{format_nodes(model, others)} add up to {bound_fraction:.4g} times their bound. "
        "Bring them below it.",
        names,
        (names[0], names[1]) if len(others) == 1 else None,
        decisive,
    )


def _find_gaussian_problems(
    model: Parameters, statistics: np.ndarray
) -> Iterator[InfiniteMassCause]:
    # A singular block's least eigenvalue comes out a little to either side of zero.
    margin = ROUNDING * max(len(statistics), 1) ** 0.5
    for block in find_indefinite_blocks(model.sparse_weights, statistics, margin):
        nodes = sorted(
            model.statistic_nodes[shrink_indefinite_block(model.sparse_weights, block, margin)]
        )
        names = _get_names(model, nodes)
        yield InfiniteMassCause(
            f"Among the Gaussian {format_nodes(model, nodes)}, the precision I - W is not positive "
            "definite. Shrink the weights between them.",
            names,
            (names[0], names[1]) if len(names) == 2 else None,
        )


def _describe_rising_tail(model: Parameters, tail: slopes.Tail, slope: float) -> InfiniteMassCause:
    name, side = model.names[tail.node], "below" if tail.sign > 0 else "above"
    edge = tail.sign * tail.rate + 0.0
    return InfiniteMassCause(
        f"The natural parameter of node {name!r} ({model.families[tail.node]}) must stay {side} "
        f"{edge:g}, but can reach {edge + tail.sign * slope:.4g}. "
        f"{'Lower' if tail.sign > 0 else 'Raise'} its intercept, or shrink its weights.",
        (name,),
    )


def _get_names(model: Parameters, nodes: list[int]) -> tuple:
    return tuple(model.names[node] for node in nodes)
