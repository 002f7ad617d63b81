"""Default fits compared with the fastest peer for each kind of table."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import format_table, get_upper_triangle, measure_python, run_r_script

TREES = [(500, 100), (1000, 500), (100_000, 100)]
SURVEYS = "wenchuan_ptsd", "bfi"
BOOTSTRAP_COUNT = 1000
SECOND_FIT_SCRIPT = """
import json, sys, time, pandas as pd, mgm_bayes as mgm
table = pd.read_csv(sys.argv[1])
mgm.fit(table[:2000], chains=1, max_sweeps=24)
start_time = time.perf_counter()
fit = mgm.fit(table)
print(json.dumps([time.perf_counter() - start_time, fit.converged, fit.selected.values.tolist()]))
"""
R_TIMING_TEMPLATE = "x <- {read}; set.seed(1); cat(system.time({{ {fit} }})[['elapsed']])"
MPL_SCRIPT = R_TIMING_TEMPLATE.format(
    read="as.matrix(read.csv(a[1]))",
    fit="result <- BDgraph::plinks(BDgraph::bdgraph.mpl(x, verbose = FALSE))",
)
MGM_SCRIPT = R_TIMING_TEMPLATE.format(
    read="na.omit(as.matrix(read.csv(a[1]))); result <- 0; library(mgm)",
    fit="""mgm::mgm(x, rep("g", ncol(x)), rep(1, ncol(x)), lambdaSel = "EBIC", pbar = FALSE,
                    signInfo = FALSE, warnings = FALSE)""",
)


def simulate_tree(row_count: int, column_count: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Draw a Gaussian tree, with each column correlated by 0.15 to 0.5 with an earlier one."""
    rng, truth = np.random.default_rng(seed), np.zeros((column_count, column_count), bool)
    x = rng.normal(size=(column_count, row_count))
    for child in range(1, column_count):
        parent, correlation = rng.integers(child), rng.uniform(0.15, 0.5)
        x[child], truth[parent, child] = (
            correlation * x[parent] + (1 - correlation**2) ** 0.5 * x[child],
            True,
        )
    return pd.DataFrame(x.T).add_prefix("v"), truth


def _time_package(path: Path) -> tuple[float, np.ndarray]:
    seconds, converged, selected = json.loads(measure_python(SECOND_FIT_SCRIPT, path).output)
    if not converged:
        raise RuntimeError(f"The fit of {path.name} did not converge, so its time is not reported.")
    return seconds, np.array(selected)


def _format_comparison(peer_seconds: float, package_seconds: float) -> str:
    return f"{peer_seconds:,.1f} s ({peer_seconds / package_seconds:.1f}×)"


def _compare_on_tree(row_count: int, column_count: int, path: Path) -> dict[str, object]:
    frame, truth = simulate_tree(row_count, column_count, seed=5)
    frame.to_csv(path, index=False, float_format="%.6g")
    (seconds, selected), (peer, peer_probability), is_edge = (
        _time_package(path),
        run_r_script(MPL_SCRIPT, path),
        get_upper_triangle(truth),
    )
    selections = [get_upper_triangle(selected), get_upper_triangle(peer_probability) > 0.5]
    return {
        "Rows × columns": f"{row_count:,} × {column_count}",
        "mgm-bayes": f"{seconds:.1f} s",
        "`bdgraph.mpl`": _format_comparison(float(peer.output), seconds),
        "True, ours and its": ", ".join(
            str((selection & is_edge).sum()) for selection in selections
        ),
        "False": ", ".join(str((selection & ~is_edge).sum()) for selection in selections),
    }


def _compare_on_survey(source: Path, path: Path) -> dict[str, object]:
    frame = pd.read_csv(source)
    frame.loc[:, frame.nunique().between(5, 7)].to_csv(path, index=False)
    seconds, core_count = _time_package(path)[0], os.cpu_count() or 1
    mgm = float(run_r_script(MGM_SCRIPT, path)[0].output)
    return {
        "Table": source.stem,
        "mgm-bayes": f"{seconds:.1f} s",
        "One fit of mgm": _format_comparison(mgm, seconds),
        "1,000 bootstrap fits, **extrapolated**": _format_comparison(
            mgm * BOOTSTRAP_COUNT / core_count, seconds
        ),
    }


def run() -> str:
    directory = Path(os.environ["MGM_BAYES_TABLES"])
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "table.csv"
        trees = [_compare_on_tree(*shape, path) for shape in TREES]
        surveys = [_compare_on_survey(directory / f"{name}.csv", path) for name in SURVEYS]
    return f"""\
Default fits that converged, each the second in its process. No time includes reading the file.
In brackets is the peer's time over ours. First, Gaussian trees with correlations of 0.15 to 0.5:

{format_table(trees)}

Then the ordinal items of two surveys; mgm gets the complete rows.
It takes the items as Gaussian, with EBIC, which is its fastest setting; it gives
no probabilities, so bootnet's way is to refit it, here divided among all cores.

{format_table(surveys)}"""
