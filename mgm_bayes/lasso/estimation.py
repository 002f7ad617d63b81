"""From a design to a path of graphs: impute, solve, choose."""

import numpy as np

from mgm_bayes.lasso import selection
from mgm_bayes.lasso.missing import impute_missing
from mgm_bayes.lasso.path import Path
from mgm_bayes.lasso.penalties import Ratios, compute_penalty_weights, make_default_path
from mgm_bayes.lasso.regressions import Regressions
from mgm_bayes.lasso.settings import LassoSettings
from mgm_bayes.regression.design import Design


def estimate_path(
    design: Design, settings: LassoSettings, requested: np.ndarray | None, ratios: Ratios
) -> tuple[Path, int]:
    """Return the path, and the index on it that `settings` select."""
    rng = np.random.default_rng(settings.seed)
    weights, values = compute_penalty_weights(design, ratios), design.table.values[None]
    regressions = Regressions(design, values, weights, settings.tolerance, settings.max_iterations)
    regressions = impute_missing(regressions, rng)
    penalties = make_default_path(design, ratios) if requested is None else requested
    solution = regressions.solve(penalties, test=np.arange(design.table.row_count))
    path = Path(design, settings, penalties, solution)
    if settings.method == "stars":
        return selection.select_by_stars(
            path, regressions.with_loose_tolerance(), ratios, rng, requested is None
        )
    if settings.method == "cv":
        return selection.select_by_cross_validation(path, regressions.with_loose_tolerance(), rng)
    if settings.method == "ebic":
        return selection.select_by_ebic(path)
    return path, len(path) - 1
