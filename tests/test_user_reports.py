"""Inputs that are known to break tools of this kind, through `mgm.fit`."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mgm_bayes as mgm

ROWS = 300


def simulate_chain(seed=0, rows=ROWS):
    """a - b - c, with d apart."""
    rng = np.random.default_rng(seed)
    a, d, e, f = rng.normal(size=(4, rows))
    return pd.DataFrame({"a": a, "b": 0.7 * a + e, "c": 0.7 * (0.7 * a + e) + f, "d": d})


def make_pairs(*names):
    return {frozenset(name) for name in names}


def get_selected_pairs(fit):
    edges = fit.edges().query("probability > 0.5")
    return make_pairs(*zip(edges.source, edges.target, strict=True))


def get_edge(fit, *names):
    edges = fit.edges()
    return edges[edges.source.isin(names) & edges.target.isin(names)].iloc[0]


def assert_same_within_monte_carlo_error(fit, other):
    for row in fit.edges().itertuples():
        twin = get_edge(other, row.source, row.target)
        assert abs(row.probability - twin.probability) < 5 * np.hypot(row.mcse, twin.mcse) + 0.005
        # Weights have no reported error. A tenth of their interval is 0.4 posterior deviations,
        # or four standard errors at an effective size of 200.
        if row.probability > 0.99:
            assert abs(row.weight - twin.weight) < (row.upper - row.lower) / 10


@cache
def simulate_mixed():
    frame = simulate_chain()
    rng = np.random.default_rng(1)
    frame["smoker"] = np.where(rng.random(ROWS) < expit(-2 * frame.a), "yes", "no")
    logits = np.outer(frame.d, [-1.5, 1.5, 0]) + rng.gumbel(size=(ROWS, 3))
    frame["diet"] = np.array(["fish", "meat", "plants"])[logits.argmax(1)]
    return frame, mgm.fit(frame)


def test_rare_levels_fit_and_are_named():
    frame = simulate_chain().assign(diet=np.resize(["fish", "meat"], ROWS), stroke=0)
    frame.loc[4, "diet"] = "insects"
    frame.loc[[8, 9], "stroke"] = 1
    fit = mgm.fit(frame, max_sweeps=300)
    assert get_selected_pairs(fit) == make_pairs("ab", "bc")
    summary = " ".join(fit.summary().split())
    assert "'diet' has rare levels, which say little: 1 of its 3, in 1 row" in summary
    assert "'stroke' has rare levels, which say little: 1 of its 2, in 2 rows" in summary


@pytest.mark.slow
def test_ninety_five_text_levels_keep_their_labels():
    towns = [f"town {number}" for number in range(95)]
    frame = simulate_chain(rows=380)[["a", "b"]].assign(town=np.resize(towns, 380))
    fit = mgm.fit(frame, max_sweeps=100)
    assert set(fit.table.nodes[2].levels) == set(towns)
    assert get_selected_pairs(fit) == make_pairs("ab")


def test_constant_and_empty_columns_are_named_and_have_no_edges():
    fit = mgm.fit(simulate_chain().assign(planet="Earth", blank=np.nan))
    assert get_selected_pairs(fit) == make_pairs("ab", "bc")
    for name in ("planet", "blank"):
        assert name in fit.summary()
        assert (fit.edge_probability[name] == 0).all()


def test_only_an_edge_without_a_category_has_a_sign(tmp_path):
    _, fit = simulate_mixed()
    assert get_edge(fit, "d", "diet").probability > 0.9
    assert get_edge(fit, "d", "diet").sign == "undefined"
    assert get_edge(fit, "a", "smoker").sign == "negative"
    assert "positive level is 'yes'" in " ".join(fit.summary().split())
    assert fit.to_networkx().edges["d", "diet"]["sign"] == "undefined"
    fit.to_csv(tmp_path / "edges.csv")
    written = pd.read_csv(tmp_path / "edges.csv").set_index(["source", "target"])
    assert written.sign["d", "diet"] == "undefined"


def test_very_different_scales_change_nothing():
    frame, fit = simulate_mixed()
    rescaled = mgm.fit(frame.assign(a=frame.a * 1e-9, b=frame.b * 1e9))
    assert_same_within_monte_carlo_error(fit, rescaled)


def test_the_order_of_columns_and_rows_and_the_labels_of_levels_change_nothing():
    frame, fit = simulate_mixed()
    other = mgm.fit(frame.iloc[::-1, ::-1].replace({"fish": "trout"}), seed=1)
    assert list(other.edge_probability) == list(frame)[::-1]
    assert_same_within_monte_carlo_error(fit, other)


def test_every_row_is_used_when_none_is_complete():
    frame = (simulate_chain(rows=600) > 0).astype(float)
    frame = frame.mask(np.arange(600)[:, None] % 4 == np.arange(4))
    assert frame.dropna().empty
    fit = mgm.fit(frame, max_sweeps=300)
    assert len(fit.table.values) == 600
    assert make_pairs("ab", "bc") <= get_selected_pairs(fit) <= make_pairs("ab", "bc", "ac")


def test_the_coding_of_items_changes_nothing():
    items = simulate_chain().apply(lambda x: pd.qcut(x, 4 if x.name in "ac" else 5, labels=False))
    recoded = pd.DataFrame(
        {
            "a": items.a + 1,
            "b": items.b - 2,
            "c": items.c + (items.c >= 2),
            "d": pd.Categorical(items.d, range(-1, 6), ordered=True),
        }
    )
    fit = mgm.fit(items)
    assert get_selected_pairs(fit) == make_pairs("ab", "bc")
    pd.testing.assert_frame_equal(mgm.fit(recoded).edge_probability, fit.edge_probability)


@pytest.mark.parametrize("value", [2.5, -1])
def test_a_count_that_is_not_one_is_refused(value):
    frame = simulate_chain().assign(visits=np.resize([0.0, 1, 4], ROWS))
    frame.loc[17, "visits"] = value
    with pytest.raises(mgm.InputError, match=f"'visits' holds {value} in row 17") as refusal:
        mgm.fit(frame, {"visits": "poisson"})
    assert ("`exposure`" in str(refusal.value)) == (value == 2.5)


@pytest.mark.slow
def test_six_rows_of_two_hundred_columns_are_inconclusive():
    fit = mgm.fit(np.random.default_rng(0).normal(size=(6, 200)), max_sweeps=100)
    evidence = fit.edges().evidence
    assert len(evidence) == 200 * 199 // 2
    assert not (evidence == "absent").any()
    assert (evidence == "inconclusive").mean() > 0.95


def test_covariates_remove_the_edges_that_they_cause():
    rng = np.random.default_rng(0)
    age, male = rng.uniform(20, 80, ROWS), rng.random(ROWS) < 0.5
    noise = pd.DataFrame(rng.normal(size=(ROWS, 4)), columns=list("abcd"))
    frame = noise.assign(a=noise.a + age / 15, b=noise.b + age / 15)
    frame = frame.assign(c=noise.c + 2 * male, d=noise.d + 2 * male)
    assert get_selected_pairs(mgm.fit(frame)) == make_pairs("ab", "cd")
    frame = frame.assign(age=age, sex=np.where(male, "m", "f"))
    adjusted = mgm.fit(frame, covariates=["age", "sex"])
    assert list(adjusted.edge_probability) == list("abcd")
    assert not get_selected_pairs(adjusted)


def test_known_edges_enter_as_prior_probabilities():
    fit = mgm.fit(simulate_chain(), prior=mgm.SpikeSlab(edges={("a", "d"): 1, ("b", "a"): 0}))
    assert fit.edge_probability.loc["a", "d"] == 1
    assert fit.edge_probability.loc["a", "b"] == 0
    assert fit.edge_probability.loc["b", "c"] > 0.9
