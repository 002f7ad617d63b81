"""A result as positioned nodes and styled edges, for the plots and the report.

Lengths are in units of the font size, and points are x + 1j * y with y pointing down.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any
from unicodedata import east_asian_width

import numpy as np
import pandas as pd
from scipy import sparse

from mgm_bayes.errors import InputError
from mgm_bayes.output.plots import layout as node_layout
from mgm_bayes.output.plots import options, routes, style
from mgm_bayes.output.plots.layers import Layer
from mgm_bayes.regression.weights import classify_signs
from mgm_bayes.results.summaries.communities import detect_communities
from mgm_bayes.results.summaries.groups import Groups
from mgm_bayes.support.labels import wrap_label
from mgm_bayes.table.columns import Column

LINE_HEIGHT = 1.15
"""The height of a line of text."""
RING_RADIUS = 1.35
"""The outer radius of a predictability ring, in radii of the marker."""
_MARKER_SIZE, _MAX_INNER_LABEL_WIDTH, _MARGIN = 1.6, 2.8, 0.9
_MIN_WIDTH_LIMIT = 0.4
"""Weights up to this are never compressed."""


class Scene:
    """The nodes of one or more layers, in one layout.

    Only selected edges shape the layout, so it is the same at every threshold.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        *,
        columns: Iterable[Hashable] | None = None,
        groups: Groups | None = None,
        layout: Any = None,
        labels: Any = None,
        predictability: Any = None,
    ) -> None:
        self.layers, first = layers, layers[0].network
        nodes: dict[Hashable, Column] = {}
        for layer in layers:
            for node, column in enumerate(layer.network.table.nodes):
                if node != layer.moderator:
                    # The first has the family of the user's column, and not of its means.
                    nodes.setdefault(column.name, column)
        self.names = list(nodes) if columns is None else options.resolve_column_names(columns)
        self.columns = [
            nodes.get(n) or first.table.nodes[first.get_node_index(n)] for n in self.names
        ]
        self.family_names = [column.family.name for column in self.columns]
        all_names = list(dict.fromkeys(name for x in layers for name in x.network.table.names))
        self.labels = options.resolve_labels(labels, self.names, all_names)
        self.captions = [wrap_label(label) for label in self.labels]
        self.label_sizes = estimate_text_sizes(self.captions)
        max_label_width = self.label_sizes.real.max()
        self.has_inner_labels = bool(
            0 < max_label_width <= _MAX_INNER_LABEL_WIDTH and len(self.names) <= 100
        )
        """Whether the labels are short enough to go in the markers, not under them."""
        self.radius = (
            max(max_label_width + 0.7, 2.6) / 2 if self.has_inner_labels else _MARKER_SIZE / 2
        )

        self.colours = [style.get_marker(family_name).colour for family_name in self.family_names]
        self.group_key: dict[str, str] = {}
        if groups is not None:
            self.colours, self.group_key = options.assign_group_colours(first, groups, self.names)
        self.rings = None
        if predictability is not None:
            self.rings = options.parse_ring_fractions(predictability, self.names)
        self.positions = self._resolve_positions(layout)
        """In the user's coordinates: on any scale, with y pointing up."""
        self.unit = self._compute_unit()
        """The font size on the scale of `positions`."""
        self.points = self.positions.conj() / self.unit

    @property
    def _has_loops(self) -> bool:
        return any(layer.lag for layer in self.layers)

    @cached_property
    def _marker_box_size(self) -> float:
        """The side of the square that holds a marker with its ring or its loop."""
        return (
            2
            * self.radius
            * (1 + routes.LOOP_EXTENT / 2 if self._has_loops else RING_RADIUS - 0.15)
        )

    @cached_property
    def _box_offsets(self) -> np.ndarray:
        """From the centre of each marker to that of its box."""
        return 0.5j * self.label_sizes.imag * (not self.has_inner_labels)

    @cached_property
    def _boxes(self) -> np.ndarray:
        return (
            np.maximum(self.label_sizes.real, self._marker_box_size)
            + 1j * self._marker_box_size
            + 2 * self._box_offsets
        )

    def compute_frame(self) -> tuple[complex, complex]:
        """The first corner and the size of a rectangle around all that is drawn."""
        markers = np.full(len(self.points), (self._marker_box_size + 2 * self.radius) * (1 + 1j))
        centres = np.append(self.points, self.points + self.offsets)
        return node_layout.compute_bounds(centres, np.append(markers, self.label_sizes + (1 + 1j)))

    @cached_property
    def offsets(self) -> np.ndarray:
        """From the centre of each marker to that of its label."""
        if self.has_inner_labels:
            return np.zeros(len(self.points), complex)
        edges = sparse.triu(self._strength).tocoo()
        return node_layout.choose_label_offsets(
            self.points,
            self.label_sizes,
            1.1 * self.outer_radius,
            edges,
            allow_above=not self._has_loops,
        )

    @cached_property
    def loop_directions(self) -> np.ndarray:
        """For each node, the unit vector along which its loop is drawn in every layer."""
        adjacent = np.zeros((len(self.points),) * 2, bool)
        for layer in self.layers:
            if layer.lag:
                a, b = self._index_pairs(layer, layer.selected)[2:]
                adjacent[a, b] = adjacent[b, a] = a != b
        return np.array(
            [
                routes.choose_loop_direction(
                    self.points[row] - point, self.outer_radius, offset, size
                )
                for row, point, offset, size in zip(
                    adjacent, self.points, self.offsets, self.label_sizes, strict=True
                )
            ]
            if self._has_loops
            else [-1j] * len(self.points)
        )

    def _resolve_positions(self, layout: Any) -> np.ndarray:
        if isinstance(layout, str) and layout == "circle":
            order = {colour: index for index, colour in enumerate(self.group_key.values())}
            rank = np.argsort([order.get(colour, 0) for colour in self.colours], kind="stable")
            return 1j * np.exp(-2j * np.pi * np.argsort(rank) / len(rank))
        if layout is not None:
            return options.parse_layout(
                layout, self.names, self.get_node_indices(self.layers[0]) >= 0
            )
        community_by_name = dict(detect_communities(self.layers[0].network).items())
        community = np.array([community_by_name.get(name, 0) for name in self.names])
        boxes = self._boxes + _MARGIN * (1 + 1j)
        centres = node_layout.compute_layout(
            self._strength, boxes, self._marker_box_size, community
        )
        return (centres - self._box_offsets).conj()

    @cached_property
    def _strength(self) -> sparse.csr_array:
        """Each pair's heaviest selected edge, in any layer and either direction."""
        strength = sparse.csr_array((len(self.names),) * 2)
        for layer in self.layers:
            source, target, a, b = self._index_pairs(layer, layer.selected)
            sizes = layer.size[source, target] * (a != b)
            strength = strength.maximum(sparse.csr_array((sizes, (a, b)), strength.shape))
        strength = strength.maximum(strength.T)
        strength.eliminate_zeros()
        return strength

    def _compute_unit(self) -> float:
        """1 if the node spacing allows it, as in computed layouts. Otherwise the largest font
        size at which no boxes overlap, within a limit on the figure size."""
        positions = self.positions.conj()
        spacing, preferred_spacing = (
            node_layout.compute_spacing(positions),
            max(2 * self._marker_box_size, 10.5 - len(positions) / 5),
        )
        units = spacing / preferred_spacing / 1.04 ** np.arange(30)
        for unit in [1.0] * bool(self._marker_box_size <= spacing <= 3 * preferred_spacing) + list(
            units
        ):
            if not len(
                node_layout.find_overlaps(positions / unit + self._box_offsets, self._boxes)[0]
            ):
                break
        return unit

    def get_node_indices(self, layer: Layer) -> np.ndarray:
        """For each node of the scene, its index in a layer's network; -1 if it has none."""
        index = {column.name: index for index, column in enumerate(layer.network.table.nodes)}
        members = np.array([index.get(name, -1) for name in self.names])
        return np.where(members == layer.moderator, -1, members)

    def _index_pairs(self, layer: Layer, mask: np.ndarray) -> tuple[np.ndarray, ...]:
        """The node indices of the pairs in `mask`: in the network, and then in the scene."""
        members = self.get_node_indices(layer)
        visible = np.flatnonzero(members >= 0)
        listed = layer.network.design.pairs.select_listed(mask)
        a, b = np.nonzero(listed[np.ix_(members[visible], members[visible])])
        return members[visible[a]], members[visible[b]], visible[a], visible[b]

    def style_edges(self, layer: Layer, mask: np.ndarray) -> pd.DataFrame:
        """The styled pairs of `mask`, faintest first; `a` and `b` index the scene's nodes.

        Width follows the weight. An edge fades as it is lighter or less certain.
        """
        source, target, a, b = self._index_pairs(layer, mask)
        pairs, network = (source, target), layer.network
        width_limit, opaque_weight, density, width_factor = self._scales
        size, support, rare = layer.size[pairs], layer.support[pairs], layer.rare[pairs]
        is_directed = network.design.pairs.is_directed(source, target)
        width_factors = width_factor * np.where(is_directed, 0.65, 1)  # space for arrowheads
        min_opacity = 0.5 - 0.38 * density
        strength = np.where(rare, 1, np.minimum(size / opaque_weight, 1) ** (1 + density))
        ratio = size / width_limit
        relative_width = np.minimum(ratio, 1) ** 0.9 + 0.4 * (1 - 1 / np.maximum(ratio, 1))
        edges = pd.DataFrame(
            {"source": source, "target": target, "a": a, "b": b, "directed": is_directed}
            | {"weight": layer.weight[pairs], "support": support, "rare": rare}
            | {"sign": classify_signs(layer.weight[pairs], network.node_signed[pairs])}
            | {"selected": layer.selected[pairs], "curved": network.node_curved[pairs] > 0.5}
            | {"width": width_factors * (0.05 + 0.55 * relative_width)}
            | {
                "opacity": (min_opacity + (0.95 - min_opacity) * strength)
                * (0.4 + 0.6 * support**2)
            }
        ).sort_values(["opacity", "width"], ignore_index=True)
        ends = edges["a"].to_numpy(), edges["b"].to_numpy()
        return edges.assign(
            bend=routes.compute_bends(
                self.points, *ends, self.outer_radius, edges["directed"].to_numpy()
            )
        )

    def select_drawn_edges(
        self, layer: Layer, threshold: float | None, min_weight: float
    ) -> pd.DataFrame:
        """`style_edges` for the options of `plot`."""
        if not (threshold is None or (isinstance(threshold, Real) and 0 <= threshold <= 1)):
            raise InputError(f"threshold is {threshold!r}; give a number from 0 to 1.")
        if not (isinstance(min_weight, Real) and min_weight >= 0):
            raise InputError(f"min_weight is {min_weight!r}; give a number from 0, such as 0.1.")
        return self.style_edges(layer, layer.select_pairs(threshold, min_weight))

    @property
    def outer_radius(self) -> float:
        """The radius of a marker, with its ring if it has one."""
        return self.radius * (1 if self.rings is None else RING_RADIUS)

    @property
    def width_limit(self) -> float:
        """The weight above which widths are compressed, so that outliers do not set the scale."""
        return float(self._scales[0])

    @cached_property
    def _scales(self) -> tuple[float, float, float, float]:
        """`width_limit`, the weight from which an edge is opaque, the density of the graph from
        0 to 1, and a factor on the widths. All layers share them, so that panels compare."""
        items = [layer.size[layer.selected] for layer in self.layers]
        sizes, max_edge_count = np.concatenate(items), max(map(len, items))
        if not sizes.any():
            sizes = np.array([max(layer.size.max() for layer in self.layers) or 1.0])
        degree = max_edge_count / len(self.layers[0].size)
        density = np.clip((degree - 2) / 8, 0, 1)
        opaque_weight = min(np.quantile(sizes, 0.7 + 0.25 * density), 0.25) or sizes.max()
        outlier_limit = max(2 * np.quantile(sizes, 0.9, method="lower"), _MIN_WIDTH_LIMIT)
        return (
            min(sizes.max(), outlier_limit),
            opaque_weight,
            density,
            (1 + max_edge_count / 1000) ** -0.4,
        )


def estimate_text_sizes(captions: list[str]) -> np.ndarray:
    """An upper estimate of width + 1j * height of each caption, in any sans-serif font."""
    lines = [caption.splitlines() for caption in captions]
    return np.array(
        [
            max(map(_estimate_line_width, items), default=0) + 1j * LINE_HEIGHT * len(items)
            for items in lines
        ]
    )


def _estimate_line_width(line: str) -> float:
    return sum(
        1.0 if east_asian_width(c) in "WF" or c in "MWmw" else 0.6 if c.islower() else 0.68
        for c in line
    )
