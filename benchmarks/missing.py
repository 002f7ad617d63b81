"""Graph recovery and run time with 20% missing values."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import mgm_bayes as mgm
from benchmarks.common import (
    CLI,
    compute_f1,
    compute_fdp,
    format_table,
    get_upper_triangle,
    measure_process,
)
from benchmarks.simulate import Regime, load_or_simulate
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design

MISSING_FRACTION = 0.2
SMALL_REGIME, LARGE_REGIME = Regime(500, 20), Regime(100_000, 20)
SEEDS = range(1, 6)


def _mask_mcar(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return frame.mask(rng.random(frame.shape) < MISSING_FRACTION)


def _mask_mar(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Every fourth column is complete, and its rank sets the missing rate of the next three."""
    position = np.arange(frame.shape[1])
    rank = frame.rank(pct=True).to_numpy()[:, position // 4 * 4]
    return frame.mask(
        rng.random(frame.shape) < 2 * rank * MISSING_FRACTION * 4 / 3 * (position % 4 > 0)
    )


def _fit_edge_probabilities(frame: pd.DataFrame) -> np.ndarray:
    try:
        return get_upper_triangle(mgm.fit(frame).edge_probability)
    except mgm.InputError:  # too few complete rows
        return get_upper_triangle(np.zeros((frame.shape[1],) * 2))


def _evaluate_accuracy() -> list[dict[str, object]]:
    rows = []
    for label, mask_values in (
        ("Completely at random", _mask_mcar),
        ("By observed columns", _mask_mar),
    ):
        results: list[list] = [[], [], []]
        seconds = np.zeros(3)
        for seed in SEEDS:
            _, simulated = load_or_simulate(SMALL_REGIME, seed)
            incomplete = mask_values(simulated.frame, np.random.default_rng(seed))
            for method_index, frame in enumerate(
                (incomplete, incomplete.fillna(incomplete.mean()), incomplete.dropna())
            ):
                start_time = time.perf_counter()
                results[method_index].append(
                    (_fit_edge_probabilities(frame), get_upper_triangle(simulated.truth))
                )
                seconds[method_index] += (time.perf_counter() - start_time) / len(SEEDS)
        names = "F1", "F1, mean imputation", "F1, complete rows"
        scores = [
            float(np.mean([compute_f1(*result) for result in method_results]))
            for method_results in results
        ]
        summary = {
            "Seconds a fit": seconds[0],
            "False discovery proportion": compute_fdp(results[0]),
        }
        rows.append({"Missing": label} | summary | dict(zip(names, scores, strict=True)))
    return rows


def _measure_times() -> list[dict[str, object]]:
    complete_path, simulated = load_or_simulate(LARGE_REGIME, 1)
    rows = []
    with tempfile.TemporaryDirectory() as name:
        incomplete = Path(name) / "incomplete.csv"
        masked = _mask_mcar(simulated.frame, np.random.default_rng(0))
        masked.to_csv(incomplete, index=False, float_format="%.6g")
        for label, path in (("None", complete_path), ("20%", incomplete)):
            seconds = measure_process([*CLI, "fit", path, "--out", name]).seconds
            run = mgm.load(Path(name) / "fit.nc").posterior.run
            start_time = time.perf_counter()
            Design(prepare(path)).compute_features()
            rows.append(
                {
                    "Missing": label,
                    "Command line, s": seconds,
                    "Reading and encoding, s": time.perf_counter() - start_time,
                    "Sweeps": run["sweeps"],
                    "Converged": "yes" if run["converged"] else "no",
                }
            )
    return rows


def run() -> str:
    return f"""\
{len(SEEDS)} tables of 500 × 20, with nothing declared. The false discovery proportion
is that of `edges(fdr=0.1)`.

{format_table(_evaluate_accuracy())}

A file of 100,000 × 20.

{format_table(_measure_times())}"""
