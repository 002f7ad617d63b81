"""The draws in ArviZ's containers, and their convergence diagnostics."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from mgm_bayes.errors import validate_integer
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.predictive import checks
from mgm_bayes.results.summaries.mixing import compute_mixing_statistics
from mgm_bayes.support.labels import make_distinct_labels

PLAUSIBLE = 0.1
DIAGNOSED_EDGES = 300
EXPORTED_EDGES = 5_000
MAX_SUBPLOTS = 40
"""ArviZ's default limit. It draws a subplot for each trace and for each edge's weight."""


def tabulate_diagnostics(fit: PosteriorNetwork) -> pd.DataFrame:
    edges = _select_weight_draws(fit, DIAGNOSED_EDGES).mean("end").transpose("edge", ...)
    parts = [
        _compute_diagnostics(trace[None], [name]) for name, trace in fit.posterior.traces.items()
    ]
    parts.append(
        _compute_diagnostics(edges.values, [f"weight[{edge}]" for edge in edges["edge"].values])
    )
    return pd.concat(parts).rename_axis("quantity")


def _compute_diagnostics(drawn: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Of (quantities, chains, draws). One that never moves, such as a fixed scale, has none."""
    drawn = drawn.astype(float)
    table = pd.DataFrame(np.nan, names, ["mean", "sd", "mcse", "ess_bulk", "ess_tail", "r_hat"])
    table["mean"], table["sd"] = drawn.mean((1, 2)), drawn.std((1, 2))
    if (moving := np.ptp(drawn, axis=(1, 2)) > 0).any():
        with np.errstate(invalid="ignore", divide="ignore"):
            table.iloc[moving, 2:] = np.array([compute_mixing_statistics(x) for x in drawn[moving]])
    return table


def to_arviz(
    fit: PosteriorNetwork, log_likelihood: bool | Sequence[Hashable], max_edges: int | None
) -> xr.DataTree:
    traces = fit.posterior.traces
    if max_edges is not None:
        validate_integer("max_edges", max_edges, 1, 10**9)
    ends = _select_weight_draws(fit, max_edges or EXPORTED_EDGES)
    # A coordinate can be read by name like a variable, and takes no subplots.
    posterior = xr.Dataset({"weight": ends.mean("end")}, coords={"end_weight": ends})
    if max_edges is None and ends.sizes["edge"] > (subplot_count := MAX_SUBPLOTS - len(traces)):
        subset = _select_weight_draws(fit, subplot_count).mean("end").rename(edge="subset_edge")
        posterior = posterior.set_coords("weight").assign(weight_subset=subset)
    for name, trace in traces.items():
        posterior[name] = ("chain", "draw"), _thin_trace(trace, ends.sizes["draw"])
    groups = {"posterior": posterior}
    if log_likelihood is not False:
        cells = checks.compute_log_likelihood(
            fit, None if log_likelihood is True else log_likelihood
        )
        observed = cells[:, :, ~np.isnan(cells[0, 0])]
        groups["log_likelihood"] = xr.Dataset(
            {"cells": (("chain", "draw", "cell"), observed)},
            coords={"chain": ends["chain"], "draw": ends["draw"]},
        )
    return xr.DataTree.from_dict(groups)


def _thin_trace(trace: np.ndarray, draw_count: int) -> np.ndarray:
    """The sweeps at which the weights were drawn: every 2**k-th, starting with the first."""
    interval = 1
    while interval * draw_count < trace.shape[1]:
        interval *= 2
    return trace[:, ::interval]


def _select_weight_draws(fit: PosteriorNetwork, max_edges: int) -> xr.DataArray:
    """Draws at both ends of the plausible edges, and of the most probable in any case."""
    pairs = fit.select_unique_pairs(np.ones(fit.node_support.shape, bool))
    min_probability = min(PLAUSIBLE, fit.node_support[pairs].max())
    first, second = np.nonzero(pairs & (fit.node_support >= min_probability))
    order = np.lexsort((-np.abs(fit.node_weight[first, second]), -fit.node_support[first, second]))
    if len(order) > max_edges:  # spread over the ranking, since the doubtful edges mix worst
        order = order[np.linspace(0, len(order) - 1, max_edges).astype(int)]
    first, second = first[order], second[order]
    chains = fit.posterior.run["chains"]
    samples = fit.edge_draws[:, first * fit.design.node_count + second].toarray()
    samples = np.moveaxis(samples.reshape(2, chains, -1, len(order)), 0, -1)
    labels = list(make_distinct_labels(list(fit.families)).values())
    return xr.DataArray(
        samples,
        dims=("chain", "draw", "edge", "end"),
        coords={
            "chain": np.arange(chains),
            "draw": np.arange(samples.shape[1]),
            "edge": [f"{labels[a]} -- {labels[b]}" for a, b in zip(first, second, strict=True)],
            "end": ["source", "target"],
        },
    )
