"""Results saved without their rows, and the files of each release."""

import json
import pickle
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import h5netcdf
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.output.report import content
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.batching import pad_parameters
from mgm_bayes.regression.design import Design
from tests.data import write_version_3
from tests.synthetic_fits import CHAINS, DRAWS, make_synthetic_fit

DATA = Path(__file__).parents[1] / "data"
ROWS = 203


@pytest.fixture(scope="module")
def frame():
    """A column for each way in which a recoding holds cells."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "plain": rng.normal(1000, 50, ROWS),
            "skewed": np.exp(rng.normal(8, 1.5, ROWS)),
            "spend": np.where(rng.random(ROWS) < 0.6, 0, rng.uniform(500, 900, ROWS)),
            "dose": rng.choice([110.0, 120.0, 130.0], ROWS),
            "town": rng.choice(["Ashby", "Brill"], ROWS),
            "smoker": rng.choice(["no", "yes"], ROWS),
            "constant": "Hush Clinic",
            "depth": rng.uniform(1000, 3000, ROWS),
        }
    )
    frame.loc[0, ["dose", "town"]] = 137.25, "Tiny Hamlet"
    frame.loc[1:4, "plain"] = np.nan
    return frame


def build_synthetic_fit(design):
    """Random coefficients on every term, so that curves and three-way terms are all in use."""
    rng, base = np.random.default_rng(0), make_synthetic_fit(range(design.node_count)).posterior
    allowed = design.mask.allowed[design.feature_terms][
        :, design.feature_terms[: design.response_count]
    ]
    mean = rng.normal(0, 0.05, allowed.shape) * allowed
    draws = mean.ravel() * rng.normal(1, 0.2, (base.draws.shape[0], mean.size))
    parameters = pad_parameters([column.family for column in design.table.columns])
    triples = [(design.table.moderators[0], *pair) for pair in combinations(range(5), 2)]
    posterior = replace(
        base,
        triples=np.array(triples),
        triple_probability=rng.random(len(triples)),
        triple_mcse=np.zeros(len(triples)),
        traces=base.traces | dict.fromkeys(["scale", "rate"], rng.random((CHAINS, DRAWS))),
        mean=mean,
        draws=sparse.csr_array(draws),
        curved=base.probability * bool(design.spline_terms),
        parameters=np.stack([parameters] * len(draws)),
        variance=np.ones(design.column_count),
        dispersion=np.ones(design.column_count),
    )
    fit = mgm.Fit(design, mgm.SpikeSlab(), posterior)
    get_network(fit).largest_weight = rng.uniform(
        0, 0.2, base.probability.shape
    )  # spares a compilation
    return fit


@pytest.fixture(scope="module")
def fit(frame):
    table = prepare(frame, exposure="depth", moderators=["smoker"])
    return build_synthetic_fit(Design(table).with_splines())


@pytest.fixture(scope="module")
def lasso():
    return mgm.load(DATA / "version-1-lasso.nc")


def reload_without_rows(result, path):
    result.save(path, rows=False)
    return mgm.load(path)


def get_plot_labels(result):
    figure = Figure(figsize=(3, 3))
    result.plot(ax=figure.add_subplot())
    return [(artist.get_text(), artist.get_position()) for artist in figure.axes[0].texts]


@pytest.mark.parametrize("kind", ["fit", "lasso"])
def test_the_results_are_the_same_without_the_rows(request, kind, tmp_path, monkeypatch):
    whole = request.getfixturevalue(kind)
    once = reload_without_rows(whole, tmp_path / "once.nc")
    once.save(tmp_path / "twice.nc")
    redacted = pickle.loads(pickle.dumps(mgm.load(tmp_path / "twice.nc")))
    pd.testing.assert_frame_equal(redacted.edges(), whole.edges(), check_exact=True)
    for words in ("summary", "methods", "__repr__"):
        assert getattr(redacted, words)() == getattr(whole, words)()
    assert get_plot_labels(redacted) == get_plot_labels(whole) != []
    assert nx.utils.graphs_equal(redacted.to_networkx(), whole.to_networkx())
    assert np.allclose(
        get_network(redacted)._linear_model.intercepts,
        get_network(whole)._linear_model.intercepts,
    )
    np.testing.assert_array_equal(
        get_network(redacted).marginal_moments, get_network(whole).marginal_moments
    )
    monkeypatch.setattr(content, "_render_png", lambda *_: "")  # for speed
    for method in ("report", "to_csv", "to_weight_csv", "to_graphml"):
        for result, name in ((redacted, "bare"), (whole, "whole")):
            getattr(result, method)(tmp_path / name)
        assert (tmp_path / "bare").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_lasso_path_needs_no_rows(lasso, tmp_path):
    redacted = reload_without_rows(lasso, tmp_path / "lasso.nc")
    pd.testing.assert_frame_equal(redacted.path.weights, lasso.path.weights)
    assert redacted.path[1].summary() == lasso.path[1].summary()


def read_file_contents(path):
    """The header's text, and every number in the header or in an array."""
    with h5netcdf.File(path) as file:
        text, numbers = file.attrs["header"], []
        json.loads(text, parse_float=lambda number: numbers.append(float(number)))
        arrays = [array[...] for group in file.groups.values() for array in group.values()]
    return text, np.concatenate([numbers, *map(np.ravel, arrays)])


def test_no_cell_can_be_read_back(fit, frame, tmp_path):
    plain = fit.table.columns[0].encode(frame["plain"])
    private_values = {
        "encoded cells": plain,
        "knots": fit.design.standardizers[0].compute_features(plain)[0],
        "curve": frame["skewed"],
        "cuts of bins": fit.table.columns[2].cuts,
        "cut beside a rare level": [(130 + 137.25) / 2],
        "exposures": fit.table.log_exposure[fit.table.log_exposure != 0],
        "median exposure": np.log(frame["depth"]),
    }
    words = ["Tiny Hamlet", "137.25", str(fit.table.columns[2].levels[-1])]
    for rows in (True, False):
        fit.save(tmp_path / "fit.nc", rows=rows)
        text, numbers = read_file_contents(tmp_path / "fit.nc")
        for name, cells in private_values.items():
            assert np.isin(cells, numbers).any() == rows, name
        assert [word in text for word in words] == [rows] * len(words)
        assert "Ashby" in text and "Hush Clinic" not in text


@pytest.mark.parametrize(
    "method", ["predict", "predictability", "predictive_checks", "log_likelihood", "sensitivity"]
)
def test_methods_that_need_rows_raise_input_error(fit, tmp_path, method):
    with pytest.raises(mgm.InputError, match=r"needs the table's rows.*rows=False"):
        getattr(reload_without_rows(fit, tmp_path / "fit.nc"), method)()


def test_new_rows_are_predicted_unless_a_recoding_was_redacted(fit, frame, tmp_path):
    with pytest.raises(mgm.InputError, match="rows=False"):
        reload_without_rows(fit, tmp_path / "fit.nc").predict(frame[5:8])
    old = mgm.load(DATA / "version-1.nc")
    predicted = reload_without_rows(old, tmp_path / "old.nc").predict(NEW_ROWS)
    pd.testing.assert_frame_equal(predicted, old.predict(NEW_ROWS))


NEW_ROWS = pd.DataFrame({"dose": [-1.0, 1.0], "response": 0.0, "site": "north"})


def assert_as_recorded(tables, record):
    for name, expected in json.loads((DATA / record).read_text()).items():
        actual = tables[name].rename(columns=str)
        for column, values in expected.items():
            close = pytest.approx(values, rel=1e-5, abs=1e-5, nan_ok=True)
            assert actual[column].tolist() == (close if isinstance(values[0], float) else values)


def test_files_of_version_3_load_completely():
    assert_as_recorded(write_version_3.collect_tables(), "version-3.json")
    survey, redacted, panel = (
        mgm.load(DATA / f"version-3{suffix}.nc") for suffix in ("", "-no-rows", "-panel")
    )
    assert redacted.table.indicator_sources == survey.table.indicator_sources != ()
    moments = get_network(survey).marginal_moments
    np.testing.assert_allclose(get_network(redacted).marginal_moments, moments, atol=1e-12)
    assert panel.design.terms_version == 2
    [site] = [node for node in panel.table.nodes if node.name == "site"]
    assert [site.levels[index] for index in site.private_levels] == ["boat"]


def test_files_of_release_0_2_load_completely():
    diary, adjusted, redacted = (
        mgm.load(DATA / f"version-2{suffix}.nc") for suffix in ("", "-adjusted", "-no-rows")
    )
    tables = {name: network.edges() for name, network in diary.networks.items()} | {
        "predict": diary.predict().head(3),
        "adjusted": adjusted.edges(),
        "no_rows": redacted.edges(),
        "loadings": adjusted.loadings(),
        "adjusted_predict": adjusted.predict().head(3),
    }
    assert_as_recorded(tables, "version-2.json")


def test_files_of_release_0_1_load_completely(lasso):
    """version-1.json is what release 0.1 gave for these files, less the Bayes factors, whose
    floor is finer now."""
    old = mgm.load(DATA / "version-1.nc")
    tables = {
        "edges": old.edges(),
        "centrality": old.centrality(),
        "level_weights": old.level_weights("dose", "site"),
        "predict": old.predict(NEW_ROWS),
        "predict_fitted": old.predict().head(3),
        "diagnostics": old.diagnostics,
        "lasso_edges": lasso.edges(),
        "lasso_path": lasso.path.table,
        "lasso_weights": lasso.path.weights,
        "lasso_frequency": lasso.path.frequency,
    }
    assert_as_recorded(tables, "version-1.json")
    assert "a Laplace slab of learned scale and a learned inclusion rate" in old.methods()
    assert "StARS (5 subsamples of 48 rows, seed 0" in lasso.methods()
    assert (
        get_network(old).versions["mgm-bayes"]
        == get_network(lasso).versions["mgm-bayes"]
        == "0.1.0"
    )
