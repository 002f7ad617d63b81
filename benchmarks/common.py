"""Timing processes, scoring graphs and writing tables."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mgm_bayes.results.evidence import count_discoveries

ROOT = Path(__file__).parents[1]
BUILD_DIRECTORY = ROOT / "build" / "benchmarks"
CLI = [sys.executable, "-m", "mgm_bayes"]

BDGRAPH_SCRIPT = """
a <- commandArgs(TRUE); suppressMessages(library(BDgraph)); set.seed(1)
x <- read.csv(a[1]); start_time <- proc.time()
fit <- bdgraph(x, method = "gcgm", iter = as.integer(a[3]), verbose = FALSE)
cat((proc.time() - start_time)[["elapsed"]])
links <- plinks(fit, round = 6); stopifnot(!anyNA(links))
write.table(links, a[2], row.names = FALSE, col.names = FALSE)
"""
BDGRAPH_ITERATIONS = 5000  # its default
MEASUREMENT_SCRIPT = """
import os, sys, time
start_time = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start_time} {usage.ru_maxrss}", end="")
sys.exit(status != 0)
"""
"""A process's peak memory is at least its parent's, so a minimal parent process launches it."""


class ProcessResult(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def measure_process(command: Sequence[object], **environment: object) -> ProcessResult:
    """Run `command`, and return its wall time, peak memory and standard output."""
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    # An installed package has its bytecode. Without any, imports take seconds longer.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    wrapped_command = [sys.executable, "-S", "-c", MEASUREMENT_SCRIPT, *map(str, command)]
    process = subprocess.run(
        wrapped_command, stdout=subprocess.PIPE, text=True, env=variables, cwd=ROOT
    )
    if process.returncode:
        raise RuntimeError(f"The command {command} exited with a nonzero status.")
    output, _, usage = process.stdout.rpartition("\n")
    seconds, kilobytes = map(float, usage.split())
    return ProcessResult(seconds, kilobytes * 1024 / 1e9, output)


def measure_python(code: str, *arguments: object, **environment: object) -> ProcessResult:
    return measure_process([sys.executable, "-c", code, *arguments], **environment)


def run_bdgraph(
    table_path: Path, iterations: int = BDGRAPH_ITERATIONS
) -> tuple[ProcessResult, np.ndarray]:
    """Run BDgraph's copula fit. The process prints its sampling time in seconds."""
    with tempfile.TemporaryDirectory() as directory:
        script, links = Path(directory) / "fit.R", Path(directory) / "links.txt"
        script.write_text(BDGRAPH_SCRIPT)
        run = measure_process(["Rscript", script, table_path, links, iterations])
        probability = np.loadtxt(links)
    return run, np.maximum(probability, probability.T)


def run_r_script(code: str, table_path: Path) -> tuple[ProcessResult, np.ndarray]:
    """Run R code that reads the file `a[1]` and leaves a matrix in `result`."""
    with tempfile.TemporaryDirectory() as directory:
        script, result = Path(directory) / "peer.R", Path(directory) / "result.txt"
        script.write_text(
            f"a <- commandArgs(TRUE)\nsuppressMessages({{\n{code}\n}})\n"
            "write.table(result, a[2], row.names = FALSE, col.names = FALSE)"
        )
        return measure_process(["Rscript", script, table_path, result]), np.loadtxt(result)


def get_upper_triangle(matrix: object) -> np.ndarray:
    square = np.asarray(matrix)
    return square[np.triu_indices(len(square), 1)]


def score_discoveries(probability: np.ndarray, truth: np.ndarray, rate: float = 0.1) -> np.ndarray:
    """Return whether each edge that `edges(fdr=rate)` would list is true."""
    order = np.argsort(-probability)[: np.count_nonzero(probability > 0.5)]
    return truth[order[: count_discoveries(probability[order], rate)]]


def compute_fdp(results: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    return 1 - float(np.concatenate([score_discoveries(*result) for result in results]).mean())


def compute_f1(probability: np.ndarray, truth: np.ndarray) -> float:
    is_selected = probability > 0.5
    return float(2 * (is_selected & truth).sum() / (is_selected.sum() + truth.sum()))


def format_table(rows: Sequence[dict[str, object]]) -> str:
    """Format `rows` as a Markdown table, with three significant digits."""

    def format_value(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    lines = [
        list(rows[0]),
        ["---"] * len(rows[0]),
        *([*map(format_value, row.values())] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
