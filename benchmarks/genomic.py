"""The size of the paper's genomic example: the fit, its peers, and the methods of `Fit`."""

import json
import tempfile
import time
from pathlib import Path

import mgm_bayes as mgm
from benchmarks.common import (
    BDGRAPH_ITERATIONS,
    CLI,
    format_table,
    measure_process,
    measure_python,
    run_bdgraph,
)
from benchmarks.simulate import Regime, load_or_simulate

REGIME = Regime(697, 506, "genomic")
GLMNET_SCRIPT = """
x <- as.matrix(read.csv(commandArgs(TRUE)))
invisible(parallel::mclapply(seq_len(ncol(x)), function(r) glmnet::glmnet(
  x[, -r], x[, r], if (max(x[, r]) == 1) "binomial" else "poisson")$df,
  mc.cores = parallel::detectCores()))
"""
BDGRAPH_COLUMN_COUNT, ITERATIONS = 350, 60
FIT_SCRIPT = """
import json, sys, mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
fit = mgm.fit(sys.argv[1], json.loads(sys.argv[2]))
print(get_network(fit).describe_stopping())
fit.save(sys.argv[3])
"""


def _time_methods(path: Path, fit_path: Path) -> list[dict[str, object]]:
    """Time each method on a freshly loaded fit, so that no cached result is reused."""
    directory = fit_path.parent
    calls = {
        "load": lambda fit: mgm.load(fit_path),
        "edges": lambda fit: fit.edges(),
        "plot": lambda fit: fit.plot().figure.savefig(directory / "network.png"),
        "report": lambda fit: fit.report(directory / "report.html"),
        "predict": lambda fit: fit.predict(path),
        "save": lambda fit: fit.save(directory / "copy.nc"),
        "summary": lambda fit: fit.summary(),
        "diagnostics": lambda fit: fit.diagnostics,
        "centrality": lambda fit: fit.centrality(),
        "to_graphml": lambda fit: fit.to_graphml(directory / "network.graphml"),
        "model.sample": lambda fit: fit.model.sample(REGIME.row_count),
    }
    seconds: dict[str, object] = {"Call": "Seconds"}
    for name, call in calls.items():
        fit, start_time = mgm.load(fit_path), time.perf_counter()
        call(fit)
        seconds[f"`{name}`"] = round(time.perf_counter() - start_time, 1)
    return [seconds]


def run() -> str:
    path, simulated = load_or_simulate(REGIME, 1)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        package_result = measure_python(
            FIT_SCRIPT,
            path,
            json.dumps(simulated.families),
            directory / "fit.nc",
            MGM_BAYES_CACHE=directory,
        )
        command = measure_process(
            [*CLI, "fit", path, "--out", directory / "out"], MGM_BAYES_CACHE=directory
        )
        method_rows = _time_methods(path, directory / "fit.nc")
        megabytes = (directory / "report.html").stat().st_size / 1e6
        (directory / "paths.R").write_text(GLMNET_SCRIPT)
        glmnet = measure_process(["Rscript", directory / "paths.R", path]).seconds
        simulated.frame.iloc[:, :BDGRAPH_COLUMN_COUNT].to_csv(directory / "subset.csv", index=False)
        short_run, _ = run_bdgraph(directory / "subset.csv", ITERATIONS)
        bdgraph_seconds = float(short_run.output) * BDGRAPH_ITERATIONS / ITERATIONS
    rows = [
        {
            "Tool": tool,
            "Seconds": seconds,
            "Relative to `mgm.fit`": f"{seconds / package_result.seconds:.1f}×",
        }
        for tool, seconds in (
            ("`mgm.fit`, families declared", package_result.seconds),
            ("`mgm-bayes fit`, nothing declared, all files", command.seconds),
            ("glmnet's default path for each node, on all cores", glmnet),
            (
                f"BDgraph on {BDGRAPH_COLUMN_COUNT} of the columns, **extrapolated**",
                bdgraph_seconds,
            ),
        )
    ]
    return f"""\
697 rows of 506 truncated Poisson and binary columns. Whole processes, with an empty compilation
cache. `mgm.fit` peaked at {package_result.gigabytes:.2f} GB. {package_result.output.strip()}

{format_table(rows)}

BDgraph's figure scales {ITERATIONS} iterations to its default 5,000. It is a lower bound for
the whole table, on which its short runs gave no finite probabilities and could not be scaled.

Calls on the loaded fit, with any import or compilation that they cause.
The report is {megabytes:.1f} MB.

{format_table(method_rows)}"""
