"""The reference's posteriors, against the prior's definition summed on plain grids."""

import numpy as np
import pytest
from scipy import integrate, interpolate, linalg, special, stats

from reference import compute_edge_probabilities, family
from reference.cubature import make_beta_rule
from reference.prior import compute_slab_log_density, compute_spline_basis

ROWS = 24
SCALE = 0.4
ACCURACY = 0.003
WEIGHT_ACCURACY = 0.005
W = np.linspace(-5, 5, 401)  # weights; the slab's kink is a grid point
CATEGORICAL = family("categorical", levels=3)


@pytest.fixture(scope="module")
def z():
    """A standardised predictor."""
    return stats.zscore(np.random.default_rng(0).normal(size=ROWS))


def make_grid(*axes):
    """Open axes, each with one more for the rows."""
    return [axis[..., None] for axis in np.ix_(*axes)]


def compute_profile(log_density):
    """The likelihood of each weight in W (first axis), summed over the flat parameters."""
    likelihood = np.exp(np.nan_to_num(log_density, nan=-np.inf).sum(-1).clip(-700))
    return likelihood.reshape(len(W), -1).sum(1)


def compute_slab_density(scale, shape):
    spread = scale / (shape + np.exp(-shape))
    return stats.laplace.pdf([W, -W], shape * spread, spread).mean(0)


def compute_slab_mass(likelihood, scale, times=1, shape=0):
    """The Bayes factor of inclusion, or a moment's share of it."""
    integrand = times * likelihood * compute_slab_density(scale, shape)
    return integrate.simpson(integrand, x=W) / likelihood[len(W) // 2]


def make_gaussian_case(z, rng):
    x = 10 + 3 * (0.4 * z + rng.normal(size=ROWS))
    w, a, log_s = make_grid(W, np.linspace(-1, 1, 21), np.linspace(-1, 1, 31))
    s = np.exp(log_s)
    return "gaussian", x, compute_profile(stats.norm.logpdf(stats.zscore(x), s * (a + w * z), s))


def make_fixed_variance_case(z, rng):
    x = 2 * (0.4 * z + rng.normal(size=ROWS))
    w, a = make_grid(W, np.linspace(-2, 2, 41))
    likelihood = compute_profile(stats.norm.logpdf(x, 2 * (a + w * z), 2))
    return family("gaussian", deviation=2), x, likelihood


def make_separated_bernoulli_case(z, rng):
    x = 1.0 * (z == z.max())  # so rare that the floor, a quarter, is its spread
    w, a = make_grid(W, np.linspace(-45, 2, 150))
    return "bernoulli", x, compute_profile(special.log_expit((2 * x - 1) * (a + w * z / 0.25)))


def make_exponential_case(z, rng):
    x = rng.exponential(1 / (1 - 0.3 * z))
    w, a = make_grid(W, np.linspace(-4, 0, 200))
    with np.errstate(all="ignore"):
        return (
            "exponential",
            x,
            compute_profile(stats.expon.logpdf(x, scale=-1 / (a + w * z / x.std()))),
        )


def make_ordinal_case(z, rng):
    x = np.digitize(0.5 * z + rng.normal(size=ROWS), [-0.5, 0.5]).astype(float)
    w, a1, a2 = make_grid(W, np.linspace(-3, 4, 21), np.linspace(-4, 4, 21))
    one, two = a1 + w * z / x.std(), a2 + 2 * w * z / x.std()
    log_density = one * (x == 1) + two * (x == 2) - np.log(1 + np.exp(one) + np.exp(two))
    return family("ordinal", levels=3), x, compute_profile(log_density)


@pytest.mark.parametrize(
    "case",
    [
        make_gaussian_case,
        make_fixed_variance_case,
        make_separated_bernoulli_case,
        make_exponential_case,
        make_ordinal_case,
    ],
)
def test_one_end_matches_a_plain_grid(z, case):
    node, x, likelihood = case(z, np.random.default_rng(1))
    odds = compute_slab_mass(likelihood, SCALE) * 0.3 / 0.7
    mean = compute_slab_mass(likelihood, SCALE, W) * 0.3 / 0.7 / (1 + odds)
    found = compute_edge_probabilities([node, "gaussian"], np.c_[x, 5 + 2 * z], 0.3, SCALE)
    assert found.ends[0, 1] == pytest.approx(odds / (1 + odds), abs=ACCURACY)
    assert found.weights[0, 1].item() == pytest.approx(mean, abs=WEIGHT_ACCURACY)


def test_a_learned_rate_and_scale_match_the_beta_integrals(z):
    rng = np.random.default_rng(2)
    exposure = rng.normal(0, 0.3, ROWS)
    x, y = rng.poisson(np.exp(1 + exposure + 0.3 * z)), np.sign(z)
    w, a = make_grid(W, np.linspace(-5, 5, 201))
    likelihoods = [
        compute_profile(
            stats.poisson.logpmf(x, np.exp(exposure + a + w * stats.zscore(y) / x.std()))
        ),
        compute_profile(special.log_expit(2 * y * (a + w * stats.zscore(x) / y.std()))),
    ]
    scales = np.geomspace(0.2, 0.9, 41)
    first, second = (
        np.array(
            [[compute_slab_mass(each, s, shape=t) for s in scales] for t in np.linspace(0, 5, 11)]
        )
        for each in likelihoods
    )
    factors = integrate.simpson([[np.ones((11, 41)), second], [first, first * second]])
    k = np.add.outer([0, 1], [0, 1])

    def integrate_truncated_beta(a):
        return special.beta(a + k, 3 + 2 - k) * special.betainc(a + k, 3 + 2 - k, 0.5)

    joint = integrate.simpson(factors) * integrate_truncated_beta(0.5)
    joint /= joint.sum()
    found = compute_edge_probabilities(
        ["poisson", "ising"], np.c_[x, y], log_exposure=exposure, a=0.5, b=3, lo=0.2, hi=0.9
    )
    expected = [[0, joint[1].sum()], [joint[:, 1].sum(), 0]]
    np.testing.assert_allclose(found.ends, expected, atol=ACCURACY)
    assert found.probability[0, 1] == pytest.approx(np.sum(expected) / 2, abs=ACCURACY)
    rate = (joint * integrate_truncated_beta(1.5) / integrate_truncated_beta(0.5)).sum()
    assert found.inclusion == pytest.approx(rate, abs=ACCURACY)


def test_a_covariate_is_always_in_under_a_slab_of_scale_one(z):
    rng = np.random.default_rng(3)
    c = stats.zscore(z + 0.7 * rng.normal(size=ROWS))
    x = 0.4 * z + 0.5 * c + rng.normal(size=ROWS)
    w, v = make_grid(W, W)  # the predictors are centred, so the intercept factors out
    prior = stats.laplace.logpdf(v) / ROWS
    odds = compute_slab_mass(
        compute_profile(stats.norm.logpdf(x - x.mean(), w * z + v * c) + prior), SCALE
    )
    families = [family("gaussian", deviation=1), "gaussian", "gaussian"]
    found = compute_edge_probabilities(families, np.c_[x, z, c], 0.5, SCALE, covariates=[2])
    assert found.ends[0, 1] == pytest.approx(odds / (1 + odds), abs=ACCURACY)
    assert set(found.terms) == {(0, 1), (1, 0)}


def test_a_triple_is_the_average_of_two_regressions_on_products(z):
    rng = np.random.default_rng(4)
    other = 0.5 * z + rng.normal(size=ROWS)
    data = np.c_[0.4 * z * other + rng.normal(size=ROWS), z, other]
    w, a = make_grid(W, np.linspace(-3, 3, 61))
    ends = []
    for r in range(2):
        product = np.delete(stats.zscore(data), r, 1).prod(1)
        odds = compute_slab_mass(
            compute_profile(stats.norm.logpdf(data[:, r], a + w * product)), SCALE
        )
        ends.append(odds / (1 + odds))
    no_pairs = {(0, 1): 0, (0, 2): 0, (1, 2): 0}
    families = [family("gaussian", deviation=1)] * 3
    found = compute_edge_probabilities(families, data, 0.5, SCALE, moderators=[2], edges=no_pairs)
    assert not found.ends.any()
    assert found.triples == pytest.approx({(0, 1, 2): np.mean(ends)}, abs=ACCURACY)


@pytest.mark.parametrize("d", [1, 2, 4, 9])
def test_the_slabs_norm_is_gamma_distributed(d):
    radius = np.linspace(0.05, 3, 9)
    log_density = compute_slab_log_density(radius, d, SCALE, 0.0)
    log_sphere = stats.chi.logpdf(radius, d) + radius**2 / 2 + d / 2 * np.log(2 * np.pi)
    expected = stats.gamma.logpdf(radius, d, scale=SCALE * d**-0.75)
    np.testing.assert_allclose(log_density + log_sphere, expected)


@pytest.mark.parametrize("shape", [0, 1, 5])
def test_the_slab_has_unit_mass_and_its_scale_is_its_mean_size(shape):
    size = np.linspace(0, 12, 24_001)
    density = 2 * np.exp(compute_slab_log_density(size, 1, SCALE, shape))
    np.testing.assert_allclose(
        integrate.simpson([density, size * density], x=size), [1, SCALE], 1e-4
    )


def test_a_curve_matches_a_plain_grid(z):
    """Three knots give one bend, so that the four forms of a link need only a square grid."""
    knots = np.array([-1.0, 0.0, 1.0])
    (bend,) = compute_spline_basis(z, knots)
    spline = interpolate.CubicSpline(knots, [0, 1, 0], bc_type="natural")
    natural = spline(z.clip(-1, 1)) + spline(z.clip(-1, 1), 1) * (z - z.clip(-1, 1))
    assert np.linalg.matrix_rank([np.ones(ROWS), z, bend, natural], 1e-9) == 3
    x = 0.2 * z + 0.5 * bend + np.random.default_rng(5).normal(size=ROWS)
    w, v = make_grid(W, W)
    likelihood = np.exp(stats.norm.logpdf(x - x.mean(), w * z + v * bend).sum(-1))
    line, curve = (
        compute_slab_mass(each, s)
        for each, s in ((likelihood[:, 200], SCALE), (likelihood[200], 0.2))
    )
    # The features are orthogonal, so the factors multiply. The share of curves averages 0.2.
    found = compute_edge_probabilities(
        [family("gaussian", deviation=1), "gaussian"], np.c_[x, z], 0.3, SCALE, knots={1: knots}
    )
    forms = 0.3 * np.array([0.8 * line, 0.2 * 0.85 * line * curve, 0.2 * 0.15 * curve])
    assert found.ends[0, 1] == pytest.approx(forms.sum() / (0.7 + forms.sum()), abs=ACCURACY)
    assert found.curves[0, 1] == pytest.approx(forms[1:].sum() / (0.7 + forms.sum()), abs=ACCURACY)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.5, 0.5), (1, 9)])
def test_the_beta_rule_is_exact_for_polynomials(a, b):
    points, weights = make_beta_rule(a, b, 4)
    k = np.arange(8)
    expected = special.beta(a + k, b) / special.beta(a, b)
    np.testing.assert_allclose(points ** k[:, None] @ weights, expected)


@pytest.fixture(scope="module")
def blocks(z):
    """A categorical column whose last level is seen once, a beta column and a Gaussian one."""
    rng = np.random.default_rng(5)
    level = np.where(z == z.max(), 2, z + rng.normal(size=ROWS) > 0)
    return [CATEGORICAL, family("beta"), "gaussian"], np.c_[level, rng.beta(2 + level, 2), z]


def compute_categorical_log_density(x, first, second):
    return first * (x == 1) + second * (x == 2) - np.log(1 + np.exp(first) + np.exp(second))


def compute_beta_log_density(x, first, second):
    a, b = (first + 1).clip(1e-300), (second + 1).clip(1e-300)
    return first * np.log(x) + second * np.log1p(-x) - special.betaln(a, b)


@pytest.mark.parametrize("r", [0, 1], ids=["categorical", "beta"])
def test_a_block_matches_quadrature_in_polar_coordinates(blocks, z, r):
    families, data = blocks
    x = data[:, r]
    if r == 0:
        corners = linalg.null_space(np.ones((1, 3)))  # the levels, √2 apart in the plane
        loading, features = corners[1:] - corners[0], corners[x.astype(int)]
        log_density, intercepts = (
            compute_categorical_log_density,
            (np.r_[-3:3:0.5], np.r_[-20:2:0.8]),
        )
    else:
        loading, features = np.eye(2), np.c_[np.log(x), np.log1p(-x)]
        log_density, intercepts = compute_beta_log_density, (np.r_[-0.9:7:0.4], np.r_[-0.9:7:0.4])
    loading = loading / np.sqrt(features.var(0).mean())
    a1, a2 = make_grid(*intercepts)

    def likelihood(w):
        first, second = np.outer(loading @ w, z)
        return np.exp(log_density(x, a1 + first, a2 + second).sum(-1)).sum()

    angles = np.arange(20) * np.pi / 10
    directions = np.c_[np.cos(angles), np.sin(angles)]
    radii, weights = special.roots_sh_legendre(20)
    rings = [np.mean([likelihood(3 * radius * each) for each in directions]) for radius in radii]
    prior = 3 * weights * stats.gamma.pdf(3 * radii, 2, scale=SCALE * 2**-0.75)
    odds = prior @ rings / likelihood(np.zeros(2))
    found = compute_edge_probabilities([families[r], "gaussian"], np.c_[x, z], 0.5, SCALE)
    assert found.ends[0, 1] == pytest.approx(odds / (1 + odds), abs=ACCURACY)


def test_the_order_of_levels_and_columns_matters_only_within_the_reported_error(blocks):
    families, data = blocks
    first = compute_edge_probabilities(families, data)
    relabelled = np.c_[(data[:, 0] + 1) % 3, 1 - data[:, 1], -data[:, 2]]
    second = compute_edge_probabilities(families[::-1], relabelled[:, ::-1], seed=1)
    assert max(first.error, second.error) <= 0.001
    bound = 4 * np.hypot(first.error, second.error)
    np.testing.assert_allclose(second.ends[::-1, ::-1], first.ends, atol=bound)
    np.testing.assert_allclose(
        second.edge_weight[::-1, ::-1], first.edge_weight, atol=WEIGHT_ACCURACY
    )
