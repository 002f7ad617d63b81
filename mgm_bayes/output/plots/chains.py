"""Convergence plots of the sampler."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from mgm_bayes.errors import InputError, suggest_name
from mgm_bayes.output.plots import style
from mgm_bayes.regression.posterior import Posterior
from mgm_bayes.results.posterior_network import PosteriorNetwork

_MAX_PLOTTED_SWEEPS = 500


def plot_convergence(
    fit: PosteriorNetwork, ax: Axes | None = None, *, show: str | None = None
) -> Axes:
    """Draw each chain's trace of one summary, by default the number of edges.

    `show` is a key of `fit.posterior.traces`, or "mcse" for the Monte Carlo error of every edge's
    probability beside the tolerance.
    """
    posterior = fit.posterior
    choices = [*sorted(posterior.traces, key=lambda name: name != "edges"), "mcse"]
    show = choices[0] if show is None else show
    if show not in choices:
        raise InputError(f"This fit has no {show!r} to show. {suggest_name(show, choices)}")
    ax = style.ensure_axes(ax, 7, 3.5)
    if show == "mcse":
        _draw_errors(ax, posterior, fit.design.pairs.listed_mask)
    else:
        _draw_traces(ax, posterior.traces[show], show)
    style.add_legend_above(ax)
    return ax


def _draw_traces(ax: Axes, chains: np.ndarray, name: str) -> None:
    sweeps = np.arange(0, chains.shape[1], -(-chains.shape[1] // _MAX_PLOTTED_SWEEPS))
    for chain, colour in zip(range(len(chains)), cycle(style.CHAIN_COLOURS)):
        label = f"chain {chain + 1}"
        ax.plot(sweeps + 1, chains[chain, sweeps], color=colour, lw=0.7, alpha=0.8, label=label)
    ax.set(xlabel="sweep after warm-up", ylabel=name)
    ax.margins(x=0)


def _draw_errors(ax: Axes, posterior: Posterior, pairs: np.ndarray) -> None:
    # Most pairs of a large graph coincide near zero, and are drawn once.
    points = np.unique(posterior.probability[pairs].round(3) + 1j * posterior.mcse[pairs].round(4))
    size = 16 if len(points) < 500 else 4
    ax.scatter(
        points.real, points.imag, size, style.CHAIN_COLOURS[0], lw=0, alpha=0.7, label="pair"
    )
    ax.axhline(
        posterior.run["tolerance"], color=style.FOREGROUND, lw=0.8, ls="--", label="tolerance"
    )
    ax.set(xlabel="probability", ylabel="Monte Carlo standard error", xlim=(-0.02, 1.02))
