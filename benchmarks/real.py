"""Real tables: agreement between two seeds, and false edges after shuffling each column."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd

import mgm_bayes as mgm
from benchmarks.common import format_table, get_upper_triangle
from mgm_bayes.demo import load_demo


def _format_overlap(first: np.ndarray, second: np.ndarray) -> str:
    total = first.sum() + second.sum()
    return f"{2 * (first & second).sum() / total:.1%}" if total else "–"


def _compare_seeds(name: str, frame: pd.DataFrame) -> tuple[dict[str, object], mgm.Fit]:
    first = mgm.fit(frame, seed=1)
    start_time = time.perf_counter()
    second = mgm.fit(frame, seed=2)
    seconds = time.perf_counter() - start_time
    a, b = (get_upper_triangle(fit.posterior.probability) for fit in (first, second))
    variance = sum(get_upper_triangle(fit.posterior.mcse) ** 2 for fit in (first, second))
    binary = np.array([node.family.name == "bernoulli" for node in first.table.nodes])
    has_binary_node = get_upper_triangle(binary[:, None] | binary)
    converged_count = sum(fit.posterior.run["converged"] for fit in (first, second))
    return {
        "Table": f"{name} ({len(frame):,} × {frame.shape[1]})",
        "Seconds": seconds,
        "Converged": f"{converged_count} of 2",
        "Selected": int((a > 0.5).sum()),
        "Largest difference": float(np.abs(a - b).max()),
        "Difference / `mcse`": float(np.sqrt(((a - b) ** 2).sum() / variance.sum())),
        "Shared": _format_overlap(a > 0.5, b > 0.5),
        "Shared at binary columns": _format_overlap(
            a[has_binary_node] > 0.5, b[has_binary_node] > 0.5
        ),
        "Selected when shuffled": _count_shuffled_edges(frame, seed=3),
    }, first


def _count_shuffled_edges(frame: pd.DataFrame, seed: int) -> int:
    rng = np.random.default_rng(seed)
    shuffled = pd.DataFrame({name: rng.permutation(frame[name].to_numpy()) for name in frame})
    return int((get_upper_triangle(mgm.fit(shuffled, seed=seed).edge_probability) > 0.5).sum())


def _describe_recovery(path: Path, truth_path: Path, fit: mgm.Fit) -> str:
    truth = pd.DataFrame(False, fit.edge_probability.index, fit.edge_probability.columns)
    for a, b, *_ in pd.read_csv(truth_path).to_numpy():
        truth.loc[a, b] = truth.loc[b, a] = True
    is_edge, count = get_upper_triangle(truth), int(get_upper_triangle(truth).sum())
    is_selected = get_upper_triangle(fit.edge_probability) > 0.5
    strongest = np.argsort(-np.abs(get_upper_triangle(fit.edge_weight)))[:count]
    return (
        f"The known network of {path.stem} joins {count} of its {len(is_edge)} pairs. "
        f"mgm-bayes selects {is_selected.sum()} pairs, "
        f"with {(is_selected & is_edge).sum()} of those;\n"
        f"its {count} largest weights hold {is_edge[strongest].sum()}."
    )


def run() -> str:
    rows, notes = [_compare_seeds("demo", load_demo())[0]], []
    directory = os.environ.get("MGM_BAYES_TABLES")
    for path in sorted(Path(directory).glob("*.csv")) if directory else []:
        if not path.stem.endswith("_edges"):
            row, fit = _compare_seeds(path.stem, pd.read_csv(path))
            rows.append(row)
            print(row, flush=True)
            if (truth_path := path.with_stem(f"{path.stem}_edges")).exists():
                notes.append(_describe_recovery(path, truth_path, fit))
    return f"""\
Two default fits of each table, with nothing declared; the time is the second's.
"Difference / `mcse`" is 1 when the reported error is right. For the last column each of the
table's columns was shuffled on its own, so that no edge exists.

{format_table(rows)}

{" ".join(notes)}

The tables are alarm (Beinlich et al., 1989), autism (Deserno et al., 2016), bfi (Revelle, SAPA
Project), nhefs (Hernán and Robins, 2020), brca (TCGA Research Network, 2012), gss_survey (Hoff,
2007), gut_microbiome (American Gut Project), sachs (Sachs et al., 2005), wage (James et al., ISLR)
and wenchuan_ptsd (McNally et al., 2015)."""
