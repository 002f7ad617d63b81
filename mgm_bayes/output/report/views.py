"""One network or group as JSON for the page's script: pairs, styles and estimates."""

import json
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.output.plots.layers import GroupEstimates, Layer, describe_arrows
from mgm_bayes.output.plots.scene import Scene
from mgm_bayes.output.verdict_text import find_fitted_pairs
from mgm_bayes.regression import weights
from mgm_bayes.results.network import Network
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.support.labels import escape_control_characters, shorten_label
from mgm_bayes.table.columns import Table
from mgm_bayes.table.privacy import get_shareable_levels

MIN_PAIR_COUNT, MAX_PAIR_COUNT = 5_000, 30_000
"""Between these bounds, the page holds twice as many pairs as there are selected edges."""
_STYLE_FIELDS = [
    "a",
    "b",
    "directed",
    "selected",
    "support",
    "width",
    "opacity",
    "bend",
    "rare",
    "dashed",
]
_COLUMN_ORDER = ["weight", "probability", "frequency", "evidence", "lower", "upper", "sign"]


def build_view(scene: Scene, layer: Layer) -> dict[str, Any]:
    network, members = layer.network, scene.get_node_indices(layer)
    present = np.isin(np.arange(len(layer.support)), members)
    fitted = np.outer(present, present)
    if isinstance(network, PosteriorNetwork):
        fitted &= find_fitted_pairs(network)
    pairs = np.flatnonzero(network.select_unique_pairs(fitted))
    selected, support = layer.selected.flat[pairs], layer.support.flat[pairs]
    priority = (
        support if layer.group is None else support + layer.group.term_probability.flat[pairs]
    )
    ranked = pairs[np.lexsort((-abs(layer.weight.flat[pairs]), -priority, ~selected))]
    min_count = MIN_PAIR_COUNT if layer.moderator is None else MIN_PAIR_COUNT // 5
    retained, omitted = np.split(ranked, [np.clip(2 * selected.sum(), min_count, MAX_PAIR_COUNT)])
    is_included = np.zeros(layer.support.shape, bool)
    is_included.flat[retained] = True
    edges = scene.style_edges(layer, is_included)
    edges = edges.rename(columns={"curved": "dashed"})
    numbers, flags = _tabulate_edges(layer, edges)
    rows = pd.concat([edges[_STYLE_FIELDS].round(4), flags, numbers], axis=1)
    return {
        "title": layer.title or "All rows",
        "named": bool(layer.title),
        "hasDirectedEdges": network.design.pairs.has_directed_edges,
        "arrowLabels": describe_arrows(layer.lag) if layer.lag else None,
        "isGroup": layer.group is not None,
        "graded": layer.graded,
        "supportLabel": network.support_label,
        "nodes": np.flatnonzero(members >= 0).tolist(),
        "pairs": len(pairs),
        "selected": int(selected.sum()),
        "omittedSupport": float(layer.support.flat[omitted].max()) if len(omitted) else None,
        "fields": list(rows),
        "columns": list(numbers),
        # An edge is a list, to keep the file small.
        "edges": json.loads(rows.to_json(orient="values", double_precision=6)),
    }


def _tabulate_edges(layer: Layer, edges: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table's columns for some pairs, and the flags that qualify their values."""
    network, pairs = layer.network, (edges["source"].to_numpy(), edges["target"].to_numpy())
    flags = pd.DataFrame({"bound": 0, "doubtful": False}, edges.index)
    if layer.group is not None:
        table = _tabulate_group(layer.group, edges)
        return table, flags.assign(differs=table["difference_probability"] > 0.5)
    table, row = network.edges(), np.zeros((len(network.labels),) * 2, np.int32)
    source, target = table["source"].cat.codes, table["target"].cat.codes
    row[target, source] = row[source, target] = np.arange(len(table))
    table = table.iloc[row[network.positions[pairs[0]], network.positions[pairs[1]]]]
    table = table.drop(columns=["source", "target", "selected"]).reset_index(drop=True)
    if not network.node_curved.any():
        table = table.drop(columns="curved", errors="ignore")
    if any(levels := _describe_level_associations(network, edges)):
        table["levels"] = levels
    if isinstance(network, PosteriorNetwork):
        flags["bound"] = _flag_censored_factors(table, network.posterior.prior_probability[pairs])
        flags["negligible"] = table.pop("negligible")
        flags["doubtful"] = table["mcse"] > network.posterior.run["tolerance"]
    first = [name for name in _COLUMN_ORDER if name in table]
    return table[[*first, *table.columns.drop(first)]], flags


def _tabulate_group(group: GroupEstimates, edges: pd.DataFrame) -> pd.DataFrame:
    """A group has no edge probability of its own, so its columns are weights and differences."""
    pairs = edges["source"].to_numpy(), edges["target"].to_numpy()
    return edges[["weight"]].assign(
        lower=group.lower[pairs],
        upper=group.upper[pairs],
        sign=edges["sign"],
        difference_probability=group.term_probability[pairs],
        difference=[group.directions.get(frozenset(pair), "") for pair in zip(*pairs, strict=True)],
    )


def _flag_censored_factors(table: pd.DataFrame, prior: np.ndarray) -> np.ndarray:
    """1 where the run could only show a Bayes factor to be at least so large; -1 for at most."""
    probability, bayes_factor = table["probability"].to_numpy(), table["bayes_factor"].to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = probability / (1 - probability) * (1 - prior) / prior / bayes_factor
    return ((ratio > 1.01).astype(int) - (ratio < 0.99)) * ((prior > 0) & (prior < 1))


def format_level_order(table: Table, index: int) -> str:
    """Where edges have a sign, the order of the levels is what gives it a meaning."""
    column = table.columns[index]
    if column.levels is None or column.cuts is not None:
        return ""
    levels = get_level_names(table, index)
    if len(levels) > 8:
        levels[4:-3] = ["…"]
    return (" < " if column.family.width == 1 else ", ").join(levels)


def get_level_names(table: Table, index: int) -> list[str]:
    """The shareable names of a column's levels; none for a numeric column."""
    if table.columns[index].levels is None:
        return []
    return [
        shorten_label(escape_control_characters(level), 30)
        for level in get_shareable_levels(table, index)
    ]


def _describe_level_associations(network: Network, edges: pd.DataFrame) -> list[str]:
    """In place of a sign: the most associated levels of each plausible edge."""
    needs_description = (edges["sign"] == "undefined") & (
        edges["selected"] | (edges["support"] >= 0.1)
    )
    descriptions = [""] * len(edges)
    if not needs_description.any():
        return descriptions
    design, estimate = network.design, network.estimate
    scales = weights.compute_weight_scales(design, estimate.parameters, estimate.variance)
    blocks = weights.compute_edge_blocks(design, estimate.coefficients, *scales)
    pairs = edges.loc[needs_description, ["source", "target"]]
    directions = {node: _get_level_directions(network, node) for node in np.unique(pairs)}
    for index, a, b in pairs.itertuples():
        (left, to_left), (right, to_right) = directions[a], directions[b]
        if design.widths[a] == design.widths[b] == 1:
            descriptions[index] = "rises and falls"
        elif left and right:
            association = (
                to_left
                @ blocks[design.get_feature_slice(a), design.get_feature_slice(b)]
                @ to_right.T
            )
            best = np.argsort(-association, axis=None)[: min(3, *association.shape)]
            first, second = np.unravel_index(best[association.flat[best] > 0], association.shape)
            descriptions[index] = "; ".join(
                f"{left[i]} with {right[j]}" for i, j in zip(first, second, strict=True)
            )
    return descriptions


def _get_level_directions(network: Network, node: int) -> tuple[list[str], np.ndarray]:
    """A column's levels, or its low and high ends, and each one's direction in its responses."""
    column, standardizer = network.table.nodes[node], network.design.standardizers[node]
    if column.levels is not None and (column.family.width > 1 or len(column.levels) == 2):
        features = standardizer.compute_features(np.asarray(column.family.values)).T
        return get_level_names(network.table, node), features - features.mean(0)
    name = shorten_label(escape_control_characters(column.name), 30)
    return [f"low {name}", f"high {name}"] * (column.family.width == 1), np.array([[-1], [1]])
