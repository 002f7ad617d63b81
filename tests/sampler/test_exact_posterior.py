"""The probabilities that users see, against the reference's exact posteriors."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import mgm_bayes as mgm
import reference
from mgm_bayes.api.fit import get_network
from mgm_bayes.families import REGISTRY
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression import hyperprior
from mgm_bayes.regression.design import Design
from mgm_bayes.sampler import adaptation, problem

# Every fit must reach a Monte Carlo error of 0.006, and the reference's error is 0.001.
ACCURACY = 0.02
RUN = {"tolerance": 0.006, "max_sweeps": 9600}
FIXED = {"inclusion": 0.3, "scale": 0.2}
"""A beta node moves slowly among large weights, so its hardest cases have this narrow prior."""

DRAW = {
    "gaussian": lambda rng, z: 5 + 3 * rng.normal(z),
    "bernoulli": lambda rng, z: rng.binomial(1, special.expit(1.5 * z)),
    "ising": lambda rng, z: 2 * rng.binomial(1, special.expit(1.5 * z + 0.5)) - 1,
    "binomial": lambda rng, z: rng.binomial(4, special.expit(z)),
    "ordinal": lambda rng, z: np.digitize(rng.normal(z), [-1, 0.2, 1.3]),
    "categorical": lambda rng, z: np.digitize(rng.normal(z), [-0.4, 0.8]) * 2 % 3,
    "poisson": lambda rng, z: rng.poisson(np.exp(0.7 + 0.6 * z)),
    "truncated_poisson": lambda rng, z: rng.poisson(np.exp(0.5 + 0.6 * z)).clip(0, 4),
    "negative_binomial": lambda rng, z: rng.poisson(rng.gamma(2, np.exp(0.5 + 0.7 * z))),
    "exponential": lambda rng, z: rng.exponential(np.exp(0.7 * z)),
    "gamma": lambda rng, z: rng.gamma(3, np.exp(0.5 * z)),
    "chi_squared": lambda rng, z: rng.chisquare(4 * np.exp(0.6 * z)),
    "beta": lambda rng, z: rng.beta(3 * np.exp(0.4 * z), 3 * np.exp(-0.4 * z)),
}
TRIOS = [
    ("gaussian", "bernoulli", "truncated_poisson"),
    ("ising", "binomial", "ordinal"),
    ("poisson", "exponential", "gamma"),
    ("negative_binomial", "chi_squared", "gaussian"),
    ("categorical", "beta", "bernoulli"),
]


@pytest.fixture
def small_working_sets(monkeypatch):
    """Working sets omit many excluded terms, as in a wide table, and some included ones, as in a
    dense one."""
    for name, value in {
        "OVERSAMPLING_FACTOR": 1,
        "EXPLORATION_SIZE": 0.7,
        "MAX_INCLUDED": 2,
    }.items():
        monkeypatch.setattr(adaptation, name, value)


def fit_linear(*arguments, **options):
    return mgm.fit(*arguments, curves=False, **RUN, **options)


def simulate_one_factor(families, rows, strength=0.7, seed=0):
    """Columns that share one hidden cause, so that no edge is clear."""
    rng = np.random.default_rng(seed)
    cause = strength * rng.normal(size=rows)
    return pd.DataFrame({r: DRAW[name](rng, cause) for r, name in enumerate(families)})


def compute_exact_posterior(fit, **settings):
    table = fit.table
    families = [reference.family(c.family.name, **c.family.options) for c in table.columns]
    knots = {column: spline.knots for column, spline in fit.design.splines.items()}
    counts = 1 / fit.posterior.dispersion
    return reference.compute_edge_probabilities(
        families, table.values, knots=knots, counts=counts, **settings
    )


def assert_exact(fit, **settings):
    posterior = compute_exact_posterior(fit, **settings)
    expected = posterior.probability[: fit.design.node_count, : fit.design.node_count]
    assert ((expected > 0.1) & (expected < 0.9)).any(), "a case with no doubt tests little"
    assert fit.converged, get_network(fit).describe_stopping()
    np.testing.assert_allclose(fit.edge_probability, expected, atol=ACCURACY)
    return posterior


def test_the_cases_cover_every_family():
    assert {name for trio in TRIOS for name in trio} == set(REGISTRY)


@pytest.mark.parametrize("rows", [20, 80])
@pytest.mark.parametrize("families", TRIOS, ids="-".join)
def test_every_family(families, rows):
    strength = 1.2 if "ising" in families else 0.7  # coarse columns need more, to be in doubt
    prior = FIXED if "beta" in families and rows > 20 else {}
    fit = fit_linear(
        simulate_one_factor(families, rows, strength), families, prior=mgm.SpikeSlab(**prior)
    )
    assert_exact(fit, **prior)


@pytest.mark.slow
def test_blocks_much_smaller_than_the_slab():
    families = ["categorical", "categorical", "bernoulli"]
    assert_exact(fit_linear(simulate_one_factor(families, 800, 0.35), families))


def test_a_rare_level_and_a_rare_event():
    families = TRIOS[-1]
    table = simulate_one_factor(families, 50)
    table[0] = np.where(table[1] == table[1].max(), 2, table[0] % 2)
    table[2] = (table[1].rank() <= 2).astype(int)
    assert_exact(fit_linear(table, families, prior=mgm.SpikeSlab(**FIXED)), **FIXED)


def test_nearly_equal_predictors():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=100)
    twins = cause[:, None] + 0.15 * rng.normal(size=(100, 2))
    table = np.column_stack([twins, DRAW["bernoulli"](rng, cause)])
    assert_exact(fit_linear(table, ["gaussian", "gaussian", "bernoulli"]))


def test_twins_of_either_sign_and_unequal_priors_trade_places():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=40)
    twins = (cause[:, None] + 0.4 * rng.normal(size=(40, 4))) * [1, -1, 1, -1]
    table = np.column_stack([twins, DRAW["poisson"](rng, 2 * cause)])
    edges = {(0, 4): 0.6, (1, 4): 0.1, (2, 3): 0}
    prior = mgm.SpikeSlab(inclusion=0.3, scale=0.5, edges=edges)
    fit = fit_linear(table, ["gaussian"] * 4 + ["poisson"], prior=prior)
    assert_exact(fit, inclusion=0.3, scale=0.5, edges=edges)


def test_fixed_rate_scale_and_single_edges():
    edges = {(0, 1): 0.9, (2, 0): 0}
    prior = mgm.SpikeSlab(inclusion=0.2, scale=0.6, edges=edges)
    fit = fit_linear(simulate_one_factor(TRIOS[0], 40), TRIOS[0], prior=prior)
    assert_exact(fit, inclusion=0.2, scale=0.6, edges=edges)
    assert fit.edge_probability.loc[0, 2] == 0


def test_a_ceiling_on_the_rate(monkeypatch):
    for shape in (40, 3), (40, 60), (900, 120):
        table = prepare(np.random.default_rng(0).normal(size=shape), "gaussian")
        highest = hyperprior.Hyperprior(Design(table), mgm.SpikeSlab()).max_rate
        assert highest == pytest.approx(reference.prior.compute_max_rate(*shape))
    monkeypatch.setattr(hyperprior, "MAX_RATE", 0.1)
    assert_exact(fit_linear(simulate_one_factor(TRIOS[0], 80), TRIOS[0]), ceiling=0.1)


def test_a_covariate_and_an_exposure():
    families = ["poisson", "exponential", "gamma", "gamma"]
    table = simulate_one_factor(families, 60)
    table["depth"] = np.random.default_rng(1).uniform(0.5, 2, 60)
    fit = fit_linear(table, dict(enumerate(families)), covariates=[3], exposure="depth")
    adjusted = range(3, len(fit.table.columns))
    assert_exact(
        fit, covariates=adjusted, log_exposure=fit.table.log_exposure, excluded=[(0, 4), (0, 5)]
    )


def test_a_moderator():
    rng = np.random.default_rng(0)
    group, x = rng.integers(2, size=80), rng.normal(size=80)
    x += 0.5 * group
    count = DRAW["truncated_poisson"](rng, x * (0.8 * group - 0.2))
    fit = fit_linear(np.column_stack([x, group, count]), TRIOS[0], moderators=[1])
    assert_exact(fit, moderators=[1])
    (expected,) = compute_exact_posterior(fit, moderators=[1]).triples.values()
    assert 0.1 < expected < 0.95
    assert fit.interactions()["probability"].item() == pytest.approx(expected, abs=ACCURACY)


@pytest.mark.parametrize(("rows", "strength"), [(25, 0.7), (12_000, 0.17)])
def test_gaussians_from_their_cross_products(rows, strength):
    assert_exact(fit_linear(simulate_one_factor(["gaussian"] * 3, rows, strength), "gaussian"))


def test_counts_too_large_for_single_precision():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(60, 2))
    table = np.column_stack([rng.poisson(1e7 * np.exp(1e-4 * z[:, 0])), z])
    assert_exact(fit_linear(table, ["poisson", "gaussian", "gaussian"]))


def test_terms_outside_the_working_set(small_working_sets):
    assert_exact(fit_linear(simulate_one_factor(TRIOS[0], 80), TRIOS[0]))


@pytest.mark.slow
def test_a_part_for_each_response(monkeypatch):
    monkeypatch.setattr(problem, "MAX_JOINT_WIDTH", 1)
    families = ["categorical", "categorical", "bernoulli"]
    fit = fit_linear(simulate_one_factor(families, 150), families)
    assert (
        problem.build_problem(hyperprior.Hyperprior(fit.design, fit.prior)).nodes["part_count"][0]
        == 2
    )
    assert_exact(fit)


def simulate_quadratic(families, rows=150):
    """The last column is U-shaped in the first, by about as much as the data can show."""
    rng = np.random.default_rng(1)
    table = simulate_one_factor(families, rows, 0.45)
    z = (table[0] - table[0].mean()) / table[0].std()
    return table.assign(last=DRAW[families[-1]](rng, 0.2 * z**2)).drop(columns=len(families) - 1)


def assert_exact_curves(fit, **settings):
    expected = assert_exact(fit, tolerance=0.002, **settings)
    either = [1 - (1 - ends) * (1 - ends.T) for ends in (expected.curves, expected.ends)]
    curved = (expected.probability * either[0] / (either[1] + 1e-30))[
        : fit.design.node_count, : fit.design.node_count
    ]
    np.testing.assert_allclose(fit.posterior.curved, curved, atol=ACCURACY)
    return expected


def test_curves():
    families = ["gaussian", "ordinal", "poisson"]
    expected = assert_exact_curves(mgm.fit(simulate_quadratic(families), families, **RUN))
    for doubtful in (expected.curves, expected.or_rule_weights):
        assert ((doubtful > 0.2) & (doubtful < 0.8)).any()


@pytest.mark.slow
def test_splines_whose_linear_terms_are_outside_the_working_set(small_working_sets):
    families = ["gaussian", "ordinal", "poisson"]
    fit = mgm.fit(simulate_quadratic(families), families, max_sweeps=1920)
    posterior, expected = fit.posterior, compute_exact_posterior(fit, tolerance=0.002).probability
    assert posterior.mcse.max() < 0.02
    assert (np.abs(posterior.probability - expected) <= 4 * (posterior.mcse + 0.002)).all()


def simulate_confounded(strength):
    rng = np.random.default_rng(0)
    z = rng.uniform(-2, 2, 100)
    cause = strength * (z**2 - 4 / 3)
    return np.column_stack([DRAW["bernoulli"](rng, cause), DRAW["categorical"](rng, cause), z])


def test_a_curved_covariate_and_a_categorical_response():
    """The two nodes are joined unless the covariate's curve explains them."""
    families, prior = ["bernoulli", "categorical", "gaussian"], mgm.SpikeSlab(**FIXED)
    fit = mgm.fit(simulate_confounded(0.6), families, covariates=[2], prior=prior, **RUN)
    assert fit.design.spline_terms.keys() == {2}
    assert_exact_curves(fit, covariates=[2], **FIXED)


def test_overdispersion():
    families = TRIOS[2]
    table = simulate_one_factor(families, 80)
    table[0] *= 3
    fit = fit_linear(table, families)
    assert fit.posterior.dispersion[0] > 3
    assert_exact(fit)
