"""A scene's edges, markers and labels on one pair of axes, in the coordinates of its layout."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Wedge
from matplotlib.path import Path

from mgm_bayes.output.plots import layout, routes, style
from mgm_bayes.output.plots.layers import Layer
from mgm_bayes.output.plots.scene import LINE_HEIGHT, RING_RADIUS, Scene

FONT_SIZE, _MIN_FONT_SIZE = 10.0, 6.0
DASHES = (0, (2.2, 1.1))
"""The line style of a curved edge."""
RING_COLOUR = "#44506B"
_MAX_LABEL_COUNT = 100


def set_frame(ax: Axes, scene: Scene) -> None:
    ax.set_axis_off()
    corner, size = scene.compute_frame()
    (left, top), (right, bottom) = _to_data_coordinates(scene, np.array([corner, corner + size]))
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")


def draw_layer(ax: Axes, scene: Scene, layer: Layer, edges: pd.DataFrame) -> None:
    """Call once the figure is laid out, as markers and text are sized to the axes."""
    corner, size = scene.compute_frame()
    scale = style.get_size_in_points(ax).real / size.real  # in points, of the scene's unit
    labelled = nodes = np.flatnonzero(scene.get_node_indices(layer) >= 0)
    font_size, offsets = min(scale, 1.3 * FONT_SIZE), scene.offsets * scale
    if font_size < _MIN_FONT_SIZE - 1.5 * scene.has_inner_labels:
        font_size = _MIN_FONT_SIZE + 1
        offsets = 1j * (scene.outer_radius * scale + font_size * scene.label_sizes.imag / 2)
        scaled_points = (scene.points - corner) * scale / font_size
        labelled = _select_labelled_nodes(
            scene, nodes, edges, scaled_points, size.real * scale / font_size
        )
    label_sizes = (
        scene.label_sizes * font_size / scale * np.isin(np.arange(len(scene.label_sizes)), labelled)
    )
    label_boxes = scene.points + offsets / scale, label_sizes * (offsets != 0)
    _draw_edges(ax, scene, edges, scale, label_boxes)
    _draw_markers(ax, scene, nodes, scale)
    if scene.rings is not None:
        _draw_rings(ax, scene, {int(node): scene.rings[node] for node in nodes})
    _draw_labels(ax, scene, labelled, font_size, offsets)


def make_marker_path(family: str) -> Path:
    outline = style.get_marker(family).outline.conj()
    vertices = np.append(outline, outline[0])
    return Path(np.column_stack([vertices.real, vertices.imag]), closed=True)


def _to_data_coordinates(scene: Scene, points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, -points.imag]) * scene.unit


def _draw_edges(
    ax: Axes,
    scene: Scene,
    edges: pd.DataFrame,
    scale: float,
    label_boxes: tuple[np.ndarray, np.ndarray],
) -> None:
    """`label_boxes` holds each label's centre and size, in the scene's units."""
    points, (label_centres, label_sizes) = scene.points, label_boxes
    paths = [
        routes.make_loop(points[a], scene.outer_radius, scene.loop_directions[a])
        if a == b
        else routes.make_arc(points[a], points[b], bend)
        for a, b, bend in zip(edges["a"], edges["b"], edges["bend"], strict=True)
    ]
    colours = to_rgba_array(edges.get("colour", edges["sign"].map(style.SIGN_COLOURS)).tolist())
    colours[:, 3] = edges["opacity"]
    heads = []
    is_directed = edges["directed"].to_numpy()
    lengths = (0.55 + 1.6 * edges["width"].to_numpy()) * np.where(edges["a"] == edges["b"], 0.65, 1)
    for index, target in zip(np.flatnonzero(is_directed), edges["b"][is_directed], strict=True):
        label_box = label_centres[target], label_sizes[target]
        paths[index], head = routes.make_arrow(
            paths[index], 1.1 * scene.outer_radius, lengths[index], *label_box
        )
        heads.append(_to_data_coordinates(scene, head))
    dashes = [DASHES if curved else "solid" for curved in edges["curved"]]
    lines = LineCollection(
        [_to_data_coordinates(scene, path) for path in paths],
        colors=colours,
        linewidths=edges["width"].to_numpy() * max(scale, 3),
        linestyles=dashes if edges["curved"].any() else "solid",
        zorder=1,
        clip_on=False,  # A bend may leave the frame.
    )
    ax.add_collection(lines, autolim=False)
    if heads:
        ax.add_collection(
            PolyCollection(heads, facecolors=colours[is_directed], lw=0, zorder=2), autolim=False
        )


def _draw_markers(ax: Axes, scene: Scene, nodes: np.ndarray, scale: float) -> None:
    families = np.array(scene.family_names)[nodes]
    for family in sorted(set(families)):
        members, shape = nodes[families == family], make_marker_path(family)
        ax.scatter(
            scene.positions[members].real,
            scene.positions[members].imag,
            s=(2 * max(scene.radius * scale, 1.3) * abs(np.asarray(shape.vertices)).max()) ** 2,
            c=[scene.colours[node] for node in members],
            marker=shape,
            edgecolors=style.FOREGROUND,
            linewidths=0.07 * scale,
            zorder=3,
        )


def _draw_rings(ax: Axes, scene: Scene, fractions: dict[int, float]) -> None:
    """Each fills clockwise from the top, behind its marker."""
    centres, outer = (
        _to_data_coordinates(scene, scene.points),
        RING_RADIUS * scene.radius * scene.unit * 1.08,
    )
    fractions = {node: fraction for node, fraction in fractions.items() if not np.isnan(fraction)}
    for colour, filled in (("#E4E6EB", dict.fromkeys(fractions, 1.0)), (RING_COLOUR, fractions)):
        wedges = [
            Wedge(tuple(centres[index]), outer, 90 - 360 * x, 90) for index, x in filled.items()
        ]
        ax.add_collection(PatchCollection(wedges, fc=colour, lw=0, zorder=2.5), autolim=False)


def _draw_labels(
    ax: Axes, scene: Scene, labelled: Iterable[int], font_size: float, offsets: np.ndarray
) -> None:
    text_style: dict[str, Any] = style.get_literal_text_style(font_size) | {
        "va": "center",
        "linespacing": LINE_HEIGHT - 0.1,
    }
    if offsets.any():
        text_style["bbox"] = {
            "facecolor": "white",
            "alpha": 0.7,
            "lw": 0,
            "boxstyle": "round,pad=0.06",
        }
    for node in labelled:
        if scene.captions[node]:
            # Beside its marker, a label is aligned at the near end, as its width is only estimated.
            side = int(np.sign(offsets[node].real))
            ax.annotate(
                scene.captions[node],
                (scene.positions[node].real, scene.positions[node].imag),
                (
                    offsets[node].real - side * font_size * scene.label_sizes[node].real / 2,
                    -offsets[node].imag,
                ),
                textcoords="offset points",
                ha=("center", "left", "right")[side],
                color=style.FOREGROUND,
                zorder=4,
                in_layout=False,
                **text_style,
            )


def _select_labelled_nodes(
    scene: Scene, nodes: np.ndarray, edges: pd.DataFrame, points: np.ndarray, width: float
) -> np.ndarray:
    """The most strongly connected nodes whose labels overlap neither each other nor the border."""
    weights = np.repeat(edges["weight"].abs().to_numpy(), 2)
    strength = np.bincount(edges[["a", "b"]].to_numpy().ravel(), weights, len(points))
    boxes = scene.label_sizes + (0.6 + 0.6j)
    centres = points + 0.5j * boxes.imag
    selected: list[int] = []
    for node in nodes[np.argsort(-strength[nodes], kind="stable")]:
        clearance = layout.compute_clearance(
            centres[selected] - centres[node], boxes[selected] + boxes[node]
        )
        if (clearance >= 1).all() and abs(2 * points[node].real - width) + boxes[
            node
        ].real <= width:
            selected.append(node)
        if len(selected) == _MAX_LABEL_COUNT:
            break
    return np.array(selected, int)
