"""The latent factors of a fit."""

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.results.network import Network
from mgm_bayes.table.latent.records import Factors


def get_loadings(fit: Network) -> pd.DataFrame:
    factors, names = _get_factors(fit)
    return pd.DataFrame(factors.loadings, fit.labels[fit.positions], names, copy=True)


def get_scores(fit: Network) -> pd.DataFrame:
    factors, names = _get_factors(fit)
    return pd.DataFrame(np.array(factors.scores), fit.table.row_labels, names)


def _get_factors(fit: Network) -> tuple[Factors, pd.Index]:
    if (factors := fit.table.factors) is None:
        raise InputError('This fit sought no hidden factors. Fit with `hidden="auto"`.')
    return factors, pd.Index([column.name for column in fit.table.covariates if column.is_factor])
