"""The summary and the methods paragraph say each thing once, and quote no rare level."""

import numpy as np
import pandas as pd
import pytest

from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from tests.fixed_draws import fit_from_draws
from tests.synthetic_fits import make_synthetic_fit

ROWS = 200


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(1, 6, (ROWS, 4)), columns=["q1", "q2", "q3", "q4"])
    frame["income"], frame["same"] = np.exp(2 * rng.normal(size=ROWS)), 1
    for row, name in enumerate(["home", "work"]):
        frame[name] = rng.choice(["town", "city"], ROWS)
        frame.loc[row, name] = "lighthouse"
    design = Design(prepare(frame))
    curved = np.zeros((design.node_count,) * 2)
    curved[0, 4] = curved[4, 0] = 0.9
    drawn, run = (
        np.zeros((1, design.feature_count, design.response_count)),
        make_synthetic_fit("abc").posterior.run,
    )
    return fit_from_draws(design, drawn, curved=curved, run=run)


def test_columns_that_share_a_reason_or_a_note_share_a_line(fit):
    summary = " ".join(fit.summary().split())
    assert "q1, q2, q3, q4: ordinal" in summary and summary.count("distinct numbers") == 1
    assert "Each of 'home', 'work' has rare levels" in summary and summary.count("rare lev") == 1


def test_curved_edges_are_marked(fit):
    assert "q1 -- income (curved)" in fit.summary() and "1 of them curved" in repr(fit)


def test_the_methods_name_what_was_left_out_or_recoded_and_no_rare_level(fit):
    for part in ("Left out 'same'", "ranks in 'income'.", "ordered levels in 'q1', 'q2'"):
        assert part in fit.methods()
    assert "lighthouse" not in " ".join([fit.methods(), *fit.warnings])
