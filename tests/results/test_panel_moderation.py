"""Moderation tests in repeated measures, for a trait, the time and a time-varying moderator."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mgm_bayes as mgm

SHORT_RUN = {"curves": False, "chains": 2, "max_sweeps": 48}


def simulate_panel(subject_count, occasion_count):
    """Return independent states with random intercepts, a trait `arm`, a `state` and the time."""
    rng = np.random.default_rng(0)
    subject, occasion = np.divmod(np.arange(subject_count * occasion_count), occasion_count)
    frame = pd.DataFrame(rng.normal(size=(len(subject), 5)), columns=["state", *"abcd"])
    frame += 0.5 * rng.normal(size=(subject_count, 5))[subject]
    return frame.assign(arm=subject % 2, unit=subject, t=occasion)


def get_terms(fit):
    terms = fit.interactions()
    members = terms[["moderator", "source", "target"]].astype(str).agg(frozenset, axis=1)
    return dict(zip(members, terms.itertuples(), strict=True))


@pytest.fixture(scope="module")
def fit():
    """`arm` moderates a - b and state - d, `state` moderates c - d, and the time nothing."""
    frame = simulate_panel(120, 8)
    frame["b"] += (frame["arm"] - 0.5) * frame["a"]
    frame["d"] += (0.5 * frame["c"] + frame["arm"] - 0.5) * frame["state"]
    return mgm.fit(frame, subject="unit", time="t", moderators=["state", "arm", "t"], **SHORT_RUN)


@pytest.mark.parametrize(("moderator", "expected"), [("arm", True), ("state", True), ("t", False)])
def test_overall_bayes_factor_follows_the_data(fit, moderator, expected):
    comparison = fit.compare_groups(moderator)
    assert comparison.differs == expected
    assert comparison.bayes_factor > 10 if expected else 0 < comparison.bayes_factor < 1


@pytest.mark.parametrize("members", [("arm", "a", "b"), ("state", "arm", "d")])
def test_term_weight_averages_only_the_regressions_that_exist(fit, members):
    """A trait has no regression, so counting one would put zeros in a third of the draws."""
    term = get_terms(fit)[frozenset(members)]
    assert term.evidence == "present"
    assert 0.1 < term.lower < term.weight < term.upper


def test_forbidden_pair_keeps_its_term_out_of_the_test():
    frame = simulate_panel(60, 8).drop(columns=["state", "t"])
    frame["b"] += frame["arm"] * frame["a"]
    prior = mgm.SpikeSlab(edges={("c", "d"): 0})
    fit = mgm.fit(frame, subject="unit", moderators=["arm"], prior=prior, **SHORT_RUN)
    assert fit.compare_groups().bayes_factor > 10
    assert get_terms(fit)[frozenset(("arm", "c", "d"))].bayes_factor == 1


def test_two_occasions_give_no_evidence_on_a_time_varying_moderator():
    """The product of two centered columns is then constant within each subject."""
    frame = simulate_panel(4000, 2).drop(columns=["state", "arm"]).rename(columns={"t": "drug"})
    frame["b"] += frame["drug"] * frame["a"]
    fit = mgm.fit(frame, subject="unit", moderators=["drug"], **SHORT_RUN)
    assert 1 / 3 < fit.compare_groups().bayes_factor < 3
    assert (fit.interactions()["evidence"] == "inconclusive").all()


def test_random_slopes_do_not_pass_for_moderation_by_a_trait():
    """The arms' sample mean slopes differ by 0.25, which is 1.2 standard errors over subjects."""
    frame = simulate_panel(24, 100).drop(columns=["state", "t"])
    slopes = 0.5 * stats.norm.ppf((np.arange(12) + 0.5) / 12)[frame["unit"] // 2]
    deviations = frame["a"] - frame.groupby("unit")["a"].transform("mean")
    frame["b"] += (slopes + 0.25 * frame["arm"]) * deviations
    fit = mgm.fit(frame, subject="unit", moderators=["arm"], **SHORT_RUN)
    assert get_terms(fit)[frozenset(("arm", "a", "b"))].probability < 0.5
