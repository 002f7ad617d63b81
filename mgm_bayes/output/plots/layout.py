"""The node positions of a network.

Points are complex numbers, and the unit is the font size. Each node has a box that holds its
mark and its label, and the boxes do not overlap, so the labels stay apart at any magnification.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from mgm_bayes.results.summaries.communities import partition_graph

ASPECT_RATIO = 1.3
"""The width of a layout over its height, roughly."""
_LANDMARK_COUNT = 200
_COMPONENT_PADDING = 1.5
_DISTANCE_EXPONENT, _COMMUNITY_DISTANCE_FACTOR = 0.75, 1.45
_COMMUNITY_EDGE_FACTOR = 3.8
"""How much longer an edge is when it joins two communities."""
_SMALL_NODE_COUNT = 150
"""Up to this many nodes, a component gets more spacing, and its markers avoid its edges."""


def compute_layout(
    strength: sparse.csr_array,
    boxes: np.ndarray,
    marker_size: float = 2.0,
    community: np.ndarray | None = None,
) -> np.ndarray:
    """The centres of `boxes` (width + 1j * height), given symmetric, positive edge strengths.

    Heavy edges are short, and communities are separated. Edges meet in a square of side
    `marker_size` at the top of each box. Components are packed largest first, and isolated nodes
    go in rows underneath.
    """
    _, component = csgraph.connected_components(strength, directed=False)
    sizes = np.bincount(component)
    components = [np.flatnonzero(component == index) for index in np.argsort(-sizes, kind="stable")]
    components = [members for members in components if len(members) > 1]
    isolated = np.flatnonzero(sizes[component] == 1)

    community = partition_graph(strength) if community is None else community
    lengths = _compute_edge_lengths(strength, community)
    points = np.zeros(len(boxes), complex)
    extents = np.zeros(len(components), complex)
    for index, members in enumerate(components):
        placed = _layout_component(
            lengths[members][:, members], community[members], boxes[members], marker_size
        )
        corner, extents[index] = compute_bounds(placed, boxes[members])
        points[members] = placed - corner

    cell = complex(boxes[isolated].real.max(initial=0), boxes[isolated].imag.max(initial=0))
    extents += _COMPONENT_PADDING * (1 + 1j)
    width = _choose_row_width(np.append(extents, np.full(len(isolated), cell)))
    corners, height = _pack_rows(extents, width)
    for members, corner in zip(components, corners, strict=True):
        points[members] += corner
    corners, _ = _pack_rows(np.full(len(isolated), cell), width)
    points[isolated] = corners + 1j * height + (cell.real + 1j * boxes[isolated].imag) / 2
    return points - compute_bounds(points, boxes)[0]


def compute_bounds(points: np.ndarray, boxes: np.ndarray) -> tuple[complex, complex]:
    """The first corner and the size of the rectangle that holds all the boxes."""
    low, high = points - boxes / 2, points + boxes / 2
    corner = complex(low.real.min(), low.imag.min())
    return corner, complex(high.real.max(), high.imag.max()) - corner


def find_overlaps(points: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two indices of each pair of boxes that overlap."""
    scaled = np.column_stack([points.real / boxes.real.max(), points.imag / boxes.imag.max()])
    a, b = KDTree(scaled).query_pairs(1, p=np.inf, output_type="ndarray").T
    overlaps = compute_clearance(points[a] - points[b], boxes[a] + boxes[b]) < 1
    return a[overlaps], b[overlaps]


def compute_clearance(offset: np.ndarray, summed_sizes: np.ndarray | complex) -> np.ndarray:
    """The distance between two boxes' centres, over the distance at which they would touch."""
    return 2 * np.maximum(
        abs(offset.real) / summed_sizes.real, abs(offset.imag) / summed_sizes.imag
    )


def _compute_edge_lengths(strength: sparse.csr_array, community: np.ndarray) -> sparse.csr_array:
    """The length that each edge should have: one for the heaviest tenth."""
    edges = strength.tocoo().astype(float)
    if edges.nnz:
        edges.data = (edges.data / np.quantile(edges.data, 0.9)).clip(0.1, 1) ** -0.5
        # A sparse graph's communities separate without long edges, which would waste space.
        density = np.clip((edges.nnz / len(community) - 2) / 8, 0.25, 1)
        edges.data *= np.where(
            community[edges.row] == community[edges.col], 1, _COMMUNITY_EDGE_FACTOR**density
        )
    return edges.tocsr()


def _layout_component(
    lengths: sparse.csr_array, community: np.ndarray, boxes: np.ndarray, marker_size: float
) -> np.ndarray:
    """The centres of one component's boxes."""
    is_small = len(boxes) <= _SMALL_NODE_COUNT
    mean_box_size = np.sqrt((boxes.real * boxes.imag).mean())
    points = _embed_by_stress(lengths, community)
    points = points.real * np.sqrt(ASPECT_RATIO) + 1j * points.imag
    preferred_spacing = max(1.6 * mean_box_size, 2.1 * marker_size, 10.5 - len(boxes) / 5)
    points *= (preferred_spacing if is_small else 1.15 * mean_box_size) / compute_spacing(points)
    edges = sparse.triu(lengths).tocoo()
    # No layout avoids every edge of a dense graph: the heaviest are avoided, and the rest bend.
    heaviest = np.argsort(edges.data, kind="stable")[: 2 * len(boxes)]
    a, b = edges.row[heaviest], edges.col[heaviest]
    for _ in range(60 if is_small else 0):
        markers = points - 0.5j * (boxes.imag - marker_size)
        points = (
            points
            + 0.5 * _compute_edge_repulsion(markers, a, b, 0.5 * marker_size + 0.4)
            + _compute_overlap_displacement(points, boxes)
        )
    while (displacements := _compute_overlap_displacement(points, boxes)).any():
        points = 1.002 * (points + displacements)  # The expansion guarantees termination.
    return points


def _embed_by_stress(edges: sparse.csr_array, community: np.ndarray) -> np.ndarray:
    """Stress majorisation: distances on the page follow distances along the edges.

    Each node is constrained by its neighbours and by a sample of landmarks, so the cost is linear.
    """
    size, lengths = edges.shape[0], edges.tocoo()
    generator = np.random.default_rng(0)
    landmarks = generator.permutation(size)[:_LANDMARK_COUNT]
    distance = csgraph.dijkstra(lengths, indices=landmarks).T
    if size <= _SMALL_NODE_COUNT:
        # Long paths are compressed, or a few chains would set the scale and crowd the centre.
        distance, lengths = distance**_DISTANCE_EXPONENT, lengths.power(_DISTANCE_EXPONENT)
    else:
        # In a large graph all paths are about as long, which does not separate communities.
        distance[community[:, None] != community[landmarks]] *= _COMMUNITY_DISTANCE_FACTOR
        lengths.data = lengths.data * np.where(
            community[lengths.row] == community[lengths.col], 1, _COMMUNITY_DISTANCE_FACTOR
        )
    # Classical scaling gives initial values; the noise separates nodes with the same neighbours.
    centred = distance**2 - (distance**2).mean(0)
    axes, singular_values, _ = np.linalg.svd(
        centred - centred.mean(1)[:, None], full_matrices=False
    )
    points = (axes[:, :2] * np.sqrt(singular_values[:2] / 2)) @ [1, 1j]
    points = points + generator.normal(0, 0.05, (size, 2)) @ [1, 1j]

    # Left at full weight, the many far nodes of a large graph would pull its clusters apart.
    landmark_weight = min(1, 40 / len(landmarks))
    weight = np.divide(landmark_weight, distance**2, where=distance > 0, out=distance * 0)
    edge_weights = lengths.data**-2
    total = weight.sum(1) + np.bincount(lengths.row, edge_weights)
    incidence = sparse.csr_array((edge_weights, (lengths.row, np.arange(len(edge_weights)))))
    for _ in range(150 if size < 1000 else 40):
        far = weight * _compute_spring_displacement(points[:, None] - points[landmarks], distance)
        near = _compute_spring_displacement(points[lengths.row] - points[lengths.col], lengths.data)
        points = points + 0.9 * (far.sum(1) + incidence @ near) / total
    points -= points.mean()
    return points * np.exp(-0.5j * np.angle((points**2).sum()))


def _compute_spring_displacement(offset: np.ndarray, target_length: np.ndarray) -> np.ndarray:
    return offset * (target_length / (abs(offset) + 1e-9) - 1)


def choose_label_offsets(
    points: np.ndarray,
    label_sizes: np.ndarray,
    radius: float,
    edges: sparse.coo_array,
    allow_above: bool,
) -> np.ndarray:
    """From each marker's centre to its label's: below, or on a side where it hides less of `edges`.

    A label moves only to a position that overlaps no marker or label.
    """
    vertical, horizontal = (
        1j * (radius + label_sizes.imag / 2),
        radius + 0.15 + label_sizes.real / 2,
    )
    candidates = np.column_stack([vertical, horizontal, -horizontal, -vertical][: 3 + allow_above])
    offsets = vertical.copy()
    if len(points) > _SMALL_NODE_COUNT:
        return offsets
    start, span = points[edges.row, None], points[edges.col, None] - points[edges.row, None]
    along = (start + span * np.linspace(0, 1, 40)).ravel()
    edge_coverage = np.repeat(edges.data * abs(span[:, 0]), 40)
    for node in np.tile(np.arange(len(points)), 2):
        centres, others = points[node] + candidates[node, :, None], np.arange(len(points)) != node
        obstacles = np.append(points[others], (points + offsets)[others])
        sizes = np.append(np.full(others.sum(), 2 * radius * (1 + 1j)), label_sizes[others])
        # The margin keeps a label unambiguously next to its own node.
        is_free = (
            compute_clearance(centres - obstacles, sizes + label_sizes[node] + (1.0 + 0.3j)) >= 1
        ).all(1)
        is_free |= candidates[node] == offsets[node]
        occlusion = (
            compute_clearance(centres - along, label_sizes[node] + (0.3 + 0.3j)) < 1
        ) @ edge_coverage
        occlusion[0] *= 0.7
        offsets[node] = candidates[node, np.where(is_free, occlusion, np.inf).argmin()]
    return offsets


def compute_spacing(points: np.ndarray) -> float:
    """The typical distance between near neighbours."""
    flat = np.unique(np.column_stack([points.real, points.imag]), axis=0)
    if len(flat) < 2:
        return 1.0
    return float(np.median(KDTree(flat).query(flat, k=min(4, len(flat)))[0][:, 1:]))


def _compute_overlap_displacement(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Displacements that separate overlapping boxes."""
    a, b = find_overlaps(points, boxes)
    offset = points[a] - points[b]
    displacement = 0.5 * offset * (1.05 / compute_clearance(offset, boxes[a] + boxes[b]) - 1)
    displacements = np.zeros_like(points)
    np.add.at(displacements, np.append(a, b), np.append(displacement, -displacement))
    return displacements


def _compute_edge_repulsion(
    markers: np.ndarray, a: np.ndarray, b: np.ndarray, min_distance: float
) -> np.ndarray:
    """Displacements that move markers off other nodes' edges, which they would seem to join."""
    length = abs(markers[b] - markers[a])
    direction = (markers[b] - markers[a]) / length
    relative = (markers[:, None] - markers[a]) / direction
    beside = (relative.real > 0.5) & (relative.real < length - 0.5)
    deficit = np.maximum(min_distance - abs(relative.imag), 0) * beside
    displacements = np.copysign(deficit, relative.imag) * 1j * direction
    return displacements.sum(1) / (1 + np.count_nonzero(deficit, axis=1))


def _choose_row_width(extents: np.ndarray) -> float:
    """A rectangle with over 75% of the total area gets the first row to itself."""
    areas = extents.real * extents.imag
    width = 0 if areas.max() > 0.75 * areas.sum() else np.sqrt(areas.sum() * ASPECT_RATIO)
    return max(width, extents.real.max())


def _pack_rows(extents: np.ndarray, width: float) -> tuple[np.ndarray, float]:
    """The corners of rectangles set in centred rows, and the height of all the rows."""
    corners = np.zeros(len(extents), complex)
    top, start = 0.0, 0
    while start < len(extents):
        ends = np.cumsum(extents[start:].real)
        count = int(np.searchsorted(ends, width * (1 + 1e-9), side="right"))
        row = extents[start : start + count]
        height = row.imag.max()
        left = ends[:count] - row.real + (width - ends[count - 1]) / 2
        corners[start : start + count] = left + 1j * (top + (height - row.imag) / 2)
        top, start = top + height, start + count
    return corners, top
