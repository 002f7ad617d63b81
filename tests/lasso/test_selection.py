"""`fit_lasso` as a user meets it. The tables share their shapes, and so their compiled programs."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.lasso.selection import compute_expected_false_edges

ROWS, COLUMNS = 240, 12
CHAIN = np.abs(np.subtract.outer(range(COLUMNS), range(COLUMNS))) == 1
NAMES = [f"x{r}" for r in range(COLUMNS)]
FAMILIES = {name: "gaussian" if r % 3 else "bernoulli" for r, name in enumerate(NAMES)}


def simulate_chain(seed, strength=0.7):
    """A Markov chain along the columns, so that only neighbours are directly dependent."""
    rng = np.random.default_rng(seed)
    columns, previous = {}, np.zeros(ROWS)
    for name, family in FAMILIES.items():
        if family == "bernoulli":
            columns[name] = rng.binomial(1, special.expit(2 * strength * previous))
        else:
            columns[name] = rng.normal(strength * previous)
        previous = (columns[name] - columns[name].mean()) / columns[name].std()
    return pd.DataFrame(columns)


def count_errors(fit):
    """The true edges missed, and the false ones selected."""
    selected = fit.selected.to_numpy()
    return (CHAIN & ~selected).sum() // 2, (selected & ~CHAIN).sum() // 2


@pytest.fixture(scope="module")
def stars():
    return mgm.fit_lasso(simulate_chain(0), FAMILIES)


@pytest.mark.parametrize(("penalty", "most_false"), [("stars", 3), ("ebic", 6), ("cv", 30)])
def test_each_method_finds_the_chain(penalty, most_false):
    fit = mgm.fit_lasso(simulate_chain(1), FAMILIES, penalty)
    missed, false = count_errors(fit)
    assert fit.converged
    assert missed == 0
    assert false <= most_false
    assert (fit.edge_weight.to_numpy()[CHAIN] > 0).all()
    np.testing.assert_array_equal(fit.edge_weight != 0, fit.selected)


def test_the_path_holds_weights_and_frequencies(stars):
    path, edges = stars.path, stars.edges().set_index(["source", "target"])
    chosen = edges[edges.selected]
    assert path.table.edges.iloc[0] == 0
    assert path.table.edges.iloc[get_network(stars).position] == len(chosen)
    np.testing.assert_allclose(path.weights[stars.penalty][chosen.index], chosen.weight)
    np.testing.assert_allclose(path.frequency[stars.penalty][chosen.index], chosen.frequency)
    assert chosen.frequency.median() == 1
    instability = (2 * path.frequency * (1 - path.frequency)).sum() / len(edges)
    np.testing.assert_allclose(instability, path.table.instability, atol=1e-12)
    assert path[-1].penalty == path.penalties.min()


def test_the_published_rule_stops_where_instability_first_passes_the_bound():
    fit = mgm.fit_lasso(simulate_chain(0), FAMILIES, chance=None, instability=0.04)
    instability = fit.path.table.instability
    assert (
        instability[: get_network(fit).position + 1].max()
        <= 0.04
        < instability[get_network(fit).position + 1]
    )


def test_independent_columns_get_almost_no_edges():
    fits = [
        mgm.fit_lasso(simulate_chain(seed, strength=0), FAMILIES, subsamples=5)
        for seed in range(10)
    ]
    # At most a fifth of such tables should get an edge, and few of those a second.
    assert sum(fit.selected.to_numpy().sum() // 2 for fit in fits) <= 7


def test_chance_edges_are_those_of_independent_columns():
    fits = [mgm.fit_lasso(simulate_chain(seed, strength=0), FAMILIES, 0.11) for seed in range(20)]
    expected = (
        20
        * compute_expected_false_edges(
            fits[0].design, np.ones(CHAIN.shape), np.array([0.11])
        ).item()
    )
    found = sum(fit.path.table.edges.item() for fit in fits)
    assert abs(found - expected) < 4 * expected**0.5


def test_the_seed_fixes_the_result(stars):
    again, other = (mgm.fit_lasso(simulate_chain(0), FAMILIES, seed=seed) for seed in (0, 1))
    pd.testing.assert_frame_equal(again.edges(), stars.edges())
    assert not other.support.equals(stars.support)


def test_order_and_units_change_nothing(stars):
    table = (
        simulate_chain(0).assign(x1=lambda t: t.x1 * 1e9, x2=lambda t: t.x2 * 1e-9).iloc[::-1, ::-1]
    )
    weights = mgm.fit_lasso(table, FAMILIES, stars.penalty).edge_weight
    np.testing.assert_allclose(weights.loc[NAMES, NAMES], stars.edge_weight, atol=1e-4)


def test_ratios_multiply_the_penalty():
    fit = mgm.fit_lasso(simulate_chain(0), FAMILIES, 0.2, ratios={("bernoulli", "gaussian"): 10})
    gaussian = np.array([family == "gaussian" for family in FAMILIES.values()])
    selected = fit.selected.to_numpy()
    assert selected[CHAIN & np.outer(gaussian, gaussian)].all()
    assert not selected[np.outer(gaussian, ~gaussian)].any()
    assert "multiplied by 10" in fit.methods()


def test_covariates_remove_the_edges_that_they_cause():
    age = np.random.default_rng(0).normal(size=ROWS)
    table = simulate_chain(2, strength=0).assign(x1=lambda t: t.x1 + age, x2=lambda t: t.x2 + age)
    assert mgm.fit_lasso(table, FAMILIES, 0.2).selected.x1.x2
    table = table.assign(age=np.where(np.arange(ROWS) < 10, np.nan, age))
    adjusted = mgm.fit_lasso(table, FAMILIES, 0.2, covariates=["age"])
    assert list(adjusted.selected) == NAMES
    assert not adjusted.selected.x1.x2


def test_every_row_is_used_when_none_is_complete():
    table = simulate_chain(3)
    table = table.mask(np.arange(ROWS)[:, None] % 6 == np.arange(COLUMNS) % 6)
    assert table.dropna().empty
    missed, false = count_errors(mgm.fit_lasso(table, FAMILIES, subsamples=5))
    assert missed == 0
    assert false <= 3


def test_missing_cells_bias_weights_less_than_mean_filling():
    table = simulate_chain(4, strength=1.2)
    gaps = table.mask(np.outer(table.x4 > 0, np.array(NAMES) == "x5"))
    whole, imputed, filled = (
        mgm.fit_lasso(each, FAMILIES, 0.05).edge_weight.x5.x6
        for each in (table, gaps, gaps.fillna(gaps.mean()))
    )
    assert abs(imputed - whole) < abs(filled - whole) / 2


@pytest.mark.parametrize("penalty", ["stars", "cv", 0])
def test_separable_and_nearly_constant_columns_stay_finite(penalty):
    row = np.arange(ROWS)
    table = simulate_chain(5).assign(
        x0=lambda t: t.x1 > 0, x3=row == 0, x4=1.0 * (row == 1), x6=row < 2
    )
    fit = mgm.fit_lasso(table, FAMILIES, penalty, subsamples=8)
    assert np.isfinite(fit.path.weights).all(axis=None)
    assert np.isfinite(fit.path.table.astype(float)).all(axis=None)
    assert fit.edge_weight.x0.x1 > 0


def test_held_out_rows_outside_the_domain_do_not_empty_the_graph():
    rng = np.random.default_rng(0)
    rate = rng.exponential(size=ROWS)
    table = pd.DataFrame({"rate": rate, "wait": rng.exponential(1 / (0.02 + rate))})
    fit = mgm.fit_lasso(table, dict.fromkeys(table, "exponential"), "cv")
    assert np.isfinite(fit.path.table.held_out_loss).all()
    assert fit.edge_weight.rate.wait < 0


def test_an_unconverged_path_says_so():
    with pytest.warns(RuntimeWarning, match="did not converge"):
        fit = mgm.fit_lasso(simulate_chain(0), FAMILIES, [2, 0.01], max_iterations=2)
    assert not fit.converged
    assert fit.path.table.converged.tolist() == [True, False]
    assert "did not converge" in fit.summary()


def test_a_saved_fit_comes_back_whole(stars, tmp_path):
    stars.save(tmp_path / "lasso.nc")
    loaded = mgm.load(tmp_path / "lasso.nc")
    pd.testing.assert_frame_equal(loaded.edges(), stars.edges())
    pd.testing.assert_frame_equal(loaded.path.table, stars.path.table)
    pd.testing.assert_frame_equal(loaded.path.frequency, stars.path.frequency)
    assert loaded.methods() == stars.methods()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": "star"}, "Did you mean 'stars'"),
        ({"penalty": "given"}, "There is no penalty"),
        ({"penalty": -1}, "finite numbers from 0"),
        ({"penalty": []}, "one or more"),
        ({"penalty": None}, "one or more"),
        ({"penalty": 0.1, "penalties": [0.2]}, "nothing to choose"),
        ({"penalty": {("gaussian", "gaussian"): 0.1}}, r"no number for \('bernoulli', 'gaussian'"),
        ({"ratios": {("gausian", "ising"): 2}}, "Did you mean 'gaussian'"),
        ({"ratios": {("gaussian", "ising"): 0}}, "above 0"),
        ({"ratios": {"gaussian": 2}}, "not a pair"),
        ({"rule": "xor"}, "no rule 'xor'"),
        ({"folds": 1}, "folds is 1"),
        ({"seed": 0.5}, "whole number"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(mgm.InputError, match=message):
        mgm.fit_lasso(simulate_chain(0), FAMILIES, **options)


def test_rounding_is_not_an_edge():
    """Among three rows, many pairs have a correlation of 1: exactly the path's first penalty."""
    table = np.random.default_rng(0).normal(size=(3, 60))
    fit = mgm.fit_lasso(table, penalty=[1, 0.5], transpose=False)
    assert not fit.path[0].selected.any(axis=None)
    assert fit.edges().query("selected")["weight"].abs().min() > 1e-3
