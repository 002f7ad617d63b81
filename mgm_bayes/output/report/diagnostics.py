"""The report's assessment of convergence, and the diagnostics that it rests on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.output.plots.layers import Layer
from mgm_bayes.output.verdict_text import describe_verdicts
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.summaries.diagnostics import tabulate_diagnostics
from mgm_bayes.support.labels import pluralize

MAX_R_HAT, MIN_EFFECTIVE_DRAWS = 1.05, 100
MAX_MCSE = 0.05
"""A Monte Carlo error above this is doubtful, whatever the tolerance was."""
_LISTED_WEIGHT_COUNT = 10
TRACE_LABELS = {
    "edges": "edges in one drawn network",
    "scale": "typical size of a coefficient",
    "inclusion": "share of pairs with an edge",
}
_HEADINGS = {"mean": "mean", "sd": "spread", "ess_bulk": "effective draws", "r_hat": "R-hat"}


def assess_reliability(layers: Sequence[Layer]) -> dict[str, Any]:
    """The `level` is "good", "doubtful" or "bad"."""
    converged = all(layer.network.converged for layer in layers)
    fits = {x.title: x.network for x in layers if isinstance(x.network, PosteriorNetwork)}
    if not fits:
        return _assess_lasso(converged)
    checks = pd.concat([_tabulate_checks(fit, title) for title, fit in fits.items()])
    flagged_count = int(checks["doubtful"].sum())
    error = max(fit.posterior.mcse.max() for fit in fits.values())
    precision = f"Another run would typically move a probability by up to {error:.2g}."
    if not converged:
        level, headline = "bad", "Do not rely on this fit yet."
        reason = "The computation stopped before it settled. Fit again with a higher max_sweeps."
    elif error > MAX_MCSE:
        level, headline = "doubtful", "Use this fit with care."
        reason = "It met its tolerance, but that was a loose one. A lower one gives a longer run."
    elif flagged_count:
        level, headline = "doubtful", "Use this fit with care."
        reason = (
            f"The probabilities settled, but {flagged_count} of {len(checks)} checked values did "
            "not, so some weights and intervals are rough. They are marked under Diagnostics. A "
            "lower tolerance gives a longer run."
        )
    else:
        level, headline = "good", "The computation can be trusted."
        reason = f"It settled, and none of the {len(checks)} checked values is doubtful."
    weights = checks[~checks["trace"]].sort_values(["doubtful", "r_hat"], ascending=False)
    worst = weights.head(max(_LISTED_WEIGHT_COUNT, int(weights["doubtful"].sum())))
    listed = pd.concat([checks[checks["trace"]], worst])
    return {
        "level": level,
        "headline": headline,
        "sentences": [
            f"{reason} {precision}",
            *map(_describe_network, fits.values(), fits, strict=True),
        ],
        "diagnostics": listed[list(_HEADINGS)].rename(columns=_HEADINGS).reset_index(),
        "flags": {
            "R-hat": (listed["r_hat"] > MAX_R_HAT).tolist(),
            "effective draws": (listed["ess_bulk"] < MIN_EFFECTIVE_DRAWS).tolist(),
        },
        "bounds": {"r_hat": MAX_R_HAT, "draws": MIN_EFFECTIVE_DRAWS},
        "checked": len(weights),
    }


def _assess_lasso(converged: bool) -> dict[str, Any]:
    limit = (
        "The lasso gives one network, without probabilities or intervals. Its weights are shrunk "
        "towards zero, and a missing edge is no evidence that there is none."
    )
    if converged:
        headline, reason = "The computation can be trusted.", "Every regression converged."
    else:
        headline, reason = "Do not rely on this fit yet.", "Some regressions did not converge."
    level = "good" if converged else "bad"
    return {"level": level, "headline": headline, "sentences": [reason, limit]}


def _tabulate_checks(fit: PosteriorNetwork, title: str) -> pd.DataFrame:
    table = tabulate_diagnostics(fit)
    table["trace"] = np.arange(len(table)) < len(fit.posterior.traces)
    table["doubtful"] = (table["r_hat"] > MAX_R_HAT) | (table["ess_bulk"] < MIN_EFFECTIVE_DRAWS)

    def format_label(name: str) -> str:
        if name.startswith("weight["):
            symbol = " → " if fit.design.pairs.is_lagged else " – "
            name = f"weight of {name[7:-1].replace(' -- ', symbol)}"
        return TRACE_LABELS.get(name, name) + (f" ({title.lower()})" if title else "")

    return table.rename(index=format_label)


def _describe_network(fit: PosteriorNetwork, title: str) -> str:
    """With a `title`, it is one of several networks, each of which has its own stopping rule."""
    return (
        f"{title}. {fit.describe_stopping()} {_describe_evidence(fit)}"
        if title
        else _describe_evidence(fit)
    )


def _describe_evidence(fit: PosteriorNetwork) -> str:
    """The verdict counts and expected false edges, which are independent of convergence."""
    probabilities = fit.node_support[fit.select_unique_pairs(fit.node_selected)]
    false_edge_note = (
        f" Of the {pluralize(len(probabilities), 'selected edge')}, the model expects about "
        f"{(1 - probabilities).sum():,.0f} to be false."
    )
    return describe_verdicts(fit) + (false_edge_note if len(probabilities) else "")
