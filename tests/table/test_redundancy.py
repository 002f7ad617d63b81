"""Which columns are left out as functions of others, and which only look like it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mgm_bayes.pipeline import prepare


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sample_answers(rng, rows=400, columns=7):
    """Five-point items that share a cause."""
    latent = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, columns))
    return pd.DataFrame(np.digitize(latent, [-1.5, -0.5, 0.5, 1.5]) + 1.0).add_prefix("q")


def sample_independent(rng, rows, columns, groups, zeros, decimals, repeats):
    """Measurements that have nothing in common but their groups, zeros or repeated rows."""
    x = rng.lognormal(2, 1, (rows, columns))
    if groups:
        x[:, 1:] = x[np.arange(rows) % groups, 1:]
    x = (x * (rng.random((rows, 1)) >= zeros)).round(decimals)
    picked = {"none": [], "three": [0, 1, 2], "all": np.tile(np.arange(rows), 3)}
    if repeats == "bootstrap":
        return x[rng.integers(rows, size=rows)]
    return np.vstack([x, x[picked[repeats]]])


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(
    st.integers(0, 2**32),
    st.sampled_from([60, 300]),
    st.integers(3, 15),
    st.sampled_from([0, 0, 8, 12, 30]),
    st.sampled_from([0, 0, 0.4, 0.8]),
    st.sampled_from([0, 1, 12]),
    st.sampled_from(["none", "three", "all", "bootstrap"]),
)
def test_no_table_of_independent_columns_loses_one(seed, rows, columns, groups, zeros, places, how):
    x = sample_independent(np.random.default_rng(seed), rows, columns, groups, zeros, places, how)
    assert not prepare(x).dropped_columns


def test_a_site_keeps_its_measurements(rng):
    site = np.arange(240) % 12
    frame = pd.DataFrame(rng.normal(size=(12, 14))[site]).assign(y=rng.normal(size=240))
    table = prepare(frame.assign(site=[f"site {k}" for k in site]))
    assert not table.dropped_columns
    assert "Column 0 is determined by 'site'" in " ".join(table.notes)


def test_a_subject_keeps_their_traits(rng):
    subject = np.arange(600) % 60
    traits = {
        "anxious": rng.integers(10, 30, 60)[subject],
        "male": rng.integers(2, size=60)[subject],
    }
    for who in (subject, [f"P{k}" for k in subject]):
        assert not prepare(
            pd.DataFrame({"who": who, "y": rng.normal(size=600), **traits})
        ).dropped_columns


def test_a_taxon_found_only_beside_another_stays(rng):
    host = rng.random((200, 1)) < 0.06
    counts = rng.negative_binomial(1, 0.01, (200, 40)) * host * (rng.random((200, 40)) < 0.8)
    assert not prepare(counts).dropped_columns


def test_height_and_weight_stay_and_their_index_is_named(rng):
    height, before = rng.normal(170, 9, 900).round(), rng.normal(75, 10, 900).round(1)
    after = (before + rng.normal(2, 6, 900)).round(1)
    frame = pd.DataFrame({"height": height, "before": before, "after": after})
    table = prepare(frame.assign(gain=after - before, bmi=before / height**2 * 1e4))
    assert list(table.dropped_columns) == ["gain"]
    assert "'bmi', 'before', 'height' are close to a formula" in " ".join(table.notes)


@pytest.mark.parametrize(
    "recode",
    [
        lambda x: 6 - x,
        lambda x: x > 3,
        lambda x: x % 2,
        lambda x: x.map({1: 30, 2: 10, 3: 50, 4: 20, 5: 40}),
        lambda x: x.map({1: 5, 2: 15, 3: 35, 4: 75, 5: 150}),
        lambda x: x.map(dict(enumerate("cabbe", 1))),
        np.log,
    ],
)
def test_a_recoded_item_is_left_out(recode, rng):
    items = sample_answers(rng, 120)
    table = prepare(pd.concat([items, items.head(3)]).assign(recoded=lambda t: recode(t.q0)))
    assert list(table.dropped_columns) == ["recoded"]


def insert_outlier(cells, value):
    return cells.mask(cells.index == 17, value)


SCORES = {
    "two decimals": lambda items: items.assign(score=items.mean(axis=1).round(2)),
    "one decimal": lambda items: items.assign(score=items.mean(axis=1).round(1)),
    "whole": lambda items: items.assign(score=items.mean(axis=1).round()),
    "weighted": lambda items: items.assign(score=(items @ np.linspace(-1, 2, 7)).round(1)),
    "small typo": lambda items: items.assign(score=insert_outlier(items.sum(axis=1), 9)),
    "large typo": lambda items: items.assign(score=insert_outlier(items.sum(axis=1), 212)),
    "typo in an item": lambda items: items.assign(
        score=items.sum(axis=1), q2=insert_outlier(items.q2, 33)
    ),
}


@pytest.mark.parametrize("gaps", [0, 0.08])
@pytest.mark.parametrize("kind", SCORES)
def test_a_score_is_left_out(kind, gaps, rng):
    frame = SCORES[kind](sample_answers(rng)).join(
        sample_answers(rng, columns=20).add_prefix("other_")
    )
    table = prepare(frame.mask(rng.random(frame.shape) < gaps))
    assert list(table.dropped_columns) == ["score"]
    assert "'q0', 'q1'" in table.dropped_columns["score"]


@pytest.mark.parametrize("how", ["mean", "sum"])
def test_a_score_of_the_answered_items_is_left_out(how, rng):
    items = sample_answers(rng, columns=10).mask(rng.random((400, 10)) < 0.1)
    assert list(prepare(items.assign(score=items.agg(how, axis=1).round(2))).dropped_columns) == [
        "score"
    ]


def test_a_mean_that_often_falls_midway_is_left_out(rng):
    items = sample_answers(rng, columns=20)
    assert list(prepare(items.assign(score=items.mean(axis=1).round(1))).dropped_columns) == [
        "score"
    ]


def test_subscales_and_their_total_are_left_out(rng):
    items = sample_answers(rng, columns=10)
    first, second = items.iloc[:, :5].sum(axis=1), items.iloc[:, 5:].sum(axis=1)
    frame = items.assign(first=first, second=second, total=((first + second) / 10).round(1))
    assert prepare(frame).dropped_columns.keys() == {"first", "second", "total"}


def test_one_of_a_set_of_dummies_or_rounded_shares_is_left_out(rng):
    dummies = pd.get_dummies(rng.integers(4, size=300)).assign(x=rng.normal(size=300))
    assert len(prepare(dummies).dropped_columns) == 1
    assert len(prepare((100 * rng.dirichlet([3, 4, 5, 6], 300)).round(1)).dropped_columns) == 1


def test_a_close_measurement_is_no_score(rng):
    items = sample_answers(rng)
    coarse = items.assign(score=items.mean(axis=1).round(1))
    close = items.assign(score=(items.mean(axis=1) + rng.normal(0, 0.01, 400)).round(2))
    # The measurement follows the items more closely than the score does.
    assert close.score.corr(items.mean(axis=1)) > coarse.score.corr(items.mean(axis=1))
    table = prepare(close)
    assert not table.dropped_columns
    assert "'q6', 'score' are close to a formula" in table.notes[0]


@pytest.mark.parametrize("decimals", [1, 12])
def test_a_near_copy_stays_and_is_named(decimals, rng):
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    frame = frame.assign(again=frame.b + rng.normal(0, 0.04, 300)).round(decimals)
    table = prepare(frame.mask(rng.random(frame.shape) < 0.15))
    assert not table.dropped_columns
    [note] = table.notes
    assert "'b', 'again' are near-copies" in note
    assert "hide" in note
