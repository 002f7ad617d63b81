"""Time and memory as tables grow taller, wider, denser or more categorical."""

import json
from pathlib import Path

from benchmarks.common import format_table, measure_python
from benchmarks.simulate import Regime, load_or_simulate

REGIMES = {
    "": Regime(1000, 500, "continuous"),
    "ten times the columns": Regime(1000, 5000, "continuous"),
    " ": Regime(10_000, 100, "continuous"),
    "ten times the rows": Regime(100_000, 100, "continuous"),
    "three quarters categorical": Regime(1000, 40, "categorical"),
    "a third of the pairs joined": Regime(1000, 60, "continuous", degree=20),
}
FIT_SCRIPT = """
import json, sys, mgm_bayes as mgm
fit = mgm.fit(sys.argv[1], json.load(open(sys.argv[2])))
print(json.dumps(fit.posterior.run | {"mcse": float(fit.posterior.mcse.max())}))
"""
WORKER_COUNT = 4
CLUSTER_SCRIPT = f"""
import json, sys, distributed, mgm_bayes as mgm
def read_peak_memory():
    with open("/proc/self/status") as status:
        return int(status.read().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
if __name__ == "__main__":
    cluster = distributed.SubprocessCluster(
        "127.0.0.1", n_workers={WORKER_COUNT}, threads_per_worker=1, dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        families = json.load(open(sys.argv[2]))
        mgm.fit(sys.argv[1], families, client=client)
        print(read_peak_memory(), client.run_on_scheduler(read_peak_memory),
              max(client.run(read_peak_memory).values()))
"""


def _write_inputs(regime: Regime) -> tuple[Path, Path]:
    path, simulated = load_or_simulate(regime, 1)
    (families := path.with_suffix(".json")).write_text(json.dumps(simulated.families))
    return path, families


def _measure_cluster() -> str:
    process = measure_python(CLUSTER_SCRIPT, *_write_inputs(REGIMES["ten times the columns"]))
    client, scheduler, worker = map(float, process.output.split()[-3:])
    return f"""\
On {WORKER_COUNT} Dask workers that share these cores, a default fit of the widest table takes
{process.seconds:.0f} s. The client peaks at {client:.2f} GB, the scheduler at {scheduler:.2f},
and the largest worker at {worker:.2f}."""


def _measure_regime(label: str, regime: Regime) -> dict[str, object]:
    process = measure_python(FIT_SCRIPT, *_write_inputs(regime))
    run = json.loads(process.output)
    suffix = f", {label}" if label.strip() else ""
    row = {
        "Table": f"{regime.row_count:,} × {regime.column_count:,}{suffix}",
        "Seconds": process.seconds,
        "Peak GB": process.gigabytes,
        "Sweeps, with warm-up": run["warmup"] + run["sweeps"],
        "Converged": "yes" if run["converged"] else "no",
        "Largest `mcse`": run["mcse"],
    }
    print(row, flush=True)
    return row


def run() -> str:
    return f"""\
Default fits as whole processes; two thirds Gaussian and one third binary unless stated.
The kernels are already compiled.

{format_table([_measure_regime(*item) for item in REGIMES.items()])}

{_measure_cluster()}"""
