"""Tables with a known graph, of varied size, density, hubs, effects and families."""

from dataclasses import astuple, dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import mgm_bayes as mgm
from benchmarks.common import BUILD_DIRECTORY
from mgm_bayes.families import Family
from mgm_bayes.regression.design import Standardizer

# Each family with an intercept that puts it in an ordinary range.
GAUSSIAN = mgm.family("gaussian"), 0.0
BINARY = mgm.family("bernoulli"), -0.4
COUNT = mgm.family("poisson"), 1.0
BOUNDED_COUNT = mgm.family("truncated_poisson", truncation=8), 0.7
ITEM = mgm.family("ordinal", base=(0, 0.8, 1, 0.6, -0.3)), 0.0
CATEGORY = mgm.family("categorical", levels=3), -0.3
MIXES = {
    "continuous": [GAUSSIAN, GAUSSIAN, BINARY],
    "counts": [COUNT, BINARY, BOUNDED_COUNT],
    "survey": [ITEM, BINARY, GAUSSIAN, ITEM, CATEGORY],
    "mixed": [GAUSSIAN, BINARY, COUNT, BOUNDED_COUNT],
    "genomic": [BOUNDED_COUNT, BOUNDED_COUNT, BINARY],
    "categorical": [CATEGORY, CATEGORY, CATEGORY, BINARY],
    "gaussian": [GAUSSIAN],
}
EFFECTS = {"weak": (0.05, 0.2), "moderate": (0.1, 0.3), "strong": (0.15, 0.45)}


@dataclass(frozen=True)
class Regime:
    row_count: int
    column_count: int
    mix: str = "mixed"
    degree: float = 3
    hubs: bool = False
    effects: str = "moderate"


@dataclass(frozen=True)
class Simulated:
    frame: pd.DataFrame
    families: dict[str, str]
    truth: np.ndarray
    """Nodes by nodes: whether there is an edge."""


def simulate_table(regime: Regime, seed: int) -> Simulated:
    rng = np.random.default_rng(seed)
    mix = MIXES[regime.mix]
    nodes = [mix[r % len(mix)] for r in range(regime.column_count)]
    families = [family for family, _ in nodes]
    standardizers = [_make_standardizer(*node) for node in mix] * regime.column_count
    starts = np.cumsum([0] + [family.width for family in families])
    spans = [slice(*starts[r : r + 2]) for r in range(regime.column_count)]
    standard = np.zeros((starts[-1], starts[-1]))
    truth = np.zeros((regime.column_count, regime.column_count), bool)
    for r, t in _draw_graph(regime, seed).edges:
        pair = {families[r].name, families[t].name}
        if pair != {"gaussian", "poisson"}:  # which has no joint distribution
            block = rng.normal(size=(families[r].width, families[t].width))
            block *= rng.uniform(*EFFECTS[regime.effects]) / np.linalg.norm(block)
            # A positive weight between a count and a Poisson node is not normalizable.
            negative = "poisson" in pair and families[r].has_log_rate and families[t].has_log_rate
            standard[spans[r], spans[t]] = -abs(block) if negative else block
            truth[r, t] = truth[t, r] = True
    standard += standard.T
    # Above an eigenvalue of one, Gaussian nodes diverge and finite nodes degenerate.
    weights = standard * min(1, 0.9 / max(np.linalg.eigvalsh(standard)[-1], 0.9))
    for span, standardizer in zip(spans, standardizers, strict=False):
        weights[span] = standardizer.basis.T @ weights[span]
        weights[:, span] = weights[:, span] @ standardizer.basis
    centres = np.concatenate(
        [standardizer.centre for standardizer in standardizers[: regime.column_count]]
    )
    intercepts = np.repeat([value for _, value in nodes], np.diff(starts)) - weights @ centres
    names = [f"{family.name}_{r}" for r, family in enumerate(families)]
    frame = mgm.Model(families, intercepts, weights, names).sample(
        regime.row_count, seed, sweeps=150
    )
    return Simulated(frame, dict(zip(names, (f.name for f in families), strict=True)), truth)


def _make_standardizer(family: Family, intercept: float) -> Standardizer:
    """Return the standardizer of a node that has no neighbours."""
    values = np.linspace(-6, 6, 121) if not family.step else family.values
    values = np.arange(30.0) if values is None else values
    density = np.exp(
        np.asarray(family.compute_log_density(values, np.full((family.width, 1), intercept)))
    )
    repeats = np.round(10_000 * density / density.sum()).astype(int)
    return Standardizer.from_values(family, np.repeat(values, repeats))


def _draw_graph(regime: Regime, seed: int) -> nx.Graph:
    if regime.hubs:
        return nx.barabasi_albert_graph(regime.column_count, max(1, round(regime.degree / 2)), seed)
    return nx.gnm_random_graph(
        regime.column_count, round(regime.column_count * regime.degree / 2), seed
    )


def load_or_simulate(regime: Regime, seed: int) -> tuple[Path, Simulated]:
    """Return the CSV path and the table, cached on disk because large tables are slow to draw."""
    stem = BUILD_DIRECTORY / "-".join(map(str, (*astuple(regime), seed)))
    path, pickle_path = Path(f"{stem}.csv"), Path(f"{stem}.pickle")
    if not pickle_path.exists():
        BUILD_DIRECTORY.mkdir(parents=True, exist_ok=True)
        simulated = simulate_table(regime, seed)
        simulated.frame.to_csv(path, index=False, float_format="%.6g")
        pd.to_pickle(simulated, pickle_path)
    return path, pd.read_pickle(pickle_path)
