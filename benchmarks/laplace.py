"""Effective samples per second under the plain Laplace prior, compared with stock NumPyro NUTS."""

import time

import jax
import numpy as np
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS, init_to_feasible

import mgm_bayes as mgm
from benchmarks.common import format_table
from benchmarks.simulate import Regime, load_or_simulate
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.regression.numpyro_model import make_nodewise_model

REGIMES = [Regime(500, 20, "genomic"), Regime(200, 72, "genomic")]


def _compute_ess_rate(draws: np.ndarray, column_count: int, seconds: float) -> float:
    """Return the median ESS per second. `draws` is (chains, draws, features, responses)."""
    weights = draws[:, :, :column_count][:, :, ~np.eye(column_count, dtype=bool)]
    sizes = effective_sample_size(weights)
    # Antithetic draws raise the ESS of the mean only, so it is capped at the draw count.
    total = draws.shape[0] * draws.shape[1]
    return float(np.median(np.where(sizes > 0, sizes.clip(max=total), total)) / seconds)


def _compare_samplers(regime: Regime) -> dict[str, object]:
    _, simulated = load_or_simulate(regime, 1)
    start_time = time.perf_counter()
    fit = mgm.fit(simulated.frame, simulated.families, prior="laplace")
    seconds = time.perf_counter() - start_time
    shape = fit.posterior.run["chains"], -1, *fit.posterior.mean.shape
    package_rate = _compute_ess_rate(
        fit.posterior.draws.toarray().reshape(shape), regime.column_count, seconds
    )
    start_time = time.perf_counter()
    model = make_nodewise_model(Hyperprior(fit.design, fit.prior))
    nuts = NUTS(model, init_strategy=init_to_feasible)
    mcmc = MCMC(nuts, num_warmup=500, num_samples=500, progress_bar=False)
    mcmc.run(jax.random.key(0))
    draws = np.asarray(mcmc.get_samples(group_by_chain=True)["weights"])
    nuts_rate = _compute_ess_rate(draws, regime.column_count, time.perf_counter() - start_time)
    return {
        "Rows × columns": f"{regime.row_count} × {regime.column_count}",
        "Stock NUTS": nuts_rate,
        '`prior="laplace"`': package_rate,
        "Ratio": f"{package_rate / nuts_rate:.1f}×",
    }


def run() -> str:
    return f"""\
The median effective sample size of the weights, capped at the number of draws kept, per second of
the whole call. NUTS runs one chain of 500 + 500 on the package's own NumPyro model.

{format_table([_compare_samplers(regime) for regime in REGIMES])}"""
