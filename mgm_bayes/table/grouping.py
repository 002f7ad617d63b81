"""Tests of whether a column's values are labels of groups of rows, or steps of a sequence."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtr, fdtrc

from mgm_bayes.table.parsed_column import ParsedColumn

MAX_TESTED_COLUMNS = 60
MIN_INTRACLASS_CORRELATION = 0.02
"""A smaller group effect induces no noticeable dependence, whatever its p-value."""
MAX_TREND_DEGREE = 5
CALENDAR_YEARS = (1500, 2100)


def is_balanced(counts: np.ndarray) -> bool:
    """Whether `counts` are more equal than random sampling gives, as in a design or a panel."""
    statistic = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    return len(counts) > 1 and bool(chdtr(len(counts) - 1, statistic) < 1e-3)


def is_calendar_year(cells: ParsedColumn) -> bool:
    first_year, last_year = CALENDAR_YEARS
    return cells.is_integer and bool(
        first_year <= cells.distinct_values[0] <= cells.distinct_values[-1] <= last_year
    )


def index_runs(values: np.ndarray) -> np.ndarray:
    """Number the runs of equal consecutive entries along the last axis of `values`, from zero."""
    codes = np.atleast_2d(np.nan_to_num(values, nan=np.inf))
    return np.append(0, (codes[:, 1:] != codes[:, :-1]).any(0)).cumsum()


def compute_rank_scores(columns: Sequence[ParsedColumn]) -> list[np.ndarray]:
    """Mid-ranks of each ordered column, and the indicator of each unordered column's mode."""
    scores = []
    for cells in [cells for cells in columns if len(cells.distinct_values) > 1][
        :MAX_TESTED_COLUMNS
    ]:
        level_scores = cells.counts.cumsum() - cells.counts / 2
        if not cells.is_ordered:
            level_scores = np.arange(len(cells.counts)) == cells.counts.argmax()
        # NaN sorts last, so a missing value selects the appended entry.
        scores.append(
            np.append(level_scores, np.nan)[np.searchsorted(cells.distinct_values, cells.values)]
        )
    return scores


def average_by_unit(score: np.ndarray, unit_index: np.ndarray) -> np.ndarray:
    """The mean of the observed entries of `score` in each unit; NaN if there are none."""
    is_observed = ~np.isnan(score)
    counts = np.bincount(unit_index, is_observed)
    return np.bincount(unit_index, np.nan_to_num(score)) / np.where(counts, counts, np.nan)


def center_by_unit(score: np.ndarray, unit_index: np.ndarray) -> np.ndarray:
    return score - average_by_unit(score, unit_index)[unit_index]


def index_combinations(*keys: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of `keys`, from zero. NaN is a value."""
    frame = pd.DataFrame(dict(enumerate(keys)))
    return frame.groupby(list(frame), dropna=False).ngroup().to_numpy()


def compute_group_p_values(
    scores: Iterable[np.ndarray],
    labels: np.ndarray,
    unit_index: np.ndarray | None = None,
    stratum_index: np.ndarray | None = None,
) -> Iterator[float]:
    """For each of `scores`, an F test of group effects beyond a polynomial trend in `labels`.

    The observations are the means of the units in `unit_index`, each of which has one label, or
    else the rows. The means of the strata in `stratum_index` are removed first.
    """
    if unit_index is None:
        unit_index = np.arange(len(labels))
    unit_labels = average_by_unit(pd.Series(labels).rank(method="dense").to_numpy(), unit_index)
    stratum_dof = 0 if stratum_index is None else len(np.unique(stratum_index)) - 1
    for score in scores:
        centered = score if stratum_index is None else center_by_unit(score, stratum_index)
        unit_means = average_by_unit(centered, unit_index)
        is_observed = ~np.isnan(unit_means + unit_labels)
        yield _compute_p_value(unit_means[is_observed], unit_labels[is_observed], stratum_dof)


def _compute_p_value(score: np.ndarray, labels: np.ndarray, stratum_dof: int) -> float:
    levels, group_index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    degree = min(len(levels) // 4, MAX_TREND_DEGREE)
    between_dof, within_dof = len(levels) - degree - 1, len(score) - len(levels) - stratum_dof
    if min(between_dof, within_dof) < 1:
        return 1.0
    # The F distribution does not hold for an indicator of a few rows.
    if len(score) - np.unique(score, return_counts=True)[1].max() < min(10, len(score) / 4):
        return 1.0
    means = np.bincount(group_index, score) / counts
    trend = np.polynomial.Legendre.fit(levels, means, degree, w=np.sqrt(counts))(levels)
    between_variance = counts @ (means - trend) ** 2 / between_dof
    within_variance = ((score - means[group_index]) ** 2).sum() / within_dof + 1e-9 * score.var()
    statistic = between_variance / within_variance
    if (statistic - 1) / counts.mean() < MIN_INTRACLASS_CORRELATION:
        return 1.0
    return float(fdtrc(between_dof, within_dof, statistic))


def has_level_effects(covariate: ParsedColumn, nodes: Sequence[ParsedColumn]) -> bool:
    """Whether some node's mean jumps between adjacent integers of `covariate`, as between sites."""
    if (
        not covariate.is_integer
        or not 2 < len(covariate.distinct_values) <= len(covariate.observed) / 2
    ):
        return False
    level_index = index_combinations(covariate.values)
    # A function of the covariate, such as its square, has no residual to compare the jumps with.
    scores = [
        score
        for score in compute_rank_scores(nodes)
        if (np.abs(center_by_unit(score, level_index)) > 1e-6).any()
    ]
    unit_index = None
    if covariate.subject_index is not None:
        unit_index = index_combinations(covariate.subject_index, level_index)
    p_values = compute_group_p_values(scores, covariate.values, unit_index)
    return any(p_value * len(scores) < 1e-3 for p_value in p_values)


def has_trend(counter: ParsedColumn, columns: Sequence[ParsedColumn]) -> bool:
    """Whether some of `columns` varies with `counter`, beyond the keys by which rows are sorted."""
    order = np.argsort(counter.values)[: len(counter.observed)]
    scores = [score[order] for score in compute_rank_scores(columns)]
    sort_keys = [score for score in scores if _is_sort_key(score)]
    run_index = index_runs(np.array([np.zeros(len(order)), *sort_keys]))
    position = np.linspace(-1, 1, len(order))
    for score in scores:
        is_observed = ~np.isnan(score)
        runs = run_index[is_observed]
        residual_dof = len(runs) - len(np.unique(runs)) - 2
        if residual_dof < 1:
            continue
        response = center_by_unit(score[is_observed], runs)
        trends = np.array([center_by_unit(position[is_observed] ** p, runs) for p in (1, 2)]).T
        explained = ((trends @ np.linalg.lstsq(trends, response)[0]) ** 2).sum()
        residual_variance = max(response @ response - explained, 1e-6) / residual_dof
        if fdtrc(2, residual_dof, explained / 2 / residual_variance) * len(scores) < 1e-3:
            return True
    return False


def _is_sort_key(score: np.ndarray) -> bool:
    """Whether `score` is monotone, or constant over runs of five rows on average."""
    steps = np.diff(score[~np.isnan(score)])
    return bool((steps >= 0).all() or (steps <= 0).all() or np.mean(steps != 0) < 0.2)
