"""Each node's centrality, with intervals."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mgm_bayes.errors import InputError, suggest_name, validate_integer
from mgm_bayes.output.plots import options, style
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.summaries import structure
from mgm_bayes.results.summaries.groups import Groups
from mgm_bayes.support.labels import shorten_label


def plot_centrality(
    fit: PosteriorNetwork,
    measures: str | Iterable[str] | None = None,
    *,
    groups: Groups | None = None,
    top: int = 40,
    interval: float = 0.95,
    columns: Iterable[Hashable] | None = None,
    labels: object = None,
) -> Figure:
    """Draw a panel for each measure, for the `top` nodes by the first."""
    validate_integer("top", top, 1, 500)
    nodes = options.resolve_node_indices(fit, columns)
    names = [fit.table.nodes[node].name for node in nodes]
    texts = options.resolve_labels(labels, names, fit.table.names)
    table = structure.estimate_centrality(fit, interval, groups).iloc[fit.positions[nodes]]
    plotted = _resolve_measures(table, measures, fit.design.pairs.has_directed_edges)
    order = np.argsort(-table[plotted[0]].to_numpy(), kind="stable")[:top]
    table, rows = table.iloc[order], np.arange(len(order))
    colours = [style.FOREGROUND] * len(order)
    legend_colours: dict[str, str] = {}
    if groups is not None:
        colours, legend_colours = options.assign_group_colours(
            fit, groups, [names[index] for index in order]
        )

    ticks = [shorten_label(texts[index], 36) for index in order]
    width = 2.4 * len(plotted) + 0.075 * max(map(len, ticks)) + 0.4 + 1.4 * bool(legend_colours)
    figure = style.create_figure(
        max(width, 5), max(1.2 + 0.2 * len(rows), 0.25 * len(legend_colours) + 0.5)
    )
    axes = figure.subplots(1, len(plotted), sharey=True, squeeze=False)[0]
    for ax, measure in zip(axes, plotted, strict=True):
        ax.grid(axis="y", color="#EEEEEE")
        ax.axvline(0, color="#999999", lw=0.6)
        ax.hlines(rows, table[f"{measure}_lower"], table[f"{measure}_upper"], "#666666", lw=1.2)
        ax.scatter(table[measure], rows, 28, colours, edgecolors=style.FOREGROUND, lw=0.6, zorder=3)
        ax.set_title(measure.replace("_", " "), fontsize=10)
        ax.set_axisbelow(True)
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_yticks(rows, ticks, **style.get_literal_text_style(9))
    axes[0].set_ylim(len(rows) - 0.3, -0.7)
    subset_note = f"; the top {len(rows)} of {len(nodes):,} nodes" if len(rows) < len(nodes) else ""
    figure.supxlabel(f"posterior mean and {100 * interval:g}% interval{subset_note}", fontsize=9)
    if legend_colours:
        handles = [
            Line2D([], [], ls="", marker="o", c=c, mec=style.FOREGROUND)
            for c in legend_colours.values()
        ]
        titles = [f" {shorten_label(title, 20)}" for title in legend_colours]
        for text in figure.legend(
            handles, titles, loc="outside right center", frameon=False
        ).get_texts():
            text.set(**style.get_literal_text_style(9))
    return figure


def _resolve_measures(
    table: pd.DataFrame, requested: str | Iterable[str] | None, has_directed_edges: bool
) -> list[str]:
    available = [name for name in table if f"{name}_lower" in table]
    if requested is None:
        defaults = (
            ["out_strength", "in_strength"]
            if has_directed_edges
            else ["strength", "expected_influence"]
        )
        return defaults + [name for name in available if name.startswith("bridge")]
    measures = [requested] if isinstance(requested, str) else list(requested)
    for measure in measures or [""]:
        if measure not in available:
            bridge = str(measure).startswith("bridge") and "bridge_strength" not in available
            remedy = (
                "The bridge measures need `groups`." if bridge else suggest_name(measure, available)
            )
            raise InputError(f"There is no measure {measure!r}. {remedy}")
    return measures
