"""A fit whose posterior is given, so that what is read from it has an exact answer."""

import numpy as np
from scipy import sparse

import mgm_bayes as mgm
from mgm_bayes.regression.batching import pad_parameters
from mgm_bayes.regression.posterior import Posterior


def fit_from_draws(design, drawn, **fields):
    """`drawn` is (draws, features, responses). Every pair is selected."""
    joined, none = 1 - np.eye(design.node_count), np.empty(0)
    parameters = pad_parameters([coding.family for coding in design.standardizers])
    defaults = {
        "probability": joined,
        "prior_probability": joined / 2,
        **dict.fromkeys(["mcse", "curved"], 0 * joined),
        **dict.fromkeys(["triples", "triple_probability", "triple_mcse"], none),
        **dict.fromkeys(["dispersion", "variance"], np.ones(design.column_count)),
        "mean": drawn.mean(0),
        "draws": sparse.csr_array(drawn.reshape(len(drawn), -1)),
        "parameters": np.stack([parameters] * len(drawn)),
        "traces": {},
        "run": {"chains": 1},
    }
    return mgm.Fit(design, mgm.SpikeSlab(), Posterior(**defaults | fields))
