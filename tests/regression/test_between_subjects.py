"""The between-subject network with balanced columns, time-varying covariates and an exposure."""

import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.repeated.networks import build_designs

SUBJECT_COUNT, OCCASION_COUNT = 400, 4
NODES = list("abc")
TOLERANCE = 4 / np.sqrt(SUBJECT_COUNT)
"""Four standard errors of a null partial correlation."""
SHORT_RUN = {"curves": False, "chains": 2, "max_sweeps": 24}


def simulate_panel(rng, intercept_correlation=0.0):
    """Return independent rows around random intercepts, of which only a's and b's may correlate."""
    covariance = np.eye(len(NODES))
    covariance[0, 1] = covariance[1, 0] = intercept_correlation
    intercepts = rng.multivariate_normal(np.zeros(len(NODES)), covariance, SUBJECT_COUNT)
    subject, occasion = np.divmod(np.arange(SUBJECT_COUNT * OCCASION_COUNT), OCCASION_COUNT)
    values = intercepts[subject] + rng.normal(size=(len(subject), len(NODES)))
    return pd.DataFrame(values, columns=NODES).assign(unit=subject), occasion


def build_between_table(frame, families=None, time=False, **roles):
    return build_designs(prepare(frame, families, subject="unit", time=time, **roles))[
        "between"
    ].table


def compute_partial_correlation(table):
    """Return that of the first two nodes, given the other nodes and the covariates."""
    precision = np.linalg.inv(np.corrcoef(table.values.T))
    return -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])


@pytest.mark.parametrize("dropout_fraction", [0, 0.2])
@pytest.mark.parametrize("labels", [[0, 1, 0, 1], [8, 10, 12, 14], ["w", "x", "y", "z"]])
def test_balanced_column_is_excluded_and_its_effect_adds_no_edge(labels, dropout_fraction):
    rng = np.random.default_rng(0)
    frame, occasion = simulate_panel(rng)
    frame["period"] = np.array(labels)[occasion]
    frame[["a", "b"]] += 2.0 * pd.factorize(frame["period"])[0][:, None]
    table = build_between_table(frame[rng.random(len(frame)) >= dropout_fraction])
    assert [node.name for node in table.nodes] == NODES
    assert "between subjects" in table.dropped_columns["period"]
    assert abs(compute_partial_correlation(table)) < TOLERANCE


def test_function_of_time_is_excluded_when_subjects_drop_out():
    rng = np.random.default_rng(0)
    frame, occasion = simulate_panel(rng)
    frame = frame.assign(t=occasion, dose=occasion**2)
    last_occasion = rng.integers(1, OCCASION_COUNT, SUBJECT_COUNT)
    table = build_between_table(frame[occasion <= last_occasion[frame["unit"]]], time="t")
    assert [node.name for node in table.nodes] == NODES


def test_unordered_column_needs_between_subject_variance():
    rng = np.random.default_rng(0)
    frame, _ = simulate_panel(rng)
    labels = np.array(["x", "y", "z"])
    frame["transient"] = labels[rng.integers(3, size=len(frame))]
    frame["persistent"] = labels[np.digitize(frame["c"] + rng.normal(size=len(frame)), [-1, 1])]
    assert [node.name for node in build_between_table(frame).nodes] == [*NODES, "persistent"]


@pytest.mark.parametrize("effect", ["linear", "quadratic", "categorical", "contextual"])
def test_time_varying_covariate_is_adjusted_for(effect):
    rng = np.random.default_rng(0)
    frame, _ = simulate_panel(rng)
    x = rng.normal(size=SUBJECT_COUNT)[frame["unit"]] + rng.normal(size=len(frame))
    category = np.digitize(x, [-0.7, 0.7])
    shift = {
        "linear": 1.5 * x,
        "quadratic": 0.5 * x**2,
        "categorical": 4.0 * (category == 1),
        "contextual": 1.5 * pd.Series(x).groupby(frame["unit"]).transform("mean").to_numpy(),
    }[effect]
    frame[["a", "b"]] += shift[:, None]
    frame["x"] = np.array(["u", "v", "w"])[category] if effect == "categorical" else x
    table = build_between_table(frame, dict.fromkeys(NODES, "gaussian"), covariates=["x"])
    assert [column.name for column in table.covariates] == ["x"]
    assert abs(compute_partial_correlation(table)) < TOLERANCE


@pytest.mark.parametrize("family", [None, "poisson"])
@pytest.mark.parametrize("within_std", [0.0, 0.5])
def test_exposure_is_adjusted_for(family, within_std):
    rng = np.random.default_rng(0)
    frame, _ = simulate_panel(rng)
    log_exposure = rng.normal(3, 0.8, SUBJECT_COUNT)[frame["unit"]]
    frame["hours"] = np.exp(rng.normal(log_exposure, within_std))
    frame[NODES] = rng.poisson(np.exp(0.3 * frame[NODES]).mul(frame["hours"], axis=0))
    table = build_between_table(frame, dict.fromkeys(NODES, family), exposure="hours")
    assert table.exposure == "hours"
    assert abs(compute_partial_correlation(table)) < TOLERANCE


def test_beta_column_has_a_random_intercept():
    frame, _ = simulate_panel(np.random.default_rng(0), intercept_correlation=0.8)
    frame["a"] = 1 / (1 + np.exp(-0.5 * frame["a"]))
    expected = 0.8 / (1 + 1 / OCCASION_COUNT)
    actual = compute_partial_correlation(build_between_table(frame, {"a": "beta"}))
    assert actual == pytest.approx(expected, abs=TOLERANCE)


def test_true_edge_keeps_its_weight_beside_a_balanced_column_and_a_covariate(tmp_path):
    rng = np.random.default_rng(0)
    frame, occasion = simulate_panel(rng, intercept_correlation=-0.6)
    x = rng.normal(size=SUBJECT_COUNT)[frame["unit"]] + rng.normal(size=len(frame))
    frame[["a", "b"]] += (1.5 * x + occasion % 2)[:, None]
    frame = frame.assign(x=x, period=occasion % 2)
    fit = mgm.fit(frame, subject="unit", covariates=["x"], **SHORT_RUN)
    expected = -0.6 / (1 + 1 / OCCASION_COUNT)
    assert fit.between.edge_weight.loc["a", "b"] == pytest.approx(expected, abs=TOLERANCE)
    assert not fit.between.edge_probability["period"].any()
    fit.save(path := tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(mgm.load(path).between.edges(), fit.between.edges())


def test_no_between_network_when_one_column_varies_between_subjects():
    frame, occasion = simulate_panel(np.random.default_rng(0))
    panel = prepare(frame[["unit", "a"]].assign(arm=occasion % 2), None, subject="unit", time=False)
    networks = build_designs(panel)
    assert list(networks) == ["within"]
    assert any("`fit.between`" in note for note in networks["within"].table.notes)
