"""Agreement and speed of the calls that use JAX, on the GPU and on the CPU."""

import json
import os
import platform
import shutil
import sys
import time
from collections.abc import Callable

import numpy as np

import mgm_bayes as mgm
from benchmarks.common import format_table, measure_process, measure_python
from benchmarks.simulate import Regime, load_or_simulate

Outcome = tuple[np.ndarray, np.ndarray | float]
"""Estimates and their Monte Carlo errors."""
SAMPLE_ROW_COUNT = 20_000


def _prepare_lasso(regime: Regime) -> Callable[[], Outcome]:
    simulated = load_or_simulate(regime, 1)[1]
    return lambda: (mgm.fit_lasso(simulated.frame, simulated.families).edge_weight.to_numpy(), 0)


def _prepare_nuts(regime: Regime) -> Callable[[], Outcome]:
    simulated, prior = load_or_simulate(regime, 1)[1], mgm.Laplace(sampler="nuts")

    def run_job() -> Outcome:
        fit = mgm.fit(simulated.frame, simulated.families, prior=prior, chains=2, max_sweeps=240)
        return fit.posterior.probability, fit.posterior.mcse

    return run_job


def _prepare_simulation(column_count: int) -> Callable[[], Outcome]:
    ring = 0.5 * np.roll(np.eye(column_count), 1, 1)
    model = mgm.Model(["bernoulli"] * column_count, np.linspace(-2, 1, column_count), ring + ring.T)

    def run_job() -> Outcome:
        rows = model.sample(SAMPLE_ROW_COUNT).to_numpy(float)
        return rows.mean(0), rows.std(0) / SAMPLE_ROW_COUNT**0.5

    return run_job


JOBS = {
    "`fit_lasso`, 697 × 506": lambda: _prepare_lasso(Regime(697, 506, "genomic")),
    "NUTS, 500 × 20, 240 sweeps": lambda: _prepare_nuts(Regime(500, 20, "genomic")),
    f"`Model.sample`, {SAMPLE_ROW_COUNT:,} × 200": lambda: _prepare_simulation(200),
}


def time_job(name: str) -> None:
    run_job = JOBS[name]()
    run_job()
    start_time = time.perf_counter()
    outcome = run_job()
    seconds = time.perf_counter() - start_time
    json.dump([seconds, *(np.ravel(array).tolist() for array in outcome)], sys.stdout)


def _compare_devices(name: str) -> dict[str, object]:
    code = "import sys, benchmarks.gpu as gpu; gpu.time_job(sys.argv[1])"
    runs = [
        measure_python(code, name, JAX_PLATFORMS=platforms) for platforms in ("cpu", "cuda,cpu")
    ]
    seconds, values, errors = map(np.array, zip(*(json.loads(r.output) for r in runs), strict=True))
    difference, variance = values[0] - values[1], (errors**2).sum()
    row = {
        "Call": name,
        "CPU, s": seconds[0],
        "GPU, s": seconds[1],
        "Largest difference": np.abs(difference).max(),
        "Difference / error": np.sqrt((difference**2).sum() / variance) if variance else "–",
    }
    print(row, flush=True)
    return row


def run() -> str | None:
    if not shutil.which("nvidia-smi"):
        return None
    gpu_name = measure_process(
        ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    ).output.strip()
    jax = measure_python("import jax; print(jax.__version__)").output.strip()
    return f"""\
On another machine: {os.cpu_count()} cores, one {gpu_name},
Python {platform.python_version()} and JAX {jax}.
A default fit does not use JAX, so it is not listed.
Each time is that of the second call in a process. The results compared are edge probabilities, the
lasso's edge weights and the simulated means.
"Difference / error" is their difference over its Monte
Carlo error, in root mean square: about 1 for independent runs, and less if they share random draws.

{format_table([_compare_devices(name) for name in JOBS])}"""
