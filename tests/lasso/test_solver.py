"""The lasso's solutions against the reference solver and glmnet."""

import shutil
import subprocess

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.families import REGISTRY
from mgm_bayes.lasso import losses
from mgm_bayes.lasso.regressions import Regressions
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from reference import lasso as reference
from reference.families import family as reference_family

ROWS = 200
PENALTIES = [0.4, 0.2, 0.1, 0.04]
FAMILIES = {
    "gaussian": ({"deviation": 0.8}, lambda rng, z: 3 + rng.normal(z)),
    "bernoulli": ({}, lambda rng, z: rng.binomial(1, special.expit(z))),
    "ising": ({}, lambda rng, z: 2 * rng.binomial(1, special.expit(-z)) - 1),
    "binomial": ({"trials": 5}, lambda rng, z: rng.binomial(5, special.expit(z / 2))),
    "categorical": ({"levels": 4}, lambda rng, z: draw_levels(rng, z, [0, 1, -1, 0.3])),
    "ordinal": ({"levels": 4}, lambda rng, z: draw_levels(rng, z, [0, 0.5, 1, 1.5])),
    "poisson": ({}, lambda rng, z: rng.poisson(np.exp(1 + z / 3))),
    "truncated_poisson": ({"truncation": 4}, lambda rng, z: rng.poisson(np.exp(z / 2)).clip(0, 4)),
    "negative_binomial": ({"size": 3}, lambda rng, z: rng.negative_binomial(3, 1 / (1 + 2**z))),
    "exponential": ({}, lambda rng, z: rng.exponential(np.exp(z / 2))),
    "gamma": ({"shape": 3}, lambda rng, z: rng.gamma(3, np.exp(-z / 3))),
    "chi_squared": ({}, lambda rng, z: rng.chisquare(4 * np.exp(z / 3))),
    "beta": ({}, lambda rng, z: rng.beta(3 * np.exp(z / 3), 4)),
}  # fmt: skip


def draw_levels(rng, z, slopes):
    return (np.outer(z, slopes) + rng.gumbel(size=(len(z), len(slopes)))).argmax(1)


def simulate_dependent_table(names, seed):
    """Columns that share one hidden cause, so that every node has neighbours."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=ROWS)
    return pd.DataFrame({name: FAMILIES[name][1](rng, z) for name in names})


def declare_families(names, make=mgm.family):
    return {name: make(name, **FAMILIES[name][0]) for name in names}


def compute_natural_weights(fit):
    """Node r's regression on the other statistics in its rows, before the two ends are merged."""
    design = fit.design
    basis = linalg.block_diag(*(standardizer.basis for standardizer in design.standardizers))
    return (basis.T @ get_network(fit).estimate.coefficients[: design.response_count] @ basis).T


def solve_reference(fit, table, penalty, **options):
    families = list(declare_families(table, reference_family).values())
    families += [reference_family("gaussian", deviation=1)] * len(fit.table.covariates)
    penalties = np.broadcast_to(penalty, (len(families),) * 2).copy()
    if "gaussian" in table:  # the reference leaves a Gaussian response in units of its deviation
        penalties[table.columns.get_loc("gaussian")] *= table["gaussian"].std(ddof=0) / 0.8
    solution = reference.fit_nodewise(
        families, fit.table.values, penalties, standardise=True, **options
    )
    assert solution.kkt_residual < 1e-7
    return solution


@pytest.fixture(scope="module")
def all_families():
    table = simulate_dependent_table(FAMILIES, seed=0)
    fit = mgm.fit_lasso(table, declare_families(FAMILIES), PENALTIES)
    return fit, [solve_reference(fit, table, penalty) for penalty in PENALTIES]


def test_every_family_is_compared():
    assert set(FAMILIES) == set(REGISTRY)


@pytest.mark.parametrize("name", FAMILIES)
def test_path_matches_the_reference(all_families, name):
    fit, solutions = all_families
    assert fit.converged
    span = fit.design.get_feature_slice(get_network(fit).get_node_index(name))
    for position, solution in enumerate(solutions):
        found = compute_natural_weights(fit.path[position])[span]
        np.testing.assert_allclose(found, solution.weights[span], atol=1e-4, rtol=0)
    assert np.abs(found).max() > 0.01


def test_rules_merge_the_two_ends(all_families):
    fit, solutions = all_families
    ends = solutions[2].norms > 0
    assert (ends != ends.T).any()
    np.testing.assert_array_equal(fit.path[2].selected, ends & ends.T)
    either = mgm.fit_lasso(
        simulate_dependent_table(FAMILIES, 0), declare_families(FAMILIES), 0.1, rule="or"
    )
    np.testing.assert_array_equal(either.selected, ends | ends.T)
    np.testing.assert_array_equal(either.edge_weight != 0, ends | ends.T)


def test_separate_penalties_and_exposure_match_the_reference():
    table = simulate_dependent_table(["gaussian", "bernoulli", "poisson"], seed=1)
    size = np.random.default_rng(1).uniform(1, 1.5, ROWS)
    penalty = {
        ("gaussian", "bernoulli"): 0.2,
        ("poisson", "gaussian"): 0.02,
        ("bernoulli", "poisson"): 0.07,
    }
    fit = mgm.fit_lasso(table.assign(size=size), declare_families(table), penalty, exposure="size")
    # The exposure and its log are covariates too, which the reference takes as unpenalised nodes.
    matrix = np.pad([[0, 0.2, 0.02], [0.2, 0, 0.07], [0.02, 0.07, 0]], (0, 2))
    matrix[2, 3:] = 1e6  # The Poisson node has the offset in place of those covariates.
    solution = solve_reference(fit, table, matrix, log_exposure=np.log(size))
    np.testing.assert_allclose(
        compute_natural_weights(fit)[:3], solution.weights[:3], atol=1e-4, rtol=0
    )


def test_unpenalised_gaussian_fit_is_the_inverse_covariance():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(ROWS, 4)) @ rng.normal(size=(4, 4)) * [1e-3, 1, 10, 1e4]
    fit = mgm.fit_lasso(x, dict.fromkeys(range(4), "gaussian"), 0, tolerance=1e-10)
    precision = np.linalg.inv(np.corrcoef(x.T))
    scale = np.sqrt(np.diag(precision))
    partial = np.eye(4) - precision / np.outer(scale, scale)
    np.testing.assert_allclose(fit.edge_weight, partial, atol=1e-6)
    np.testing.assert_allclose(fit.model.weights, partial, atol=1e-6)


GLMNET = """
x <- as.matrix(read.csv("table.csv"))
kinds <- c("gaussian", "binomial", "poisson")
for (r in 1:3) {
  spread <- sqrt(mean((x[, r] - mean(x[, r]))^2))
  fit <- glmnet::glmnet(x[, -r], x[, r], kinds[r], lambda = c(%s) * spread, thresh = 1e-14)
  write.table(t(as.matrix(fit$beta)), paste0(r - 1, ".txt"), row.names = FALSE, col.names = FALSE)
}
"""


def has_glmnet():
    command = ["Rscript", "-e", "quit(status = !nzchar(system.file(package = 'glmnet')))"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def test_path_matches_glmnet(tmp_path):
    if not has_glmnet():
        pytest.skip("needs R with the glmnet package")
    table = simulate_dependent_table(
        ["gaussian", "bernoulli", "poisson", "binomial", "gamma"], seed=3
    )
    table.to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "fit.R").write_text(GLMNET % ", ".join(map(str, PENALTIES)))
    subprocess.run(["Rscript", "fit.R"], cwd=tmp_path, check=True, capture_output=True)
    families = declare_families(table) | {"gaussian": mgm.family("gaussian", deviation=1)}
    found = np.array(
        [compute_natural_weights(fit) for fit in mgm.fit_lasso(table, families, PENALTIES).path]
    )
    for node in range(3):
        expected = np.loadtxt(tmp_path / f"{node}.txt")
        assert np.count_nonzero(expected) >= 6
        np.testing.assert_allclose(np.delete(found[:, node], node, 1), expected, atol=1e-4, rtol=0)


def test_every_matrix_product_is_at_full_precision(monkeypatch):
    """By default a GPU multiplies with ten bits of mantissa, and no penalty would converge."""
    programs = []

    def record_trace(program):
        def fake_program(*arguments):
            trace = program.trace(*arguments)
            programs.append(str(trace.jaxpr))
            return jax.tree.map(lambda out: np.ones(out.shape, out.dtype), trace.out_info)

        return fake_program

    for name in ("solve_paths", "score_paths"):
        monkeypatch.setattr(losses, name, record_trace(getattr(losses, name)))
    design = Design(prepare(simulate_dependent_table(FAMILIES, 0), declare_families(FAMILIES)))
    weights = np.ones((design.column_count, len(design.terms)))
    regressions = Regressions(design, design.table.values[None], weights, 1e-5, 1)
    regressions.solve(np.ones(1), test=np.arange(ROWS))
    text = "".join(programs)
    assert text.count("dot_general[") == text.count("Precision.HIGHEST, Precision.HIGHEST") > 0
