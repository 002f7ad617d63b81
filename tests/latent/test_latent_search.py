"""The latent Gaussian model behind compositions and hidden factors, on hard small tables."""

import numpy as np
import pandas as pd

from mgm_bayes.latent import gaussian_model
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.repeated.networks import build_designs

PARTS = list("pqrsuv")


def draw_counts(rng, row_count):
    return pd.DataFrame(rng.poisson(rng.lognormal(6, 0.5, (row_count, len(PARTS)))), columns=PARTS)


def test_search_avoids_edges_that_compensate_for_wrong_loadings():
    """A false edge must exceed log(800 * 8) in deviance: 24 pairs by 60 samples expect 4.4."""
    rng, slopes = np.random.default_rng(0), np.zeros((8, 8))
    slopes[[0, 1, 3, 5], [1, 2, 4, 6]] = 0.5, -0.5, 0.5, 0.5
    loadings = np.array([0.9, 0.6, -0.7, 0.8, -0.6, -0.9, 0.7, -0.8])
    false_count = 0
    for _ in range(60):
        values = rng.normal(size=(800, 8)) @ np.linalg.inv(np.eye(8) - slopes)
        values += rng.normal(size=(800, 1)) * loadings
        model = gaussian_model.fit_model(np.corrcoef(values.T), 800, np.empty((8, 0)), 1)
        false_count += np.count_nonzero(np.triu(model.precision, 1)[slopes == 0])
    assert false_count <= 11  # the 99.8% Poisson quantile


def test_composition_that_is_constant_within_subjects_is_a_trait():
    rng, subject = np.random.default_rng(0), np.arange(40).repeat(4)
    frame = draw_counts(rng, 40).iloc[subject].reset_index(drop=True)
    frame = frame.assign(unit=subject, x=rng.normal(size=160), y=rng.normal(size=160))
    networks = build_designs(prepare(frame, subject="unit", composition=PARTS))
    assert [node.name for node in networks["within"].table.nodes] == ["x", "y"]
    assert set(PARTS) <= {node.name for node in networks["between"].table.nodes}


def test_composition_is_accepted_when_the_trend_fits_every_row():
    frame = draw_counts(np.random.default_rng(0), 3).assign(t=range(3))
    panel = prepare(frame, time="t", composition=PARTS)
    assert np.isfinite(build_designs(panel)["lagged"].compute_features()).all()
