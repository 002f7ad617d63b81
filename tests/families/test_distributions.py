"""One table takes every family, in the product and in the reference, through the same checks."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np
import pytest
from scipy import special, stats

import reference
from mgm_bayes.families import REGISTRY, family

DRAWS = 20_000
LEVEL = 1e-5  # for each of about 50 tests of fit, so that a sound suite fails one seed in 2,000


@dataclass(frozen=True)
class Row:
    name: str
    options: dict
    etas: list
    scipy: Callable


def make_finite_distribution(values, log_weights):
    return stats.rv_discrete(values=(values, special.softmax(log_weights)))


def make_truncated_poisson(truncation):
    k = np.arange(truncation + 1)
    return lambda eta: make_finite_distribution(k, stats.poisson.logpmf(k, np.exp(eta)))


BASE = (0.3, -1.0, 0.8, 0.0)
TABLE = [
    Row("gaussian", {"deviation": 2.5}, [[-1.2], [3.0]], lambda e: stats.norm(2.5 * e, 2.5)),
    Row("bernoulli", {}, [[-2.0], [0.7]], lambda e: stats.bernoulli(special.expit(e))),
    Row("ising", {}, [[-1.0], [0.4]], lambda e: make_finite_distribution([-1, 1], [-e, e])),
    Row("binomial", {"trials": 7}, [[-1.5], [0.6]], lambda e: stats.binom(7, special.expit(e))),
    Row(
        "categorical",
        {"levels": 3},
        [[0.5, -2], [-1, 1]],
        lambda *e: make_finite_distribution([0, 1, 2], [0, *e]),
    ),
    Row(
        "ordinal",
        {"levels": 4, "base": BASE},
        [[-0.8], [0.5]],
        lambda e: make_finite_distribution(np.arange(4), BASE + e * np.arange(4)),
    ),
    Row("poisson", {}, [[-1.0], [3.5]], lambda e: stats.poisson(np.exp(e))),
    Row("truncated_poisson", {"truncation": 5}, [[-0.5], [2.0]], make_truncated_poisson(5)),
    Row("truncated_poisson", {"truncation": 30}, [[1.0], [3.4]], make_truncated_poisson(30)),
    Row(
        "negative_binomial",
        {"size": 2.5},
        [[-1.5], [-0.1]],
        lambda e: stats.nbinom(2.5, 1 - np.exp(e)),
    ),
    Row("exponential", {}, [[-0.2], [-4.0]], lambda e: stats.expon(scale=-1 / e)),
    Row("gamma", {"shape": 0.6}, [[-0.2], [-4.0]], lambda e: stats.gamma(0.6, scale=-1 / e)),
    Row("chi_squared", {}, [[-0.5], [4.0]], lambda e: stats.chi2(2 * (e + 1))),
    Row("beta", {}, [[-0.5, 1.0], [6.0, 2.5]], lambda a, b: stats.beta(a + 1, b + 1)),
]


class Product:
    """A product family with the reference's method names."""

    def __init__(self, name, **options):
        self.family = family(name, **options)
        self.distribution, self.parameters = (
            self.family.distribution,
            self.family.parameters[:, None],
        )
        self.compute_statistic = self.family.compute_statistic
        self.compute_cumulant = jax.jit(self.family.compute_cumulant)
        self.compute_log_density = jax.jit(self.family.compute_log_density)
        self.compute_mean = jax.jit(
            lambda eta: self.distribution.compute_mean(eta, self.parameters)
        )

    def draw(self, rng, eta):
        return jax.jit(self.family.draw)(jax.random.key(rng.integers(2**31)), eta)

    def compute_variance(self, eta, direction):
        return jax.jit(self.distribution.compute_variance)(eta, self.parameters, direction[:, None])


def compute_variance(node, eta, direction):
    if isinstance(node, Product):
        return node.compute_variance(eta, direction)
    return np.einsum("a,abi,b->i", direction, node.compute_covariance(eta), direction)


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


@pytest.fixture(params=TABLE, ids=lambda row: row.name)
def row(request):
    return request.param


@pytest.fixture(params=[Product, reference.family], ids=["product", "reference"])
def node(request, row):
    return request.param(row.name, **row.options)


def repeat_natural_parameters(row, times):
    """Each of the row's natural parameters so many times: shape (width, all)."""
    return np.repeat(np.array(row.etas, float).T, times, axis=1)


def is_discrete(distribution):
    return hasattr(distribution, "pmf")


def test_the_table_has_every_family():
    assert {row.name for row in TABLE} == set(REGISTRY) == set(reference.FAMILIES)


def test_density_is_scipys(row, node):
    levels = np.r_[1e-4, np.linspace(0.02, 0.98, 25), 1 - 1e-4]
    distributions = [row.scipy(*eta) for eta in row.etas]
    x = [distribution.ppf(levels) for distribution in distributions]
    expected = [
        distribution.logpmf(at) if is_discrete(distribution) else distribution.logpdf(at)
        for distribution, at in zip(distributions, x, strict=True)
    ]
    found = node.compute_log_density(np.concatenate(x), repeat_natural_parameters(row, len(levels)))
    np.testing.assert_allclose(found, np.concatenate(expected), rtol=1e-9, atol=1e-9)


def test_mean_and_variance_are_differences_of_the_cumulant(row, node):
    eta, h = repeat_natural_parameters(row, 1), 1e-4
    width = len(eta)
    for direction in [*np.eye(width), np.linspace(0.7, -1.3, width)]:
        below, at, above = (
            node.compute_cumulant(eta + k * h * direction[:, None]) for k in (-1, 0, 1)
        )
        slope, bend = (above - below) / (2 * h), (above - 2 * at + below) / h**2
        np.testing.assert_allclose(direction @ node.compute_mean(eta), slope, rtol=1e-5)
        np.testing.assert_allclose(compute_variance(node, eta, direction), bend, rtol=1e-4)


def test_draws_fit_scipys_distribution(row, node):
    rng = np.random.default_rng(0)
    draws = np.reshape(node.draw(rng, repeat_natural_parameters(row, DRAWS)), (-1, DRAWS))
    for eta, x in zip(row.etas, np.asarray(draws), strict=True):
        distribution = row.scipy(*eta)
        uniform = distribution.cdf(x)
        if is_discrete(distribution):
            assert (distribution.pmf(x) > 0).all()
            uniform -= rng.random(DRAWS) * distribution.pmf(
                x
            )  # spread each atom over its own interval
        assert stats.kstest(uniform, "uniform").pvalue > LEVEL


def test_the_products_natural_parameter_fits_a_sample(row):
    product, reference_family = (
        family(row.name, **row.options),
        reference.family(row.name, **row.options),
    )
    for eta in row.etas:
        x = np.asarray(row.scipy(*eta).rvs(size=DRAWS, random_state=1), float)
        assert product.contains(x).all()
        statistic = reference_family.compute_statistic(x)
        np.testing.assert_allclose(product.compute_statistic(x), statistic)
        fitted = product.estimate_natural_parameter(x)
        assert fitted.shape == (reference_family.width,) == (product.width,)
        if row.name == "ordinal":
            # Its base weights carry the frequencies, so zero is only a convention.
            assert fitted == 0
        else:
            miss = reference_family.compute_mean(fitted) - statistic.mean(1)
            assert (abs(miss) < 4 * statistic.std(1) / DRAWS**0.5).all()


IMPROPER = [
    ("negative_binomial", {"size": 2}, [[0.0, 0.3]]),
    ("exponential", {}, [[0.0, 0.3]]),
    ("gamma", {"shape": 2}, [[0.0, 0.3]]),
    ("chi_squared", {}, [[-1.0, -1.5, -2.5]]),
    ("beta", {}, [[-1.0, 2.0, -2.5], [2.0, -1.5, -2.5]]),
]


@pytest.mark.parametrize(("name", "options", "eta"), IMPROPER)
def test_an_improper_parameter_has_no_finite_cumulant(name, options, eta):
    product = Product(name, **options)
    assert product.distribution.is_bounded
    assert not np.isfinite(product.compute_cumulant(np.array(eta))).any()
    assert (reference.family(name, **options).compute_cumulant(np.array(eta)) == np.inf).all()


def test_the_references_grid_integrates_the_density(row):
    reference_family = reference.family(row.name, **row.options)
    x, weights = reference_family.make_grid(reach=400)
    for eta in np.array(row.etas, float):
        mass = weights * np.exp(reference_family.compute_log_density(x, eta[:, None]))
        assert mass.sum() == pytest.approx(1, abs=1e-7)
        np.testing.assert_allclose(
            reference_family.compute_statistic(x) @ mass,
            reference_family.compute_mean(eta),
            atol=1e-5,
        )
