"""The plain Laplace prior under NumPyro's NUTS, with the default sampler's stopping rule."""

import time

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS, init_to_feasible

from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.regression.numpyro_model import make_nodewise_model
from mgm_bayes.regression.posterior import Posterior
from mgm_bayes.sampler.run.accumulator import (
    CHECK_INTERVAL,
    MIN_BATCH_COUNT,
    Draw,
    IntervalSummary,
    Means,
    PosteriorAccumulator,
)
from mgm_bayes.sampler.run.aggregation import EdgeAggregator
from mgm_bayes.sampler.run.collect import TRACE_NAMES, build_posterior
from mgm_bayes.sampler.run.settings import RunSettings
from mgm_bayes.support.jax_cache import use_compilation_cache

WARMUP = 300


def run_nuts(
    prior: Hyperprior, dispersion: np.ndarray, settings: RunSettings, show_progress: bool | None
) -> Posterior:
    start_time, aggregator = time.perf_counter(), EdgeAggregator(prior.design)
    # Zero coefficients are the one start that is in every distribution's domain.
    kernel = NUTS(
        make_nodewise_model(prior, dispersion), init_strategy=init_to_feasible, max_tree_depth=8
    )
    mcmc = MCMC(
        kernel,
        num_warmup=WARMUP,
        num_samples=min(MIN_BATCH_COUNT * CHECK_INTERVAL, settings.sweep_budget),
        num_chains=settings.chain_count,
        chain_method="vectorized",
        progress_bar=bool(show_progress),
    )
    accumulator = PosteriorAccumulator.make_empty(settings.chain_count)
    key = jax.random.key(settings.seed)
    with use_compilation_cache(), jax.enable_x64(True):
        while accumulator.max_error > settings.target_error and not settings.is_budget_spent(
            accumulator
        ):
            mcmc.run(key, extra_fields=["accept_prob"])
            mcmc.post_warmup_state, key = mcmc.last_state, mcmc.last_state.rng_key
            samples = jax.device_get(mcmc.get_samples(group_by_chain=True))
            remaining = min(mcmc.num_samples, settings.sweep_budget - accumulator.sweep_count)
            for start in range(0, remaining, CHECK_INTERVAL):
                interval = slice(start, start + CHECK_INTERVAL)
                by_chain = [
                    {name: value[chain, interval] for name, value in samples.items()}
                    for chain in range(settings.chain_count)
                ]
                accumulator = accumulator.add(
                    [_summarize_interval(prior, aggregator, accumulator, item) for item in by_chain]
                )
    run = settings.describe_run(accumulator) | {
        "sampler": "nuts",
        "warmup": WARMUP,
        "acceptance": float(np.mean(jax.device_get(mcmc.get_extra_fields()["accept_prob"]))),
        "seconds": time.perf_counter() - start_time,
    }
    return build_posterior(prior, aggregator, accumulator, dispersion, run)


def _summarize_interval(
    prior: Hyperprior, aggregator: EdgeAggregator, accumulator: PosteriorAccumulator, samples: dict
) -> IntervalSummary:
    design, coefficients = prior.design, samples["weights"].astype(np.float32)
    squares = np.add.reduceat(coefficients**2, design.starts[:-1], axis=1)
    squares = np.add.reduceat(squares, design.starts[: design.column_count], axis=2)
    is_included = squares > prior.negligible**2
    edge_count = is_included[:, : design.node_count, : design.node_count].sum((1, 2)) / 2
    draws = []
    for sweep in range(
        -accumulator.sweep_count % accumulator.thinning, CHECK_INTERVAL, accumulator.thinning
    ):
        parameters = samples["parameters"][sweep].astype(np.float32)
        indices = np.flatnonzero(coefficients[sweep]).astype(np.int32)
        draws.append(Draw(indices, coefficients[sweep].take(indices), parameters))
    # The slab and the rates are fixed, so their traces are not read.
    traces = np.pad(
        edge_count[:, None], [(0, 0), (0, len(TRACE_NAMES) - 1 + len(prior.trial_counts))]
    )
    means = Means(coefficients.mean(0), samples["variance"].mean(0), np.zeros(()))
    return IntervalSummary(aggregator.pack(is_included.mean(0), None), means, traces, draws)
