"""The subject, the time and a covariate's form follow from the values."""

import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes import pipeline
from mgm_bayes.pipeline import prepare
from mgm_bayes.table import get_shareable_levels
from mgm_bayes.table.repeated.panel import Panel
from mgm_bayes.table.roles import ModelOptions


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def prepare_table(frame, subject=None, time=None, **roles):
    return prepare(frame, subject=subject, time=time, **roles)


def build_panel(rng, subject_count, occasion_count):
    """Three independent AR(1) columns with random intercepts, `id` and `day`."""
    values = rng.normal(size=(subject_count, occasion_count, 3))
    for occasion in range(1, occasion_count):
        values[:, occasion] += 0.6 * values[:, occasion - 1]
    values += 1.5 * rng.normal(size=(subject_count, 1, 3))
    return pd.DataFrame(values.reshape(-1, 3), columns=list("abc")).assign(
        id=np.arange(1, subject_count + 1).repeat(occasion_count),
        day=np.tile(np.arange(1, occasion_count + 1), subject_count),
    )


def assert_no_subject(frame, name):
    table = prepare_table(frame)
    assert not isinstance(table, Panel)
    assert f"`subject={name!r}`" in " ".join(table.notes)
    return table


def test_answer_with_few_levels_is_no_subject(rng):
    party = rng.choice([1, 2, 3, np.nan], 600, p=[0.45, 0.3, 0.2, 0.05])
    frame = pd.DataFrame(rng.normal(size=(600, 3)) + np.nan_to_num(party)[:, None])
    table = assert_no_subject(frame.assign(pid=party), "pid")
    assert table.nodes[3].name == "pid"


def test_numbers_that_restart_in_each_group_are_no_subject(rng):
    size = np.sort(rng.normal(size=(5, 25))).ravel()
    frame = pd.DataFrame({"size": size, "lifespan": size + rng.normal(size=125)})
    assert_no_subject(frame.assign(group=np.arange(5).repeat(25), id=np.tile(range(25), 5)), "id")


@pytest.mark.parametrize("sort_keys", [["center", "id"], ["day", "center"]])
def test_subjects_of_two_centers_are_not_merged(sort_keys, rng):
    frame = build_panel(rng, 60, 5)
    frame = frame.assign(center=frame.id > 30, id=frame.id % 30).sort_values(sort_keys)
    assert_no_subject(frame, "id")
    joined = frame.assign(id=frame.center.astype(str) + frame.id.astype(str))
    assert prepare_table(joined).panel_spec.subject_count == 60


def test_counter_within_household_is_no_subject(rng):
    purchase_counts = rng.geometric(0.2, 200)
    household = np.arange(200).repeat(purchase_counts)
    prices = rng.normal(size=(200, 3))[household] + rng.normal(size=(len(household), 3))
    purchase = np.concatenate([np.arange(count) for count in purchase_counts])
    frame = pd.DataFrame(prices).assign(shop_hid=household, shop_id=purchase)
    assert prepare_table(frame).panel_spec.subject == "shop_hid"


def test_subject_with_many_traits_is_found(rng):
    frame = build_panel(rng, 30, 4)
    traits = pd.DataFrame(rng.normal(size=(31, 8))[frame.id]).add_prefix("trait")
    assert prepare_table(frame.join(traits)).panel_spec.subject == "id"


def test_label_that_crosses_the_time_is_the_subject(rng):
    frame = build_panel(rng, 20, 12)
    unit = frame.pop("id")
    frame = frame.assign(
        goat=[f"G{x}" for x in unit], ear_tag=[f"T{99 - x}" for x in unit], feed=unit % 3
    )
    table = prepare_table(frame.sample(frac=1, random_state=0))
    assert table.panel_spec.columns == ("goat", "day")
    assert [node.name for node in table.nodes] == ["a", "b", "c", "feed"]


def test_found_roles_leave_two_columns_within_subjects(rng):
    frame = build_panel(rng, 20, 12).drop(columns=["b", "c"]).assign(feed=lambda t: t.id % 3)
    table = prepare_table(frame)
    assert table.panel_spec.columns == ("id",)
    assert [node.name for node in table.nodes] == ["a", "day", "feed"]
    copied = prepare_table(frame.drop(columns="day").assign(doubled=2 * frame.a))
    assert not isinstance(copied, Panel)
    assert "Keep one row for each" in " ".join(copied.notes)


@pytest.mark.parametrize("name", ["a", "id", "day"])
def test_missing_marker_gives_the_result_of_an_empty_cell(name, rng):
    frame = build_panel(rng, 20, 12).drop(columns="c")
    marked = frame.assign(**{name: frame[name].astype(str).mask(frame.index == 7, "n/a")})
    marked["b"] = marked.b.astype(str).mask(frame.index == 9, "n/a")
    table = prepare_table(marked)
    assert table.panel_spec.columns == ("id", "day")
    assert table.subjects == tuple(range(1, 21))


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"])
@pytest.mark.parametrize(("first_date", "frequency"), [("2024-03-01", "D"), ("2023-06-01", "MS")])
def test_ambiguous_dates_give_the_result_of_iso_dates(first_date, frequency, date_format, rng):
    frame = build_panel(rng, 20, 11)
    dates = pd.date_range(first_date, periods=11, freq=frequency)[frame.pop("day") - 1]
    expected = prepare_table(frame.assign(date=dates))
    table = prepare_table(frame.assign(date=dates.strftime(date_format)))
    assert table.panel_spec.time == ("date",)
    np.testing.assert_array_equal(table.panel_index.times, expected.panel_index.times)


def test_missing_codes_apply_to_the_subject_and_the_time(rng):
    frame = build_panel(rng, 20, 8)
    frame.loc[[3, 40, 77], "id"] = -99
    frame.loc[[10, 11], "day"] = -99
    table = prepare_table(frame, "id", "day", missing=[-99])
    assert table.subjects == tuple(range(1, 21))
    assert table.panel_index.subject_count == 23
    assert np.isnan(table.panel_index.times).sum() == 2


@pytest.mark.parametrize("is_lasso", [False, True])
def test_value_of_one_subject_is_never_quoted(is_lasso, rng):
    frame = build_panel(rng, 20, 12)
    is_patient = frame.id == 4
    frame = frame.assign(
        illness=np.where(is_patient, "zoster", "none"),
        job=np.where(frame.id == 6, "zookeeper", np.where(frame.id % 2, "cook", "clerk")),
        a=frame.a.mask(is_patient),
        b=frame.b.mask(frame.id == 8, 9999),
        diet=np.where(frame.id == 9, "NULL", rng.choice(["fish", "meat"], 240)),
    )
    table = pipeline.prepare_table(frame, ModelOptions(), allow_panel=not is_lasso)
    levels = [get_shareable_levels(table, index) for index in range(len(table.nodes))]
    text = str([table.notes, [node.reason for node in table.nodes], levels])
    assert not [value for value in ("zoster", "zookeeper", "9999", "NULL") if value in text]
    assert "cook" in text


def build_sites(rng, site_count, row_count):
    """Four columns that share only their site's effect."""
    site = rng.integers(1, site_count + 1, row_count)
    values = rng.normal(size=(row_count, 4)) + rng.normal(size=(site_count + 1, 1))[site]
    return pd.DataFrame(values, columns=list("abcd")).assign(ward=site)


@pytest.mark.parametrize(("site_count", "row_count"), [(8, 100), (25, 500)])
def test_numbered_sites_are_categorical_and_age_is_numeric(site_count, row_count, rng):
    frame = build_sites(rng, site_count, row_count).assign(age=rng.integers(20, 60, row_count))
    frame = frame.assign(a=frame.a + (frame.age / 20) ** 2)
    covariates = prepare(frame, covariates=["ward", "age"]).covariates
    assert [column.family.name for column in covariates] == ["categorical", "gaussian"]


def test_age_of_subjects_is_numeric(rng):
    frame = build_panel(rng, 60, 8)
    frame["age"] = rng.integers(20, 50, 61)[frame.id]
    assert prepare_table(frame, covariates=["age"]).covariates[0].family.name == "gaussian"


@pytest.mark.parametrize("has_text_labels", [False, True])
def test_remedy_for_covariate_of_many_levels_removes_its_edges(has_text_labels, rng):
    frame = build_sites(rng, 150, 900)
    if has_text_labels:
        frame["ward"] = "W" + frame.ward.astype(str)
    with pytest.raises(mgm.InputError, match="`subject='ward'`") as error:
        prepare_table(frame, covariates=["ward"])
    assert "ignore" not in str(error.value)
    fit = mgm.fit(frame, covariates=["ward"], subject="ward", curves=False, max_sweeps=48)
    assert not fit.edges().selected.any()
