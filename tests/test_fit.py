import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.sampler.run.accumulator import compute_batch_means_error
from tests.tables import CHAIN_ADJACENCY, make_chain_table


@pytest.fixture(scope="module")
def fit():
    return mgm.fit(make_chain_table())


def test_finds_the_chain(fit):
    probability = fit.edge_probability.to_numpy()
    assert probability[CHAIN_ADJACENCY].min() > 0.99
    assert probability[~CHAIN_ADJACENCY].mean() < 0.15
    assert (probability == probability.T).all()
    assert fit.posterior.run["converged"]
    assert fit.posterior.mcse.max() <= fit.posterior.run["tolerance"]


def test_independent_columns_get_no_edges():
    assert mgm.fit(make_chain_table(strength=0)).edges(fdr=0.1).empty


def test_a_seed_fixes_the_result(fit):
    pd.testing.assert_frame_equal(
        mgm.fit(make_chain_table()).edges(), fit.edges(), check_exact=True
    )
    assert not mgm.fit(make_chain_table(), seed=1).edge_probability.equals(fit.edge_probability)


@pytest.mark.slow
def test_the_reported_error_is_the_spread_between_seeds():
    runs = [mgm.fit(make_chain_table(), seed=seed, max_sweeps=96).posterior for seed in range(12)]
    spread = np.var([run.probability[~CHAIN_ADJACENCY] for run in runs], 0, ddof=1).mean()
    reported = np.mean([run.mcse[~CHAIN_ADJACENCY] ** 2 for run in runs])
    # Errors share the inclusion rate's, so the spread may have as few as 11 degrees of freedom.
    assert 0.4 < np.sqrt(spread / reported) < 1.7


def test_chains_that_disagree_count_as_one_observation_each():
    stuck = np.tile(np.array([0.0, 0.0, 1.0, 1.0])[:, None], (8, 1, 1))
    assert compute_batch_means_error(stuck) == pytest.approx(np.std([0, 0, 1, 1], ddof=1) / 2)


def test_a_spent_budget_is_reported():
    short = mgm.fit(make_chain_table(), tolerance=1e-4, max_sweeps=240)
    assert short.posterior.run["sweeps"] == 240
    assert not short.posterior.run["converged"]
    assert "budget" in repr(short)
    worst = np.unravel_index(short.posterior.mcse.argmax(), CHAIN_ADJACENCY.shape)
    (warning,) = get_network(short).get_run_warnings()
    assert any(f"edges of 'x{column}'" in warning for column in worst)
    assert short.posterior.draws.shape[0] == 4 * 120


@pytest.mark.parametrize("progress", [None, True])
def test_the_progress_bar_is_for_terminals_unless_asked_for(capsys, monkeypatch, progress):
    monkeypatch.setattr("mgm_bayes.sampler.run.runner.PROGRESS_DELAY_SECONDS", 0)
    mgm.fit(make_chain_table(), max_sweeps=24, progress=progress)
    assert ("sweeps" in capsys.readouterr().err) == bool(progress)


def test_edges_known_from_earlier_studies():
    prior = mgm.SpikeSlab(edges={("x0", "x1"): 0, ("x7", "x0"): 1})
    known = mgm.fit(make_chain_table(), prior=prior)
    assert known.edge_probability.loc["x0", "x1"] == known.edge_weight.loc["x0", "x1"] == 0
    assert known.edge_probability.loc["x0", "x7"] == pytest.approx(1, abs=1e-6)


def test_rates_by_pair_of_families():
    prior = mgm.SpikeSlab(inclusion={("bernoulli", "gaussian"): 0})
    chance = mgm.fit(make_chain_table(), prior=prior).posterior.prior_probability
    assert chance[0, 2] == chance[5, 6] == 0
    assert 0 < chance[2, 5] != chance[0, 1] == chance[3, 7]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (lambda: {"prior": "lapalce"}, "Did you mean 'laplace'"),
        (lambda: {"prior": mgm.SpikeSlab(inclusion=1.5)}, "from 0 to 1, not 1.5"),
        (lambda: {"prior": mgm.SpikeSlab(scale=0)}, "scale is 0"),
        (lambda: {"prior": mgm.SpikeSlab(edges={("x0", "xx1"): 1})}, "Did you mean 'x1'"),
        (lambda: {"prior": mgm.SpikeSlab(edges={("x0", "x0"): 1})}, "itself"),
        (lambda: {"prior": mgm.SpikeSlab(edges={(0, 1): 1, (1, 0): 0})}, "two values"),
        (lambda: {"prior": mgm.SpikeSlab({("gamma", "gaussian"): 0.1})}, "no column has"),
        (lambda: {"prior": mgm.Laplace(sampler="nuts"), "checkpoint": "a"}, "NUTS takes no"),
        (lambda: {"seed": -1}, "seed is -1"),
        (lambda: {"chains": 0}, "chains is 0"),
        (lambda: {"tolerance": 2}, "tolerance is 2"),
        (lambda: {"max_sweeps": 1.5}, "max_sweeps is 1.5"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(mgm.InputError, match=message):
        mgm.fit(make_chain_table(), **settings())


def test_missing_cells_widen_doubt_and_invent_no_edges():
    """Mean filling joins the two neighbours of a column with gaps; imputation must not."""
    table = make_chain_table(rows=1000, strength=1.2)
    gaps = table.mask(np.random.default_rng(0).random(table.shape) < 0.3)
    gaps[["x2", "x5"]] = table[["x2", "x5"]]
    imputed = mgm.fit(gaps, max_sweeps=240).edge_probability.to_numpy()
    filled = mgm.fit(gaps.fillna(gaps.mean()), "gaussian", max_sweeps=96).edge_probability
    assert imputed[CHAIN_ADJACENCY].min() > 0.99
    assert (
        (imputed[~CHAIN_ADJACENCY] > 0.9).sum()
        == 0
        < (filled.to_numpy()[~CHAIN_ADJACENCY] > 0.9).sum()
    )


def test_gaps_in_a_covariate_and_a_moderator():
    """Age explains a and b, and c and d are joined in one group alone."""
    rng = np.random.default_rng(0)
    age, a, b, c, d = rng.normal(size=(5, 1000))
    group = rng.integers(2, size=1000)
    columns = {"a": a + age, "b": b + age, "c": c, "d": d + 0.6 * group * c}
    table = pd.DataFrame(columns | {"age": age, "group": group})
    gaps = table.mask(rng.random(table.shape) < 0.15)
    fit = mgm.fit(gaps, covariates=["age"], moderators=["group"], max_sweeps=96)
    assert fit.edge_probability.loc["a", "b"] < 0.9
    sure = fit.interactions().query("probability > 0.9")
    assert sure[["source", "target"]].to_numpy().tolist() == [["c", "d"]]


def test_imputation_keeps_bounded_laws_in_their_domain():
    rng = np.random.default_rng(0)
    rate = rng.gamma(2, size=120) + 0.05
    table = pd.DataFrame({"rate": rate, "wait": rng.exponential(1 / rate), "other": rate[::-1]})
    gaps = table.mask(rng.random(table.shape) < 0.25)
    fit = mgm.fit(gaps, ["gamma", "exponential", "gamma"], max_sweeps=240)
    chance = fit.edge_probability.loc["rate"]
    assert chance["wait"] > 0.9 > chance["other"]
    assert fit.edge_weight.loc["rate", "wait"] < 0
    assert fit.posterior.run["acceptance"] > 0.3


def test_a_fit_leaves_jax_settings_alone():
    before = dict(jax.config.values)
    mgm.fit(make_chain_table(), max_sweeps=24)
    assert jax.config.values == before


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, mgm_bayes; print({'jax', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_number_of_cores_changes_nothing(monkeypatch):
    table = make_chain_table().mask(
        lambda cells: np.random.default_rng(0).random(cells.shape) < 0.05
    )

    def fit_weights(cores):
        monkeypatch.setattr("os.process_cpu_count", lambda: cores)
        return mgm.fit(table, max_sweeps=24).edge_weight

    np.testing.assert_array_equal(fit_weights(1), fit_weights(4))
