"""Missing values, by chained equations with predictive mean matching (Little 1988).

Each incomplete column is regressed on the others. A missing value then takes the observed value of
a random row with nearly the same prediction, which keeps it in the column's support and keeps its
uncertainty. The lasso is fitted to several such copies of the table at once.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from mgm_bayes.lasso.regressions import Regressions
from mgm_bayes.regression.design import Design

MAX_IMPUTATIONS = 5
MAX_IMPUTED_CELLS = (
    20_000_000  # a larger table has rows enough to average the noise of fewer copies
)
ITERATION_COUNT = 4
NEIGHBOUR_COUNT = 5
MAX_DONORS = 10_000


def impute_missing(regressions: Regressions, rng: np.random.Generator) -> Regressions:
    """The same regressions, on copies of the table in which every missing value has been drawn."""
    design = regressions.design
    values = design.table.values
    missing = np.isnan(values)
    incomplete = np.flatnonzero(missing.any(0))
    if not len(incomplete):
        return regressions
    count = np.clip(MAX_IMPUTED_CELLS // (len(values) * design.response_count), 1, MAX_IMPUTATIONS)
    copies = np.tile(values, (count, 1, 1))
    for column in incomplete:
        is_missing = missing[:, column]
        copies[:, is_missing, column] = rng.choice(
            values[~is_missing, column], (count, is_missing.sum())
        )
    regressions = replace(regressions, copies=copies)
    # The universal threshold: a lower penalty would impute spurious associations.
    penalty = np.sqrt([2 * np.log(design.column_count) / design.table.effective_weights.sum()])
    for _ in range(ITERATION_COUNT):
        solution = regressions.with_loose_tolerance().solve(penalty, columns=incomplete)
        coefficients = solution.coefficients.reshape((-1, design.response_count)).T.tocsr()
        redraw_missing(design, copies, coefficients, rng)
    return regressions


def redraw_missing(
    design: Design,
    copies: Float[np.ndarray, "copies rows columns"],
    coefficients: Float[np.ndarray, "responses features"],
    rng: np.random.Generator,
) -> None:
    """Draw each column's missing values in turn, in place."""
    stacked = copies.reshape(-1, design.column_count)
    missing = np.tile(np.isnan(design.table.values), (len(copies), 1))
    exposure = design.table.log_exposure
    exposure = None if exposure is None else np.tile(exposure, len(copies))
    features = design.compute_features(stacked)
    for column in np.flatnonzero(missing.any(0)).tolist():
        responses, standardizer, is_missing = (
            design.get_feature_slice(column),
            design.standardizers[column],
            missing[:, column],
        )
        natural = design.compute_natural_parameter(
            column, coefficients[responses] @ features, exposure
        )
        prediction = np.linalg.solve(standardizer.basis.T, natural).T
        donors = match_donors(prediction[is_missing], prediction[~is_missing], len(copies), rng)
        stacked[is_missing, column] = stacked[~is_missing, column][donors]
        features[responses] = standardizer.compute_features(stacked[:, column])


def match_donors(
    recipients: Float[np.ndarray, "recipients width"],
    candidates: Float[np.ndarray, "candidates width"],
    copies: int,
    rng: np.random.Generator,
) -> Int[np.ndarray, " recipients"]:
    """For each row of `recipients`, one of the nearest rows of `candidates`, at random."""
    from scipy.spatial import KDTree

    pool = rng.permutation(len(candidates))[:MAX_DONORS]
    # Without the jitter, equal predictions would all draw on the same few rows.
    candidates, recipients = (
        x + rng.normal(0, 1e-6, x.shape) for x in (candidates[pool], recipients)
    )
    count = min(NEIGHBOUR_COUNT * copies, len(pool))
    nearest = KDTree(candidates).query(recipients, count)[1].reshape(len(recipients), count)
    return pool[nearest[np.arange(len(recipients)), rng.integers(count, size=len(recipients))]]
