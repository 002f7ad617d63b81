"""An edge has the sign of its average slope, unless the posterior is confident of a reversal."""

import numpy as np
import pandas as pd
import pytest

from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from tests.fixed_draws import fit_from_draws

DRAW_COUNT = 200
RUN = {"chains": 1, "sweeps": DRAW_COUNT}


def build_fit(slopes, curvatures, opposite_slope, run=RUN):
    """Draws of y = slope * x + curvature * (x² - 1), and of x = opposite_slope * y."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["x", "y"])
    design = Design(prepare(table, "gaussian")).with_splines()
    features, spline = design.compute_features(), design.get_feature_slice(design.spline_terms[0])
    square = features[spline] @ features[0] ** 2 / len(table)
    drawn = np.zeros((DRAW_COUNT, design.feature_count, design.response_count))
    drawn[:, 0, 1], drawn[:, 1, 0] = slopes, opposite_slope
    drawn[:, spline, 1] = np.outer(np.broadcast_to(curvatures, DRAW_COUNT), square)
    return fit_from_draws(design, drawn, curved=1 - np.eye(2), run=run)


UNCERTAIN_CURVATURES = np.linspace(0, 0.3, DRAW_COUNT)
"""Beside a slope of -0.2, the posterior mean reverses but a third of the draws do not."""


def test_an_uncertain_reversal_keeps_the_sign_everywhere(tmp_path):
    fit = build_fit(-0.2, UNCERTAIN_CURVATURES, -0.2)
    edge = fit.edges().iloc[0]
    assert edge.sign == "negative" and edge.lower < edge.weight < edge.upper < 0
    assert fit.edge_weight.x.y == fit.to_networkx().edges["x", "y"]["weight"] == edge.weight
    assert (fit.centrality().expected_influence_upper < 0).all()
    fit.to_weight_csv(tmp_path / "weights.csv")
    exported = pd.read_csv(tmp_path / "weights.csv", index_col="weight")
    assert exported.x.y == pytest.approx(edge.weight)


def test_a_confident_reversal_has_no_sign():
    edge = build_fit(-0.2, 0.3, -0.2).edges().iloc[0]
    assert edge.sign == "undefined" and edge.weight > 0


def test_large_spline_draws_of_the_opposite_sign_do_not_outweigh_the_slope():
    curved = np.arange(DRAW_COUNT) < 0.6 * DRAW_COUNT
    fit = build_fit(np.where(curved, 0.01, -0.1), 0.1 * curved, -0.02)
    assert fit.level_weights("x", "y").weight.item() < 0
    assert fit.edges().sign.item() == "negative"


def test_a_fit_from_release_0_2_keeps_its_unsigned_weight():
    legacy = build_fit(-0.2, UNCERTAIN_CURVATURES, -0.2, RUN | {"legacy_signs": True})
    assert legacy.edges().sign.item() == "undefined"
    current = build_fit(-0.2, UNCERTAIN_CURVATURES, -0.2)
    assert legacy.edge_weight.x.y == pytest.approx(-current.edge_weight.x.y)


def test_a_partial_correlation_is_at_most_one_in_size():
    edge = build_fit(np.linspace(-2, -0.8, DRAW_COUNT), 0, -1.3).edges().iloc[0]
    assert edge.lower == -1 and edge.upper > -1
    assert edge.weight == pytest.approx(-1)
