"""Calibration: the observed frequency of true edges against their posterior probability."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score

import mgm_bayes as mgm
from benchmarks.common import ROOT, compute_fdp, format_table, get_upper_triangle, run_bdgraph
from benchmarks.simulate import EFFECTS, Regime, load_or_simulate

ROW_COUNTS = 100, 250, 800
SHAPES = [(30, 5, False), (60, 2, False), (45, 4, True)]
"""Columns, mean degree, hubs."""
MIXES = "continuous", "counts", "survey"
Result = tuple[np.ndarray, np.ndarray]


def list_regimes() -> list[Regime]:
    return [
        Regime(sum(ROW_COUNTS), column_count, mix, degree, hubs, effects)
        for (column_count, degree, hubs), mix, effects in itertools.product(SHAPES, MIXES, EFFECTS)
    ]


def _bin_probabilities(results: list[Result]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pair count, mean probability and fraction of true edges in five equal bins."""
    probability, truth = map(np.concatenate, zip(*results, strict=True))
    bin_index = np.minimum(probability * 5, 4).astype(int)
    count = np.bincount(bin_index, minlength=5)
    return count, *(np.bincount(bin_index, x, 5) / count.clip(1) for x in (probability, truth))


def _summarize_results(label: str, results: list[Result]) -> dict[str, object]:
    count, predicted, observed = _bin_probabilities(results)
    errors = {
        f"{k / 5:g}–{(k + 1) / 5:g}": f"{observed[k] - predicted[k]:+.2f} ({count[k]:,})"
        for k in range(5)
    }
    precision = float(np.mean([average_precision_score(t, p) for p, t in results]))
    return {
        "Tables": label,
        **errors,
        "False discovery proportion": compute_fdp(results),
        "Average precision": precision,
    }


def _plot_calibration(curves: dict[str, list[Result]]) -> None:
    figure = Figure((5, 5), layout="constrained")
    ax = figure.subplots()
    ax.fill_between([0, 1], [-0.05, 0.95], [0.05, 1.05], color="0.92", label="within 0.05")
    styles = ("#0072B2", "o-"), ("#56B4E9", "s--"), ("#D55E00", "^--")
    for (label, results), (colour, style) in zip(curves.items(), styles, strict=True):
        count, predicted, observed = _bin_probabilities(results)
        error = 2 * np.sqrt(observed * (1 - observed) / count.clip(1))
        ax.errorbar(predicted, observed, error, fmt=style, color=colour, label=label, capsize=2)
    ax.set(
        xlim=(0, 1),
        ylim=(0, 1),
        xlabel="Stated probability",
        ylabel="Fraction of edges that are true",
    )
    ax.legend(frameon=False, loc="upper left")
    figure.savefig(ROOT / "docs" / "figures" / "calibration.png", dpi=120)


def run() -> str:
    package_results: dict[Regime, Result] = {}
    peer_results: dict[Regime, Result] = {}
    for seed, model in enumerate(list_regimes()):
        _, simulated = load_or_simulate(model, seed)
        truth = get_upper_triangle(simulated.truth)
        for row_count, end in zip(ROW_COUNTS, np.cumsum(ROW_COUNTS), strict=True):
            regime, subset = (
                replace(model, row_count=row_count),
                simulated.frame[end - row_count : end],
            )
            fit = mgm.fit(subset, simulated.families)
            package_results[regime] = get_upper_triangle(fit.edge_probability), truth
            if regime.column_count == 30 and row_count == 250 and regime.mix != "survey":
                with tempfile.TemporaryDirectory() as directory:
                    subset.to_csv(path := Path(directory) / "table.csv", index=False)
                    peer_results[regime] = get_upper_triangle(run_bdgraph(path)[1]), truth
    curves = {
        f"mgm-bayes, all {len(package_results)} tables": list(package_results.values()),
        f"mgm-bayes, {len(peer_results)} of them": [
            package_results[regime] for regime in peer_results
        ],
        f"BDgraph, the same {len(peer_results)}": list(peer_results.values()),
    }
    _plot_calibration(curves)
    labels = {
        "row_count": "{} rows".format,
        "column_count": {
            30: "30 columns, degree 5",
            60: "60 columns, degree 2",
            45: "45 columns, hubs",
        }.get,
        "effects": "{} effects".format,
        "mix": "{} mix".format,
    }
    regimes = {
        str(label(value)): [
            package_results[regime] for regime in package_results if getattr(regime, field) == value
        ]
        for field, label in labels.items()
        for value in dict.fromkeys(getattr(regime, field) for regime in package_results)
    }
    return f"""\
Default fits, with families declared.
Standardised effects are uniform on 0.05–0.2 (weak), 0.1–0.3
(moderate) or 0.15–0.45 (strong), and shrunk together where the joint distribution needs it. Each
cell is the fraction of true edges minus the stated probability, with the number of pairs.
The false discovery proportion is that of `edges(fdr=0.1)`. BDgraph,
at its default edge prior, ran on the 250 × 30 tables without unordered columns. R's mgm gives no
probabilities.

{format_table([_summarize_results(*item) for item in (curves | regimes).items()])}

![Fraction of true edges by probability, with two standard errors](figures/calibration.png)"""
