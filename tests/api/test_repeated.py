"""Subjects and time: their order and detection, the three networks, and all that follows."""

import numpy as np
import pandas as pd
import pytest
from numpyro.handlers import seed, trace
from scipy import stats

import mgm_bayes as mgm
import reference
from mgm_bayes.cli import main
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.hyperprior import Hyperprior
from mgm_bayes.regression.numpyro_model import make_nodewise_model
from mgm_bayes.regression.repeated.designs import PanelDesign, RandomSlopeCorrection
from mgm_bayes.regression.repeated.levels import RandomIntercepts
from mgm_bayes.regression.repeated.networks import build_designs
from mgm_bayes.sampler.sampling import sample
from mgm_bayes.table.repeated.occasions import PanelIndex
from mgm_bayes.table.repeated.panel import Panel
from reference import repeated
from reference.regression import Column
from tests.diaries import INERTIA, NAMES, simulate_diary

QUICK = {"curves": False, "chains": 2, "max_sweeps": 120}
SUBJECTS, OCCASIONS = 120, 8


def prepare_panel(table, subject=None, time=None, lags=1, families=None, **roles):
    return prepare(table, families, subject=subject, time=time, lags=lags, **roles)


def get_edge_pairs(network):
    edges = network.edges().query("probability > 0.95")
    return {(a, b) for a, b in zip(edges.source, edges.target, strict=True) if a != b}


@pytest.fixture(scope="module")
def table():
    frame = simulate_diary(SUBJECTS, OCCASIONS)
    frame["trait"] = frame.groupby("subject")["a"].transform("mean").round(1) + np.repeat(
        np.random.default_rng(1).normal(size=SUBJECTS), OCCASIONS
    )
    frame[["a", "e"]] += 0.3 * frame[["day"]].to_numpy()
    return frame.sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def fit(table):
    return mgm.fit(table, **QUICK)


def test_the_three_networks_are_found_unasked(fit):
    assert get_edge_pairs(fit) == {("a", "b")}
    assert get_edge_pairs(fit.lagged) == {("c", "d")}
    assert get_edge_pairs(fit.between) == {("e", "f"), ("a", "trait")}
    assert fit.lagged.edge_probability.loc["d", "c"] < 0.5
    # Centring would give about 0.3. Six estimates with errors of 0.04 are averaged.
    assert np.diag(fit.lagged.edge_weight.loc[NAMES, NAMES]).mean() == pytest.approx(
        INERTIA, abs=0.06
    )
    opening = " ".join(fit.summary().split("\n\n")[0].split())
    assert "`subject=False`" in opening and "`time=False`" in opening
    assert "120 subjects" in fit.methods() and "person" not in fit.summary() + fit.methods()


def test_the_order_of_the_rows_does_not_matter(table):
    shuffled, ordered = (
        build_designs(prepare_panel(rows))["lagged"] for rows in (table, table.sort_index())
    )
    np.testing.assert_allclose(
        shuffled.compute_features(), ordered.compute_features()[:, table.index], atol=1e-8
    )


@pytest.mark.parametrize(
    ("times", "earlier"),
    [
        ({"t": [3, 1, 2, 5, 6]}, [2, -1, 1, -1, 3]),
        (
            {"t": ["2024-01-31", "2024-02-29", "2024-03-31", "2024-05-31", "2024-06-30"]},
            [-1, 0, 1, -1, 3],
        ),
        ({"t": ["13/01/2024", "14/01/2024", "15/01/2024", None, "16/01/2024"]}, [-1, 0, 1, -1, 2]),
        ({"t": ["wave 9", "wave 10", "wave 11", "wave 12", "wave 8"]}, [4, 0, 1, 2, -1]),
        ({"day": [1, 1, 2, 2, 2], "beep": [1, 2, 3, 4, 6]}, [-1, 0, -1, 2, -1]),
    ],
)
def test_a_skipped_occasion_or_a_night_breaks_the_lag(times, earlier):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 2))).assign(**times)
    assert (
        prepare_panel(rows, time=list(times)).panel_index.find_earlier_rows(1).tolist() == earlier
    )


def test_visits_on_one_uneven_schedule_follow_each_other():
    visits = simulate_diary(10, 5).assign(day=np.tile([0, 1, 3, 6, 12], 10))
    assert (
        prepare_panel(visits, "subject", "day").panel_index.find_earlier_rows(1) >= 0
    ).sum() == 40


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subject": False, "time": "day"}, "Rows 0 and 4 both have 'day' 0.*`subject`"),
        ({"subject": "subjet"}, "Did you mean 'subject'"),
        ({"time": "subject"}, "no other role|both have"),
        ({"time": False, "lags": 2}, "no time to lag"),
        ({"time": "day", "lags": 4}, "no past"),
        ({"time": "dates"}, "one sure way"),
        ({"hidden": 1}, "subject=False"),
    ],
)
def test_bad_arguments(options, message):
    rows = simulate_diary(6, 4).assign(dates=np.tile([f"0{k}/02/2024" for k in (1, 2, 5, 9)], 6))
    with pytest.raises(mgm.InputError, match=message):
        mgm.fit(rows, **options)


def test_what_is_not_repeated_is_not_taken_for_it():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd")).sort_values("a")
    born = pd.Timestamp("1950") + pd.to_timedelta(np.arange(300) * 40, "D")
    rows = rows.assign(
        patient_id=range(300),
        born=born,
        age=70 - np.arange(300) // 9,
        time=rng.exponential(size=300),
    )
    twice = pd.concat([rows, rows]).sample(frac=1, random_state=0)
    for frame in (rows, twice, rows.assign(patient=rng.integers(2, size=300))):
        assert not isinstance(found := prepare_panel(frame), Panel)
        assert not any("`subject`" in note for note in found.notes)
    unrelated = simulate_diary(40, 6).assign(
        day=lambda t: t.groupby("subject").day.transform(rng.permutation)
    )
    assert prepare_panel(unrelated).panel_spec.columns == ("subject",)
    assert not isinstance(prepare_panel(simulate_diary(40, 6), subject=False, time=False), Panel)


def test_a_series_of_dates_is_found_and_one_without_them_is_warned_of():
    series = simulate_diary(1, 300).drop(columns=["subject", "day"])
    assert any("`subject`" in note and "`time`" in note for note in prepare_panel(series).notes)
    dated = series.assign(when=pd.date_range("2024", periods=300))
    assert prepare_panel(dated).panel_spec.columns == ("when",)


def test_a_subject_given_as_a_covariate_is_a_level_and_the_lasso_warns(table):
    assert prepare_panel(table, covariates=["subject"]).panel_spec.subject == "subject"
    assert any(
        "`fit`" in note and "'subject'" in note
        for note in mgm.fit_lasso(table, penalty=0.2).warnings
    )
    with pytest.raises(mgm.InputError, match="lasso has no `subject`"):
        mgm.fit_lasso(table, subject="subject")


def test_slopes_that_vary_about_zero_are_no_edge_but_show_in_each_subject():
    rows = simulate_diary(12, 80, seed=1, slopes=0.5)
    found = mgm.fit(rows, time=False, **QUICK)
    assert found.edge_probability.loc["a", "f"] < 0.5 < found.edge_probability.loc["a", "b"]
    truth = pd.Series(rows.attrs["slopes"])
    shrunken = pd.Series(
        {name: each.loc["a", "f"] for name, each in found.subject_networks().items()}
    )
    assert shrunken.corr(truth) > 0.9


def test_time_and_a_trait_can_moderate():
    rng = np.random.default_rng(0)
    rows = simulate_diary(SUBJECTS, OCCASIONS).assign(
        arm=np.repeat(rng.choice(["x", "y"], SUBJECTS), OCCASIONS)
    )
    noise = rng.normal(size=(2, len(rows)))
    rows[["c", "e"]] = noise.T
    rows["d"] += 0.15 * rows["day"] * noise[0]
    rows["f"] += (rows["arm"] == "y") * noise[1]
    found = mgm.fit(rows, moderators=["day", "arm"], **QUICK)
    assert found.at(day=0).loc["c", "d"] < 0.2 < 0.5 < found.at(day=7).loc["c", "d"]
    assert found.at(arm="x").loc["e", "f"] < 0.2 < 0.5 < found.at(arm="y").loc["e", "f"]


def test_forecasts_use_the_past_and_never_the_answer(fit, table):
    later = simulate_diary(SUBJECTS, OCCASIONS).query("day == 7").assign(trait=0.0)
    blank = later.assign(**dict.fromkeys(NAMES, np.nan))
    for network in (fit, fit.lagged):
        forecast = network.predict(blank)
        assert forecast.index.equals(later.index)
        # The level and the last day explain over half of the variance.
        assert forecast["c"].corr(later["c"]) > 0.6
    changed = fit.predict(later.assign(c=later["c"] + 5))["c"]
    np.testing.assert_allclose(changed, fit.predict(later)["c"], atol=1e-4)
    strangers = fit.predict(later.assign(subject="new " + later["subject"]))
    pd.testing.assert_frame_equal(fit.predict(later.drop(columns="subject")), strangers)


def test_cross_validation_holds_out_whole_subjects(fit):
    scores = fit.lagged.predictability(folds=2, max_sweeps=24)["predictability"]
    assert scores.between(0.3, 0.8).all()


@pytest.mark.parametrize("rows", [True, False])
def test_every_network_is_saved(fit, table, tmp_path, rows):
    fit.save(path := tmp_path / "fit.nc", rows=rows)
    loaded = mgm.load(path)
    for name, network in fit.networks.items():
        pd.testing.assert_frame_equal(loaded.networks[name].edges(), network.edges())
    assert loaded.summary() == fit.summary() and isinstance(loaded.lagged, mgm.Fit)
    assert (b"person 7" in path.read_bytes()) == rows
    if rows:
        pd.testing.assert_frame_equal(loaded.predict(table[:5]), fit.predict(table[:5]))
    else:
        with pytest.raises(mgm.InputError, match="rows=False"):
            loaded.subject_networks()


def test_a_lagged_network_of_inertia_alone_is_diagnosed(tmp_path):
    noise = np.random.default_rng(0).normal(size=(601, 3))
    series = pd.DataFrame(noise[1:] + 0.6 * noise[:-1], columns=list("abc")).assign(day=range(600))
    prior = mgm.SpikeSlab(inclusion=0.001, scale=0.5)
    fit = mgm.fit(series, time="day", prior=prior, curves=False, chains=2, max_sweeps=48)
    assert np.triu(fit.lagged.edge_probability, 1).max() < 0.1
    assert fit.lagged.diagnostics.loc["weight[a -- a]", "mean"] > 0.2
    fit.report(tmp_path / "report.html")


def test_the_command_line_writes_each_network(fit, table, tmp_path):
    table.to_csv(path := tmp_path / "diary.csv", index=False)
    options = [
        "--subject",
        "subject",
        "--time",
        "day",
        "--no-curves",
        "--chains",
        "2",
        "--max-sweeps",
        "120",
    ]
    assert not main(["fit", str(path), "--out", str(tmp_path / "out"), *options])
    lagged = pd.read_csv(tmp_path / "out" / "edges-lagged.csv").query(
        "selected and source != target"
    )
    assert lagged.iloc[0, :2].tolist() == ["c", "d"]
    assert (tmp_path / "out" / "edges-between.csv").exists()
    assert not list((tmp_path / "out").glob("checkpoint*"))
    assert "person 7" not in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_expected_levels_are_those_of_the_gaussian_model():
    time, x = np.array([0.0, 1, 2, 5, 6, 8]), np.random.default_rng(0).normal(size=6)
    levels = RandomIntercepts(
        *np.array([[0.6], [0.0]]), np.array([[2.0]]), np.array([[0.5]]), np.array([3.0])
    )
    found = levels.predict_intercepts(x[None], PanelIndex(np.zeros(6, int), time[:, None]))[0]
    np.testing.assert_allclose(
        found, repeated.predict_intercept(x, time, 0.6, 2.0, 0.5 * 3.0), atol=1e-9
    )


@pytest.fixture(scope="module")
def small():
    rows = simulate_diary(12, 5, seed=3)[["subject", "day", "a", "b"]].drop(index=[2, 31])
    rows["b"] = np.digitize(rows["b"] + np.random.default_rng(0).normal(size=len(rows)), [-1, 1])
    panel = prepare_panel(rows, "subject", "day", families={"a": "gaussian", "b": "ordinal"})
    kinds = [reference.family(c.family.name, **c.family.options) for c in panel.columns]
    columns = [
        Column.from_values(kind, x, True) for kind, x in zip(kinds, panel.values.T, strict=True)
    ]
    return panel, columns, rows["subject"].to_numpy(), rows["day"].to_numpy()


def test_the_network_within_an_occasion_is_exact(small):
    panel, columns, subject, day = small
    variation = RandomSlopeCorrection(1.25, np.array([[0, 0.1], [0, 0]]))
    design = PanelDesign(panel, variation=variation)
    means = [repeated.compute_subject_mean(column.features, subject) for column in columns]
    centred = [column.features - mean for column, mean in zip(columns, means, strict=True)]
    counts = (1 - 1 / (subject[:, None] == subject).sum(0)) / variation.common
    ends = []
    for node, other in ((0, 1), (1, 0)):
        candidates = [
            repeated.Candidate(centred[other], 0.3, 0.3),
            repeated.Candidate(centred[2], 1.0),
            repeated.Candidate(means[node], repeated.LEVEL_SCALE),
            *(
                repeated.Candidate(
                    repeated.get_lagged_values(z, subject, day), repeated.LAG_SCALE, 0.3
                )
                for z in centred[:2]
            ),
            *[repeated.Candidate(centred[other], 0.1)] * (node == 1),
        ]
        ends.append(repeated.compute_inclusion_probabilities(columns[node], candidates, counts)[0])
    assert 0.1 < np.mean(ends) < 0.9
    found = sample(design, mgm.SpikeSlab(0.3, 0.3), tolerance=0.005, max_sweeps=2400)
    assert found.probability[0, 1] == pytest.approx(np.mean(ends), abs=0.02)

    sites = trace(
        seed(make_nodewise_model(Hyperprior(design, mgm.SpikeSlab(0.3, 0.3))), 0)
    ).get_trace()
    weights, deviation = (
        np.asarray(sites[name]["value"], float) for name in ("weights", "parameters")
    )
    mean = (weights[:, 0] @ design.compute_features()) * design.standardizers[
        0
    ].basis.item() + design.standardizers[0].natural
    expected = counts * stats.norm.logpdf(
        panel.values[:, 0], mean * np.exp(deviation[0, 0]), np.exp(deviation[0, 0])
    )
    np.testing.assert_allclose(sites["conditional_0"]["fn"].log_factor, expected, rtol=1e-3)


def test_the_lagged_network_is_exact(small):
    panel, columns, subject, day = small
    design = PanelDesign(panel, lag=1)
    levels = design.levels.predict_intercepts(design.detrended, panel.panel_index)
    counts = repeated.get_lagged_values(np.ones(len(day)), subject, day)
    lags = (repeated.get_lagged_values(design.detrended, subject, day) - levels) * counts
    expected = [
        repeated.compute_inclusion_probabilities(
            columns[node],
            [
                *(
                    repeated.Candidate(
                        lags[[at]], repeated.INERTIA_SCALE if at == node else 0.3, 0.3
                    )
                    for at in (0, 1)
                ),
                repeated.Candidate(columns[2].features, 1.0),
                repeated.Candidate(levels[[node]], repeated.LEVEL_SCALE),
            ],
            counts,
        )[:2]
        for node in (0, 1)
    ]
    found = sample(design, mgm.SpikeSlab(0.3, 0.3), tolerance=0.005, max_sweeps=2400)
    assert ((found.probability > 0.1) & (found.probability < 0.9)).any()
    np.testing.assert_allclose(found.probability, np.transpose(expected), atol=0.02)


def test_a_composition_followed_over_time_has_the_networks_of_its_amounts():
    """The columns are log amounts, seen only as shares, among six that have no edges."""
    rng, amounts = np.random.default_rng(0), simulate_diary(SUBJECTS, OCCASIONS)
    others = simulate_diary(SUBJECTS, OCCASIONS, seed=1)[["a", "c", "e"]].add_prefix("x")
    others[["ya", "yc", "ye"]] = simulate_diary(SUBJECTS, OCCASIONS, seed=2)[["a", "c", "e"]]
    parts = np.exp(0.5 * amounts[NAMES].join(others))
    shares = amounts[["subject", "day"]].join(parts.div(parts.sum(axis=1), axis=0))
    found, known = (
        {
            name: get_edge_pairs(network)
            for name, network in mgm.fit(frame, **QUICK).networks.items()
        }
        for frame in (
            shares.iloc[rng.permutation(len(shares))],
            amounts[["subject", "day"]].join(np.log(parts)),
        )
    )
    assert found == known
    assert ("a", "b") in found["within"] and ("c", "d") in found["lagged"]
    assert ("e", "f") in found["between"]
