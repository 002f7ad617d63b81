"""Whole-process times on small tables, compared with BDgraph's."""

import json
import statistics
import tempfile
from pathlib import Path

from sklearn.metrics import average_precision_score

import mgm_bayes as mgm
from benchmarks.common import (
    CLI,
    format_table,
    get_upper_triangle,
    measure_process,
    measure_python,
    run_bdgraph,
)
from benchmarks.simulate import Regime, load_or_simulate

REGIMES = [Regime(500, 20), Regime(200, 72), Regime(500, 100)]
FIT_SCRIPT = """
import json, sys, time, mgm_bayes as mgm
for path in sys.argv[1:]:
    start_time = time.perf_counter()
    fit = mgm.fit(path)
    fit.edge_probability
    assert fit.converged
print(json.dumps(time.perf_counter() - start_time))
"""


def _compare_with_bdgraph(regime: Regime) -> dict[str, object]:
    (warmup_path, _), (path, simulated) = load_or_simulate(regime, 1), load_or_simulate(regime, 2)
    peer, peer_probability = run_bdgraph(path)

    def format_comparison(seconds: float) -> str:
        return f"{seconds:.1f} s ({peer.seconds / seconds:.1f}×)"

    with tempfile.TemporaryDirectory() as directory:
        cold = measure_python(FIT_SCRIPT, path, MGM_BAYES_CACHE=directory).seconds
        warm = measure_python(FIT_SCRIPT, path, MGM_BAYES_CACHE=directory).seconds
        second = json.loads(
            measure_python(FIT_SCRIPT, warmup_path, path, MGM_BAYES_CACHE=directory).output
        )
        command = measure_process(
            [*CLI, "fit", path, "--out", directory], MGM_BAYES_CACHE=directory
        ).seconds
        fit = mgm.load(Path(directory) / "fit.nc")
    package_precision, peer_precision = (
        average_precision_score(
            get_upper_triangle(simulated.truth), get_upper_triangle(probability)
        )
        for probability in (fit.support, peer_probability)
    )
    row: dict[str, object] = {
        "Rows × columns": f"{regime.row_count} × {regime.column_count}",
        "BDgraph": f"{peer.seconds:.1f} s",
        "First run ever": format_comparison(cold),
        "Cache warm": format_comparison(warm),
        "Second fit in a process": format_comparison(second),
        "Command line, all files, cache warm": format_comparison(command),
        "Average precision, ours and BDgraph's": f"{package_precision:.2f}, {peer_precision:.2f}",
    }
    print(row, flush=True)
    return row


def _measure_startup() -> str:
    numpyro, package, usage = (
        statistics.median(run().seconds for _ in range(3))
        for run in (
            lambda: measure_python("import numpyro"),
            lambda: measure_python("import mgm_bayes"),
            lambda: measure_process([*CLI, "--help"]),
        )
    )
    return (
        f"`import numpyro` takes {numpyro:.2f} s. `import mgm_bayes` is {numpyro / package:.0f}× "
        f"faster and `mgm-bayes --help` {numpyro / usage:.0f}× (medians of three)."
    )


def run() -> str:
    return f"""\
Gaussian, binary, Poisson and truncated Poisson columns, read from CSV with nothing declared.
BDgraph runs its default copula fit. Times are single runs of default fits that converged, as a
whole process except for the second fit. In brackets is BDgraph's time over ours.
"Cache warm" reuses the first run's compiled kernels.

{format_table([_compare_with_bdgraph(regime) for regime in REGIMES])}

{_measure_startup()}"""
