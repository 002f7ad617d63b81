"""The path of an edge between its markers. Points are complex, with y pointing down."""

import numpy as np

from mgm_bayes.output.plots.layout import compute_bounds, compute_clearance

_CANDIDATE_BENDS = np.array(
    [0, *np.outer([0.3, 0.6, 0.9, 1.2, 1.6, 2, 2.5, 3, 3.6, 4.3, 5], [1, -1]).flat]
)
"""Bends, in radii of a marker, in order of magnitude."""
_MAX_COLLISION_CHECKS = 4_000_000
"""Node-edge tests. Beyond this, the first edges, which are the faintest, stay straight."""
_STEPS = np.linspace(0, 1, 25)
LOOP_EXTENT = 1.7
"""How far a loop reaches beyond its marker, in the marker's radii."""
_LOOP_DIRECTIONS = -1j * np.exp(1j * np.radians([0, *np.outer(range(30, 181, 30), [1, -1]).flat]))
"""Unit vectors, in order of preference from the top."""
_LOOP_HALF_ANGLE = np.radians(55)


def compute_bends(
    points: np.ndarray, a: np.ndarray, b: np.ndarray, radius: float, is_directed: np.ndarray
) -> np.ndarray:
    """The normal offset of each edge's midpoint, so that it avoids the markers of other nodes.

    An edge is a parabola, with the smallest bend that clears them or else hits the fewest. Two
    arrows between one pair bend to opposite sides.
    """
    mutual = is_directed & np.isin(a * len(points) + b, b * len(points) + a)
    bends = np.where(mutual, 0.6 * radius, 0.0)
    edges = np.flatnonzero(points[a] != points[b])[-(_MAX_COLLISION_CHECKS // len(points)) :]
    span = points[b[edges]] - points[a[edges]]
    # Each node in the frame of each edge, which runs from 0 to 1.
    relative = (points - points[a[edges], None]) / span[:, None]
    near = (abs(relative.real - 0.5) < 0.5) & (abs(relative.imag * span[:, None]) < 7 * radius)
    near[np.arange(len(edges)), b[edges]] = False
    edge, node = np.nonzero(near)
    along, length = relative.real[edge, node], abs(span)[edge]
    normal_offset = relative.imag[edge, node] * length
    corner, size = compute_bounds(points, np.full(len(points), 4 * radius * (1 + 1j)))
    costs = []
    for bend in _CANDIDATE_BENDS * radius:
        slope = 4 * bend * (1 - 2 * along) / length
        distance = abs(normal_offset - 4 * bend * along * (1 - along)) / np.hypot(1, slope) / radius
        hits = np.bincount(
            edge, (1.3 - distance).clip(0) + 5 * (1.05 - distance).clip(0), len(edges)
        )
        is_excluded = (abs(bend) > abs(span) / 3) & (bend != 0) | mutual[edges] & (
            bend < 0.5 * radius
        )
        middle = points[a[edges]] + span * (0.5 + 1j * bend / abs(span)) - corner
        is_excluded |= compute_clearance(middle - size / 2, size) > 1
        costs.append(hits + 0.02 * (abs(bend) / radius + (bend / radius) ** 2) + 1e3 * is_excluded)
    bends[edges] = _CANDIDATE_BENDS[np.argmin(costs, axis=0)] * radius
    return bends


def make_arc(start: complex, end: complex, bend: float) -> np.ndarray:
    """Points along an edge."""
    if not bend or start == end:
        return np.array([start, end])
    normal_offset = 4j * bend * _STEPS * (1 - _STEPS) / abs(end - start)
    return start + (end - start) * (_STEPS + normal_offset)


def make_loop(centre: complex, radius: float, direction: complex) -> np.ndarray:
    """Points along a ring that leaves a marker along the unit vector `direction`, and returns."""
    angles = 2 * np.pi * _STEPS
    shape = 0.95j * np.sin(angles) + 0.5 * (1 + LOOP_EXTENT) * (1 - np.cos(angles))
    return centre + radius * direction * shape


def choose_loop_direction(
    neighbour_offsets: np.ndarray, radius: float, label_offset: complex, label_size: complex
) -> complex:
    """The direction in which a node's loop avoids its label, and crosses the fewest edges."""
    angles = abs(np.angle(neighbour_offsets[None] / _LOOP_DIRECTIONS[:, None]))
    costs = (_LOOP_HALF_ANGLE - angles).clip(0).sum(1)
    for index, direction in enumerate(_LOOP_DIRECTIONS if label_offset and label_size else ()):
        if (
            compute_clearance(make_loop(0, radius, direction) - label_offset, label_size) < 1
        ).any():
            costs[index] = np.inf
    return _LOOP_DIRECTIONS[costs.argmin()]


def make_arrow(
    path: np.ndarray, radius: float, head_length: float, label_centre: complex, label_size: complex
) -> tuple[np.ndarray, np.ndarray]:
    """The shaft, and the three vertices of a head whose tip is `radius` from the path's end.

    An arrow that meets its target's label ends there. `label_size` is 0 if there is no label.
    """
    samples = np.interp(np.linspace(0, len(path) - 1, 200), np.arange(len(path)), path)
    end_distance = abs(samples - path[-1])
    if label_size and not np.isclose(path[0], path[-1]):
        covered = (
            compute_clearance(samples - label_centre, label_size + 0.3 * head_length * (1 + 1j)) < 1
        )
        radius = max(
            radius, min(end_distance[covered].max(initial=0), end_distance.max() - 2 * head_length)
        )
    tip, base = (
        np.flatnonzero(end_distance >= min(r, end_distance.max()))[-1]
        for r in (radius, radius + head_length)
    )
    half_base = 0.42j * (samples[tip] - samples[base])
    shaft = np.append(samples[:base:4], samples[base])
    return shaft, np.array([samples[tip], samples[base] + half_base, samples[base] - half_base])
