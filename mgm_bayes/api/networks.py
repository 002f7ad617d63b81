"""Sampling each network that a table has: one, or those of repeated measures."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mgm_bayes.api.fit import Fit
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.priors import Laplace, Prior
from mgm_bayes.regression.repeated.networks import build_designs
from mgm_bayes.sampler.sampling import sample
from mgm_bayes.support.files import FilePath, RetainedCheckpoint
from mgm_bayes.table.columns import Table
from mgm_bayes.table.findings import Finding
from mgm_bayes.table.repeated.panel import Panel


def fit_networks(
    table: Table, prior: Prior, curves: bool, checkpoint: FilePath | None, **run_options: Any
) -> Fit:
    designs = build_designs(table) if isinstance(table, Panel) else {"within": Design(table)}
    if curves and not isinstance(prior, Laplace):
        designs = {name: _add_splines(design) for name, design in designs.items()}
    within, other_fits = designs.pop("within"), {}
    # The others go first, and their checkpoints outlast them, so that no finished work is lost.
    paths = {
        name: Path(f"{Path(checkpoint)}.{name}").expanduser() for name in designs if checkpoint
    }
    for name, design in designs.items():
        path, general_prior = paths.get(name), _remove_pair_priors(prior)
        posterior = sample(
            design,
            general_prior,
            checkpoint=RetainedCheckpoint(path) if path else None,
            **run_options,
        )
        other_fits[name] = Fit(design, general_prior, posterior)
    fit = Fit(
        within, prior, sample(within, prior, checkpoint=checkpoint, **run_options), other_fits
    )
    for path in paths.values():
        if isinstance(checkpoint, RetainedCheckpoint):
            checkpoint.sibling_paths.append(path)
        else:
            with suppress(OSError):
                path.unlink()
    return fit


def _add_splines(linear_design: Design) -> Design:
    note = Finding("splines_omitted")
    table = linear_design.table
    return linear_design.with_splines() or linear_design.with_table(
        replace(table, notes=(*table.notes, note)), {}
    )


def _remove_pair_priors(prior: Prior) -> Prior:
    """Without what it says of particular pairs, which is about the network within an occasion."""
    if isinstance(prior, Laplace):
        return prior
    is_pair_specific = isinstance(prior.inclusion, Mapping)
    return replace(prior, edges=None, inclusion=None if is_pair_specific else prior.inclusion)
