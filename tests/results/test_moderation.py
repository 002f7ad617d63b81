"""Comparing groups, and the network at given values of a moderator."""

from dataclasses import replace
from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.results.summaries import interactions
from tests.fixed_draws import fit_from_draws

ROWS, DIFFERENCE = 1500, 0.3


@pytest.fixture(scope="module")
def fit():
    """Both groups have a - b, and the treated have c - d too."""
    rng, parts = np.random.default_rng(0), []
    for arm, extra in {"placebo": 0, "treated": DIFFERENCE}.items():
        weights = np.diag([0.4, 0, extra], 1)
        covariance = np.linalg.inv(np.eye(4) - weights - weights.T)
        rows = rng.multivariate_normal(np.zeros(4), covariance, ROWS)
        parts.append(pd.DataFrame(rows, columns=list("abcd")).assign(arm=arm))
    families = dict.fromkeys("abcd", "gaussian")
    return mgm.fit(pd.concat(parts), families, moderators=["arm"], chains=2, max_sweeps=200)


def test_a_difference_can_be_reported(fit):
    groups, error = fit.compare_groups(), 4 * (2 / ROWS) ** 0.5
    assert groups.differs and groups.evidence == "present" and groups.bayes_factor > 30
    first, *rest = groups.terms.evidence
    assert first == "present" and "present" not in rest and "absent" in rest
    assert "absent" not in set(fit.interactions(min_weight=0.02).evidence)
    edge, overall = groups.weight_differences.iloc[0], groups.strength_differences.iloc[0]
    assert edge.iloc[:4].tolist() == ["c", "d", "treated", "placebo"]
    for found in (edge, overall):
        assert 0 < found.lower < found.difference < found.upper
        assert found.difference == pytest.approx(DIFFERENCE, abs=error)
    assert np.diff(groups.strength.strength) == pytest.approx(overall.difference, abs=0.02)
    for row in groups.weights.query("abs(weight) > 0.1").itertuples():
        assert row.lower < row.weight < row.upper
        assert row.weight == fit.at(arm=row.group).at[row.source, row.target]
    pd.testing.assert_frame_equal(fit.at(), fit.edge_weight)


def test_a_fit_saved_without_its_rows_compares_the_same(fit, tmp_path):
    fit.save(tmp_path / "fit.nc", rows=False)
    loaded = mgm.load(tmp_path / "fit.nc")
    assert loaded.summary() == fit.summary()
    pd.testing.assert_frame_equal(loaded.compare_groups().weights, fit.compare_groups().weights)


def test_a_terms_prior_odds_are_those_that_the_sampler_gave_it(fit):
    probability = np.array([0.5, 0, 0, 0, 0, 0])
    posterior = replace(fit.posterior, triple_probability=probability, triple_mcse=np.zeros(6))
    a, b = Hyperprior(fit.design, fit.prior).rate_shapes
    # Of the other eleven indicators, only the term's second end is ever on.
    expected = (b + 10.5) / (a + 0.5)
    found = interactions.compute_term_bayes_factors(
        get_network(mgm.Fit(fit.design, fit.prior, posterior))
    )[0]
    assert found == pytest.approx(expected)


def test_the_summary_leads_with_what_differs(fit):
    assert fit.summary().split("\n\n")[1].startswith("What differs\n  Some edges differ with 'arm'")
    assert "c -- d is higher in 'treated' than in 'placebo' (present)" in fit.summary()
    assert "Some edges differ" in repr(fit) and "treated" not in fit.methods()


@pytest.mark.parametrize("probability", [[0.001] * 6, [0.9, 0.5, 0.1, 0.01, 0.01, 0.002]])
def test_the_overall_factor_is_the_sum_over_every_set_of_differences(fit, probability):
    posterior = replace(
        fit.posterior, triple_probability=np.array(probability), triple_mcse=np.zeros(6)
    )
    other = mgm.Fit(fit.design, mgm.SpikeSlab(inclusion=0.1), posterior)
    factors = posterior.triple_probability / (1 - posterior.triple_probability) * 9
    np.testing.assert_allclose(interactions.compute_term_bayes_factors(get_network(other)), factors)
    sets = np.array(list(product([0, 1], repeat=6)))[1:]
    chances = np.array([6 / 12 / comb(11, k) for k in sets.sum(1)])  # 6 B(1 + k, 12 - k)
    assert chances.sum() == pytest.approx(0.5)
    expected = 2 * chances @ (factors**sets).prod(1)
    assert other.compare_groups().bayes_factor == pytest.approx(expected, rel=1e-3)
    assert other.compare_groups().differs == (expected > 3)
    assert other.compare_groups().evidence == ("absent" if expected < 0.1 else "present")


@pytest.mark.parametrize("curves", [False, True])
def test_a_continuous_moderator_is_held_on_the_users_scale(curves):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "b", 7])
    frame[7] = 30 + 10 * frame[7]
    design = Design(prepare(frame, dict.fromkeys(frame, "gaussian"), moderators=[7]))
    design = design.with_splines() if curves else design
    drawn = np.zeros((1, design.feature_count, design.response_count))
    drawn[0, [0, 1], [1, 0]], drawn[0, design.product_factors[0], [1, 0]] = 0.2, 0.1
    fit = fit_from_draws(design, drawn)

    def weight(day):
        return 0.2 + 0.1 * (day - frame[7].mean()) / frame[7].std(ddof=0)

    for day in (0, 45.5):
        assert fit.at({7: day}).at["a", "b"] == pytest.approx(weight(day))
    found = fit.compare_groups().weights
    np.testing.assert_allclose(found.group, frame[7].quantile([0.25, 0.75], "nearest"), rtol=1e-5)
    np.testing.assert_allclose(found.lower, weight(found.group), rtol=1e-4)
    chosen = fit.compare_groups(values=[20, 40]).weight_differences
    assert chosen.difference.item() == pytest.approx(weight(40) - weight(20))
    with pytest.raises(mgm.InputError, match="cannot be 'soon'"):
        fit.at({7: "soon"})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.at(arm="treatd"), "Did you mean 'treated'"),
        (lambda fit: fit.at(arm=None), "cannot be None"),
        (lambda fit: fit.at(arm=["placebo", "treated"]), "cannot be"),
        (lambda fit: fit.at(a=1), r"one of \['arm'\]"),
        (lambda fit: fit.at("treated"), "Name the moderator"),
        (lambda fit: fit.compare_groups(values="treated"), "two or more"),
        (lambda fit: fit.interactions(min_weight="big"), "min_weight is 'big'"),
    ],
)
def test_bad_arguments(fit, call, message):
    with pytest.raises(mgm.InputError, match=message):
        call(fit)
