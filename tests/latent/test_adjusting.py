"""Compositions, hidden causes and sampling weights."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mgm_bayes as mgm
from mgm_bayes.cli.arguments import build_parser, format_with_flags
from mgm_bayes.cli.commands import _build_settings
from mgm_bayes.latent import draws, gaussian_model
from mgm_bayes.latent.completion import suggest_hidden_factors
from mgm_bayes.pipeline import prepare
from mgm_bayes.table import encode_rows
from mgm_bayes.table.latent.abundance import AbundanceModel
from reference import latent

ROWS, COLUMNS = 400, 16
NAMES = [f"t{k}" for k in range(COLUMNS)]
CHAIN = np.abs(np.subtract.outer(range(COLUMNS), range(COLUMNS))) == 1


def sample_chain(seed, link=0.5, rows=ROWS):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, COLUMNS))
    for k in range(1, COLUMNS):
        x[:, k] = (-1) ** (k // 2) * link * x[:, k - 1] + np.sqrt(1 - link**2) * x[:, k]
    return pd.DataFrame(x, columns=NAMES)


def sample_read_counts(seed, link=0.5, depth=3000):
    rng = np.random.default_rng(seed + 100)
    amounts = np.exp(sample_chain(seed, link) + np.linspace(-2, 2, COLUMNS))
    depths = np.ceil(depth * rng.lognormal(0, 0.7, ROWS)).astype(int)
    return pd.DataFrame(rng.multinomial(depths, to_proportions(amounts)), columns=NAMES)


def sample_confounded(seed):
    rng = np.random.default_rng(seed + 100)
    cause, loadings = rng.normal(size=ROWS), rng.uniform(0.6, 1.2, COLUMNS)
    return sample_chain(seed, 0.4) + np.outer(cause, loadings), cause


def to_proportions(frame):
    return frame.div(frame.sum(axis=1), axis=0)


def to_log_ratios(frame, added):
    logs = np.log(frame + added)
    return logs.sub(logs.mean(axis=1), axis=0)


def compute_partial_z(table):
    """Each pair's partial correlation given all other columns, in standard errors."""
    precision = np.linalg.inv(np.corrcoef(table.values.T))
    z = precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    return np.abs(z - np.eye(len(z)))[:COLUMNS, :COLUMNS] * np.sqrt(len(table.values))


def get_part_names(table):
    return [{table.nodes[at].name for at in group.nodes} for group in table.compositions]


def test_the_posterior_of_offsets_and_factors_is_the_references():
    rng = np.random.default_rng(0)
    covariance, loadings = np.cov(sample_chain(0).T), rng.normal(size=(COLUMNS, 2))
    directions = np.eye(3)[np.arange(COLUMNS) % 3, :2]
    model = gaussian_model.LatentGaussianModel(np.linalg.inv(covariance), directions, loadings)
    expected = latent.compute_latent_conditional(covariance, directions, loadings)
    for ours, theirs in zip(model.posterior, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("count", [0, 1, 7, 5000])
@pytest.mark.parametrize("variance", [0.3, 4])
def test_a_cells_log_abundance_is_the_references(count, variance):
    model = AbundanceModel(np.array([-1.0]), np.array([variance]))
    cell, reliability = model.compute_posterior(np.array([[count]]), np.array([0.5]))
    mean, left = latent.compute_log_abundance_moments(count, 0.5, -1, variance)
    assert (cell.item(), reliability.item()) == pytest.approx((mean, 1 - left / variance), abs=5e-3)


def test_drawn_factors_have_exactly_the_expected_moments():
    x, none = sample_confounded(0)[0].to_numpy(), np.empty((ROWS, 0))
    drawn = draws.draw_latent_values(x, none, np.empty((COLUMNS, 0)), 1, np.ones(ROWS))
    noise = drawn.factors - drawn.scores
    np.testing.assert_allclose(x.T @ noise, 0, atol=1e-8)
    assert drawn.factors.var() == pytest.approx(1, abs=0.02)  # at convergence, EM makes it one


@pytest.mark.parametrize("depth", [60, 3000])
def test_independent_parts_stay_independent(depth):
    counts = sample_read_counts(1, link=0, depth=depth)
    # The largest of 120 normal deviates passes 4 in under 1% of tables.
    assert compute_partial_z(prepare(counts, composition=True)).max() < 4
    assert compute_partial_z(prepare(counts, composition=False)).max() > 4


def test_a_composition_keeps_its_edges():
    z = compute_partial_z(prepare(sample_read_counts(2), composition=NAMES))
    assert z[CHAIN].min() > 4 > z[~CHAIN].max()


@pytest.mark.parametrize("depth", [60, 3000])
def test_counts_shares_and_log_ratios_are_one_table(depth):
    counts = sample_read_counts(3, depth=depth)
    expected = np.corrcoef(prepare(counts, composition=True).values.T)
    for written in (
        100 * to_proportions(counts),
        to_log_ratios(counts, 1),
        to_log_ratios(counts, 0.5),
    ):
        # A few shallow rows hold too few different counts to show their grid.
        np.testing.assert_allclose(np.corrcoef(prepare(written).values.T), expected, atol=0.02)


def test_the_order_of_the_rows_changes_nothing():
    counts, order = sample_read_counts(4), np.random.default_rng(0).permutation(ROWS)
    first, second = (prepare(x, composition=True, hidden=1) for x in (counts, counts.iloc[order]))
    np.testing.assert_allclose(first.values[order], second.values, atol=1e-6)


@pytest.mark.parametrize("shuffled", [False, True])
def test_compositions_are_found_among_other_columns(shuffled):
    rng = np.random.default_rng(5)
    first, second = (
        to_proportions(sample_read_counts(5)).round(3),
        (100 * to_proportions(sample_read_counts(6).iloc[:, -6:])).round(),
    )
    dummies = pd.get_dummies(rng.integers(6, size=ROWS), dtype=int).add_prefix("is")
    ranks = pd.DataFrame(rng.random((ROWS, 6))).rank(axis=1).add_prefix("rank")
    few = to_proportions(pd.DataFrame(rng.random((ROWS, 4)))).add_prefix("few")
    frame = pd.concat([dummies, first, second.add_prefix("f"), ranks, few], axis=1)
    frame.insert(0, "age", rng.normal(50, 9, ROWS))
    table = prepare(frame.sample(frac=1, axis=1, random_state=0) if shuffled else frame)
    assert sorted(get_part_names(table), key=len) == [set(second.add_prefix("f")), set(NAMES)]
    assert sorted(name[:2] for name in table.dropped_columns) == ["fe", "is", "ra"]


def test_counts_are_a_composition_only_if_they_sum_to_the_exposure():
    counts = sample_read_counts(7)
    frame = counts.assign(depth=counts.sum(axis=1))
    assert get_part_names(prepare(frame, exposure="depth")) == [set(NAMES)]
    assert get_part_names(prepare(frame, exposure="depth", composition=False)) == []
    assert get_part_names(plain := prepare(counts)) == []
    assert any("`composition`" in note for note in plain.notes)
    unrelated = prepare(np.exp(sample_chain(7, link=0) + 3).round())
    assert not any("`composition`" in note for note in unrelated.notes)


def test_rare_parts_and_totals_are_named_and_empty_rows_are_missing():
    counts = sample_read_counts(8).assign(rare=np.arange(ROWS) % 100 // 99, none=0)
    counts.iloc[0] = 0
    table = prepare(
        counts.assign(total=counts.sum(axis=1), site=["a", "b"] * 200), composition=True
    )
    assert get_part_names(table) == [set(NAMES)]
    assert "present in 4 of 399" in table.dropped_columns["rare"]
    assert "too rare" in table.dropped_columns["none"] and "total" in table.dropped_columns["total"]
    assert np.isnan(table.values[0, :COLUMNS]).all() and not np.isnan(table.values[1:]).any()


def test_low_counts_are_weaker_evidence():
    assert prepare(sample_read_counts(9), composition=True).row_weights is None
    assert prepare(sample_read_counts(9, depth=30), composition=True).effective_weights.max() < 0.85


@pytest.mark.parametrize("gaps", [0, 0.15])
def test_a_hidden_cause_is_found_and_adjusted_for(gaps):
    frame, cause = sample_confounded(10)
    table = prepare(frame.mask(np.random.default_rng(0).random(frame.shape) < gaps), hidden="auto")
    assert table.factors.loadings.shape == (COLUMNS, 1)
    assert np.corrcoef(table.factors.scores[:, 0], cause)[0, 1] > 0.9
    if not gaps:
        assert compute_partial_z(table)[~CHAIN].max() < 4


def test_no_factor_is_found_in_a_sparse_network_even_with_a_hub():
    hub = sample_chain(11, link=0)
    hub.iloc[:, 1:] += hub[["t0"]].to_numpy()
    for frame in (sample_chain(11), sample_chain(12).round(), hub):
        table = prepare(frame, hidden="auto")
        assert table.factors.loadings.size == 0
        np.testing.assert_array_equal(table.values, prepare(frame).values)
        assert suggest_hidden_factors(prepare(frame)) == []


def test_hidden_is_suggested_where_factors_explain_the_edges():
    rng = np.random.default_rng(13)
    frame = rng.normal(size=(3000, 2)) @ rng.normal(size=(2, 20)) + rng.normal(size=(3000, 20))
    [note] = suggest_hidden_factors(prepare(frame))
    assert note.startswith("2 hidden factors") and "--hidden auto" in format_with_flags(note)


def test_a_composition_with_a_hidden_batch():
    batch = np.outer(np.arange(ROWS) % 2, np.resize([1.5, -1, 0, 2], COLUMNS))
    table = prepare(to_proportions(np.exp(sample_chain(14) + batch)), hidden="auto")
    assert table.factors.loadings.shape[1] == 1
    assert compute_partial_z(table)[~CHAIN].max() < 4


def sample_survey(seed, rows=20_000):
    """Rows are likelier to be drawn if t0 + t1 is high."""
    frame, rng = sample_chain(seed, link=0, rows=rows), np.random.default_rng(seed + 100)
    chance = 0.01 + 0.06 * (frame.t0 + frame.t1 > 0)
    return frame.assign(w=1 / chance)[rng.random(rows) < chance]


def test_weights_are_scaled_to_the_evidence_of_the_design():
    frame = sample_chain(15).assign(w=np.random.default_rng(0).lognormal(0, 0.5, ROWS))
    weights = prepare(frame, weights="w").row_weights
    assert weights.sum() == pytest.approx(frame.w.sum() ** 2 / (frame.w**2).sum())
    np.testing.assert_allclose(
        prepare(frame.assign(w=frame.w * 1e6), weights="w").effective_weights, weights
    )
    np.testing.assert_allclose(prepare(frame.assign(w=3), weights="w").row_weights, 1)


def test_the_evidence_is_no_stronger_than_the_sandwich():
    frame = sample_chain(16, link=0, rows=60_000).iloc[:, :3]
    chance = (0.04 + 0.3 * (frame.t0.abs() < 1.2)) * (0.1 + 0.9 * (frame.t1.abs() < 1.2))
    frame = frame.assign(w=1 / chance)[np.random.default_rng(0).random(len(frame)) < chance]
    sandwich = frame.w.sum() ** 2 / ((frame.w * frame.t0 * frame.t1) ** 2).sum()
    assert frame.w.sum() ** 2 / (frame.w**2).sum() > 3 * sandwich  # Kish's size would not do
    # The sandwich itself rests on a dozen heavy rows.
    assert 0.5 < prepare(frame, weights="w").row_weights.sum() / sandwich < 2


def test_normal_scores_are_the_populations():
    frame = sample_survey(17)
    table = prepare(frame.assign(t0=np.exp(2 * frame.t0)), weights="w")
    error = 3 / np.sqrt(table.row_weights.sum())
    assert abs(np.mean(table.values[:, 0] - frame.t0)) < error < frame.t0.mean()
    assert stats.spearmanr(table.values[:, 0], frame.t0).statistic > 0.999


def test_a_lasso_weight_of_two_is_a_row_twice():
    frame = sample_chain(18).assign(w=np.arange(ROWS) % 3)
    copies = frame.loc[frame.index.repeat(frame.w), NAMES]
    weighted = mgm.fit_lasso(frame, "gaussian", 0, weights="w").predict(frame)
    np.testing.assert_allclose(
        weighted, mgm.fit_lasso(copies, "gaussian", 0).predict(frame), atol=2e-3
    )


def test_weights_remove_the_edge_that_sampling_made():
    frame = sample_survey(19).iloc[:500]
    assert mgm.fit_lasso(frame[NAMES], penalty="ebic").edge_weight.loc["t0", "t1"] < 0
    assert not mgm.fit_lasso(frame, penalty="ebic", weights="w").edge_weight.to_numpy().any()


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({"w": -1.0}, {"weights": "w"}, "a weight must be zero or more"),
        ({"w": np.nan}, {"weights": "w"}, "a weight must be zero or more"),
        ({"w": 1e9}, {"weights": "w"}, "fewer than 3 rows"),
        ({}, {"weights": np.ones(ROWS)}, "column's name"),
        ({}, {"weights": "w", "covariates": ["w"]}, "in both"),
        ({"t0": -99}, {"composition": NAMES}, "cannot be negative"),
        ({}, {"composition": NAMES[:2]}, "at least 3"),
        ({}, {"composition": [NAMES, NAMES[:3]]}, "twice"),
        ({}, {"composition": NAMES, "covariates": ["t0"]}, "another role"),
        ({}, {"composition": NAMES, "families": {"t0": "poisson"}}, "not as poisson"),
        ({}, {"hidden": 9}, "from 0 to 5"),
        ({}, {"hidden": "some"}, '"auto"'),
    ],
)
def test_bad_input_is_explained(change, arguments, message):
    frame = sample_read_counts(20).assign(w=np.linspace(1, 2, ROWS))
    for name, value in change.items():
        frame.loc[3, name] = value
    with pytest.raises(mgm.InputError, match=message):
        prepare(frame, **arguments)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--composition", {"composition": True}),
        ("--composition a b --composition c", {"composition": [["a", "b"], ["c"]]}),
        ("--no-composition --hidden 2", {"composition": [], "hidden": 2}),
        ("--hidden auto --weights w", {"hidden": "auto", "weights": "w"}),
    ],
)
def test_the_command_line(options, expected):
    given = vars(build_parser().parse_args(["fit", "t.csv", "--out", "o", *options.split()]))
    assert expected.items() <= _build_settings("bayes", given).items()


@pytest.fixture(scope="module")
def adjusted():
    frame = sample_read_counts(21).assign(w=np.linspace(1, 3, ROWS))
    return frame, mgm.fit_lasso(frame, penalty=0.05, composition=NAMES, hidden=1, weights="w")


def test_new_rows_lack_the_factors(adjusted):
    frame, fit = adjusted
    values = encode_rows(fit.table, frame[NAMES])[0]
    assert np.isnan(values[:, -1]).all()
    assert np.corrcoef(values[:, 9], fit.table.values[:, 9])[0, 1] > 0.9


def test_a_part_is_predicted_as_a_count_without_its_own_cell(adjusted):
    frame, fit = adjusted
    predicted = fit.predict(frame[NAMES])
    pd.testing.assert_frame_equal(predicted, fit.predict())
    changed = fit.predict(frame.assign(t12=frame.t12.to_numpy()[::-1]))
    np.testing.assert_allclose(changed.t12, predicted.t12)
    assert not np.allclose(changed.t11, predicted.t11)
    errors = np.log((frame.t12 + 0.5) / predicted.t12)
    assert abs(errors.mean()) < 3 / np.sqrt(ROWS) and errors.std() < 1


def test_adjustments_are_saved_and_described(adjusted, tmp_path):
    frame, fit = adjusted
    fit.save(tmp_path / "whole.nc")
    fit.save(tmp_path / "bare.nc", rows=False)
    whole, bare = mgm.load(tmp_path / "whole.nc"), mgm.load(tmp_path / "bare.nc")
    pd.testing.assert_frame_equal(whole.predict(frame), fit.predict(frame))
    pd.testing.assert_frame_equal(whole.scores(), fit.scores())
    np.testing.assert_array_equal(whole.table.row_weights, fit.table.row_weights)
    pd.testing.assert_frame_equal(bare.loadings(), fit.loadings())
    assert bare.methods() == fit.methods()
    assert all(text in fit.methods() for text in ("composition", "1 hidden factor", "'w'"))
    with pytest.raises(mgm.InputError, match="rows=False"):
        np.asarray(bare.table.composition_values)
    for needs_rows in (bare.scores, bare.predict, lambda: list(bare.table.row_weights)):
        with pytest.raises(mgm.InputError, match="rows=False"):
            needs_rows()


def test_rows_without_weight_rule_out_no_edge():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 6)))
    fit = mgm.fit(frame.assign(w=1.0 * (frame.index < 40)), weights="w", max_sweeps=48)
    assert "absent" not in set(fit.edges()["evidence"])
