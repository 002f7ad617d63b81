"""The compiled passes over the rows, against `reference/` and dense algebra."""

import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
import reference
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.sampler import adaptation, problem
from mgm_bayes.sampler.block import Block
from mgm_bayes.sampler.chain import IntervalConfig, run_interval
from mgm_bayes.sampler.initialization import find_initial_states
from mgm_bayes.sampler.kernel.hyperparameters import initialize_hyperparameters
from mgm_bayes.sampler.kernel.sweep import SAMPLE
from tests.sampler.test_exact_posterior import DRAW, simulate_one_factor


def initialize(design, prior=None):
    hyperprior, rng = Hyperprior(design, prior or mgm.SpikeSlab()), np.random.default_rng(0)
    adapter = adaptation.Adapter(problem.build_problem(hyperprior))
    states, adapted = find_initial_states(
        adapter, initialize_hyperparameters(hyperprior, None), rng
    )
    return adapter.problem, adapter.make_proposal(adapted), states[0], rng


@pytest.mark.parametrize("max_gram_features", [0, 6000])
def test_a_gaussian_quadratic_is_its_likelihood(max_gram_features, monkeypatch):
    """With weights, missing values, frozen terms, and both a learned and a fixed variance."""
    monkeypatch.setattr(problem, "MAX_GRAM_FEATURES", max_gram_features)
    monkeypatch.setattr(adaptation, "MAX_INCLUDED", 4)
    table, rng = simulate_one_factor(["gaussian"] * 8, 1200), np.random.default_rng(1)
    table = table.mask(rng.random(table.shape) < 0.08).assign(w=rng.uniform(0.5, 2, len(table)))
    design = Design(prepare(table, {0: "gaussian(deviation=2)"}, weights="w"))
    built, proposal, state, rng = initialize(design, mgm.SpikeSlab(inclusion=1))
    block = Block(built, built.data, proposal, state.sample, rng)
    block._build_quadratics(state.expansion_points)
    weights = state.sample.coefficients.to_dense(np.arange(8), design.feature_count)
    sets, features = block.working_sets, design.compute_features()
    assert (block.layouts["size"] > block.layouts["active_size"])[:2].all()
    for node, layout in enumerate(block.layouts[:2]):
        x, coding, size = (
            design.table.values[:, node],
            design.standardizers[node],
            layout["active_size"],
        )
        inverse_std = state.sample.free_parameters[node, 0] if node else 0.5
        eta = coding.natural + coding.basis[0] * (weights[node] @ features)
        residual = np.nan_to_num(inverse_std * x - eta) * design.row_weights
        slots = sets.features[layout["feature_start"] :][: layout["active_feature_count"]]
        expected = coding.basis[0] * features[slots] @ residual
        if node:
            power, point = built.nodes["weight_sum"][node] - 1, state.expansion_points[node]
            by_std = power * (2 - inverse_std / point) / point - np.nansum(residual * x)
            expected = np.append(by_std, expected)
        quadratic = sets.quadratics[layout["quadratic_start"] :][: (size + 1) * layout["stride"]]
        quadratic = quadratic.reshape(size + 1, -1)[:, :size]
        gradient = (
            quadratic[-1] - quadratic[:-1] @ sets.coefficients[layout["coefficient_start"] :][:size]
        )
        np.testing.assert_allclose(gradient, expected, atol=1e-3)  # float32 features


@pytest.mark.parametrize("name", [*DRAW, "truncated_poisson(truncation=30)"])
def test_imputations_follow_the_conditional_and_rebuild_every_feature(name):
    row_count, rng = 3000, np.random.default_rng(0)
    cause, group = rng.normal(size=row_count).clip(-2, 2), rng.integers(2, size=row_count)
    x = np.where(
        np.arange(row_count) % 2, DRAW.get(name, DRAW["poisson"])(rng, 0.7 * cause), np.nan
    )
    table = pd.DataFrame({"x": x, "cause": cause, "group": group})
    design = Design(prepare(table, {"x": name}, moderators=["group"])).with_splines()
    built, proposal, state, rng = initialize(design)
    config = IntervalConfig(1, np.ones(3, int), SAMPLE, 0.0)
    features = built.fill_features(
        run_interval(built, proposal, state, config, rng).state.latent_features
    )
    features, coding = features[:, : row_count // 2], design.standardizers[0]
    weights = state.sample.coefficients.to_dense(
        np.arange(design.response_count), design.feature_count
    )
    eta = coding.natural[:, None] + coding.basis.T @ weights[design.get_feature_slice(0)] @ features
    parameters = built.to_parameters(state.sample.free_parameters)[0]
    fitted = (
        coding.family.with_parameters(parameters)
        if coding.family.has_free_parameters
        else coding.family
    )
    twin = reference.family(fitted.name, **fitted.options)
    statistic = (
        np.linalg.solve(coding.basis, features[design.get_feature_slice(0)])
        + coding.centre[:, None]
    )
    statistic *= np.exp(-parameters[0]) if name == "gaussian" else 1
    with np.errstate(all="ignore"):
        z = (statistic - twin.compute_mean(eta)) / np.sqrt(
            np.einsum("aai->ai", twin.compute_covariance(eta))
        )
    z = z[:, np.isfinite(z).all(0)]
    assert z.shape[1] > 1400
    assert (np.abs(z.mean(1)) < 4.5 / z.shape[1] ** 0.5).all()
    assert (np.abs((z**2).mean(1) - 1) < 4.5 * (z**2).std(1) / z.shape[1] ** 0.5).all()
    product, first, second = design.product_factors
    np.testing.assert_allclose(features[product], features[first] * features[second], atol=1e-5)
    if spline := design.splines.get(0):
        expected = spline(features[0].astype(float))
        np.testing.assert_allclose(
            features[design.get_feature_slice(design.spline_terms[0])], expected, atol=1e-3
        )
