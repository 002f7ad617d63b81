"""Samples from `fit.model` have the margins of the table."""

import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes.joint import margins
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from tests.fixed_draws import fit_from_draws
from tests.lasso.test_solver import FAMILIES, declare_families, simulate_dependent_table

SAMPLE_SIZE = 4000
TOLERANCE = 5 / np.sqrt(SAMPLE_SIZE)
"""In standard deviations: four standard errors of a mean, and one for the calibration."""


def build_fit(table, coefficients):
    """`coefficients` maps a pair of node indices to the value in both regressions."""
    design = Design(table)
    drawn = np.zeros((1, design.feature_count, design.response_count))
    for (a, b), value in coefficients.items():
        drawn[0, design.starts[a], design.starts[b]] = value
        drawn[0, design.starts[b], design.starts[a]] = value
    return fit_from_draws(design, drawn)


def test_level_frequencies_and_standard_deviations_match_under_sampling_weights():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(4, (400, 2), p=[0.6, 0.2, 0.15, 0.05]), columns=["a", "b"])
    frame["c"], frame["w"] = rng.normal(5, 2, 400), 1 + frame.a
    table = prepare(frame, {"a": "ordinal", "b": "ordinal", "c": "gaussian"}, weights="w")
    sample = build_fit(table, {(0, 1): 0.4, (1, 2): 0.5}).model.sample(SAMPLE_SIZE)
    for name in "ab":
        expected = np.bincount(frame[name], frame.w) / frame.w.sum()
        frequencies = np.bincount(sample[name]) / SAMPLE_SIZE
        np.testing.assert_allclose(frequencies, expected, atol=TOLERANCE / 2)
    mean, std = np.average(frame.c, weights=frame.w), np.cov(frame.c, aweights=frame.w) ** 0.5
    assert (sample.c.mean(), sample.c.std()) == pytest.approx((mean, std), abs=TOLERANCE * std)


@pytest.mark.slow
def test_every_family_matches_its_moments():
    names = list(FAMILIES)
    table = prepare(simulate_dependent_table(names, seed=0), declare_families(names))
    # A star around the binary node, whose bounded statistic keeps the model normalizable.
    hub = names.index("bernoulli")
    fit = build_fit(table, {(hub, node): 0.25 for node in range(len(names)) if node != hub})
    model = fit.model
    sample = mgm.Model(model.families, model.intercepts, model.weights).sample(SAMPLE_SIZE)
    for node, column in enumerate(table.nodes):
        simulated = margins._compute_statistics(column.family, sample[node].to_numpy(float))
        expected = margins._compute_statistics(column.family, table.values[:, node]).mean(1)
        assert (abs(simulated.mean(1) - expected) < TOLERANCE * simulated.std(1)).all(), column.name
