"""The plot of a network, alone or as panels in one layout."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from mgm_bayes.output.plots import drawing, layers, style
from mgm_bayes.output.plots.layers import Layer
from mgm_bayes.output.plots.scene import Scene
from mgm_bayes.output.verdict_text import SLIGHT_LABELS, find_fitted_pairs
from mgm_bayes.results.equivalence import ODDS_RATIO
from mgm_bayes.results.evidence import MIN_WEIGHT
from mgm_bayes.results.network import Network
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.support.files import FilePath, write_atomically
from mgm_bayes.support.labels import pluralize, shorten_label

_MAX_INCHES, _MAX_FIGURE_INCHES = 15.0, 24.0
_MAX_UNSELECTED_PAIRS = 5_000
"""More absent or inconclusive pairs than this would fill the panel, so a sample is drawn."""
RARE_NOTE = f"Between rare events, an odds ratio of {ODDS_RATIO:g} or more is drawn in full."
GROUP_NOTE = "An edge that differs between groups is drawn where its 95% interval excludes zero."
COMPRESSION_NOTE_RATIO = 1.1
"""The caption mentions compression once a weight exceeds `Scene.width_limit` by this ratio."""


class Panel(NamedTuple):
    layer: Layer
    edges: pd.DataFrame


def plot_network(
    scene: Scene,
    ax: Axes | None = None,
    threshold: float | None = None,
    min_weight: float = 0.0,
    legend: bool = True,
) -> Axes:
    """Draw a scene of one layer. Where not all labels fit, the best connected keep theirs."""
    panel = Panel(scene.layers[0], scene.select_drawn_edges(scene.layers[0], threshold, min_weight))
    width, height = _compute_size_in_inches(scene, _MAX_INCHES)
    ax = style.ensure_axes(ax, max(width, 6.5) + 0.2, max(height, 2.5) + 1.0)
    drawing.set_frame(ax, scene)
    if legend:
        max_width = ax.get_position(original=True).width * ax.figure.bbox.width * 72 / ax.figure.dpi
        legend_options = _build_legend_options(
            scene, [panel], _describe_filter(scene, threshold, min_weight), max_width
        )
        _style_legend_text(ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), **legend_options))
    ax.figure.figure.draw_without_rendering()  # Runs the layout, which sizes the axes.
    drawing.draw_layer(ax, scene, *panel)
    return ax


def plot_panels(
    scene: Scene,
    threshold: float | None = None,
    min_weight: float = 0.0,
    legend: bool = True,
    create_figure: Callable[[float, float], Figure] = style.create_figure,
) -> Figure:
    """Draw a panel for each layer of a scene."""
    panels = [
        Panel(layer, scene.select_drawn_edges(layer, threshold, min_weight))
        for layer in scene.layers
    ]
    return _draw_panels(
        scene, panels, _describe_filter(scene, threshold, min_weight), legend, create_figure
    )


def plot_verdicts(
    fit: PosteriorNetwork, scene: Scene, min_weight: float | None, legend: bool = True
) -> Figure:
    """Draw the pairs that are present, inconclusive and absent."""
    table, layer = fit.edges(min_weight=min_weight), scene.layers[0]
    source, target = table["source"].cat.codes.to_numpy(), table["target"].cat.codes.to_numpy()
    negligible, panels = fit.find_negligible(min_weight), []
    for verdict, colour in style.EVIDENCE_COLOURS.items():
        mask, has_verdict = np.zeros((len(fit.labels),) * 2, bool), table["evidence"] == verdict
        mask[source[has_verdict], target[has_verdict]] = True
        node_mask = fit.design.pairs.mirror_listed(mask[np.ix_(fit.positions, fit.positions)])
        node_mask &= find_fitted_pairs(fit)
        edges = scene.style_edges(layer, node_mask)
        title = f"{verdict.capitalize()}: {pluralize(len(edges), 'pair')}"
        pairs = edges["source"].to_numpy(), edges["target"].to_numpy()
        if verdict == "present" and (slight_count := negligible[pairs].sum()):
            title += f", {slight_count:,} slight"
        if verdict == "inconclusive" and (selected_count := edges["selected"].sum()):
            title += f", {selected_count:,} selected"
        if verdict != "present":
            if len(edges) > _MAX_UNSELECTED_PAIRS:
                edges = edges.sample(_MAX_UNSELECTED_PAIRS, random_state=0)
                title += f", {_MAX_UNSELECTED_PAIRS:,} drawn"
            opacity = np.clip(6 / np.sqrt(len(edges) + 1), 0.02, 0.8)
            edges = edges.assign(colour=colour, width=0.09, opacity=opacity, curved=False)
        panels.append(Panel(replace(layer, title=title), edges))
    filter_note = (
        f"Where the data rule out a weight of {MIN_WEIGHT if min_weight is None else min_weight:g},"
        f" an unselected pair is absent, and a present edge is {SLIGHT_LABELS['present']}."
    )
    return _draw_panels(scene, panels, filter_note, legend, style.create_figure)


def write_network(result: Network, path: FilePath) -> None:
    """Save the default plot, with a panel for each network of repeated measures."""
    figure = plot_panels(
        Scene(layers.build_network_layers(result)), create_figure=style.create_detached_figure
    )
    figure.set_layout_engine(None)  # The layout is final; `savefig` would draw twice to redo it.
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=150)


def _compute_size_in_inches(scene: Scene, max_inches: float) -> tuple[float, float]:
    size = scene.compute_frame()[1] * drawing.FONT_SIZE / 72
    size *= min(1, max_inches / max(size.real, size.imag))
    return size.real, size.imag


def _draw_panels(
    scene: Scene,
    panels: Sequence[Panel],
    filter_note: str,
    legend: bool,
    create_figure: Callable[[float, float], Figure],
) -> Figure:
    column_count = len(panels) if len(panels) <= 3 else int(np.ceil(np.sqrt(len(panels))))
    row_count = -(-len(panels) // column_count)
    width, height = _compute_size_in_inches(
        scene, min(_MAX_INCHES, _MAX_FIGURE_INCHES / column_count)
    )
    width = max(column_count * max(width, 3.2), 6.5) + 0.2
    figure = create_figure(width, row_count * (max(height, 2.5) + 0.4) + 0.8)
    axes = [figure.add_subplot(row_count, column_count, index + 1) for index in range(len(panels))]
    for ax, panel in zip(axes, panels, strict=True):
        drawing.set_frame(ax, scene)
        if len(panels) > 1:
            ax.add_patch(Rectangle((0, 0), 1, 1, transform=ax.transAxes, fill=False, ec="#CCCCCC"))
        ax.set_title(shorten_label(panel.layer.title, 48), **style.get_literal_text_style(12))
    if legend:
        _style_legend_text(
            figure.legend(
                loc="outside lower center",
                **_build_legend_options(scene, panels, filter_note, 72 * width),
            )
        )
    figure.draw_without_rendering()
    for ax, panel in zip(axes, panels, strict=True):
        drawing.draw_layer(ax, scene, *panel)
    return figure


def _describe_filter(scene: Scene, threshold: float | None, min_weight: float) -> str:
    """Which edges are drawn, unless they are simply the selected ones."""
    support = scene.layers[0].network.support_label
    rules = [f"{support} ≥ {threshold:g}"] if threshold is not None else []
    rules += [f"|weight| ≥ {min_weight:g}"] if min_weight else []
    return f"Drawn: {' and '.join(rules)}." if rules else ""


def _build_legend_options(
    scene: Scene, panels: Sequence[Panel], filter_note: str, max_width: float
) -> dict[str, Any]:
    """The arguments of a legend that is at most `max_width` points wide."""
    weighted = [panel.edges for panel in panels if "colour" not in panel.edges]
    edges = pd.concat(weighted)
    handles = _make_node_handles(scene) + [
        Line2D([], [], label=style.SIGN_LABELS[sign], color=colour, lw=3)
        for sign, colour in style.SIGN_COLOURS.items()
        if (edges["sign"] == sign).any()
    ]
    if edges["curved"].any():
        handles.append(
            Line2D([], [], label="curved", color=style.FOREGROUND, lw=2, ls=drawing.DASHES)
        )
    handles += _make_arrow_handles(panels)
    notes = [filter_note, "No edges."]
    if len(edges):
        fading = "Light or uncertain" if scene.layers[0].graded else "Light"
        max_weight = edges["weight"].abs().max()
        compression = f", compressed above {scene.width_limit:.2g}"
        compression *= bool(max_weight > COMPRESSION_NOTE_RATIO * scene.width_limit)
        notes[1] = f"Width: weight, up to {max_weight:.2g}{compression}. {fading} edges fade."
    notes += [GROUP_NOTE] * any(panel.layer.group is not None for panel in panels)
    notes += [RARE_NOTE] * bool(edges["rare"].any())
    notes += ["Ring: predictability."] * (scene.rings is not None)
    entry_width = 42 + 5.2 * max(len(str(handle.get_label())) for handle in handles)
    row_count = -(-len(handles) // max(1, int(max_width // entry_width)))
    return {
        "handles": handles,
        "title": fill(" ".join(notes).strip(), max(int(max_width / 5), 20)),
        "ncols": -(-len(handles) // row_count),
        "frameon": False,
        "fontsize": 9,
        "title_fontsize": 9,
        "columnspacing": 1.4,
        "handletextpad": 0.5,
    }


def _make_arrow_handles(panels: Sequence[Panel]) -> list[Line2D]:
    """Legend entries for the arrows and loops that are drawn."""
    lagged_panels = [panel for panel in panels if panel.layer.lag]
    if not lagged_panels:
        return []
    lags = {panel.layer.lag for panel in lagged_panels}
    labels = layers.describe_arrows(lags.pop() if len(lags) == 1 else None)
    is_loop = pd.concat(panel.edges["a"] == panel.edges["b"] for panel in lagged_panels)
    entries = [("arrow", r"$\rightarrow$", ~is_loop), ("loop", r"$\circlearrowleft$", is_loop)]
    return [
        Line2D(
            [], [], label=labels[kind], color=style.FOREGROUND, ls="", marker=symbol, ms=11, mew=0.2
        )
        for kind, symbol, is_drawn in entries
        if is_drawn.any()
    ]


def _make_node_handles(scene: Scene) -> list[Line2D]:
    """With groups, colours name those, and shapes alone the families."""
    markers: list[tuple[str, str, Any]] = [
        (shorten_label(title, 32), colour, "o") for title, colour in scene.group_key.items()
    ]
    if len(families := sorted(set(scene.family_names))) > 1 or not markers:
        markers += [
            (
                kind,
                "white" if scene.group_key else style.get_marker(kind).colour,
                drawing.make_marker_path(kind),
            )
            for kind in families
        ]
    marker_style: dict[str, Any] = {"ls": "", "markersize": 8, "mec": style.FOREGROUND, "mew": 0.6}
    # Matplotlib leaves out a label that starts with an underscore.
    return [
        Line2D(
            [],
            [],
            label=" " * text.startswith("_") + text,
            color=colour,
            marker=shape,
            **marker_style,
        )
        for text, colour, shape in markers
    ]


def _style_legend_text(legend: Legend) -> None:
    legend.get_title().set_multialignment("center")
    for text in legend.get_texts():
        text.set(**style.get_literal_text_style(9))
