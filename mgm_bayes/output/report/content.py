"""The context of the report template.

No cell of the table may reach it: levels come only through `get_shareable_levels`, and a family is
given by its name, as an option such as a binomial's trials may be one row's value.
"""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mgm_bayes.output import text
from mgm_bayes.output.plots import build_group_layers, layers, options, plot_convergence, style
from mgm_bayes.output.plots.graph import COMPRESSION_NOTE_RATIO, GROUP_NOTE, RARE_NOTE
from mgm_bayes.output.plots.scene import Scene
from mgm_bayes.output.report import diagnostics, views
from mgm_bayes.output.verdict_text import SLIGHT_LABELS
from mgm_bayes.results.evidence import MIN_WEIGHT
from mgm_bayes.results.network import Network
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.summaries.groups import Groups
from mgm_bayes.results.summaries.interactions import tabulate_interactions
from mgm_bayes.results.summaries.moderation import GroupComparison
from mgm_bayes.support.labels import make_distinct_labels
from mgm_bayes.table.columns import Table

_MAX_INTERACTIONS, _MAX_GROUPS = 200, 12


def build_context(
    result: Network, groups: Groups | None = None, layout: object = None
) -> dict[str, Any]:
    networks = layers.build_network_layers(result)
    scene = Scene([*networks, *_build_moderator_layers(result)], groups=groups, layout=layout)
    view_data = [views.build_view(scene, layer) for layer in scene.layers]
    tables = [result.table, *(layer.network.table for layer in networks)]
    columns = pd.concat(map(_tabulate_columns, tables))
    # A trait is left out of one network, but is a node of another.
    columns = columns.sort_values("role", key=lambda role: role == "left out", kind="stable")
    columns = columns.drop_duplicates("column")
    return {
        "rows": result.table.row_count,
        "networks": view_data[: len(networks)],
        "bayesian": isinstance(result, PosteriorNetwork),
        "min_weight": MIN_WEIGHT,
        "reliability": diagnostics.assess_reliability(networks),
        "plots": _render_diagnostic_plots(networks),
        "warnings": text.collect_warnings(result),
        "data": {
            "radius": scene.radius,
            "nodes": _serialize_nodes(
                scene, dict(zip(columns.index, columns["levels"], strict=True))
            ),
            "views": view_data,
            "outlines": {
                family: _serialize_outline(family) for family in sorted(set(scene.family_names))
            },
            "colourSchemes": _build_colour_schemes(scene, result),
            "signs": {
                sign: {"label": style.SIGN_LABELS[sign], "colour": colour}
                for sign, colour in style.SIGN_COLOURS.items()
            },
            "rareNote": RARE_NOTE,
            "groupNote": GROUP_NOTE,
            "slightLabels": SLIGHT_LABELS,
            "widthLimit": scene.width_limit,
            "compressionNoteRatio": COMPRESSION_NOTE_RATIO,
        },
        "differences": _describe_differences(result),
        "interactions": _tabulate_interactions(result),
        "columns": columns,
        "joint": None if result.design.pairs.has_directed_edges else str(result.joint_verdict),
        "methods": text.format_methods(result),
    }


def _build_moderator_layers(result: Network) -> list[layers.Layer]:
    if not isinstance(result, PosteriorNetwork):
        return []
    moderators = [result.table.nodes[node] for node in result.table.moderators]
    return [
        layer
        for column in moderators
        if 0 < len(column.levels or ()) <= _MAX_GROUPS
        for layer in build_group_layers(result, column.name, private=True)
    ]


def _serialize_nodes(scene: Scene, levels: dict[Any, str]) -> list[dict[str, Any]]:
    return [
        {
            "label": scene.labels[index],
            "caption": scene.captions[index],
            "family": scene.family_names[index],
        }
        | {"levels": levels[name], "x": point.real, "y": point.imag}
        | {"horizontalAlignment": _get_alignment(offset.real, "left", "right")}
        | {"verticalAlignment": _get_alignment(offset.imag, "top", "bottom")}
        | {"loopAngle": round(float(np.angle(1j * scene.loop_directions[index], deg=True)))}
        for index, (name, point, offset) in enumerate(
            zip(scene.names, scene.points.round(2), scene.offsets, strict=True)
        )
    ]


def _get_alignment(offset: float, before: str, after: str) -> str:
    return before if offset < 0 else after if offset > 0 else "center"


def _serialize_outline(family: str) -> list[list[float]]:
    return [[point.real, point.imag] for point in style.get_marker(family).outline.round(3)]


def _build_colour_schemes(scene: Scene, result: Network) -> list[dict[str, Any]]:
    """The node colour schemes, the default first. `key` lists the titles and colours."""
    schemes = {"group": (scene.colours, scene.group_key)} if scene.group_key else {}
    schemes["community"] = options.assign_group_colours(result, "auto", scene.names)
    schemes["family"] = [style.get_marker(family).colour for family in scene.family_names], {}
    return [
        {"name": name, "colours": colours, "key": list(key.items())}
        for name, (colours, key) in schemes.items()
    ]


def _tabulate_columns(table: Table) -> pd.DataFrame:
    """Indexed by the columns' names."""
    names = [*(column.name for column in table.columns), *table.dropped_columns]
    labels = make_distinct_labels(list(dict.fromkeys([*table.names, *names])))
    rows = [
        (
            labels[column.name],
            "node" if index < len(table.nodes) else "covariate",
            column.family.name,
            views.format_level_order(table, index),
            column.reason,
        )
        for index, column in enumerate(table.columns)
    ]
    rows += [
        (labels[name], "left out", "", "", reason) for name, reason in table.dropped_columns.items()
    ]
    index = pd.Index(names, tupleize_cols=False, dtype=object)
    return pd.DataFrame(rows, index, ["column", "role", "family", "levels", "why"])


def _describe_differences(result: Network) -> list[str]:
    if not (isinstance(result, PosteriorNetwork) and len(result.posterior.triples)):
        return []
    moderators = (result.table.nodes[node].name for node in result.table.moderators)
    return [GroupComparison(result, name).verdict() for name in moderators]


def _tabulate_interactions(result: Network) -> pd.DataFrame | None:
    if not (isinstance(result, PosteriorNetwork) and result.table.moderators):
        return None
    terms, labels = (
        tabulate_interactions(result, 0.95).head(_MAX_INTERACTIONS),
        make_distinct_labels(result.table.names),
    )
    names = ["moderator", "source", "target"]
    descriptions = [
        f"{labels[moderator]} changes {labels[a]} – {labels[b]}"
        for moderator, a, b in terms[names].itertuples(index=False)
    ]
    nodes, directions = result.table.nodes, []
    for name, sign, selected in terms[["moderator", "sign", "selected"]].itertuples(index=False):
        node = result.get_node_index(name)
        level_names = views.get_level_names(result.table, node)
        directions.append(text.describe_direction(nodes[node], level_names, sign) * selected)
    terms = terms.assign(term=descriptions, **{"the edge": directions})
    return terms[["term", "the edge", "probability", "evidence", "weight", "lower", "upper"]]


def _render_diagnostic_plots(networks: list[layers.Layer]) -> dict[str, Any]:
    """The diagnostic plots of the first network that did not converge, or else of the first."""
    layer = min(networks, key=lambda layer: layer.network.converged)
    if not isinstance(fit := layer.network, PosteriorNetwork):
        return {}
    return {
        "title": layer.title,
        "selected": int(fit.select_unique_pairs(fit.node_selected).sum()),
        "traces": _render_png(fit, None),
        "errors": _render_png(fit, "mcse"),
        "counts_edges": "edges" in fit.posterior.traces,
    }


def _render_png(fit: PosteriorNetwork, show: str | None) -> str:
    figure = Figure(figsize=(6, 3))  # Fixed margins halve the cost: a layout engine draws twice.
    ax = plot_convergence(fit, figure.add_axes((0.13, 0.16, 0.85, 0.72)), show=show)
    ax.set_ylabel(diagnostics.TRACE_LABELS.get(ax.get_ylabel(), ax.get_ylabel()))
    figure.savefig(png := io.BytesIO(), format="png", dpi=130)
    return base64.b64encode(png.getvalue()).decode()
