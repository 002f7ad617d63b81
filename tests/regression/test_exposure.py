"""The exposure is an offset of count nodes, and a covariate of the others."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import mgm_bayes as mgm
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design


def build_cohort(row_count=800):
    """Follow-up ends at death, whose rate triples with each unit of dose."""
    rng = np.random.default_rng(0)
    dose = rng.normal(size=row_count)
    survival = rng.exponential(3.0**-dose)
    return pd.DataFrame({"dose": dose, "death": 1 * (survival < 1), "years": survival.clip(max=1)})


def build_counts(column_count=4, row_count=1500):
    """Overdispersed counts that share only their depth."""
    rng = np.random.default_rng(0)
    depth = rng.lognormal(1.5, 0.8, row_count)
    counts = rng.poisson(depth[:, None] * rng.gamma(2, 1, (row_count, column_count)))
    return pd.DataFrame(counts).add_prefix("gene").assign(depth=depth)


def test_a_rate_ratio_matches_poisson_regression_with_an_offset():
    cohort = build_cohort()
    fit = mgm.fit(cohort, {"death": "poisson"}, exposure="years", curves=False, max_sweeps=48)
    expected = sm.Poisson(cohort.death, sm.add_constant(cohort.dose), exposure=cohort.years)
    expected = expected.fit(disp=False)
    estimate = np.log(fit.effects("death").estimate.item())
    assert estimate == pytest.approx(expected.params.dose, abs=expected.bse.dose)


@pytest.mark.parametrize("seed", range(3))
def test_a_count_is_no_proxy_for_the_exposure_of_a_treatment_effect(seed):
    rng = np.random.default_rng(seed)
    years, treated = rng.lognormal(0, 0.8, 1000), rng.integers(2, size=1000)
    events, other = rng.poisson(years * [3 * 2.0**treated, np.full(1000, 5)])
    frame = pd.DataFrame({"treated": treated, "events": events, "other": other, "years": years})
    fit = mgm.fit(frame, {"events": "poisson", "other": "poisson"}, exposure="years")
    assert fit.edge_probability.loc["treated", "events"] > 0.95
    assert fit.edge_probability.loc["treated", "other"] < 0.5
    assert fit.edges().curved.max() < 0.5


@pytest.mark.parametrize(
    ("count_nodes", "expected"),
    [(1, [False, True, True, False]), (3, [True, True, True, False])],
)
def test_which_nodes_have_the_exposure_as_a_covariate(count_nodes, expected):
    frame = build_counts(3).assign(event=lambda table: 1 * (table.gene0 > 9))
    families = {f"gene{k}": "poisson" for k in range(count_nodes)} | {"event": "poisson"}
    design = Design(prepare(frame, families, exposure="depth"))
    for covariate in range(design.node_count, design.column_count):
        assert design.mask.allowed[covariate, : design.node_count].tolist() == expected


def test_a_negative_binomial_that_grows_with_the_exposure_is_refused():
    with pytest.raises(mgm.InputError, match=r"'gene0' grows with the exposure.*Remove the column"):
        prepare(build_counts(), {"gene0": "negative_binomial"}, exposure="depth")
    unrelated = build_counts().assign(depth=lambda table: table.depth.to_numpy()[::-1])
    table = prepare(unrelated, {"gene0": "negative_binomial"}, exposure="depth")
    assert table.nodes[0].family.name == "negative_binomial"


def test_the_remedy_leaves_independent_counts_unconnected():
    assert not mgm.fit(build_counts(), exposure="depth", max_sweeps=48).edges().selected.any()


def test_no_warning_recommends_a_negative_binomial_with_an_exposure():
    (with_exposure,) = prepare(build_counts(), {"gene0": "poisson"}, exposure="depth").notes
    assert "undeclared" in with_exposure and "negative_binomial" not in with_exposure
    without = prepare(build_counts(), {"gene0": "poisson"}).notes
    assert "negative_binomial" in " ".join(without)
