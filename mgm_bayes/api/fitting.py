"""The main entry point: a table in, posterior edge probabilities out."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from mgm_bayes.api.fit import Fit
from mgm_bayes.api.networks import fit_networks
from mgm_bayes.latent.completion import suggest_hidden_factors
from mgm_bayes.pipeline import prepare_table
from mgm_bayes.regression.priors import Prior, to_prior
from mgm_bayes.table.repeated.panel import Panel
from mgm_bayes.table.roles import ModelOptions
from mgm_bayes.table.row_index import renumber_file_rows


def fit(
    table: Any,
    families: Any = None,
    seed: int = 0,
    *,
    prior: Prior | str | None = None,
    covariates: Sequence[Hashable] = (),
    exposure: Hashable | None = None,
    moderators: Sequence[Hashable] = (),
    ignore: Sequence[Hashable] = (),
    missing: Any = None,
    transpose: bool | None = None,
    subject: Any = None,
    time: Any = None,
    lags: int = 1,
    composition: Any = None,
    hidden: int | str = 0,
    weights: Hashable | None = None,
    curves: bool = True,
    read_options: dict[str, Any] | None = None,
    chains: int | None = None,
    tolerance: float | None = None,
    max_sweeps: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Fit:
    """For each pair of columns, the posterior probability that they are directly dependent.

    Parameters
    ----------
    table
        A pandas or Polars frame, a 2-D array, or the path of a text, Excel, Parquet,
        SPSS, Stata, SAS or R file.
    families
        Column name to family. Columns left out are inferred.
    seed
        The same seed gives the same result.
    prior
        `SpikeSlab(...)`, the default, or `Laplace(...)`.
    covariates
        Columns that are adjusted for, and are not nodes.
    exposure
        A positive column, such as time at risk, that scales the counts.
    moderators
        Nodes that may change the edges between the others.
    ignore
        Columns to leave out.
    missing
        Missing-value codes: a list, or column name to list. None finds conventional
        ones, and [] turns that off.
    transpose
        True if the variables are in rows. None refuses a table that looks so.
    subject
        The column that identifies a row's subject. None finds a repeating identifier, and False
        takes the rows as independent.
    time
        The column that orders the rows, or a day and a beep. None and False likewise.
    lags
        How many occasions back a column's past reaches.
    composition
        Columns of which only the shares mean anything, such as read counts: a list,
        several lists, or True for every numeric column. None finds those that sum to a
        constant or the exposure, and False turns that off.
    hidden
        How many unrecorded common causes to adjust for, or "auto".
    weights
        A column of sampling weights.
    curves
        Whether an edge may have a spline term. False is the model of Yang et al. (2014).
    read_options
        Settings for the file reader.
    chains
        The number of chains: four by default, or two past about 3,000 columns.
    tolerance
        Stop once every probability's Monte Carlo error is below this. The default
        is 0.02, and less for a table of few columns.
    max_sweeps
        Stop after this many sweeps of each chain in any case, warm-up aside. The
        default depends on the table's size.
    checkpoint
        A file in which a long fit keeps its progress, and from which it resumes.
    client
        A Dask `Client` over which to spread the work.
    progress
        Whether to show a progress bar. By default, only on a terminal.

    Returns
    -------
    Fit
        The posterior of the network.
    """
    prior = to_prior(prior)
    options = ModelOptions(
        families=families,
        subject=subject,
        time=time,
        lags=lags,
        covariates=covariates,
        exposure=exposure,
        moderators=moderators,
        ignore=ignore,
        missing=missing,
        transpose=transpose,
        composition=composition,
        hidden=hidden,
        weights=weights,
        read_options=read_options,
    )
    prepared = prepare_table(table, options)
    if not isinstance(prepared, Panel):
        prepared = replace(prepared, notes=(*prepared.notes, *suggest_hidden_factors(prepared)))
    return fit_networks(
        renumber_file_rows(prepared, table),
        prior,
        curves,
        checkpoint,
        seed=seed,
        chains=chains,
        tolerance=tolerance,
        max_sweeps=max_sweeps,
        client=client,
        progress=progress,
    )
