"""The reference's joint distribution, against closed forms, and its Gibbs sampler against it."""

import ast
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import reference
from reference import Joint, family

CHAINS = 4000
MODELS = {
    "gaussian, ising, truncated poisson, with a triple": Joint(
        [family("gaussian", deviation=2), "ising", family("truncated_poisson", truncation=4)],
        {(0,): 0.3, (2,): 0.2, (0, 1): 0.5, (0, 2): -0.3, (1, 2): 0.2, (0, 1, 2): -0.2},
    ),
    "poisson, exponential, bernoulli": Joint(
        ["poisson", "exponential", "bernoulli"],
        {(0,): 1.0, (1,): -1.5, (0, 1): -0.4, (0, 2): -0.5, (1, 2): 0.7},
    ),
    "gamma, negative binomial, binomial": Joint(
        [
            family("gamma", shape=2),
            family("negative_binomial", size=2),
            family("binomial", trials=3),
        ],
        {(0,): -1.5, (1,): -0.6, (0, 1): -0.2, (0, 2): 0.2, (1, 2): -0.2},
    ),
    "beta, categorical, ordinal, with a triple": Joint(
        ["beta", family("categorical", levels=3), family("ordinal", levels=3, base=(0, 1, -0.5))],
        {
            (0,): [1.0, 2.0],
            (1,): [0.5, 1.0],
            (0, 1): [[1.0, -0.5], [0.0, 1.5]],
            (2, 0): [[0.6, -0.3]],
            (0, 1, 2): [[0.3, 0.0], [-0.2, 0.4]],
        },
    ),
    "chi-squared and three binaries, with a clique of four": Joint(
        ["chi_squared", "bernoulli", "ising", "bernoulli"],
        {(0,): 1.0, (1,): -0.5, (0, 2): 0.3, (1, 3): -0.6, (0, 1, 2, 3): -0.8},
    ),
}


def test_the_reference_imports_only_numpy_and_the_standard_library():
    imported = set()
    for path in Path(reference.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(str(node.module).partition(".")[0])
    assert imported - sys.stdlib_module_names == {"numpy", "reference"}


def test_gaussian_nodes_are_multivariate_normal():
    theta, sigma = np.array([0.5, -1.0, 0.2]), np.array([1.0, 2.0, 1.5])
    weights = np.array([[0, 0.4, -0.3], [0.4, 0, 0.2], [-0.3, 0.2, 0]])
    joint = Joint.from_pairwise([family("gaussian", deviation=s) for s in sigma], theta, weights)
    covariance = np.linalg.inv(np.eye(3) - weights)
    expected = (theta @ covariance @ theta + np.linalg.slogdet(covariance)[1]) / 2
    assert joint.compute_log_partition(reach=25) == pytest.approx(expected, abs=1e-9)
    mean, found = joint.compute_moments(reach=25)
    np.testing.assert_allclose(mean, covariance @ theta, atol=1e-8)
    np.testing.assert_allclose(found, covariance, atol=1e-8)


def test_two_exponentials_have_the_exponential_integral_as_partition_function():
    joint = Joint(["exponential"] * 2, {(0,): -1, (1,): -2, (0, 1): -0.5})
    assert np.exp(joint.compute_log_partition()) == pytest.approx(2 * np.exp(4) * special.exp1(4))


def test_pairwise_reads_blocks_from_the_matrix():
    weights = np.array([[0, 0, 0.5], [0, 0, -1.0], [0.5, -1.0, 0]])
    joint = Joint.from_pairwise(
        [family("categorical", levels=3), "ising"], [0.1, 0.2, 0.3], weights
    )
    x = np.array([[0, 1], [1, -1], [2, 1.0]])
    np.testing.assert_allclose(
        joint.compute_log_unnormalised(x), [0.3, 0.1 - 0.3 - 0.5, 0.2 + 0.3 - 1]
    )


@pytest.mark.parametrize("joint", MODELS.values(), ids=MODELS)
def test_conditionals_are_slices_of_the_joint(joint):
    x = joint.sample_gibbs(rows=1, sweeps=3)
    for r, node in enumerate(joint.families):
        points, weights = node.make_grid(reach=100)
        line = x.repeat(len(points), 0)
        line[:, r] = points
        slice_ = joint.compute_log_unnormalised(line)
        expected = slice_ - special.logsumexp(slice_, b=weights)
        np.testing.assert_allclose(joint.compute_log_conditional(r, line), expected, atol=1e-7)


@pytest.mark.parametrize("joint", MODELS.values(), ids=MODELS)
def test_gibbs_matches_exact_moments(joint):
    mean, covariance = joint.compute_moments()
    centred = joint.compute_statistics(joint.sample_gibbs(CHAINS, sweeps=40)) - mean
    products = centred[:, :, None] * centred[:, None] - covariance
    # The chains are independent. Of about 70 distinct errors, one passes 4.5 once in 2,000 seeds.
    for errors in (centred, products):
        assert (abs(errors.mean(0)) < 4.5 * errors.std(0) / CHAINS**0.5).all()
