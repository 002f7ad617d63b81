"""Predictions, predictability and model checks, on tables whose conditionals are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mgm_bayes as mgm
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from tests.fixed_draws import fit_from_draws

QUICK = {"chains": 2, "max_sweeps": 200}
TRAINING, HELD_OUT = 500, 3000
NUMERIC = ["x", "y", "z", "noise"]


def simulate(rows, seed):
    """A chain x - y - z, in which "kind" shifts x and "flag" shifts z."""
    rng = np.random.default_rng(seed)
    x, y, z, noise = rng.standard_normal((4, rows))
    kind, flag = rng.integers(3, size=rows), rng.integers(2, size=rows)
    x += kind
    y += x
    z += y + flag
    labels = {"kind": np.array(["p", "q", "r"])[kind], "flag": np.array(["no", "yes"])[flag]}
    frame = pd.DataFrame({"x": x, "y": 100 + 10 * y, "z": z, "noise": noise} | labels)
    return frame.set_axis([f"row {number}" for number in range(rows)])


@pytest.fixture(scope="module")
def fit():
    return mgm.fit(simulate(TRAINING, 0), dict.fromkeys(NUMERIC, "gaussian"), **QUICK)


@pytest.fixture(scope="module")
def held():
    return simulate(HELD_OUT, 1)


def is_covered(predicted, truth):
    return (predicted.lower <= truth) & (truth <= predicted.upper)


def test_intervals_cover_held_out_rows(fit, held):
    predicted = fit.predict(held, interval=0.9)
    assert 0.87 < np.mean([is_covered(predicted[name], held[name]) for name in NUMERIC]) < 0.93
    assert is_covered(predicted["flag"], held.flag).mean() > 0.9
    assert predicted["kind"].lower.isna().all()


def test_predictions_keep_the_index_and_labels_and_repeat(fit, held):
    predicted = fit.predict(held)
    assert predicted.index.equals(held.index) and list(predicted) == list(held)
    assert set(predicted.kind) == {"p", "q", "r"}
    pd.testing.assert_frame_equal(predicted, fit.predict(held))
    pd.testing.assert_frame_equal(predicted[:3], fit.predict(held.iloc[:3, ::-1]))
    assert fit.predict(held[:0]).shape == (0, 6) and len(fit.predict()) == TRAINING


def test_class_probabilities_are_calibrated(fit, held):
    chances = fit.predict_proba(held)
    np.testing.assert_allclose(chances["kind"].sum(axis=1), 1, rtol=1e-5)
    assert (chances["kind"].idxmax(axis=1) == fit.predict(held).kind).all()
    likely = chances["flag", "yes"] > 0.5
    error = 3 * (0.25 / (TRAINING / 2) + 0.25 / likely.sum()) ** 0.5
    stated = chances["flag", "yes"][likely].mean()
    assert (held.flag[likely] == "yes").mean() == pytest.approx(stated, abs=error)


def test_a_missing_predictor_widens_the_interval_and_leaks_nothing(fit, held):
    gappy = held.assign(y=np.nan)
    predicted, complete = fit.predict(gappy, interval=0.9), fit.predict(held, interval=0.9)
    assert np.mean([is_covered(predicted[name], held[name]) for name in "xyz"]) == pytest.approx(
        0.9, abs=0.03
    )
    z = predicted["z"]
    assert (z.upper - z.lower).mean() > 1.2 * (complete["z"].upper - complete["z"].lower).mean()
    # Given x and the flag, z has a deviation of sqrt(2); filling y with its mean gives 1.9.
    assert (z.prediction - held.z).std() == pytest.approx(2**0.5, rel=0.06)
    np.testing.assert_allclose(fit.predict(gappy.assign(z=0.0)).z, z.prediction)


def test_bad_rows(fit, held):
    with pytest.raises(mgm.InputError, match=r"'kind'.*'s'"):
        fit.predict(held.assign(kind="s"))
    with pytest.raises(mgm.InputError, match="'z'"):
        fit.predict(held.drop(columns="z"))
    with pytest.raises(mgm.InputError, match="folds is 1"):
        fit.predictability(folds=1)


def test_predictability(fit, held):
    truth = 1 - 1 / (3 + 2 / 3 + 1 / 4)  # z has a conditional variance of 1
    for table in (fit.predictability(held), fit.predictability(folds=3, max_sweeps=100)):
        assert table.at["z", "predictability"] == pytest.approx(truth, abs=0.06)
        assert table.at["noise", "predictability"] < 0.01
        assert table.at["flag", "accuracy"] > 0.6 and table.at["y", "measure"] == "R²"
    assert (table.rows == TRAINING).all()


def test_predictive_checks_pass_a_right_model_and_flag_a_wrong_one(fit):
    assert (fit.predictive_checks().p_value < 0.01).sum() <= 1
    values = fit.table.values.copy()
    values[:, 3] = np.random.default_rng(0).exponential(size=TRAINING) - 1
    design = Design(replace(fit.table, values=values), fit.design.splines)
    skewed = mgm.Fit(design, fit.prior, fit.posterior)
    checks = skewed.predictive_checks().set_index(["column", "statistic"])
    assert checks.p_value["noise", "skewness"] < 0.01


def test_loo_accepts_the_log_likelihood(fit):
    import arviz

    loo = arviz.loo(fit.to_arviz(log_likelihood=["z"]), pointwise=True)
    assert loo.n_data_points == TRAINING and loo.pareto_k.max() < 0.7
    per_cell = fit.log_likelihood(["z"]).mean()
    entropy = stats.norm(scale=1 / fit.table.nodes[2].scale).entropy()
    assert per_cell == pytest.approx(-entropy, abs=3 * (0.5 / TRAINING) ** 0.5)


def make_point_mass_fit(frame, families, slope, **roles):
    """A fit whose posterior is one point: the second column depends on the first."""
    design = Design(prepare(frame, families, **roles))
    mean = np.zeros((design.feature_count, design.response_count))
    mean[0, design.get_feature_slice(1)] = slope
    coding = design.standardizers[1]
    eta = design.get_offset(1, design.table.log_exposure) + coding.basis.T @ (
        mean[:, design.get_feature_slice(1)].T @ design.compute_features()
    )
    return fit_from_draws(design, mean[None]), eta


DISTRIBUTIONS = {
    "poisson": (stats.poisson(4), lambda eta: stats.poisson(np.exp(eta[0]))),
    "binomial(9)": (stats.binom(9, 0.4), lambda eta: stats.binom(9, special.expit(eta[0]))),
    "gamma(3)": (stats.gamma(3), lambda eta: stats.gamma(3, scale=-1 / eta[0])),
    "chi_squared": (stats.chi2(5), lambda eta: stats.chi2(2 * eta[0] + 2)),
    "beta": (stats.beta(3, 5), lambda eta: stats.beta(*eta + 1)),
    "negative_binomial(2)": (stats.nbinom(2, 0.3), lambda eta: stats.nbinom(2, -np.expm1(eta[0]))),
}


def simulate_two_columns(name):
    rng = np.random.default_rng(0)
    y = DISTRIBUTIONS[name][0].rvs(60, random_state=rng)
    return pd.DataFrame({"x": rng.standard_normal(60), "y": y}), {"x": "gaussian", "y": name}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_means_and_densities_match_scipy(name):
    frame, families = simulate_two_columns(name)
    fit, eta = make_point_mass_fit(frame, families, 0.2)
    exact = DISTRIBUTIONS[name][1](eta)
    np.testing.assert_allclose(fit.predict().y, exact.mean(), rtol=1e-5)
    density = exact.logpmf if fit.families["y"].step else exact.logpdf
    np.testing.assert_allclose(fit.log_likelihood("y")[0, 0, :, 0], density(frame.y), rtol=1e-8)


def test_listed_and_simulated_intervals_match_scipy():
    fit, eta = make_point_mass_fit(*simulate_two_columns("binomial(9)"), 0.2)
    exact = DISTRIBUTIONS["binomial(9)"][1](eta)
    np.testing.assert_array_equal(fit.predict(interval=0.9)["y"].upper, exact.ppf(0.95))
    fit, eta = make_point_mass_fit(*simulate_two_columns("gamma(3)"), 0.2)
    exact, found = DISTRIBUTIONS["gamma(3)"][1](eta), fit.predict(interval=0.9)["y"]
    mass = exact.cdf(found.upper) - exact.cdf(found.lower)
    assert mass.mean() == pytest.approx(0.9, abs=0.001 + 4 * (0.09 / 1000 / 60) ** 0.5)


def test_a_row_beyond_the_domain_gets_a_finite_prediction():
    fit, _ = make_point_mass_fit(*simulate_two_columns("gamma(3)"), 0.2)
    found = fit.predict(pd.DataFrame({"x": [0, 100, 1e6], "y": 1.0}), interval=0.9)["y"]
    assert np.isfinite(found).all(axis=None) and (found > 0).all(axis=None)
    assert found.prediction[0] < found.prediction[1] == pytest.approx(found.prediction[2], rel=0.01)


def test_counts_scale_with_the_exposure():
    frame, families = simulate_two_columns("poisson")
    fit, _ = make_point_mass_fit(
        frame.assign(depth=np.linspace(1, 2, 60)), families, 0.2, exposure="depth"
    )
    found = fit.predict(pd.DataFrame({"x": 0.0, "y": 1, "depth": [1.0, 3.0]})).y
    assert found[1] == pytest.approx(3 * found[0])


def test_the_lasso_predicts_too(held):
    lasso = mgm.fit_lasso(simulate(TRAINING, 0), dict.fromkeys(NUMERIC, "gaussian"), 0.02)
    assert (lasso.predict(held).z - held.z).std() == pytest.approx(1, rel=0.06)
    assert (lasso.predict_proba(held)["kind"].idxmax(axis=1) == lasso.predict(held).kind).all()
    truth = 1 - 1 / (3 + 2 / 3 + 1 / 4)
    for table in (lasso.predictability(held), lasso.predictability(folds=3)):
        assert table.at["z", "predictability"] == pytest.approx(truth, abs=0.06)
        assert table.at["noise", "predictability"] < 0.01


def test_a_cell_that_never_applies_is_predicted_as_missing():
    rng = np.random.default_rng(0)
    smokes = np.arange(60) % 2 == 1
    frame = pd.DataFrame({"smokes": smokes, "packs": rng.normal(9, 1, 60)})
    frame["filter"] = rng.choice(["with", "without"], 60)
    frame.loc[~smokes, ["packs", "filter"]] = np.nan
    frame.loc[1, "packs"] = np.nan  # applies, but was not answered
    fit, _ = make_point_mass_fit(frame, None, 0.0)
    for found in (fit.predict(), fit.predict(frame, interval=0.9), fit.predict_proba(frame)):
        assert found["smokes"].notna().all(axis=None)
        follow_ups = found.loc[:, found.columns.get_level_values(0) != "smokes"]
        assert (~smokes == follow_ups.isna().T).all(axis=None)
