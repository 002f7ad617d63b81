"""The result of `fit`, and the conversions between results and networks."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mgm_bayes.api.lasso_fit import LassoFit
from mgm_bayes.api.result import Labels, Layout, Result
from mgm_bayes.errors import InputError
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.posterior import Posterior
from mgm_bayes.regression.priors import Prior
from mgm_bayes.results.evidence import MIN_WEIGHT
from mgm_bayes.results.lasso_network import LassoNetwork
from mgm_bayes.results.network import Network
from mgm_bayes.results.posterior_network import PosteriorNetwork
from mgm_bayes.results.predictive import checks
from mgm_bayes.results.predictive.predictability import compute_predictability
from mgm_bayes.results.refitting import refit_posterior
from mgm_bayes.results.summaries import (
    communities,
    comparison,
    effects,
    interactions,
    levels,
    moderation,
    sensitivity,
    structure,
    subjects,
)
from mgm_bayes.results.summaries.groups import Groups
from mgm_bayes.support.files import FilePath
from mgm_bayes.table.repeated.occasions import MIN_SUBJECTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from xarray import DataTree


class MissingNetworkError(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr(fit, "lagged")` returns False."""


class Fit(Result[PosteriorNetwork]):
    """A posterior over graphs, as `fit` returns it. Summaries are computed on first use."""

    def __init__(
        self,
        design: Design,
        prior: Prior,
        posterior: Posterior,
        other_fits: Mapping[str, Fit] | None = None,
    ) -> None:
        self._network = PosteriorNetwork(design, prior, posterior)
        for name, other in (other_fits or {}).items():
            self._network.other_networks[name] = other._network

    @property
    def prior(self) -> Prior:
        """The prior that was used."""
        return self._network.prior

    @property
    def posterior(self) -> Posterior:
        """The sampler's output, such as `traces` and `dispersion`."""
        return self._network.posterior

    @property
    def edge_probability(self) -> pd.DataFrame:
        """The posterior probability of each edge; `summary()` says what counts as one."""
        return self.support

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat, effective size and Monte Carlo error of the traces and the plausible weights."""
        from mgm_bayes.results.summaries import diagnostics  # imports xarray

        return diagnostics.tabulate_diagnostics(self._network)

    @property
    def lagged(self) -> Fit:
        """With `time`: the directed network, as [earlier, later], with inertia on its diagonal."""
        return self._get_other_fit("lagged", "Fit again with `time`.")

    @property
    def between(self) -> Fit:
        """With `subject`: the network of the subjects' own levels, and of their traits."""
        return self._get_other_fit(
            "between",
            f"It needs `subject`, {MIN_SUBJECTS} subjects or more, and two columns that vary "
            "between them.",
        )

    def _get_other_fit(self, name: str, remedy: str) -> Fit:
        if name not in self._other_results:
            raise MissingNetworkError(f"This fit has no {name} network. {remedy}")
        return self._other_results[name]

    def edges(
        self, fdr: float | None = None, *, interval: float = 0.95, min_weight: float | None = None
    ) -> pd.DataFrame:
        """Tabulate the pairs of columns.

        Parameters
        ----------
        fdr
            Keep only the largest set of selected edges whose expected false discovery rate is at
            most this.
        interval
            The probability of the central credible interval from `lower` to `upper`. It counts the
            draws in which the weight is zero.
        min_weight
            `negligible` is whether the data rule out this weight, 0.1 by default. Giving it adds
            `at_least`, the probability of this weight or a larger one.

        Returns
        -------
        pandas.DataFrame
            One row per pair, the most probable first.
        """
        return self._network.edges(fdr, interval=interval, min_weight=min_weight)

    def level_weights(self, a: Hashable, b: Hashable, *, interval: float = 0.95) -> pd.DataFrame:
        """Break an edge down by level.

        Parameters
        ----------
        a, b
            The edge's columns. A directed edge runs from `a` to `b`, which may be the same.
        interval
            The probability of the central credible interval.

        Returns
        -------
        pandas.DataFrame
            A weight and its interval for each pair of levels.
        """
        return levels.compute_level_weights(self._network, a, b, interval)

    def effects(self, outcomes: Any = None, *, interval: float = 0.95) -> pd.DataFrame:
        """Express selected neighbours and covariates as odds ratios, rate ratios or slopes.

        Parameters
        ----------
        outcomes
            A column or a list of columns. By default, all.
        interval
            The probability of the central credible interval.

        Returns
        -------
        pandas.DataFrame
            A row is the `measure` `of` the `outcome` `per` step in the `predictor`, with the other
            columns held fixed.
        """
        return effects.tabulate_effects(self._network, outcomes, interval)

    def centrality(self, groups: Groups | None = None, *, interval: float = 0.95) -> pd.DataFrame:
        """Estimate each node's degree, strength, expected influence, closeness and betweenness.

        Parameters
        ----------
        groups
            As in `plot`. Adds `bridge_strength` and `bridge_influence`, over edges between groups.
        interval
            The probability of the central credible interval.

        Returns
        -------
        pandas.DataFrame
            One row per node. Each measure has a `_lower` and an `_upper` column.
        """
        return structure.estimate_centrality(self._network, interval, groups)

    def edge_count(self, *, interval: float = 0.95) -> pd.Series:
        """Estimate the number of edges.

        Parameters
        ----------
        interval
            The probability of the central credible interval.

        Returns
        -------
        pandas.Series
            The posterior `mean`, `lower` and `upper`.
        """
        return structure.estimate_edge_count(self._network, interval)

    def compare(
        self,
        first: Any,
        second: Any,
        *,
        measure: str = "strength",
        groups: Groups | None = None,
        interval: float = 0.95,
    ) -> pd.Series:
        """Compare two edges, or two columns.

        Parameters
        ----------
        first, second
            Two column names, or two pairs of them.
        measure
            Any measure of `centrality` for columns; "strength" or the signed "weight" for edges.
        groups, interval
            As in `centrality`.

        Returns
        -------
        pandas.Series
            The `probability` that `first` is the larger, and the `difference`, `lower` and `upper`
            of `first` minus `second`.
        """
        return comparison.compare_elements(self._network, first, second, measure, interval, groups)

    def community_probability(self, *, resolution: float = 1.0) -> pd.DataFrame:
        """Estimate how often each pair of columns is in one community.

        Parameters
        ----------
        resolution
            As in `communities`.

        Returns
        -------
        pandas.DataFrame
            A square table of proportions of 20 to 200 drawn graphs.
        """
        graphs = structure.draw_graphs(self._network)
        return communities.compute_coassignment(self._network, graphs, resolution)

    def interactions(
        self, *, interval: float = 0.95, min_weight: float = MIN_WEIGHT
    ) -> pd.DataFrame:
        """Tabulate the three-way terms.

        Parameters
        ----------
        interval
            The probability of the central credible interval.
        min_weight
            The weight that the data must rule out for a term to be "absent".

        Returns
        -------
        pandas.DataFrame
            One row per term, the most probable first.
        """
        return interactions.tabulate_interactions(self._network, interval, min_weight)

    def compare_groups(
        self,
        moderator: Hashable | None = None,
        *,
        values: Sequence[Any] | None = None,
        interval: float = 0.95,
    ) -> moderation.GroupComparison:
        """Test whether and how the network differs between the levels of a moderator.

        Parameters
        ----------
        moderator
            Its name, which may be omitted if the fit has only one.
        values
            The levels or numbers to compare. By default, every level or the two quartiles.
        interval
            The probability of the central credible intervals.

        Returns
        -------
        GroupComparison
            With `bayes_factor`, `differs` and `evidence` for any difference, and the tables
            `terms`, `weights`, `weight_differences`, `strength` and `strength_differences`.
        """
        return moderation.GroupComparison(self._network, moderator, values, interval)

    def at(self, values: Mapping[Hashable, Any] | None = None, /, **named: Any) -> pd.DataFrame:
        """Compute `edge_weight` at given values of the moderators, as in `at(day=30)`.

        Parameters
        ----------
        values, **named
            Moderator to value or label. An omitted moderator stays at its mean.

        Returns
        -------
        pandas.DataFrame
            A square table of weights.
        """
        if not isinstance(values, Mapping | None):
            raise InputError(f"Name the moderator that is {values!r}, as in at(day=30).")
        moderators = dict([*(values or {}).items(), *named.items()])
        return moderation.compute_conditional_weights(self._network, moderators)

    def group_networks(self, moderator: Hashable | None = None) -> dict[Hashable, pd.DataFrame]:
        """Compute the weights among the other columns at each level of a moderator.

        Parameters
        ----------
        moderator
            As in `compare_groups`.

        Returns
        -------
        dict
            Level to a square table of weights.
        """
        return moderation.compute_group_weights(self._network, moderator)

    def subject_networks(self) -> dict[Hashable, pd.DataFrame]:
        """Estimate each subject's weights, shrunk towards the population's.

        Returns
        -------
        dict
            Subject to a square table of weights.
        """
        return subjects.estimate_subject_weights(self._network)

    def sensitivity(
        self, priors: Mapping[str, Any] | Sequence[Any] | None = None, **settings: Any
    ) -> pd.DataFrame:
        """Refit under other priors, and show which conclusions change.

        Parameters
        ----------
        priors
            A list of priors, or name to prior. By default, some on either side of the fitted one.
        **settings
            Sampler settings of `fit`, such as `tolerance`.

        Returns
        -------
        pandas.DataFrame
            Each pair's probability and evidence under each prior, the most sensitive first.
        """
        return sensitivity.compare_priors(self._network, priors, settings)

    def predictability(self, rows: Any = None, *, folds: int = 5, **settings: Any) -> pd.DataFrame:
        """Score how well the other columns predict each one.

        Parameters
        ----------
        rows
            Held-out rows. By default, the fitted rows are cross-validated.
        folds
            The number of cross-validation folds.
        **settings
            Sampler settings of `fit` for the folds, such as `tolerance`.

        Returns
        -------
        pandas.DataFrame
            Each column's out-of-sample R² or normalised accuracy.
        """
        fit_fold = partial(refit_posterior, self._network, prior=self.prior, settings=settings)
        return compute_predictability(self._network, rows, folds, fit_fold)

    def predictive_checks(self) -> pd.DataFrame:
        """Compare each column with replicates drawn from its fitted conditional.

        Returns
        -------
        pandas.DataFrame
            One row per column and statistic, with the replicates' interval and a p-value.
        """
        return checks.run_predictive_checks(self._network)

    def log_likelihood(self, columns: Sequence[Hashable] | None = None) -> np.ndarray:
        """Compute the log-likelihood of each value given the rest of its row.

        Parameters
        ----------
        columns
            The columns to include. By default, all.

        Returns
        -------
        numpy.ndarray
            Of shape (chains, draws, rows, columns), with NaN for missing values.
        """
        return checks.compute_log_likelihood(self._network, columns)

    def to_arviz(
        self, *, log_likelihood: bool | Sequence[Hashable] = False, max_edges: int | None = None
    ) -> DataTree:
        """Export the traces and the draws of the plausible edges' weights for ArviZ.

        Parameters
        ----------
        log_likelihood
            Add what `arviz.loo` needs, for every column or for those listed.
        max_edges
            The most edges in the variable `weight`. By default there are up to 5,000, and if
            `arviz.plot_trace` could not draw them all, `weight` is a coordinate and the variable is
            `weight_subset`.

        Returns
        -------
        xarray.DataTree
        """
        from mgm_bayes.results.summaries import diagnostics  # imports xarray

        return diagnostics.to_arviz(self._network, log_likelihood, max_edges)

    def plot_networks(
        self,
        *,
        threshold: float | None = None,
        min_weight: float = 0.0,
        columns: Iterable[Hashable] | None = None,
        legend: bool = True,
        groups: Groups | None = None,
        layout: Layout | None = None,
        labels: Labels | None = None,
    ) -> Figure:
        """Draw the networks of repeated measures side by side.

        Parameters
        ----------
        threshold, min_weight, columns, legend, groups, layout, labels
            As in `plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mgm_bayes.output import plots

        layers = plots.layers.build_network_layers(self._network)
        scene = plots.Scene(layers, columns=columns, groups=groups, layout=layout, labels=labels)
        return plots.plot_panels(scene, threshold, min_weight, legend)

    def plot_group_networks(
        self,
        moderator: Hashable | None = None,
        *,
        threshold: float | None = None,
        min_weight: float = 0.0,
        columns: Iterable[Hashable] | None = None,
        legend: bool = True,
        groups: Groups | None = None,
        layout: Layout | None = None,
        labels: Labels | None = None,
    ) -> Figure:
        """Draw the network at each level of a moderator.

        Parameters
        ----------
        moderator
            As in `compare_groups`.
        threshold, min_weight, columns, legend, groups, layout, labels
            As in `plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mgm_bayes.output import plots

        layers = plots.build_group_layers(self._network, moderator)
        scene = plots.Scene(layers, columns=columns, groups=groups, layout=layout, labels=labels)
        return plots.plot_panels(scene, threshold, min_weight, legend)

    def plot_verdicts(
        self,
        *,
        min_weight: float | None = None,
        columns: Iterable[Hashable] | None = None,
        legend: bool = True,
        groups: Groups | None = None,
        layout: Layout | None = None,
        labels: Labels | None = None,
    ) -> Figure:
        """Draw the present, inconclusive and absent pairs side by side.

        Parameters
        ----------
        min_weight
            As in `edges`.
        columns, legend, groups, layout, labels
            As in `plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mgm_bayes.output import plots

        layers = [plots.layers.Layer.from_network(self._network)]
        scene = plots.Scene(layers, columns=columns, groups=groups, layout=layout, labels=labels)
        return plots.plot_verdicts(self._network, scene, min_weight, legend)

    def plot_edge(
        self,
        a: Hashable,
        b: Hashable,
        ax: Axes | None = None,
        *,
        interval: float = 0.95,
        swap: bool = True,
    ) -> Axes:
        """Draw an edge's partial effect over the partial residuals.

        Parameters
        ----------
        a, b
            The predictor and the response.
        ax
            As in `plot`.
        interval
            The probability of the credible band.
        swap
            Whether to exchange `a` and `b` if a curve, such as a U, shows only the other way round.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from mgm_bayes.output import plots

        return plots.plot_edge(self._network, a, b, ax, interval=interval, swap=swap)

    def plot_centrality(
        self,
        measures: str | Iterable[str] | None = None,
        *,
        groups: Groups | None = None,
        top: int = 40,
        interval: float = 0.95,
        columns: Iterable[Hashable] | None = None,
        labels: Labels | None = None,
    ) -> Figure:
        """Draw measures of `centrality` with their intervals.

        Parameters
        ----------
        measures
            By default strength and expected influence, and with `groups` the bridge measures.
        groups, interval
            As in `centrality`.
        top
            How many nodes to draw, ranked by the first measure.
        columns, labels
            As in `plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mgm_bayes.output import plots

        return plots.plot_centrality(
            self._network,
            measures,
            groups=groups,
            top=top,
            interval=interval,
            columns=columns,
            labels=labels,
        )

    def plot_intervals(
        self,
        ax: Axes | None = None,
        *,
        top: int = 30,
        interval: float = 0.95,
        columns: Iterable[Hashable] | None = None,
    ) -> Axes:
        """Draw the weights of the most probable edges, with their intervals.

        Parameters
        ----------
        ax, columns
            As in `plot`.
        top
            How many edges to draw.
        interval
            The probability of the central credible interval.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from mgm_bayes.output import plots

        return plots.plot_intervals(self._network, ax, top=top, interval=interval, columns=columns)

    def plot_evidence(
        self, ax: Axes | None = None, *, columns: Iterable[Hashable] | None = None
    ) -> Axes:
        """Draw every pair's Bayes factor, coloured by its evidence category.

        Parameters
        ----------
        ax, columns
            As in `plot`.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from mgm_bayes.output import plots

        return plots.plot_evidence(self._network, ax, columns=columns)

    def plot_convergence(self, ax: Axes | None = None, *, show: str | None = None) -> Axes:
        """Draw each chain's trace.

        Parameters
        ----------
        ax
            As in `plot`.
        show
            A key of `posterior.traces`, by default the number of edges; or "mcse" for each
            probability's Monte Carlo error.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from mgm_bayes.output import plots

        return plots.plot_convergence(self._network, ax, show=show)


def get_network[N: Network](result: Result[N]) -> N:
    """Return the network object that the functions of `results` and `output` take."""
    return result._network


def wrap_network(network: PosteriorNetwork | LassoNetwork) -> Fit | LassoFit:
    """Return the public facade of `network`."""
    if isinstance(network, PosteriorNetwork):
        return Fit._from_network(network)
    return LassoFit._from_network(network)


def load(path: FilePath) -> Fit | LassoFit:
    """Read a saved result. No code in the file is run.

    Parameters
    ----------
    path
        A file that `save` wrote.

    Returns
    -------
    Fit or LassoFit
    """
    from mgm_bayes.output import storage

    return wrap_network(storage.load(path))
