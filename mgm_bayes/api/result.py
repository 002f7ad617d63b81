"""The members that `Fit` and `LassoFit` share. Matplotlib is imported by the first plot."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from mgm_bayes.output import exports, text
from mgm_bayes.results.network import Network
from mgm_bayes.results.predictive import prediction
from mgm_bayes.results.summaries import communities, factors
from mgm_bayes.results.summaries.groups import Groups
from mgm_bayes.support.files import FilePath

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

    from mgm_bayes.families import Family
    from mgm_bayes.joint.model import Model
    from mgm_bayes.regression.design import Design
    from mgm_bayes.table.columns import Table

type Layout = pd.DataFrame | Mapping[Any, Any] | Literal["circle"]
type Labels = Mapping[Any, str] | pd.Series | Sequence[str] | bool


class Result[N: Network]:
    """A facade over a `Network`, which the functions of `results` and `output` take."""

    _network: N

    @classmethod
    def _from_network(cls, network: N) -> Self:
        result = cls.__new__(cls)
        result._network = network
        return result

    @cached_property
    def _other_results(self) -> dict[str, Self]:
        others = self._network.other_networks
        return {name: self._from_network(network) for name, network in others.items()}

    def __repr__(self) -> str:
        return text.format_brief(self._network)

    @property
    def table(self) -> Table:
        """The encoded table that was fitted."""
        return self._network.table

    @property
    def design(self) -> Design:
        """The terms and features of the nodewise regressions."""
        return self._network.design

    @property
    def networks(self) -> dict[str, Self]:
        """This result as "within", then the other networks of repeated measures."""
        return {"within": self, **self._other_results}

    @property
    def families(self) -> dict[Hashable, Family]:
        """The family of each node."""
        return self._network.families

    @property
    def edge_weight(self) -> pd.DataFrame:
        """Unit-free weights: partial correlations between Gaussian columns, and their analogue
        elsewhere. An edge whose sign is undefined has a norm, which is never negative."""
        return self._network.edge_weight

    @property
    def selected(self) -> pd.DataFrame:
        """Whether each pair is an edge of the graph."""
        return self._network.selected

    @property
    def support(self) -> pd.DataFrame:
        """Each pair's probability, selection frequency or 0/1; `support_label` says which."""
        return self._network.support

    @property
    def support_label(self) -> str:
        """The name of the quantity in `support`."""
        return self._network.support_label

    @property
    def converged(self) -> bool:
        """Whether the estimator met its stopping rule."""
        return self._network.converged

    @property
    def model(self) -> Model:
        """The selected edges as a joint model, calibrated to the margins of the table.

        It has linear terms only, and warns if that omits a spline term.
        """
        return self._network.model

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before trusting the result, one sentence each."""
        return text.collect_warnings(self._network)

    def summary(self) -> str:
        """Summarise the fit.

        Returns
        -------
        str
            The families and their reasons, the notes on the table, the run, and the main edges.
        """
        return text.format_summary(self._network)

    def methods(self) -> str:
        """Describe the method for a paper.

        Returns
        -------
        str
            A paragraph with the settings and software versions of this fit.
        """
        return text.format_methods(self._network)

    def communities(self, *, resolution: float = 1.0) -> pd.Series:
        """Partition the selected graph by the Louvain method, on the absolute weights.

        Parameters
        ----------
        resolution
            A higher value gives smaller communities.

        Returns
        -------
        pandas.Series
            Each column's community, numbered from 1 by decreasing size. A column without edges is
            a community of its own.
        """
        return communities.detect_communities(self._network, resolution)

    def loadings(self) -> pd.DataFrame:
        """Get the loadings of the hidden factors.

        Returns
        -------
        pandas.DataFrame
            The change in each column per unit of each factor, both in standard deviations.
        """
        return factors.get_loadings(self._network)

    def scores(self) -> pd.DataFrame:
        """Get the scores of the hidden factors.

        Returns
        -------
        pandas.DataFrame
            Each fitted row's expected value of each factor.
        """
        return factors.get_scores(self._network)

    def predict(self, rows: Any = None, *, interval: float | None = None) -> pd.DataFrame:
        """Predict each column from the others in its row.

        Parameters
        ----------
        rows
            A table with the fitted columns. By default, the rows that were fitted.
        interval
            The probability of a central predictive interval. By default there is none.

        Returns
        -------
        pandas.DataFrame
            With `interval`, each column has three under it: prediction, lower and upper. A value
            that its row's answer to a filter question skips is missing.
        """
        return prediction.predict_columns(self._network, rows, interval)

    def predict_proba(self, rows: Any = None) -> pd.DataFrame:
        """Predict the probability of each level of each labelled column.

        Parameters
        ----------
        rows
            As in `predict`.

        Returns
        -------
        pandas.DataFrame
            The probabilities, under (column, level).
        """
        return prediction.predict_level_probabilities(self._network, rows)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        threshold: float | None = None,
        min_weight: float = 0.0,
        columns: Iterable[Hashable] | None = None,
        legend: bool = True,
        groups: Groups | None = None,
        layout: Layout | None = None,
        labels: Labels | None = None,
        predictability: bool | pd.DataFrame | pd.Series | Mapping[Any, float] | None = None,
    ) -> Axes:
        """Draw the network.

        Parameters
        ----------
        ax
            The axes to draw on. By default, those of a new figure.
        threshold
            Draw the pairs with at least this support. By default, the selected edges.
        min_weight
            Hide edges with a smaller absolute weight.
        columns
            The nodes to draw. By default, all.
        legend
            Whether to draw the legend.
        groups
            Colours the nodes: group to columns, column to group, or "auto" for the communities.
        layout
            A table from `layout()`, column to (x, y), or "circle".
        labels
            Column to text, or False for no labels.
        predictability
            Adds rings: the table from `predictability()`, or True to compute it, which refits the
            model on each fold.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from mgm_bayes.output import plots

        if predictability is True:
            predictability = self.predictability()  # type: ignore[attr-defined]
        scene = plots.Scene(
            [plots.layers.Layer.from_network(self._network)],
            columns=columns,
            groups=groups,
            layout=layout,
            labels=labels,
            predictability=None if predictability is False else predictability,
        )
        return plots.plot_network(scene, ax, threshold, min_weight, legend)

    def layout(
        self, *, columns: Iterable[Hashable] | None = None, labels: Labels | None = None
    ) -> pd.DataFrame:
        """Compute the node positions that `plot` uses.

        Parameters
        ----------
        columns, labels
            As in `plot`. Longer labels get more space.

        Returns
        -------
        pandas.DataFrame
            Each column's x and y.
        """
        from mgm_bayes.output import plots

        scene = plots.Scene(
            [plots.layers.Layer.from_network(self._network)], columns=columns, labels=labels
        )
        index = pd.Index(scene.names, tupleize_cols=False)
        return pd.DataFrame({"x": scene.positions.real, "y": scene.positions.imag}, index)

    def plot_matrix(
        self,
        ax: Axes | None = None,
        *,
        columns: Iterable[Hashable] | None = None,
        cluster: bool = False,
        show: Literal["probability", "weight"] = "probability",
    ) -> Axes:
        """Draw a heat map of all pairs.

        Parameters
        ----------
        ax, columns
            As in `plot`.
        cluster
            Whether to order the columns by community.
        show
            "probability" for the support, or "weight" for the signed weight.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from mgm_bayes.output import plots

        return plots.plot_matrix(self._network, ax, columns=columns, cluster=cluster, show=show)

    def report(
        self,
        path: FilePath,
        *,
        title: str = "Mixed graphical model",
        note: str = "",
        groups: Groups | None = None,
        layout: Layout | None = None,
    ) -> None:
        """Write one HTML file that works offline.

        Parameters
        ----------
        path
            The file to write.
        title, note
            The page's heading, and plain text to show under it.
        groups, layout
            As in `plot`.
        """
        from mgm_bayes.output import report

        report.write_report(
            self._network, path, title=title, note=note, groups=groups, layout=layout
        )

    def to_networkx(self, **options: Any) -> nx.Graph:
        """Convert the selected edges to a graph object.

        Parameters
        ----------
        **options
            Passed to `edges`.

        Returns
        -------
        networkx.Graph
            With the columns of `edges()` as attributes; a `DiGraph` for a directed network.
        """
        return exports.to_networkx(self._network, **options)

    def to_graphml(self, path: FilePath, **options: Any) -> None:
        """Write the selected edges as GraphML, for Cytoscape or Gephi.

        Parameters
        ----------
        path
            The file to write.
        **options
            Passed to `edges`.
        """
        exports.write_graphml(self._network, path, **options)

    def to_csv(self, path: FilePath, **options: Any) -> None:
        """Write `edges()` as CSV.

        Parameters
        ----------
        path
            The file to write.
        **options
            Passed to `edges`.
        """
        exports.write_edges(self._network, path, **options)

    def to_weight_csv(self, path: FilePath) -> None:
        """Write `edge_weight` as CSV.

        Parameters
        ----------
        path
            The file to write.
        """
        exports.write_weights(self._network, path)

    def save(self, path: FilePath, *, rows: bool = True) -> None:
        """Write one netCDF file that `load` reads.

        Parameters
        ----------
        path
            The file to write.
        rows
            Whether the file holds the table's rows.
        """
        from mgm_bayes.output import storage

        storage.save(self._network, path, rows)
