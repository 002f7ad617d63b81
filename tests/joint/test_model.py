"""`Model`: its input checks, and its Gibbs sampler against exact moments."""

import numpy as np
import pytest
from scipy import linalg

import mgm_bayes as mgm
import reference

ROWS = 4000
# Independent parts of one model, so that all 13 families share one compilation.
PARTS = [
    (["gaussian(2)", "categorical(3)"], [0.3, 0.2, -0.4], {(0, 1): 0.9, (0, 2): -0.7}),
    (["ising", "bernoulli", "binomial(5)"], [0.2, -1, 0], {(0, 1): 1, (1, 2): 0.5, (0, 2): -0.3}),
    (
        ["ordinal(4)", "truncated_poisson(6)", "categorical(4)"],
        [-0.5, 0.2, 0, 0.3, -0.3],
        {(0, 1): 0.3, (1, 2): -0.4, (0, 4): 0.6},
    ),
    (["poisson", "negative_binomial(2)"], [1, -0.6], {(0, 1): -0.2}),
    (["exponential", "gamma(2)"], [-1, -1], {(0, 1): -0.8}),
    (["chi_squared", "poisson"], [0.5, 0], {(0, 1): 0.3}),
    (["beta", "exponential"], [1, 2, 0.2], {(0, 2): 1, (1, 2): 1.5}),
]


def make_symmetric(size, edges):
    weights = np.zeros((size, size))
    for at, weight in edges.items():
        weights[at] = weight
    return weights + weights.T


@pytest.fixture(scope="module")
def rows():
    return mgm.Model(
        [name for names, _, _ in PARTS for name in names],
        [theta for _, intercepts, _ in PARTS for theta in intercepts],
        linalg.block_diag(*(make_symmetric(len(thetas), edges) for _, thetas, edges in PARTS)),
        [(part, node) for part, (names, _, _) in enumerate(PARTS) for node in range(len(names))],
    ).sample(ROWS)


def assert_moments(statistics, mean, covariance):
    """Within 4.5 standard errors: about one false alarm in a thousand runs of this file."""
    centred = statistics - mean
    products = centred[:, :, None] * centred[:, None] - covariance
    for errors in (centred, products):
        assert (np.abs(errors.mean(0)) <= 4.5 * errors.std(0) / len(errors) ** 0.5 + 1e-9).all()


@pytest.mark.parametrize("part", range(len(PARTS)))
def test_samples_have_the_exact_moments(rows, part):
    names, intercepts, edges = PARTS[part]
    families = [mgm.family(name) for name in names]
    twins = [reference.family(kind.name, **kind.options) for kind in families]
    joint = reference.Joint.from_pairwise(twins, intercepts, make_symmetric(len(intercepts), edges))
    own = rows[[(part, node) for node in range(len(names))]]
    assert [dtype.kind == "i" for dtype in own.dtypes] == [kind.step > 0 for kind in families]
    assert_moments(joint.compute_statistics(own.to_numpy(float)), *joint.compute_moments())


def test_a_nearly_singular_gaussian_chain_is_exact_and_seeded():
    weights = make_symmetric(6, {(r, r + 1): 0.5549 for r in range(5)})
    model = mgm.Model(["gaussian"] * 6, [0.01] * 6, weights)
    covariance = np.linalg.inv(np.eye(6) - weights)
    rows = model.sample(ROWS, seed=1)
    assert_moments(rows.to_numpy(), covariance @ model.intercepts, covariance)
    assert rows.equals(model.sample(ROWS, seed=1))
    assert not rows.equals(model.sample(ROWS, seed=2))


def test_slow_chains_run_longer_or_warn():
    model = mgm.Model(["ising"] * 2, [0.2, 0.2], make_symmetric(2, {(0, 1): 3}))
    joint = reference.Joint.from_pairwise(["ising"] * 2, model.intercepts, model.weights)
    assert_moments(model.sample(ROWS).to_numpy(), *joint.compute_moments())
    with pytest.warns(RuntimeWarning, match="where its chain began"):
        model.sample(ROWS, sweeps=5)


def test_huge_counts_keep_their_variance():
    means = np.array([5e4, 2e5, 1e8, 1e12])
    model = mgm.Model(["poisson"] * 4, np.log(means), np.zeros((4, 4)))
    scores = (model.sample(ROWS, sweeps=1).to_numpy() - means) / means**0.5
    assert np.abs(scores.mean(0)).max() < 4 / ROWS**0.5
    assert np.abs(scores.var(0) - 1).max() < 4 * (2 / ROWS) ** 0.5


def test_sampling_refuses_what_it_cannot_draw():
    with pytest.raises(mgm.InputError, match=r"no joint distribution.*'a'.*'b'.*truncated_poisson"):
        mgm.Model({"a": "gaussian", "b": "poisson"}, [0, 0], [[0, 1], [1, 0]]).sample(5)
    with pytest.raises(mgm.InputError, match="too large"):
        mgm.Model(["poisson"], [800], [[0]]).sample(5)
    for n in (-1, 2.5, "3", True):
        with pytest.raises(mgm.InputError, match="whole number"):
            mgm.Model(["poisson"], [0], [[0]]).sample(n)


@pytest.mark.parametrize(
    ("second", "intercepts", "weights", "message"),
    [
        ("ising", [0, 0], [[0, 1], [0, 0]], "symmetric"),
        ("ising", [0, 0], [[0, np.nan], [np.nan, 0]], "finite"),
        ("ising", [0, np.inf], np.zeros((2, 2)), "finite"),
        ("ising", [0, 0], np.eye(2), "diagonal"),
        ("ising", [0, 0], [[0, 1], [1]], "equal length"),
        ("ising", [0], np.zeros((2, 2)), "shape"),
        ("beta", [0, [1, 1]], np.zeros((2, 2)), "a beta node 2"),
        ("gamma", [0, -1], np.zeros((2, 2)), "needs its shape"),
    ],
)
def test_bad_parameters(second, intercepts, weights, message):
    with pytest.raises(mgm.InputError, match=message):
        mgm.Model(["ising", second], intercepts, weights)
