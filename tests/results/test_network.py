"""What is read from a posterior: tables, evidence, text, diagnostics, the model and saved files."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mgm_bayes as mgm
from mgm_bayes.output import storage
from mgm_bayes.results import draws, evidence

VERSION_1 = Path(__file__).parents[1] / "data" / "version-1.nc"
QUICK = {"chains": 2, "max_sweeps": 200}
ROWS = 500


@pytest.fixture(scope="module")
def frame():
    """a - b - 7 is a chain, with b - 7 only in the group "yes". "shop" shifts c by level."""
    rng = np.random.default_rng(0)
    a, b, seven, c, alone = rng.standard_normal((5, ROWS))
    group, shop = rng.integers(2, size=ROWS), rng.integers(3, size=ROWS)
    b -= 1.2 * a
    return pd.DataFrame(
        {
            "a": 1e6 * a,
            "same": 1.0,
            "b": 1e-6 * b,
            7: seven + 0.5 * group * b,
            "group": np.array(["no", "yes"])[group],
            "shop": np.array(["east", "north", "west"])[shop],
            "c": c + np.array([-0.8, 0.0, 0.8])[shop],
            "alone": alone,
        }
    )


@pytest.fixture(scope="module")
def fit(frame):
    families = dict.fromkeys(["a", "b", 7, "c", "alone"], "gaussian")
    prior = mgm.SpikeSlab(edges={("a", "c"): 0, (7, "alone"): 1})
    return mgm.fit(frame, families, prior=prior, moderators=["group"], **QUICK)


@pytest.fixture(scope="module")
def pair(frame):
    return mgm.fit(
        frame[["a", "b", "alone"]], dict.fromkeys(["a", "b", "alone"], "gaussian"), **QUICK
    )


def get_edge(fit, a, b):
    return fit.edges().set_index(["source", "target"]).loc[(a, b)]


def replace_posterior(fit, **changes):
    return mgm.Fit(fit.design, fit.prior, replace(fit.posterior, **changes))


def test_edges_list_every_pair_and_agree_with_the_matrices(fit, frame):
    edges = fit.edges()
    assert " ".join(edges) == (
        "source target probability mcse weight lower upper sign bayes_factor evidence selected"
        " curved negligible"
    )
    assert len({frozenset(pair) for pair in zip(edges.source, edges.target, strict=True)}) == 28
    assert len(edges) == 28 and edges.probability.is_monotonic_decreasing
    assert np.isfinite(edges.select_dtypes("number")).all(axis=None)
    for matrix, name in ((fit.edge_probability, "probability"), (fit.edge_weight, "weight")):
        assert list(matrix.index) == list(matrix.columns) == list(frame.columns)
        assert (matrix == matrix.T).all(axis=None) and not np.diag(matrix).any()
        assert [matrix.at[row.source, row.target] for row in edges.itertuples()] == [*edges[name]]


def test_changing_a_returned_matrix_leaves_the_fit_alone(pair):
    matrix = pair.edge_probability
    matrix.iloc[0, 1] = -1
    assert pair.edge_probability.iloc[0, 1] > 0.99


def test_a_gaussian_weight_is_the_partial_correlation_whatever_the_units(pair, frame):
    correlation = frame.a.corr(frame.b)
    found = get_edge(pair, "a", "b")
    # The prior shrinks it by less than one posterior deviation.
    assert found.weight == pytest.approx(correlation, abs=(found.upper - found.lower) / 4)
    assert found.lower < correlation < found.upper and found.sign == "negative"


def test_a_categorical_edge_has_no_sign_but_has_level_weights(fit):
    found = get_edge(fit, "shop", "c")
    assert found.sign == "undefined" and 0 < found.lower < found.weight < found.upper
    levels = fit.level_weights("shop", "c").set_index("source_level")
    assert levels.weight.sum() == pytest.approx(0, abs=1e-9)
    for level, shift in {"east": -0.8, "north": 0, "west": 0.8}.items():
        row = levels.loc[level]
        assert row.weight == pytest.approx(shift, abs=row.upper - row.lower)
    np.testing.assert_allclose(fit.level_weights("c", "shop").weight, levels.weight)
    scalar = fit.level_weights("a", "b").iloc[0]
    # Level weights are of the line alone, while an edge's weight counts its rare, small curve too.
    whole = get_edge(fit, "a", "b")[scalar.index[2:]]
    np.testing.assert_allclose(scalar[2:].tolist(), whole.tolist(), atol=0.002)


def test_what_the_data_cannot_move_is_inconclusive(fit):
    for a, b, probability in (("a", "c", 0), (7, "alone", 1), ("a", "same", 0)):
        found = get_edge(fit, a, b)
        assert found.probability == pytest.approx(probability, abs=1e-6)
        assert (found.bayes_factor, found.evidence) == (1, "inconclusive")
    assert get_edge(fit, "a", "b").evidence == "present"


def test_bayes_factors_stop_at_the_resolution_and_never_cross_the_prior():
    probability = np.array([0.5, 1, 0, 1e-5, 0, 0, 1])
    mcse = np.array([0.01, 0, 0.001, 1e-6, 0, 0.001, 0])
    prior = np.array([0.2, 0.5, 0.5, 1e-3, 0.5, 1e-9, 1 - 1e-9])
    factors = evidence.compute_bayes_factors(probability, mcse, prior, sweeps=998)
    np.testing.assert_allclose(factors, [4, 999, 1 / 999, 0.00999, 1e-4, 1, 1], rtol=1e-4)


def test_verdicts():
    factor, probability = np.array([[10, 9, 0.1, 2, 20, 20], [0.9, 0.9, 0.1, 0.1, 0.1, 0.9]])
    found = evidence.classify_evidence(factor, probability, np.array([0, 0, 0, 1, 0, 1], bool))
    assert list(found) == ["present", *["inconclusive"] * 2, "absent", "inconclusive", "present"]


def test_six_rows_are_inconclusive():
    few = np.random.default_rng(0).standard_normal((6, 200))
    found = mgm.fit(few, dict.fromkeys(range(200), "gaussian"), chains=2, max_sweeps=50)
    assert (found.edges().evidence == "inconclusive").mean() > 0.99
    assert "and 194 more: gaussian" in found.summary()


@pytest.mark.parametrize(("fdr", "count"), [(0.005, 0), (0.02, 1), (0.06, 2), (0.3, 2)])
def test_fdr_takes_the_largest_set(pair, fdr, count):
    probability = np.array([[0, 0.9, 0.4], [0.9, 0, 0.99], [0.4, 0.99, 0]])
    chosen = replace_posterior(pair, probability=probability).edges(fdr=fdr)
    assert chosen.probability.tolist() == [0.99, 0.9, 0.4][:count]


def test_fdr_lists_only_selected_edges(fit):
    pd.testing.assert_frame_equal(fit.edges(fdr=0.999), fit.edges().query("selected"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.edges(fdr=5), "fdr is 5"),
        (lambda fit: fit.edges(fdr=float("nan")), "fdr is nan"),
        (lambda fit: fit.edges(interval="90%"), "interval is '90%'"),
        (lambda fit: fit.level_weights("shops", "c"), "Did you mean 'shop'"),
        (lambda fit: fit.level_weights("same", "c"), "left out"),
        (lambda fit: fit.level_weights("c", "c"), "twice"),
        (lambda fit: fit.group_networks("shop"), "one of"),
        (lambda fit: fit.sensitivity([]), "at least one"),
    ],
)
def test_bad_arguments(fit, call, message):
    with pytest.raises(mgm.InputError, match=message):
        call(fit)


def test_sparse_quantiles_match_dense_ones():
    rng = np.random.default_rng(0)
    dense = rng.standard_normal((200, 300)) * (rng.random((200, 300)) < np.linspace(0, 0.3, 300))
    columns, bounds = draws.compute_column_quantiles(sparse.csr_array(dense), 0.9)
    found = np.zeros((2, 300))
    found[:, columns] = bounds
    np.testing.assert_allclose(found, np.quantile(dense, [0.05, 0.95], axis=0), atol=1e-12)


def test_an_interval_spans_both_ends_of_an_edge(pair):
    one_end = np.zeros(pair.posterior.mean.shape)
    one_end[0, 2] = 1
    count = pair.posterior.draws.shape[0]
    found = replace_posterior(
        pair, mean=one_end, draws=sparse.csr_array(np.tile(one_end.ravel(), (count, 1)))
    )
    row = get_edge(found, "a", "alone")
    assert row.lower == 0 and row.upper == pytest.approx(2 * row.weight, rel=0.15)
    assert found.edge_count()[["lower", "upper"]].tolist() == [0, 1]


def test_centrality(fit):
    table, count = fit.centrality(), fit.edge_count()
    np.testing.assert_allclose(table.degree, fit.edge_probability.sum())
    assert count["mean"] == pytest.approx(table.degree.sum() / 2)
    assert count.lower <= count["mean"] <= count.upper
    assert table.at["a", "degree_lower"] == 1 < table.at["b", "degree_upper"]
    assert not table.loc["same"].any()
    total = fit.edge_weight["b"].abs().sum()
    assert table.at["b", "strength_lower"] < total < table.at["b", "strength_upper"]


def test_a_group_difference_is_found_and_each_group_has_its_network(fit):
    terms = fit.interactions()
    assert len({frozenset(row[:3]) for row in terms.to_numpy()}) == len(terms) == 15
    top = terms.iloc[0]
    assert (top.moderator, top.source, top.target, top.sign) == ("group", "b", 7, "positive")
    assert top.probability > 0.95 and 0 < top.lower < top.weight < top.upper
    groups = fit.group_networks()
    assert list(groups) == ["no", "yes"] and "group" not in groups["no"]
    # In "yes" the partial correlation is 0.5 / sqrt(1.25); a standard error is about 0.06.
    assert groups["no"].at["b", 7] == pytest.approx(0, abs=0.18)
    assert groups["yes"].at["b", 7] == pytest.approx(0.447, abs=0.18)


def test_sensitivity_shows_the_verdicts_that_the_prior_decides(pair):
    table = pair.sensitivity({"eager": mgm.SpikeSlab(inclusion=0.999)}, max_sweeps=100)
    changes = table.set_index(["source", "target"]).selection_changes
    assert changes["a", "alone"] and not changes["a", "b"]
    default = pair.sensitivity(max_sweeps=100).iloc[0]
    assert default.probability_sparse < default.probability_dense
    assert default.probability_wide < default.probability_narrow


def test_the_model_keeps_the_selected_edges_and_resembles_the_data(fit, frame):
    nodes = list(fit.families)
    assert (fit.model.graph.toarray() == fit.selected.loc[nodes, nodes]).all(axis=None)
    sample, numeric = fit.model.sample(4000, sweeps=100), ["a", "b", "c", "alone"]
    data, error = frame[numeric], 3 * (1 / ROWS + 1 / 4000) ** 0.5
    np.testing.assert_allclose((sample[numeric].mean() - data.mean()) / data.std(), 0, atol=error)
    np.testing.assert_allclose(sample[numeric].std() / data.std(), 1, atol=error)
    assert sample.a.corr(sample.b) == pytest.approx(frame.a.corr(frame.b), abs=error)
    np.testing.assert_allclose(
        sample.groupby("shop").c.mean(), frame.groupby("shop").c.mean(), atol=error * 3**0.5
    )


def test_the_summary_and_the_repr(fit, pair):
    text = " ".join(fit.summary().split())
    for part in (
        "the positive level is 'yes'",
        "shop: categorical",
        "'same' (constant",
        "(no sign)",
    ):
        assert part in text
    assert fit.posterior.run["meaning"] in text and "joint distribution" in text
    assert "Warning: Left out 'same'" in repr(fit) and len(repr(fit).splitlines()) < 10
    assert "vary with 'group'" in fit.methods() and mgm.__version__ in fit.methods()
    for converged, words in ((True, "rule was met"), (False, "budget of sweeps was spent")):
        run = replace_posterior(pair, run=pair.posterior.run | {"converged": converged})
        assert words in repr(run) and ("max_sweeps" in repr(run)) != converged


def test_conditionals_without_a_joint_distribution_are_reported(pair):
    too_strong = replace_posterior(pair, mean=3 * pair.posterior.mean)
    assert "do not form a joint distribution" in repr(too_strong)
    assert "do not form" not in pair.summary()


def test_diagnostics_notice_chains_that_disagree(pair):
    table = pair.diagnostics
    assert table.at["weight[a -- b]", "r_hat"] < 1.1 and table.at["weight[a -- b]", "ess_bulk"] > 30
    apart = pair.posterior.traces["edges"] + np.array([[0], [5]])
    table = replace_posterior(
        pair, traces={"edges": apart, "fixed": np.ones_like(apart)}
    ).diagnostics
    assert table.at["edges", "r_hat"] > 1.3 and np.isnan(table.at["fixed", "r_hat"])


def test_arviz_summarises_the_draws(pair):
    import arviz

    table = arviz.summary(pair.to_arviz(), var_names="weight", round_to="none")
    row = table.loc["weight[a -- b]"]
    assert row["mean"] == pytest.approx(pair.edge_weight.at["a", "b"], abs=4 * row.mcse_mean)


def test_a_loaded_fit_is_the_same_fit(fit, frame, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = mgm.load(tmp_path / "fit.nc")
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc"]
    assert (loaded.prior, loaded.families) == (fit.prior, fit.families)
    assert loaded.summary() == fit.summary()
    for table in ("edges", "interactions", "centrality"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(fit, table)())
    pd.testing.assert_frame_equal(loaded.predict(frame[:5]), fit.predict(frame[:5]))


def test_a_version_1_file_still_opens():
    old = mgm.load(VERSION_1)
    assert list(old.families) == ["dose", "response", "site"]
    assert old.edges().loc[0, ["source", "target", "sign"]].tolist() == [
        "dose",
        "response",
        "positive",
    ]
    rows = pd.DataFrame({"dose": [-1.0, 1.0], "response": 0.0, "site": "north"})
    assert np.diff(old.predict(rows).response) > 1  # the file's rows had a slope of 1


def increment_version(file):
    file.attrs["format_version"] = storage.VERSION + 1


def delete_format(file):
    del file.attrs["format"]


def corrupt_probability(file):
    file["result"]["probability"][0, 1] = 0.123


def corrupt_seed(file):
    header = json.loads(file.attrs["header"])
    header["meta"]["result"]["run"]["seed"] += 1
    file.attrs["header"] = json.dumps(header)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (increment_version, "Upgrade"),
        (delete_format, "not a saved fit"),
        (corrupt_probability, "damaged"),
        (corrupt_seed, "damaged"),
    ],
)
def test_a_changed_file_is_refused(tmp_path, change, message):
    with h5netcdf.File(path := shutil.copy(VERSION_1, tmp_path), "a") as file:
        change(file)
    with pytest.raises(mgm.InputError, match=message):
        mgm.load(path)


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_truncated_or_missing_file_is_refused(tmp_path, share):
    with pytest.raises(mgm.InputError, match="no file"):
        mgm.load(path := tmp_path / "fit.nc")
    whole = VERSION_1.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(mgm.InputError, match="damaged"):
        mgm.load(path)
