"""Every node's lasso path, by `fit_lasso` and by glmnet, adelie and skglm.

A third of the columns are Gaussian, a third Bernoulli and a third Poisson. All tools solve the same
problems at the same 30 penalties, and one NumPy function measures the KKT residual that each has
reached. A peer runs one process per core, each on its shard of the nodes, and receives
standardised predictors; the time of `fit_lasso` includes reading and encoding the table. adelie
needs NumPy 1 and an older Python, so uv gives it an environment of its own. A peer that is
missing is skipped.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

SIZES = {20: 500, 72: 200, 506: 697}
"""The row count for each column count."""
KINDS = ("gaussian", "bernoulli", "poisson")
TOLERANCE = 1e-4
CORE_COUNT = os.cpu_count() or 1
ADELIE_COMMAND = [
    "uv",
    "run",
    "-q",
    "--no-project",
    "--isolated",
    "-p",
    "3.11",
    "--with",
    "adelie",
    "python",
]

# glmnet and adelie stop on the change in the objective, not on the KKT residual. Their thresholds
# below are set so that, on the largest table, their residuals come to just under TOLERANCE.
GLMNET_SCRIPT = """
shard <- as.integer(commandArgs(TRUE))
x <- as.matrix(read.table("table.txt")); penalties <- scan("penalties.txt", quiet = TRUE)
std <- apply(x, 2, function(v) sqrt(mean((v - mean(v))^2))); z <- scale(x, scale = std)
path <- function(r) glmnet::glmnet(
  z, x[, r], c("gaussian", "binomial", "poisson")[(r - 1) %% 3 + 1], exclude = r,
  lambda = penalties * std[r], standardize = FALSE, thresh = 1e-7)
invisible(loadNamespace("glmnet")); glmnet::glmnet.control(fdev = 0, devmax = 1)
warmup <- system.time(lapply(1:3, path))[["elapsed"]]
nodes <- seq(shard[1] + 1, ncol(x), shard[2])
seconds <- system.time(fits <- lapply(nodes, path))[["elapsed"]]
paths <- unlist(lapply(fits, function(fit) as.vector(as.matrix(coef(fit)))))
writeBin(c(warmup + seconds, seconds, 0, paths), paste0(shard[1], ".bin"))
"""
PACKAGE_TOOLS = "mgm-bayes", "once"


def simulate_table(column_count: int, row_count: int) -> np.ndarray:
    """Draw a table from a random graph with three neighbours a node, on average."""
    import mgm_bayes as mgm

    rng = np.random.default_rng(0)
    kind = np.arange(column_count) % 3
    mean, std = np.array([0, 0.5, 2])[kind], np.array([1, 0.5, 1.4])[kind]
    weights = rng.uniform(0.1, 0.25, (column_count, column_count)) * rng.choice(
        [-1, 1], (column_count, column_count)
    )
    weights *= (rng.random((column_count, column_count)) < 4 / column_count) / np.outer(std, std)
    # A joint distribution allows no Gaussian-Poisson edge, and no positive Poisson-Poisson one.
    weights[np.outer(kind == 0, kind == 2) | np.outer(kind == 2, kind == 0)] = 0
    weights = np.triu(np.where(np.outer(kind == 2, kind == 2), -abs(weights), weights), 1)
    weights += weights.T
    model = mgm.Model([KINDS[k] for k in kind], np.log(2) * (kind == 2) - weights @ mean, weights)
    return model.sample(row_count, sweeps=100).to_numpy(float)


def compute_kkt_residual(x: np.ndarray, penalties: np.ndarray, paths: np.ndarray) -> float:
    """`paths` is (nodes, penalties, 1 + nodes): intercepts, then slopes on standardised columns."""
    z = np.column_stack([np.ones(len(x)), (x - x.mean(0)) / x.std(0)])
    means = (lambda eta: eta, lambda eta: 1 / (1 + np.exp(-eta)), np.exp)
    threshold = np.outer(penalties, np.arange(z.shape[1]) > 0)
    max_violation = 0.0
    for node, path in enumerate(paths):
        gradient = (means[node % 3](path @ z.T) - x[:, node]) @ z / (len(x) * x[:, node].std())
        violation = np.abs(gradient + threshold * np.sign(path)) - threshold * (path == 0)
        max_violation = max(max_violation, np.delete(violation, node + 1, 1).max())
    return float(max_violation)


def make_families(x: np.ndarray) -> dict:
    import mgm_bayes as mgm

    kinds = [mgm.family("gaussian", deviation=1), "bernoulli", "poisson"]
    return {r: kinds[r % 3] for r in range(x.shape[1])}


def run_mgm_bayes(x: np.ndarray, penalties: np.ndarray) -> tuple[list[float], np.ndarray]:
    from mgm_bayes import fit_lasso
    from mgm_bayes.pipeline import prepare

    families, seconds = make_families(x), []
    for _ in range(2):
        start = time.perf_counter()
        fit = fit_lasso(x, families, penalties, tolerance=TOLERANCE)
        seconds.append(time.perf_counter() - start)
    start = time.perf_counter()
    prepare(x, families)
    seconds.append(time.perf_counter() - start)
    unit = np.array([standardizer.basis.item() for standardizer in fit.design.standardizers])
    paths = fit.path.solution.coefficients.toarray().reshape(len(penalties), -1, len(unit)) * unit
    natural = np.concatenate([standardizer.natural for standardizer in fit.design.standardizers])
    paths[:, -1] += natural + (np.arange(len(unit)) % 3 == 0) * (x - fit.table.values).mean(0)
    return seconds, np.roll(paths, 1, axis=1).transpose(2, 0, 1)


def fit_adelie_path(z: np.ndarray, y: np.ndarray, kind: int, penalties: np.ndarray) -> np.ndarray:
    import adelie

    glm = (adelie.glm.gaussian, adelie.glm.binomial, adelie.glm.poisson)[kind](y)
    quiet = {"early_exit": False, "progress_bar": False}
    state = adelie.grpnet(z, glm, lmda_path=penalties, tol=3e-7, irls_tol=1e-5, **quiet)
    return np.column_stack([state.intercepts, state.betas.toarray()])


def fit_skglm_path(z: np.ndarray, y: np.ndarray, kind: int, penalties: np.ndarray) -> np.ndarray:
    from skglm import datafits, solvers
    from skglm.penalties import L1

    datafit = (datafits.Quadratic, datafits.Logistic, datafits.Poisson)[kind]()
    solver = solvers.ProxNewton if kind else solvers.AndersonCD
    solve = solver(tol=TOLERANCE * y.std(), fit_intercept=True).solve
    y, w, path = 2 * y - 1 if kind == 1 else y, np.zeros(z.shape[1] + 1), []
    for penalty in penalties:
        w = solve(z, y, datafit, L1(penalty), w, z @ w[:-1] + w[-1])[0]
        path.append(np.roll(w, 1))
    return np.array(path)


def run_peer(
    path: Callable[..., np.ndarray], x: np.ndarray, penalties: np.ndarray, nodes: range
) -> tuple[list[float], np.ndarray]:
    z = np.asfortranarray((x - x.mean(0)) / x.std(0))

    def solve(node: int) -> np.ndarray:
        saved_column, y = z[:, node].copy(), x[:, node].copy()
        z[:, node] = 0  # cheaper than copying the other columns
        coefficients = path(z, y, node % 3, penalties * y.std())
        z[:, node] = saved_column
        return coefficients

    start = time.perf_counter()
    for node in range(3):
        solve(node)
    warm = time.perf_counter()
    paths = [solve(node) for node in nodes]
    end = time.perf_counter()
    return [end - start, end - warm, 0.0], np.array(paths)


def run_worker(tool: str, shard: int, shard_count: int) -> None:
    """Fit one shard of the nodes, and write its three times, then its paths."""
    x, penalties = np.loadtxt("table.txt"), np.loadtxt("penalties.txt")
    if tool == "once":
        from mgm_bayes import fit_lasso

        fit_lasso(x, make_families(x), penalties, tolerance=TOLERANCE)
        return
    if tool == "mgm-bayes":
        seconds, paths = run_mgm_bayes(x, penalties)
    else:
        __import__(tool)
        path = {"adelie": fit_adelie_path, "skglm": fit_skglm_path}[tool]
        seconds, paths = run_peer(path, x, penalties, range(shard, x.shape[1], shard_count))
    np.concatenate([seconds, paths.ravel()]).tofile(f"{shard}.bin")


def build_commands(tool: str) -> list[list[str]]:
    script = [str(Path(__file__).resolve()), tool]
    start = {"glmnet": ["Rscript", "glmnet.R"], "adelie": ADELIE_COMMAND + script}
    shard_count = 1 if tool in PACKAGE_TOOLS else CORE_COUNT
    command = start.get(tool, [sys.executable, *script])
    return [[*command, str(shard), str(shard_count)] for shard in range(shard_count)]


def run_tool(tool: str, directory: Path) -> tuple[float, float] | None:
    """Run a tool's processes. Returns their seconds and peak MB, or None if the tool failed."""
    import psutil

    if not shutil.which(build_commands(tool)[0][0]):
        return None
    threads = {} if tool in PACKAGE_TOOLS else {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment = os.environ | threads | {"MGM_BAYES_CACHE": str(directory / "cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start_time = time.perf_counter()
    running = [
        psutil.Popen(command, cwd=directory, env=environment) for command in build_commands(tool)
    ]
    peak = 0
    while alive := [process for process in running if process.poll() is None]:
        with suppress(psutil.NoSuchProcess):
            process_tree = alive + [child for process in alive for child in process.children(True)]
            peak = max(peak, sum(process.memory_info().rss for process in process_tree))
        time.sleep(0.1)
    failed = any(process.returncode for process in running)
    return None if failed else (time.perf_counter() - start_time, peak / 1e6)


def measure_size(column_count: int, row_count: int) -> list[dict]:
    x, penalties = simulate_table(column_count, row_count), np.geomspace(0.5, row_count**-0.5, 30)
    results = []
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        np.savetxt(directory / "table.txt", x)
        np.savetxt(directory / "penalties.txt", penalties)
        (directory / "glmnet.R").write_text(GLMNET_SCRIPT)
        for tool in ("mgm-bayes", "glmnet", "adelie", "skglm"):
            if (usage := run_tool(tool, directory)) is None:
                print(f"{tool} did not run, and is skipped.", file=sys.stderr)
                continue
            process_usage = run_tool("once", directory) if tool in PACKAGE_TOOLS else usage
            assert process_usage
            shards = [
                np.fromfile(directory / f"{shard}.bin")
                for shard in range(len(build_commands(tool)))
            ]
            paths = np.empty((column_count, len(penalties), column_count + 1))
            for shard_index, shard in enumerate(shards):
                paths[shard_index :: len(shards)] = shard[3:].reshape(-1, *paths.shape[1:])
            cold, warm, reading = np.max([shard[:3] for shard in shards], axis=0).tolist()
            results.append(
                {
                    "Rows × columns": f"{row_count} × {column_count}",
                    "Tool": tool,
                    "With compilation, s": cold,
                    "Without, s": warm,
                    "Of which reading": reading,
                    "Whole process, s": process_usage[0],
                    "Peak MB": usage[1],
                    "KKT residual": compute_kkt_residual(x, penalties, paths),
                }
            )
    return results


def run() -> str:
    from benchmarks.common import (
        format_table,  # not at the top: adelie's environment runs this file alone
    )

    rows = [
        row
        for column_count, row_count in SIZES.items()
        for row in measure_size(column_count, row_count)
    ]
    return f"""\
Every node's path at the same 30 penalties, on Gaussian, binary and Poisson columns. A peer runs one
process per core and receives standardised predictors; our time includes reading and encoding.
Our whole process makes one fit, with the compilation cache warm.

{format_table(rows)}"""


if __name__ == "__main__":
    run_worker(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
