"""Repeated measures: accuracy on simulated panels, and time compared with mlVAR."""

import json
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import mgm_bayes as mgm
from benchmarks.common import (
    CLI,
    compute_fdp,
    format_table,
    measure_process,
    measure_python,
    run_r_script,
)

COLUMN_COUNT, CONTINUOUS_COUNT = 15, 10
MLVAR_SCRIPT = """x <- read.csv(a[1]); vars <- setdiff(names(x), c("subject", "day"))
    fit <- mlVAR::mlVAR(x, vars, "subject", beepvar = "day", estimator = "lmer", verbose = FALSE,
                        temporal = "orthogonal", contemporaneous = "orthogonal")
    kinds <- c("contemporaneous", "temporal", "between")
    result <- do.call(rbind, lapply(kinds, function(kind)
        1 * (mlVAR::getNet(fit, kind, nonsig = "hide", rule = "and") != 0)))"""
FIT_SCRIPT = """
import json, sys, mgm_bayes as mgm
fit = mgm.fit(sys.argv[1])
print(json.dumps(all(network.converged for network in fit.networks.values())))
"""


def simulate_panel(
    subject_count: int, occasion_count: int, seed: int
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Draw ten continuous columns on random graphs, and five discrete autoregressive ones.

    Every lagged weight varies between subjects, about zero where there is no edge.
    """
    rng = np.random.default_rng(seed)

    def draw_graph(edge_count: int) -> np.ndarray:
        adjacency = nx.gnm_random_graph(CONTINUOUS_COUNT, edge_count, int(rng.integers(2**31)))
        return np.pad(nx.to_numpy_array(adjacency), (0, COLUMN_COUNT - CONTINUOUS_COUNT))

    def draw_gaussian(adjacency: np.ndarray, *shape: int) -> np.ndarray:
        precision = np.eye(COLUMN_COUNT) - adjacency * min(
            0.35, 0.85 / np.linalg.eigvalsh(adjacency)[-1]
        )
        return rng.multivariate_normal(np.zeros(COLUMN_COUNT), np.linalg.inv(precision), shape)

    within, lagged, between = draw_graph(9), np.triu(draw_graph(5)), draw_graph(4)
    transition_matrix = np.diag(rng.uniform(0.2, 0.5, COLUMN_COUNT)) + 0.2 * lagged * rng.choice(
        [-1, 1], lagged.shape
    )
    subject_transitions = transition_matrix + 0.05 * rng.normal(
        size=(subject_count, *transition_matrix.shape)
    ) * np.pad(np.ones((CONTINUOUS_COUNT,) * 2), (0, 5))
    states = draw_gaussian(within, occasion_count + 30, subject_count)
    for time_index in range(1, len(states)):
        states[time_index] += np.einsum("si,sij->sj", states[time_index - 1], subject_transitions)
    values = (
        (states[30:] + draw_gaussian(between, subject_count))
        .swapaxes(0, 1)
        .reshape(-1, COLUMN_COUNT)
    )
    values[:, CONTINUOUS_COUNT : CONTINUOUS_COUNT + 2] = (
        values[:, CONTINUOUS_COUNT : CONTINUOUS_COUNT + 2] > 0.4
    )
    values[:, CONTINUOUS_COUNT + 2 :] = values[:, CONTINUOUS_COUNT + 2 :].round().clip(-2, 2)
    index = pd.MultiIndex.from_product(
        [range(subject_count), range(occasion_count)], names=["subject", "day"]
    )
    frame = pd.DataFrame(values, index).add_prefix("v").reset_index()
    return frame, {"within": within > 0, "lagged": lagged > 0, "between": between > 0}


def _select_pairs(name: str, matrix: object) -> np.ndarray:
    listed = (
        ~np.eye(COLUMN_COUNT, dtype=bool) if name == "lagged" else ~np.tri(COLUMN_COUNT, dtype=bool)
    )
    return np.asarray(matrix)[listed]


def _format_counts(probability: np.ndarray, truth: np.ndarray) -> str:
    is_selected = probability > 0.5
    return f"{is_selected[truth].sum()} of {truth.sum()}, {is_selected[~truth].sum()} false"


def evaluate_accuracy(
    subject_count: int, occasion_count: int, seeds: range = range(25)
) -> dict[str, object]:
    results: dict[str, list] = {}
    for seed in seeds:
        frame, truth = simulate_panel(subject_count, occasion_count, seed)
        for name, network in mgm.fit(frame).networks.items():
            pair = _select_pairs(name, network.edge_probability), _select_pairs(name, truth[name])
            results.setdefault(name, []).append(pair)
    row: dict[str, object] = {"Subjects × occasions": f"{subject_count} × {occasion_count}"}
    for name, pairs in results.items():
        pooled = map(np.concatenate, zip(*pairs, strict=True))
        row[name.title()] = f"{_format_counts(*pooled)}; {compute_fdp(pairs):.2f}"
    return row


def measure_speed(
    subject_count: int, occasion_count: int, peer: bool
) -> tuple[dict[str, object], str]:
    frame, truth = simulate_panel(subject_count, occasion_count, seed=9)
    with tempfile.TemporaryDirectory() as directory:
        frame.to_csv(path := Path(directory) / "panel.csv", index=False)
        first = measure_python(FIT_SCRIPT, path)
        command = measure_process([*CLI, "fit", path, "--out", directory])
        seconds, recovery = "–", ""
        if peer:
            run, stacked = run_r_script(MLVAR_SCRIPT, path)
            seconds = f"{run.seconds:.0f}"
            recovery = "; ".join(
                f"{name} "
                + _format_counts(_select_pairs(name, matrix), _select_pairs(name, truth[name]))
                for name, matrix in zip(truth, np.split(stacked, 3), strict=True)
            )
    row: dict[str, object] = {
        "Subjects × occasions": f"{subject_count} × {occasion_count}",
        "`mgm.fit`, s": first.seconds,
        "Command line, s": command.seconds,
        "Peak GB": first.gigabytes,
        "Converged": "yes" if json.loads(first.output) else "no",
        "mlVAR, s": seconds,
    }
    print(row, recovery, flush=True)
    return row, recovery


def run() -> str:
    (small, recovery), (large, _) = (
        measure_speed(50, 20, peer=True),
        measure_speed(500, 20, peer=False),
    )
    return f"""\
Panels of ten continuous and five discrete columns, with nothing declared, whose lagged weights
vary between subjects. Each cell pools 25 tables: the
edges above 0.5, and then the false discovery proportion of `edges(fdr=0.1)`.

{format_table([evaluate_accuracy(50, 20), evaluate_accuracy(200, 6)])}

Whole processes, with the kernels already compiled. mlVAR has orthogonal effects and the "and" rule.
On its one table it found: {recovery}.

{format_table([small, large])}"""
