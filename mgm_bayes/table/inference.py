"""Choose a family for an undeclared column.

Only finite families and the Gaussian are chosen. Any mix of them can have a joint distribution,
and each either fits its column's margin exactly or is given a margin that it fits, so that
skew, outliers and overdispersion are not mistaken for dependence.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mgm_bayes import limits
from mgm_bayes.errors import InputError
from mgm_bayes.families import Family, family
from mgm_bayes.table.columns import LINEAR_EXPOSURE, Column, transform_exposure
from mgm_bayes.table.grouping import has_level_effects
from mgm_bayes.table.parsed_column import MAX_DISCRETE_LEVELS, MIN_CELL_COUNT, ParsedColumn
from mgm_bayes.table.privacy import count_subjects

MAX_BINS = 6
"""The most groups made of the values that lie outside a dominant tie."""
KNOT_COUNT = 128
MAX_MAGNITUDE = 1e290
"""Larger numbers could overflow when they are added up, so only their ranks are used."""


def infer_node(cells: ParsedColumn, log_exposure: np.ndarray | None = None) -> Column:
    """The column for a node."""
    level_count, row_count = len(cells.distinct_values), len(cells.observed)
    if level_count == 2:
        return build_labelled_column(cells, family("bernoulli"), "two values")
    if cells.labels is not None:
        if cells.is_ordered:
            return build_labelled_column(cells, family("ordinal"), f"{level_count} ordered levels")
        return build_labelled_column(
            cells, family("categorical"), f"{level_count} unordered levels"
        )
    if level_count <= MAX_DISCRETE_LEVELS and row_count >= 3 * level_count:
        advice = "; declare it categorical if they are unordered codes" if cells.is_integer else ""
        return _build_ordinal_column(
            cells, np.arange(1, level_count), f"{level_count} distinct numbers, in order{advice}"
        )
    if 2 * cells.counts.max() > row_count:
        return _build_binned_column(cells)
    if log_exposure is not None and is_proportional_to_exposure(cells, log_exposure):
        rates = replace(cells, values=cells.values / np.exp(log_exposure))
        if len(rates.distinct_values) > 1:
            column = _build_normal_score_column(
                rates, "counts that grow with the exposure, divided by it"
            )
            return replace(column, per_exposure=True)
    if is_approximately_normal(cells):
        return build_linear_column(
            cells, family("gaussian"), "numbers without strong skew or outliers"
        )
    return _build_normal_score_column(cells, "numbers with skew, heavy tails or outliers")


def infer_covariate(cells: ParsedColumn, nodes: Sequence[ParsedColumn] = ()) -> Column:
    """A covariate is never tested, so it keeps whichever form adjusts for the most."""
    level_count = len(cells.distinct_values)
    if cells.labels is not None or level_count == 2:
        return infer_node(cells)
    if (
        level_count <= MAX_DISCRETE_LEVELS and len(cells.observed) >= 20 * level_count
    ) or has_level_effects(cells, nodes):
        return build_labelled_column(
            cells, family("categorical"), f"{level_count} values, each with its own effect"
        )
    if has_extreme_outliers(cells):
        return _build_normal_score_column(cells, "numbers with extreme outliers")
    return build_linear_column(cells, family("gaussian"), "numbers, with a linear effect")


def build_exposure_covariates(
    name: Hashable, log_exposure: np.ndarray, columns: list[Column]
) -> list[Column]:
    """An offset alone would leave the exposure a hidden cause of every other kind of node.

    A count with an offset contributes minus its rate times the exposure to its neighbours' log
    densities, so it adds the exposure itself. The normal scores of sparse rates are nonlinear in
    the log exposure, so they add its square.
    """
    terms = [(1, name, "the log of the exposure")]
    if any(column.family.has_log_rate for column in columns):
        terms.append((LINEAR_EXPOSURE, f"{name} (linear)", "the relative exposure minus its log"))
    if any(column.per_exposure for column in columns):
        terms.append((2, f"log({name})²", "the square of the log of the exposure"))
    covariates, index = [], pd.RangeIndex(len(log_exposure))
    for power, label, reason in terms[: len(np.unique(log_exposure)) - 1]:
        cells = ParsedColumn(label, index, transform_exposure(log_exposure, power))
        covariates.append(
            replace(build_linear_column(cells, family("gaussian"), reason), exposure_power=power)
        )
    return covariates


def build_labelled_column(cells: ParsedColumn, column_family: Family, reason: str) -> Column:
    """One value of the family for each observed level."""
    if (level_count := len(cells.distinct_values)) > limits.MAX_LEVELS:
        # Ignoring such a column would leave its groups a hidden cause of the other columns.
        numeric_remedy = " If they are amounts, declare it gaussian." * (cells.labels is None)
        raise InputError(
            f"Column {cells.name!r} has {level_count:,} levels; the limit is "
            f"{limits.MAX_LEVELS}. If they "
            f"label groups of rows, such as sites or people, pass `subject={cells.name!r}`, which "
            f"adjusts for any number of groups. Otherwise merge the rare levels.{numeric_remedy}"
        )
    if level_count == 2:
        placeholder = "the rarer one" if cells.counts[1] < cells.counts[0] else "the later one"
        positive = (
            repr(cells.levels[1]) if count_subjects(cells)[1] >= MIN_CELL_COUNT else placeholder
        )
        reason += f"; the positive level is {positive}"
    return Column(
        cells.name, column_family.estimate_options(np.arange(level_count)), reason, cells.levels
    )


def build_linear_column(cells: ParsedColumn, column_family: Family, reason: str) -> Column:
    """The numbers themselves, in the units that suit the family."""
    shift, scale = column_family.choose_units(cells.observed)
    resolved = column_family.estimate_options((cells.observed - shift) / scale)
    return Column(cells.name, resolved, reason, shift=shift, scale=scale)


def is_approximately_normal(cells: ParsedColumn) -> bool:
    """Whether the numbers can stay as they are, which keeps linear relations linear."""
    skew, kurtosis, max_z_score = _compute_shape_statistics(cells)
    row_count = len(cells.observed)
    effective_row_count = (
        row_count if cells.weights is None else row_count / (cells.weights**2).mean()
    )
    standard_error = np.sqrt(
        6 / max(effective_row_count, 50)
    )  # the standard error of a normal sample's skewness
    return bool(
        np.abs(cells.distinct_values).max() < MAX_MAGNITUDE
        and skew < 0.25 + 2 * standard_error
        and kurtosis < 0.5 + 4 * standard_error
        and max_z_score < min(1 - ndtri(0.5 / row_count), 0.8 * np.sqrt(row_count))
    )


def has_extreme_outliers(cells: ParsedColumn) -> bool:
    """Whether a few rows would decide every regression that uses these numbers."""
    is_too_large = np.abs(cells.distinct_values).max() >= MAX_MAGNITUDE
    return is_too_large or _compute_shape_statistics(cells)[1] > min(15, len(cells.observed) / 2)


def _compute_shape_statistics(cells: ParsedColumn) -> tuple[float, float, float]:
    """Absolute skewness, excess kurtosis and the largest absolute z-score."""
    fraction = cells.proportions
    z = cells.distinct_values / np.abs(cells.distinct_values).max()
    z = z - (fraction * z).sum()
    z /= np.sqrt((fraction * z * z).sum())
    cubes = fraction * z * z * z
    return abs(cubes.sum()), (cubes * z).sum() - 3, max(-z[0], z[-1])


def _compute_normal_scores(cells: ParsedColumn) -> np.ndarray:
    """The normal quantile at the mid-rank of each distinct value."""
    return ndtri(cells.proportions.cumsum() - cells.proportions / 2)


def _build_normal_score_column(cells: ParsedColumn, reason: str) -> Column:
    quantile_transform = np.stack([cells.distinct_values, _compute_normal_scores(cells)])
    if len(cells.distinct_values) > 2 * KNOT_COUNT:
        # Knots on both sides of each grid point keep the tails and every large tie exact.
        above = np.searchsorted(
            quantile_transform[1],
            np.linspace(quantile_transform[1, 0], quantile_transform[1, -1], KNOT_COUNT)[1:-1],
        )
        quantile_transform = quantile_transform[
            :, np.unique([0, *(above - 1), *above, len(cells.distinct_values) - 1])
        ]
    reason += "; fitted as normal scores of their ranks"
    return Column(cells.name, family("gaussian"), reason, quantile_transform=quantile_transform)


def _build_ordinal_column(cells: ParsedColumn, starts: np.ndarray, reason: str) -> Column:
    """An ordinal whose later levels start at these indices of `cells.distinct_values`."""
    cumulative_counts = np.append(0, cells.counts.cumsum())
    bounds = cumulative_counts[[0, *starts, -1]]
    medians = np.searchsorted(cumulative_counts, (bounds[:-1] + bounds[1:]) / 2) - 1
    levels = tuple(map(int if cells.is_integer else float, cells.distinct_values[medians]))
    below, above = cells.distinct_values[starts - 1], cells.distinct_values[starts]
    # Between neighbouring floats, the midpoint can round up to the upper one.
    cuts = np.minimum(below / 2 + above / 2, np.nextafter(above, -np.inf))
    column_family = family("ordinal", levels=len(levels))
    return Column(cells.name, column_family, reason, levels, tuple(cuts.tolist()))


def _build_binned_column(cells: ParsedColumn) -> Column:
    """No transform makes a dominant tie Gaussian, so the tie is a level and the rest are binned."""
    mode_index, row_count = int(cells.counts.argmax()), len(cells.observed)
    bin_size = max((row_count - cells.counts[mode_index]) / MAX_BINS, 5)
    lower, upper = cells.counts[:mode_index][::-1], cells.counts[mode_index + 1 :]
    starts = [
        mode_index - _compute_bin_starts(lower, bin_size)[::-1],
        mode_index + 1 + _compute_bin_starts(upper, bin_size),
    ]
    fraction = cells.counts[mode_index] / row_count
    value = (
        f"{cells.distinct_values[mode_index]:g}"
        if count_subjects(cells)[mode_index] >= MIN_CELL_COUNT
        else "equal"
    )
    reason = f"{fraction:.0%} of its cells are {value}; the rest are binned by rank"
    return replace(_build_ordinal_column(cells, np.concatenate(starts), reason), is_binned=True)


def _compute_bin_starts(counts: np.ndarray, bin_size: float) -> np.ndarray:
    """Where bins of about equal size start, counting outwards from the tie."""
    bin_count = max(round(counts.sum() / bin_size), 1)
    midpoints = (counts.cumsum() - counts / 2) / max(counts.sum(), 1)
    return np.unique(np.floor(midpoints * bin_count), return_index=True)[1]


def is_proportional_to_exposure(cells: ParsedColumn, log_exposure: np.ndarray) -> bool:
    """Whether these are counts that follow the exposure, unlike an age in whole years."""
    if not cells.is_integer or cells.distinct_values[0] < 0:
        return False
    # On this log scale, which zeros survive, the slope is near one for counts and zero otherwise.
    x, observed_log_exposure = cells.observed, log_exposure[~np.isnan(cells.values)]
    unit = cells.distinct_values[cells.distinct_values > 0][0]
    unadjusted, adjusted = (
        np.arcsinh(x / unit),
        np.arcsinh(x / unit / np.exp(observed_log_exposure)),
    )
    observed_log_exposure = observed_log_exposure - observed_log_exposure.mean()
    return bool(abs(adjusted @ observed_log_exposure) < abs(unadjusted @ observed_log_exposure))
