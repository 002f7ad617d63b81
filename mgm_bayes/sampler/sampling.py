"""The sampler's entry point: a design and a prior in, a posterior out."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from mgm_bayes.errors import InputError
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.regression.posterior import Posterior
from mgm_bayes.regression.priors import Laplace, Prior
from mgm_bayes.sampler.problem import has_fixed_dispersion
from mgm_bayes.sampler.run.accumulator import CHECK_INTERVAL
from mgm_bayes.sampler.run.checkpoint import Checkpoint
from mgm_bayes.sampler.run.runner import run_chains
from mgm_bayes.sampler.run.settings import RunSettings


def sample(
    design: Design,
    prior: Prior,
    seed: int = 0,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    client: Any = None,
    progress: bool | None = None,
    **run_length: Any,
) -> Posterior:
    """`run_length` holds the other fields of `RunSettings`."""
    settings = RunSettings(seed, **run_length).fill_defaults(design)
    hyperprior = Hyperprior(design, prior)
    if isinstance(prior, Laplace) and prior.sampler == "nuts":
        from mgm_bayes.sampler.run.nuts import run_nuts  # imports JAX

        if client is not None or checkpoint is not None:
            raise InputError("NUTS takes no client or checkpoint. Use the default sampler.")
        return run_nuts(hyperprior, _estimate_dispersion(hyperprior, settings), settings, progress)
    store = None if checkpoint is None else Checkpoint(checkpoint, hyperprior, settings)
    return run_chains(hyperprior, settings, store, client, progress)


def _estimate_dispersion(prior: Hyperprior, settings: RunSettings) -> np.ndarray:
    """By the default sampler's warm-up."""
    if not any(has_fixed_dispersion(node.family) for node in prior.design.table.nodes):
        return np.ones(prior.design.column_count)
    return run_chains(prior, replace(settings, max_sweeps=2 * CHECK_INTERVAL)).dispersion
