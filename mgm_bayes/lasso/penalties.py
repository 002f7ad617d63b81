"""The penalties: their path, and each pair's multiple of them."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from jaxtyping import Float

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.families import REGISTRY
from mgm_bayes.regression.design import Design

FORBIDDEN = 1e30  # the weight of a term that may not enter a regression
PATH_LENGTH = 40
ByFamily = Mapping[tuple[str, str], float]
Ratios = Float[np.ndarray, "nodes nodes"]


def to_penalty_path(numbers: Any) -> Float[np.ndarray, " penalties"]:
    """The user's penalties, from the largest to the smallest."""
    try:
        path = np.asarray(numbers, float).ravel()
    except TypeError, ValueError:
        path = np.array([])
    if not (len(path) and np.isfinite(path).all() and (path >= 0).all()):
        shown = " ".join(repr(numbers).split())[:60]
        raise InputError(f"The penalty is {shown}; give one or more finite numbers from 0.")
    return np.unique(path)[::-1]


def make_default_path(design: Design, ratios: Ratios) -> Float[np.ndarray, " penalties"]:
    """From the greatest correlation, 1, down to the size of a correlation under independence."""
    rows = design.table.effective_weights.sum()
    lowest = (0.25 if rows > 4 * design.response_count else 1.0) / np.sqrt(rows)
    return np.geomspace(1, lowest, PATH_LENGTH) / ratios[~np.eye(len(ratios), dtype=bool)].min()


def to_ratios(requested: ByFamily) -> list[tuple[str, str, float]]:
    """The user's numbers by pair of family names."""
    example = "Write {('gaussian', 'ising'): 2}."
    if not isinstance(requested, Mapping):
        raise InputError(f"The ratios are {requested!r}, which names no families. {example}")
    for pair, ratio in requested.items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise InputError(f"{pair!r} is not a pair of families. {example}")
        for name in set(pair) - REGISTRY.keys():
            raise InputError(f"There is no family {name!r}. {suggest_name(name, sorted(REGISTRY))}")
        if not (isinstance(ratio, Real) and 0 < ratio < np.inf):
            raise InputError(f"The pair {pair!r} has {ratio!r}; give it a number above 0.")
        if requested.get((pair[1], pair[0]), ratio) != ratio:
            raise InputError(f"The pair {pair!r} has another number in reverse order. Give one.")
    return [(*pair, float(ratio)) for pair, ratio in requested.items()]


def build_ratio_matrix(
    design: Design, requested: list[tuple[str, str, float]], complete: bool = False
) -> Ratios:
    """Each pair's number. It is 1 if left out, unless all must be `complete`."""
    names = np.array([node.family.name for node in design.table.nodes])
    ratios = np.full((len(names),) * 2, np.nan if complete else 1.0)
    for first, second, ratio in requested:
        between = np.outer(names == first, names == second)
        ratios[between | between.T] = ratio
    np.fill_diagonal(ratios, 1.0)
    for first, second in names[np.argwhere(np.isnan(ratios))[:1]].tolist():
        raise InputError(f"The penalty has no number for {(first, second)!r}. Add that pair.")
    return ratios


def compute_penalty_weights(design: Design, ratios: Ratios) -> Float[np.ndarray, "columns terms"]:
    """The penalty's multiple on each term of each column's regression.

    Chance makes larger gradients for a block of several coefficients, and for a pair that is
    observed in only some rows, so both are penalised in proportion.
    """
    nodes, columns = design.node_count, design.column_count
    weights = np.sqrt(np.outer(design.widths[:columns], design.widths))
    weights[:nodes, :nodes] *= ratios
    observed = ~np.isnan(design.table.values)
    if not observed.all():
        indicators = observed.astype(np.float32)
        weights[:, :columns] *= np.sqrt(len(indicators) / (indicators.T @ indicators).clip(1))
    weights[:nodes, nodes:] = weights[:, columns] = 0  # covariates and the intercept
    weights[~design.mask.allowed.T] = FORBIDDEN
    return weights
