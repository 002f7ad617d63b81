"""The support or the weight of every pair, as a matrix."""

from collections.abc import Hashable, Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle
from scipy import sparse
from scipy.sparse import csgraph

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.output.plots import style
from mgm_bayes.output.plots.options import get_node_labels, resolve_node_indices
from mgm_bayes.results.network import Network
from mgm_bayes.results.summaries.communities import detect_communities
from mgm_bayes.support.labels import shorten_label

_QUANTITIES = ("probability", "weight")
_MAX_LABEL_COUNT = 60
_MAX_CELLS_PER_SIDE = 300
_DIVERGING_COLOURMAP = LinearSegmentedColormap.from_list(
    "signed",
    ["#7A3000", style.SIGN_COLOURS["negative"], "white", style.SIGN_COLOURS["positive"], "#003A5C"],
    N=255,
)


def plot_matrix(
    result: Network,
    ax: Axes | None = None,
    *,
    columns: Iterable[Hashable] | None = None,
    cluster: bool = False,
    show: str = "probability",
) -> Axes:
    """Draw each pair's support (its probability, or the lasso's frequency) or its weight.

    `cluster` orders the columns by community, and outlines each. Past 300 columns, a cell shows
    the largest value in a block of pairs, so that a single edge stays visible.
    """
    if show not in _QUANTITIES:
        raise InputError(f"show is {show!r}. {suggest_name(show, _QUANTITIES)}")
    nodes, blocks = resolve_node_indices(result, columns), np.empty(0, int)
    if cluster:
        nodes, blocks = _order_by_community(result, nodes)
    labels = [shorten_label(label, 32) for label in get_node_labels(result, nodes)]
    side = np.clip(0.3 * len(nodes), 3.5, 8) + 0.075 * max(map(len, labels))
    ax = style.ensure_axes(ax, side + 1.5, side)
    _draw_cells(ax, result, nodes, show == "weight")
    for start, size in zip(np.cumsum(blocks) - blocks - 0.5, blocks, strict=True):
        if size > 1:
            ax.add_patch(
                Rectangle((start, start), size, size, fill=False, ec=style.FOREGROUND, lw=0.8)
            )
    ax.spines[:].set_visible(False)  # They would hide the outer cells of a large matrix.
    if result.design.pairs.is_lagged:
        ax.set(xlabel="to", ylabel="from")
    _label_axes(ax, labels)
    return ax


def _order_by_community(result: Network, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes by community, and the communities' sizes. In a large one, neighbours are close."""
    community = detect_communities(result).to_numpy()[np.argsort(np.argsort(result.positions))][
        nodes
    ]
    blocks = [nodes[community == number] for number in np.unique(community)]
    for block in blocks:
        if len(block) > 10:
            graph = sparse.csr_array(result.node_selected[np.ix_(block, block)])
            block[:] = block[csgraph.reverse_cuthill_mckee(graph)]
    return np.concatenate(blocks), np.array([len(block) for block in blocks])


def _draw_cells(ax: Axes, result: Network, nodes: np.ndarray, show_weights: bool) -> None:
    submatrix, block = np.ix_(nodes, nodes), -(-len(nodes) // _MAX_CELLS_PER_SIDE)
    starts = np.arange(0, len(nodes), block)
    end = len(starts) * block - 0.5

    def reduce_blocks(cells: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(np.maximum.reduceat(cells, starts, axis=0), starts, axis=1)

    image_options: dict = {"interpolation": "nearest", "extent": (-0.5, end, end, -0.5)}
    if not show_weights:
        colourbar_label = result.support_label
        image = ax.imshow(
            reduce_blocks(result.node_support[submatrix]), "Blues", vmin=0, vmax=1, **image_options
        )
    else:
        colourbar_label, weight, signed = (
            "weight",
            result.node_weight[submatrix],
            result.node_signed[submatrix],
        )
        max_weight, size = float(abs(weight).max()) or 1, reduce_blocks(abs(weight))
        cells = np.where(reduce_blocks(-weight) == size, -size, size)
        image = ax.imshow(
            cells, _DIVERGING_COLOURMAP, vmin=-max_weight, vmax=max_weight, **image_options
        )
        if (unsigned := (size > 0) & (reduce_blocks(weight * ~signed) == size)).any():
            ax.imshow(
                np.ma.array(size, mask=~unsigned), "Greys", vmin=0, vmax=max_weight, **image_options
            )
            colourbar_label += "; grey where it has no sign"
    colourbar_label += f" (largest of {block} × {block})" if block > 1 else ""
    ax.figure.colorbar(image, ax=ax, label=colourbar_label, shrink=0.7)


def _label_axes(ax: Axes, labels: list[str]) -> None:
    """Name every column, or as many as fit, evenly spaced."""
    ax.figure.figure.draw_without_rendering()
    available_height = style.get_size_in_points(ax).imag - 4.5 * max(map(len, labels))
    step = -(-len(labels) // int(np.clip(available_height // 7, 2, _MAX_LABEL_COUNT)))
    ticks = range(0, len(labels), step)
    text_style = style.get_literal_text_style(np.clip(0.8 * available_height / len(ticks), 6, 10))
    ax.set_xticks(ticks, labels[::step], rotation=90, **text_style)
    ax.set_yticks(ticks, labels[::step], **text_style)
    if step > 1:
        ax.set_xlabel(f"{ax.get_xlabel()} {len(labels):,} columns, one in {step} named".strip())
