"""How well the other columns predict each one, on rows that the fit has not seen."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.families import Family
from mgm_bayes.results.network import Network
from mgm_bayes.results.predictive import prediction
from mgm_bayes.results.predictive.held_out import HeldOutConditionals
from mgm_bayes.table.columns import Table
from mgm_bayes.table.repeated.panel import Panel


def compute_predictability(
    fit: Network, rows: Any, folds: int, refit: Callable[[Table], Network]
) -> pd.DataFrame:
    if rows is None:
        parts = list(_cross_validate(fit, folds, refit))
    else:
        parts = [_compute_losses(prediction.build_conditionals(fit, rows)[0])]
    loss, baseline, weight, count = np.sum(parts, axis=0)
    classes = np.array([_has_classes(node.family) for node in fit.table.nodes])
    with np.errstate(invalid="ignore", divide="ignore"):
        table = {
            "measure": np.where(classes, "normalised accuracy", "R²"),
            "predictability": np.where(baseline > 0, 1 - loss / baseline, np.nan),
            "accuracy": np.where(classes, 1 - loss / weight, np.nan),
            "rows": count.astype(int),
        }
    return pd.DataFrame(table, index=fit.labels[fit.positions])


def _has_classes(family: Family) -> bool:
    """Whether the loss is misclassification. Three or more ordered levels use squared error."""
    return family.is_labelled and (family.width > 1 or np.size(np.asarray(family.values)) == 2)


def _cross_validate(
    fit: Network, folds: int, refit: Callable[[Table], Network]
) -> Iterator[np.ndarray]:
    table, row_count = fit.table, len(fit.table.values)
    if not (isinstance(folds, Integral) and 2 <= folds <= row_count):
        raise InputError(f"folds is {folds!r}; give a whole number from 2 to {row_count}.")
    fold = _assign_folds(table, folds)
    for number in range(folds):
        training = _retain_distinct_values(table.values, fold != number)
        if not training.all():
            trained = refit(table.select_rows(training))
            yield _compute_losses(
                HeldOutConditionals(trained, table, prediction.DRAW_COUNT, ~training)
            )


def _assign_folds(table: Table, folds: int) -> np.ndarray:
    """Assign rows at random; in a panel whole subjects, or if too few, blocks of time."""
    rng, row_count = np.random.default_rng(0), len(table.values)
    if not isinstance(table, Panel):
        return rng.permutation(row_count) % folds
    panel_index = table.panel_index
    if panel_index.subject_count >= folds:
        return rng.permutation(panel_index.subject_count)[panel_index.subject_index] % folds
    time_fraction = (
        pd.Series(panel_index.position).groupby(panel_index.subject_index).rank(pct=True).to_numpy()
    )
    return np.ceil(time_fraction * folds) - 1


def _retain_distinct_values(values: np.ndarray, training: np.ndarray) -> np.ndarray:
    """A column cannot be fitted without two different values, so such rows are not held out."""
    for x in values.T:
        if len(np.unique(x[training & ~np.isnan(x)])) < 2:
            training[[np.nanargmin(x), np.nanargmax(x)]] = True
    return training


def _compute_losses(held_out: HeldOutConditionals) -> np.ndarray:
    """Return (4, nodes): the summed loss, that of the best constant, and the weight and number of
    the cells scored."""
    return np.transpose(
        [_compute_node_loss(held_out, node) for node in range(held_out.design.node_count)]
    )


def _compute_node_loss(held_out: HeldOutConditionals, node: int) -> tuple[float, float, float, int]:
    conditionals, table = held_out.hold_out_node(node)[0], held_out.design.table
    family, fitted = conditionals.get_family(node), table.values[:, node]
    observed = ~np.isnan(conditionals.values[:, node])
    x, weights = conditionals.values[observed, node], held_out.table.effective_weights[observed]
    scored = weights.sum(), len(x)
    if (values := prediction.get_enumerable_support(family)) is None:
        predicted = prediction.predict_moments(conditionals, node)[0, observed]
    else:
        probability = prediction.predict_value_probabilities(conditionals, node)[:, observed]
        if _has_classes(family):
            mode = values[((fitted == values[:, None]) @ table.effective_weights).argmax()]
            return weights @ (x != values[probability.argmax(0)]), weights @ (x != mode), *scored
        predicted = values @ probability
    mean = np.nansum(fitted * table.effective_weights) / (
        table.effective_weights @ ~np.isnan(fitted)
    )
    return weights @ (x - predicted) ** 2, weights @ (x - mean) ** 2, *scored
