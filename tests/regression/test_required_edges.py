"""A prior of 1 requires the edge, and leaves its functional form to the data."""

import numpy as np
import pandas as pd
from numpyro import handlers

import mgm_bayes as mgm
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression import symmetrization
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.regression.numpyro_model import make_nodewise_model
from tests.sampler.test_exact_posterior import ACCURACY, compute_exact_posterior

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)))


def test_the_probability_of_a_spline_matches_the_reference():
    table = TABLE + 0.2 * TABLE[[0]].to_numpy() ** 2 * [0, 1]
    prior = {"inclusion": 0.3, "scale": 0.2, "edges": {(0, 1): 1}}
    fit = mgm.fit(table, "gaussian", prior=mgm.SpikeSlab(**prior), tolerance=1e-9, max_sweeps=600)
    posterior = compute_exact_posterior(fit, **prior)
    expected = symmetrization.compute_spline_probability(
        fit.design.pairs, np.ones((2, 2)), posterior.ends, posterior.curves
    )[0, 1]
    assert 0.1 < expected < 0.9
    edge = fit.edges().iloc[0]
    assert edge.probability == 1
    assert abs(edge.curved - expected) < 2 * ACCURACY


def test_the_numpyro_model_samples_the_form_when_every_edge_is_required():
    design = Design(prepare(TABLE, "gaussian")).with_splines()
    model = make_nodewise_model(Hyperprior(design, mgm.SpikeSlab(inclusion=1)))
    linear_only = {"form": np.zeros(2, int), "free": np.zeros(2)}
    trace = handlers.trace(handlers.substitute(handlers.seed(model, 0), linear_only)).get_trace()
    weights = trace["weights"]["value"]
    assert weights[0, 1] and weights[1, 0] and not weights[design.intercept_feature + 1 :].any()
