import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.results.summaries.groups import resolve_groups
from tests.synthetic_fits import make_synthetic_fit


@pytest.fixture(scope="module")
def fit():
    """Two cliques of mixed signs, a node that joins either or neither, and one alone."""
    probability = np.zeros((10, 10))
    probability[:4, :4] = probability[4:8, 4:8] = 1
    probability[3, 4], probability[1, 8], probability[5, 8] = 0.6, 0.4, 0.4
    return make_synthetic_fit(list("abcdefghij"), probability=probability)


def test_communities_are_the_cliques(fit):
    assert fit.communities().to_dict() == dict(
        zip("abcdefghij", [1, 1, 1, 1, 2, 2, 2, 2, 3, 4], strict=True)
    )
    assert fit.communities(resolution=50).nunique() == 10


def test_pairs_fall_together_as_often_as_their_edges_allow(fit):
    share = fit.community_probability()
    assert share.loc["e", "g"] > 0.9
    assert share.loc["a", "g"] < 0.1
    assert 0.1 < share.loc["i", "b"] < 0.7
    assert share["j"].tolist() == [0] * 9 + [1]


def test_the_forms_of_groups_agree(fit):
    listed = resolve_groups(get_network(fit), {"Y": ["b", "a"], "X": "e"})
    assert listed.dropna().to_dict() == {"a": "Y", "b": "Y", "e": "X"}
    assert list(listed.cat.categories) == ["Y", "X"]
    for form in ({"a": "Y", "b": "Y", "e": "X", "f": None}, listed):
        pd.testing.assert_series_equal(resolve_groups(get_network(fit), form), listed)
    assert resolve_groups(get_network(fit), "auto").tolist() == fit.communities().tolist()


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"X": ["A"]}, "Did you mean 'a'"),
        ({"X": ["a"], "Y": ["a"]}, "'a' in both 'X' and 'Y'"),
        ({}, "none of"),
        (["a", "b"], "or 'auto'"),
    ],
)
def test_bad_groups_are_named(fit, groups, message):
    with pytest.raises(mgm.InputError, match=message):
        resolve_groups(get_network(fit), groups)
