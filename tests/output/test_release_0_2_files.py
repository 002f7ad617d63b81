"""Every kind of fit saved by release 0.2 opens unchanged. See data/write_release_0_2.py."""

import json
import tarfile
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm

KINDS = [
    *("families", "survey", "exposure_weights", "composition_hidden", "laplace"),
    *("time", "subject", "lags", "lasso", "nuts"),
]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("release-0.2")
    with tarfile.open(Path(__file__).parents[1] / "data" / "release-0.2.tar.xz") as archive:
        archive.extractall(directory)
    return directory


def assert_matches_release(fit, expected_path, has_rows):
    networks = {"main": fit, **fit.networks}
    del networks["within"]
    with np.load(expected_path) as expected:
        assert {key.split(".")[0] for key in expected if "." in key} == networks.keys()
        for name, network in networks.items():
            np.testing.assert_array_equal(network.support, expected[f"{name}.support"])
            # Weights are computed on loading, so the order of a sum may change the last digits.
            np.testing.assert_allclose(network.edge_weight, expected[f"{name}.weights"], 1e-6, 1e-9)
            is_posterior = isinstance(fit, mgm.Fit)
            draws = network.posterior.draws if is_posterior else network.path.solution.coefficients
            np.testing.assert_array_equal(draws.toarray(), expected[f"{name}.draws"])
            if has_rows:
                np.testing.assert_array_equal(network.table.values, expected[f"{name}.rows"])


def collect_keys(value, prefix=""):
    """Return the path of every key in nested JSON."""
    if isinstance(value, list):
        return {key for item in value for key in collect_keys(item, prefix)}
    items = value.items() if isinstance(value, dict) else ()
    return {prefix}.union(*(collect_keys(item, f"{prefix}/{key}") for key, item in items))


def read_saved_keys(path):
    with h5netcdf.File(path) as file:
        header = json.loads(file.attrs["header"])
    arrays = {f"{group}/{row[0]}" for group, rows in header["arrays"].items() for row in rows}
    return collect_keys(header["meta"]) | arrays


@pytest.mark.parametrize("has_rows", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_fit_is_unchanged_by_loading_and_by_saving_again(directory, tmp_path, kind, has_rows):
    path = directory / f"{kind}{'' if has_rows else '-no-rows'}.nc"
    fit = mgm.load(path)
    assert_matches_release(fit, directory / f"{kind}.npz", has_rows)
    fit.save(copy_path := tmp_path / "copy.nc")
    assert_matches_release(mgm.load(copy_path), directory / f"{kind}.npz", has_rows)
    assert read_saved_keys(copy_path) >= read_saved_keys(path)


@pytest.mark.parametrize("kind", KINDS)
def test_fit_predicts_as_the_release_did(directory, kind):
    with np.load(directory / f"{kind}.npz") as arrays:
        expected = pd.DataFrame(arrays["predictions"])
    predictions = mgm.load(directory / f"{kind}.nc").predict().head(len(expected))
    for (_, actual), (_, column) in zip(predictions.items(), expected.items(), strict=True):
        if actual.dtype.kind in "if":  # the release computed in single precision
            np.testing.assert_allclose(actual, column.astype(float), rtol=1e-4, atol=1e-4)
        else:
            assert actual.to_numpy().astype(str).tolist() == column.tolist()


def test_priors_and_lasso_settings_are_restored(directory):
    expected_priors = {
        "survey": mgm.SpikeSlab(edges={("a", "skewed"): 0, ("b", "skewed"): 0.9}),
        "exposure_weights": mgm.SpikeSlab(inclusion={("gaussian", "poisson"): 0.3}, scale=0.4),
        "laplace": mgm.Laplace(0.2, 0.1),
        "nuts": mgm.Laplace(sampler="nuts"),
    }
    for kind, expected in expected_priors.items():
        assert mgm.load(directory / f"{kind}.nc").prior == expected
    assert "4 subsamples" in mgm.load(directory / "lasso.nc").methods()
    assert "jax" in mgm.load(directory / "laplace.nc").methods()  # that release's sampler ran it
