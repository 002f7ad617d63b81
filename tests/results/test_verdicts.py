"""Verdicts, the `negligible` column and false discovery rates agree with the selected edges."""

import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes.results import evidence
from tests.synthetic_fits import replace_posterior


@pytest.fixture(scope="module")
def fit():
    """a - b is strong and c - d is slight. The prior favours a - b, and the null pair e - f."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 6)), columns=list("abcdef"))
    table["b"] += table.a
    table["d"] += 0.06 * table.c
    prior = mgm.SpikeSlab(edges={("a", "b"): 0.999, ("e", "f"): 0.999})
    return mgm.fit(table, "gaussian", prior=prior, curves=False, max_sweeps=48)


def get_edge(fit, source, target, **options):
    return fit.edges(**options).set_index(["source", "target"]).loc[source, target]


def test_a_slight_edge_is_present_and_negligible(fit):
    edge = get_edge(fit, "c", "d")
    assert edge.evidence == "present" and edge.negligible
    assert not get_edge(fit, "c", "d", min_weight=0.02).negligible
    assert not get_edge(fit, "a", "b").negligible


def test_only_an_unselected_negligible_edge_is_absent(fit):
    assert get_edge(fit, "e", "f").selected
    assert get_edge(fit, "e", "f").evidence == "inconclusive"
    edges = fit.edges()
    assert (edges.evidence == "absent").any()
    assert (edges.evidence == "absent").equals(edges.negligible & ~edges.selected)


def test_the_resolution_limit_does_not_downgrade_a_strong_edge(fit):
    edge = get_edge(fit, "a", "b")
    assert (edge.evidence, edge.bayes_factor) == ("present", evidence.THRESHOLD)


def test_the_resolution_limit_is_raised_only_as_far_as_the_estimate_supports():
    probability, mcse = np.array([[1, 1, 0.9998, 0.9995], [0, 0.002, 0, 0]])
    factors = evidence.compute_bayes_factors(probability, mcse, np.full(4, 0.999), sweeps=200)
    np.testing.assert_allclose(factors, [10, 1, 5, 2], rtol=0.01)


def test_fdr_is_not_padded_with_improbable_pairs(fit):
    upper = np.triu(np.ones((6, 6)), 1)
    upper[0, 1:4] = 0.6, 0.4, 0.01
    listed = replace_posterior(fit, probability=upper + upper.T).edges(fdr=0.2)
    assert listed.probability.tolist() == [1] * 12 + [0.6]
