"""The per-node options of a plot, validated and ordered like its columns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.output.plots import style
from mgm_bayes.output.plots.layout import compute_spacing
from mgm_bayes.results.network import Network
from mgm_bayes.results.summaries.groups import Groups, resolve_groups
from mgm_bayes.support.labels import (
    escape_control_characters,
    format_name_list,
    make_distinct_labels,
)


def resolve_node_indices(result: Network, columns: Iterable[Hashable] | None) -> np.ndarray:
    """The design's indices of the requested `columns`, or of all nodes."""
    if columns is None:
        return np.arange(len(result.table.nodes))
    return np.array([result.get_node_index(name) for name in resolve_column_names(columns)])


def resolve_column_names(columns: Iterable[Hashable]) -> list[Hashable]:
    names = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    if len(names) < 2:
        raise InputError(f"columns={names!r} holds no pair. Name at least two columns.")
    return list(names)


def get_node_labels(result: Network, nodes: Iterable[int]) -> list[str]:
    labels = make_distinct_labels(result.table.names)
    return [labels[result.table.nodes[node].name] for node in nodes]


def resolve_labels(
    labels: Any, names: Sequence[Hashable], all_names: Sequence[Hashable]
) -> list[str]:
    """Each node's label. `all_names` are all the table's columns, which `labels` may name too."""
    texts = make_distinct_labels(all_names)
    if labels is False:
        return [""] * len(names)
    if isinstance(labels, list | tuple | np.ndarray | pd.Index) and len(labels) == len(names):
        labels = dict(zip(names, labels, strict=True))
    if isinstance(labels, Mapping | pd.Series):
        for name, text in labels.items():
            if name not in texts:
                raise InputError(
                    f"labels names {name!r}, no column. {suggest_name(name, all_names)}"
                )
            texts[name] = escape_control_characters(text)
    elif not (labels is None or labels is True):
        raise InputError(
            f"labels is {labels!r:.60}; give {{column: text}}, a list of {len(names)}, or False."
        )
    return [texts[name] for name in names]


def parse_layout(layout: Any, names: Sequence[Hashable], is_required: np.ndarray) -> np.ndarray:
    """x + 1j * y of each node, from a table of x and y or a mapping to pairs.

    Nodes without `is_required`, such as traits seen only between subjects, default to a row below.
    """
    remedy = "give a table of x and y by column as layout() does, {column: (x, y)}, or 'circle'."
    try:
        if isinstance(layout, pd.DataFrame):
            layout = dict(zip(layout.index, layout[["x", "y"]].to_numpy(), strict=True))
        positions = {name: complex(float(x), float(y)) for name, (x, y) in layout.items()}
    except AttributeError, KeyError, TypeError, ValueError:
        raise InputError(f"layout is not understood; {remedy}") from None
    points = np.array([positions.get(name, np.nan) for name in names], complex)
    has_position = np.isfinite(points)
    if (is_missing := ~has_position & (is_required | ~has_position.any())).any():
        missing_names = format_name_list(
            names[index] for index in np.flatnonzero(is_missing).tolist()
        )
        raise InputError(
            f"layout has no x and y for {missing_names}. Add them, or choose with columns=."
        )
    step, supplied = compute_spacing(points[has_position]), points[has_position]
    row = supplied.real.min() + step * np.arange((~has_position).sum())
    points[~has_position] = row + 1j * (supplied.imag.min() - step)
    return points


def parse_ring_fractions(predictability: Any, names: Sequence[Hashable]) -> np.ndarray:
    """The filled fraction of each node's ring; NaN where it has none."""
    try:
        if isinstance(predictability, pd.DataFrame):
            predictability = predictability["predictability"]
        supplied = dict(predictability.items())
        fractions = np.array([supplied.get(name, np.nan) for name in names], float)
    except AttributeError, KeyError, TypeError, ValueError:
        fractions = np.array([np.nan])
    if np.isnan(fractions).all() or (fractions > 1).any():
        raise InputError(
            "predictability is not understood; give True, the table that predictability() "
            "returns, or {column: fraction} with fractions up to 1."
        )
    return fractions.clip(min=0)


def assign_group_colours(
    network: Network, groups: Groups, names: Sequence[Hashable]
) -> tuple[list[str], dict[str, str]]:
    """Each node's colour, and the colour of each group that is drawn.

    Of communities, the twelve largest with two nodes or more get one.
    """
    group_of = resolve_groups(network, groups)
    if is_automatic := isinstance(groups, str):
        sizes = group_of.value_counts(sort=False)
        coloured_groups = list(sizes.index[sizes > 1][: len(style.GROUP_COLOURS)])
    else:
        coloured_groups = list(group_of.cat.categories)
    palette = dict(
        zip(coloured_groups, style.make_group_colours(len(coloured_groups)), strict=True)
    )
    node_groups = dict(group_of.items())
    colours = [palette.get(node_groups.get(name), style.UNGROUPED_COLOUR) for name in names]
    titles = make_distinct_labels(
        [f"community {group}" if is_automatic else group for group in coloured_groups]
    )
    key = dict(zip(titles.values(), palette.values(), strict=True)) | {
        "(other)": style.UNGROUPED_COLOUR
    }
    return colours, {title: colour for title, colour in key.items() if colour in colours}
