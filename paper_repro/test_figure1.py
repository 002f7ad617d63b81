"""Figure 1: ROC curves on a lattice. A curve's score is its mean true positive rate."""

import numpy as np
import pandas as pd
import pytest

from paper_repro import figures, lattice, settings
from paper_repro.settings import PAIRS, SAMPLE_SIZES

METHODS = ("lasso", "Bayes")
EXCEPTION = "Gaussian–TPGM"


def summarize_scores(curves, names):
    scores = [np.mean(replicates, 1) for replicates in curves.values()]
    rows = [(each.mean(), each.std(ddof=1) / np.sqrt(len(each)), len(each)) for each in scores]
    index = pd.MultiIndex.from_tuples(curves, names=names)
    return pd.DataFrame(rows, index, ["score", "standard_error", "replicates"]).sort_index()


def is_significantly_above(first, second):
    return first.score - second.score > 2 * np.hypot(first.standard_error, second.standard_error)


@pytest.fixture(scope="module")
def scores(scale):
    curves = {}
    for name, pair in PAIRS.items():
        model = lattice.make_model(pair)
        tables = lattice.sample_replicates(model, scale.lasso_replicates, max(SAMPLE_SIZES))
        for n in SAMPLE_SIZES:
            curves["lasso", name, n] = [
                lattice.compute_lasso_roc(model, table[:n]) for table in tables
            ]
            curves["Bayes", name, n] = [
                lattice.compute_bayes_roc(model, table[:n])
                for table in tables[: scale.bayes_replicates]
            ]
    numbers = summarize_scores(curves, ["method", "pair", "n"])
    figures.save_figure("figure1", draw_curves(curves, scale), numbers)
    return numbers


def draw_curves(curves, scale):
    figure = figures.create_figure(12, 6.4)
    axes = figure.subplots(len(METHODS), len(PAIRS), sharex=True, sharey=True)
    for (method, name, n), replicates in curves.items():
        ax = axes[METHODS.index(method), list(PAIRS).index(name)]
        colour = figures.COLOURS[SAMPLE_SIZES.index(n)]
        figures.draw_band(ax, lattice.RATES, replicates, color=colour, label=f"n = {n}")
        ax.set(title=f"{name}, {method}", xlim=(0, settings.FALSE_RATE), ylim=(0, 1.01))
    for ax in axes.flat:
        ax.plot(lattice.RATES, lattice.RATES, color="grey", ls=":", label="guessing")
    axes[0, 0].legend(loc="center right", frameon=False)
    figure.supxlabel("False positive rate")
    figure.supylabel("True positive rate")
    figure.suptitle(
        f"A lattice of 36 + 36 nodes: mean ± one deviation over {scale.lasso_replicates} lasso "
        f"and {scale.bayes_replicates} Bayesian replicates ({scale.note})"
    )
    return figure


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("method", METHODS)
def test_recovery_improves_with_n(scores, method, name):
    by_size = scores.loc[method, name]
    assert by_size.score.is_monotonic_increasing
    assert is_significantly_above(by_size.loc[200], by_size.loc[50])


@pytest.mark.parametrize("name", [name for name in PAIRS if name != EXCEPTION])
@pytest.mark.parametrize("method", METHODS)
def test_recovery_works_with_more_nodes_than_rows(scores, method, name):
    assert scores.score[method, name, 50] >= settings.RECOVERED


@pytest.mark.xfail(
    reason="does not reproduce: with our settings this pair is recovered too",
    raises=AssertionError,
    strict=True,
)
def test_gaussian_tpgm_fails_with_more_nodes_than_rows(scores):
    assert scores.score["lasso", EXCEPTION, 50] < settings.RECOVERED


@pytest.fixture(scope="module")
def by_truncation():
    """The paper's reason is that weights must shrink, so a control holds them at their least."""
    least = lattice.compute_gaussian_count_weight(max(settings.TRUNCATIONS))
    curves = {}
    for weights, between in {"as large as allowed": None, "held at the least": least}.items():
        for truncation in settings.TRUNCATIONS:
            model = lattice.make_model(PAIRS[EXCEPTION], truncation, between)
            tables = lattice.sample_replicates(
                model, settings.TRUNCATION_REPLICATES, settings.TRUNCATION_ROWS
            )
            curves[weights, truncation] = [
                lattice.compute_lasso_roc(model, table) for table in tables
            ]
    numbers = summarize_scores(curves, ["weights", "truncation"])
    allowed = numbers.index.get_level_values("truncation").map(
        lattice.compute_gaussian_count_weight
    )
    figure = draw_truncations(numbers)
    figures.save_figure("figure1_truncation", figure, numbers.assign(allowed_weight=allowed))
    return numbers


def draw_truncations(numbers):
    figure = figures.create_figure(6.4, 4)
    ax = figure.add_subplot(xscale="log", xlabel="Truncation", ylabel="Mean true positive rate")
    for colour, weights in zip(figures.COLOURS[::2], numbers.index.unique("weights"), strict=True):
        rows = numbers.loc[weights]
        style = {"color": colour, "marker": "o", "capsize": 3, "label": weights}
        ax.errorbar(rows.index, rows.score, 2 * rows.standard_error, **style)
    ax.set_xticks(settings.TRUNCATIONS, map(str, settings.TRUNCATIONS))
    ax.minorticks_off()
    ax.legend(title="Gaussian–count weights", frameon=False)
    count, n = settings.TRUNCATION_REPLICATES, settings.TRUNCATION_ROWS
    ax.set_title(
        f"{EXCEPTION}, lasso, n = {n}: mean ± 2 standard errors of {count} tables", size=11
    )
    return figure


@pytest.mark.xfail(
    reason="does not reproduce: a very low truncation squeezes the counts, and is harder",
    raises=AssertionError,
    strict=True,
)
def test_gaussian_tpgm_weakens_at_every_step(by_truncation):
    assert by_truncation.score["as large as allowed"].is_monotonic_decreasing


def test_gaussian_tpgm_is_weakest_at_the_highest_truncation(by_truncation):
    *lower, highest = by_truncation.loc["as large as allowed"].itertuples()
    assert all(is_significantly_above(each, highest) for each in lower)


def test_with_the_weights_held_it_does_not_weaken(by_truncation):
    *lower, highest = by_truncation.loc["held at the least"].itertuples()
    assert not any(is_significantly_above(each, highest) for each in lower)
