"""Effects in natural units are those of statsmodels' regressions on the user's own columns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from tests.fixed_draws import fit_from_draws

ROWS = 600
FAMILIES = {"pressure": "gaussian", "visits": "poisson", "ill": "ising", "correct": "binomial(4)"}
FAMILIES |= {"wait": "gamma(3)"}
DEVIATION = 0.7


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=ROWS)
    return pd.DataFrame(
        {
            "pressure": 120 + 10 * (shared + rng.normal(size=ROWS)),
            "visits": rng.poisson(np.exp(1 + 0.3 * shared)),
            "ill": np.where(rng.random(ROWS) < special.expit(shared), "yes", "no"),
            "correct": rng.binomial(4, special.expit(shared / 2)),
            "wait": rng.gamma(3, np.exp(0.1 * shared)),
            "site": np.array(["a", "b", "c"])[rng.binomial(2, special.expit(shared))],
            "grade": 1 + rng.binomial(3, special.expit(shared)),
            "age": 50 + 8 * (shared + rng.normal(size=ROWS)),
        }
    )


def regress(name, frame, predictors):
    """The coefficients of the natural parameter, as (predictors, width)."""
    y, families = frame[name], sm.families
    if name == "site":
        return np.asarray(sm.MNLogit(y, predictors).fit(disp=False).params)
    y, family = {
        "pressure": lambda: (y, families.Gaussian()),
        "visits": lambda: (y, families.Poisson()),
        "ill": lambda: (1.0 * (y == "yes"), families.Binomial()),
        "correct": lambda: (np.c_[y, 4 - y], families.Binomial()),
    }[name]()
    return np.asarray(sm.GLM(y, predictors, family).fit().params)[:, None]


@pytest.mark.parametrize(
    ("name", "measure"),
    [
        ("pressure", "slope"),
        ("visits", "rate ratio"),
        ("ill", "odds ratio"),
        ("correct", "odds ratio"),
        ("site", "odds ratio"),
    ],
)
def test_effects_match_statsmodels(frame, name, measure):
    """The posterior is the maximum likelihood on the features, and half and 1.5 times it."""
    design = Design(prepare(frame, FAMILIES, covariates=["age"]))
    node = list(frame).index(name)
    used = design.feature_terms != node
    natural = regress(name, frame, design.compute_features()[used].T)
    natural = natural / {"ill": 2, "pressure": design.table.nodes[0].scale * DEVIATION}.get(name, 1)
    best = np.zeros((design.feature_count, design.response_count))
    best[used, design.get_feature_slice(node)] = natural @ np.linalg.inv(
        design.standardizers[node].basis
    )
    fit = fit_from_draws(design, np.multiply.outer([0.5, 1, 1.5], best))
    fit.posterior.parameters[:, 0, 0] = np.log(DEVIATION)

    others = frame.drop(columns=name)
    plain = [pd.get_dummies(others[[c]], drop_first=True, dtype=float) for c in others]
    expected = regress(name, frame, sm.add_constant(pd.concat(plain, axis=1)))[1:].ravel()
    found = fit.effects(name, interval=0.5)
    assert set(found.measure) == {measure} and found.role.iloc[-1] == "covariate"
    linear = np.asarray if measure == "slope" else np.log
    np.testing.assert_allclose(linear(found.estimate), expected, rtol=1e-5)
    np.testing.assert_allclose(linear(found.upper), expected + abs(expected) / 4, rtol=1e-5)


def link(frame, families, shape, curves=False):
    """A fit in which the second column's responses follow `shape` as well as they can."""
    design = Design(prepare(frame, families))
    design = design.with_splines() if curves else design
    used = design.mask.allowed[design.feature_terms, 1]
    best = np.zeros((1, design.feature_count, design.response_count))
    best[0, used, 1] = np.linalg.lstsq(design.compute_features()[used].T, shape)[0]
    return fit_from_draws(design, best)


def test_a_bounded_family_has_the_ratio_of_its_predicted_means(frame):
    fit = link(frame[["age", "wait"]], {"wait": "gamma(3)"}, (frame.age - frame.age.mean()) / 100)
    low, high = fit.predict(
        pd.DataFrame({"age": frame.age.mean() + np.r_[-0.5, 0.5], "wait": 1})
    ).wait
    found = fit.effects("wait").iloc[0]
    assert found.measure == "ratio of means" and high / low > 1.005
    assert np.log(found.estimate) == pytest.approx(np.log(high / low), rel=1e-3)


def test_recoded_columns_keep_the_users_units_between_their_quartiles(frame):
    logs = (frame[["age", "pressure"]] - frame[["age", "pressure"]].mean()) / 15
    skewed = np.exp(logs) * [1000, 5]
    scores = prepare(skewed).values
    found = link(skewed, None, 0.5 * scores[:, 0]).effects("pressure").iloc[0]
    low, high = skewed.quantile([0.25, 0.75]).to_numpy()
    # Half a normal score for each; the quartiles' definitions differ by one row in 600.
    assert found.estimate == pytest.approx(0.5 * (high - low)[1] / (high - low)[0], rel=0.02)
    assert found.per.startswith("unit, on average from") and found.of.startswith("the median")


def test_a_u_shape_falls_and_then_rises(frame):
    pair, shape = frame[["age", "pressure"]], abs(frame.age - frame.age.median()) / 10
    fit = link(pair, dict.fromkeys(pair, "gaussian"), shape, curves=True)
    slope = fit.table.nodes[1].scale / 10
    # A spline of three bends rounds the corner off.
    np.testing.assert_allclose(fit.effects("pressure").estimate, [-slope, slope], rtol=0.15)
    assert fit.effects("age").estimate.tolist() == [0]
