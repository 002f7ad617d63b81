"""Covariates and the exposure in the within-subject and lagged networks."""

import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.repeated.networks import build_designs
from mgm_bayes.regression.terms import Kind
from reference import repeated

SHORT_RUN = {"curves": False, "chains": 2, "max_sweeps": 24}


def simulate_series(row_count):
    """Return independent autoregressions, each shifted by the current value of `x`."""
    rng = np.random.default_rng(0)
    states, x = rng.normal(size=(row_count, 3)), rng.normal(size=row_count)
    for row in range(1, row_count):
        states[row] += 0.6 * states[row - 1]
    return pd.DataFrame(states + 1.5 * x[:, None], columns=list("abc")).assign(
        x=x, t=range(row_count)
    )


def test_past_of_a_covariate_adds_no_lagged_edge(tmp_path):
    frame = simulate_series(600)
    fit = mgm.fit(frame, time="t", covariates=["x"], **SHORT_RUN)
    edges = fit.lagged.edges().query("probability > 0.95")
    assert sorted(edges["source"].astype(str) + edges["target"].astype(str)) == ["aa", "bb", "cc"]
    fit.save(path := tmp_path / "fit.nc")
    expected = fit.lagged.predict(frame[-5:])
    pd.testing.assert_frame_equal(mgm.load(path).lagged.predict(frame[-5:]), expected)


def test_lagged_covariate_matches_the_reference():
    frame = simulate_series(30).drop(index=10)
    design = build_designs(prepare(frame, None, subject=False, time="t", covariates=["x"]))[
        "lagged"
    ]
    (term,) = design.find_terms(Kind.LAG)
    features = design.compute_features()
    line = features[design.get_feature_slice(design.terms[term].columns[0])]
    expected = repeated.get_lagged_values(line, np.zeros(len(frame)), frame["t"].to_numpy())
    np.testing.assert_allclose(features[design.get_feature_slice(term)], expected, atol=1e-12)


def test_subject_level_of_a_count_does_not_repeat_its_offset():
    rng = np.random.default_rng(0)
    subject = np.arange(100).repeat(8)
    frame = pd.DataFrame(rng.normal(size=(len(subject), 2)), columns=["a", "b"])
    frame = frame.assign(unit=subject, hours=rng.lognormal(1.5, 1, 100)[subject])
    log_rate = 0.2 * frame["a"] + rng.normal(0, 0.5, 100)[subject]
    frame["events"] = rng.poisson(frame["hours"] * np.exp(log_rate))
    fit = mgm.fit(frame, {"events": "poisson"}, subject="unit", exposure="hours", **SHORT_RUN)
    # The Pearson dispersion of 700 degrees of freedom has a standard error of 0.05.
    assert fit.posterior.dispersion[get_network(fit).get_node_index("events")] == pytest.approx(
        1, abs=0.25
    )
