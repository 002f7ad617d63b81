"""Run several chains until the probabilities are precise enough, or the budget is spent."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from tqdm import tqdm

from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.regression.posterior import Posterior
from mgm_bayes.sampler.adaptation import EARLIER_SWEEPS, AdaptationStep, Adapter
from mgm_bayes.sampler.block import ProposalParameters
from mgm_bayes.sampler.chain import (
    IntervalConfig,
    IntervalResult,
    get_block_length,
    get_latent_interval,
    run_interval,
)
from mgm_bayes.sampler.initialization import find_initial_states
from mgm_bayes.sampler.kernel.hyperparameters import initialize_hyperparameters
from mgm_bayes.sampler.kernel.sweep import GREEDY, SAMPLE
from mgm_bayes.sampler.problem import build_problem
from mgm_bayes.sampler.run.accumulator import CHECK_INTERVAL, MIN_BATCH_COUNT, PosteriorAccumulator
from mgm_bayes.sampler.run.allocation import ScanAllocation, choose_initial_scan_counts
from mgm_bayes.sampler.run.backends import DaskBackend, LocalBackend
from mgm_bayes.sampler.run.checkpoint import Checkpoint, RunState
from mgm_bayes.sampler.run.collect import Collector, build_posterior
from mgm_bayes.sampler.run.cost_model import CostModel
from mgm_bayes.sampler.run.schedule import WARMUP, AdaptationWindow
from mgm_bayes.sampler.run.settings import RunSettings
from mgm_bayes.support.threads import limit_blas_threads

PROGRESS_DELAY_SECONDS = 2
MIN_THREADED_CELLS = 1_000_000
"""Of a design whose adaptation is spread over threads. Smaller arrays only contend for the GIL."""


class Runner:
    def __init__(
        self, prior: Hyperprior, settings: RunSettings, pool: ThreadPoolExecutor, client: Any
    ) -> None:
        self.prior, self.settings, self.problem = prior, settings, build_problem(prior)
        self.backend = LocalBackend(pool) if client is None else DaskBackend(client)
        is_large = self.problem.cell_count + self.problem.log_odds.size * 20 >= MIN_THREADED_CELLS
        self.adapter = Adapter(self.problem, pool.map if is_large else map)
        self.collector = Collector(prior.design, self.problem)
        self.problem_handle = self.backend.publish(self.problem)
        self.proposal: ProposalParameters | None = None
        self.proposal_handle: Any = None

    def _make_seed(self, *stream: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.settings.seed, spawn_key=stream)

    def initialize(self) -> RunState:
        """Chains start from different hyperparameters, and from each of the two ascents in turn."""
        rng = np.random.default_rng(self._make_seed(0, 0, 0))
        centre = initialize_hyperparameters(self.prior, None)
        states, adaptation = find_initial_states(self.adapter, centre, rng)
        rngs = [
            np.random.default_rng(self._make_seed(i, 0)) for i in range(self.settings.chain_count)
        ]
        chains = [
            states[index % 2]._replace(hyperparameters=initialize_hyperparameters(self.prior, rng))
            for index, rng in enumerate(rngs)
        ]
        allocation = ScanAllocation.from_counts(np.ones(len(self.problem.nodes), int))
        accumulator = PosteriorAccumulator.make_empty(len(chains))
        return RunState(0, chains, adaptation, accumulator, allocation)

    def advance(self, state: RunState) -> RunState:
        """Run one interval of every chain, accumulate it, and adapt."""
        sweep, chains, adaptation, accumulator, allocation = state
        window = AdaptationWindow.from_sweep(sweep)
        if self.proposal is None:
            self.proposal = self.adapter.make_proposal(adaptation)
            self.proposal_handle = self.backend.publish(self.proposal)
        first_kept = (WARMUP - sweep) % accumulator.thinning
        retained = range(first_kept, window.sweep_count * (sweep >= WARMUP), accumulator.thinning)
        config = IntervalConfig(
            window.sweep_count,
            allocation.scan_counts,
            GREEDY if window.is_greedy else SAMPLE,
            window.weight,
            frozenset(retained).union(EARLIER_SWEEPS if window.adapts else ()),
        )
        handles = self.problem_handle, self.proposal_handle
        tasks = [
            (*handles, chain, config, self._make_seed(index, 1 + sweep))
            for index, chain in enumerate(chains)
        ]
        results = self.backend.run_tasks(run_interval, tasks)
        if sweep >= WARMUP:
            accumulator, allocation = self._accumulate(state, self.proposal, results, retained)
        if window.adapts and not allocation.is_converged:
            self.proposal = self.proposal_handle = None
            rng = np.random.default_rng(self._make_seed(0, 1 + sweep, 0))
            screened_chain = int(rng.integers(len(chains))) if window.screens else None
            step = AdaptationStep(window.weight, screened_chain, window.estimates_dispersion)
            adaptation = self.adapter.update(adaptation, results, step)
        if (sweep := sweep + window.sweep_count) == WARMUP:
            counts = choose_initial_scan_counts(self.problem, adaptation, self.settings)
            allocation = ScanAllocation.from_counts(counts)
        return RunState(
            sweep, [item.state for item in results], adaptation, accumulator, allocation
        )

    def _accumulate(
        self,
        state: RunState,
        proposal: ProposalParameters,
        results: list[IntervalResult],
        kept_sweeps: range,
    ) -> tuple[PosteriorAccumulator, ScanAllocation]:
        aggregator, variance = (
            self.collector.aggregator,
            state.adaptation.dispersion_statistics.variance,
        )
        summaries = list(
            self.collector.summarize_intervals(results, proposal, variance, kept_sweeps)
        )
        weight = aggregator.compute_batch_weight(state.allocation.scan_counts)
        accumulator = state.accumulator.add(summaries, weight)
        del summaries, weight
        length = get_block_length(proposal, CHECK_INTERVAL)
        cost_model = CostModel.from_adaptation(
            self.problem, state.adaptation, length, get_latent_interval(self.problem, length)
        )
        return accumulator, state.allocation.advance(
            aggregator, accumulator, self.settings, cost_model
        )


def run_chains(
    prior: Hyperprior,
    settings: RunSettings,
    checkpoint: Checkpoint | None = None,
    client: Any = None,
    show_progress: bool | None = False,
) -> Posterior:
    start_time, state = time.perf_counter(), checkpoint and checkpoint.load()
    bar = tqdm(
        initial=state.sweep if state else 0,
        total=WARMUP + min(settings.sweep_budget, MIN_BATCH_COUNT * CHECK_INTERVAL),
        unit=" sweeps",
        delay=PROGRESS_DELAY_SECONDS,
        leave=False,
        disable=None if show_progress is None else not show_progress,
    )
    with ThreadPoolExecutor(os.process_cpu_count()) as pool, bar:
        runner = Runner(prior, settings, pool, client)
        try:
            with limit_blas_threads():
                state = state or runner.initialize()
                while not state.allocation.is_finished(state.accumulator, settings):
                    state = runner.advance(state)
                    _update_progress_bar(bar, state, settings)
                    if checkpoint:
                        checkpoint.save_if_due(state)
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            if checkpoint and state and state.sweep:
                checkpoint.save(state)
            raise
    if checkpoint and checkpoint.is_kept:
        checkpoint.save(state)
    aggregator, tunings = runner.collector.aggregator, state.adaptation.tunings
    dispersion = runner.collector.to_column_values(tunings["dispersion"])
    run = settings.describe_run(state.accumulator) | {
        **state.allocation.describe_outcome(aggregator, state.accumulator, settings),
        "sampler": "gibbs",
        "warmup": WARMUP,
        "seconds": time.perf_counter() - start_time,
        "acceptance": float(tunings["acceptance_rate"][: prior.design.node_count].mean()),
    }
    accumulators = [state.accumulator]
    del runner, state  # a wide table's results need their memory
    posterior = build_posterior(prior, aggregator, accumulators.pop(), dispersion, run)
    if checkpoint and not checkpoint.is_kept:
        checkpoint.delete()
    return posterior


def _update_progress_bar(bar: tqdm, state: RunState, settings: RunSettings) -> None:
    error, target = state.accumulator.max_error, settings.target_error
    if np.isfinite(error):
        required = int(state.accumulator.sweep_count * max(error / target, 1) ** 2)
        bar.total = WARMUP + min(required, settings.sweep_budget)
        bar.set_postfix_str(f"error {error:.3f}, target {target}", refresh=False)
    bar.update(state.sweep - bar.n)
