"""Each column from the others in its row, averaged over the posterior."""

from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.families import Distribution, Family
from mgm_bayes.families.finite import compute_level_probabilities
from mgm_bayes.results import draws
from mgm_bayes.results.network import Network
from mgm_bayes.results.predictive.conditionals import Conditionals, build_simulator
from mgm_bayes.results.predictive.held_out import HeldOutConditionals
from mgm_bayes.table import find_skipped_values, replace_rows
from mgm_bayes.table.repeated.later_rows import append_rows
from mgm_bayes.table.repeated.panel import Panel

DRAW_COUNT = 100
"""The Monte Carlo error of a prediction is then a tenth of its posterior standard deviation."""
REPEATS = 10
"""Values simulated per draw, where an interval has no closed form."""
MAX_ENUMERATED_VALUES = 256
"""The largest support whose probabilities are all computed."""
PARTS = ("prediction", "lower", "upper")


def build_conditionals(fit: Network, rows: Any) -> tuple[HeldOutConditionals, pd.Index]:
    if rows is not None and isinstance(fit.table, Panel):
        combined, index = append_rows(fit.table, rows)
        return HeldOutConditionals(
            fit, combined, DRAW_COUNT, slice(len(combined.values) - len(index), None)
        ), index
    if rows is None:
        table, index = fit.table, fit.table.row_labels
    else:
        table, index = replace_rows(fit.table, rows)
    return HeldOutConditionals(fit, table, DRAW_COUNT), index


def predict_columns(fit: Network, rows: Any, interval: float | None) -> pd.DataFrame:
    levels = np.empty(0) if interval is None else draws.compute_tail_probabilities(interval)
    conditionals, index = build_conditionals(fit, rows)
    skipped = find_skipped_values(fit.table, conditionals.values)
    parts = [
        pd.Series(part).mask(skipped[:, node])
        for node in range(fit.design.node_count)
        for part in _predict_node(conditionals, node, levels)
    ]
    names = fit.labels[fit.positions]
    columns = names if interval is None else pd.MultiIndex.from_product([names, PARTS])
    return _build_frame(parts, index, columns)


def predict_level_probabilities(fit: Network, rows: Any) -> pd.DataFrame:
    labelled = {node: c for node, c in enumerate(fit.table.nodes) if c.levels is not None}
    if not labelled:
        raise InputError("No column of this fit has levels. Use `predict(rows, interval=0.9)`.")
    conditionals, index = build_conditionals(fit, rows)
    skipped = find_skipped_values(fit.table, conditionals.values)
    parts = [
        pd.Series(part).mask(skipped[:, node])
        for node in labelled
        for part in predict_value_probabilities(conditionals, node)
    ]
    pairs = [(column.name, level) for column in labelled.values() for level in column.levels or ()]
    return _build_frame(parts, index, pd.MultiIndex.from_tuples(pairs))


def _build_frame(parts: list[pd.Series], index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(parts))).infer_objects()
    return frame.set_axis(index, axis=0).set_axis(columns, axis=1)


def _predict_node(held_out: HeldOutConditionals, node: int, levels: np.ndarray) -> list[np.ndarray]:
    """Return the prediction, then the quantiles at `levels`, on the original scale."""
    conditionals, decode = held_out.hold_out_node(node)
    family = held_out.table.nodes[node].family
    if (values := get_enumerable_support(family)) is None:
        mean, variance = predict_moments(conditionals, node)
        quantiles = _predict_quantiles(conditionals, node, levels, mean, variance)
        return [decode(x) for x in (mean, *quantiles)]
    probability = predict_value_probabilities(conditionals, node)
    if family.width > 1:  # unordered levels have no interval
        return [
            decode(values[probability.argmax(0)]),
            *np.full((len(levels), probability.shape[1]), np.nan),
        ]
    cumulative = probability.cumsum(0)[:-1]
    median, *bounds = (decode(values[(cumulative < level).sum(0)]) for level in (0.5, *levels))
    return [
        median if family.is_labelled else (decode(values[:, None]) * probability).sum(0),
        *bounds,
    ]


def get_enumerable_support(family: Family) -> np.ndarray | None:
    values = family.values
    return values if values is not None and len(values) <= MAX_ENUMERATED_VALUES else None


def predict_value_probabilities(conditionals: Conditionals, node: int) -> np.ndarray:
    """Return the predictive probability of each value of a finite family, as (values, rows)."""
    values = np.asarray(conditionals.get_family(node).values)

    def average_probabilities(
        distribution: type[Distribution], eta: np.ndarray, parameters: np.ndarray, x: np.ndarray
    ) -> np.ndarray:
        statistic = distribution.compute_statistic(values, parameters[:, 0]).astype(np.float32)
        logits = np.tensordot(statistic.T, eta.astype(np.float32), 1)
        base = distribution.compute_log_base(values[:, None, None], parameters[:, None])
        logits += base.astype(np.float32)
        total = compute_level_probabilities(logits).sum(1).astype(float)
        return np.asarray(total / total.sum(0))

    return conditionals.map_rows(node, average_probabilities, len(values))


def predict_moments(conditionals: Conditionals, node: int) -> np.ndarray:
    """Return the predictive mean of a node, and for a Gaussian its variance, as (2, rows)."""
    logarithmic = is_logarithmic(conditionals.get_family(node))

    def average_moments(
        distribution: type[Distribution], eta: np.ndarray, parameters: np.ndarray, x: np.ndarray
    ) -> np.ndarray:
        inverse_scale = distribution.compute_inverse_scale(parameters)
        if logarithmic:  # E x is then the moment generating function of log x at 1
            shifted = np.concatenate([eta[:1] + 1, eta[1:]])
            cumulant = partial(distribution.compute_cumulant, parameters=parameters)
            mean = np.exp(cumulant(shifted) - cumulant(eta))
        else:
            mean = np.asarray(distribution.compute_mean(eta, parameters)[0] / inverse_scale)
        variance = mean.var(0) + (inverse_scale**-2).mean(0)
        # On the boundary of a bounded domain the mean is infinite, so one draw could dominate.
        return np.stack([np.median(mean, 0) if distribution.is_bounded else mean.mean(0), variance])

    return conditionals.map_rows(node, average_moments)


def is_logarithmic(family: Family) -> bool:
    """A statistic starts with a multiple of x or with log x; only the latter is negative at 0.5."""
    return bool(family.compute_statistic(np.array([0.5]))[0, 0] < 0)


def _predict_quantiles(
    conditionals: Conditionals,
    node: int,
    levels: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
) -> np.ndarray:
    if not len(levels) or conditionals.get_family(node).distribution.is_quadratic:
        scores = np.array([NormalDist().inv_cdf(level) for level in levels])
        return mean + scores[:, None] * np.sqrt(variance)
    simulate = build_simulator(node, REPEATS)

    def simulate_quantiles(*arguments: Any) -> np.ndarray:
        return np.quantile(simulate(*arguments), levels, axis=0, method="inverted_cdf")

    return conditionals.map_rows(node, simulate_quantiles, cell_size=REPEATS)
