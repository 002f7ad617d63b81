"""Compositions and hidden causes, compared with huge, pyplnmodels and gglasso.

The Python peers need PyTorch and Numba, so they run in another environment: the interpreter named
by MGM_PEERS_PYTHON, or else one that uv makes. A peer that is missing is skipped.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import mgm_bayes as mgm
from benchmarks.common import compute_f1, format_table, get_upper_triangle, measure_process

SEEDS = range(2)
COLUMN_COUNT = 30
PEERS = {
    "huge": "huge, on centred log-ratios (StARS)",
    "pyplnmodels": "pyplnmodels (BIC)",
    "gglasso": "gglasso, latent (EBIC)",
}
# The path and the bound of StARS are SPIEC-EASI's.
HUGE_SCRIPT = """
suppressMessages(library(huge)); set.seed(1)
for (path in commandArgs(TRUE)) {
  x <- as.matrix(read.table(path)); start_time <- proc.time()
  if (all(x %% 1 == 0)) { x <- log(x + 1); x <- x - rowMeans(x) }
  fit <- huge(x, method = "glasso", nlambda = 20, lambda.min.ratio = 0.01, verbose = FALSE)
  fit <- huge.select(fit, criterion = "stars", stars.thresh = 0.05, verbose = FALSE)
  cat(sum((proc.time() - start_time)[1:2]), as.matrix(fit$refit), file = paste0(path, ".out"))
}
"""
Case = tuple[np.ndarray, np.ndarray]


def simulate_network(row_count: int, rng: np.random.Generator) -> Case:
    """Return Gaussian columns on a ring with chords, and its adjacency matrix."""
    nodes = np.arange(COLUMN_COUNT)
    partial = np.zeros((COLUMN_COUNT, COLUMN_COUNT))
    partial[nodes, np.roll(nodes, 1)] = partial[nodes[::6], nodes[::6] - 8] = 1
    partial *= rng.uniform(0.25, 0.35, partial.shape) * rng.choice([-1, 1], partial.shape)
    covariance = np.linalg.inv(np.eye(COLUMN_COUNT) - partial - partial.T)
    x = rng.multivariate_normal(np.zeros(COLUMN_COUNT), covariance, row_count, method="cholesky")
    return x / x.std(0), (partial + partial.T) != 0


def simulate_reads(seed: int, depth: float) -> Case:
    rng = np.random.default_rng(seed)
    x, graph = simulate_network(300, rng)
    abundances = np.exp(x + rng.normal(0, 1.5, COLUMN_COUNT))
    depths = np.ceil(depth * rng.lognormal(0, 0.7, len(x))).astype(int)
    return rng.multinomial(depths, abundances / abundances.sum(1, keepdims=True)), graph


def simulate_batches(seed: int) -> Case:
    """Add the effects of three latent batches, which are two non-Gaussian factors."""
    rng = np.random.default_rng(seed)
    x, graph = simulate_network(1000, rng)
    return x + rng.normal(size=(3, COLUMN_COUNT))[rng.integers(3, size=len(x))], graph


def _fit_posterior(x: np.ndarray, settings: dict) -> np.ndarray:
    return get_upper_triangle(mgm.fit(x, **settings).edge_probability)


def _fit_lasso(x: np.ndarray, settings: dict) -> np.ndarray:
    return get_upper_triangle(mgm.fit_lasso(x, penalty="ebic", **settings).edge_weight) != 0


def _time_package(
    fit_edges: Callable, cases: Sequence[Case], settings: dict
) -> list[tuple[float, np.ndarray]]:
    fit_edges(cases[0][0], settings)  # compiles
    results = []
    for x, _ in cases:
        start_time = time.process_time()
        estimates = fit_edges(x, settings)
        results.append((time.process_time() - start_time, estimates))
    return results


def _time_peer(tool: str, cases: Sequence[Case]) -> list[tuple[float, np.ndarray]]:
    requirements = f"{tool},setuptools<80"  # pyplnmodels imports pkg_resources
    uv = ["uv", "run", "--quiet", "--no-project", "--isolated", "--with", requirements, "python"]
    interpreter = [os.environ["MGM_PEERS_PYTHON"]] if "MGM_PEERS_PYTHON" in os.environ else uv
    with tempfile.TemporaryDirectory() as name:
        paths = [Path(name) / f"{index}.txt" for index in range(len(cases))]
        for path, (x, _) in zip(paths, cases, strict=True):
            np.savetxt(path, x)
        (script := Path(name) / "fit.R").write_text(HUGE_SCRIPT)
        runner = Path(__file__).with_name("adjusting_peers.py")
        command = ["Rscript", script] if tool == "huge" else [*interpreter, runner, tool]
        try:
            measure_process(
                [*command, *paths], OMP_NUM_THREADS=1, OPENBLAS_NUM_THREADS=1, TQDM_DISABLE=1
            )
        except OSError, RuntimeError:
            print(f"{tool} did not run, and is skipped.", file=sys.stderr)
            return []
        outputs = [np.loadtxt(f"{path}.out") for path in paths]
    return [
        (float(output[0]), get_upper_triangle(output[1:].reshape(graph.shape) != 0))
        for output, (_, graph) in zip(outputs, cases, strict=True)
    ]


def compare_tools(label: str, cases: Sequence[Case], **settings: object) -> list[dict[str, object]]:
    results = {
        "`fit`": _time_package(_fit_posterior, cases, settings),
        "`fit_lasso` (EBIC)": _time_package(_fit_lasso, cases, settings),
    }
    for tool, name in PEERS.items():
        if "composition" in settings or tool != "pyplnmodels":
            tool_label = (
                name if "composition" in settings else name.replace(", on centred log-ratios", "")
            )
            results[tool_label] = _time_peer(tool, cases)
    truth = np.concatenate([get_upper_triangle(graph) for _, graph in cases])
    rows = []
    for name, estimates in results.items():
        if estimates:
            probability = np.concatenate([edges for _, edges in estimates])
            rows.append(
                {
                    "Table": label,
                    "Tool": name,
                    "F1": compute_f1(probability, truth),
                    "True": f"{(probability[truth] > 0.5).sum()} of {truth.sum()}",
                    "False": int((probability[~truth] > 0.5).sum()),
                    "CPU s per table": float(np.mean([seconds for seconds, _ in estimates])),
                }
            )
    return rows


def run() -> str:
    rows = [
        *compare_tools(
            "Deep reads", [simulate_reads(seed, 8000) for seed in SEEDS], composition=True
        ),
        *compare_tools(
            "Shallow reads", [simulate_reads(seed, 100) for seed in SEEDS], composition=True
        ),
        *compare_tools("Batches", [simulate_batches(seed) for seed in SEEDS], hidden="auto"),
    ]
    return f"""\
{COLUMN_COUNT} columns on a ring with chords, simulated by `benchmarks/adjusting.py`; counts are
pooled over {len(SEEDS)} tables. The reads are 300 rows at typical depths of 8,000 and 100.
The batches are 1,000 rows from three latent groups. Each tool chooses its own penalty.
Times are CPU time, without imports and compilation.

{format_table(rows)}"""
