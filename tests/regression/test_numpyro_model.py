"""The model as NumPyro sees it, and the samplers that run on it."""

import pickle

import arviz
import jax
import numpy as np
import pytest
from numpyro.handlers import substitute, trace
from numpyro.infer import MCMC
from numpyro.infer.util import log_density
from scipy import optimize, stats

import mgm_bayes as mgm
import reference
import reference.prior
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.regression.numpyro_model import find_blocks, make_nodewise_model
from mgm_bayes.support.jax_cache import use_compilation_cache
from reference.regression import Column, build_regression
from tests.tables import CHAIN_ADJACENCY, COLUMN_COUNT, make_chain_table


def test_the_mode_under_the_laplace_prior_is_the_lasso():
    rng = np.random.default_rng(0)
    table = make_chain_table(rows=100).iloc[:, :4].assign(count=rng.poisson(2, 100))
    gaussians = ["x0", "x1", "x3"]
    table[gaussians] /= table[gaussians].std(ddof=0)
    families = dict.fromkeys(gaussians, "gaussian(deviation=1)") | {"count": "poisson"}
    design, scale = Design(prepare(table, families)), 0.2
    model = make_nodewise_model(Hyperprior(design, mgm.Laplace(scale)))

    def trace_sites(vector):
        return {"slab": vector[:20] - vector[20:40], "intercept": vector[40:]}

    def compute_loss(vector):
        # With each weight split into two non-negative parts, the Laplace term is smooth.
        kink = (
            jax.numpy.sqrt(trace_sites(vector)["slab"] ** 2 + 1e-30).sum() - vector[:40].sum()
        ) / scale
        return -log_density(model, (), {}, trace_sites(vector))[0] - kink

    def compute_weights(vector):
        return trace(substitute(model, trace_sites(vector))).get_trace()["weights"]["value"]

    with jax.enable_x64(True):
        found = optimize.minimize(
            jax.jit(jax.value_and_grad(compute_loss)),
            np.full(45, 0.01),
            jac=True,
            bounds=[(0, None)] * 40 + [(None, None)] * 5,
            options={"ftol": 1e-15, "gtol": 1e-8},
        )
        mode = np.asarray(jax.jit(compute_weights)(found.x))
    kinds = [reference.family(n.family.name, **n.family.options) for n in design.table.nodes]
    lasso = reference.fit_nodewise(kinds, design.table.values, 1 / (100 * scale), standardise=True)
    assert 0 < np.count_nonzero(lasso.coefficients) < 20
    np.testing.assert_allclose(mode[:5].T, lasso.coefficients, atol=1e-4)


def draw_sites(prior, rng):
    """A value for every site, and the blocks' coefficients as if all were included."""
    design = prior.design
    values, pairs = (
        rng.normal(0, 0.15, (design.feature_count, design.response_count)),
        np.transpose(find_blocks(prior)),
    )
    held = np.zeros(values.shape, bool)
    for term, node in pairs:
        held[design.get_feature_slice(term), design.get_feature_slice(node)] = True
    linked = [
        (term, node)
        for term, node in pairs
        if term in (design.spline_terms[0], design.spline_terms[1])
    ]
    lines = [(term, node) for term, node in pairs if (term, node) not in linked]
    sites = {
        "slab": values[held],
        "intercept": rng.normal(0, 0.2, 4),
        "included": np.array([term == 3 or rng.random() < 0.6 for term, _ in lines], float),
        "form": rng.integers(3, size=len(linked)),
        "inclusion": rng.uniform(0, 0.5, 2),
        "curved": rng.uniform(),
        "scale": rng.uniform(0.25, 1),
        "shape": rng.uniform(0, 5),
        "free": rng.normal(0, 0.2, 1),
    }
    included = dict(zip(lines, sites["included"], strict=True))
    return sites, values * held, included, dict(zip(linked, sites["form"], strict=True))


def compute_reference_density(design, counts, sites, values, included, forms):
    """Of three nodes and a covariate. The design only says what its coefficients predict."""
    table, chances = design.table, []
    kinds = [reference.family(c.family.name, **c.family.options) for c in table.columns]
    columns = [
        Column.from_values(kind, x, True) for kind, x in zip(kinds, table.values.T, strict=True)
    ]
    bends = {
        t: reference.prior.compute_spline_basis(columns[t].features[0], s.knots)
        for t, s in design.splines.items()
    }
    values[design.intercept_feature, :4] = sites["intercept"]
    rate, share = sites["inclusion"][0], sites["curved"]
    total = stats.beta(1, 1.5).logpdf(sites["inclusion"]).sum() + stats.beta(1, 4).logpdf(share)
    total -= np.log(sites["scale"])
    for r in range(3):
        on, slabs, features = [], [], []
        for t in sorted({0, 1, 2, 3} - {r}):
            line = included[t, r]
            if t == 3:
                curve = included[design.spline_terms[t], r]
                chances.append(0.25 if curve else 0.75)
            elif t in bends:
                form = forms[design.spline_terms[t], r]
                parts = form < 2, form > 0
                # An edge that is out has a form too, drawn from the prior.
                chances.append(reference.prior.compute_form_probability(*parts, 1, share))
                chances.append(rate if line else 1 - rate)
                line, curve = line * np.array(parts)
            else:
                chances.append(reference.prior.compute_form_probability(line, False, rate, 0))
            on.append(line)
            features.append(columns[t].features)
            slabs.append((1, 0) if t == 3 else (sites["scale"], sites["shape"]))
            if t in bends:
                on.append(curve)
                features.append(bends[t])
                slabs.append((0.2, 0))
        regression = build_regression(columns[r], features)
        regression.counts = counts[r]
        eta = design.compute_natural_parameter(
            r, values[:, design.get_feature_slice(r)].T @ design.compute_features(), None
        )
        if r == 0:
            eta -= columns[0].x * np.exp(-sites["free"])
        theta = np.linalg.lstsq(np.vstack(regression.design), eta.ravel())[0]
        for group, slab in enumerate(slabs, 1):
            block = theta[regression.groups == group]
            total += reference.prior.compute_slab_log_density(
                np.linalg.norm(block), len(block), *slab
            )
        total += regression.compute_log_likelihood(theta * np.r_[1, on][regression.groups])
    return total + np.log(chances).sum()


def test_the_spike_and_slab_density_is_the_references():
    rng = np.random.default_rng(0)
    x, age = rng.normal(size=(2, 60))
    table = np.column_stack([x, rng.poisson(4, 60), rng.integers(3, size=60), age])
    families = ["gaussian", "poisson", "categorical", "gaussian"]
    design = Design(prepare(table, families, covariates=[3])).with_splines()
    design.row_weights, dispersion = rng.uniform(0.5, 1.5, 60), np.array([1, 2.5, 1, 1])
    prior = Hyperprior(design, mgm.SpikeSlab())
    model = make_nodewise_model(prior, dispersion)
    density = jax.jit(lambda sites: log_density(model, (), {}, sites)[0])
    counts, gaps = design.row_weights / dispersion[:, None], []
    with jax.enable_x64(True):
        for point in (draw_sites(prior, rng) for _ in range(20)):
            gaps.append(
                float(density(point[0])) - compute_reference_density(design, counts, *point)
            )
    # They differ by a constant, and by the intercepts' nearly flat prior.
    assert np.ptp(gaps) < 1e-4


@pytest.mark.slow
def test_nuts_and_the_fast_kernel_agree_under_the_laplace_prior():
    table = make_chain_table(rows=100).iloc[:, :4]
    fast = mgm.fit(table, prior="laplace", tolerance=0.02)
    nuts = mgm.fit(table, prior=mgm.Laplace(sampler="nuts"), tolerance=0.04, chains=2)
    error = np.hypot(fast.posterior.mcse, nuts.posterior.mcse).max()
    np.testing.assert_allclose(nuts.edge_probability, fast.edge_probability, atol=4 * error)
    # Posterior deviations are under 0.1, and each fit has some hundreds of effective draws.
    np.testing.assert_allclose(nuts.edge_weight, fast.edge_weight, atol=0.035)
    assert "exceeds 0.05" in nuts.summary()


def test_nuts_names_a_column_with_missing_cells():
    table = make_chain_table()
    table.loc[0, "x3"] = np.nan
    with pytest.raises(mgm.InputError, match="'x3' has missing cells"):
        mgm.fit(table, prior=mgm.Laplace(sampler="nuts"))


@pytest.fixture(scope="module")
def warm():
    """Two chains after warm-up. With a progress bar, NumPyro compiles one step for every run."""
    kernel = pickle.loads(pickle.dumps(mgm.SpikeSlabKernel(make_chain_table())))
    mcmc = MCMC(kernel, num_warmup=60, num_samples=600, num_chains=2, chain_method="vectorized")
    with use_compilation_cache():
        mcmc.warmup(jax.random.key(0))
    return mcmc


def compute_weights_from(mcmc, seed):
    with use_compilation_cache():
        mcmc.run(jax.random.key(seed))
    return np.asarray(mcmc.get_samples()["weights"])


def test_an_unpickled_kernel_runs_under_numpyro_and_arviz(warm):
    included = np.mean(compute_weights_from(warm, 1)[:, :COLUMN_COUNT] != 0, 0)
    expected = mgm.fit(make_chain_table(), curves=False).edge_probability
    assert included[CHAIN_ADJACENCY].min() > 0.95
    # 2,400 indicators at an autocorrelation time of five have a standard error under 0.023.
    np.testing.assert_allclose((included + included.T) / 2, expected, atol=0.1)
    assert arviz.from_numpyro(warm).posterior["scale"].shape == (2, 600)
    copy = pickle.loads(pickle.dumps(warm))
    np.testing.assert_array_equal(copy.get_samples()["scale"], warm.get_samples()["scale"])


def test_after_warm_up_the_key_decides_the_samples(warm):
    short = MCMC(
        warm.sampler, num_warmup=60, num_samples=40, num_chains=2, chain_method="vectorized"
    )
    short.post_warmup_state = warm.post_warmup_state
    first, again, other = (compute_weights_from(short, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first[:, 0, 1] != other[:, 0, 1]).mean() > 0.9


def simulate_large_counts():
    rng = np.random.default_rng(0)
    z = rng.normal(size=200)
    table = np.column_stack([rng.poisson(5000 * np.exp(0.02 * z)), z])
    return mgm.SpikeSlabKernel(table, ["poisson", "gaussian"])


@pytest.mark.parametrize("x64", [False, True])
def test_the_kernel_takes_counts_that_call_for_double_precision(x64):
    with use_compilation_cache(), jax.enable_x64(x64):
        mcmc = MCMC(simulate_large_counts(), num_warmup=60, num_samples=100, progress_bar=False)
        weights = compute_weights_from(mcmc, 0)
    assert weights.dtype == (np.float64 if x64 else np.float32)
    # The slope of the log rate is 0.02, with a standard error of 0.001.
    count, z = (coding.basis.item() for coding in mcmc.sampler.design.standardizers)
    slope = weights[:, 1, 0] * count * z
    assert slope.mean() == pytest.approx(0.02, abs=0.005)
    assert slope.std() == pytest.approx(0.001, rel=0.5)


def test_the_kernel_starts_from_init_params():
    kernel = simulate_large_counts()
    given = {"weights": np.array([[0, 0.3], [-0.2, 0], [0.1, 0.4]]), "scale": 0.7, "shape": 2}
    state = kernel.init(jax.random.key(0), 60, given, (), {})
    for name, value in given.items():
        np.testing.assert_allclose(state.z[name], value, rtol=1e-6)
    with pytest.raises(mgm.InputError, match="Did you mean 'weights'"):
        kernel.init(jax.random.key(0), 60, {"weight": 0}, (), {})
