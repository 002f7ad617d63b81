"""Add one draw of the latent variables to a table, so that the regressions adjust for them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mgm_bayes.errors import InputError
from mgm_bayes.families import family
from mgm_bayes.latent import draws, gaussian_model
from mgm_bayes.latent.panel_draws import draw_panel_latent_values
from mgm_bayes.support.labels import pluralize
from mgm_bayes.table.columns import Column, Table
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.latent.records import Factors
from mgm_bayes.table.repeated.panel import Panel

MAX_FEATURE_COUNT = 3000
"""The most columns, counting levels, that `hidden` takes."""
MAX_CORRECTED_PARTS = 1000
"""With this many parts, a row's size factor is known so well that it needs no correction."""
MAX_APPLIED_DISCOUNT = 0.95
SUGGESTION_COLUMN_COUNTS = range(12, 501)
"""The numbers of columns for which `hidden` may be suggested."""
MAX_SUGGESTION_ROWS = 20_000
"""No more are needed to see a cause that is worth suggesting."""


def add_latent_variables(table: Table, reliabilities: Sequence[np.ndarray], hidden: Any) -> Table:
    """Correct each composition for its rows' totals, and add a covariate for each factor."""
    return _discount_low_counts(_apply_latent_draws(table, reliabilities, hidden), reliabilities)


def _discount_low_counts(table: Table, reliabilities: Sequence[np.ndarray]) -> Table:
    """Count each row for less where the counts are low.

    A part that is barely seen still passes dependence on, and its neighbours then look joined.
    No regression can adjust for it. The square root is empirical: see docs/adjusting.md.
    """
    noise = sum((1 - reliability).sum() for reliability in reliabilities) / len(table.nodes)
    if (discount := np.sqrt(1 - noise)) > MAX_APPLIED_DISCOUNT:
        return table
    note = Finding("low_counts", noise=noise, discount=discount)
    return replace(
        table, row_weights=table.effective_weights * discount, notes=(*table.notes, note)
    )


def _apply_latent_draws(table: Table, reliabilities: Sequence[np.ndarray], hidden: Any) -> Table:
    factors = _resolve_factor_count(hidden, table)
    # A column moves with its row's offset as far as it is reliable.
    directions = np.zeros((len(table.nodes), len(table.compositions)))
    for index, (composition, reliability) in enumerate(
        zip(table.compositions, reliabilities, strict=True)
    ):
        directions[composition.nodes, index] = reliability / [
            table.nodes[j].scale for j in composition.nodes
        ]
    node_indices = np.arange(len(table.nodes))
    if not factors and len(node_indices) > MAX_CORRECTED_PARTS:
        directions = directions[:, (directions != 0).sum(0) < MAX_CORRECTED_PARTS]
        node_indices = np.flatnonzero(directions.any(1))
    if not factors and not directions.size:
        return table
    columns, feature_nodes = _build_features(table, node_indices)
    if factors and len(feature_nodes) > MAX_FEATURE_COUNT:
        raise InputError(
            f"`hidden` takes up to {MAX_FEATURE_COUNT:,} columns, counting levels, and this table "
            f"has {len(feature_nodes):,}. Use fewer columns."
        )
    draw: Callable[..., draws.LatentDraw] = draws.draw_latent_values
    if isinstance(table, Panel):
        draw = partial(draw_panel_latent_values, table.panel_index)
    samples = draw(
        columns,
        _build_covariate_features(table),
        directions[feature_nodes],
        factors,
        table.effective_weights,
    )
    values = table.values.copy()
    values[:, : len(table.nodes)] -= samples.offsets @ directions.T
    table = replace(table, values=values)
    return _add_factor_covariates(table, samples, feature_nodes) if factors else table


def suggest_hidden_factors(table: Table) -> list[str]:
    """Suggest `hidden` if a few factors would explain most of the edges."""
    if table.factors is not None or len(table.nodes) not in SUGGESTION_COLUMN_COUNTS:
        return []
    is_scalar = [index for index, node in enumerate(table.nodes) if node.family.width == 1]
    if len(is_scalar) not in SUGGESTION_COLUMN_COUNTS:
        return []
    if len(table.values) > MAX_SUGGESTION_ROWS:
        sampled_rows = np.random.default_rng(0).choice(
            len(table.values), MAX_SUGGESTION_ROWS, replace=False
        )
        table = table.select_rows(sampled_rows)
    moments, row_count = draws.estimate_moments(
        _build_features(table, np.array(is_scalar))[0],
        _build_covariate_features(table),
        table.effective_weights,
    )
    no_directions = np.empty((len(is_scalar), 0))
    baseline = gaussian_model.fit_model(moments, row_count, no_directions, 0)
    if baseline.edge_count < 1.5 * len(is_scalar):
        return []
    # One fit with the most factors rules out most tables, before their number is chosen.
    max_factor_count = min(gaussian_model.get_max_factor_count(len(is_scalar)), 5)
    largest = gaussian_model.fit_model(moments, row_count, no_directions, max_factor_count)
    if 2 * largest.edge_count > baseline.edge_count:
        return []
    model = gaussian_model.select_model(
        moments,
        row_count,
        no_directions,
        max_factor_count,
        {0: baseline, max_factor_count: largest},
    )
    if 2 * model.edge_count > baseline.edge_count:
        return []
    return [Finding("hidden_factors", factors=pluralize(model.factor_count, "hidden factor"))]


def _resolve_factor_count(hidden: Any, table: Table) -> int | range:
    node_count, row_count = len(table.nodes), len(table.values)
    if isinstance(hidden, str) and hidden == "auto":
        return range(min(gaussian_model.get_max_factor_count(node_count), row_count // 10) + 1)
    if hidden is None or hidden is False:
        return 0
    max_factor_count = min((node_count - len(table.compositions)) // 3, row_count // 5)
    if (
        not isinstance(hidden, Integral)
        or hidden is True
        or not 0 <= int(hidden) <= max_factor_count
    ):
        raise InputError(
            f'`hidden` is {hidden!r}. Give "auto", or a number of factors from 0 to '
            f"{max_factor_count}: each needs three columns and five rows."
        )
    return int(hidden)


def _build_features(table: Table, column_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return numeric features for the Gaussian model, and the column index of each."""
    blocks = []
    for index in column_indices:
        column_family, x = table.columns[index].family, table.values[:, index]
        if column_family.width > 1 and column_family.is_labelled:
            levels = np.unique(x[~np.isnan(x)])[1:]
            x = np.where(np.isnan(x), np.nan, x == levels[:, None])
        elif (
            not column_family.is_labelled
            and not column_family.distribution.is_quadratic
            and index < len(table.nodes)
        ):
            x = ndtri((pd.Series(x).rank().to_numpy() - 0.5) / (~np.isnan(x)).sum())
        blocks.append(np.atleast_2d(x))
    widths = np.array([len(block) for block in blocks], int)
    return np.vstack([np.empty((0, len(table.values))), *blocks]).T, np.repeat(
        column_indices, widths
    )


def _build_covariate_features(table: Table) -> np.ndarray:
    x = _build_features(table, np.arange(len(table.nodes), len(table.columns)))[0]
    return np.nan_to_num(x - np.nanmean(x, 0))


def _add_factor_covariates(
    table: Table, drawn: draws.LatentDraw, feature_nodes: np.ndarray
) -> Table:
    factor_count = drawn.factors.shape[1]
    loadings = np.full((len(table.nodes), factor_count), np.nan)
    is_scalar = np.bincount(feature_nodes)[feature_nodes] == 1
    loadings[feature_nodes[is_scalar]] = drawn.loadings[is_scalar]
    used_names, prefix = {*table.names, *(column.name for column in table.covariates)}, "hidden"
    while any(f"{prefix} {index + 1}" in used_names for index in range(factor_count)):
        prefix += "'"
    column_family, reason = (
        family("gaussian"),
        "an unrecorded common cause, estimated from the columns",
    )
    columns = [
        Column(f"{prefix} {index + 1}", column_family.estimate_options(x), reason, is_factor=True)
        for index, x in enumerate(drawn.factors.T)
    ]
    return replace(
        table,
        covariates=(*table.covariates, *columns),
        values=np.hstack([table.values, drawn.factors]),
        factors=Factors(loadings, drawn.scores),
    )
