"""Pairs and the predictor mask, for each way in which regressions can estimate a pair."""

import numpy as np
import pytest

from mgm_bayes.regression.mask import PredictorMask
from mgm_bayes.regression.pairs import Pairs
from mgm_bayes.regression.terms import Kind, Product, Term

NODEWISE = np.array([[1.0, 2, 4], [6, 3, 8], [10, 12, 5]])
UNDIRECTED = Pairs(3)
LAGGED = Pairs(3, is_lagged=True)
TIERED = Pairs(3, tiers=np.array([1, 1, 0]))
TARGETED = Pairs(3, has_regression=np.array([True, False, False]))
TERMS = [Term(Kind.NEIGHBOUR, (node,), 1, True) for node in range(3)]


@pytest.mark.parametrize(
    ("pairs", "listed", "values", "directed"),
    [
        (UNDIRECTED, [(0, 1), (0, 2), (1, 2)], [4, 7, 10], [False] * 3),
        (LAGGED, list(np.ndindex(3, 3)), NODEWISE.ravel().tolist(), [True] * 9),
        (TIERED, [(0, 1), (2, 0), (2, 1)], [4, 10, 12], [False, True, True]),
        (TARGETED, [(1, 0), (2, 0)], [6, 10], [False] * 2),
    ],
)
def test_each_edge_is_listed_once_with_the_mean_of_its_estimates(pairs, listed, values, directed):
    sources, targets = np.nonzero(pairs.listed_mask)
    assert list(zip(sources, targets, strict=True)) == listed
    assert pairs.count == len(listed)
    assert pairs.is_directed(sources, targets).tolist() == directed
    edges = pairs.symmetrize_estimates(NODEWISE)
    assert edges[sources, targets].tolist() == values
    for (a, b), value in zip(listed, values, strict=True):
        assert np.mean([NODEWISE[entry] for entry in pairs.list_estimates(a, b)]) == value

    grid = np.indices((3, 3))
    is_fitted = pairs.is_fitted(*grid)
    assert np.array_equal(pairs.mirror_listed(edges * pairs.listed_mask), edges * is_fitted)
    indices = pairs.get_flat_index(*grid)[is_fitted]
    assert pairs.listed_mask.ravel()[indices].all()
    assert np.array_equal(edges.ravel()[indices], edges[is_fitted])


def test_mask_allows_only_the_own_and_earlier_tiers():
    allowed = PredictorMask.from_pairs(TIERED, TERMS, 3).allowed
    assert allowed.astype(int).tolist() == [[0, 1, 0], [1, 0, 0], [1, 1, 0]]


def test_forbidden_pair_loses_its_edge_and_its_products():
    mask = PredictorMask.from_pairs(UNDIRECTED, [*TERMS, Product(Kind.PRODUCT, (0, 1), 1, True)], 3)
    is_forbidden = np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0]], bool)
    removed = mask.allowed & ~mask.forbid_pairs(is_forbidden).allowed
    assert np.argwhere(removed).tolist() == [[0, 2], [2, 0], [3, 2]]
