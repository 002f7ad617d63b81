"""Theorem 2 and Corollaries 1 to 3, by partial sums of the unnormalised mass.

In each model one node is summed or integrated in closed form, as in Theorem 2, and the other
unbounded node is cut off ever further out.
"""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln, logsumexp

import mgm_bayes as mgm
import reference
from paper_repro import figures

REACH = 400
CUTS = np.arange(REACH + 1.0)
ISING_WEIGHT = 0.5
CUMULANTS = {"gaussian": lambda eta: (eta**2 + np.log(2 * np.pi)) / 2, "poisson": np.exp}
# The first node is the one in closed form. An Ising node, if any, is joined to both others.
PANELS = {
    "Theorem 2: Poisson–Poisson": (("poisson", "poisson"), (-1, -0.1, 0.025, 0.05)),
    "Corollary 1: two Gaussians and Ising": (("gaussian", "gaussian", "ising"), (0.5, 0.9, 1, 1.1)),
    "Corollary 2: two Poissons and Ising": (
        ("poisson", "poisson", "ising"),
        (-0.5, 0, 0.025, 0.05),
    ),
    "Corollary 3: Gaussian–Poisson": (("gaussian", "poisson"), (0, -0.2, 0.3, 0.5)),
}


def make_weights(families, weight):
    full = ISING_WEIGHT * (1 - np.eye(3))
    full[0, 1] = full[1, 0] = weight
    return full[: len(families), : len(families)]


def compute_log_partial_sums(families, weight):
    """log Z with the second node cut at |x| = 0, 1, 2, ...: the sum of exp(C + A(η))."""
    gaussian = families[1] == "gaussian"
    spins = (-1, 1) if len(families) == 3 else (0,)
    terms = []
    # Unit steps integrate a Gaussian of deviation 1 or more to about eight digits.
    for side, spin in product((-1, 1) if gaussian else (1,), spins):
        x, pull = side * CUTS, ISING_WEIGHT * spin
        base = -(x**2) / 2 - np.log(2) * (x == 0) if gaussian else -gammaln(x + 1)
        terms.append(base + pull * x + CUMULANTS[families[0]](weight * x + pull))
    return np.logaddexp.accumulate(logsumexp(terms, axis=0))


@pytest.fixture(scope="module")
def sums():
    return {
        (title, weight): compute_log_partial_sums(families, weight)
        for title, (families, tried) in PANELS.items()
        for weight in tried
    }


def is_normalizable(families, weight):
    model = mgm.Model(families, [0] * len(families), make_weights(families, weight))
    return model.check_normalizable().normalizable


@pytest.mark.parametrize("title", PANELS)
def test_sums_converge_exactly_where_the_theory_says(sums, title):
    families, tried = PANELS[title]
    verdicts = [is_normalizable(families, weight) for weight in tried]
    assert set(verdicts) == {True, False}
    for weight, normalizable in zip(tried, verdicts, strict=True):
        growth = sums[title, weight][-1] - sums[title, weight][REACH // 2]
        assert growth < 1e-12 if normalizable else growth > 0.5


@pytest.mark.parametrize("weight", [-1, -0.1, 0])
@pytest.mark.parametrize("families", [("poisson", "poisson"), ("poisson", "poisson", "ising")])
def test_theorem_2_gives_the_sum_over_all_nodes(families, weight):
    joint = reference.Joint.from_pairwise(
        families, [0] * len(families), make_weights(families, weight)
    )
    assert compute_log_partial_sums(families, weight)[-1] == pytest.approx(
        joint.compute_log_partition(), abs=1e-9
    )


def test_figure(sums):
    figure = figures.create_figure(10, 7)
    for ax, (title, (families, tried)) in zip(
        figure.subplots(2, 2).flat, PANELS.items(), strict=True
    ):
        for weight, colour in zip(tried, figures.COLOURS, strict=True):
            finite = is_normalizable(families, weight)
            label = f"w = {weight}: {'finite' if finite else 'infinite'} in theory"
            ax.plot(
                CUTS[1:], sums[title, weight][1:], "-" if finite else "--", c=colour, label=label
            )
        ax.set(title=title, xscale="log", yscale="log", ylim=(1, 1e4))
        ax.set(xlabel="cut-off", ylabel="log of the partial sum")
        ax.legend(loc="upper left")
    numbers = pd.DataFrame(sums).iloc[[10, 50, 100, 200, REACH]].T
    numbers = numbers.rename_axis(["model", "weight"]).add_prefix("log_sum_to_")
    figures.save_figure("theorems", figure, numbers)
    assert pd.read_csv(figures.OUTPUT / "theorems.csv").shape == (len(sums), 7)
