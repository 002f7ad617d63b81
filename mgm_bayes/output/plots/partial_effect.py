"""The partial effect of one edge."""

from collections.abc import Hashable
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from mgm_bayes.errors import InputError
from mgm_bayes.output.plots import style
from mgm_bayes.output.plots.options import get_node_labels
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.summaries.partial_effects import (
    PartialEffect,
    compute_partial_effect,
    is_curve_reversed,
)
from mgm_bayes.support.labels import escape_control_characters, shorten_label
from mgm_bayes.table.columns import Column

_MAX_POINT_COUNT, _MAX_LINE_COUNT, _MAX_TICK_COUNT = 2000, len(style.CHAIN_COLOURS), 25


def plot_edge(
    fit: PosteriorNetwork,
    a: Hashable,
    b: Hashable,
    ax: Axes | None = None,
    *,
    interval: float = 0.95,
    swap: bool = True,
) -> Axes:
    """Draw a's part in the regression of b, with its band, over the partial residuals."""
    source, target = fit.get_node_index(a), fit.get_node_index(b)
    if source == target and not fit.design.pairs.is_fitted(source, target):
        raise InputError(f"Column {a!r} is given twice; an edge needs two different columns.")
    if swapped := swap and is_curve_reversed(fit, source, target):
        source, target = target, source
    effect, column = compute_partial_effect(fit, source, target, interval), fit.table.nodes[source]
    x_label, y_label = (
        shorten_label(label, 40) for label in get_node_labels(fit, [source, target])
    )
    _to_axis_values(column, effect.fitted.x)  # May raise without rows; no figure is open yet.

    ax = style.ensure_axes(ax, 6.5, 4.6)
    ax.axhline(0, color="#CCCCCC", lw=0.8, zorder=0)
    handles = _draw_residuals(ax, column, effect) + _draw_lines(ax, column, effect, interval)
    _configure_x_axis(ax, column, effect)
    text_style = style.get_literal_text_style(10)
    ax.set_xlabel(
        x_label + (", at the median exposure" if column.per_exposure else ""), **text_style
    )
    ax.set_ylabel(
        f"{y_label}\nchange in {shorten_label(escape_control_characters(effect.scale), 50)}",
        **text_style,
    )
    notes = [f"Edge probability {fit.node_support[source, target]:.2f}"]
    notes += [f"curved {fit.node_curved[source, target]:.2f}"] * bool(fit.design.spline_terms)
    title = ", ".join(notes) + "\nAxes swapped: the curve shows only this way round" * swapped
    ax.set_title(title, loc="left", **text_style)
    legend = ax.legend(handles=handles, fontsize=9)
    for entry in legend.get_texts():
        entry.set(**style.get_literal_text_style(9))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _to_axis_values(column: Column, x: np.ndarray) -> np.ndarray:
    """On the user's scale, or as the positions of levels."""
    if column.levels is None:
        return column.decode(x)
    return np.interp(x, np.asarray(column.family.values), np.arange(len(column.levels)))


def _draw_residuals(ax: Axes, column: Column, effect: PartialEffect) -> list[Any]:
    handles: list[Any] = []
    if effect.rows is not None:
        generator = np.random.default_rng(0)
        sample = generator.permutation(len(effect.rows.x))[:_MAX_POINT_COUNT]
        x = _to_axis_values(column, effect.rows.x[sample])
        x = x + generator.uniform(-0.2, 0.2, len(x)) * (column.levels is not None)
        opacity = np.clip(12 / np.sqrt(len(x) + 1), 0.2, 0.7)
        points = ax.scatter(x, effect.rows.y[0, sample], 9, "#999999", lw=0, alpha=opacity)
        points.set_label("partial residual")
        handles.append(points)
    if effect.bins is not None:
        label = "residuals, pooled"
        handles.append(
            Line2D([], [], ls="", marker="o", mfc="white", mec=style.FOREGROUND, label=label)
        )
    return handles


def _draw_lines(ax: Axes, column: Column, effect: PartialEffect, interval: float) -> list[Any]:
    """For a response with many levels, draw those with the largest range."""
    line_indices = np.sort(np.argsort(-np.ptp(effect.fitted.y, axis=1))[:_MAX_LINE_COUNT])
    discrete, handles = column.levels is not None, []
    ordered = column.family.width == 1 and len(effect.fitted.x) > 2
    shifts = 0.08 * (np.arange(len(line_indices)) - (len(line_indices) - 1) / 2) * discrete
    for index, shift, colour in zip(line_indices, shifts, cycle(style.CHAIN_COLOURS)):
        x, (lower, upper) = _to_axis_values(column, effect.fitted.x) + shift, effect.band[:, index]
        label = f"fit and {100 * interval:g}% band"
        if len(effect.lines) > 1:
            label = f" {shorten_label(escape_control_characters(effect.lines[index]), 24)}"
        if discrete:
            ax.vlines(x, lower, upper, colour, lw=7, alpha=0.3)
        else:
            ax.fill_between(x, lower, upper, color=colour, alpha=0.22, lw=0)
        marker_style: dict[str, Any] = {"marker": "_", "ms": 14, "mew": 2} if discrete else {}
        line = "-" if ordered or not discrete else ""
        handles += ax.plot(
            x, effect.fitted.y[index], color=colour, ls=line, label=label, **marker_style
        )
        if effect.bins is not None:
            pooled = _to_axis_values(column, effect.bins.x) + shift
            edge_colour = colour if len(line_indices) > 1 else style.FOREGROUND
            ax.scatter(
                pooled, effect.bins.y[index], 20, "white", edgecolors=edge_colour, lw=0.9, zorder=3
            )
    if len(line_indices) < len(effect.lines):
        omitted_note = f"{len(effect.lines) - len(line_indices)} flatter levels not drawn"
        handles.append(Line2D([], [], ls="", label=omitted_note))
    return handles


def _configure_x_axis(ax: Axes, column: Column, effect: PartialEffect) -> None:
    if column.levels is not None:
        step = -(-len(column.levels) // _MAX_TICK_COUNT)
        names = [
            f"{level:.4g}"
            if isinstance(level, float)
            else shorten_label(escape_control_characters(level), 20)
            for level in column.levels[::step]
        ]
        rotation: dict[str, Any] = (
            {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 55 else {}
        )
        ax.set_xticks(
            range(0, len(column.levels), step), names, **style.get_literal_text_style(9) | rotation
        )
        ax.set_xlim(-0.5, len(column.levels) - 0.5)
        return
    # A long tail would compress nearly all rows on a linear axis.
    low, middle, high = np.quantile(_to_axis_values(column, effect.fitted.x), [0, 0.3, 1])
    if low > 0 and high > 30 * middle:
        ax.set_xscale("log")
    elif low == 0 and high > 30 * middle:
        ax.set_xscale("symlog", linthresh=min(max(middle, high / 1000), 1))
