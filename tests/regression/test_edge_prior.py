"""The edge prior as an offset and a level, and its layout in the hyperprior."""

import numpy as np
import pandas as pd
from scipy import special

import mgm_bayes as mgm
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.edge_prior import FIXED, EdgePrior
from mgm_bayes.regression.hyperprior import Hyperprior


def make_table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc"))
    return prepare(frame.assign(d=rng.integers(2, size=60)), None)


def test_fixed_pairs_have_an_offset_and_the_others_a_level_by_family():
    prior = mgm.SpikeSlab(inclusion="by_family", edges={("a", "b"): 0.3, ("a", "c"): 0})
    edges = EdgePrior.from_prior(prior, make_table())
    assert edges.level[0, 1] == edges.level[1, 0] == FIXED
    np.testing.assert_allclose(special.expit(edges.offset[0, 1]), 0.3, rtol=1e-6)
    assert np.argwhere(edges.is_forbidden).tolist() == [[0, 2], [2, 0]]
    assert edges.level[0, 3] == edges.level[3, 2] != edges.level[1, 2]
    assert not edges.offset[edges.level != FIXED].any()


def test_each_regression_has_contiguous_rates_and_log_odds():
    prior = Hyperprior(Design(make_table()).with_splines(), mgm.SpikeSlab())
    assert prior.rate.T.flags.c_contiguous and prior.log_odds.T.flags.c_contiguous
