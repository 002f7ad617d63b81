"""Differences between two groups, and how often the intervals of centralities cover the truth."""

from itertools import combinations

import numpy as np
import pandas as pd

import mgm_bayes as mgm
from benchmarks.common import format_table

TABLE_COUNT, GRAPH_COUNT, ROW_COUNT, COLUMN_COUNT = 20, 40, 500, 10
MEASURES = {"strength": np.abs, "expected_influence": np.asarray}


def _simulate_rows(rng: np.random.Generator, weights: np.ndarray) -> pd.DataFrame:
    """Draw Gaussian rows with these partial correlations."""
    covariance = np.linalg.inv(np.eye(COLUMN_COUNT) - weights)
    return pd.DataFrame(rng.multivariate_normal(np.zeros(COLUMN_COUNT), covariance, ROW_COUNT))


def _fit_two_groups(rng: np.random.Generator, first: np.ndarray, second: np.ndarray) -> mgm.Fit:
    rows = pd.concat(
        [_simulate_rows(rng, first).assign(group=0), _simulate_rows(rng, second).assign(group=1)]
    )
    return mgm.fit(rows, dict.fromkeys(range(COLUMN_COUNT), "gaussian"), moderators=["group"])


def _is_covered(interval: pd.Series, truth: float) -> bool:
    return bool(interval["lower"] <= truth <= interval["upper"])


def _evaluate_difference(difference: float) -> dict[str, object]:
    chain = 0.25 * (np.eye(COLUMN_COUNT, k=1) + np.eye(COLUMN_COUNT, k=-1))
    other = chain.copy()
    other[2, 6] = other[6, 2] = difference
    tests, true_counts, false_counts, covered = [], [], [], []
    for seed in range(TABLE_COUNT):
        rng = np.random.default_rng([seed, int(100 * difference)])
        groups = _fit_two_groups(rng, chain, other).compare_groups()
        selected = groups.terms[groups.terms["selected"]]
        is_true_difference = (
            (selected["source"] == 2) & (selected["target"] == 6) & (difference > 0)
        )
        tests.append((groups.differs, groups.bayes_factor >= 10))
        true_counts.append(int(is_true_difference.sum()))
        false_counts.append(len(selected) - true_counts[-1])
        covered.append(_is_covered(groups.strength_differences.iloc[0], difference))
    return {
        "Difference in partial correlation": difference,
        f"The overall test finds one, of {TABLE_COUNT}": sum(differs for differs, _ in tests),
        "With a Bayes factor of 10": sum(strong for _, strong in tests),
        "The edge itself found": sum(true_counts) if difference else "–",
        "Most false differences in a table": max(false_counts),
        "Difference in overall strength covered": sum(covered),
    }


def _draw_weights(rng: np.random.Generator, min_weight: float, max_weight: float) -> np.ndarray:
    """Draw the weights of a ring and some chords, a quarter of them negative."""
    while True:
        adjacency = np.triu(rng.random((COLUMN_COUNT, COLUMN_COUNT)) < 0.15, 1) | np.eye(
            COLUMN_COUNT, k=1, dtype=bool
        )
        adjacency[0, -1] = True
        weights = adjacency * rng.uniform(min_weight, max_weight, adjacency.shape)
        weights *= rng.choice([1, 1, 1, -1], adjacency.shape)
        if np.linalg.eigvalsh(weights + weights.T)[-1] < 0.95:
            return weights + weights.T


def _evaluate_coverage(min_weight: float, max_weight: float) -> dict[str, object]:
    covered: dict[str, list[bool]] = {}
    for seed in range(GRAPH_COUNT):
        rng = np.random.default_rng([seed, int(100 * min_weight), int(100 * max_weight)])
        weights = _draw_weights(rng, min_weight, max_weight)
        fit = mgm.fit(_simulate_rows(rng, weights), dict.fromkeys(range(COLUMN_COUNT), "gaussian"))
        centrality = fit.centrality()
        for measure, transform in MEASURES.items():
            truth, name = transform(weights).sum(1), measure.replace("_", " ").capitalize()
            is_covered = (centrality[f"{measure}_lower"] <= truth) & (
                truth <= centrality[f"{measure}_upper"]
            )
            covered.setdefault(name, []).extend(is_covered)
            covered.setdefault(f"{name}, differences", []).extend(
                _is_covered(fit.compare(a, b, measure=measure), truth[a] - truth[b])
                for a, b in combinations(range(COLUMN_COUNT), 2)
            )
        edges = [(int(a), int(b)) for a, b in np.argwhere(np.triu(weights))]
        covered.setdefault("True edges, differences", []).extend(
            _is_covered(fit.compare(a, b), abs(weights[a]) - abs(weights[b]))
            for a, b in combinations(edges, 2)
        )
    coverage = {name: f"{np.mean(is_covered):.1%}" for name, is_covered in covered.items()}
    return {"Sizes of the weights": f"{min_weight} to {max_weight}", **coverage}


def run() -> str:
    return f"""\
Two groups of {ROW_COUNT} rows share a chain of {COLUMN_COUNT} Gaussian columns,
and one has an extra edge.

{format_table([_evaluate_difference(0.3), _evaluate_difference(0.0)])}

The coverage of 95% intervals, over {GRAPH_COUNT} random graphs of {COLUMN_COUNT} Gaussian \
columns and {ROW_COUNT} rows.

{format_table([_evaluate_coverage(0.15, 0.35), _evaluate_coverage(0.05, 0.3)])}"""
