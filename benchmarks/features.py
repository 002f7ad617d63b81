"""Each feature through the API and the command line, on a small table and a large one."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import CLI, format_table, measure_process, measure_python
from benchmarks.peers import simulate_tree

SHAPES = (400, 15), (5000, 60)
FIT_SCRIPT = """
import json, sys, mgm_bayes as mgm
fit = mgm.fit(sys.argv[1], **json.loads(sys.argv[2]))
print(json.dumps(all(network.converged for network in fit.networks.values())))
"""
Transform = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]


def _to_coded_items(x: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return (x.round().clip(-2, 2) + 3).mask(rng.random(x.shape) < 0.03, -99).astype(int)


def _add_quadratic_terms(x: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return x + 0.4 * (x.shift(axis=1, fill_value=0) ** 2) * (np.arange(x.shape[1]) % 3 == 1)


def _to_counts(x: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(rng.poisson(np.exp(1 + 0.5 * x)), columns=x.columns)


def _to_panel(x: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    subject, day = np.divmod(np.arange(len(x)), 20)
    x = x + 0.4 * x.shift(fill_value=0) + rng.normal(size=x.shape)[subject]
    return x.assign(subject=subject, day=day)


def _to_read_counts(x: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(rng.multinomial(5000, np.exp(x).div(np.exp(x).sum(axis=1), axis=0)))


FEATURES: dict[str, tuple[Transform, dict[str, object], str]] = {
    "Linear terms, `curves=False`": (lambda x, rng: x, {"curves": False}, "--no-curves"),
    "Linear terms": (lambda x, rng: x, {}, ""),
    "Curves": (_add_quadratic_terms, {}, ""),
    "Items with a missing-value code": (_to_coded_items, {}, ""),
    "Overdispersed counts": (_to_counts, {"families": "poisson"}, "--family {}=poisson"),
    "Subjects and time": (_to_panel, {}, ""),
    "A composition": (_to_read_counts, {"composition": True}, "--composition"),
    "A hidden cause": (
        lambda x, rng: x + rng.normal(size=(len(x), 1)),
        {"hidden": "auto"},
        "--hidden auto",
    ),
}


def _time_feature(name: str, directory: Path) -> dict[str, object]:
    (transform, options, flags), path = FEATURES[name], directory / "table.csv"
    row: dict[str, object] = {"Feature": name}
    for row_count, column_count in SHAPES:
        frame = transform(
            simulate_tree(row_count, column_count, seed=11)[0], np.random.default_rng(11)
        )
        frame.rename(columns=lambda c: f"t{c}" if isinstance(c, int) else c).to_csv(
            path, index=False, float_format="%.6g"
        )
        api = measure_python(FIT_SCRIPT, path, json.dumps(options))
        arguments = " ".join(map(flags.format, frame.columns)) if "{}" in flags else flags
        command = measure_process(
            [*CLI, "fit", path, "--out", directory / "out", *arguments.split()]
        )
        suffix = "" if json.loads(api.output) else ", not converged"
        row[f"{row_count:,} × {column_count}: `mgm.fit`"] = f"{api.seconds:.1f}{suffix}"
        row[f"{row_count:,} × {column_count}: command line"] = f"{command.seconds:.1f}"
    print(row, flush=True)
    return row


def run() -> str:
    with tempfile.TemporaryDirectory() as directory:
        rows = [_time_feature(name, Path(directory)) for name in FEATURES]
    return f"""\
Seconds for a whole process at defaults, with the kernels already compiled, on Gaussian trees that
`benchmarks/features.py` alters. The command line writes all its files.

{format_table(rows)}"""
