"""Plots of a result. Each draws on the given axes, or on new ones, and returns them.

A plot with several panels creates its own figure, and returns that.
"""

from mgm_bayes.output.plots import layers
from mgm_bayes.output.plots.centrality_plot import plot_centrality
from mgm_bayes.output.plots.chains import plot_convergence
from mgm_bayes.output.plots.graph import plot_network, plot_panels, plot_verdicts, write_network
from mgm_bayes.output.plots.group_layers import build_group_layers
from mgm_bayes.output.plots.heatmap import plot_matrix
from mgm_bayes.output.plots.partial_effect import plot_edge
from mgm_bayes.output.plots.ranked import plot_evidence, plot_intervals
from mgm_bayes.output.plots.scene import Scene

__all__ = [
    "Scene",
    "build_group_layers",
    "layers",
    "plot_centrality",
    "plot_convergence",
    "plot_edge",
    "plot_evidence",
    "plot_intervals",
    "plot_matrix",
    "plot_network",
    "plot_panels",
    "plot_verdicts",
    "write_network",
]
