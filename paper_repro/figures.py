"""Drawing and writing what the tests find."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse

from mgm_bayes.output.plots.layout import compute_layout
from mgm_bayes.support.files import write_atomically
from paper_repro.settings import DRAWN_SUPPORT, DRAWN_WEIGHT

OUTPUT = Path(__file__).parent / "output"
COLOURS = ("#E69F00", "#009E73", "#0072B2", "#7B3294")


def create_figure(width, height):
    return Figure(figsize=(width, height), layout="constrained")


def save_figure(name, figure, numbers, dpi=110):
    with write_atomically(OUTPUT / f"{name}.png") as temporary_path:
        figure.savefig(temporary_path, dpi=dpi)
    with write_atomically(OUTPUT / f"{name}.csv") as temporary_path:
        numbers.to_csv(temporary_path, float_format="%.3f")


def draw_band(ax, x, replicates, **style):
    """The mean over the first axis, with a band of one standard deviation."""
    mean, spread = np.mean(replicates, 0), np.std(replicates, 0, ddof=1)
    (line,) = ax.plot(x, mean, **style)
    ax.fill_between(x, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, lw=0)


def draw_components(fit, title):
    """The connected components of a fit's well supported edges, laid out by those edges alone."""
    drawn = (fit.support >= DRAWN_SUPPORT) & (fit.edge_weight.abs() >= DRAWN_WEIGHT)
    names = drawn.index[drawn.any()]
    weights = fit.edge_weight.where(drawn, 0).loc[names, names].to_numpy()
    boxes = 0.7 * names.str.len().to_numpy() + 1.2 + 2.2j  # in units of the font size
    points = compute_layout(sparse.csr_array(abs(weights)), boxes)
    figure = Figure(figsize=(15, 14))
    ax = figure.add_axes((0.01, 0, 0.98, 0.94))
    ax.set_axis_off()
    for ends in np.argwhere(np.triu(weights)):
        weight = weights[tuple(ends)]
        colour = "#555555" if weight > 0 else "#D55E00"
        ax.plot(points[ends].real, points[ends].imag, c=colour, lw=0.3 + 3 * abs(weight))
    ax.margins(0.03)
    ax.invert_yaxis()
    font = min(10, 72 * 14 / np.ptp(points.real), 72 * 12.4 / np.ptp(points.imag))
    for name, point in zip(names, points, strict=True):
        colour = "#F5E27A" if fit.families[name].has_log_rate else "#9CC7F0"
        box = {"boxstyle": "round,pad=0.15", "facecolor": colour, "linewidth": 0}
        ax.text(point.real, point.imag, name, size=font, ha="center", va="center", bbox=box)
    figure.suptitle(
        f"{title}\nEdges with {fit.support_label} ≥ {DRAWN_SUPPORT} and |weight| ≥ {DRAWN_WEIGHT}, "
        "negative ones in orange. Yellow: expression. Blue: aberration."
    )
    return figure


def draw_recovery(fits, model):
    """Each estimated weight against the true one, for pairs that are an edge in either."""
    figure = create_figure(10, 4.8)
    upper = np.triu_indices(len(model.weights), 1)
    axes = figure.subplots(1, len(fits), sharey=True)
    for ax, (method, fit) in zip(axes, fits.items(), strict=True):
        true, selected = model.weights[upper], fit.selected.to_numpy()[upper]
        weight, edge = fit.edge_weight.to_numpy()[upper], true != 0
        spread = fit.table.values.std(0)
        true = true * np.outer(spread, spread)[upper]
        kinds = {"missed": edge & ~selected, "found": edge & selected, "false": selected & ~edge}
        for colour, (kind, among) in zip(COLOURS, kinds.items(), strict=False):
            ax.scatter(true[among], weight[among], 8, colour, label=f"{among.sum()} {kind}")
        ax.axline((0, 0), slope=1, color="grey", ls=":")
        ax.set(title=method, xlabel="True weight, standardised")
        ax.legend(frameon=False)
    axes[0].set_ylabel("Estimated weight")
    figure.suptitle(f"The simulated twin: {len(spread)} nodes, {len(fit.table.values)} rows")
    return figure
