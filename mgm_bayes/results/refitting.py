"""The same fit again, on other rows or under another prior."""

from dataclasses import replace
from typing import Any

import numpy as np

from mgm_bayes.regression.design import Design
from mgm_bayes.regression.priors import Laplace, Prior
from mgm_bayes.results.lasso_network import LassoNetwork
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.table.columns import Table


def refit_posterior(
    fit: PosteriorNetwork, table: Table, prior: Prior, settings: dict[str, Any]
) -> PosteriorNetwork:
    """Fit with the curves and run settings of `fit`, unless `settings` gives others."""
    from mgm_bayes.sampler.sampling import sample  # Numba is slow to import

    design = fit.design.refit_on(table)
    if fit.design.spline_terms and not isinstance(prior, Laplace):
        design = design.with_splines() or design
    same = {name: fit.posterior.run[name] for name in ("seed", "chains", "tolerance")}
    return PosteriorNetwork(design, prior, sample(design, prior, **same | settings))


def refit_lasso(fit: LassoNetwork, table: Table) -> LassoNetwork:
    """Fit at the penalty of `fit`, which is not chosen again."""
    from mgm_bayes.lasso.estimation import estimate_path  # imports JAX
    from mgm_bayes.lasso.penalties import build_ratio_matrix
    from mgm_bayes.support.jax_cache import use_compilation_cache

    design, settings = Design(table), replace(fit.path.settings, method="given")
    with use_compilation_cache():
        ratios = build_ratio_matrix(design, settings.ratios)
        return LassoNetwork(*estimate_path(design, settings, np.array([fit.penalty]), ratios))
