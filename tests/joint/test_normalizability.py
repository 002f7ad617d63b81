"""Verdicts for pairs and for whole models, as the installed package gives them."""

import subprocess
import sys

import numpy as np
import pytest

import mgm_bayes as mgm
from mgm_bayes.families import REGISTRY
from mgm_bayes.joint.normalizability import constrained_pairs

FINITE = {"bernoulli", "ising", "categorical", "ordinal", "binomial", "truncated_poisson"}
LINEAR = {"exponential", "gamma", "negative_binomial"}
E, G, P, X = "exponential", "gaussian", "poisson", "chi_squared"
H = 2 * np.log(2)


def get_expected_interaction(a, b):
    if a in FINITE:
        return "free" if b in FINITE | {G, P} else "restricted"
    if (a == G and b not in FINITE | {G}) or (a == X and b in LINEAR | {X, "beta"}):
        return "forbidden"
    return None


def test_every_pair():
    for a in REGISTRY:
        for b in REGISTRY:
            verdict = mgm.check_normalizable(a, b)
            assert verdict.interaction == (
                get_expected_interaction(a, b) or get_expected_interaction(b, a) or "restricted"
            )
            assert bool(verdict) == (verdict.interaction != "forbidden")
            assert verdict.theorem_applies == ({a, b} <= LINEAR | {G, P})
            if verdict.theorem_applies:
                assert verdict.exponents == tuple({G: 2, P: 1}.get(name, 0) for name in (a, b))
                assert verdict.condition_a == (G not in (a, b))
                assert verdict.condition_b == (a == b == G)


def test_a_forbidden_pair_explains_itself_without_heavy_imports():
    script = (
        "import sys, mgm_bayes as mgm; verdict = mgm.check_normalizable('poisson', 'gaussian');"
        "assert 'truncated_poisson' in str(verdict) and r'$\\alpha$' in verdict._repr_markdown_();"
        "assert not {'jax', 'sympy', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    with pytest.raises(mgm.InputError, match="Did you mean 'poisson'"):
        mgm.check_normalizable("poison", G)


def test_constrained_pairs_pair_a_family_with_itself_only_if_repeated():
    found = constrained_pairs([P, "ising", P, mgm.family(G)])
    assert [verdict.families for verdict in found] == [(P, G), (P, P)]


def check_pair(families, intercepts, edges):
    weights = np.zeros((len(intercepts),) * 2)
    for at, weight in edges.items():
        weights[at] = weight
    return mgm.Model(families, intercepts, weights + weights.T).check_normalizable()


def make_triangle(weight):
    return dict.fromkeys([(0, 1), (0, 2), (1, 2)], weight)


@pytest.mark.parametrize(
    ("families", "intercepts", "edges", "normalizable"),
    [
        ([E], [0], {}, False),
        ([G] * 3, [0] * 3, make_triangle(0.5), False),
        ([G] * 3, [0] * 3, make_triangle(-0.9), True),
        ([G, P], [0, 0], {(0, 1): -1e-9}, False),
        ([P, P], [3, 3], {(0, 1): -0.1}, True),
        ([E, "ising"], [-2, 0], {(0, 1): -1.5}, True),
        ([E, "ising", "ising"], [-2, 0, 0], {(0, 1): -1.5, (0, 2): 1.5}, False),
        ([E, "categorical(3)"], [-2, 0, 0], {(0, 1): 1.5, (0, 2): 1.5}, True),
        ([E, "binomial(3)"], [-0.3, 0], {(0, 1): 0.1}, False),
        ([E, E], [0, -1], {(0, 1): -1}, False),
        ([E, "gamma(1.5)"], [0, -1], {(0, 1): -1}, True),
        ([E, "negative_binomial(9)"], [0, -1], {(0, 1): -1}, False),
        ([E] * 3, [0] * 3, make_triangle(-2), True),
        ([E, E, "gamma(1.5)"], [0, 0, -1], {(0, 2): -1, (1, 2): -1}, False),
        ([E] * 14, [0] * 14, {(r, t): -1 for r in range(14) for t in range(r)}, None),
        ([X, P], [0, 4], {(0, 1): 0.95}, True),
        ([X, P], [0, -0.7], {(0, 1): 1}, True),
        ([X, P], [0, -0.69], {(0, 1): 1}, False),
        ([X, X, P], [0, 0, 0], {(0, 2): 0.6, (1, 2): 0.6}, False),
        ([X, "bernoulli"], [-0.5, 0], {(0, 1): -0.5}, False),
        (["beta", P], [0, 0, 0], {(0, 2): 3, (1, 2): -0.1}, False),
        (["beta", E], [0, 0, H - 0.01], {(0, 2): 1, (1, 2): 1}, True),
        (["beta", E], [0, 0, H], {(0, 2): 1, (1, 2): 1}, False),
        (["beta", "gamma(0.4)"], [0, 0, H], {(0, 2): 1, (1, 2): 1}, True),
        (["beta", "gamma(2)"], [0, 1.5, 0], {(0, 2): 1}, True),
        (["beta", "gamma(2)"], [0, 0.5, 0], {(0, 2): 1}, False),
        (["beta", "gamma(2)"], [-1, 0, -1], {(0, 2): 1}, True),
        (["beta", "beta"], [-2, 0, 0, 0], {(0, 2): -1, (0, 3): -1}, True),
        (["beta", "beta"], [-1, 0, 0, 0.5], {(0, 2): -1}, True),
        (["beta", "beta"], [-1, 0, 0, 0], {(0, 2): -1}, False),
    ],
)
def test_whole_models(families, intercepts, edges, normalizable):
    assert check_pair(families, intercepts, edges).normalizable is normalizable


def test_the_offenders_are_named_in_a_large_model():
    edges = {(r, r + 1): 0.1 for r in range(600)} | dict.fromkeys(
        [(200, 201), (201, 202), (200, 202)], 0.7
    )
    verdict = check_pair([G] * 600 + [P], [0] * 601, edges)
    assert verdict.edges == ((599, 600),)
    assert set(verdict.nodes) == {200, 201, 202, 599, 600}
