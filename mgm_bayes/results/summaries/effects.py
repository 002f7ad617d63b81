"""Each regression's neighbours and covariates, in the units of the user's columns.

An effect is a step in a predictor, times the coefficients, read on the outcome's own scale.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from pandas.api.types import is_list_like
from scipy import sparse, special

from mgm_bayes.families import Family
from mgm_bayes.families.categorical import MultinomialDistribution
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.terms import Kind
from mgm_bayes.results import draws, shapes
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.predictive.prediction import is_logarithmic
from mgm_bayes.table.columns import Column

COLUMNS = (
    *("outcome", "predictor", "role", "measure", "estimate", "lower", "upper"),
    *("of", "per", "probability"),
)
QUARTILES = (0.25, 0.75)
SPLINE_QUANTILES = (0.05, 0.5, 0.95)
"""A curve is reported between these quantiles, so that a U shows as a fall and a rise."""


class Contrast(NamedTuple):
    """A change in a predictor: in words, and as the change in some of the design's features."""

    words: str
    features: np.ndarray
    change: np.ndarray


class EffectMeasure(NamedTuple):
    """How an outcome shows a change in its natural parameter."""

    measure: str
    words: list[str]
    multipliers: Float[np.ndarray, "readings width"]


def tabulate_effects(fit: PosteriorNetwork, outcomes: Any, interval: float) -> pd.DataFrame:
    levels, design = draws.compute_tail_probabilities(interval), fit.design
    names = list(fit.families) if outcomes is None else outcomes
    if not is_list_like(names) or (isinstance(names, tuple) and names in fit.table.names):
        names = [names]
    steps = cache(partial(_build_contrasts, design))
    by_cell = fit.posterior.draws.tocsc()
    rows = [
        row
        for name in names
        for row in _list_node_effects(fit, fit.get_node_index(name), by_cell, steps, levels)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _list_node_effects(
    fit: PosteriorNetwork,
    node: int,
    by_cell: sparse.csc_array,
    steps_of: Callable[[int, bool], list[Contrast]],
    levels: np.ndarray,
) -> Iterator[tuple]:
    design, column = fit.design, fit.table.nodes[node]
    cells = (
        np.r_[design.get_feature_slice(node)][:, None]
        + np.arange(design.feature_count) * design.response_count
    )
    current = [by_cell[:, response] for response in cells]
    visits = np.diff(current[0].indptr) / by_cell.shape[0]
    covariates = [
        term
        for term in design.find_terms(Kind.COVARIATE)
        if term < design.column_count and not fit.table.columns[term].exposure_power
    ]
    steps = []
    for predictor in [*np.flatnonzero(fit.node_selected[:, node]), *covariates]:
        curve = design.spline_terms.get(predictor)
        curved = curve is not None and visits[design.starts[curve]] > 0.5
        steps += [(predictor, step) for step in steps_of(predictor, curved)]
    if not steps:
        return
    changes = np.zeros((design.feature_count, len(steps)))
    for position, (_, step) in enumerate(steps):
        changes[step.features, position] = step.change
    reading = _choose_effect_measure(design, node)
    linear = np.stack([response @ changes for response in current])
    samples = np.tensordot(reading.multipliers @ design.standardizers[node].basis.T, linear, 1)
    if column.family.distribution.is_quadratic:
        samples /= column.family.distribution.compute_inverse_scale(
            fit.posterior.parameters[:, node].T
        )[:, None]
    estimates = np.stack([samples.mean(1), *np.quantile(samples, levels, axis=1)], -1)
    with np.errstate(over="ignore"):
        estimates = estimates if reading.measure == "slope" else np.exp(estimates)
    for position, (predictor, step) in enumerate(steps):
        neighbour = predictor < design.node_count
        about = fit.table.columns[predictor].name, "neighbour" if neighbour else "covariate"
        probability = fit.node_support[predictor, node] if neighbour else np.nan
        for words, numbers in zip(reading.words, estimates[:, position], strict=True):
            yield column.name, *about, reading.measure, *numbers, words, step.words, probability


def _choose_effect_measure(design: Design, node: int) -> EffectMeasure:
    column, natural = design.table.nodes[node], design.standardizers[node].natural
    family, labels, one = column.family, column.levels, np.ones((1, 1))
    if labels is not None and (len(labels) == 2 or family.distribution is MultinomialDistribution):
        words = [f"{label!r} against {labels[0]!r}" for label in labels[1:]]
        spacing = np.diff(np.asarray(family.values))[0]
        return EffectMeasure("odds ratio", words, spacing * np.eye(family.width))
    if labels is not None:
        return EffectMeasure("odds ratio", ["each level against the one below"], one)
    if family.has_log_rate:
        return EffectMeasure("rate ratio", ["the rate"], one)
    if family.values is not None:
        return EffectMeasure("odds ratio", ["a success"], one)
    if not family.distribution.is_quadratic:
        slopes = _compute_log_mean_gradient(family, natural)
        return EffectMeasure("ratio of means", ["the mean, near its average"], slopes[None])
    if column.quantile_transform is None:
        return EffectMeasure("slope", ["the mean"], one * column.scale)
    scores = special.ndtri(QUARTILES)
    low, high = column.decode(scores)
    words = [f"the median, while between {low:.4g} and {high:.4g}{_describe_exposure(column)}"]
    return EffectMeasure("slope", words, one * (high - low) / np.ptp(scores))


def _compute_log_mean_gradient(family: Family, eta: np.ndarray) -> np.ndarray:
    """Return the gradient of log E x with respect to the natural parameter `eta`."""
    distribution, parameters, unit = family.distribution, family.parameters, np.eye(len(eta))[0]
    mean = distribution.compute_mean(eta, parameters)
    if is_logarithmic(family):  # log E x is A(eta + unit) - A(eta)
        return np.asarray(distribution.compute_mean(eta + unit, parameters) - mean)
    return np.asarray(distribution.multiply_covariance(eta, parameters, unit) / mean[0])


def _build_contrasts(design: Design, predictor: int, curved: bool) -> list[Contrast]:
    column, standardizer = design.table.columns[predictor], design.standardizers[predictor]

    def step(words: str, low: float, high: float, units: float = 1) -> Contrast:
        index, features = (
            np.r_[design.get_feature_slice(predictor)],
            standardizer.compute_features(np.array([low, high])),
        )
        # The spline is uncorrelated with the linear term, so the latter is the average slope.
        if curved:
            index, features = shapes.compute_effect_features(design, predictor, features)
        return Contrast(words, index, (features[:, 1] - features[:, 0]) / units)

    if (labels := column.levels) is not None:
        values = np.asarray(column.family.values)
        if len(labels) == 2 or column.family.width > 1:
            pairs = [(0, k) for k in range(1, len(labels))]
        elif curved:
            pairs = list(pairwise(range(len(labels))))
        else:
            return [step("level, as the levels rise", *values[:2])]
        return [step(f"{labels[b]!r} against {labels[a]!r}", *values[[a, b]]) for a, b in pairs]
    if not (curved or column.quantile_transform is not None or is_logarithmic(column.family)):
        return [step("unit", 0, 1, column.scale)]
    x = design.table.values[:, predictor]
    points = np.unique(
        np.nanquantile(x, SPLINE_QUANTILES if curved else QUARTILES, method="nearest")
    )
    points = points if len(points) > 1 else np.array([np.nanmin(x), np.nanmax(x)])
    return [
        step(
            f"unit, on average from {a:.4g} to {b:.4g}{_describe_exposure(column)}",
            low,
            high,
            b - a,
        )
        for (low, high), (a, b) in zip(
            pairwise(points), pairwise(column.decode(points)), strict=True
        )
    ]


def _describe_exposure(column: Column) -> str:
    return ", at the median exposure" if column.per_exposure else ""
