"""Apply the families that the user declared, and say where the data contradict them."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.families import Family
from mgm_bayes.table import inference, likert
from mgm_bayes.table.columns import Column, index_labels, validate_support
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.parsed_column import (
    ParsedColumn,
    match_labels,
    parse_column,
    parse_labels,
    parse_numbers,
)
from mgm_bayes.table.reading import tokens
from mgm_bayes.table.reading.missing_values import MissingKind, is_missing

MAX_DISPERSION_RATIO = 3.0
"""Neighbours widen a margin too, so only a variance this many times too large is reported."""


def parse_declared_column(series: pd.Series, family: Family | None) -> ParsedColumn:
    """The cells as the declared family takes them: as numbers, or as labels of any kind."""
    if family is None:
        return parse_column(series)
    if not family.is_labelled:
        return parse_numbers(series)
    return (
        parse_labels(series) if _get_declared_order(family) else parse_column(series, labelled=True)
    )


def find_missing_labels(cells: ParsedColumn, family: Family | None) -> tuple[Hashable, ...]:
    """Labels such as "Don't know" that stand beside a scale, or outside the declared order."""
    if family is None or not (order := _get_declared_order(family)):
        return (
            ()
            if family and family.is_labelled and _is_unordered(family)
            else likert.find_no_answer_labels(cells)
        )
    unmatched = np.flatnonzero(np.isnan(match_labels(cells.levels, order)))
    labels = [cells.levels[index] for index in unmatched]
    return tuple(x for x in labels if is_missing(x, MissingKind.ANY_PHRASE))


def conform_to_family(series: pd.Series, cells: ParsedColumn, family: Family) -> ParsedColumn:
    """Refuse cells that the family cannot take, and put labels in the order that it needs."""
    if not family.is_labelled:
        validate_support(family, cells, cells.values)
        # Counts stop being exact at about the first limit, and squares overflow past the second.
        if (is_too_large := np.abs(cells.values) > (1e15 if family.step else 1e150)).any():
            remedy = "Correct the cell, use a larger unit, or leave the column undeclared."
            raise cells.build_error(is_too_large, f"which is too large for {family}. {remedy}")
        return cells
    if order := _get_declared_order(family):
        cells = index_labels(series, order, "which is not in its declared order")
        return cells.select_labels(cells.distinct_values.astype(int).tolist())
    if _is_unordered(family):
        return cells
    cells = likert.order_by_scale(cells)
    level_count = len(cells.distinct_values)
    if (
        cells.is_ordered
        or level_count <= 2
        or len(np.asarray(family.estimate_options(np.arange(3)).values)) == 2
    ):
        return cells
    if (positions := tokens.argsort_by_leading_number(cells.levels)) is None:
        formatted = ", ".join(map(repr, cells.levels[:4])) + (", ..." if level_count > 4 else "")
        raise InputError(
            f"Column {cells.name!r} is declared {family}, but its labels ({formatted}) have "
            "no order. "
            'Give one, as in "ordinal(order=low<mid<high)", or declare it categorical.'
        )
    return replace(cells.select_labels(positions), is_ordered=True)


def _get_declared_order(family: Family) -> tuple[Hashable, ...]:
    return family.options.get("order", ())


def _is_unordered(family: Family) -> bool:
    return family.estimate_options(np.arange(3)).width > 1


def build_declared_column(cells: ParsedColumn, family: Family) -> Column:
    if family.is_labelled:
        return _build_declared_levels(cells, family)
    try:
        return inference.build_linear_column(cells, family, "declared")
    except InputError as error:
        raise InputError(
            f"Column {cells.name!r} reaches {cells.distinct_values[-1]:g}, too far for {family}. "
            f"{error} Leave the column undeclared."
        ) from None


def _build_declared_levels(cells: ParsedColumn, family: Family) -> Column:
    if order := _get_declared_order(family):
        # The column holds the labels from here on. Given weights need every level, seen or not.
        family = type(family)(**family.options | {"order": None})
        if not family.has_free_parameters:
            return Column(cells.name, family, "declared", order)
    column = inference.build_labelled_column(cells, family, "declared")
    support, level_count = np.asarray(column.family.values), len(cells.distinct_values)
    if level_count > len(support):
        rarest = cells.distinct_values[np.lexsort((-cells.distinct_values, cells.counts))[0]]
        raise cells.build_error(
            cells.values == rarest,
            f"one of {level_count} values, but {family} takes {len(support)}. Correct the cell, or "
            "declare the column ordinal or categorical.",
        )
    if level_count == len(support):
        return column
    if family.options.keys() == {"levels"}:
        return inference.build_labelled_column(cells, type(family)(), "declared")
    if cells.labels is not None or not family.contains(cells.distinct_values).all():
        raise InputError(
            f"Column {cells.name!r} has {level_count} levels, but {family} is given "
            f"{len(support)}. "
            "Code the levels 0, 1, 2, ..., or declare the family without options."
        )
    return replace(column, reason="declared", levels=tuple(map(int, support)))


def detect_family_mismatch(
    cells: ParsedColumn, column: Column, log_exposure: np.ndarray | None
) -> str | None:
    """A note, if the declared family is likely to invent edges; an error if it is sure to."""
    family = column.family
    if log_exposure is not None:
        _validate_exposure(cells, family, log_exposure)
    if family.is_labelled or family.width > 1:
        return None
    x = column.encode_numbers(cells.observed)
    observed_log_exposure = None if log_exposure is None else log_exposure[~np.isnan(cells.values)]
    ratio = (
        1.0
        if family.distribution.is_quadratic
        else _compute_dispersion_ratio(family, x, observed_log_exposure)
    )
    if ratio > MAX_DISPERSION_RATIO:
        problem = f"its variance is {ratio:,.0f} times what that family allows"
    elif (
        family.values is None and not family.has_log_rate and inference.has_extreme_outliers(cells)
    ):
        problem = "it has extreme outliers"
    else:
        return None
    inferred = inference.infer_node(cells, log_exposure)
    allows_negative_binomial = family.has_log_rate and log_exposure is None
    return Finding(
        "family_mismatch",
        name=cells.name,
        family=family.name,
        problem=problem,
        alternative="declare it negative_binomial, or " * allows_negative_binomial,
        inferred=str(inferred.family),
        reason=inferred.reason,
    )


def _validate_exposure(cells: ParsedColumn, family: Family, log_exposure: np.ndarray) -> None:
    """The negative binomial's natural parameter is not a log rate, so it can take no offset."""
    if family.name == "negative_binomial" and inference.is_proportional_to_exposure(
        cells, log_exposure
    ):
        raise InputError(
            f"Column {cells.name!r} grows with the exposure, but is declared negative_binomial, "
            "which takes no offset and would invent edges. Remove the column from `families`: it "
            "is then adjusted for the exposure, however overdispersed it is."
        )


def _compute_dispersion_ratio(
    family: Family, x: np.ndarray, log_exposure: np.ndarray | None
) -> float:
    """Cov(x, B(x)) in the data, over the same in the family: there it is d mean / d eta."""
    if family.has_log_rate and log_exposure is not None:
        expected = np.exp(log_exposure) * x.sum() / np.exp(log_exposure).sum()
        return float(((x - expected) ** 2 / expected).mean())
    step = 1e-4 * x.std()
    implied = (
        step
        / (family.estimate_natural_parameter(x + step) - family.estimate_natural_parameter(x))[0]
    )
    return float(((x - x.mean()) * family.compute_statistic(x)[0]).mean() / implied)
