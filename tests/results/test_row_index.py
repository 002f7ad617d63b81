"""Every per-row result has the index of the fitted frame."""

import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes.table.row_index import deserialize_index, serialize_index


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 6)) + rng.normal(size=(60, 1))
    index = pd.Index([f"patient-{k}" for k in rng.permutation(60)], name="patient")
    return pd.DataFrame(values, index, list("abcdef"))


@pytest.fixture(scope="module")
def fit(frame):
    return mgm.fit(frame, "gaussian", hidden=1, curves=False, max_sweeps=24)


def test_predictions_and_scores_have_the_index_before_and_after_saving(fit, frame, tmp_path):
    fit.save(tmp_path / "fit.nc")
    for result in (fit, mgm.load(tmp_path / "fit.nc")):
        pd.testing.assert_index_equal(result.predict().index, frame.index)
        pd.testing.assert_index_equal(result.scores().index, frame.index)


def test_a_file_without_rows_has_no_row_labels(fit, tmp_path):
    fit.save(tmp_path / "fit.nc", rows=False)
    assert mgm.load(tmp_path / "fit.nc").table.index is None
    assert b"patient" not in (tmp_path / "fit.nc").read_bytes()


def test_a_repeated_fit_has_the_index_in_each_network(frame):
    repeated = frame.assign(id=np.arange(60) % 6, day=np.arange(60) // 6)
    fit = mgm.fit(repeated, subject="id", time="day", curves=False, max_sweeps=24)
    for network in (fit, fit.lagged):
        pd.testing.assert_index_equal(network.predict().index, frame.index)


def test_the_lasso_has_the_index_and_numbers_a_files_rows_from_zero(frame, tmp_path):
    assert mgm.fit_lasso(frame, penalty=0.2).predict().index.equals(frame.index)
    frame.to_csv(tmp_path / "table.csv", index=False)
    fit = mgm.fit_lasso(tmp_path / "table.csv", penalty=0.2)
    assert fit.predict().index.tolist() == list(range(60))


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 16, 2),
        pd.Index([7, 7, 3]),
        pd.DatetimeIndex(["2024-03-30", "2024-04-02"], tz="Europe/Berlin"),
        pd.period_range("2024-01", periods=3, freq="M"),
        pd.MultiIndex.from_product([["x", "y"], [1, 2]], names=["site", "visit"]),
    ],
    ids=lambda index: type(index).__name__,
)
def test_an_index_survives_serialization(index):
    pd.testing.assert_index_equal(deserialize_index(serialize_index(index)), index)


def test_mixed_labels_are_stored_as_text():
    assert deserialize_index(serialize_index(pd.Index([1, "a"]))).tolist() == ["1", "a"]
