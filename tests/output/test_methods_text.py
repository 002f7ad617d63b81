"""The summary and the methods report the user's table, each network's run, and what ran."""

from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
import pytest

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.cli import output
from mgm_bayes.output import input_counts
from mgm_bayes.pipeline import prepare
from tests.diaries import NAMES as STATE_NAMES
from tests.diaries import simulate_diary
from tests.output.synthetic_results import NAMES, build_slight_edge_fit
from tests.synthetic_fits import make_synthetic_fit, make_synthetic_panel_fit, replace_posterior

SUBJECT_COUNT, OCCASION_COUNT = 20, 10


def test_counts_are_of_the_input_table(tmp_path):
    frame = simulate_diary(SUBJECT_COUNT, OCCASION_COUNT)
    frame["age"] = np.repeat(np.linspace(20, 60, SUBJECT_COUNT), OCCASION_COUNT)
    frame.loc[::25, STATE_NAMES] = np.nan
    frame.loc[1:3, "a"] = np.nan
    fit = mgm.fit(frame, subject="subject", time="day", curves=False, chains=2, max_sweeps=24)
    missing = frame[STATE_NAMES].isna()
    methods = fit.methods()
    assert "200 rows of 7 variables" in methods
    assert f"{missing.sum().sum()} of {missing.size:,} cells were missing" in methods
    assert f"{missing.all(axis=1).sum()} rows had no observed variable" in methods
    for false_claim in ("Every row was used", "Left out 'age'", "trend in day"):
        assert false_claim not in methods
    fit.save(tmp_path / "fit.nc", rows=False)
    assert f"of {missing.size:,} cells" in mgm.load(tmp_path / "fit.nc").methods()


def test_each_network_reports_its_own_stopping_rule():
    fit = make_synthetic_panel_fit(NAMES)
    between = replace_posterior(fit.between, run={"converged": False, "sweeps": 96})
    get_network(fit).other_networks["between"] = get_network(between)
    for text in (fit.methods(), fit.summary(), repr(fit)):
        within_text, _, between_text = " ".join(text.split()).partition("Network between subjects:")
        assert (
            get_network(fit).describe_stopping()
            in within_text.partition("Network within an occasion:")[2]
        )
        assert get_network(between).describe_stopping() in between_text
    assert "2 chains of 96 sweeps" in fit.methods().partition("Network between subjects:")[2]


@pytest.mark.parametrize(
    ("sampler", "cited", "omitted"), [("gibbs", "numba", "numpyro"), ("nuts", "numpyro", "numba")]
)
def test_only_libraries_that_ran_are_cited(sampler, cited, omitted):
    methods = replace_posterior(make_synthetic_fit(NAMES), run={"sampler": sampler}).methods()
    assert f"{cited} {version(cited)}" in methods
    assert omitted not in methods
    assert ("jax" in methods) == (sampler == "nuts")


def test_verdict_counts_exclude_dropped_columns_and_forbidden_pairs():
    table = prepare(simulate_diary(4, 10)[list("abcd")].assign(constant=1))
    fit = make_synthetic_fit(table.nodes, table=table)
    assert "6 fitted pairs" in fit.methods()
    prior = fit.posterior.prior_probability.copy()
    prior[2, 3] = prior[3, 2] = 0
    assert "5 fitted pairs" in replace_posterior(fit, prior_probability=prior).methods()


def test_a_certain_negligible_edge_is_present_but_slight():
    fit = build_slight_edge_fit()
    assert "sad -- worry (present but slight)" in fit.summary()
    assert "pain -- sleep (" not in fit.summary()
    assert "2 selected (2 present and 0 inconclusive)" in fit.methods()
    assert "19 not selected (19 absent and 0 inconclusive)" in fit.methods()
    assert "1 was present but slight" in fit.methods()


def test_the_edge_file_of_a_later_lag_is_protected_and_reported_as_stale(tmp_path):
    (path := tmp_path / "edges-lagged-2.csv").write_text("a,b\n")
    assert output.find_stale_files(tmp_path, []) == [path.name]
    with pytest.raises(mgm.InputError, match="would overwrite the table"):
        output.validate_paths(path, tmp_path, None)


def test_the_cell_count_excludes_hidden_factors_and_the_exposure():
    generator = np.random.default_rng(0)
    frame = simulate_diary(10, 10)[STATE_NAMES].assign(hours=generator.uniform(1, 5, 100))
    frame["visits"] = generator.poisson(3 * frame["hours"])
    frame.loc[:4, "a"] = np.nan
    table = prepare(frame, exposure="hours", hidden=1)
    assert len(table.covariates) >= 2
    network = SimpleNamespace(table=table, other_networks={})
    assert "5 of 700 cells" in input_counts.describe_missing_values(network)[0]
