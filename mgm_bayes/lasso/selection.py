"""Choosing one penalty on a path, for the whole graph."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse, special

from mgm_bayes.lasso.path import Path
from mgm_bayes.lasso.penalties import Ratios
from mgm_bayes.regression.design import Design

if TYPE_CHECKING:  # it imports JAX
    from mgm_bayes.lasso.regressions import Regressions


def select_by_ebic(path: Path) -> tuple[Path, int]:
    """The extended BIC (Chen and Chen 2008) of each node's regression, summed over the nodes."""
    design, nodes = path.design, path.design.node_count
    rows = (design.table.effective_weights @ ~np.isnan(design.table.values[:, :nodes])).clip(1)
    penalty_index, flat_index = path.solution.coefficients.nonzero()
    term, node = (
        design.feature_terms[index] for index in np.divmod(flat_index, design.response_count)
    )
    # A block of coefficients is one choice among the neighbours, so they divide its penalty.
    model_space_penalty = (
        2 * path.settings.gamma * np.log(nodes - 1) / design.widths[term] / design.widths[node]
    )
    complexity = np.bincount(
        penalty_index, (np.log(rows[node]) + model_space_penalty) * (term < nodes), len(path)
    )
    ebic = 2 * path.solution.loss[:, :nodes] @ rows + complexity
    return replace(path, criteria={"ebic": ebic}), int(ebic.argmin())


def select_by_cross_validation(
    path: Path, regressions: Regressions, rng: np.random.Generator
) -> tuple[Path, int]:
    """Minimize the negative log-density of held-out values, each given the rest of its row."""
    table = path.design.table
    observed = (
        ~np.isnan(table.values)
        * (table.effective_weights / table.effective_weights.mean())[:, None]
    )
    order = rng.permutation(len(observed))
    loss, unconverged_counts = np.zeros(len(path)), np.zeros(len(path), int)
    for test in np.array_split(order, min(path.settings.folds, len(order))):
        solution = regressions.solve(path.penalties, np.setdiff1d(order, test), test)
        loss += solution.loss @ observed[test].sum(0) / len(order)
        unconverged_counts += solution.count_unconverged(regressions.tolerance)
    return replace(
        path, criteria={"held_out_loss": loss}, unconverged_counts=unconverged_counts
    ), int(loss.argmin())


def select_by_stars(
    path: Path, regressions: Regressions, ratios: Ratios, rng: np.random.Generator, trim: bool
) -> tuple[Path, int]:
    """Select the smallest penalty with a stable graph (StARS: Liu, Roeder and Wasserman 2010).

    Instability is low at both ends of a path, so the published rule stops where it first exceeds
    the bound. That is too soon in a small table, whose true edges enter together, and too late in
    a large or empty one, where most pairs are stably absent. `settings.chance` corrects both, by
    the expected number of false edges: a penalty is excluded if they exceed that fraction of its
    graph, and needs no stability if they are below that fraction of one edge.
    With `trim`, the path ends at the last penalty not ruled out.
    """
    settings = path.settings
    edges, false_edges = (
        path.graphs.sum(1),
        compute_expected_false_edges(path.design, ratios, path.penalties),
    )
    max_false_fraction = np.inf if settings.chance is None else settings.chance
    allowed = (false_edges <= max_false_fraction * edges.clip(1)) | (edges == 0)
    count = find_last_true(allowed) + 1 if trim else len(path)
    path = replace(
        path, penalties=path.penalties[:count], solution=path.solution.truncate_path(count)
    )
    frequencies, unconverged_counts = compute_selection_frequencies(path, regressions, rng)
    instability = (
        2 * (frequencies - frequencies.power(2)).sum(1) / special.comb(path.design.node_count, 2)
    )
    criteria = {"instability": instability, "chance_edges": false_edges[:count]}
    path = replace(
        path,
        criteria=criteria,
        selection_frequencies=frequencies,
        unconverged_counts=unconverged_counts,
    )
    if settings.chance is None:
        return path, find_last_true(np.maximum.accumulate(instability) <= settings.instability)
    stable = (instability <= settings.instability) | (false_edges[:count] <= max_false_fraction)
    return path, find_last_true(allowed[:count] & stable)


def compute_selection_frequencies(
    path: Path, regressions: Regressions, rng: np.random.Generator
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the `selection_frequencies` and `unconverged_counts` of a path."""
    rows, subsamples = len(path.design.table.values), path.settings.subsamples
    counts, unconverged_counts = sparse.csr_array(path.graphs.shape), np.zeros(len(path), int)
    for _ in range(subsamples):
        train = rng.choice(rows, choose_subsample_size(rows), replace=False)
        solution = regressions.solve(path.penalties, train)
        counts += solution.compute_graphs(path.design, path.settings.rule)
        unconverged_counts += solution.count_unconverged(regressions.tolerance)
    counts.data /= subsamples
    return counts, unconverged_counts


def choose_subsample_size(rows: int) -> int:
    return int(min(10 * np.sqrt(rows), 0.8 * rows))


def compute_expected_false_edges(
    design: Design, ratios: Ratios, penalties: np.ndarray
) -> np.ndarray:
    """How many edges each penalty would let in if all the columns were independent.

    The gradient of a pair's d coefficients then has a squared norm of about chi²(d) / rows.
    """
    first, second = np.triu_indices(design.node_count, 1)
    # One complex number holds a pair's size and ratio, since whole rows are slow to sort.
    pairs = design.widths[first] * design.widths[second] + 1j * ratios[first, second]
    kinds, counts = np.unique(pairs, return_counts=True)
    threshold = (
        design.table.effective_weights.sum() * kinds.real * np.outer(penalties, kinds.imag) ** 2
    )
    return special.chdtrc(kinds.real, threshold) @ counts


def find_last_true(is_valid: np.ndarray) -> int:
    """Return the last index that is true, or 0 if none is."""
    return int(np.flatnonzero(is_valid).max(initial=0))
