"""Plots with a row for each pair of columns: weights with intervals, and Bayes factors."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from mgm_bayes.errors import InputError
from mgm_bayes.output.plots import style
from mgm_bayes.output.plots.options import resolve_node_indices
from mgm_bayes.output.verdict_text import find_fitted_pairs
from mgm_bayes.results.evidence import THRESHOLD
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.support.labels import make_distinct_labels, shorten_label

_MAX_LABELLED_PAIRS = 55
_MAX_POINT_COUNT = 3000


def plot_intervals(
    fit: PosteriorNetwork,
    ax: Axes | None = None,
    *,
    top: int = 30,
    interval: float = 0.95,
    columns: Iterable[Hashable] | None = None,
) -> Axes:
    """Draw the weights of the `top` most probable edges. An open marker is an unselected edge."""
    if not isinstance(top, int | np.integer) or top < 1:
        raise InputError(f"top is {top!r}; give a whole number above 0.")
    pairs = _filter_pairs(fit, fit.edges(interval=interval), columns)
    plotted = pairs.head(top).sort_values("weight", key=abs, ascending=False, ignore_index=True)
    ax = _create_labelled_axes(fit, ax, plotted)
    ax.axvline(0, color=style.FOREGROUND, linewidth=0.6)
    for sign, rows in plotted.groupby("sign", observed=True):
        colour = style.SIGN_COLOURS[sign]
        ax.hlines(rows.index, rows["lower"], rows["upper"], colour, label=style.SIGN_LABELS[sign])
        faces = np.where(rows["selected"], colour, "white")
        ax.scatter(rows["weight"], rows.index, 24, faces, edgecolors=colour, zorder=3)
    ax.set_xlabel(
        f"weight and {100 * interval:g}% interval; open mark: probability not above 0.5\n"
        f"the {len(plotted)} most probable of {len(pairs):,} pairs"
    )
    style.add_legend_above(ax)
    return ax


def plot_evidence(
    fit: PosteriorNetwork, ax: Axes | None = None, *, columns: Iterable[Hashable] | None = None
) -> Axes:
    """Draw every pair's Bayes factor in order, coloured by verdict. Up to 55 pairs are named."""
    pairs = _filter_pairs(fit, fit.edges(), columns)
    pairs = pairs.sort_values("bayes_factor", ascending=False, kind="stable", ignore_index=True)
    is_labelled = len(pairs) <= _MAX_LABELLED_PAIRS
    ax = _create_labelled_axes(fit, ax, pairs) if is_labelled else _create_rank_axes(ax, len(pairs))
    for (verdict, colour), marker in zip(style.EVIDENCE_COLOURS.items(), "osX", strict=True):
        factors = pairs["bayes_factor"][pairs["evidence"] == verdict]
        slight_count = pairs["negligible"][factors.index].sum() * (verdict == "present")
        label = (
            f"{verdict} ({len(factors):,}{f'; {slight_count:,} slight' if slight_count else ''})"
        )
        if len(factors) > _MAX_POINT_COUNT:  # The omitted points would be covered by others.
            factors = factors.iloc[_thin_points(factors.to_numpy())]
        rows = factors.index + (not is_labelled)
        ax.scatter(
            factors, rows, 30 if is_labelled else 16, colour, marker=marker, lw=0, label=label
        )
    for bound in (1 / THRESHOLD, THRESHOLD):
        ax.axvline(bound, color=style.FOREGROUND, linewidth=0.6, linestyle="--")
    ax.set_xscale("log")
    ax.set_xlabel("Bayes factor for the edge")
    style.add_legend_above(ax)
    return ax


def _thin_points(factors: np.ndarray) -> np.ndarray:
    """The index of the first point in each grid cell of the plane of log rank and log factor."""
    cells = np.round(100 * np.log([np.arange(1, len(factors) + 1), factors]))
    return np.flatnonzero(np.diff(cells, prepend=np.inf).any(0))


def _filter_pairs(
    fit: PosteriorNetwork, pairs: pd.DataFrame, columns: Iterable[Hashable] | None
) -> pd.DataFrame:
    is_requested = np.isin(
        np.arange(len(fit.labels)), fit.positions[resolve_node_indices(fit, columns)]
    )
    source, target = pairs["source"].cat.codes, pairs["target"].cat.codes
    fitted = fit.reindex_to_labels(find_fitted_pairs(fit))[source, target]
    return pairs[is_requested[source] & is_requested[target] & fitted]


def _create_labelled_axes(fit: PosteriorNetwork, ax: Axes | None, pairs: pd.DataFrame) -> Axes:
    labels = make_distinct_labels(fit.table.names)
    nodes, names = {node.name: index for index, node in enumerate(fit.table.nodes)}, []
    for source, target in zip(pairs["source"], pairs["target"], strict=True):
        symbol = "→" if fit.design.pairs.is_directed(nodes[source], nodes[target]) else "–"
        names.append(
            f" {symbol} ".join(shorten_label(labels[name], 30) for name in (source, target))
        )
    ax = style.ensure_axes(ax, 5.5 + 0.065 * max(map(len, names)), 1.4 + 0.2 * len(names))
    font_size = min(9, style.get_size_in_points(ax).imag / len(names) / 1.2)
    ax.set_yticks(range(len(names)), names, **style.get_literal_text_style(font_size))
    ax.set_ylim(len(names) - 0.3, -0.7)
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_axisbelow(True)
    return ax


def _create_rank_axes(ax: Axes | None, count: int) -> Axes:
    ax = style.ensure_axes(ax, 7, 5)
    ax.set(yscale="log", ylim=(1.2 * count, 0.8), ylabel="rank of the pair")
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return ax
